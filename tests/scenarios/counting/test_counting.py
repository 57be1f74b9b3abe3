"""Counting through the daemon, on the real clock. test_algorithms.py has the arithmetic."""
import collections
import concurrent.futures
import datetime
import re
import select
import signal
import time

import pytest

from harness import manual, programs, wait_until
from harness.counting.gateways import limited
from harness.counting.model import ALGORITHMS
from harness.desk import Desk

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
WEEK_MS = 7 * 86_400_000


@pytest.fixture(params=["memory", "redis"])
def store(request, site):
    return site.redis() if request.param == "redis" else None


def once_a_week(algorithm):
    return f"[limit a]\nalgorithm = {algorithm}\nrate = 1/week\n"


def key_of(algorithm, window=WEEK_MS, address="192.0.2.1"):
    return f"ratelimit:{algorithm}:a:{window}:{{ip={address}}}"


def test_five_pass_and_the_sixth_is_refused(site, store):
    app = site.recorder()
    gateway = limited(site, "[limit a]\nrate = 5/hour", app, redis=store)
    answers = [gateway.get() for _ in range(6)]
    assert [answer.status for answer in answers] == [200] * 5 + [429]
    assert [answer.headers["X-RateLimit-Remaining"] for answer in answers] == list("432100")
    assert len(app.requests) == 5
    assert gateway.get(addr="192.0.2.2").status == 200


@pytest.mark.parametrize("algorithm", ["fixed-window", "sliding-log", "token-bucket"])
def test_four_daemons_admit_exactly_the_quota(site, algorithm):
    app, redis = site.recorder(), site.redis()
    gateways = [limited(site, f"[limit a]\nalgorithm = {algorithm}\nrate = 40/hour\n"
                        "[redis]\ntimeout = 20s", app, redis=redis) for _ in range(4)]
    with concurrent.futures.ThreadPoolExecutor(200) as pool:
        connections = list(pool.map(lambda n: gateways[n % 4].begin(), range(200)))
    statuses = collections.Counter(connection.read_answer().status for connection in connections)
    assert statuses == {200: 40, 429: 160}
    assert len(app.requests) == 40


@pytest.mark.once
def test_a_gateway_s_own_clock_plays_no_part(site):
    redis, text = site.redis(), "[limit a]\nalgorithm = sliding-log\nrate = 4/hour"
    right = limited(site, text, redis=redis)
    fast = limited(site, text, redis=redis, env=programs.faked_clock("+10"))
    before = time.time()
    answers = [gateway.get() for gateway in [right, fast] * 3]
    after = time.time()
    assert [answer.status for answer in answers] == [200] * 4 + [429] * 2
    for answer in answers[:4]:
        assert before - 1 <= int(answer.headers["X-RateLimit-Reset"]) - 3600 <= after + 1
    assert 3600 - (after - before) - 1 <= int(answers[5].headers["Retry-After"]) <= 3600
    logged = datetime.datetime.strptime(fast.log.wait_for("refused")[:20], "%Y-%m-%dT%H:%M:%S%z")
    assert logged.timestamp() >= before + 9, "the clock was not set forward"


def test_a_flushed_script_is_sent_again_and_counts_once(site):
    redis = site.redis()
    gateway = limited(site, "[limit a]\nrate = 5/week", redis=redis)
    assert gateway.get().status == 200
    redis.client.script_flush()
    assert gateway.get().headers["X-RateLimit-Remaining"] == "3"
    assert redis.client.get(key_of("fixed-window")) == "2"


def test_one_evalsha_decides_a_request_and_every_key_has_a_ttl(site):
    redis = site.redis()
    gateway = limited(site, "".join(f"[limit {name}]\nalgorithm = {name}\nrate = 9/day 20/week\n"
                                    for name in ALGORITHMS), redis=redis)
    assert gateway.get().status == 200
    redis.client.config_resetstat()
    assert [gateway.get(addr=f"192.0.2.{n}").status for n in range(2, 6)] == [200] * 4
    assert (redis.calls("evalsha"), redis.script_misses()) == (4, 0)
    assert len(redis.keys()) == 5 * len(ALGORITHMS) * 2
    assert all(0 < redis.client.pttl(key) <= 2 * WEEK_MS for key in redis.keys())


