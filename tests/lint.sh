#!/bin/sh
# Runs every linter, from the top of the source tree. clang-tidy needs build/release to be built.
set -u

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

# clang-tidy counts aloud the warnings that it hides, so its output is shown only on a failure.
# Its analyser follows fewer paths than by default, which would take minutes.
# shellcheck disable=SC2016 # the inner shell expands them
lint "src tests" '*.c' -n 8 -P "$(getconf _NPROCESSORS_ONLN)" sh -c '
    said=$(clang-tidy --quiet --warnings-as-errors="*" "$@" -- \
        -std=c99 -DHAVE_CONFIG_H -Ibuild/release -Isrc -include config.h \
        -DSYSCONFDIR=\"/etc\" -DRUNSTATEDIR=\"/run\" \
        -Xclang -analyzer-config -Xclang max-nodes=20000 2>&1) ||
        { printf "%s\n" "$said"; exit 1; }' -

exit "$status"
