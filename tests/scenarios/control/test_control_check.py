"""stintctl check names the cause and the cure of each usual mistake."""
import json
import os

import pytest

from harness import account
from harness.control import Steered
from harness.outages.faults import guarded
from harness.outages.kit import LOGIN, edit
from harness.redis_groups import Cluster

# Debian has this user, who shares no group with whoever runs the tests.
STRANGER = "daemon"


def check(site, ini, *words, **options):
    """The results as "result subject: detail". The exit code must agree with them."""
    done = site.stintctl(ini, "--json", "check", *words, **options)
    lines = ["{result} {subject}: {detail}".format(**each)
             for each in json.loads(done.stdout)["checks"]]
    assert done.returncode == any(line.startswith("problem") for line in lines)
    return lines


def problem(site, ini, *words, **options):
    [line] = [line for line in check(site, ini, *words, **options) if line.startswith("problem")]
    return line


def test_a_sound_site_has_no_finding_and_no_handler_runs(site):
    redis, php = site.redis(), site.php_fpm()
    program = site.cgi("a.cgi", f"touch {site.path}/ran")
    gateway = site.stintd(f"""
        [handler metrics]
        path = /metrics
        builtin = metrics
        [handler one]
        mount = /one
        cgi = {program}
        [handler many]
        path = /cgi-bin/*
        cgi_root = {program.parent}
        [handler php]
        fastcgi = {php.address}
        [limit a]
        rate = 1/s
        """, redis=redis)
    gateway.log.wait_for("event=started")
    lines = check(site, gateway.ini, "--web-user", account.USER.pw_name)
    assert [line.partition(":")[0] for line in lines] == [
        "ok configuration", "ok daemon", "ok socket", "ok redis", "ok handler metrics",
        "ok handler one", "ok handler many", "ok handler php"]
    assert str(gateway.pid) in lines[1] and lines[-1].endswith("answers")
    assert not (site.path / "ran").exists()

    edit(gateway, "1/s", "2/s")
    assert "run stintctl reload" in check(site, gateway.ini)[2]
    gateway.stop()
    assert check(site, gateway.ini)[1].startswith("warning daemon: stintd is not running")


def test_a_web_server_that_may_not_connect(site):
    live = Steered(site, "[stintd]\n")
    assert " 0750; let that user into" in problem(site, live.gateway.ini, "--web-user", STRANGER)
    site.path.chmod(0o751)
    line = problem(site, live.gateway.ini, "--web-user", STRANGER)
    assert " 0660; set listen_group" in line
    os.chmod(live.gateway.address, 0o666)
    assert f"ok socket: {STRANGER} may connect" in check(site, live.gateway.ini, "--web-user",
                                                         STRANGER)[2]


def test_files_that_a_reload_could_not_open(site):
    def warnings(log):
        ini = site.ini(f"[stintd]\nuser = {STRANGER}\nlog = {log}\n[limit a]\nrate = 1/s")
        ini.chmod(0o600)
        return "\n".join(line for line in check(site, ini) if line.startswith("warning"))

    log = site.write("old.log", "", 0o644)
    assert "old.log again after a rotation, since " in warnings(log)
    site.path.chmod(0o751)
    assert " 0644; give the file to" in warnings(log) and "cannot read changes" in warnings(log)
    log.chmod(0o666)
    assert not any("warning log" in warnings(name) for name in (log, "syslog", "/dev/stdout"))


def test_a_handler_that_is_down_closed_or_not_fastcgi(site):
    def ini(address, more=""):
        return site.ini(f"{more}[handler a]\nfastcgi = {address}")

    for address in site.port(), site.address("none"):
        assert "start the application" in problem(site, ini(address))
    web = site.peer(lambda peer: peer.socket.recv(99) and peer.send(b"HTTP/1.1 400 Bad\r\n\r\n"))
    assert "is not FastCGI" in problem(site, ini(web.address))
    php = site.php_fpm()
    os.chmod(php.address, 0o660)
    site.path.chmod(0o751)
    assert "listen.owner" in problem(site, ini(php.address, f"[stintd]\nuser = {STRANGER}\n"))


@pytest.mark.parametrize("content, mode, cause", [
    (None, 0, "No such file or directory; install it"), (b"#!/bin/sh\n", 0o644, "x bit"),
    (b"#!/bin/sh\r\n", 0o755, "carriage return"), (b"#! /no/perl -w\n", 0o755, "needs /no/perl")])
def test_a_program_that_cannot_run(site, content, mode, cause):
    if content:
        site.write("a.cgi", content, mode)
    assert cause in problem(site, site.ini("[handler a]\ncgi = a.cgi"))


def test_a_link_that_leads_out_of_cgi_root(site):
    """Debian's gitweb is one, and works until stintd takes over the folder."""
    folder = site.cgi("a.cgi", "true").parent
    (folder / "inside.cgi").symlink_to("a.cgi")
    (folder / "gitweb.cgi").symlink_to(site.cgi("../cgi-bin-old/gitweb.cgi", "true"))
    (site.path / "alias").symlink_to(folder)
    lines = check(site, site.ini("[handler a]\ncgi_root = alias"))
    [line] = [line for line in lines if line.startswith("warning handler")]
    assert "alias/gitweb.cgi leads out of cgi_root" in line and "cgi =" in line


@pytest.mark.parametrize("fault, cause, cure", [
    ("CONFIG SET maxmemory 1", "OOM", "raise its maxmemory"),
    ("REPLICAOF {nowhere}", "READONLY", "name the master"),
    ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS", "min-replicas-to-write"),
    ("ACL SETUSER stintd -zadd", "script", "grant this user"),
    ("ACL SETUSER stintd resetpass >other", "WRONGPASS", "mend username and password"),
    (None, "Connection refused", "start it")])
def test_a_redis_that_cannot_count(site, fault, cause, cure):
    redis = guarded(site)
    ini = site.ini(f"[handler a]\ncgi = /bin/true\n[limit a]\nalgorithm = sliding-log\nrate = 1/s\n"
                   f"[redis]\n{LOGIN}", redis)
    assert all(line.startswith("ok") for line in check(site, ini))
    if fault:
        redis.client.execute_command(*fault.format(nowhere=site.port().replace(":", " ")).split())
    else:
        redis.stop()
    line = problem(site, ini)
    assert redis.address in line and cause in line and cure in line


@pytest.mark.once
def test_each_master_of_a_cluster_is_tried(site):
    cluster = Cluster(site)
    ini = site.ini(cluster.ini + "[handler a]\ncgi = /bin/true")
    for node in cluster.masters:
        node.client.config_set("maxmemory", 1)
        assert node.address in problem(site, ini)
        node.client.config_set("maxmemory", 0)
    cluster.masters[1].stop()
    assert cluster.masters[1].address in problem(site, ini)
    assert cluster.masters[1].address in site.stintctl(ini, "top").stderr


def test_a_file_is_judged_as_stint_fcgi_reads_it(site):
    text = f"[handler php]\nfastcgi = {site.php_fpm().address}\n[limit a]\nrate = 1/s\n"
    redis = site.redis()
    lines = check(site, site.ini(text, redis, listen="/run/none.sock"), "--stint-fcgi")
    assert [line.split()[:2] for line in lines] == [
        ["ok", "configuration:"], ["ok", "redis:"], ["ok", "handler"]]
    assert "[redis]" in problem(site, site.ini(text), "--stint-fcgi")
    assert "running" in problem(site, site.ini(text + "running = 1", redis), "--stint-fcgi")
