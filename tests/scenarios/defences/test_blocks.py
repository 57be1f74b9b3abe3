"""[block] refuses outright, and stintd answers the preflights that can carry no key."""
import json

import pytest

from harness import manual
from harness.control import A, Steered

ORIGIN = "https://app.example.org"
PREFLIGHT = {"Origin": ORIGIN, "Access-Control-Request-Method": "GET",
             "Access-Control-Request-Headers": "x-api-key"}
ROBOT = {"User-Agent": "Mozilla/5.0 (compatible; bytespider)"}


def test_the_example_refuses_outright_and_spends_nothing(site):
    live = Steered(site, manual.block("defences", "Blocks", "ini")
                   + "[limit a]\nrate = 1/hour\n[stintd]\nexempt = 10.0.0.2\n")
    live.json("allow", "10.0.0.3", "1h")
    for addr in A, "10.0.0.3":
        answer = live.get(headers=ROBOT, addr=addr)
        assert (answer.status, answer.text) == (
            403, "Forbidden: This site is closed to your crawler.\n")
        assert not [name for name in answer.headers if "Retry" in name or "RateLimit" in name]
    assert not live.app.requests
    assert live.get(headers=ROBOT, addr="10.0.0.2").status == 200
    assert live.statuses(2) == [200, 429]
    live.gateway.log.wait_for(f"event=blocked client={A} block=robots status=403 mode=enforce")
    stats = live.json("stats")
    assert stats["blocks"] == [{"name": "robots", "mode": "enforce", "requests": 2}]
    assert stats["requests"]["denied"] == 2


def test_the_first_enforced_block_answers_and_a_watching_one_logs(site):
    live = Steered(site, """
        [block trial]
        mode = watch
        [block closed]
        path = /shop/*
        status = 503
        message = Back "soon" <b>
        [block gone]
        path = /shop/* /old
        status = 410
        """)
    answer = live.get("/shop/a", headers={"Accept": "application/json"})
    assert (answer.status, answer.headers["Retry-After"]) == (503, None)
    assert json.loads(answer.text)["detail"] == 'Back "soon" <b>'
    assert [live.get(path).status for path in ["/old", "/"]] == [410, 200]
    live.gateway.log.wait_for("event=blocked .* block=trial status=403 mode=watch")


@pytest.mark.parametrize("rule", ["[limit a]\nper = key\nrate = 1/hour\nrate.pro = 9/hour",
                                  "[match paying]\nplan = pro\n[block a]\nunless = paying"])
def test_a_keyless_preflight_is_granted_uncounted_and_never_reaches_the_handler(site, rule):
    live = Steered(site, f"[stintd]\ncors = {ORIGIN}\n[keys]\nfile = site.keys\n{rule}")
    for _ in range(3):
        granted = live.gateway.request("OPTIONS", "/", headers=PREFLIGHT)
        assert (granted.status, granted.headers["Access-Control-Allow-Origin"]) == (204, ORIGIN)
    assert not live.app.requests and not live.gateway.log.lines("refused|blocked")
    assert not any(live.json("stats")["requests"].values())
    assert live.get(HTTP_X_API_KEY="k-acme").status == 200
    stranger = {**PREFLIGHT, "Origin": "https://other.example.org"}
    assert [live.gateway.request("OPTIONS", "/", headers=stranger).status
            for _ in range(2)] in ([200, 429], [403, 403])


def test_ietf_10_tells_when_a_bucket_gains_a_unit(site):
    live = Steered(site, "[stintd]\nheaders = ietf-10\n"
                         "[limit a]\nalgorithm = token-bucket\nrate = 10/hour")
    for left in range(9, -1, -1):
        told, _, seconds = live.get().headers["RateLimit"].partition(";t=")
        assert told == f'"a";r={left}' and 300 < int(seconds) <= 360
