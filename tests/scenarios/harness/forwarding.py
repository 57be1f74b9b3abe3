"""What the scenarios on forwarding, faults and the daemon share."""
import contextlib
import random
import socket
from pathlib import Path

from . import Site, fastcgi, gateways, process, wait_until
from .client import Client
from .fastcgi import Connection

MIB = 1 << 20
HEAD = b"Content-Type: text/plain\r\n\r\n"
PRINT_HEAD = r"printf 'Content-Type: text/plain\r\n\r\n'"
ECHO = f"{PRINT_HEAD}; exec cat"
# The shell would add to the environment; this is the one it was started with.
SHOW_VARIABLES = f"{PRINT_HEAD}; cat /proc/$$/environ"
# Notes its own pid and a child's in the file `pids`, and never answers.
SLEEPER = "sleep 60 & echo $$ $! > pids.new; mv pids.new pids; wait"
FRONTS = ["stintd", "stint_fcgi", "stint_cgi"]


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def start(site: Site, front: str, text: str, **options: object) -> Client:
    """A gateway of one of the FRONTS. Only the daemon can do without Redis."""
    return getattr(site, front)(text, redis=None if front == "stintd" else site.redis(), **options)


def before(site: Site, address: str, more: str = "", front: str = "stintd") -> Client:
    """A gateway before one FastCGI handler. `more` continues the handler's section."""
    return start(site, front, f"[handler app]\nfastcgi = {address}\n{more}")


def before_cgi(site: Site, script: str, more: str = "", front: str = "stintd",
               **options: object) -> Client:
    return start(site, front, f"[handler app]\ncgi = {site.cgi('app.cgi', script)}\n{more}",
                 **options)


def shown_variables(answer: fastcgi.Answer) -> dict[str, str]:
    assert answer.status == 200, answer.stdout
    return dict(entry.split("=", 1) for entry in answer.text.split("\0") if entry)


def opening(method: str = "POST", keep: bool = False, **changes: str | None) -> bytes:
    """A request up to the end of its variables."""
    pairs = fastcgi.encode_pairs(gateways.variables(method, "/", **changes))
    return fastcgi.begin(keep=keep) + fastcgi.stream(fastcgi.PARAMS, pairs)


def kept_get(target: str = "/") -> bytes:
    return fastcgi.request(gateways.variables("GET", target), keep=True)


def half_close(connection: Connection) -> None:
    with contextlib.suppress(OSError):
        connection.socket.shutdown(socket.SHUT_WR)


def send_until_blocked(connection: Connection, data: bytes) -> int:
    """Returns how much the other end took before it pushed back."""
    sent, view, patience = 0, memoryview(data), connection.socket.gettimeout()
    connection.socket.settimeout(0.2)
    with contextlib.suppress(TimeoutError):
        while sent < len(data):
            sent += connection.socket.send(view[sent:])
    connection.socket.settimeout(patience)
    return sent


def sleeper_pids(site: Site) -> list[int]:
    path = site.path / "cgi-bin/pids"
    wait_until(path.exists, "the CGI to start")
    return [int(word) for word in path.read_text().split()]


def wait_until_gone(pids: list[int]) -> None:
    wait_until(lambda: not any(map(process.alive, pids)), "the processes to end")


def open_files(server: process.Server) -> list[str]:
    names = []
    for link in Path(f"/proc/{server.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(str(link.readlink()))
    return names
