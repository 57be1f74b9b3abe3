"""Made-up access logs, and stintctl's reports on them."""
import json
import random
import time

from .rules import HANDLER

START = 1767225600  # 2026-01-01 00:00:00 UTC
TWO_A_MINUTE = "[limit visitors]\nrate = 2/min\n"


def line(second=0, client="192.0.2.1", target="/", status=200, *, method="GET", user="-",
         agent="curl/8", zone=0):
    """In the combined format, `second` after START, as written `zone` minutes east of UTC."""
    when = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(START + second + 60 * zone))
    offset = f"{'-' if zone < 0 else '+'}{abs(zone) // 60:02}{abs(zone) % 60:02}"
    return (f'{client} - {user} [{when} {offset}] "{method} {target} HTTP/1.1" {status} 5 "-" '
            f'"{agent}"\n')


def traffic(seed, count=3000, clients=60, seconds=7200):
    """(second, client, target) in the order of time. A few clients send most of it."""
    chance = random.Random(seed)
    return sorted(((chance.randrange(seconds), f"192.0.2.{int(clients * chance.random() ** 3)}",
                    chance.choice(["/", "/", "/wiki/Page", "/api/items"])) for _ in range(count)),
                  key=lambda request: request[0])


def log(site, lines, name="access.log"):
    return site.write(name, "".join(lines).encode("latin-1"))


def config(site, text=TWO_A_MINUTE):
    return site.ini(text if "[handler" in text else HANDLER + "\n" + text)


def report(site, ini, *arguments, **options):
    """The JSON of a run that must go well."""
    done = site.stintctl(ini, "--json", *arguments, **options)
    assert (done.returncode, len(done.stderr)) == (0, 0), done.stderr
    return json.loads(done.stdout)


def replay(site, lines, text=TWO_A_MINUTE, *options):
    return report(site, config(site, text), "replay", *options, log(site, lines))


def refused(limit):
    return {row["client"]: row["refused"] for row in limit["top"]}
