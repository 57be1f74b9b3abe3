#!/bin/sh
# usage: tests/installing.sh [distcheck|tarball|clone|package]...
# What to run before a release, as root, from the top of a checkout. Each way of installing is
# tried in a throw-away Debian system with its own processes and network, not on this machine.
# The work is in build/installing. `clone` installs what has been committed.
set -eu

work=$PWD/build/installing

make_system() {
    [ ! -e "$work/system.done" ] || return 0
    rm -rf "$work/system"
    packages="gcc libc6-dev make autoconf automake git libevent-dev libfcgi-dev libhiredis-dev
        libiniparser-dev libmd-dev zlib1g-dev lighttpd cgit redis-server curl logrotate systemd
        apache2 libarchive-dev libjansson-dev liblmdb-dev"
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $release" |
        head -n 1)
    unshare --mount --pid --fork --mount-proc debootstrap --variant=minbase \
        --include="$(printf %s "$packages" | tr -s ' \n' ,)" "$release" "$work/system" "$mirror"
    : >"$work/system.done"
}

make_package() {
    rm -rf "$work/source" "$work"/stintd_* "$work"/stintd-dbgsym_* "$work"/libapache2-*
    mkdir "$work/source"
    tar -xzf "$work"/given/stintd-*.tar.gz -C "$work/source" --strip-components=1
    (cd "$work/source" && dpkg-buildpackage --no-sign)
    lintian --allow-root --fail-on error "$work"/stintd_*.changes
    cp "$work"/stintd_*.deb "$work"/libapache2-mod-stintd_*.deb "$work/given"
}

# Whatever it writes or starts is gone with its namespaces.
in_system() {
    mkdir -p "$work/changes"
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --pid --net --ipc --uts --fork sh -ec '
        cd "$1"
        mount -t tmpfs tmpfs changes
        mkdir changes/upper changes/work changes/root
        mount -t overlay overlay -o lowerdir=system,upperdir=changes/upper,workdir=changes/work \
            changes/root
        mount -t proc proc changes/root/proc
        cp -R given changes/root/given
        ip link set lo up
        env -i PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin \
            chroot changes/root /given/inside.sh "$2"' - "$work" "$1"
}

try() {
    if [ "$1" = distcheck ]; then
        make -C build/release -j "$(getconf _NPROCESSORS_ONLN)" distcheck
        return
    fi
    [ "$1" != package ] || make_package
    make_system
    in_system "$1"
}

[ "$(id -u)" = 0 ] || { echo "$0 needs root, for debootstrap and chroot" >&2; exit 2; }
tests/packages.sh installing
tests/build.sh release --enable-strict
rm -rf "$work/given"
mkdir -p "$work/given"
make -s -C build/release dist
mv build/release/stintd-*.tar.gz "$work/given"
git clone -q --bare --no-local . "$work/given/stintd.git"
cp tests/installing/inside.sh docs/installing.md "$work/given"

failed=0
set +e
[ $# -gt 0 ] || set -- distcheck tarball clone package
for way; do
    (set -e; try "$way") >"$work/$way.log" 2>&1
    # shellcheck disable=SC2181 # in the condition of an `if`, the shell would ignore -e
    if [ $? = 0 ]; then
        echo "ok      $way"
    else
        tail -n 30 "$work/$way.log"
        echo "FAILED  $way: see $work/$way.log"
        failed=1
    fi
done
exit "$failed"
