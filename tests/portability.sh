#!/bin/sh
# usage: tests/portability.sh [--quick] [TARGET]...
# Builds the release tarball for each target, and runs the unit tests and the scenarios on it.
# From the top of the source tree; the work is in build/portability. --quick is what CI runs: the
# cheapest targets, side by side, with few scenarios.
set -u

targets="gcc clang minimal fallbacks poll select i386 i386-time64 musl sparc64"
scenarios="algorithms answers api_keys client_address conditions counting daemon faults_*
    forwarding_* ini_* key_file per portability web_servers"
purpose=portability
cores=$(getconf _NPROCESSORS_ONLN)
workers=$((cores + 2))
if [ "${1-}" = --quick ]; then
    shift
    targets="minimal poll"
    scenarios="forwarding_connections forwarding_environment portability"
    purpose="test"
    workers=0
fi

top=$PWD
work=$top/build/portability
source=$work/source
no_extras="ac_cv_header_linux_inet_diag_h=no ac_cv_func_accept4=no ac_cv_func_closefrom=no
    ac_cv_func_sched_getaffinity=no ac_cv_have_decl_SO_ACCEPTCONN=no
    ac_cv_member_struct_stat_st_mtim=no ac_cv_member_struct_stat_st_mtimespec=no"

unpack() {
    mkdir "$1"
    tar -xzf "$work/stintd.tar.gz" -C "$1" --strip-components=1
}

# Builds in $folder, with these arguments for configure, and runs the unit tests.
build() {
    mkdir "$folder"
    (cd "$folder" && "$source/configure" --disable-dependency-tracking CFLAGS=-O1 "$@")
    VERBOSE=1 make -C "$folder" -j "$cores" check LOG_COMPILER="${emulator-}"
}

# usage: build_with_libraries FOLDER ARGUMENT...
build_with_libraries() {
    libraries=$1
    shift
    build CPPFLAGS="-isystem $libraries/include" LDFLAGS="-L$libraries/lib -Wl,-rpath,$libraries/lib" \
        "$@"
}

pytest() {
    STINTD_BUILD=$folder /usr/bin/python3 -m pytest -q -n "$workers" "$@"
}

run_scenarios() {
    for name in $scenarios; do
        # shellcheck disable=SC2086 # a glob
        set -- "$@" tests/scenarios/*/test_$name.py
    done
    pytest -m "not once or set_up" "$@"
}

# Turns $folder into one of scripts that run its programs under this command. The scenarios move
# the clock of the emulator, which they cannot do to a program of another C library.
emulate() {
    copies=$(mktemp -d /tmp/stintd-emulated.XXXXXX)
    trap 'rm -rf "$copies"' EXIT
    chmod 755 "$copies"
    mkdir -p "$folder/emulated/tests/tools"
    for program in $(cd "$folder" && find stint* tests/tools -type f -perm -100); do
        cp "$folder/$program" "$copies"
        # shellcheck disable=SC2016 # the script's own $0, by which stintd starts its spawner
        printf '#!/bin/sh\nunset PWD\nexec %s -U LD_PRELOAD -0 "$0" %s "$@"\n' "$*" \
            "$copies/${program##*/}" >"$folder/emulated/$program"
    done
    cp "$folder/config.h" "$folder/emulated"
    folder=$folder/emulated
}

target_gcc() {
    build CC=gcc --enable-strict
    run_scenarios
}

target_clang() {
    build CC="clang -Wno-unknown-warning-option" CFLAGS=-O0 --enable-strict
    run_scenarios
}

# An old host: tcc, BSD make, dash, the original awk, none of the optional functions, and on the
# PATH only what POSIX promises.
target_minimal() {
    unpack "$folder"
    mkdir "$folder/bin"
    for tool in ar basename cat chmod cmp cp cut diff dirname echo expr false find grep id ln ls \
        mkdir mv od printf rm rmdir sed sleep sort test touch tr true uname uniq wc \
        awk=original-awk cc=tcc make=bmake sh=dash; do
        ln -s "$(PATH=/usr/bin:/bin which "${tool#*=}")" "$folder/bin/${tool%=*}"
    done
    env -i PATH="$folder/bin" CONFIG_SHELL="$folder/bin/sh" sh -ec "cd '$folder'
        sh ./configure --disable-dependency-tracking $(echo "$no_extras" | tr '\n' ' ')
        make
        make check
        make install DESTDIR='$folder/root'
        test -s root/usr/local/share/man/man5/stintd.ini.5
        make uninstall DESTDIR='$folder/root'
        test -z \"\$(find root ! -type d)\""
    # Newer than POSIX.1-2001, so an old C library may lack them.
    newer='accept4|closefrom|dprintf|fmemopen|getdelim|getline|memmem|memrchr|mkostemp|pipe2'
    newer="$newer|open_memstream|stpn?cpy|strcasestr|strchrnul|strndup|strnlen|timegm|v?asprintf"
    find "$folder/src" -name '*.o' -exec nm -A -u {} + >"$folder/imports"
    grep -q ' malloc$' "$folder/imports"
    if grep -E " ($newer)\$" "$folder/imports"; then return 1; fi
    for page in "$folder"/man/*.[58]; do cmp "$page" "build/release/man/${page##*/}"; done
    run_scenarios
}

