"""docs/rollout.md from end to end, with the output that it shows."""
import glob
import gzip
import random
import re
import shlex

from harness import manual, programs
from harness.access_logs import line, log, report

DAY = 86400


def write_week(site):
    """People who read a few pages by day, and two crawlers."""
    chance, requests = random.Random(5), []
    for number in range(500):
        second = chance.randrange(7) * DAY + int(chance.triangular(6, 22) * 3600)
        client = f"{['192.0.2', '198.51.100'][number % 2]}.{1 + number // 2}"
        requests.append((second, client, "/style.css"))
        for _ in range(1 + int(chance.expovariate(1 / 9))):
            requests.append((second, client, chance.choice(["/", "/wiki.php", "/wiki.php"])))
            second += int(chance.expovariate(1 / 15))
    requests += [(2 * DAY + 3600 + 4 * n, "203.0.113.7", "/search.php") for n in range(4000)]
    requests += [(5 * DAY + 50000 + n, "2001:db8::5", "/wiki.php") for n in range(900)]
    agents = {"203.0.113.7": "ExampleBot/2.1", "2001:db8::5": "Wget/1.21"}
    lines = [line(*each, agent=agents.get(each[1], "Mozilla/5.0")) for each in sorted(requests)]
    site.write("logs/access.log.1.gz", gzip.compress("".join(lines[:5000]).encode()))
    log(site, lines[5000:], "logs/access.log")


def run_step(site, ini, heading):
    """Runs the command under the heading as a shell would, and returns its output."""
    command, _, target = site.localize(manual.block("rollout", heading, "sh")).partition(" >")
    words = shlex.split(command.replace("/var/log/apache2", str(site.path / "logs")))[1:]
    done = site.stintctl(ini, *(each for word in words for each in glob.glob(word) or [word]))
    assert done.returncode == 0, done.stderr
    if target:
        site.write(target.strip(), done.stdout.encode())
    return done.stdout


def test_suggest_replay_watch_enforce(site):
    write_week(site)
    site.write("html/index.php", "<?php echo 'page';")
    site.php_fpm()
    daemon = site.stintd("[stintd]\n[handler php]\nfastcgi = /run/php/php-fpm.sock")
    web = site.apache(manual.block("apache", "The daemon"))
    ini, limits = daemon.ini, site.path / "limits.ini"

    assert run_step(site, ini, "1. Suggest") == manual.block("rollout", "1. Suggest", "text")
    ini.write_text(ini.read_text().replace(
        "[stintd]\n", "[stintd]\n" + manual.block("rollout", "2. Replay", "ini")))
    assert run_step(site, ini, "2. Replay") == manual.block("rollout", "2. Replay", "text")

    # Only the last rate, so that no window can end on a slow machine.
    text = re.sub(r"(?m)^rate = \S+", "rate =", limits.read_text())
    allowed = int(re.search(r"rate = (\d+)/day", text)[1])
    limits.write_text(text.replace(";mode", "mode"))
    run_step(site, ini, "3. Watch")
    assert web.statuses(allowed + 1) == [200] * (allowed + 1)
    daemon.log.wait_for("event=refused .*mode=watch")

    limits.write_text(text)
    run_step(site, ini, "3. Watch")
    assert [web.get("/").status, web.get("/", addr="127.0.0.2").status] == [429, 200]
    assert "suggested" in site.stintctl(ini, "show", "127.0.0.1").stdout
    report(site, ini, "reset", "127.0.0.1")
    assert web.get("/").status == 200


def test_the_example_of_a_format(site):
    log(site, [line().replace('"-" "curl/8"', "700000")] * 3, "logs/timed.log")
    ini = site.ini("[handler a]\nfastcgi = /a\n[limit a]\ncount = time\nrate = 1s/min")
    assert "would refuse 1 of 3" in run_step(site, ini, "Logs")


def test_the_reference_has_every_option_and_every_member(site):
    page = (programs.SOURCE / "docs/rollout.md").read_text()
    files = [log(site, [line()] * 3 + [line(0, "192.0.2.2"), "rubbish\n"])]
    ini = site.ini("[handler a]\nfastcgi = /a\n[limit a]\nrate = 1/min")
    for command in "replay", "suggest":
        options = re.findall(r"(?m)^  (--\S+(?: [A-Z]+)?)",
                             site.stintctl(ini, command, "--help").stdout)
        more = ["--spare", 50] if command == "suggest" else []
        members = re.findall(r'"(?!per_)(\w+)":', site.stintctl(ini, "--json", command, *more,
                                                                *files).stdout)
        assert options and members
        assert [name for name in options + members if f"`{name}`" not in page] == []
