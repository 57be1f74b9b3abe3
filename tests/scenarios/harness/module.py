"""Apache with mod_stintd, and pages that a scenario can hold up and let go."""
import contextlib
import functools
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import programs, webservers
from .client import Response
from .site import Site
from .waiting import DEADLINE, wait_until
from .webservers import WebServer

ON = "Include /usr/local/share/stintd/etc/apache/module.conf\n"
PHP = '<FilesMatch "\\.php$">\nSetHandler application/x-httpd-php\n</FilesMatch>\n'
MODULES = ["mime", "rewrite", "include", "headers", "setenvif"]
WORKERS = {"prefork": "StartServers {0}\nMinSpareServers {0}\nMaxSpareServers 99\n",
           "event": "ThreadsPerChild {0}\nServerLimit 1\nMinSpareThreads 1\n"}


@functools.cache
def mod_php() -> Path:
    [library] = programs.unpacked("libapache2-mod-php").glob("usr/lib/apache2/modules/*.so")
    return Path(shutil.copy(library, programs.copies()))


@functools.cache
def sanitizer() -> dict[str, str]:
    """A module that was built with ASan needs that library to be loaded before Apache."""
    needed = subprocess.run(["ldd", programs.built("mod_stintd.so")], capture_output=True,
                            text=True, check=True).stdout
    found = re.search(r"=> (\S*libasan\S*)", needed)
    # Apache frees little before it exits.
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    return {"LD_PRELOAD": found[1], "ASAN_OPTIONS": options} if found else {}


def apache(site: Site, config: str = ON, *, mpm: str = "prefork", workers: int = 4,
           modules: Iterable[str] = (), wrapper: Sequence[object] = (), php_ini: str = "",
           **options: Any) -> WebServer:
    """Under prefork, it runs *.php in mod_php. `wrapper` is a command that starts Apache."""
    site.folder("html")
    site.folder("cgi-bin")
    home, address = site.home("apache"), site.port()
    config = site.localize(config.replace("{address}", address))
    usual = f"TypesConfig /dev/null\n{WORKERS[mpm].format(workers)}MaxRequestWorkers {workers}\n"
    if mpm == "prefork":
        # Not the system's extensions: PHP loads them in a way that ASan refuses.
        (home / "php.ini").write_text(php_ini)
        usual += f"LoadModule php_module {mod_php()}\nPHPIniDir {home}\n{PHP}"
    plain = webservers.apache(home, address, usual + config,
                              [*MODULES, "cgi" if mpm == "prefork" else "cgid", *modules])
    conf = home / "apache.conf"
    conf.write_text(conf.read_text().replace("mpm_event", f"mpm_{mpm}"))
    env = {"PHP_INI_SCAN_DIR": "", **sanitizer()}
    command = [*wrapper, "env", *(f"{name}={value}" for name, value in env.items()), *plain.command]
    return site.start(WebServer(command, address, plain.log.path, **options))


class Gate:
    """cgi-bin/held, a program that does not answer until the scenario opens the gate."""

    def __init__(self, site: Site) -> None:
        self._open, self._entered = site.path / "open", site.write("entered", b"")
        site.cgi("held", f"""
            echo $PPID >> {self._entered}
            while [ ! -e {self._open} ] && [ -e {self._entered} ]; do sleep 0.02; done
            printf 'Content-Type: text/plain\\n\\nheld\\n'
            """)
        site.callback(self._entered.unlink)

    def wait_for(self, count: int) -> int:
        """Waits until that many have entered, and returns the pid that started the last."""
        wait_until(lambda: len(self._entered.read_text().split()) >= count, "the program to start")
        return int(self._entered.read_text().split()[count - 1])

    def open(self) -> None:
        self._open.touch()


@contextlib.contextmanager
def begun(web: WebServer, text: str, addr: str = "127.0.0.1") -> Iterator[socket.socket]:
    """Sends the start of a request, and reads nothing."""
    host, _, port = web.address.rpartition(":")
    with socket.socket() as client:
        client.settimeout(DEADLINE)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.bind((addr, 0))
        client.connect((host, int(port)))
        client.sendall(text.encode())
        yield client


def metric(page: Response, name: str) -> int:
    [value] = re.findall(rf"(?m)^stintd_{re.escape(name)} (\d+)$", page.text)
    return int(value)
