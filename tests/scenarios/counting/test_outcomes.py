"""`count = status` and `count = time`: charging for what a request turned out to be."""
import collections
import time

import pytest

from harness import forwarding as kit, wait_until
from harness.desk import Desk, in_both_stores, in_every_front
from harness.rules import HANDLER, assert_finding

LOGINS = "[limit logins]\ncount = status 401 403\nrate = 5/15min\nwait = 1min\n"
WRONG = "/?status=403"
ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket"]


def all_at_once(desk, targets):
    connections = [desk.gateway.begin(target) for target in targets]
    return collections.Counter(each.read_answer().status for each in connections)


@in_every_front
def test_only_the_listed_statuses_are_charged(site, store):
    desk = Desk(site, LOGINS, store)
    sent = [200, 403, 404, 401, 302, 403, 403, 200, 403]
    answers = [desk.get(f"/?status={status}") for status in sent]
    assert [answer.status for answer in answers] == sent
    assert "".join(answer.headers["X-RateLimit-Remaining"] for answer in answers) == "544332110"
    assert desk.get().status == 429
    assert desk.get(addr="192.0.2.2").status == 200


@in_both_stores
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_100_parallel_wrong_passwords_reach_the_handler_five_times(site, store, algorithm):
    # A month, so that no clock-aligned window ends meanwhile to let a sixth in.
    rate = "5/30days" if algorithm == "sliding-counter" else "5/15min"
    desk = Desk(site, LOGINS.replace("5/15min", rate) + f"algorithm = {algorithm}", store)
    assert all_at_once(desk, [WRONG + "&ms=10"] * 100) == {403: 5, 429: 95}
    assert len(desk.app.requests) == 5


@in_both_stores
def test_right_passwords_among_the_guesses_win_no_extra_guess(site, store):
    desk = Desk(site, LOGINS, store)
    assert all_at_once(desk, ["/", WRONG + "&ms=5", "/?ms=3"] * 30)[403] == 5


@in_both_stores
def test_a_page_with_30_images_is_served_and_charges_nothing(site, store):
    desk = Desk(site, LOGINS + "ban = 1h", store)
    assert all_at_once(desk, ["/?ms=5"] * 31) == {200: 31}
    assert desk.get().headers["X-RateLimit-Remaining"] == "5"
    assert not desk.gateway.log.lines("event=(banned|refused)")
    assert not desk.redis or desk.redis.keys() == []


@in_both_stores
def test_as_many_run_at_once_as_there_is_quota_left(site, store):
    desk = Desk(site, LOGINS + "queue = 1", store)
    assert desk.statuses(2, WRONG) == [403, 403]
    for name in "abc":
        desk.occupy(name)
    desk.send("d")
    assert (desk.get().status, desk.started) == (429, list("abc"))
    desk.finish("a")
    desk.wait_for("d")


def test_a_cheap_request_does_not_overtake_a_costly_one_that_waits(site):
    desk = Desk(site, "[match big]\npath = /big\n" + LOGINS + "cost.big = 5")
    desk.occupy("first")
    desk.send("big", "/big")
    last = desk.send("small")
    desk.finish_all()
    last.read_answer()
    assert desk.started == ["first", "big", "small"]


@in_both_stores
def test_hanging_up_does_not_make_a_guess_free(site, store):
    desk = Desk(site, LOGINS, store)
    for name in "abcde":
        desk.occupy(name, status=403).close()
    sixth = desk.send("f")
    desk.finish_all()
    assert sixth.read_answer().status == 429


@in_both_stores
def test_costs_classes_and_the_gateways_own_statuses(site, store):
    desk = Desk(site, "[limit errors]\ncount = status 5XX\nrate = 5/hour\ncost = 2", store)
    assert [desk.get(f"/?status={each}").status for each in [499, 599, "junk", 200]] == [
        499, 599, 502, 429]


@in_both_stores
def test_a_refusal_by_another_limit_is_no_answer_of_the_handler(site, store):
    desk = Desk(site, "[limit errors]\ncount = status 4xx\nrate = 1/hour\n"
                      "[limit other]\npath = /other\nrate = 1/hour", store)
    assert desk.statuses(3, "/other") + desk.statuses(1) == [200, 429, 429, 200]


def test_a_redirection_without_a_status_counts_as_302(site):
    gateway = kit.before_cgi(site, r"printf 'Location: https://example.org/\n\n'",
                             "[limit moves]\ncount = status 302\nrate = 1/hour")
    assert gateway.statuses(2) == [302, 429]


def test_guesses_are_counted_in_memory_while_redis_is_down(site):
    desk = Desk(site, LOGINS, "redis")
    desk.redis.stop()
    assert all_at_once(desk, [WRONG + "&ms=5"] * 20) == {403: 5, 429: 15}


def test_a_guess_is_answered_although_redis_dies_before_its_charge(site):
    desk = Desk(site, "[redis]\non_failure = deny\n" + LOGINS, "redis")
    guess = desk.occupy("a", status=403)
    desk.redis.stop()
    desk.finish("a")
    assert guess.read_answer().status == 403


@in_both_stores
def test_a_watching_limit_logs_the_sixth_guess(site, store):
    desk = Desk(site, LOGINS + "mode = watch", store)
    assert desk.statuses(5, WRONG) == [403] * 5
    assert not desk.gateway.log.lines("event=refused")
    assert desk.get(WRONG).status == 403
    desk.gateway.log.wait_for("event=refused .* limit=logins .* mode=watch")


