"""The examples of docs/floods.md, docs/defences.md and docs/presets.md."""
import re

import pytest

from harness import applications, manual, process, programs
from harness.desk import HTML, Desk, cookie_of
from harness.rules import HANDLER, findings

BLAME = "/cgit/r.git/blame/f"


def shell(site, page, heading):
    text = manual.block(page, heading, "sh").replace("/var/log/apache2", str(site.path))
    return process.run("sh", "-ec", site.localize(text), check=True).stdout


def example(site, page, heading):
    text = manual.block(page, heading, "ini")
    for placeholder in "${STINTD_SECRET}", "YOUR-SECRET":
        if placeholder in text:
            text = text.replace(placeholder, shell(site, "defences", "Known visitors").strip())
    desk = Desk(site, text)
    assert not desk.gateway.log.lines("warning")
    return desk


@pytest.mark.parametrize("page, heading, costly", [
    ("presets", "Presets", BLAME), ("presets", "Changing the limits", BLAME),
    ("floods", "Many addresses", "/search.php"), ("defences", "Known visitors", "/")])
def test_a_person_gets_past_a_crawler(site, page, heading, costly):
    applications.presets(site)
    shell(site, "presets", "Changing the limits")
    desk = example(site, page, heading)
    for n in range(5):
        desk.send(str(n), costly, addr=f"10.0.0.{n}")
    refused = desk.get(costly, headers=HTML)
    assert refused.status == 429
    assert desk.get(costly, headers=cookie_of(refused)).status == 200


def test_a_secret_that_is_copied_from_the_manual_gets_a_warning(site):
    done = site.check(manual.block("floods", "Many addresses", "ini") + HANDLER)
    assert done.returncode == 0 and "can be guessed" in done.stderr


def test_a_few_addresses(site):
    desk = example(site, "floods", "A few addresses")
    assert desk.statuses(121) == [200] * 120 + [429]
    desk.gateway.log.wait_for("event=banned .* seconds=600")
    assert desk.get(addr="192.0.2.2").status == 200


def test_requests_at_once(site):
    desk = example(site, "defences", "Requests at once")
    for name in "abc":
        desk.send(name)
    assert "(2-at-once)" in desk.get().text
    desk.occupy("d", addr="192.0.2.2")
    assert "'site'" in desk.get(addr="192.0.2.3").text


def test_charging_by_status_and_its_ban(site):
    desk = example(site, "defences", "Charging by status")
    assert desk.statuses(6, "/login.php?status=401") == [401] * 5 + [429]
    shown = manual.block("defences", "Bans", "text").partition("]: ")[2].strip()
    desk.gateway.log.wait_for(shown + "$")


def test_charging_by_time(site):
    desk = example(site, "defences", "Charging by time")
    assert desk.statuses(30) == [200] * 30
    desk.reload("20s/min", "20ms/day")
    assert desk.statuses(2, "/?ms=30") == [200, 429]


@pytest.mark.once
def test_counting_the_addresses_in_a_log(site):
    site.write("access.log", "".join(f"10.0.0.{n % 7} - - GET /\n" for n in range(8)))
    lines = shell(site, "floods", "Limits by hand").splitlines()
    assert (lines[0].split(), lines[5:]) == (["2", "10.0.0.0"], ["7 addresses"])


@pytest.mark.once
def test_each_translation_from_another_limiter_is_a_valid_limit(site):
    table = (programs.SOURCE / "docs/floods.md").read_text().partition("## From mod_evasive")[2]
    rows = [settings for line in table.splitlines()
            if (settings := re.findall(r"`(\w+ = [^`]+)`", line))]
    text = "".join(f"[limit row{n}]\n" + "\n".join(settings) + (
        "\n" if any(each.startswith("rate") for each in settings) else "\nrate = 1/s\n")
        for n, settings in enumerate(rows))
    assert len(rows) > 10 and findings(site, HANDLER + text, code=0) == []
