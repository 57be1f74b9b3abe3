#!/bin/sh
# usage: www/demo/run.sh STINTD [--flood] [--once]
# Starts Redis, stintd and lighttpd with cgit in a temporary folder, and shows the limit at work.
# With --flood it shows the shield instead, under a small flood.
# lighttpd takes the first free port on loopback from DEMO_PORT (8429) up.
set -eu

stintd=$1
once='' flood=''
for flag; do
    case $flag in --once) once=yes ;; --flood) flood=yes ;; esac
done
here=$(dirname "$0")

fail() {
    echo "demo: $1" >&2
    tail -n 20 "$DEMO_FOLDER"/*.log >&2 2>/dev/null || true
    exit 1
}

# usage: find_folder FILE FOLDER...
find_folder() {
    file=$1
    shift
    for folder; do
        [ ! -e "$folder/$file" ] || { echo "$folder"; return; }
    done
    fail "cannot find $file; install cgit"
}

# usage: start NAME READY COMMAND...    Returns 1 if COMMAND ends before the function READY succeeds.
start() {
    name=$1 ready=$2
    shift 2
    "$@" >"$DEMO_FOLDER/$name.log" 2>&1 &
    pid=$! tries=0 others=$pids
    pids="$pid $others"
    until "$ready"; do
        kill -0 "$pid" 2>/dev/null || { pids=$others; return 1; }
        [ $((tries += 1)) -lt 300 ] || fail "$name is not ready after 30 s"
        sleep 0.1
    done
}

stop_all() {
    trap '' INT TERM HUP PIPE
    for pid in $pids; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    rm -rf "$DEMO_FOLDER"
}

redis_ready() { [ -S "$DEMO_FOLDER/redis.sock" ]; }
stintd_ready() { [ -S "$DEMO_FOLDER/stintd.sock" ]; }
lighttpd_ready() { grep -qs 'server started' "$DEMO_FOLDER/lighttpd.log"; }

# Prints the status and the rate headers of one request.
show_request() {
    curl -q -sS --noproxy '*' --max-time 30 -o /dev/null -D - "$url/cgit/" | tr -d '\r' | awk '
        NR == 1 { sub(/^[^ ]+ /, ""); printf "  GET /cgit/  %-22s", $0 }
        tolower($1) ~ /^(x-ratelimit-remaining|retry-after):/ { printf "  %s", $0 }
        END { print "" }'
}

show_limit() {
    printf '\nlighttpd -> stintd -> cgit, counting in Redis, with %s\n\n' \
        "$(grep '^rate' "$here/stintd.ini")"
    for _ in 1 2 3 4 5 6 7; do show_request; done | tee "$DEMO_FOLDER/shown"
    if ! grep -q '/  200' "$DEMO_FOLDER/shown" || ! grep -q '/  429' "$DEMO_FOLDER/shown"; then
        fail "expected some requests to pass and then a 429"
    fi
}

overloaded() { grep -qs event=overload_began "$DEMO_FOLDER/stintd.log"; }

show_flood() {
    printf '\nlighttpd -> stintd with [shield], while twenty crawlers ask for %s/report\n\n' "$url"
    start crawlers overloaded "$here/crawlers.sh" "$url/report" "$DEMO_FOLDER" ||
        fail "the crawlers did not start"
    show_request
    echo
    "$(dirname "$stintd")/stintctl" shield --control "$DEMO_FOLDER/stintd.sock.ctl"
}

pids=
DEMO_FOLDER=$(mktemp -d /tmp/stintd-demo.XXXXXX)
trap stop_all EXIT
trap 'exit 0' INT TERM HUP PIPE
DEMO_USER=$(id -un)
DEMO_PORT=${DEMO_PORT:-8429}
DEMO_CGIT=$(find_folder cgit.cgi /usr/lib/cgit /usr/share/webapps/cgit /usr/local/www/cgit)
DEMO_CGIT_STYLE=$(find_folder cgit.css /usr/share/cgit "$DEMO_CGIT")
export DEMO_FOLDER DEMO_USER DEMO_PORT DEMO_CGIT DEMO_CGIT_STYLE

mkdir "$DEMO_FOLDER/html" "$DEMO_FOLDER/git"
if [ -n "$flood" ]; then page=flood ini=flood; else page=index ini=stintd; fi
cp "$here/$page.html" "$DEMO_FOLDER/html/index.html"
cp "$here/$ini.ini" "$DEMO_FOLDER/stintd.ini"
cp "$here/report.sh" "$DEMO_FOLDER"
sed "s|@FOLDER@|$DEMO_FOLDER|" "$here/cgitrc" >"$DEMO_FOLDER/cgitrc"

# cgit shows the demo's own files. The user's git settings, such as signing, are kept out.
(
    export GIT_DIR="$DEMO_FOLDER/git/demo.git" HOME="$DEMO_FOLDER" GIT_CONFIG_NOSYSTEM=1
    unset XDG_CONFIG_HOME
    git init -q --bare
    echo "The files of this demo" >"$GIT_DIR/description"
    git -C "$here" --work-tree=. add .
    git -C "$here" --work-tree=. -c user.name=demo -c user.email=demo@localhost \
        commit -qm "Set up the demo"
)

[ -n "$flood" ] || start redis redis_ready redis-server --port 0 --unixsocket "$DEMO_FOLDER/redis.sock" \
    --dir "$DEMO_FOLDER" --save '' || fail "Redis did not start"
start stintd stintd_ready "$stintd" -c "$DEMO_FOLDER/stintd.ini" || fail "stintd did not start"
last_port=$((DEMO_PORT + 20))
until start lighttpd lighttpd_ready lighttpd -D -f "$here/lighttpd.conf"; do
    [ $((DEMO_PORT += 1)) -le "$last_port" ] || fail "lighttpd did not start"
done
url=http://127.0.0.1:$DEMO_PORT

if [ -n "$flood" ]; then show_flood; else show_limit; fi

if [ -n "$once" ]; then
    printf '\nThe site was at %s/. Without --once it stays up.\n' "$url"
    exit 0
fi
printf '\nTry %s/ in a browser. Ctrl-C stops everything. The log of stintd follows.\n\n' "$url"
tail -f "$DEMO_FOLDER/stintd.log" &
pids="$! $pids"
wait
