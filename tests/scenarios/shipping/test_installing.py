"""From a source tree to running programs: configure, the demo, and make install."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import account, process, programs, sockets
from harness.webservers import WebServer

pytestmark = [pytest.mark.once, pytest.mark.long]

# Only to build quickly. The same sources have just been built with gcc.
QUICK = {"CC": "tcc", "CONFIG_SHELL": "/bin/sh", "enable_dependency_tracking": "no"}


def run(*command, cwd, env=None):
    return process.run(*command, cwd=cwd, env={**QUICK, **(env or {})}, timeout=600)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_source(site, name):
    """The tree as an ordinary user has it after autogen.sh."""
    tree = site.path / name
    shutil.copytree(programs.SOURCE, tree,
                    ignore=shutil.ignore_patterns("build", ".*", "*.o", "config.status"))
    for path in [tree, *tree.rglob("*")]:
        account.hand_over(path)
    return tree


@pytest.fixture(scope="module")
def demo(shared_site):
    """A tree that its user configured in place, and what `demo --once` then printed."""
    tree = copy_of_source(shared_site, "configured")
    succeed("./configure", cwd=tree)
    taken = shared_site.enter_context(sockets.listen(shared_site.port()))
    port = taken.getsockname()[1]
    return tree, port, succeed("./quickstart.sh", "demo", "--once", cwd=tree,
                               env={"DEMO_PORT": str(port), "MARK": str(tree)})


def marked_processes(mark):
    """Those that inherited MARK, or work in a demo's folder that has been removed."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (f"MARK={mark}\0".encode() in (entry / "environ").read_bytes()
                    or re.match(r"/tmp/stintd-demo.*\(deleted\)", os.readlink(entry / "cwd"))):
                found.append((entry / "comm").read_text())
        except OSError:
            pass
    return found


def test_the_demo_shows_a_429_and_leaves_nothing_running(demo):
    tree, taken_port, output = demo
    assert re.findall(r"GET /cgit/ +(\d+)", output) == ["200"] * 5 + ["429"] * 2
    assert int(re.search(r"http://127.0.0.1:(\d+)/", output)[1]) > taken_port
    assert marked_processes(tree) == []
    assert (tree / "config.status").exists()


