#!/bin/sh
# usage: tests/portability/libraries.sh FOLDER binaries DEBIAN-ARCHITECTURE
#        tests/portability/libraries.sh FOLDER sources HOST-TRIPLET COMPILER...
#        tests/portability/libraries.sh FOLDER hiredis    (only that, with TLS, for this system)
# Puts stintd's libraries for another target in FOLDER/include and FOLDER/lib, as static archives:
# either Debian's own builds, or Debian's sources compiled here. It asks the system's Debian mirror
# through an apt of its own, so it needs no root and changes nothing outside FOLDER's parent.
set -eu

target=$1
shared=$(dirname "$target")
[ ! -e "$target/done" ] || exit 0
rm -rf "$target"
mkdir -p "$target/include" "$target/lib" "$target/work"

# usage: private_apt FOLDER deb|deb-src ARCHITECTURE [RELEASE]
private_apt() {
    mkdir -p "$1/lists/partial" "$1/none"
    : >"$1/status"
    # The release as it came out will do for a test, so -updates and -security are left out.
    # shellcheck disable=SC2016 # apt expands them
    apt-get indextargets --format "$2"' $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        awk -v other="${4-}" '$3 !~ /-/ { print; if (other != "") { $3 = other; print } }' |
        sort -u >"$1/sources.list"
    cat >"$1/apt.conf" <<END
Dir::State "$1"; Dir::State::status "$1/status"; Dir::Cache "$1";
Dir::Etc::SourceList "$1/sources.list"; Dir::Etc::SourceParts "$1/none";
APT::Architecture "$3"; APT::Architectures { "$3"; };
APT::Sandbox::User "$(id -un)"; Acquire::Languages "none";
#clear APT::Update;
END
    apt-get -c "$1/apt.conf" -q update
}

from_binaries() {
    private_apt "$target/work" deb "$1"
    cd "$target/work"
    apt-get -c apt.conf -q download libevent-dev libhiredis-dev libiniparser-dev libmd-dev \
        libfcgi-dev zlib1g-dev liblmdb-dev libjansson-dev libcmocka-dev libcmocka0
    for package in *.deb; do dpkg -x "$package" root; done
    cp -R root/usr/include/. ../include
    find root -name '*.a' -type f -exec cp {} ../lib \;
    # Debian has no static cmocka.
    cp -P root/usr/lib/*/libcmocka.so* ../lib
}

fetch_sources() {
    [ ! -e "$shared/sources/done" ] || return 0
    rm -rf "$shared/sources"
    private_apt "$shared/sources" deb-src "$(dpkg --print-architecture)" trixie
    cd "$shared/sources"
    # Two libraries behave differently in later versions, so those are tried here.
    apt-get -c apt.conf -q source hiredis/trixie iniparser/trixie
    own=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    apt-get -c apt.conf -q source "libevent/$own" "libmd/$own" "libfcgi/$own" "zlib/$own" \
        "lmdb/$own" "cmocka/$own"
    for tree in libevent-*/ libmd-*/ libfcgi-*/; do
        autoreconf --force --install "$tree"
    done
    : >"done"
}

# usage: configured NAME ARGUMENT...    Leaves us in a new folder where that library is configured.
configured() {
    mkdir "$target/work/$1"
    cd "$target/work/$1"
    tree=$(echo "$shared/sources/$1"-*/)
    shift
    "$tree/configure" --host="$host" --prefix="$target" --disable-shared \
        --disable-dependency-tracking CC="$cc" CFLAGS=-O0 "$@"
}

# usage: archive NAME COMPILER-ARGUMENT...    For a library that is no more than its C files.
archive() {
    library=$target/lib/lib$1.a
    shift
    mkdir "$target/work/objects"
    # shellcheck disable=SC2086 # a command and its flags
    (cd "$target/work/objects" && $cc -w -c "$@" && ar rcs "$library" ./*.o)
    rm -r "$target/work/objects"
}

from_sources() {
    host=$1
    shift
    cc=$*
    fetch_sources
    configured libevent --disable-openssl --disable-thread-support --disable-samples \
        --disable-libevent-regress
    make install
    configured libmd
    make install
    configured libfcgi
    cd "$shared"/sources/libfcgi-*/
    archive fcgi -I"$target/work/libfcgi" -I"$PWD/include" "$PWD/libfcgi/fcgiapp.c" \
        "$PWD/libfcgi/os_unix.c"
    cp include/fastcgi.h include/fcgiapp.h "$target/include"
    cd "$shared"/sources/hiredis-*/
    set --
    for file in "$PWD"/*.c; do
        case $file in */test.c | */ssl.c | */dict.c) ;; *) set -- "$@" "$file" ;; esac
    done
    archive hiredis "$@"
    mkdir "$target/include/hiredis"
    cp -R ./*.h adapters "$target/include/hiredis"
    cd "$shared"/sources/iniparser-*/src
    archive iniparser "$PWD"/*.c
    cp ./*.h "$target/include"
    cd "$shared"/sources/zlib-*/
    archive z -DHAVE_UNISTD_H -D_FILE_OFFSET_BITS=64 "$PWD"/*.c
    cp zlib.h zconf.h "$target/include"
    cd "$shared"/sources/lmdb-*/libraries/liblmdb
    archive lmdb "$PWD/mdb.c" "$PWD/midl.c"
    cp lmdb.h "$target/include"
    cd "$shared"/sources/cmocka-*/
    archive cmocka -DHAVE_SIGNAL_H -DHAVE_INTTYPES_H -DHAVE_STRINGS_H -I"$PWD/include" \
        "$PWD/src/cmocka.c"
    cp include/cmocka.h "$target/include"
}

from_hiredis() {
    private_apt "$target/work" deb-src "$(dpkg --print-architecture)" trixie
    cd "$target/work"
    apt-get -c apt.conf -q source hiredis/trixie
    make -C hiredis-*/ USE_SSL=1 OPTIMIZATION=-O1 PREFIX="$target" LIBRARY_PATH=lib install
}

way=$2
shift 2
"from_$way" "$@"
cd "$target"
rm -rf work
: >"done"
