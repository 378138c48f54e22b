#!/bin/bash
# run_tests.sh TARGET [PYTEST ARGUMENTS]: the tests of one of the Makefile's targets, once it is built.
# pyproject.toml explains the markers, and cmake/tests.cmake the labels.
set -eu
target=$1 arguments=("${@:2}") preloaded=()
: "${PYTHON:=.venv/bin/python}" "${CTEST:=.venv/bin/ctest}" "${JOBS:=$(nproc)}"
has() { grep -qsw "$1" /proc/cpuinfo; }
: "${ISAS:=baseline$(has avx2 && echo ' avx2')$(has avx512vl && echo ' avx512' || true)}"
best=${ISAS##* }
# `wide` stands in for AVX-512, on a processor that has only AVX2.
others=${ISAS%"$best"}$([[ $ISAS != *avx2* ]] || has avx512vl || echo wide)
on_cpu='not (device or driver or slow or packaging)'

export WHERRY_BUILD=$PWD/build/release
export WHERRY_OVERSUBSCRIBE=1 # Tests of many threads get them, however few the cores.
export WHERRY_CACHE_DIR=${WHERRY_CACHE_DIR:-$PWD/build/cache/wherry}
export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$PWD/build/cache/pocl}
# PoCL then compiles a kernel once, and not for each size of work group.
export POCL_WORK_GROUP_SPECIALIZATION=${POCL_WORK_GROUP_SPECIALIZATION:-0}
# The tests start Python hundreds of times. Without bytecode, each start compiles NumPy again.
unset PYTHONDONTWRITEBYTECODE

c_tests() {
    echo "== $target: C tests, $*${WHERRY_ISA:+, on $WHERRY_ISA}"
    $CTEST --test-dir "$WHERRY_BUILD" --parallel "$JOBS" --output-on-failure --no-tests=error "$@"
}

# The arguments may select nothing in a run, which pytest reports with status 5.
python_tests() {
    echo "== $target: Python tests, -m '$1'${WHERRY_ISA:+, on $WHERRY_ISA}"
    env "${preloaded[@]}" "$PYTHON" -m pytest -q --capture=sys --numprocesses="$JOBS" \
        --maxprocesses=8 --dist=worksteal -m "$@" "${arguments[@]}" ||
        [[ $? = 5 && ${#arguments[@]} != 0 ]]
}

cpu_tests() {
    WHERRY_ISA=$best c_tests -LE device
    WHERRY_ISA=$best python_tests "$1"
    for isa in $others; do
        WHERRY_ISA=$isa c_tests -LE 'device|once'
        WHERRY_ISA=$isa python_tests "kernel and $1"
    done
}

# Python is not instrumented, so the sanitizer of a build is preloaded into it.
use_sanitized() {
    WHERRY_BUILD=$PWD/build/$1
    preloaded=("PYTHONPATH=$WHERRY_BUILD/site" "LD_PRELOAD=$(${CC:-cc} -print-file-name="$2") ${3:-}")
}

case $target in
test)
    cpu_tests "$on_cpu"
    c_tests -L device
    python_tests '(device or driver) and not slow' ;;
test-long) WHERRY_NUM_THREADS=1 python_tests slow ;;
test-oldest) PYTHONPATH=$PWD/build/oldest python_tests "numpy and $on_cpu" ;;
test-neon) WHERRY_BUILD=$PWD/build/neon WHERRY_ISA=baseline c_tests -LE 'device|once' ;;
packaging) python_tests packaging ;;
sanitize) # SciPy throws through the C++ library. Python never frees everything: the C tests find leaks.
    export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
    use_sanitized sanitize libasan.so libstdc++.so.6
    preloaded+=("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0")
    cpu_tests "not process and $on_cpu"
    c_tests -L device
    python_tests 'device and quick and not slow'
    PYTHONMALLOC=malloc python_tests "binding and $on_cpu" ;;
test-threads) # Older versions of TSan need addresses that are not random.
    export TSAN_OPTIONS=halt_on_error=1 WHERRY_ISA=baseline OPENBLAS_NUM_THREADS=1
    use_sanitized threads libtsan.so
    unrandom=$(setarch -R true 2> /dev/null && echo setarch -R || true)
    CTEST="$unrandom $CTEST" c_tests -L threads
    $unrandom env "${preloaded[@]}" WHERRY_BLAS=none "$PYTHON" tests/runtime/racing.py
    $unrandom env "${preloaded[@]}" "PYTHONPATH=$WHERRY_BUILD/site:tests/support" WHERRY_BLAS=none \
        "$PYTHON" tests/device/racing_gpus.py ;;
test-gpu) # A missing device fails the C test. Anything else that is missing skips, unless CI is set.
    export WHERRY_BUILD=$PWD/build/gpu WHERRY_TEST_DEVICE=${WHERRY_TEST_DEVICE:-gpu}
    shared=${WHERRY_SHARED:-../shared}
    CI=true c_tests -L device
    [[ $WHERRY_TEST_DEVICE != gpu* ]] || "$PYTHON" tests/support/cublas_check.py "$WHERRY_TEST_DEVICE"
    if "$PYTHON" -c 'import hypothesis, pytest, scipy, xdist' 2> /dev/null; then
        python_tests device --ignore-glob='*/test_checkpoint_*' # Those need safetensors.
    else
        echo '== without pytest, pytest-xdist, Hypothesis and SciPy, not every test can run'
        export PYTHONPATH=tests/support:tests/paddle_support:$PYTHONPATH
        if [ -d "$shared" ]; then
            for file in "$shared"/paddle-tests/test_*.py; do
                echo "== $file"
                WHERRY_DEVICE=$WHERRY_TEST_DEVICE "$PYTHON" -m wherry run "$file"
            done
        else
            echo "== $shared is absent, so Paddle's tests do not run"
            [ "${CI:-}" != true ]
        fi
        "$PYTHON" -m support_table.checks "$WHERRY_TEST_DEVICE"
    fi ;;
*) echo "$0: $target has no tests" >&2 && exit 2 ;;
esac
