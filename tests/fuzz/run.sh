#!/bin/sh
# run.sh PYTHON FOLDER SECONDS FUZZER: runs one fuzzer, and shows its log only if it finds a fault.
python=$1 folder=$2 seconds=$3 fuzzer=$4
name=$(basename "$fuzzer" .py)
case $fuzzer in *.py) set -- "$python" "$fuzzer" ;; *) set -- "$fuzzer" ;; esac
mkdir -p "$folder/corpus/$name"
if "$@" -max_total_time="$seconds" -timeout=200 -max_len=4096 -artifact_prefix="$folder/$name-" \
    "$folder/corpus/$name" > "$folder/$name.log" 2>&1; then
    echo "$name: $(grep '^Done' "$folder/$name.log")"
else
    tail -n 60 "$folder/$name.log"
    exit 1
fi
