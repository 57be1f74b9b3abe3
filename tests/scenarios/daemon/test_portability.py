"""What differs between hosts. tests/portability.sh runs this on each target."""
import calendar
import os
import time

import pytest

from harness import programs, wait_until
from harness.counting.gateways import limited
from harness.forwarding import ECHO, before_cgi, noise


@pytest.mark.parametrize("today, next_month", [("2038-01-18", (2038, 2)),
                                               ("2040-02-28", (2040, 3))],
                         ids=["the last day of 32 bits", "2040"])
def test_a_month_ends_past_2038_with_the_clock_at(site, today, next_month):
    gateway = limited(site, "[limit a]\nrate = 1/month",
                      env=programs.faked_clock(f"@{today} 12:00:00"))
    admitted, refused = gateway.get(), gateway.get()
    assert (admitted.status, refused.status) == (200, 429)
    end = calendar.timegm((*next_month, 1, 0, 0, 0))
    assert 0 <= int(refused.headers["X-RateLimit-Reset"]) - end <= 1
    assert gateway.log.wait_for("event=refused").startswith(f"{today}T12:0")


@pytest.mark.parametrize("method, avoided", [("poll", ["EPOLL"]), ("select", ["EPOLL", "POLL"])])
def test_libevent_s_older_back_ends(site, method, avoided):
    env = {"EVENT_SHOW_METHOD": "1", **{f"EVENT_NO{name}": "1" for name in avoided}}
    gateway = before_cgi(site, ECHO, "[limit a]\nrate = 1/hour", env=env)
    assert gateway.post("/", noise(300000)).body == noise(300000)
    assert gateway.get().status == 429
    assert gateway.log.lines("libevent using: " + ("select" if "EVENT_NOPOLL" in os.environ
                                                   else method))


def test_a_file_rewritten_within_one_second_is_read_again(site):
    keys = site.write("keys", "k0 acme pro")
    gateway = limited(site, "[keys]\nfile = keys\n[limit a]\nrate = 9999/hour\nrate.pro = 9998/s")
    # Where times are whole seconds, only the content tells these versions apart.
    time.sleep(1 - time.time() % 1)
    for key in "k1", "k2":
        with keys.open("r+") as file:
            file.write(key)
        wait_until(lambda: gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"] == "9998",
                   f"{key} to be known")
