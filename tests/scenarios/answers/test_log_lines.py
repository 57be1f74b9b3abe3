"""A complaint can be traced from its answer to one line of the log, as text or as JSON."""
import json
import re

import pytest

from harness import manual
from harness.desk import HTML, Desk
from harness.pages import counted, watched

KEYS = "[keys]\nfile = site.keys\n"
ONE = "[limit api]\nrate = 1/hour\n"
JSON_LOG = "[stintd]\nlog_format = json\n"


def test_the_line_names_the_request_and_the_answer_names_the_line(site):
    desk = Desk(site, "[stintd]\ndeny = 198.51.100.9\n[block old]\npath = /old\n" + ONE)
    assert desk.get().headers["X-Request-Id"] is None
    answers = [desk.post("/a%20b?token=s3cret", headers={"User-Agent": "Bot/1 (x)", **HTML}),
               desk.get("/old", headers={"Accept": "application/json"}),
               desk.get(addr="198.51.100.9")]
    ids = [answer.headers["X-Request-Id"] for answer in answers]
    assert len(set(ids)) == 3 and all(re.fullmatch("[0-9a-f]{16}", each) for each in ids)
    assert ids[0] in answers[0].text and answers[1].json()["requestId"] == ids[1]
    refused, blocked, denied = (desk.gateway.log.wait_for(f"request_id={each}$") for each in ids)
    assert (r" store=memory host=example.org method=POST path=/a\x20b user_agent=Bot/1\x20(x) "
            in refused)
    assert "event=blocked" in blocked and " path=/old user_agent=- " in blocked
    assert "event=denied" in denied and "s3cret" not in desk.gateway.log.text
    shown = manual.block("answers", "The log line", "text")
    assert re.findall(r" (\w+)=", shown) == re.findall(r" (\w+)=", refused)


def test_an_id_is_taken_from_the_web_server_or_a_trusted_proxy_only(site):
    desk = Desk(site, "[stintd]\ntrusted_proxies = 10.0.0.1\n" + ONE)
    desk.get()
    sent = {"X-Request-Id": "sent", "X-Forwarded-For": "192.0.2.1"}
    for options, taken in [({"REQUEST_ID": "abc"}, "abc"), ({"headers": sent}, None),
                           ({"headers": sent, "addr": "10.0.0.1"}, "sent"),
                           ({"UNIQUE_ID": "a\r\nSet-Cookie: b"}, None),
                           ({"UNIQUE_ID": "a" * 129}, None)]:
        answer = desk.get(**options)
        assert answer.status == 429
        assert re.fullmatch(taken or "[0-9a-f]{16}", answer.headers["X-Request-Id"])


def test_apaches_own_id_is_in_both_logs_and_the_answer(site):
    desk = Desk(site, ONE)
    web = site.apache(f"""
        CustomLog {site.folder("ids")}/log "%>s %{{UNIQUE_ID}}e"
        SetHandler "proxy:unix:{desk.gateway.address}|fcgi://stintd"
        """, ["unique_id", "proxy", "proxy_fcgi"])
    web.get()
    given = web.get().headers["X-Request-Id"]
    desk.gateway.log.wait_for(f"request_id={re.escape(given)}$")
    web.stop()
    assert f"429 {given}\n" in (site.path / "ids/log").read_text()


@pytest.mark.parametrize("store", ["memory", "stint_fcgi"])
def test_every_line_is_one_object_with_the_same_fields(site, store):
    site.write("site.keys", "k 1234\n")
    desk = Desk(site, f"{JSON_LOG}log = json.log\n{KEYS}{ONE}rate.unused = 2/hour\nper = key\n"
                      "[handler gone]\npath = /gone*\nfastcgi = /no where/app.sock", store)
    agent = 'a" b=c \\x41\n\xc3\xa9\xff'
    assert desk.statuses(4, headers={"X-API-Key": "k", "User-Agent": agent}) == [200] + [429] * 3
    assert desk.get("/gone%22%20mode=x").status == 502
    desk.gateway.stop()
    lines = [json.loads(line) for line in (site.path / "json.log").read_text().splitlines()]
    first, summed = [line for line in lines if line["event"] == "refused"]
    assert summed == {**first, "time": summed["time"], "repeats": 2}
    assert list(first) == list(json.loads(manual.block("answers", "The log line", "json")))
    assert (first["key"], first["user_agent"]) == ("1234", 'a" b=c \\x41\n\xe9\ufffd')
    assert 3500 < first["retry_after"] <= 3600
    [fault] = [line for line in lines if line["event"] == "handler_error"]
    assert fault["path"] == '/gone" mode=x' and "/no where/app.sock" in fault["cause"]
    if store == "memory":
        assert "unused" in json.loads(desk.gateway.log.text)["message"]


def test_a_flood_does_not_hide_a_customers_first_refusal(site):
    site.write("site.keys", "k acme\n")
    desk = Desk(site, f"{KEYS}[limit api]\nper = all\nrate = 1/hour")
    for number in range(120):
        desk.get(addr=f"10.0.0.{number}")
    ids = [desk.get(addr=f"10.0.1.{number}", headers={"X-API-Key": "k"}).headers["X-Request-Id"]
           for number in range(3)]
    desk.gateway.log.wait_for(f"key=acme .* request_id={ids[0]}$")


def test_the_handlers_statuses_are_counted(site):
    desk = watched(site)
    for status in 200, 204, 404, 500, "junk":
        desk.get(f"/?status={status}")
    assert counted(desk, "handler_responses_total") == {"app 2xx": 2, "app 4xx": 1, "app 5xx": 1}
