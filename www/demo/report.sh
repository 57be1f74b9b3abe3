#!/bin/sh
# The demo's costly page.
sleep 1
cat <<END
Content-Type: text/html; charset=utf-8

<!DOCTYPE html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>The report</title>
<h1>The report</h1>
<p>You are ahead of the crawlers. Reload it as often as you like, or go <a href="/">back</a>.</p>
END
