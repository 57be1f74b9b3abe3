"""The daemon, explain and replay come to the same decision."""
import collections
import json
import random

import pytest

from harness import access_logs, programs
from harness.control import A, Steered

PAGES = """
[handler metrics]
path = /metrics
builtin = metrics
[handler quota]
mount = /quota
builtin = quota
"""
CONDITIONS = ["", "", "path = /a /quota", "path = /b*", "method = POST", "param = q", "when = q",
              "unless = q", "ip = 192.0.2.0/31", "plan = pro"]


def random_rules(dice):
    """Windows are long, so that the test's own duration changes nothing."""
    text = ("[stintd]\ndeny = 10.0.0.1\nexempt = 10.0.0.2\n[keys]\nfile = site.keys\n"
            f"from = param:key\n[match q]\nparam = q\n{PAGES}"
            f"[block shut]\npath = /b2\n{dice.choice(['', 'method = GET', 'mode = watch'])}\n")
    for n in range(dice.randint(2, 4)):
        per = dice.choice(["ip", "ip", "key", "ip/24/48", "ip path"])
        algorithm = dice.choice(["fixed-window", "sliding-log", "token-bucket"])
        more = dice.choice(["", "", "mode = watch", "ban = 300days", "cost.q = 2", "status = 403",
                            "rate.pro = unlimited", "count = status 200"])
        text += (f"[limit l{n}]\n{dice.choice(CONDITIONS)}\nper = {per}\nalgorithm = {algorithm}\n"
                 f"rate = {dice.randint(2, 6)}/{20 * 3 ** n % 200}days\n{more}\n")
    return text


@pytest.mark.parametrize("seed", range(6))
def test_random_rules_and_requests(site, seed):
    dice = random.Random(seed)
    live, lines, refused = Steered(site, random_rules(dice)), [], collections.Counter()
    for _ in range(45):
        addr = dice.choice([A, A, A, "192.0.2.2", "127.0.0.1", "10.0.0.1", "10.0.0.2"])
        method = dice.choice(["GET", "GET", "POST", "HEAD"])
        target = (dice.choice(["/a", "/a", "/b1", "/b2", "/metrics", "/quota", "/quota/x"])
                  + dice.choice(["", "", "?q=1", "?key=k-acme", "?key=k-acme&key=k-jane"]))
        told = live.json("explain", addr, target, "-X", method)
        answer = live.gateway.request(method, target, addr=addr)
        assert answer.status == (told["status"] or 200), (live.text, told)
        assert (told["verdict"] == "refuse") == ("Retry-After" in answer.headers)
        refused[told["limit"]] += told["verdict"] == "refuse"
        lines.append(access_logs.line(0, addr, target, answer.status, method=method))
    replayed = live.json("replay", access_logs.log(site, lines))["limits"]
    for counted, logged in zip(live.json("stats")["limits"], replayed, strict=True):
        assert counted["refused"] == refused[counted["name"]], live.text
        assert logged["refused"] == counted["refused"] + counted["would_refuse"], live.text
        assert logged["bans"] == counted["bans"], live.text
    assert len(live.app.requests) > 0


def test_explain_knows_what_the_built_in_pages_refuse(site):
    live = Steered(site, PAGES)
    two_keys = ["-H", "X-API-Key: a, b"]
    assert [live.json("explain", "127.0.0.1", *words)["status"] for words in [
        ["/metrics", "-X", "POST"], ["/quota/x"], ["/quota", *two_keys], ["/quota"]]] == [
            405, 404, 400, 0]


def test_a_ban_on_another_key_changes_no_verdict(site):
    live = Steered(site, "[limit a]\nrate = 9/hour")
    assert live.get(HTTP_X_API_KEY="a, b").status == 200
    live.json("ban", "key:other", "1h")
    assert live.get(HTTP_X_API_KEY="a, b").status == 200
    live.json("ban", "key:b", "1h")
    assert [live.get(HTTP_X_API_KEY=keys).status for keys in ["a, b", "b, a"]] == [400, 429]


def test_explain_says_when_the_answer_depends_on_the_script(site):
    ini = site.ini("[handler php]\nfastcgi = /run/php/php-fpm.sock\n[stintd]\nsecret = " + "s" * 32
                   + "\ninclude = wordpress*.ini")
    for name in "wordpress.ini", "wordpress-limits.ini":
        site.write(name, (programs.SOURCE / "etc/presets" / name).read_text())

    def explain(*words):
        told = json.loads(site.stintctl(ini, "--json", "explain", A, *words).stdout)
        return told["note"], [row["applies"] for row in told["limits"]]

    note, applying = explain("http://blog.test/?s=x")
    assert "depends on the script" in note and "/index.php" in note
    assert explain("http://blog.test/?s=x", "--var", "SCRIPT_NAME=/index.php") == (None, applying)
    assert applying != explain("http://blog.test/?s=x", "--var", "SCRIPT_NAME=/")[1]