def test_fixed_window_writes_incrby_and_then_pexpire_nx(site):
    redis, key = site.redis(), key_of("fixed-window")
    gateway = limited(site, "[limit a]\nrate = 9/week\ncost = 2", redis=redis)
    only_new = " NX" if int(redis.client.info()["redis_version"].split(".")[0]) >= 7 else ""
    with redis.client.monitor() as monitor:
        assert gateway.statuses(2) == [200, 200]
        redis.client.echo("end")
        seen = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    assert [line for line in seen if key in line and not re.match("EVAL|GET|PTTL", line)] == [
        f"INCRBY {key} 2", f"PEXPIRE {key} {WEEK_MS}{only_new}", f"INCRBY {key} 2"]


def test_the_names_of_keys(site):
    """Users' counts live under these names. Changing one needs a migration."""
    redis = site.redis()
    site.write("site.keys", "s3cret acme\n")
    gateway = limited(site, """
        [keys]
        file = site.keys
        [limit Visitors]
        rate = 9/15min 99/month
        [limit api]
        algorithm = sliding-log
        per = key
        rate = 9/hour
        [limit nets]
        algorithm = sliding-counter
        per = ip/24/48
        rate = 9/day
        [limit site]
        algorithm = token-bucket
        per = all
        rate = 1/hour
        [limit pages]
        algorithm = leaky-bucket
        per = ip header:X-Team
        rate = 1/hour
        """, redis=redis)
    gateway.get(addr="2001:db8:0:1::7", headers={"X-API-Key": "s3cret", "X-Team": "abc"})
    assert redis.keys() == [
        "ratelimit:fixed-window:visitors:900000:{ip=2001:db8:0:1::/64}",
        "ratelimit:fixed-window:visitors:month:{ip=2001:db8:0:1::/64}",
        "ratelimit:leaky-bucket:pages:3600000:"
        "{ip=2001:db8:0:1::/64,header:x-team=ba7816bf8f01cfea414140de5dae2223}",
        "ratelimit:sliding-counter:nets:86400000:{ip=2001:db8::/48}",
        "ratelimit:sliding-log:api:3600000:{key=acme}",
        "ratelimit:token-bucket:site:3600000:{all}"]


def test_password_database_and_prefix(site):
    redis = site.redis(password="open sesame", tcp=True)
    gateway = limited(site, """
        [redis]
        password = ${PASSWORD}
        database = 3
        prefix = shop
        [limit a]
        rate = 1/hour
        """, redis=redis, env={"PASSWORD": "open sesame"})
    assert gateway.statuses(2) == [200, 429]
    assert list(redis.client.info("keyspace")) == ["db3"]
    redis.client.swapdb(0, 3)
    assert redis.keys() == ["shop:fixed-window:a:3600000:{ip=192.0.2.1}"]
    assert "sesame" not in gateway.log.text


def test_a_refused_request_spends_nothing(site, store):
    gateway = limited(site, """
        [limit site]
        rate = 3/hour
        [limit login]
        path = /login
        algorithm = sliding-log
        rate = 1/hour 5/day
        """, redis=store)
    assert gateway.statuses(4, "/login") == [200, 429, 429, 429]
    assert gateway.statuses(3) == [200, 200, 429]


def test_a_cheap_request_passes_where_a_costly_one_does_not(site, store):
    gateway = limited(site, """
        [match search]
        path = /search
        [limit a]
        rate = 13/hour
        cost.search = 10
        """, redis=store)
    assert gateway.get("/search").status == 200
    refused = gateway.get("/search")
    assert (refused.status, refused.headers["X-RateLimit-Remaining"]) == (429, "3")
    assert gateway.statuses(4) == [200, 200, 200, 429]


def test_a_counter_planted_without_a_ttl_gains_one_and_ends(site):
    redis, key = site.redis(), key_of("fixed-window", 300)
    gateway = limited(site, "[limit a]\nrate = 5/300ms", redis=redis)
    redis.client.set(key, 99)
    assert gateway.get().status == 429
    wait_until(lambda: gateway.get().status == 200, "the window to end")


