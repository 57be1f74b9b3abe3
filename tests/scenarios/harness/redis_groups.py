'''Real groups of Redis servers. Each has `ini`, the [redis] section that reaches it.

    cluster = Cluster(site)
    gateway = site.stintd(cluster.ini + "[limit visitors] ...")

A cluster takes two seconds to start, so the tests of a file should share one.
'''
import contextlib
import socket

from . import process, sockets
from .redis_server import Redis, server_program
from .site import Site
from .waiting import wait_until

SLOTS = 16384
BUS_OFFSET = 10000
QUICK_SYNC = ("--repl-diskless-sync-delay", 0)


def _host_port(server: process.Server) -> list[str]:
    return server.address.split(":")


def _section(**settings: object) -> str:
    # The product's own timeout would make verdicts depend on the machine's load.
    lines = [f"{name} = {value}\n" for name, value in settings.items() if value]
    return "[redis]\n" + "".join(lines) + "timeout = 2s\n"


def _in_step(replica: Redis) -> bool:
    return replica.client.info("replication").get("master_link_status") == "up"


class Sentinel(Redis):
    def __init__(self, site: Site, address: str, config: str, password: str | None) -> None:
        home = site.home("sentinel")
        super().__init__(home, address, (), password)
        path = site.write(f"{home.name}/sentinel.conf", config)
        host, port = _host_port(self)
        guard = ["--requirepass", password] if password else []
        self.command = [str(word) for word in (server_program(), path, "--sentinel", "--bind", host,
                                               "--port", port, *guard)]

    def names(self) -> str:
        """The address of the master, as this sentinel has it."""
        return "%s:%s" % self.client.sentinel_get_master_addr_by_name(Sentinels.NAME)


class Sentinels:
    """A master, one replica, and sentinels that give a server up after `down_after_ms`."""

    NAME = "counters"

    def __init__(self, site: Site, count: int = 3, down_after_ms: int = 30000,
                 password: str | None = None, sentinel_password: str | None = None) -> None:
        options = (*QUICK_SYNC, *(["--masterauth", password] if password else []))
        first = site.redis(*options, tcp=True, password=password)
        second = site.redis(*options, "--replicaof", *_host_port(first), tcp=True,
                            password=password)
        self.servers = [first, second]
        wait_until(lambda: _in_step(second), "the replica")

        # They are told of each other and of the replica, which they would take seconds to find.
        addresses = {f"{number + 1:040x}": site.port() for number in range(count)}
        shared = [f"monitor {self.NAME} {' '.join(_host_port(first))} {count // 2 + 1}",
                  f"down-after-milliseconds {self.NAME} {down_after_ms}",
                  f"failover-timeout {self.NAME} 2000",
                  f"known-replica {self.NAME} {' '.join(_host_port(second))}",
                  *([f"auth-pass {self.NAME} {password}"] if password else [])]
        self.sentinels = []
        for name, address in addresses.items():
            others = [f"known-sentinel {self.NAME} {where.replace(':', ' ')} {other}"
                      for other, where in addresses.items() if other != name]
            config = "".join(f"sentinel {line}\n" for line in [f"myid {name}", *shared, *others])
            self.sentinels.append(site.start(Sentinel(site, address, config, sentinel_password)))
        wait_until(lambda: all(map(self._can_promote, self.sentinels)), "the sentinels")
        self.ini = _section(sentinels=" ".join(addresses.values()), master=self.NAME,
                            password=password, sentinel_password=sentinel_password)

    def _can_promote(self, sentinel: Sentinel) -> bool:
        return any(replica["flags"] == "slave" and replica["master-link-status"] == "ok"
                   for replica in sentinel.client.sentinel_slaves(self.NAME))

    @property
    def master(self) -> Redis:
        """The server that the first running sentinel names."""
        address = next(each for each in self.sentinels if each.running).names()
        return next(server for server in self.servers if server.address == address)

    def keys(self) -> list[str]:
        return self.master.keys()

    def flush(self) -> None:
        self.master.client.flushall()


class Node(Redis):
    def cluster(self, *words: object) -> object:
        # The client would otherwise parse some replies, each in its own way.
        return self.client.execute_command("CLUSTER", *words)

    @property
    def name(self) -> str:
        return str(self.cluster("MYID"))

    @property
    def is_master(self) -> bool:
        return self.client.info("replication")["role"] == "master"


