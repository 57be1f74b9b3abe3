#!/bin/sh
# usage: www/demo/crawlers.sh URL FOLDER
# Twenty crawlers ask for URL about once a second each, for ten minutes or until this is ended.
# Each keeps its cookies for three tries, as a headless browser does, and then starts afresh.
set -eu

url=$1 folder=$2

crawl() {
    tries=0
    while [ -e "$folder/crawling" ] && [ $((tries += 1)) -le 600 ]; do
        [ $((tries % 3)) != 0 ] || rm -f "$1"
        curl -q -s --noproxy '*' --max-time 3 -o /dev/null -H 'Accept: text/html' -b "$1" -c "$1" \
            "$url" || true
        [ ! -e "$folder/crawling" ] || sleep 1
    done
}

: >"$folder/crawling"
trap 'rm -f "$folder/crawling"; wait; exit' INT TERM HUP
crawlers=0
while [ $((crawlers += 1)) -le 20 ]; do
    crawl "$folder/cookies$crawlers" &
done
wait