@in_every_front
def test_time_is_charged_afterwards_and_may_overdraw(site, store):
    desk = Desk(site, "[limit work]\ncount = time\nrate = 0.1s/hour\n"
                      "[limit pages]\nrate = 99/hour", store)
    assert desk.get("/?ms=150").headers["X-RateLimit-Limit"] == "99"
    refused = desk.get()
    assert refused.status == 429 and "(100ms/hour)" in refused.text
    assert 3500 < int(refused.headers["Retry-After"]) <= 3600
    assert refused.headers["X-RateLimit-Limit"] is None
    assert desk.get(addr="192.0.2.2").status == 200


@in_both_stores
@pytest.mark.parametrize("algorithm, least", [("token-bucket", 7000), ("sliding-counter", 1800)])
def test_an_overdraft_is_paid_back_before_the_next_request(site, store, algorithm, least):
    desk = Desk(site, f"[limit work]\ncount = time\nrate = 20ms/hour\nalgorithm = {algorithm}",
                store)
    assert desk.get("/?ms=60").status == 200
    assert int(desk.get().headers["Retry-After"]) > least


def charged_ms(desk, addr):
    return int(desk.redis.client.get(f"ratelimit:fixed-window:work:3600000:{{ip={addr}}}") or 0)


def test_the_time_charged_is_the_handlers_and_not_the_queues_or_the_clients(site):
    desk = Desk(site, "[limit work]\ncount = time\nrate = 1h/hour\n"
                      "[limit cap]\nper = all\nrunning = 1\nqueue = 1\nwait = 1min", "redis")
    desk.occupy("a")
    second = desk.gateway.begin(f"/?size={2 * kit.MIB}", addr="192.0.2.2")
    time.sleep(0.2)
    released = time.monotonic()
    desk.finish("a")
    unread = wait_until(lambda: charged_ms(desk, "192.0.2.2"))
    assert unread <= (time.monotonic() - released) * 1000 + 2
    assert len(second.read_answer().body) == 2 * kit.MIB
    assert charged_ms(desk, "192.0.2.1") >= 199 and charged_ms(desk, "192.0.2.2") == unread


@pytest.mark.parametrize("ending", ["hang up", "max_time"])
def test_work_whose_answer_nobody_gets_is_charged_in_full(site, ending):
    desk = Desk(site, "[limit work]\ncount = time\nrate = 1h/hour\nrunning = 1", "redis",
                handler="max_time = 100ms" if ending == "max_time" else "")
    first = desk.occupy("a")
    first.close() if ending == "hang up" else first.read_answer()
    time.sleep(0.2)
    desk.finish("a")
    assert wait_until(lambda: charged_ms(desk, "192.0.2.1")) >= 199


@pytest.mark.parametrize("lines, words", [
    ("running = 0", "running"),
    ("rate = 1/s\nqueue = 5", "without running"),
    ("rate = 1/s\nwait = 5s", "without running"),
    ("running = 1\nwait = 5s", "while queue is 0"),
    ("running = 1\nban = 1h", "without a rate"),
    ("running = 1\ncost = 2", "without a rate"),
    ("running = 1\ncount = status 403", "without a rate"),
    ("rate = 1/s\nper = all\nban = 1h", "shut everyone out"),
    ("rate = 1/s\nban = 60", "ban"),
    ("rate = 1/s\ncount = status", "as in status 401 403"),
    ("rate = 1/s\ncount = status 40x", "is not a status"),
    ("rate = 1/s\ncount = status 600", "is not a status"),
    ("rate = 1/s\ncount = tine", 'did you mean "time"'),
    ("algorithm = leaky-bucket\nrate = 1/s\ncount = status 403", "leaky-bucket could not"),
    ("running = 1\ncount = time\nrate = 20/min", "must be an amount of time"),
    ("running = 1\nrate = 20s/min", "needs count = time"),
    ("running = 1\ncount = time\nrate = 1.5/min", "whole number"),
    ("running = 1\ncount = time\nrate = 2s/min\ncost = 2", "time is the cost"),
    ("running = 1\nalgorithm = sliding-log\nrate = 2s/min\ncount = time", "use sliding-counter"),
    ("running = 1\nalgorithm = token-bucket\ncount = time\nrate = 2s/min\nburst = 5", "a duration"),
    ("running = 1\nvisitor = new", "needs a secret"),
])
def test_a_mistake_is_reported_at_its_line(table, lines, words):
    text = f"{HANDLER}[limit a]\n{lines}"
    assert_finding(table, text, f"check.ini:{len(text.splitlines())}: [limit a]", words)


@pytest.mark.parametrize("text, words", [
    ("[limit a]\nrate = 2s/min\ncount = time", "without running"),
    ("[stintd]\nsecret = hunter2", "can be guessed"),
])
def test_a_weak_spot_gets_a_warning(table, text, words):
    assert_finding(table, HANDLER + text, "check.ini:", words, code=0)


def test_stint_fcgi_does_not_pretend_to_cap(site):
    answer = site.stint_cgi(HANDLER + "[limit a]\nrunning = 1", site.redis()).get()
    assert answer.status >= 500 and "running needs the daemon" in answer.stderr
