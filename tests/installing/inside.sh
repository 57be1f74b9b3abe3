#!/bin/sh
# usage: /given/inside.sh tarball|clone|package
# Runs in the throw-away system of tests/installing.sh. Installs stintd with the very commands of
# docs/installing.md, puts it before cgit under Debian's lighttpd, and removes it again.
set -eux

way=$1
# It rewrites system files, so it must not run anywhere else.
[ "$0" = /given/inside.sh ]

# Runs the commands under a heading of the manual, in this shell.
follow() {
    awk -v heading="$1" '/^#/ && !fenced { here = $0 ~ "^#+ " heading "$" }
        /^```/ { fenced = !fenced; shell = $0 == "```sh"; next }
        here && fenced && shell' /given/installing.md >/tmp/commands
    [ -s /tmp/commands ]
    # shellcheck source=/dev/null
    . /tmp/commands
}

soon() {
    for _ in $(seq 100); do
        ! "$@" || return 0
        sleep 0.1
    done
    return 1
}

# usage: statuses ADDRESS PATH...
statuses() {
    from=$1
    shift
    for path; do
        curl -s --interface "$from" -H 'Accept: text/html' -o /tmp/page -w '%{http_code} ' \
            "http://127.0.0.1$path"
    done
}

limits_cgit() {
    [ "$(statuses "$1" /cgi-bin/cgit.cgi)" = "200 " ]
    grep -q "name='generator' content='cgit" /tmp/page
    blame=/cgi-bin/cgit.cgi/site.git/blame/README
    [ "$(statuses "$1" $blame $blame)" = "200 429 " ]
    grep -qi '<html' /tmp/page
    [ "$(statuses "$1" /cgi-bin/cgit.cgi)" = "200 " ]
}

# The web server's side, with this shipped snippet.
web_server() {
    echo "include \"$prefix/share/stintd/etc/lighttpd/$1\"" >/etc/lighttpd/conf-enabled/50-stintd.conf
    /etc/init.d/lighttpd restart
    soon curl -so /dev/null http://127.0.0.1/
}

cd /given
prefix=/usr/local etc=/usr/local/etc/stintd
case $way in
tarball)
    follow "From the tarball"
    ;;
clone)
    # shellcheck disable=SC2034 # the manual's commands read it
    URL=file:///given/stintd.git
    follow "From a clone"
    ;;
package)
    prefix=/usr etc=/etc/stintd
    dpkg -i stintd_*.deb
    ;;
esac
# Nothing may depend on the tree that it was built in.
tree=$PWD
cd /
[ "$way" = package ] || mv "$tree" /tmp/away
stintd --version
stintctl --version
stintd -t
for page in 8/stintd.8 8/stintctl.8 8/stint.fcgi.8 5/stintd.ini.5; do
    ls "$prefix/share/man/man$page"*
done

git init -q /tmp/site
echo hello >/tmp/site/README
git -C /tmp/site add README
git -C /tmp/site -c user.name=a -c user.email=a@example.org commit -qm first
git clone -q --bare /tmp/site /srv/git/site.git
chown -R www-data /srv/git
printf 'enable-blame=1\nscan-path=/srv/git\n' >/etc/cgitrc
mkdir -p /usr/lib/cgi-bin
cp /usr/lib/cgit/cgit.cgi /usr/lib/cgi-bin
redis-server --daemonize yes --save '' --bind 127.0.0.1
soon redis-cli ping

sed -i "s|^;\[redis\]|[redis]\nserver = 127.0.0.1\ntimeout = 5s|; s|^user = .*|&\\
include = presets/cgit.ini\\
refusal_page = $prefix/share/stintd/www/refusal.html|" "$etc/stintd.ini"
printf '[limit costly]\nwhen = cgit-costly-path\nrate = 1/hour\n' >>"$etc/stintd.ini"

echo "stint.fcgi, as plain CGI"
web_server cgi.conf
limits_cgit 127.0.0.2

echo "The daemon, from the init script, and its log"
sed -i 's|^user = .*|&\nlog = /var/log/stintd.log|' "$etc/stintd.ini"
if [ "$way" = package ]; then
    install -o www-data -g adm -m 640 /dev/null /var/log/stintd.log
    /etc/init.d/stintd restart
else
    follow "The log"
    follow "SysV init"
fi
web_server fastcgi.conf
limits_cgit 127.0.0.3
grep -q "^Uid:.$(id -u www-data)" "/proc/$(cat /run/stintd.pid)/status"
logrotate --force /etc/logrotate.d/stintd
grep -q event=refused /var/log/stintd.log.1
soon grep -q event=reloaded /var/log/stintd.log
stintctl stats
stintctl show 127.0.0.3 | grep costly
/etc/init.d/stintd upgrade
grep event=replaced /var/log/stintd.log
limits_cgit 127.0.0.6
/etc/init.d/stintd stop

echo "The systemd units, and a socket passed as systemd does"
[ "$way" = package ] || install -m 644 "$prefix"/share/stintd/etc/systemd/* /etc/systemd/system
[ -z "$(systemd-analyze verify --man=no stintd.socket stintd.service 2>&1)" ]
systemd-analyze security --offline=yes --threshold=25 stintd.service | tail -n 1 | grep OK
install -d -o www-data /run/stintd
setpriv --reuid www-data --regid www-data --init-groups \
    systemd-socket-activate --listen /run/stintd/stintd.sock "$prefix/sbin/stintd" 2>/tmp/held &
# The last daemon has left its socket's file behind, so that shows nothing.
soon grep -q Listening /tmp/held
limits_cgit 127.0.0.4
grep listen=inherited /var/log/stintd.log
stintctl reload
kill $!
wait $!

if [ "$way" = package ]; then
    echo "The Apache module, which does nothing until a2enmod"
    /etc/init.d/lighttpd stop
    dpkg -i /given/libapache2-mod-stintd_*.deb
    [ ! -e /etc/apache2/mods-enabled/stintd.load ]
    a2enmod cgid stintd
    /etc/init.d/stintd start
    /etc/init.d/apache2 restart
    limits_cgit 127.0.0.5
    /etc/init.d/apache2 stop
    /etc/init.d/stintd stop
    dpkg --purge libapache2-mod-stintd
    apachectl configtest
fi

echo "Installing again keeps the configuration, and removing leaves only that"
cp "$etc/stintd.ini" /tmp/edited.ini
if [ "$way" = package ]; then
    dpkg -i /given/stintd_*.deb
    dpkg --remove stintd
    cmp "$etc/stintd.ini" /tmp/edited.ini
    dpkg --purge stintd
    [ ! -e "$etc" ]
else
    mv /tmp/away "$tree"
    make -C "$tree" install uninstall
    cmp "$etc/stintd.ini" /tmp/edited.ini
    rm "$etc/stintd.ini"
    rmdir "$etc"
fi
[ -z "$(find /usr /lib/ -name 'stint*')" ]
