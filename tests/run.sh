#!/bin/sh
# usage: tests/run.sh [JOB]
# The whole test run, from the top of the source tree: lint, the unit tests on a plain build and
# under ASan and UBSan, each scenario on one of the two, and the quick portability builds. Its last
# line is "N passed, N failed". Each job leaves its log in build/run; with JOB, only that one runs.
set -u

results=build/run
cores=$(getconf _NPROCESSORS_ONLN)
# Scenarios mostly wait, so there are more workers than cores.
workers=${WORKERS:-$((cores < 5 ? cores + 3 : 8))}
export UBSAN_OPTIONS=print_stacktrace=1

# Rules for make: a job starts as soon as those after its colon have passed. Autoconf runs before
# the servers are installed, because apt may be replacing Perl meanwhile.
plan="tools:
servers: tools
release: tools
sanitize: tools
lint: release
unit_release: release
unit_sanitize: sanitize
collect: servers
scenarios_release: collect release
scenarios_sanitize: collect sanitize
portability: collect release"

job_tools() { tests/packages.sh build && { [ -e configure ] || ./autogen.sh; }; }
job_servers() { tests/packages.sh test; }
job_release() { build release --enable-strict; }
job_sanitize() { build sanitize; }
# Nothing waits for it, so it takes the time that the others leave.
job_lint() { nice -n 19 tests/lint.sh; }
job_unit_release() { unit_tests build/release; }
job_unit_sanitize() { unit_tests build/sanitize; }
# Compiles the scenarios once, not once in each worker. An error is reported by the runs themselves.
job_collect() { pytest --collect-only -qq || true; }
job_scenarios_release() { scenarios build/release $(((workers + 1) / 2)) once; }
job_scenarios_sanitize() { scenarios build/sanitize "$workers" "not once"; }
job_portability() { tests/portability.sh --quick; }

# With no TESTS, `check` only builds the unit tests and the programs that scenarios use.
build() {
    nice tests/build.sh "$@" && nice make -s -C "build/$1" -j "$cores" check TESTS=
}

unit_tests() {
    rm -f "$1"/tests/unit/*.log
    VERBOSE=1 make -s -C "$1" -j "$cores" check
    status=$?
    passed=$(cat "$1"/tests/unit/*.log | grep -c '^\[ *OK \]')
    failed=$(grep -cE '^(FAIL|ERROR|SKIP): ' "$log")
    [ "$status" = 0 ] && [ "$passed" != 0 ]
}

pytest() {
    /usr/bin/python3 -m pytest -q tests/scenarios "$@"
}

# Adds up the numbers before the words $1 in pytest's last line.
outcomes() {
    tail -n 1 "$log" | grep -oE "[0-9]+ ($1)" | awk '{ sum += $1 } END { print sum + 0 }'
}

# usage: scenarios BUILD WORKERS MARKS
scenarios() {
    STINTD_BUILD=$1 pytest -n "$2" --dist loadfile -m "$3"
    status=$?
    passed=$(outcomes passed)
    failed=$(outcomes 'failed|error|skipped|xfailed|xpassed')
    [ "$status" = 0 ] && [ "$passed" != 0 ]
}

# Runs one job, and notes how many tests passed and failed. A job that fails counts at least once.
run_job() {
    log=$results/$1.log passed=0 failed=0 began=$(date +%s)
    "job_$1" </dev/null >"$log" 2>&1 || [ "$failed" != 0 ] || failed=1
    echo "$passed $failed" >"$results/$1.counts"

    times >"$results/$1.times"
    cpu=$(awk -F '[ms ]+' 'END { printf "%.0f", 60 * ($1 + $3) + $2 + $4 }' "$results/$1.times")
    verdict=ok
    [ "$failed" = 0 ] || { cat "$log" && verdict=FAILED; }
    printf '%-6s  %-18s %5d tests %4d s %4d s of CPU\n' "$verdict" "$1" $((passed + failed)) \
        $(($(date +%s) - began)) "$cpu"
    [ "$failed" = 0 ]
}

run_all() {
    names=$(echo "$plan" | sed 's/:.*//' | tr '\n' ' ')
    rm -f "$results"/*
    echo "Testing, which takes a few minutes. The logs are in $results"
    # shellcheck disable=SC2016,SC2086 # make expands it; a list of names
    printf '%s\n.PHONY: %s\n%s:\n\t@tests/run.sh $@\n' "$plan" "$names" "$names" |
        make -s -k -j -f - $names

    passed=0 failed=0
    for name in $names; do
        if [ -s "$results/$name.counts" ]; then
            read -r good bad <"$results/$name.counts"
        else
            echo "FAILED  $name did not run to its end"
            good=0 bad=1
        fi
        passed=$((passed + good)) failed=$((failed + bad))
    done
    echo "$passed passed, $failed failed"
    [ "$failed" = 0 ]
}

mkdir -p "$results"
unset MAKEFLAGS MFLAGS MAKELEVEL
# configure would choose bash, which takes twice as long as dash.
export CONFIG_SHELL=/bin/sh
# Not in the source tree, where a file that came and went would break another job's `make dist`.
export PYTHONPYCACHEPREFIX="$PWD/build/pycache" PYTHONDONTWRITEBYTECODE=
if [ $# = 0 ]; then run_all; else run_job "$1"; fi
