"""The metrics page counts what happened, in a form that Prometheus takes."""
import re
import signal

import pytest

from harness import manual, programs, wait_until
from harness.desk import in_both_stores
from harness.pages import LOCAL, METRICS, PAGES, counted, promtool, samples, watched

MANUAL = (programs.SOURCE / "docs/monitoring.md").read_text()
RULES = programs.SOURCE / "etc/prometheus/stintd.rules.yml"


@in_both_stores
def test_each_request_has_one_outcome_and_each_limit_one_verdict(site, store):
    desk = watched(site, """
        [stintd]
        deny = 198.51.100.9
        [limit wide]
        rate = 9/hour 99/day
        running = 5
        [limit tight]
        rate = 3/hour
        ban = 1h
        [limit trial]
        rate = 1/hour 2/day
        running = 5
        mode = watch
        [limit elsewhere]
        path = /other
        rate = 1/hour
        """, store)
    assert desk.statuses(5) == [200, 200, 200, 429, 429]
    assert desk.get(addr="198.51.100.9").status == 403
    assert desk.get(CONTENT_LENGTH="many").status == 400
    assert counted(desk, "requests_total") == {
        "admitted": 3, "refused": 2, "denied": 1, "invalid": 1}
    assert counted(desk, "limit_requests_total") == {
        "wide admitted": 3, "tight admitted": 3, "tight refused": 2, "trial admitted": 1,
        "trial would_refuse": 2}
    assert counted(desk, "limit_bans_total") == {"tight": 1}
    decisions = counted(desk, "decisions_total")
    assert decisions.pop(store) + decisions.pop("remembered", 0) == 5 and not decisions
    assert ("redis_up" in samples(desk)) == (store == "redis")


def test_remembered_refusals_are_not_calls_of_redis(site):
    desk = watched(site, "[limit a]\nrate = 1/hour", "redis")
    wait_until(lambda: desk.get() and "remembered" in counted(desk, "decisions_total"))
    now = samples(desk)
    assert now["decisions_total{store=redis}"] == now["redis_duration_seconds_count"]


@pytest.mark.parametrize("policy, outcome", [("local", "admitted"), ("allow", "admitted"),
                                             ("deny", "unavailable")])
def test_an_outage_and_its_end(site, policy, outcome):
    desk = watched(site, f"[redis]\non_failure = {policy}\n[limit a]\nrate = 9/hour", "redis")
    assert samples(desk)["redis_up"] == 1
    desk.redis.stop()
    desk.statuses(3)
    now = samples(desk)
    assert (now["redis_up"], now["redis_servers_down"]) == (0, 1)
    assert counted(desk, "decisions_total") == {"fallback": 3}
    assert counted(desk, "requests_total") == {outcome: 3}
    desk.redis.start()
    wait_until(lambda: samples(desk)["redis_up"] == 1)


def test_a_call_that_timed_out_is_in_the_histogram(site):
    desk = watched(site, "[redis]\ntimeout = 600ms\n[limit a]\nrate = 9/hour", "redis")

    def freeze():
        """Gives nothing if the reading of manual bans met the frozen Redis first."""
        wait_until(lambda: samples(desk)["redis_up"] == 1)
        desk.get()
        before = samples(desk)
        desk.redis.send_signal(signal.SIGSTOP)
        desk.get()
        desk.redis.send_signal(signal.SIGCONT)
        grown = {name: value - before[name] for name, value in samples(desk).items()}
        return grown["redis_duration_seconds_count"] and grown

    grown = wait_until(freeze)
    assert grown["redis_duration_seconds_count"] == grown["decisions_total{store=fallback}"] == 1
    assert grown["redis_duration_seconds_bucket{le=0.25}"] == 0
    assert 0.5 < grown["redis_duration_seconds_sum"] < 60


def test_a_handlers_time_and_failures(site):
    slow = site.cgi("slow.cgi", "exec sleep 30")
    desk = watched(site, f"[handler slow]\nmount = /slow\ncgi = {slow}\ntimeout = 30ms")
    assert [desk.get(target).status for target in ["/?status=500", "/?status=junk", "/slow"]] == [
        500, 502, 504]
    assert counted(desk, "handler_failures_total") == {"app error": 1, "slow timeout": 1}
    assert counted(desk, "handler_duration_seconds_count") == {"app": 2, "slow": 1}
    buckets = counted(desk, "handler_duration_seconds_bucket")
    assert "slow 0.025" not in buckets and buckets["slow 60"] == buckets["slow +Inf"] == 1
    assert 0.03 <= counted(desk, "handler_duration_seconds_sum")["slow"] < 60


