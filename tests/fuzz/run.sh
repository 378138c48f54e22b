#!/bin/sh
# run.sh SECONDS SOURCE: runs the fuzzer of that source, and shows its log only if it finds a fault.
seconds=$1 source=$2 folder=build/fuzz
name=$(basename "${source%.*}")
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64
export UBSAN_OPTIONS=print_stacktrace=1
case $source in *.py) set -- .venv/bin/python "$source" ;; *) set -- "$folder/fuzzers/$name" ;; esac
mkdir -p "$folder/corpus/$name"
if "$@" -max_total_time="$seconds" -timeout=200 -max_len=4096 -artifact_prefix="$folder/$name-" \
    "$folder/corpus/$name" > "$folder/$name.log" 2>&1; then
    echo "$name: $(grep '^Done' "$folder/$name.log")"
else
    tail -n 60 "$folder/$name.log"
    exit 1
fi
