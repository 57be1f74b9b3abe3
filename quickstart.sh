#!/bin/sh
# From a fresh checkout to a running demo, or to a full test run. Builds go under build/.
set -eu

usage() {
    cat <<END
usage: ./quickstart.sh demo [--once]   limit a private cgit site; --once exits after showing it
       ./quickstart.sh demo --flood    flood it on loopback, and show the shield; also with --once
       ./quickstart.sh test            run the linters and every test, mostly under sanitizers
       ./quickstart.sh static          build build/static/stint.cgi, for shared hosting
Each first installs the packages that are missing.
END
}

cd "$(dirname "$0")"
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

case $* in
demo | "demo --once" | "demo --flood" | "demo --flood --once" | "demo --once --flood")
    tests/packages.sh demo
    tests/build.sh demo
    shift
    exec www/demo/run.sh build/demo/stintd "$@"
    ;;
test)
    exec tests/run.sh
    ;;
static)
    tests/packages.sh build
    tests/build.sh static
    # glibc warns of each function for names of hosts and users, which this program can do without.
    make -C build/static stint.cgi >>build/static.log 2>&1 || {
        tail -n 40 build/static.log >&2
        exit 1
    }
    echo "Upload build/static/stint.cgi as docs/shared-hosting.md says."
    ;;
-h | --help)
    usage
    ;;
*)
    usage >&2
    exit 2
    ;;
esac