def test_a_full_daemon_still_shows_its_queue(site):
    desk = watched(site, """
        [stintd]
        max_requests = 3
        [limit cap]
        running = 1
        queue = 2
        wait = 1min
        """)
    held = [desk.send("a") for _ in range(3)]
    wait_until(lambda: samples(desk)["requests_waiting"] == 2)
    assert desk.get().status == 503
    assert samples(desk)["requests_in_progress"] == 3
    desk.finish("a")
    assert [each.read_answer().status for each in held] == [200] * 3
    assert counted(desk, "requests_total") == {"admitted": 3, "unavailable": 1}
    wait_until(lambda: samples(desk)["requests_in_progress"] == 0)


def test_counts_follow_their_names_through_a_reload(site):
    gone = "[limit gone]\nrate = 9/hour\n"
    kept = "[limit kept]\nrunning = 1\nqueue = 1\nwait = 1min\n"
    desk = watched(site, gone + kept)
    held = [desk.send("a") for _ in range(2)]
    wait_until(lambda: samples(desk)["requests_waiting"] == 1 and desk.started)
    desk.reload(gone + kept, kept + "[limit new]\nrate = 9/hour\n[handler first]\nmount = /first\n"
                f"fastcgi = {desk.app.address}\n")
    desk.finish("a")
    assert [each.read_answer().status for each in held] + desk.statuses(1) == [200] * 3
    assert counted(desk, "limit_requests_total") == {"kept admitted": 3, "new admitted": 1}
    assert counted(desk, "handler_duration_seconds_count") == {"app": 3}


def test_no_series_comes_from_a_client(site):
    desk = watched(site, "[limit a]\nper = ip key path\nrate = 1/hour\nban = 1h")
    before = list(samples(desk))
    for number in range(20):
        desk.statuses(2, f"/{number}", addr=f"192.0.2.{number}", HTTP_X_API_KEY=str(number))
    assert before and list(samples(desk)) == before


def families(text):
    """The type of each metric, and the names of its labels."""
    return {name: (kind, set(re.findall(r'(\w+)="', "".join(re.findall(
        rf"(?m)^{name}(?:_bucket)?\{{.*", text)))) - {"le"})
        for name, kind in re.findall(r"(?m)^# TYPE (\S+) (\S+)", text)}


@pytest.mark.once
def test_promtool_the_manual_and_the_alerts_agree_with_the_page(site):
    desk = watched(site, "[limit a-b.c]\nrate = 1/hour\nban = 1h\n[block a]\npath = /a\n"
                   "[shield]", "redis")
    desk.statuses(2)
    answer = desk.get(METRICS, addr=LOCAL)
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    promtool("check", "metrics", input=answer.text)
    assert families(answer.text) == {
        name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in
        re.findall(r"(?m)^\| `(stintd_\w+)` \| (\w+) \|([^|]*)\|", MANUAL)}
    used = re.findall(r"(stintd_\w+)(?:\{(.*?)\})?", RULES.read_text())
    assert used and [(name, label) for name, label in used
                     if not re.search(rf"(?m)^{name}\b.*{label}", answer.text)] == []


@pytest.mark.once
def test_promtool_takes_the_documented_setup_and_a_page_with_no_limits(site):
    shown = manual.block("monitoring", "Metrics", "yaml")
    config = site.write("prometheus.yml", site.localize(shown))
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert f"{len(alerts)} rules found" in promtool("check", "config", config)
    assert alerts == re.findall(r"(?m)^\| `(Stintd\w+)`", MANUAL)
    promtool("check", "metrics", input=site.stintd(PAGES).get(METRICS, addr=LOCAL).text)


@pytest.mark.once
def test_each_alert_fires_for_its_trouble_alone():
    promtool("test", "rules", programs.SOURCE / "tests/scenarios/monitoring/alerts.yml")