@each_algorithm
def test_a_key_that_has_lost_its_ttl_gets_it_back(site, algorithm):
    redis = site.redis()
    gateway = limited(site, once_a_week(algorithm), redis=redis)
    assert gateway.get().status == 200
    assert redis.client.persist(key_of(algorithm))
    assert gateway.get().status == 429
    assert 0 < redis.client.pttl(key_of(algorithm)) <= 2 * WEEK_MS


@each_algorithm
def test_a_foreign_key_troubles_only_its_own_client(site, algorithm):
    redis = site.redis()
    gateway = limited(site, once_a_week(algorithm), redis=redis)
    redis.client.rpush(key_of(algorithm), "foreign")
    redis.client.set(key_of(algorithm, address="192.0.2.2"), "foreign")
    for address in "192.0.2.1", "192.0.2.2":
        assert gateway.get(addr=address).status == 200
        gateway.log.wait_for(re.escape(key_of(algorithm, address=address)) + ".*WRONGTYPE")
    assert gateway.statuses(2, addr="192.0.2.3") == [200, 429]
    gateway.log.wait_for("client=192.0.2.3 .* store=redis")


def test_editing_the_algorithm_starts_a_new_count(site):
    redis = site.redis()
    for algorithm in ALGORITHMS:
        gateway = limited(site, once_a_week(algorithm), redis=redis)
        assert gateway.statuses(2) == [200, 429]
        gateway.log.wait_for("store=redis")
        assert "WRONGTYPE" not in gateway.log.text


@pytest.mark.parametrize("wait_ms, retry_after", [(300, "1"), (1200, "2")])
def test_retry_after_is_rounded_up_and_long_enough(site, wait_ms, retry_after):
    redis = site.redis()
    gateway = limited(site, f"[limit a]\nrate = 1/{wait_ms}ms", redis=redis)
    # With no TTL, the window starts at the request, however late that comes.
    redis.client.set(key_of("fixed-window", wait_ms), 1)
    assert gateway.get().headers["Retry-After"] == retry_after
    time.sleep(int(retry_after))
    assert gateway.get().status == 200


def test_a_refused_client_outlasts_a_flood_of_new_ones(site):
    gateway = limited(site, "[stintd]\nmemory = 64k\n[limit a]\nrate = 1/hour")
    assert gateway.statuses(2) == [200, 429]
    assert all(gateway.get(addr=f"2001:db8:{n}::1").status == 200 for n in range(500))
    assert gateway.get().status == 429
    assert gateway.get(addr="2001:db8:0::1").status == 200, "the store was not filled"


def test_watch_mode_only_logs(site, store):
    gateway = limited(site, """
        [limit trial]
        mode = watch
        rate = 1/hour
        """, redis=store)
    answers = [gateway.get() for _ in range(3)]
    assert [(answer.status, list(answer.headers)) for answer in answers] == [
        (200, ["Content-Type"])] * 3
    gateway.log.wait_for(r"event=refused .* limit=trial rate=1/hour retry_after=\d+ mode=watch")


def test_a_watching_leaky_bucket_does_not_delay(site):
    gateway = limited(site, "[limit a]\nmode = watch\nalgorithm = leaky-bucket\nrate = 1/hour\n"
                      "wait = 1h")
    assert gateway.statuses(2) == [200, 200]


def test_leaky_bucket_holds_each_request_until_its_turn(site, store):
    arrivals = []
    app = site.recorder(lambda _: arrivals.append(time.monotonic()) or b"Status: 200\n\n")
    gateway = limited(site, "[limit a]\nalgorithm = leaky-bucket\nrate = 10/s", app, redis=store)
    start = time.monotonic()
    connections = [gateway.begin() for _ in range(5)]
    assert [connection.read_answer().status for connection in connections] == [200] * 5
    assert all(arrival - start >= turn * 0.1 - 0.02
               for turn, arrival in enumerate(sorted(arrivals)))


