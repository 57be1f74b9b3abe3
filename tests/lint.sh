#!/bin/sh
# usage: tests/lint.sh [C-FILE]
# Runs every linter, or clang-tidy on one file, from the top of the source tree. clang-tidy needs
# build/release to be built.
set -u

# clang-tidy counts aloud the warnings that it hides, so its output is shown only on a failure.
# Its analyser follows fewer paths than by default, which would take minutes. A file that has
# passed is not tried again until it, a header or the linter changes.
tidy() {
    file=$1 passed=build/tidy/$(echo "$1" | tr / -)
    # shellcheck disable=SC2046 # several flags
    case $file in
    src/apache/*) set -- $(sed -n 's/^APACHE_CPPFLAGS = //p' build/release/Makefile) ;;
    *) set -- -DHAVE_CONFIG_H -Ibuild/release -include config.h ;;
    esac
    set -- -std=c99 -Isrc "$@" -DSYSCONFDIR='"/etc"' -DRUNSTATEDIR='"/run"' \
        -DPKGLIBEXECDIR='"/usr/libexec"'
    sources=$(cc -M -MT '' "$@" "$file") || return
    # shellcheck disable=SC2046 # a list of files
    sum=$({ ls -lL "$(command -v clang-tidy)" &&
        cat .clang-tidy "$0" $(printf %s "$sources" | tr -d ":\\\\"); } | cksum)
    [ "$(cat "$passed" 2>/dev/null)" != "$sum" ] || return 0
    said=$(clang-tidy --quiet --warnings-as-errors='*' "$file" -- "$@" \
        -Xclang -analyzer-config -Xclang max-nodes=10000 2>&1) ||
        { printf '%s\n' "$said" && return 1; }
    mkdir -p build/tidy && echo "$sum" >"$passed"
}

if [ $# = 1 ]; then
    tidy "$1"
    exit
fi

status=0

# usage: lint FOLDERS GLOB COMMAND...    Runs COMMAND on the matching files.
lint() {
    folders=$1 glob=$2
    shift 2
    # shellcheck disable=SC2086 # several folders
    find $folders -type f -name "$glob" -print0 | xargs -0 "$@" || status=1
}

lint "bench src tests" '*.[ch]' clang-format --dry-run --Werror
lint "autogen.sh quickstart.sh build-aux/embed.sh tests www" '*.sh' shellcheck .ci/run \
    etc/completion/stintctl \
    etc/init.d/stintd etc/rc.d/stintd
lint "bench tests" '*.py' flake8
lint "bench src" '*.lua' luacheck --quiet --no-color

# One file at a time, because the analyser of clang-tidy 14 misreads va_list in any later one.
lint "src tests" '*.c' -n 1 -P "$(getconf _NPROCESSORS_ONLN)" "$0"

exit "$status"
