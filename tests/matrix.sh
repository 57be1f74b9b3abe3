#!/bin/sh
# usage: tests/matrix.sh [-H HIREDIS-PREFIX]... [SERVER-PROGRAM]...
# Runs the scenarios about Redis, from the top of the source tree: with the system's hiredis and each
# one that is named against the system's redis-server, and with the last also against each server
# that is named. A build whose hiredis has TLS also runs the TLS scenarios. Under root, `nobody` must
# be able to read all that is named. On Debian, with micromamba:
#
#   m=/tmp/matrix
#   micromamba create -y -c conda-forge -p $m/redis-6 redis-server=6.2
#   micromamba create -y -c conda-forge -p $m/redis-8 redis-server=8
#   micromamba create -y -c conda-forge -p $m/valkey valkey-server
#   micromamba create -y -c conda-forge -p $m/hiredis-1.0 --no-deps libhiredis=1.0
#   micromamba create -y -c conda-forge -p $m/hiredis-1.3 --no-deps libhiredis=1.3
#   tests/portability/libraries.sh $m/hiredis-tls hiredis    # needs libssl-dev
#   tests/matrix.sh -H $m/hiredis-1.0 -H $m/hiredis-1.3 -H $m/hiredis-tls \
#       $m/redis-6/bin/redis-server $m/redis-8/bin/redis-server $m/valkey/bin/valkey-server
set -u

prefixes=
last=1
while getopts H: flag; do
    [ "$flag" = H ] || exit 2
    prefixes="$prefixes $(cd "$OPTARG" && pwd)" || exit 2
    last=$((last + 1))
done
shift $((OPTIND - 1))

files=tests/scenarios/redis_servers/slow_outages.py
for name in acl algorithms cluster cluster_failover counting out_of_memory outage_details outages reload \
    remembered sentinel; do
    files="$files $(echo tests/scenarios/*/"test_$name.py")"
done

status=0
summary=
number=0
for prefix in /usr $prefixes; do
    number=$((number + 1))
    name=matrix-$number
    if [ "$prefix" = /usr ]; then
        name=release
        tests/build.sh $name --enable-strict || exit 1
    else
        # Only hiredis's own headers and libraries may be in the prefix, or they would be used too.
        tests/build.sh $name --enable-strict "CPPFLAGS=-isystem $prefix/include" \
            "LDFLAGS=-L$prefix/lib -Wl,-rpath,$prefix/lib" || exit 1
    fi
    make -s -C "build/$name" tests/tools/decide tests/tools/rules || exit 1
    hiredis=$(awk '/define HIREDIS_(MAJOR|MINOR|PATCH)/ { printf "%s%s", dot, $3; dot = "." }' \
        "$prefix/include/hiredis/hiredis.h")
    tls=
    if grep -q 'define HAVE_HIREDIS_SSL' "build/$name/config.h"; then
        tls=tests/scenarios/redis_servers/tls_scenarios.py
    fi

    for server in "$(command -v redis-server)" "$@"; do
        pair="hiredis $hiredis${tls:+ with TLS}, $("$server" --version | sed 's/ sha=.*//')"
        echo "$pair"
        # shellcheck disable=SC2086 # several files
        STINTD_TEST_REDIS=$server STINTD_BUILD=build/$name /usr/bin/python3 -m pytest -q -n 4 \
            --tb=short --dist loadfile $files $tls >build/matrix.out 2>&1 || {
            status=1
            cat build/matrix.out
        }
        summary="$summary$pair: $(tail -n 1 build/matrix.out)
"
        [ "$number" = "$last" ] || break
    done
done
printf '\n%s' "$summary"
exit "$status"
