"""stintctl suggest: its figures, and that a replay of its limit spares whom it says."""
import collections
import math

import pytest

from harness.access_logs import config, line, log, report, traffic

REQUESTS = traffic(4, 4000, clients=200)
LINES = [line(*each) for each in REQUESTS]


def peaks(window):
    """For each client, the most in a window that opens with a request."""
    opened, counts = {}, collections.Counter()
    for second, client, _ in REQUESTS:
        if second >= opened.get(client, -window) + window:
            opened[client] = second
        counts[client, opened[client]] += 1
    return {client: count for (client, _), count in reversed(counts.most_common())}


def replay_with(site, output, *arguments):
    site.write("suggested.ini", output.encode())
    return report(site, config(site, "[stintd]\ninclude = suggested.ini"), "replay", *arguments)


def test_its_figures_agree_with_an_independent_count(site):
    found = report(site, config(site, ""), "suggest", "--top", 3, log(site, LINES))
    assert [window["seconds"] for window in found["windows"]] == [1, 60, 3600, 86400]
    for window in found["windows"]:
        ranked = sorted(peaks(window["seconds"]).values())
        assert [window[name] for name in ["p50", "p90", "p99", "p99_9", "max"]] == [
            ranked[math.ceil(len(ranked) * share / 1000) - 1]
            for share in [500, 900, 990, 999, 1000]]
    clients, paths = (collections.Counter(each[n] for each in REQUESTS) for n in (1, 2))
    assert found["clients"] == len(clients)
    assert [(row["client"], row["requests"], row["per_min"]) for row in found["top_clients"]] == [
        (f"ip={client}", count, peaks(60)[client]) for client, count in clients.most_common(3)]
    assert [(row["path"], row["requests"]) for row in found["top_paths"]] == paths.most_common()


@pytest.mark.parametrize("share, options", [
    (99, []), (100, ["--spare", "100"]), (50, ["--spare=50%"]), (97.5, ["--spare", "97.5"]),
    (90, ["--spare", "90", "--window", "10s 5min", "--window", "1day"]),
    (80, ["--spare", "80", "--path", "/api/* /wiki/*", "--name", "pages"]),
])
def test_a_replay_of_its_output_confirms_the_share(site, share, options):
    arguments = [config(site, ""), "suggest", "--top", 200, *options, log(site, LINES)]
    told = report(site, *arguments)
    output = site.stintctl(*arguments).stdout
    assert told["config"] in output
    [limit] = replay_with(site, output, "--top", 200, site.path / "access.log")["limits"]
    assert limit["name"] == ("pages" if "--name" in options else "suggested")
    assert told["clients"] - limit["clients"] == told["spared"]
    assert share <= 100 * told["spared"] / told["clients"]
    assert ({row["client"] for row in told["refused_clients"]}
            == {row["client"] for row in limit["top"]})


def test_no_text_of_a_log_can_change_the_configuration(site):
    paths = ["/%0A[limit%20evil]%0Arate=1/day", "/a%5C", "/${UNSET}", "/%0Dx", "/%ff%fe",
             "/" + "%01" * 3000, "/%C2%A0%EF%BB%BF"]
    path = log(site, [line(target=each, agent=r"\n[limit evil]\\") for each in paths]
               + [line(0, "192.0.2.2"), "rubbish\\\n"])
    output = site.stintctl(config(site, ""), "suggest", "--spare", 50, path).stdout
    found = replay_with(site, output, path)
    assert [(limit["name"], limit["refused"]) for limit in found["limits"]] == [("suggested", 5)]


def test_a_short_log_gives_no_rate_for_an_hour(site):
    found = report(site, config(site, ""), "suggest", log(site, map(line, range(0, 300, 10))))
    assert found["rate"] == "12/min" and "/hour, so that rate is left out" in found["notes"][0]


def test_exempt_clients_play_no_part_and_a_name_in_use_is_avoided(site):
    ini = config(site, "[stintd]\nexempt = 192.0.2.9\n[limit Suggested]\nrate = 1/s")
    found = report(site, ini, "suggest", log(site, [line()] * 2 + [line(0, "192.0.2.9")] * 50))
    assert found["config"] == "[limit suggested-2]\nrate = 4/min\n"


def test_with_no_request_there_is_no_suggestion(site):
    done = site.stintctl(config(site), "suggest", "--path", "/none", log(site, LINES[:5]))
    assert done.returncode == 1 and "no request" in done.stderr and "[limit" not in done.stdout


QUIET_DAY = ([line(700 * n + k, f"192.0.2.{n}") for n in range(118) for k in range(1 + n % 2)]
             + [line(40000 + 170 * n, "198.51.100.1") for n in range(20)]
             + [line(300 * n, "203.0.113.7", agent="SlowBot/1") for n in range(280)])


@pytest.mark.parametrize("options", [[], ["--window", "1min 1hour 1day"]])
def test_a_slow_crawler_meets_a_daily_rate_and_an_idle_rate_is_dropped(site, options):
    found = report(site, config(site, ""), "suggest", *options, log(site, QUIET_DAY))
    assert (found["rate"], found["spared"], found["notes"]) == ("4/min 40/day", 119, [])
    assert [(row["client"], row["agent"]) for row in found["refused_clients"]] == [
        ("ip=203.0.113.7", "SlowBot/1")]


@pytest.mark.parametrize("lines, share", [(QUIET_DAY, 99), (LINES, 90)], ids=["quiet", "busy"])
def test_one_more_window_never_loosens_the_advice(site, lines, share):
    ini, path = config(site, ""), log(site, lines)
    windows, before = [], set()
    for window in ["1hour", "10s", "1day", "1min", "5min"]:
        windows.append(window)
        found = report(site, ini, "suggest", "--spare", share, "--top", 200, "--window",
                       " ".join(windows), path)
        now = {row["client"] for row in found["refused_clients"]}
        assert now >= before
        before = now
    assert before


def test_one_site_of_a_shared_log(site):
    path = log(site, ["a.example:443 " + line()] * 3 + ["b.example:80 " + line()] * 50)
    found = report(site, config(site, ""), "suggest", "--site", "A.example", path)
    assert found["config"] == "[limit suggested]\nhost = a.example\nrate = 6/min\n"
    done = site.stintctl(config(site), "suggest", "--site", "a.example", log(site, [line()]))
    assert done.returncode == 1 and "name no host" in done.stderr


def test_no_rate_helps_against_many_addresses(site):
    swarm = [line(n, f"198.18.{n >> 8}.{n & 255}") for n in range(1000)]
    path = log(site, swarm + LINES[:500])
    [warning] = report(site, config(site, ""), "suggest", path)["warnings"]
    assert "No rate will help" in warning and "[shield]" in warning
