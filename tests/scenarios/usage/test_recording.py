"""What is recorded, in each store and through each front, and how stintctl prints it."""
import csv

import pytest

from harness import manual, module, programs, wait_until
from harness.outages.kit import start
from harness.paid_api import DIGESTS, ctl, digest
from harness.usage import ACME, RECORDING, YESTERDAY, recorded

STATE = "[stintd]\nstate = state\n"
LIMITS = """
[match big]
path = /big*
[limit bursts]
per = key
rate = 100/hour
cost.big = 7
[limit billing]
per = key
count = status 2xx
rate = 6/day
rate.staff = unlimited
cost.big = 5
[limit guesses]
per = key
count = status 403
rate = 9/7days
[block shut]
path = /shut
"""
KEYS = "k-acme acme\nk-acme2 ACME\nk-staff Support staff\n"
STAFF = {"X-API-Key": "k-staff"}


@pytest.mark.parametrize("front", ["stintd", "stint_fcgi", "stint_cgi"])
@pytest.mark.parametrize("store", ["redis", "file"])
def test_each_plan_is_recorded_at_the_cost_of_its_longest_limit(site, store, front):
    site.write("customers.keys", KEYS)
    app = site.recorder(lambda request: b"Status: %d\r\n\r\n" % int(
        request.variables["QUERY_STRING"] or 200))
    redis = site.redis() if store == "redis" else None
    gateway = getattr(site, front)(
        f"{'' if redis else STATE}{RECORDING}{LIMITS}[handler app]\nfastcgi = {app.address}", redis)
    assert [gateway.get(target, **ACME).status for target in ["/big?500", "/big", "/big", "/shut"]
            ] == [500, 200, 429, 403]
    assert gateway.get(HTTP_X_API_KEY="k-acme2").status == 200
    assert gateway.statuses(2, "/big", headers=STAFF) == [200, 200]
    assert gateway.get(HTTP_X_API_KEY="invented").status == 200
    if front != "stint_cgi":
        gateway.stop()
    assert recorded(site, gateway) == {"acme": (3, 2, 6), "Support": (2, 0, 10)}
    assert recorded(site, gateway, "SUPPORT") == {"Support": (2, 0, 10)}
    assert not redis or not [key for key in redis.keys() if "writer" in key]


def test_the_module_reports_the_status_of_an_unlimited_plan(site):
    site.write("customers.keys", KEYS)
    site.write("html/big.php", "<?php http_response_code((int)$_GET['status']);")
    daemon = site.stintd(STATE + RECORDING + LIMITS.partition("[limit guesses]")[0])
    web = module.apache(site)
    for status in 200, 500, 200:
        assert web.get(f"/big.php?status={status}", headers=STAFF).status == status
    wait_until(lambda: recorded(site, daemon) == {"Support": (3, 0, 10)}, "the usage")


def test_names_stay_text_in_csv(site):
    marked = ["=1+1", "+x", "-x", "@x", " =x", "007", "1e5", "3-4", "'x"]
    plain = ["acme", 'a,"b";=c', "42", "3M", "Zoë", "e2"]
    redis = site.redis()
    redis.client.hset(DIGESTS, mapping={digest(f"k{n}"): f"0 {name}"
                                        for n, name in enumerate(marked + plain)})
    gateway = start(site, "stintd", RECORDING.replace("file = customers.keys", "store = redis"),
                    redis=redis)
    for n in range(len(marked + plain)):
        gateway.get(HTTP_X_API_KEY=f"k{n}")
    gateway.stop()
    text = site.stintctl(gateway.ini, "usage", "--csv", "--from", YESTERDAY).stdout
    head, *rows = csv.reader(text.splitlines())
    assert head == ["name", "admitted", "refused", "cost"]
    assert sorted(rows) == sorted([name, "1", "0", "1"]
                                  for name in ["'" + name for name in marked] + plain)
    assert sorted(recorded(site, gateway)) == sorted(marked + plain)


