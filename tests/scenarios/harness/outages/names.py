"""One host name whose address a scenario decides, with a name server of its own on loopback."""
import socket
import struct
import threading
from pathlib import Path

from .. import programs

NAME = "redis.test"


class Names:
    """A gateway that is started with `env` sees NAME as point() has set it."""

    def __init__(self, site):
        self.address, self.silent, self.questions = None, False, 0
        self._folder = site.folder("names")
        self._socket = site.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._socket.bind(("127.0.0.1", 0))
        site.write("names/resolv.conf", "nameserver %s:%d" % self._socket.getsockname())
        site.write("names/hosts", "127.0.0.1 localhost")
        self.env = {**programs.preloading(Path(__file__).with_name("private_names.c")),
                    "PRIVATE_NAMES": str(self._folder)}
        server = threading.Thread(target=self._serve)
        server.start()
        site.callback(server.join)
        site.callback(self._socket.sendto, b"", self._socket.getsockname())

    def point(self, address):
        """None makes the name unknown."""
        self.address = address
        (self._folder / NAME).unlink(missing_ok=True)
        if address:
            (self._folder / NAME).write_text(address)

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            query, asker = received
            self.questions += 1
            question, address = query[12:query.index(b"\0", 12) + 5], self.address
            record = b""
            if address and question.endswith(b"\0\1\0\1"):
                record = struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
            head = struct.pack(">HHHHH", 0x8180 if address else 0x8183, 1, bool(record), 0, 0)
            if not self.silent:
                self._socket.sendto(query[:2] + head + question + record, asker)
