"""The key file: its mistakes, its size, and changes to it while the gateway runs."""
import pytest

from harness import wait_until
from harness.rules import HANDLER, assert_finding
from harness.scarcity.limits import limited

KEYS = "[keys]\nfile = keys\n"


def start(site, how=None, **options):
    return (how or site.stintd)(f"""{KEYS}[handler app]\nfastcgi = {site.recorder().address}
        [limit api]\nper = key\nrate = 1000/hour\nrate.pro = 2000/hour""", **options)


def is_pro(gateway, key):
    return gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"] == "2000"


@pytest.mark.parametrize("line, words", [
    ("s3cret", "needs KEY NAME"),
    ("s3cret,bob,pro", "needs KEY NAME"),
    ("s3cret,Bob Ltd", "comma"),
    ("s3cret;Bob Ltd", "comma"),
    ("s3cret Bob Ltd pro", "%20"),
    ('"s3cret" bob', "quotes"),
    ("“s3cret” bob", "ASCII"),
    ("s3cret\u200b bob", "ASCII"),
    ("s3cret\u00a0bob pro", "no-break space"),
    ("s3cret = bob", "="),
    ("s3cret bob#note", "comments"),
    ("s3cret bob pro!", "a plan is named"),
    ("s3cret " + "b" * 129, "longer than 128"),
    ("sha256:s3cret bob", "64 hex digits"),
    ("first-s3cret bob", "repeated key; the first is on line 1"),
    ("s3cret ALICE", "another plan on line 1"),
    ("Key Name Plan", "heading"),
    ("s3cret" * 1000 + " bob", "too long"),
    ("s3cret\0 bob", "NUL"),
], ids=lambda value: ascii(value)[:30])
def test_a_mistake_is_named_without_the_key(table, line, words):
    table.write("keys", f"first-s3cret alice pro\n{line}\n".encode())
    assert_finding(table, KEYS + HANDLER, "keys:2: ", words)
    assert "s3cret" not in table.check(KEYS + HANDLER).stderr


def test_a_changed_file_is_read_again_and_a_bad_one_is_not_used(site):
    keys = site.write("keys", "one alice pro")
    gateway = start(site)
    site.write("keys", "two alice pro")
    wait_until(lambda: is_pro(gateway, "two"))
    assert not is_pro(gateway, "one")

    site.write("keys", "three alice pro\ns3cret")
    gateway.log.wait_for(r"keys:2: the line needs KEY NAME")
    gateway.log.wait_for("it has mistakes; the keys in use stay")
    keys.unlink()
    gateway.log.wait_for("No such file or directory; the keys in use stay")
    assert is_pro(gateway, "two") and not is_pro(gateway, "three")

    site.write("keys.new", "four alice pro").rename(keys)
    wait_until(lambda: is_pro(gateway, "four"))
    assert "s3cret" not in gateway.log.text


def test_a_change_made_while_no_descriptor_was_left_is_read_afterwards(site):
    site.write("keys", "revoked alice pro")
    gateway = start(site)
    with limited(gateway, "nofile", 3):
        site.write("keys.new", "other alice pro").rename(site.path / "keys")
        gateway.log.wait_for("(open files|descriptors available); the keys in use stay")
    wait_until(lambda: not is_pro(gateway, "revoked"))
    assert len(gateway.log.lines("event=key_file_error")) == 1


def test_a_hundred_thousand_keys(site):
    def write(prefix):
        lines = "".join(f"{prefix}-{n} customer-{n} pro\n" for n in range(100_000))
        site.write("keys.new", lines.encode()).rename(site.path / "keys")

    write("old")
    gateway = start(site)
    assert [is_pro(gateway, f"old-{n}") for n in (0, 99_999, 100_000)] == [True, True, False]
    write("new")
    # The old keys are asked for first, so no moment may have neither.
    wait_until(lambda: not is_pro(gateway, "old-99999"))
    assert is_pro(gateway, "new-99999") and is_pro(gateway, "new-0")
    gateway.log.wait_for("event=key_file_read .* keys=100000")


def test_stint_fcgi_reads_a_changed_file_too(site):
    site.write("keys", "one alice pro")
    gateway = start(site, site.stint_fcgi, redis=site.redis())
    assert is_pro(gateway, "one")
    site.write("keys", "two alice pro")
    wait_until(lambda: is_pro(gateway, "two"))
