"""TLS towards Redis. It needs a hiredis that has it, so only tests/matrix.sh runs this file."""
import re
import signal

import pytest

from harness import manual, process, wait_until
from harness.outages.faults import Wire
from harness.outages.kit import COUNTED, KINDS, LIMIT, Traffic, changes, counts_in, edit, start
from harness.redis_groups import SLOTS, Sentinel, node_address


class Authority:
    """Issues certificates into the site's folder, as NAME.crt and NAME.key."""

    def __init__(self, site, name="ca"):
        self.site, self.name = site, name
        self._make(name)

    def _make(self, name, *more):
        process.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-days", 1, "-subj", f"/CN={name}",
                    "-keyout", f"{name}.key", "-out", f"{name}.crt", *more, cwd=self.site.path,
                    check=True)

    def issue(self, name, names="IP:127.0.0.1"):
        self._make(name, "-CA", f"{self.name}.crt", "-CAkey", f"{self.name}.key",
                   "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")


@pytest.fixture
def ca(site):
    made = Authority(site)
    made.issue("redis")
    made.issue("stintd")
    return made


def tls_options(site, address, clients="no"):
    return ["--tls-port", address.split(":")[1], "--tls-cert-file", site.path / "redis.crt",
            "--tls-key-file", site.path / "redis.key", "--tls-ca-cert-file", site.path / "ca.crt",
            "--tls-auth-clients", clients]


def secure_redis(site, clients="no", **options):
    """A server, and the address on which it speaks TLS."""
    address = site.port()
    return site.redis(*tls_options(site, address, clients), tcp=True, **options), address


def settings(address, more="", timeout="2s"):
    return (f"{LIMIT}[redis]\nserver = {address}\ntimeout = {timeout}\ntls = yes\n"
            f"tls_ca = ca.crt\n{more}")


@pytest.mark.parametrize("kind", KINDS)
def test_the_manual_s_example(site, ca, kind):
    ca.issue("redis", "DNS:localhost")
    redis, address = secure_redis(site, clients="yes", password="secret")
    text = manual.block("redis", "TLS", "ini").replace(
        "redis.internal:6380", address.replace("127.0.0.1", "localhost"))
    gateway = start(site, kind, f"{text}timeout = 2s\n{LIMIT}", env={"REDIS_PASSWORD": "secret"})
    assert counts_in(gateway, redis) and changes(gateway) == []


def test_plain_cgi(site, ca):
    _, address = secure_redis(site)
    gateway = site.stint_cgi(settings(address, f"[handler a]\nfastcgi = {site.recorder().address}"))
    assert gateway.statuses(3) == COUNTED


@pytest.mark.parametrize("names, host, more, problem", [
    ("IP:127.0.0.1", "127.0.0.1", "", None),
    ("DNS:redis.test", "127.0.0.1", "tls_name = redis.test", None),
    ("DNS:*.redis.test", "127.0.0.1", "tls_name = a.redis.test", None),
    ("DNS:redis.test", "127.0.0.1", "", "IP address mismatch"),
    ("DNS:redis.test", "localhost", "", "hostname mismatch"),
    ("IP:127.0.0.1", "127.0.0.1", "tls_name = redis.test", "hostname mismatch")])
def test_the_certificate_must_have_the_name(site, ca, names, host, more, problem):
    ca.issue("redis", names)
    redis, address = secure_redis(site)
    gateway = start(site, "stintd", settings(address.replace("127.0.0.1", host), more))
    assert counts_in(gateway, redis) == (problem is None)
    assert problem is None or gateway.log.lines(f"redis_down .*not accepted: {problem}")


@pytest.mark.parametrize("trusted", ["tls_ca = other.crt\n", ""], ids=["another", "the system's"])
def test_an_unknown_authority_never_gets_the_password(site, ca, trusted):
    Authority(site, "other")
    redis, address = secure_redis(site, password="secret")
    redis.client.config_resetstat()
    text = settings(address, "password = secret").replace("tls_ca = ca.crt\n", trusted)
    gateway = start(site, "stintd", text)
    gateway.log.wait_for("event=redis_down .*TLS: its certificate is not accepted")
    assert gateway.statuses(3) == COUNTED and redis.calls("auth") == 0


