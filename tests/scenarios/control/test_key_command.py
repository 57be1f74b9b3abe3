"""stintctl key: the key file stays whole and the administrator's own, and gateways follow it."""
import hashlib
import os
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import account, manual, wait_until
from harness.access_logs import config, report

INI = "[keys]\nfile = keys\n[limit api]\nper = key\nrate = 1000/hour\nrate.pro = 2000/hour\n"
KEYS = b"# customers\ns3cret-1\tacme\tpro  # since May\n\ns3cret-2 ACME pro\ns3cret-3 bob # trial\n"


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


def holders(site, ini):
    return [(key["name"], key["plan"]) for key in report(site, ini, "key", "list")["keys"]]


def test_a_running_gateway_follows_the_commands_of_the_manual(site):
    site.write("keys", b"")
    gateway = site.stintd(f"{INI}[handler app]\nfastcgi = {site.recorder().address}")
    add, listing, plan, remove = (
        re.sub(" +#.*", "", command).split()[1:]
        for command in manual.block("keys", "Making keys", "sh").splitlines())

    def is_pro():
        return gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"] == "2000"

    key = site.stintctl(gateway.ini, *add).stdout.removesuffix("\n")
    assert re.fullmatch("[0-9a-f]{48}", key)
    assert (site.path / "keys").read_text() == f"sha256:{digest(key)} acme pro\n"
    wait_until(is_pro)
    assert site.stintctl(gateway.ini, *listing).stdout.split() == [
        "NAME", "PLAN", "DIGEST", "LINE", "acme", "pro", digest(key)[:16], "1"]
    assert site.stintctl(gateway.ini, *plan).returncode == 0
    wait_until(lambda: not is_pro())
    report(site, gateway.ini, "key", "plan", "acme", "pro")
    wait_until(is_pro)
    assert site.stintctl(gateway.ini, *remove).returncode == 0
    wait_until(lambda: not is_pro())


@pytest.mark.parametrize("save", [
    lambda data: data, lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"), lambda data: b"\xef\xbb\xbf" + data,
], ids=["lf", "crlf", "cr", "bom"])
def test_edits_keep_comments_spacing_and_line_ends(site, save):
    path, ini = site.write("keys", save(KEYS.rstrip())), config(site, INI)
    assert report(site, ini, "key", "plan", "Bob", "PRO") == {"changed": 1}
    assert report(site, ini, "key", "plan", "acme", "-") == {"changed": 2}
    assert report(site, ini, "key", "remove", digest("s3cret-2")[:8]) == {"removed": 1}
    made = report(site, ini, "key", "add", "bob")
    assert path.read_bytes() == save(
        b"# customers\ns3cret-1\tacme  # since May\n\ns3cret-3 bob pro # trial\n"
        + f"sha256:{digest(made['key'])} bob pro\n".encode())
    assert sorted(os.listdir(site.path)) == ["keys", "stintd.ini"]


@pytest.mark.parametrize("name", ["Jane Doe", "a#b;c%20", "Zoë", "<b>x</b>", "*", "a\\", "${HOME}"])
def test_a_name_stays_as_it_was_typed(site, name):
    site.write("keys", KEYS)
    ini = config(site, INI)
    report(site, ini, "key", "add", name)
    assert holders(site, ini)[3:] == [(name, None)]
    assert report(site, ini, "key", "remove", name) == {"removed": 1}
    assert (site.path / "keys").read_bytes() == KEYS


@pytest.mark.parametrize("arguments, code, words", [
    (["add", ""], 2, "a name has"), (["add", "a\nk b pro"], 2, "a name has"),
    (["add", "a" * 129], 2, "a name has"), (["add", "a,b"], 2, "a name has"),
    (["add", "a", "b c"], 2, "a plan is named"), (["add", "bob", "pro"], 1, "key plan"),
    (["add", "a\u00a0b"], 1, "no-break space"), (["plan", "nobody", "pro"], 1, "no key has"),
    (["remove", "s3cret-1"], 1, "no key has"), (["remove", digest("s3cret-1")[:7]], 1, "no key"),
], ids=lambda value: ascii(value)[:30])
def test_a_refused_edit_changes_nothing(site, arguments, code, words):
    path = site.write("keys", KEYS)
    done = site.stintctl(config(site, INI), "key", *arguments)
    assert (done.returncode, done.stdout, path.read_bytes()) == (code, "", KEYS)
    assert words in done.stderr and "s3cret" not in done.stderr
    assert sorted(os.listdir(site.path)) == ["keys", "stintd.ini"]