@pytest.mark.parametrize("store", ["redis", "file"])
def test_days_and_months(site, store):
    site.write("customers.keys", KEYS)
    redis = site.redis() if store == "redis" else None
    for day in "01-31", "02-01", "02-29", "02-29", "03-01":
        clock = programs.faked_clock(f"@2028-{day} 12:00:00")
        gateway = site.stint_cgi(f"{'' if redis else STATE}{RECORDING}[handler app]\n"
                                 "cgi = /bin/true", redis, clock)
        gateway.get(**ACME)

    def run(*words):
        return site.stintctl(gateway.ini, "usage", *words, env=clock)

    def rows(*words):
        return run("--csv", *words).stdout.splitlines()[1:]

    assert rows() == ["acme,1,0,1"]
    assert rows("--to", "2028-02") == rows("acme", "--to=2028-02-29") == ["acme,3,0,3"]
    assert rows("--from", "2028-01") == ["acme,5,0,5"]
    assert rows("--daily", "--from", "2028-01-31", "--to", "2028-02-28") == [
        "acme,2028-01-31,1,0,1", "acme,2028-02-01,1,0,1"]
    assert run().stdout.split("\n", 1)[1].split() == [
        "NAME", "ADMITTED", "REFUSED", "COST", "acme", "1", "0", "1"]
    shown = manual.block("usage", "Usage and support work", "sh").replace("2027", "2028")
    month, daily, january = (run(*line.partition("#")[0].split()[2:]).stdout
                             for line in shown.splitlines())
    assert month == run().stdout
    assert daily.splitlines()[-1].split() == ["acme", "2028-03-01", "1", "0", "1"]
    assert january == "name,admitted,refused,cost\nacme,1,0,1\n"
    assert rows("key=acme") == rows("key:k-acme") == ["acme,1,0,1"]
    assert "s3cret" not in run("key:s3cret").stderr and run("key=nobody").returncode == 1
    assert run("Support").returncode == 0 and "not a name" in run("nobody").stderr
    for words in ["--to", "2028-02-30"], ["--from", "2028-03", "--to", "2028-02"], ["--to", "x"]:
        assert run(*words).returncode == 2


def test_a_full_state_file_keeps_rows_waiting_until_it_is_raised(site):
    names = [f"{n:0120}" for n in range(700)]
    site.write("customers.keys", "".join(f"k{n} {name}\n" for n, name in enumerate(names)))
    gateway = start(site, "stintd", f"{STATE}memory = 1M\n{RECORDING}")
    for n in range(len(names)):
        gateway.get(HTTP_X_API_KEY=f"k{n}")
    gateway.log.wait_for("event=usage_unsent .*raise memory")
    gateway.stop()
    gateway.ini.write_text(gateway.ini.read_text().replace("1M", "4M"))
    gateway.start()
    gateway.log.wait_for("event=started", 2)
    gateway.stop()
    assert recorded(site, gateway) == dict.fromkeys(names, (1, 0, 1))
    assert ctl(site, gateway, "check")


@pytest.mark.parametrize("text, message", [
    (f"{STATE}[keys]\nusage = yes", "which keys exist"), (RECORDING, "needs a [redis] section"),
    ("[limit a]\nrate = 1/s\nwarn = 80", "such as 80%"),
    ("[limit a]\nrate = 1/s\nwarn = 101%", "such as 80%"),
    ("[limit a]\nrate = 1/s\nwarn = 80%\nalgorithm = leaky-bucket", "no quota"),
    ("[limit a]\nrunning = 1\nwarn = 80%", "without a rate"),
    ("[limit a]\nrate = 1/s\nrunning.pro = 2\n[keys]\nfile = customers.keys", "needs running too")])
def test_settings_that_could_not_work_are_errors(site, text, message):
    site.write("customers.keys", KEYS)
    done = site.check(f"[stintd]\nlisten = 9000\n{text.replace('[stintd]', '')}")
    assert done.returncode == 1 and message in done.stderr