def test_the_system_s_authorities_are_the_default(site, ca):
    redis, address = secure_redis(site)
    gateway = start(site, "stintd", settings(address).replace("tls_ca = ca.crt\n", ""),
                    env={"SSL_CERT_FILE": str(site.path / "ca.crt")})
    assert counts_in(gateway, redis)


def test_a_reload_takes_a_renewed_client_certificate(site, ca):
    Authority(site, "other").issue("stintd")
    redis, address = secure_redis(site, clients="yes")
    daemon, fcgi = gateways = [
        start(site, kind, settings(address, "tls_cert = stintd.crt\ntls_key = stintd.key"))
        for kind in KINDS]
    assert not counts_in(daemon, redis) and not counts_in(fcgi, redis)
    ca.issue("stintd")
    daemon.send_signal(signal.SIGHUP)
    for gateway in gateways:
        wait_until(lambda: counts_in(gateway, redis), "the new certificate")
        assert changes(gateway) == ["down", "up"]


@pytest.mark.parametrize("more, problem", [
    ("tls_cert = stintd.crt\ntls_key = redis.key", "cannot use .*redis.key"),
    ("tls_cert = stintd.key\ntls_key = stintd.key", "cannot use .*stintd.key"),
    ("tls_cert = stintd.crt", "tls_cert needs tls_key")])
def test_files_that_cannot_work_are_errors(site, ca, more, problem):
    done = site.check(settings("127.0.0.1", more + "\n[handler a]\nfastcgi = 9000"))
    assert done.returncode == 1 and re.search(problem, done.stderr)


def test_a_port_without_tls_is_an_outage(site, ca):
    gateway = start(site, "stintd", settings(site.redis(tcp=True).address, timeout="200ms"))
    assert gateway.statuses(3) == COUNTED and changes(gateway) == ["down"]


def test_a_restart_and_reloads_under_traffic(site, ca):
    redis, address = secure_redis(site)
    gateways = [start(site, kind, settings(address)) for kind in KINDS]
    with Traffic(gateways) as traffic:
        redis.stop(signal.SIGKILL)
        for gateway in gateways:
            gateway.log.wait_for("event=redis_down")
        redis.start()
        for gateway in gateways:
            gateway.log.wait_for("event=redis_up")
        for number in range(20):
            gateways[0].send_signal(signal.SIGHUP)
            edit(gateways[1], "[redis]", "[redis] ")
            for gateway in gateways:
                gateway.log.wait_for("event=reloaded", number + 1)
    assert set(traffic.total) == {200}
    assert all(changes(each) == ["down", "up"] and counts_in(each, redis) for each in gateways)


def test_a_handshake_may_take_longer_than_the_timeout(site, ca):
    redis, address = secure_redis(site)
    wire = Wire(site, address, opens_after=0.4)
    gateway = start(site, "stintd", settings(wire.address, timeout="200ms"))
    wait_until(lambda: counts_in(gateway, redis), "the connection")


@pytest.mark.parametrize("kind", KINDS)
def test_through_a_sentinel(site, ca, kind):
    ca.issue("redis", "DNS:redis.test")
    (redis, master), address = secure_redis(site), site.port()
    options = tls_options(site, address)
    config = "".join(f"{name[2:]} {value}\n" for name, value in zip(options[::2], options[1::2]))
    config += f"tls-replication yes\nsentinel monitor m {master.replace(':', ' ')} 1"
    site.start(Sentinel(site, site.port(), config, None))
    text = settings(address, "master = m\ntls_name = redis.test").replace("server", "sentinels")
    assert counts_in(start(site, kind, text), redis)


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_cluster(site, ca, kind):
    address = node_address(site)
    node = site.redis("--cluster-enabled", "yes", "--tls-cluster", "yes",
                      *tls_options(site, address), tcp=True)
    node.client.execute_command("CLUSTER", "ADDSLOTS", *range(SLOTS))
    gateway = start(site, kind, settings(address).replace("server", "cluster"))
    wait_until(lambda: counts_in(gateway, node), "the cluster")