def test_a_digest_of_two_keys_removes_neither(site):
    site.write("keys", f"sha256:{'a' * 64} one\nsha256:{'a' * 16}{'b' * 48} two")
    ini = config(site, INI)
    assert "several" in site.stintctl(ini, "key", "remove", "a" * 16).stderr
    report(site, ini, "key", "remove", f"SHA256:{'A' * 16}B")
    assert holders(site, ini) == [("one", None)]


def test_the_causes_of_other_failures_are_named(site):
    def said(text, *arguments):
        return site.stintctl(config(site, text), "key", *arguments).stderr

    assert "add a [keys] section" in said("", "list")
    assert 'does not mention the plan "por"' in said(INI, "add", "a", "por")
    site.write("keys", KEYS + b"s3cret-4\n")
    assert "keys:6:" in said(INI, "add", "a")
    site.write("locked/keys", KEYS).parent.chmod(0o555)
    assert "Permission denied" in said("[keys]\nfile = locked/keys", "add", "a")
    (site.path / "locked").chmod(0o755)


def test_a_link_and_a_mode_are_kept(site):
    real = site.write("elsewhere/real", KEYS, 0o640)
    (site.path / "keys").symlink_to(real)
    report(site, config(site, INI), "key", "add", "new")
    assert (site.path / "keys").is_symlink() and b" new\n" in real.read_bytes()
    assert real.stat().st_mode & 0o777 == 0o640


def test_the_daemon_s_user_can_read_a_new_file_and_keeps_an_old_one(site):
    ini = config(site, f"[stintd]\nuser = {account.USER.pw_name}\n{INI}")
    as_caller = {"user": None, "group": None, "extra_groups": None}
    report(site, ini, "key", "add", "first", **as_caller)
    assert holders(site, ini) == [("first", None)]
    path = site.write("keys", KEYS, 0o600)
    report(site, ini, "key", "add", "second", **as_caller)
    assert path.stat().st_uid == account.USER.pw_uid


@pytest.mark.parametrize("killed", [True, False], ids=["crash", "full-disk"])
@pytest.mark.parametrize("room", [0, 5000, -1], ids=["at-once", "halfway", "in-the-new-line"])
def test_a_write_that_ends_early_leaves_the_old_file_whole(site, room, killed):
    old = "".join(f"key-{n} customer-{n}\n" for n in range(500)).encode()
    path, ini = site.write("keys", old), config(site, INI)

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (room if room >= 0 else len(old) + 74,) * 2)

    done = site.stintctl(ini, "key", "add", "newcomer", preexec_fn=limit_files)
    assert done.returncode == (-signal.SIGXFSZ if killed else 1)
    assert (done.stdout, path.read_bytes()) == ("", old)
    report(site, ini, "key", "add", "next")
    assert holders(site, ini)[499:] == [("customer-499", None), ("next", None)]
    assert sorted(os.listdir(site.path)) == ["keys", "stintd.ini"]


def test_editors_at_the_same_time_lose_no_key(site):
    ini = config(site, INI)
    with ThreadPoolExecutor(8) as pool:
        keys = list(pool.map(lambda n: report(site, ini, "key", "add", f"n{n}")["key"], range(16)))
    assert len(set(keys)) == 16
    assert {each["digest"] for each in report(site, ini, "key", "list")["keys"]} == set(
        map(digest, keys))


@pytest.mark.parametrize("make, cause", [(os.mkdir, "is not a plain file"),
                                         (lambda path: os.symlink("gone", path), "cannot find")])
def test_something_else_in_the_key_files_place_is_left_alone(site, make, cause):
    make(site.path / "keys")
    done = site.stintctl(config(site, INI), "key", "add", "acme")
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
    assert not (site.path / "keys").is_file()