@pytest.mark.parametrize("bound", ["queue = 2\nwait = 1h", "queue = 9\nwait = 25min"])
def test_leaky_bucket_refuses_beyond_its_queue_or_wait(site, store, bound):
    app = site.recorder()
    gateway = limited(site, f"[limit a]\nalgorithm = leaky-bucket\nrate = 6/hour\n{bound}", app,
                      redis=store)
    assert gateway.get().status == 200
    waiting = [gateway.begin() for _ in range(5)]
    ready = wait_until(lambda: len(done := answered(waiting)) >= 3 and done, "three refusals")
    assert [connection.read_answer().status for connection in ready] == [429] * 3
    assert gateway.get(addr="192.0.2.2").status == 200
    assert not answered([connection for connection in waiting if connection not in ready])
    assert len(app.requests) == 2


def answered(connections):
    readable = select.select([connection.socket for connection in connections], [], [], 0)[0]
    return [connection for connection in connections if connection.socket in readable]


def test_the_manual_s_burst(site, store):
    gateway = limited(site, manual.block("algorithms", "token-bucket", "ini"), redis=store)
    assert gateway.statuses(21) == [200] * 20 + [429]


def test_the_manual_s_several_rates(site, store):
    gateway = limited(site, manual.block("algorithms", "Several rates and limits", "ini"),
                      redis=store)
    assert gateway.statuses(6, "/login") == [200] * 5 + [429]
    assert gateway.get().headers["X-RateLimit-Limit"] == "120"


def test_a_request_that_waits_for_company_in_vain_is_still_decided(site):
    desk = Desk(site, "[limit a]\nrate = 200/day\n[redis]\non_failure = deny", "redis")
    held = [desk.occupy(f"held-{n}") for n in range(16)]
    statuses = []
    for _ in range(100):
        pair = [desk.gateway.begin(), desk.gateway.begin()]
        statuses += [connection.read_answer().status for connection in pair]
    assert statuses == [200] * (200 - len(held)) + [429] * len(held)


@pytest.mark.once
def test_a_busy_gateway_gathers_requests_and_does_not_blame_redis_for_the_wait(site):
    def set_clock(text):
        site.write("new", text).replace(site.path / "clock")

    set_clock("2026-01-01 00:00:00")  # It stands still.
    redis, slow = site.redis(), site.recorder()
    gateway = site.stintd(f"""
        [handler slow]
        path = /slow
        fastcgi = {slow.address}
        [handler app]
        fastcgi = {site.recorder().address}
        [limit a]
        path = /app
        rate = 9/day
        [redis]
        timeout = 995ms
        on_failure = deny
        """, redis, env=programs.faked_clock(site.path / "clock", monotonic=True))
    site.callback(set_clock, "@2026-01-01 01:00:00")
    assert gateway.statuses(2, "/app") == [200] * 2
    slow.hold()
    site.callback(slow.release)
    for _ in range(16):
        gateway.begin("/slow")
    slow.wait_for(16)
    redis.client.config_resetstat()
    waiting = []
    for _ in range(3):
        waiting.append(gateway.begin("/app"))
        assert gateway.statuses(2, "/unlimited") == [200] * 2
    assert redis.calls("evalsha") == 0

    set_clock("2026-01-01 00:00:01")
    assert [connection.read_answer().status for connection in waiting] == [200] * 3
    assert redis.calls("evalsha") == 1


def test_requests_that_come_together_share_a_call_and_keep_their_own_verdicts(site):
    redis = site.redis()
    gateway = limited(site, "[limit a]\nrate = 3/day 9/week 9/8d\n[redis]\non_failure = deny",
                      redis=redis)
    assert gateway.get(addr="192.0.2.9").status == 200
    redis.client.lpush(f"ratelimit:fixed-window:a:{WEEK_MS}:{{ip=192.0.2.2}}", "not a count")
    redis.client.config_resetstat()
    gateway.send_signal(signal.SIGSTOP)
    waiting = [gateway.begin(addr=f"192.0.2.{n}") for n in [1, 2, 3] * 20]
    gateway.send_signal(signal.SIGCONT)
    statuses = [connection.read_answer().status for connection in waiting]
    assert sorted(statuses[0::3]) == sorted(statuses[2::3]) == [200] * 3 + [429] * 17
    assert statuses[1::3] == [503] * 20
    assert redis.calls("incrby") == 18 and 2 <= redis.calls("evalsha") <= 10
    assert not gateway.log.lines("redis_down")
