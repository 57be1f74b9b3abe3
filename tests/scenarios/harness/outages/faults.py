"""The faults of one Redis, by their names in docs/outages.md.

Each is a generator. It yields a Setting, begins the fault, yields, and ends the fault.
"""
import contextlib
import select
import signal
import time
from dataclasses import dataclass

from .. import process, sockets
from ..redis_server import Redis, server_program
from .kit import grant
from .names import NAME, Names


FAULTS = {}


@dataclass
class Setting:
    redis: Redis  # the one that counts once the fault has ended
    address: str
    keeps_counts: bool = True
    env: dict | None = None


def fault(name):
    return lambda function: FAULTS.setdefault(name, function)


def guarded(site, *options, address=None):
    """A Redis with the manual's ACL user, who is still there after a restart."""
    users = site.write(f"{site.home('acl').name}/users.acl", "user default on nopass ~* &* +@all")
    redis = site.start(Redis(site.home("redis"), address or site.port(),
                             ("--aclfile", users, *options), None))
    grant(redis)
    redis.client.execute_command("ACL", "SAVE")
    return redis


def send(site, redis, command):
    """Sends a command that will not be answered for a while."""
    site.enter_context(sockets.connect(redis.address)).sendall(command + b"\r\n")


@fault("Stopped")
def stopped(site):
    redis = guarded(site, "--save", 3600, 1)
    yield Setting(redis, redis.address)
    redis.stop()
    yield
    redis.start()


@fault("Restarted empty")
def restarted_empty(site):
    redis = guarded(site)
    yield Setting(redis, redis.address, keeps_counts=False)
    redis.stop(signal.SIGKILL)
    yield
    redis.start()


@fault("Frozen")
def frozen(site):
    redis = guarded(site)
    yield Setting(redis, redis.address)
    redis.send_signal(signal.SIGSTOP)
    yield
    redis.send_signal(signal.SIGCONT)


class Wire:
    """Stands before a Redis. While `cutting`, it passes half of a verdict and hangs up."""

    def __init__(self, site, target, opens_after=0):
        self._target, self._opens_after, self.cutting = target, opens_after, False
        self.peer = site.peer(self._relay, tcp=True)
        self.address, self.ended = self.peer.address, 0

    def _relay(self, connection):
        near = connection.socket
        time.sleep(self._opens_after)
        with sockets.connect(self._target) as far, contextlib.suppress(ValueError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                if source is far and self.cutting and data.startswith(b"*"):
                    return near.sendall(data[:data.index(b"\n") + 5])
                (near if source is far else far).sendall(data)
        self.ended += 1


@fault("Cut off in mid-reply")
def cut_off(site):
    redis = guarded(site)
    wire = Wire(site, redis.address)
    yield Setting(redis, wire.address)
    wire.cutting = True
    yield
    wire.cutting = False


@fault("Loading its data")
def loading(site):
    if old := " v=6." in process.run(server_program(), "--version").stdout:
        # It answers only after each 2 MB that it has loaded, and cannot be hurried.
        options, count, size = ["--key-load-delay", 100000], 150, 1 << 19
    else:
        options, count, size = ["--key-load-delay", 10000, "--enable-debug-command", "yes",
                                "--loading-process-events-interval-bytes", 1024], 6000, 1024
    redis = guarded(site, "--rdbcompression", "no", *options)
    redis.client.execute_command("DEBUG", "POPULATE", count, "ballast", size)
    yield Setting(redis, redis.address)
    send(site, redis, b"DEBUG RELOAD")
    yield
    if not old:
        redis.client.config_set("key-load-delay", 0)


@fault("Busy with another script")
def busy(site):
    redis = guarded(site, "--lua-time-limit", 100)
    yield Setting(redis, redis.address)
    send(site, redis, b'EVAL "while true do end" 0')
    yield
    redis.client.script_kill()


@fault("Full")
def full(site):
    redis = guarded(site)
    yield Setting(redis, redis.address)
    redis.client.config_set("maxmemory", 1)
    yield
    redis.client.config_set("maxmemory", 0)


@fault("Made a replica")
def read_only(site):
    redis = guarded(site)
    yield Setting(redis, redis.address)
    redis.client.execute_command("REPLICAOF", *site.port().split(":"))
    yield
    redis.client.execute_command("REPLICAOF", "NO", "ONE")


@fault("Wrong password")
def wrong_password(site):
    redis = guarded(site)
    yield Setting(redis, redis.address)
    redis.client.execute_command("ACL", "SETUSER", "stintd", "resetpass", ">another")
    redis.client.execute_command("CLIENT", "KILL", "USER", "stintd")
    yield
    grant(redis)


@fault("The ACL lacks a command")
def lacking_command(site):
    redis = guarded(site)
    yield Setting(redis, redis.address)
    redis.client.execute_command("ACL", "SETUSER", "stintd", "-incrby")
    yield
    grant(redis)


def named(site):
    """Two servers on one port of two addresses, and a name for the first."""
    old, names = guarded(site), Names(site)
    port = old.address.split(":")[1]
    new = guarded(site, address=f"127.0.0.2:{port}")
    names.point("127.0.0.1")
    return old, names, Setting(new, f"{NAME}:{port}", keeps_counts=False, env=names.env)


@fault("Gone, and its name too")
def name_unknown(site):
    old, names, setting = named(site)
    yield setting
    names.point(None)
    old.stop()
    yield
    names.point("127.0.0.2")


@fault("Replaced under the same name")
def name_moves(site):
    old, names, setting = named(site)
    yield setting
    old.client.execute_command("REPLICAOF", *site.port().split(":"))
    yield
    names.point("127.0.0.2")
