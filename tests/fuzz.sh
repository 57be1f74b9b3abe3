#!/bin/sh
# usage: [FUZZ_SECONDS=300] tests/fuzz.sh [TARGET]...
# Builds the fuzz targets with clang, under ASan and UBSan, and runs them one after another, from
# the top of the source tree. What they learn, log and find is kept in build/fuzz-runs.
set -eu
export STINTD_NO_RECYCLING=1

# shellcheck disable=SC2046 # a list of names
[ $# -gt 0 ] || set -- $(ls tests/fuzz/corpus)
sanitize="-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
tests/build.sh fuzz CC=clang CFLAGS="-O1 -g $sanitize -fno-omit-frame-pointer"
for target; do
    make -s -C build/fuzz LDFLAGS=-fsanitize=fuzzer "tests/fuzz/$target" >>build/fuzz.log
done

status=0
echo "| Target | Seconds | Inputs | Edges | Result |"
echo "|---|---|---|---|---|"
for target; do
    run=build/fuzz-runs/$target
    mkdir -p "$run/corpus"
    result="nothing found"
    UBSAN_OPTIONS=print_stacktrace=1 "build/fuzz/tests/fuzz/$target" -max_len=4096 -timeout=20 \
        -max_total_time="${FUZZ_SECONDS:-300}" -artifact_prefix="$run/" \
        "$run/corpus" "tests/fuzz/corpus/$target" >"$run/log" 2>&1 ||
        { result="FAILED: see $run/log" && status=1; }
    awk -v target="$target" -v result="$result" '
        $3 == "cov:" { inputs = substr($1, 2); edges = $4 }
        $1 == "Done" { seconds = $5 }
        END { printf "| `%s` | %s | %s | %s | %s |\n", target, seconds, inputs, edges, result }
    ' "$run/log"
done
exit "$status"
