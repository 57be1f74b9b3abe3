#!/bin/sh
# usage: tests/build.sh NAME [CONFIGURE-ARGUMENT]...
# Builds the programs in build/NAME, from the top of the source tree. Quiet unless it fails.
# The name "sanitize" alone gives the build with ASan and UBSan.
set -eu

folder=build/$1
shift
# Without optimisation it compiles in a third of the time. With the sanitizers linked in and nothing
# to relocate, a program starts and ends in half the time, which scenarios do thousands of times.
# The others keep the shared ASan, so that a scenario can put its own malloc before it.
if [ "$folder $#" = "build/sanitize 0" ]; then
    set -- CC=gcc CFLAGS="-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all" \
        LDFLAGS="-static-libubsan -no-pie" --disable-hardening
    export STINTCTL_LDFLAGS=-static-libasan
fi
# Full debugging information would take a fifth of the time.
[ "$folder" != build/release ] || set -- CFLAGS="-O2 -g1" "$@"
mkdir -p build
log=$PWD/$folder.log
: >"$log"

quietly() {
    "$@" >>"$log" 2>&1 || {
        tail -n 40 "$log" >&2
        echo "The build failed. All of its output is in $log" >&2
        exit 1
    }
}

echo "Building in $folder"
source=$PWD

# Autoconf builds nowhere else from a tree that is configured in place. That tree is its owner's,
# so a copy is cleaned instead.
if [ -e config.status ]; then
    source=$PWD/build/source
    rm -rf "$source"
    mkdir "$source"
    for entry in *; do
        [ "$entry" = build ] || cp -Rp "$entry" "$source"
    done
    quietly make -C "$source" distclean
fi

[ -e "$source/configure" ] || (cd "$source" && quietly ./autogen.sh)

if [ "$(cat "$folder/configured-as" 2>/dev/null)" != "$source $*" ]; then
    rm -rf "$folder"
    mkdir "$folder"
    (cd "$folder" && quietly "$source/configure" "$@")
    echo "$source $*" >"$folder/configured-as"
fi
quietly make -C "$folder" -j "$(getconf _NPROCESSORS_ONLN)"
