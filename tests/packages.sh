#!/bin/sh
# usage: tests/packages.sh demo|build|test|flood|portability|installing|wordpress
# Installs the Debian packages that are missing for that purpose. Without apt it only lists them.
# Those that would set up a service or a site are only unpacked, each in build/packages/NAME.
set -eu

packages="gcc libc6-dev make autoconf automake
    libevent-dev libfcgi-dev libhiredis-dev libiniparser-dev libmd-dev zlib1g-dev
    libarchive-dev libjansson-dev liblmdb-dev"
unpacked=
[ "$1" = build ] || packages="$packages redis-server lighttpd cgit git curl"
[ "$1" = demo ] ||
    packages="$packages libcmocka-dev clang-format clang-tidy shellcheck flake8 lua-check
        apache2-dev"
if [ "$1" != demo ] && [ "$1" != build ]; then
    packages="$packages python3-pytest python3-pytest-xdist python3-hypothesis python3-redis
        apache2-bin libapache2-mod-fcgid nginx php-fpm php-cgi gitweb libcgi-pm-perl spawn-fcgi
        chromium chromium-driver python3-selenium php-xml php-intl php-mbstring php-sqlite3
        php-geshi php-phpseclib libfcgi-perl uwsgi-core"
    unpacked="fail2ban prometheus dokuwiki mediawiki mediawiki-classes"
    packages="$packages bmake libfaketime libpopt0 mandoc original-awk tcc zstd"
    unpacked="$unpacked logrotate"
    packages="$packages libnginx-mod-http-lua lua-nginx-redis php-redis wrk nutcracker"
    unpacked="$unpacked fcgiwrap apache2-suexec-custom libapache2-mod-evasive"
    unpacked="$unpacked libapache2-mod-php"
    packages="$packages libfcgi-perl"
fi
case $1 in
portability)
    packages="$packages clang dpkg-dev g++ libtool musl-tools qemu-user
        gcc-i686-linux-gnu libc6-dev-i386-cross gcc-sparc64-linux-gnu libc6-dev-sparc64-cross"
    ;;
wordpress) packages="$packages mariadb-server-core php-mysql" unpacked="$unpacked wordpress" ;;
flood) packages="$packages liblua5.3-0 libopentracing-c-wrapper0" unpacked="$unpacked haproxy" ;;
installing) packages="$packages build-essential debhelper debootstrap iproute2 libssl-dev lintian" ;;
esac

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

services() {
    for script in /etc/init.d/redis-server /etc/init.d/lighttpd /etc/init.d/nginx \
        /etc/init.d/nutcracker /etc/init.d/php*-fpm; do
        [ ! -e "$script" ] || printf ' %s ' "${script##*/}"
    done
}

# It needs no root, unless apt's lists are out of date. A folder appears only when it is whole.
unpack() {
    for package in $unpacked; do
        folder=build/packages/$package
        [ ! -d "$folder" ] || continue
        echo "Unpacking $package in $folder"
        rm -rf "$folder.new"
        mkdir -p "$folder.new"
        (
            cd "$folder.new"
            # libapache2-mod-php only names the package of the present PHP.
            [ "$package" != libapache2-mod-php ] ||
                package=$(apt-cache depends "$package" | awk '/Depends:/ { print $2; exit }')
            set -- -qq -o APT::Sandbox::User="$(id -un)" download "$package"
            apt-get "$@" || { as_root apt-get -q update || true; apt-get "$@"; }
            dpkg -x ./*.deb .
            rm ./*.deb
        )
        mv "$folder.new" "$folder"
    done
}

if ! command -v apt-get >/dev/null; then
    printf 'There is no apt here. Make sure that you have these, by their Debian names:\n    %s\n' \
        "$packages"
    [ -z "$unpacked" ] || echo "and these unpacked, each in build/packages/NAME: $unpacked"
    exit 0
fi

unpack

set --
for package in $packages; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
        set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    echo "Packages are missing, and so is sudo. As root, run: apt-get install $*" >&2
    exit 1
fi

echo "Installing $*"
before=$(services)
status=0
# One unreachable source need not matter; if it does, the next command says so.
as_root apt-get -q update || true
# Debian starts and enables a server when it is installed, but the demo and the tests run private
# ones. SYSTEMD_OFFLINE holds the start back, and the loop undoes the rest for new services only.
as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 \
    apt-get -qy --no-install-recommends install "$@" || status=$?
for service in $(services); do
    case $before in *" $service "*) continue ;; esac
    echo "Switching off the new system service $service"
    as_root invoke-rc.d "$service" stop || true
    as_root update-rc.d "$service" disable || true
done
exit "$status"