def test_the_demo_serves_its_links_until_it_is_interrupted(site):
    tree = copy_of_source(site, "tree")
    address = site.port()
    demo = site.start(process.Server(
        [tree / "www/demo/run.sh", programs.built("stintd")], address, site.path / "demo.log",
        {"DEMO_PORT": address.split(":")[1], "MARK": str(tree)},
        # Tests that are started in the background hand on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
    demo.log.wait_for(f"Try http://{address}/")
    web = WebServer([], address, demo.log.path)
    links = re.findall(r'href="(.*?)"', web.get("/").text)
    assert [web.get(link, addr="127.0.0.2").status for link in links] == [200] * 4
    assert web.get("/style/cgit.css").status == 200
    assert demo.descendants() and marked_processes(tree)
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    assert marked_processes(tree) == []


def test_make_install_puts_files_where_the_snippets_and_the_manual_say(demo, site):
    succeed("make", "install", f"DESTDIR={site.path}", cwd=demo[0] / "build/demo")
    texts = [path.read_text() for path in [*(programs.SOURCE / "etc").rglob("*"),
                                           *(programs.SOURCE / "docs").glob("*.md")]
             if path.is_file()]
    named = {path.rstrip(".") for text in texts
             for path in re.findall(r"/(usr/local/[\w./-]*stint[\w./-]*)", text)}
    # The administrator makes the other files in etc/.
    named = {path for path in named if "local/etc/" not in path or path.endswith("stintd.ini")}
    assert "usr/local/libexec/stintd/stint.fcgi" in named
    assert [path for path in named if not (site.path / path).exists()] == []
    assert os.access(site.path / "usr/local/sbin/stintd", os.X_OK)


def make(demo, site, *arguments):
    succeed("make", *arguments, f"DESTDIR={site.path}", cwd=demo[0] / "build/demo")
    return {str(path.relative_to(site.path)) for path in site.path.rglob("*")}


def test_make_install_leaves_nothing_of_etc_out(demo, site):
    make(demo, site, "install")
    shipped, installed = ({path.relative_to(top) for path in top.rglob("*")} for top in [
        programs.SOURCE / "etc", site.path / "usr/local/share/stintd/etc"])
    assert shipped - installed == {Path("completion"), Path("completion/stintctl")}
    assert (site.path / "usr/local/share/bash-completion/completions/stintctl").is_file()


def test_the_installed_manual_links_to_installed_pages_pictures_and_snippets(demo, site):
    make(demo, site, "install")
    manual = site.path / "usr/local/share/doc/stintd"
    texts = "".join(page.read_text() for page in manual.glob("*.md"))
    links = set(re.findall(r"\]\((/[\w./-]+|[\w.-]+|\.\./etc/[\w./-]+)[#)]", texts))
    assert "/usr/local/share/stintd/etc/stintd.ini" in links
    assert [link for link in links
            if not (site.path / link[1:] if link[0] == "/" else manual / link).exists()] == []


def test_installed_files_name_the_chosen_prefix(demo, site):
    make(demo, site, "install", "prefix=/opt/s", "runstatedir=/var/s")
    shipped = [path for path in (site.path / "opt/s/share/stintd").rglob("*") if path.is_file()]
    shipped.append(site.path / "opt/s/etc/stintd/stintd.ini")
    texts = "".join(path.read_text() for path in shipped)
    assert "/opt/s/libexec/stintd/stint.fcgi" in texts and "/var/s/stintd/stintd.sock" in texts
    assert re.findall(r"/usr/local/\S*stint\S*|/run/stintd", texts) == []
    assert os.readlink(site.path / "opt/s/etc/stintd/presets") == "/opt/s/share/stintd/etc/presets"


def test_make_uninstall_leaves_nothing_of_its_own(demo, site):
    make(demo, site, "install")
    assert [name for name in make(demo, site, "uninstall")
            if "stint" in name or not (site.path / name).is_dir()] == []


def test_the_administrator_s_files_outlast_install_and_uninstall(demo, site):
    mine = [site.write(f"usr/local/etc/stintd/{name}", "# mine")
            for name in ["stintd.ini", "presets/cgit.ini"]]
    make(demo, site, "install", "uninstall")
    assert [path.read_text() for path in mine] == ["# mine\n"] * 2


@pytest.mark.parametrize("headers, packages", [
    (["event2/event.h", "hiredis/hiredis.h", "zlib.h"], ["libevent", "libhiredis", "zlib1g"]),
    (["iniparser/iniparser.h", "iniparser.h", "sha256.h", "fcgiapp.h"],
     ["libiniparser", "libmd", "libfcgi"]),
])
def test_configure_names_the_package_of_each_missing_library(demo, site, headers, packages):
    for header in headers:
        site.write(f"include/{header}", "#error not installed")
    done = run(demo[0] / "build/source/configure", f"CPPFLAGS=-I{site.path}/include", cwd=site.path)
    assert done.returncode != 0
    assert re.findall(r"install (\w+)-dev ", done.stderr) == packages


@pytest.mark.parametrize("missing, calls", [
    ("nothing", []),
    ("cgit", ["-q update", "-qy --no-install-recommends install cgit"]),
])
def test_the_demo_installs_only_missing_packages(site, missing, calls):
    for name, text in {"dpkg-query": f'[ "$4" != {missing} ] && echo install ok installed',
                       "sudo": 'exec "$@"', "apt-get": 'echo "apt-get $*"'}.items():
        site.write(f"bin/{name}", f"#!/bin/sh\n{text}", 0o755)
    script = site.write("packages.sh", (programs.SOURCE / "tests/packages.sh").read_bytes(), 0o755)
    done = process.run(script, "demo", env={"PATH": f"{site.path}/bin:/usr/bin:/bin"})
    assert done.returncode == 0
    assert [line[8:] for line in done.stdout.splitlines() if line.startswith("apt-get")] == calls