def node_address(site: Site) -> str:
    """Before Redis 7.0, a node also needs the port that is 10,000 above its own."""
    while True:
        address = site.port()
        bus = site.enter_context(socket.socket())
        with contextlib.suppress(OSError, OverflowError):
            # Set any earlier, the option would let this bind a port that another test holds.
            bus.bind(("127.0.0.1", sockets.parse(address)[1][1] + BUS_OFFSET))
            bus.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            return address


def one_shard(site: Site) -> Node:
    """A cluster of one node, as managed Redis often is."""
    node = site.start(Node(site.home("node"), node_address(site), ("--cluster-enabled", "yes"),
                           None))
    node.cluster("ADDSLOTS", *range(SLOTS))
    wait_until(lambda: "cluster_state:ok" in str(node.cluster("INFO")), "the cluster")
    return node


class Cluster:
    """Three `masters` with a third of the slots each. `replicas[i]` follows `masters[i]`."""

    def __init__(self, site: Site, *options: object, replicas: int = 0,
                 node_timeout_ms: int = 30000, password: str | None = None) -> None:
        options = ("--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout_ms,
                   *QUICK_SYNC, *(["--masterauth", password] if password else []), *options)
        self.nodes = [site.start(Node(site.home("node"), node_address(site), options, password))
                      for _ in range(3 + replicas)]
        self.masters, self.replicas = self.nodes[:3], self.nodes[3:]
        for number, node in enumerate(self.masters):
            node.cluster("SET-CONFIG-EPOCH", number + 1)
            node.cluster("ADDSLOTS", *range(SLOTS * number // 3, SLOTS * (number + 1) // 3))
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                node.cluster("MEET", *_host_port(other))
        self.wait_until_ok()
        for replica, master in zip(self.replicas, self.masters):
            self._follow(replica, master)
        self.ini = _section(cluster=" ".join(node.address for node in self.masters),
                            password=password)

    def _follow(self, replica: Node, master: Node) -> None:
        replica.cluster("REPLICATE", master.name)
        wait_until(lambda: _in_step(replica), "the replica")
        # A master votes only for a node that it knows as a replica; a greeting spreads the news.
        for node in self.masters:
            replica.cluster("MEET", *_host_port(node))
        wait_until(lambda: all(node.cluster("REPLICAS", master.name) for node in self.masters),
                   "the masters to learn of the replica")
        wait_until(lambda: "disconnected" not in replica.cluster("NODES"), "the replica's links")

    def wait_until_ok(self) -> None:
        wait_until(lambda: all(sign in str(node.cluster("INFO"))
                               for sign in ("cluster_state:ok", f"slots_assigned:{SLOTS}")
                               for node in self.nodes if node.running), "the cluster")

    def _serving(self) -> list[Node]:
        return [node for node in self.nodes if node.running and node.is_master]

    def keys(self) -> list[str]:
        return sorted(key for node in self._serving() for key in node.keys())

    def flush(self) -> None:
        for node in self._serving():
            node.client.flushall()

    def slot(self, client: str) -> int:
        """The slot of a key, or of a client as keys name it, such as "ip=192.0.2.1"."""
        return self._serving()[0].cluster("KEYSLOT", client)

    def owner(self, client: str) -> Node:
        slot = self.slot(client)
        [port] = [master[1] for first, last, master, *_ in self._serving()[0].cluster("SLOTS")
                  if first <= slot <= last]
        return next(node for node in self.nodes if node.address.endswith(f":{port}"))


class Move:
    """Moves a client's slot to the next master, in the steps that redis-cli takes."""

    def __init__(self, cluster: Cluster, client: str) -> None:
        self.masters, self.slot = cluster.masters, cluster.slot(client)
        self.source = cluster.owner(client)
        self.target = self.masters[(self.masters.index(self.source) + 1) % 3]
        self.target.cluster("SETSLOT", self.slot, "IMPORTING", self.source.name)
        self.source.cluster("SETSLOT", self.slot, "MIGRATING", self.target.name)

    def one_key(self) -> bool:
        """False if none was left to move."""
        keys = self.source.cluster("GETKEYSINSLOT", self.slot, 1)
        if keys:
            self.source.client.migrate(*_host_port(self.target), keys, 0, 30000)
        return bool(keys)

    def finish(self) -> None:
        while self.one_key():
            pass
        for node in dict.fromkeys([self.target, self.source, *self.masters]):
            node.cluster("SETSLOT", self.slot, "NODE", self.target.name)
