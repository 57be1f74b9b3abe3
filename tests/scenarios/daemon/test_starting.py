"""What the daemon takes from its surroundings: the log's file, the environment and systemd."""
import os
import re
import socket

import pytest

from harness import account, fastcgi, gateways, process, programs, sockets
from harness.forwarding import before, kept_get
from harness.rules import HANDLER

AS_CALLER = {"user": None, "group": None}
LOGGED = f"[stintd]\nuser = {account.USER.pw_name}\nlog = site.log\n{HANDLER}"


def test_a_new_log_belongs_to_the_user_and_an_old_one_keeps_its_owner(site):
    log = process.Log(site.path / "site.log")
    gateway = site.stintd(LOGGED, **AS_CALLER)
    log.wait_for("event=started")
    assert log.path.stat().st_uid == account.USER.pw_uid
    os.chown(log.path, os.geteuid(), -1)
    gateway.restart()
    log.wait_for("event=started", 2)
    assert log.path.stat().st_uid == os.geteuid()


@pytest.mark.parametrize("links", [["site.log"], ["site.log", "middle"]])
def test_root_follows_no_link_of_another_user_to_the_log(site, links):
    """Without root, such links are the caller's own, and are followed."""
    victim = site.write("victim", b"")
    for link, target in zip(links, [*links[1:], "victim"]):
        (site.path / link).symlink_to(target)
    os.lchown(site.path / links[-1], account.USER.pw_uid, -1)
    if account.IS_ROOT:
        ini = site.ini(LOGGED, listen=site.address("refused"))
        done = process.run(programs.built("stintd"), "-c", ini, **AS_CALLER)
        assert done.returncode == 1 and "root follows only its own symbolic links" in done.stderr
        assert victim.read_text() == ""
        os.lchown(site.path / links[-1], 0, -1)
    site.stintd(LOGGED, **AS_CALLER)
    process.Log(victim).wait_for("event=started")


def test_the_log_may_be_dev_stderr(site):
    site.stintd(LOGGED.replace("site.log", "/dev/stderr"), **AS_CALLER).log.wait_for("started")


@pytest.mark.parametrize("front", ["stintd", "stint_fcgi"])
def test_only_the_listed_web_servers_may_connect(site, front):
    env = {"FCGI_WEB_SERVER_ADDRS": "127.0.0.2, nonsense,127.0.0.30"}
    text, address = f"[handler app]\nfastcgi = {site.recorder().address}", site.port()
    if front == "stintd":
        gateway = site.stintd(text, listen=address, env=env)
    else:
        ini = site.ini(text, site.redis())
        with sockets.listen(address) as listener:
            gateway = site.start(gateways.Gateway(
                ini, [programs.built("stint.fcgi")], address, site.path / "fcgi.log",
                {"STINTD_CONFIG": str(ini), **env}, stdin=listener))

    def status(source):
        peer = socket.create_connection(sockets.parse(address)[1], process.DEADLINE, (source, 0))
        with fastcgi.Connection(peer) as connection:
            return connection.exchange(kept_get()).status

    assert [status(f"127.0.0.{n}") for n in [2, 3, 30]] == [200, None, 200]
    gateway.log.wait_for("127.0.0.3 is not in FCGI_WEB_SERVER_ADDRS")


def test_a_check_and_a_start_by_hand_read_the_environment_file(site):
    site.write("environment", "RATE='1/hour'")
    limit = "[limit all]\nrate = ${RATE}\n"
    assert site.check(HANDLER + limit).returncode == 0
    assert site.check(HANDLER + limit, env={"RATE": "wrong"}).returncode == 1
    assert before(site, site.recorder().address, limit).statuses(2) == [200, 429]


def test_the_unit_gives_its_user_the_folder_but_not_the_web_server_s_socket(site):
    """Runs the unit's own commands. RuntimeDirectory would change the owner of all in it."""
    unit = (programs.SOURCE / "etc/systemd/stintd.service").read_text()
    folder = site.path / "run"
    folder.mkdir()
    site.enter_context(sockets.listen(str(folder / "stintd.sock")))
    for command in re.findall(r"(?m)^ExecStartPre=\+(.*)", unit):
        words = command.replace("${USER}", account.USER.pw_name).replace("/run/stintd", str(folder))
        assert process.run(*words.split(), **AS_CALLER).returncode == 0
    assert not re.search(r"(?m)^RuntimeDirectory", unit)
    assert folder.stat().st_uid == account.USER.pw_uid
    assert (folder / "stintd.sock").stat().st_uid == os.geteuid()
