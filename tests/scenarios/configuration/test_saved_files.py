"""INI, key and address files give the same result however an editor saved them."""
import re

import pytest

from harness import gateways, programs
from harness.rules import Meter

FILES = {
    "saved.ini": """[stintd]
listen = saved.sock
deny = @deny.txt
[keys]
file = keys.txt
[handler app]
fastcgi = recorder.sock
[limit api]
per = key
algorithm = sliding-log
rate = 10/min 500/hour
rate.pro = 20/min
""",
    "keys.txt": "12345 alice pro\n67890 bob pro\n",
    "deny.txt": "2001:db8::/32\n192.0.2.66\n",
}

HABITS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "bom-comment-crlf": lambda text: ("\ufeff# née\n" + text).replace("\n", "\r\n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "padded": lambda text: re.sub(r"(?m)^(.+)$", r"  \1 \t\n", text.replace(" ", "  ")),
    "tight": lambda text: text.replace(" = ", "=").replace("[", "[ ").replace("]", " ]"),
    "capitals": lambda text: re.sub(r"\S+", lambda word: word[0] if re.search(
        r"\.(txt|sock)", word[0]) else word[0].upper(), text),
    "semicolon-comments": lambda text: text.replace("\n", " ; it's a = \"note\"\n"),
    "hash-comments": lambda text: text.replace("\n", "\t#note\n"),
    "quoted": lambda text: re.sub(r"= (.*)", r'= "\1"', text),
    "no-final-newline": str.rstrip,
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_way_of_saving(site, habit):
    for name, text in FILES.items():
        site.write(name, HABITS[habit](text).encode())
    site.recorder()
    ini = site.path / "saved.ini"
    gateway = site.start(gateways.Gateway(ini, [programs.built("stintd"), "-c", ini],
                                          str(site.path / "saved.sock"), site.path / "saved.log"))
    assert [gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"]
            for key in ["12345", "67890", ""]] == ["20", "20", "10"]
    assert [gateway.get(addr=addr).status for addr in ["2001:db8::1", "192.0.2.66"]] == [403, 403]
    assert not gateway.log.lines("warning")


def test_the_spellings_of_a_rate(site):
    spellings = {
        "60000": ["7/min", "7r/m", "7/minute", "7 / MIN", "7 per minute", "7 requests per 60 s",
                  "7req/60000ms", "7/1min,"],
        "900000": ["7/15min", "7 per 15 minutes", "7r/900s"],
        "3600000": ["7/h", "7/hr", "7/Hour"], "86400000": ["7/d", "7/24hours"],
        "604800000": ["7/week"], "month": ["7/month", "7 per Month"],
    }
    rates = [(window, rate) for window in spellings for rate in spellings[window]]
    meter = Meter(site, "".join(f"[limit l{n}]\npath = /{n}\nrate = {rate}\n"
                                for n, (_, rate) in enumerate(rates)))
    for n, (window, rate) in enumerate(rates):
        assert meter.gateway.get(f"/{n}").headers["X-RateLimit-Limit"] == "7", rate
        assert meter.redis.client.keys(f"*:l{n}:{window}:*"), rate
