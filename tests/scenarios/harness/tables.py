"""Runs a whole table of cases in one process, tests/tools/rules, with no server.

The fixture `table` stands in for a site in findings() and assert_finding(). For matching:

    table.load(limits({"a": "path = /a"}) + HANDLER)
    assert table.limits("/a") == {"a"}
"""
import socket
import subprocess
from collections.abc import Mapping
from typing import Any

from . import fastcgi, gateways, process, programs
from .site import Site
from .waiting import DEADLINE


class Table:
    def __init__(self, site: Site, env: Mapping[str, str] | None = None) -> None:
        self.path, self.write = site.path, site.write
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(DEADLINE)
        self._replies = self._socket.makefile(encoding="utf-8")
        with theirs:
            self._tool = process.spawn([programs.built("tests/tools/rules")], env, stdin=theirs,
                                       stderr=theirs)
        site.callback(self._close)

    def _ask(self, command: bytes) -> tuple[str, list[str]]:
        """The text before the reply's last line, and the words of that line."""
        self._socket.sendall(command)
        text = ""
        for line in self._replies:
            if (words := line.split())[:1] == ["="]:
                return text, words[1:]
            text += line
        raise AssertionError(f"tests/tools/rules has ended:\n{text}")

    def _close(self) -> None:
        """Leaks are reported now."""
        with self._socket, self._replies:
            try:
                self._socket.shutdown(socket.SHUT_WR)
                assert (self._replies.read(), self._tool.wait(DEADLINE)) == ("", 0)
            finally:
                self._tool.kill()

    def check(self, content: str | bytes) -> subprocess.CompletedProcess[str]:
        """What Site.check() gets from `stintd -t`, less its warning about root."""
        text, [code] = self._ask(f"load {self.write('check.ini', content)}\n".encode())
        return subprocess.CompletedProcess([], int(code), "", text)

    def load(self, text: str) -> "Table":
        """The configuration for limits() and matches()."""
        done = self.check(text)
        assert done.returncode == 0, done.stderr
        return self

    def _names(self, kind: str, target: str, method: str = "GET", **options: Any) -> set[str]:
        pairs = fastcgi.encode_pairs(gateways.variables(method, target, **options))
        _, words = self._ask(b"request %d\n%b" % (len(pairs), pairs))
        return {word.removeprefix(kind) for word in words if word.startswith(kind)}

    def limits(self, target: str = "/", **options: Any) -> set[str]:
        """Those that apply to a request. It takes `method`, and the options of variables()."""
        return self._names("limit:", target, **options)

    def clients(self, limit: str, target: str = "/", **options: Any) -> set[str]:
        """Those that the limit counts the request under."""
        return self._names(f"client:{limit}:", target, **options)

    def matches(self, target: str = "/", **options: Any) -> set[str]:
        """The [match] sections that hold for it."""
        return self._names("match:", target, **options)