target_fallbacks() {
    # shellcheck disable=SC2086 # several arguments
    build --enable-strict $no_extras --without-jansson --without-lmdb --without-libarchive \
        --without-apxs
    run_scenarios
}

target_poll() {
    folder=$top/build/release
    export EVENT_NOEPOLL=1
    run_scenarios
}

target_select() {
    export EVENT_NOPOLL=1
    target_poll
}

# The cross compiler's C library lies outside the places where the system's loader looks.
i686="i686-linux-gnu-gcc -Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2"
i686="$i686 -Wl,-rpath,/usr/i686-linux-gnu/lib"

run_32_bits() {
    build_with_libraries "$work/libraries/$target" CC="$i686" --enable-strict
    grep -Ex "stintd_cv_time_64='?$1'?" "$folder/config.log"
    run_scenarios -k "not clock_at" tests/scenarios/forwarding/slow_big_bodies.py
    emulate qemu-i386
    pytest tests/scenarios/daemon/test_portability.py -k "$2"
}

# Debian's own libraries, whose time_t ends in 2038.
target_i386() {
    tests/portability/libraries.sh "$work/libraries/$target" binaries i386
    run_32_bits no "clock_at and not 2040"
}

target_i386_time64() {
    tests/portability/libraries.sh "$work/libraries/$target" sources i686-linux-gnu \
        i686-linux-gnu-gcc -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64
    run_32_bits _TIME_BITS=64 clock_at
}

target_musl() {
    tests/portability/libraries.sh "$work/libraries/musl" sources x86_64-linux-musl musl-gcc
    build_with_libraries "$work/libraries/musl" CC=musl-gcc --enable-strict
    run_scenarios -k "not clock_at"
    emulate qemu-x86_64
    pytest tests/scenarios/daemon/test_portability.py -k clock_at
}

# Big-endian, and it kills a program that reads a misaligned number. That is tried first.
target_sparc64() {
    emulator="qemu-sparc64 -L /usr/sparc64-linux-gnu"
    echo 'int main(void) { static int a[2]; char *volatile p = (char *)a; return *(int *)(p + 1); }' |
        sparc64-linux-gnu-gcc -x c -o "$work/misaligned" -
    # shellcheck disable=SC2016 # the inner shell expands it
    sh -c "ulimit -c 0; $emulator $work/misaligned;"' kill -l $?' | grep BUS
    tests/portability/libraries.sh "$work/libraries/sparc64" sources sparc64-linux-gnu \
        sparc64-linux-gnu-gcc
    build_with_libraries "$work/libraries/sparc64" --host=sparc64-linux-gnu --enable-strict
    emulate "$emulator"
    # qemu 7.2 hands setgroups half of each id here, and the memory that grows is its own.
    run_scenarios -k "not never_as_root_unasked and not mixed_requests_leak_nothing"
}

try() {
    target=$1 folder=$work/$1
    rm -rf "$folder"
    began=$(date +%s)
    # Not as the condition of an `if`, where the shell would ignore -e.
    (set -e; "target_$(echo "$target" | tr - _)") >"$folder.log" 2>&1
    # shellcheck disable=SC2181
    if [ $? = 0 ]; then
        awk -v target="$target" -v took="$(($(date +%s) - began))" '
            /^# PASS:/ { units += $3 } /^[0-9]+ passed/ { scenarios += $1 }
            END { printf "ok      %-12s %d unit test programs, %d scenarios, %d s\n", target, units,
                  scenarios, took }' "$folder.log"
    else
        tail -n 30 "$folder.log"
        echo "FAILED  $target: see $folder.log"
        : >"$work/failed"
    fi
}

tests/packages.sh "$purpose" && tests/build.sh release --enable-strict || exit
mkdir -p "$work/libraries"
rm -rf "$source" "$work/failed"
# With no TESTS, `check` only builds the programs that scenarios use.
make -s -C build/release -j "$cores" check TESTS= >/dev/null && make -s -C build/release dist &&
    mv build/release/stintd-*.tar.gz "$work/stintd.tar.gz" && unpack "$source" || exit

[ $# = 0 ] || targets=$*
for each in $targets; do
    if [ "$purpose" = test ]; then try "$each" & else try "$each"; fi
done
wait
[ ! -e "$work/failed" ]
