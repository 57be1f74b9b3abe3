"""cgit, gitweb and git-http-backend, through stintd and without it, behind Apache and lighttpd."""
import random
import re

import pytest

from harness import Site, manual, process, setups

pytestmark = [pytest.mark.once, pytest.mark.long]

HEADING = "cgit, gitweb and git over HTTP"

LIMITS = """
[limit pages]
path = /cgit/* /gitweb*
ip = 127.0.1.0/24
rate = 2/hour
[limit clones]
path = /git/*
header = X-Limited
rate = 4/hour
"""

PROGRAMS = {"/cgit": "/usr/lib/cgit/cgit.cgi", "/gitweb": "/usr/share/gitweb/gitweb.cgi",
            "/git": "/usr/lib/git-core/git-http-backend"}
ENV = {"CGIT_CONFIG": "/etc/cgitrc", "GITWEB_CONFIG": "/etc/gitweb.conf",
       "GIT_PROJECT_ROOT": "/srv/git", "GIT_HTTP_EXPORT_ALL": "1"}


def apache_configs():
    """The site as it was, and as the manual changes it."""
    kept = "".join(f"ScriptAlias {url} {program}\n<Directory {program.rpartition('/')[0]}>\n"
                   "Require all granted\n</Directory>\n" for url, program in PROGRAMS.items())
    return (kept + "".join(f"SetEnv {name} {value}\n" for name, value in ENV.items()),
            kept + manual.block("apache", HEADING))


def lighttpd_configs():
    def table(pairs):
        return "(" + ", ".join(f'"{name}" => "{value}"' for name, value in pairs.items()) + ")\n"

    kept = "alias.url = " + table(PROGRAMS)
    return (kept + 'server.modules += ("mod_setenv", "mod_cgi")\ncgi.assign = ("" => "")\n'
            + "setenv.set-environment = " + table(ENV),
            kept + manual.block("lighttpd", "The daemon") + manual.block("lighttpd", HEADING))


class Forge:
    """A repository, served by two web servers of one kind: `direct`, and `gated` by stintd."""

    def __init__(self, site, server):
        self.site = site
        self.git("init", "-q", "-b", "main", "work")
        for text in "first", "second":
            self.commit("work", "notes.txt", text.encode())
        for name in "public", "private":
            self.git("clone", "-q", "--bare", "work", f"git/{name}.git")
        site.write("cgitrc", f"virtual-root=/cgit/\nenable-blame=1\nsnapshots=tar.gz\n"
                             f"scan-path={site.path}/git")
        site.write("gitweb.conf", f"$projectroot = '{site.path}/git';\n"
                                  "$feature{'blame'}{'default'} = [1];")
        site.stintd(manual.block("apache", HEADING, "ini") + LIMITS, site.redis())
        configs = apache_configs() if server == "apache" else lighttpd_configs()
        self.direct, self.gated = (setups.web_server(site, server, each) for each in configs)

    def git(self, *arguments, check=True):
        date = "2020-01-01T00:00:00Z"
        done = process.run("git", "-c", "user.name=Tester", "-c", "user.email=tester@example.org",
                           *arguments, cwd=self.site.path,
                           env={"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0",
                                "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date})
        assert not check or done.returncode == 0, done.stderr
        return done

    def commit(self, folder, name, content):
        self.site.write(f"{folder}/{name}", content)
        self.git("-C", folder, "add", name)
        self.git("-C", folder, "commit", "-qm", f"Change {name}")

    def revision(self, folder, name="HEAD"):
        return self.git("-C", folder, "rev-parse", name).stdout


@pytest.fixture(scope="module", params=["apache", "lighttpd"])
def forge(request):
    with Site() as site:
        yield Forge(site, request.param)


def comparable(response):
    """Status, type and body, less what cgit takes from the clock."""
    body = re.sub(rb"at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d|<span class='age-.*?</span>", b"",
                  response.body)
    return response.status, response.headers["Content-Type"], body


@pytest.mark.parametrize("target, status, mark", [
    ("/cgit/", 200, b"public.git"),
    ("/cgit/public.git/log/", 200, b"Change notes.txt"),
    ("/cgit/public.git/blame/notes.txt", 200, b"second"),
    ("/cgit/public.git/snapshot/public-main.tar.gz", 200, b"\x1f\x8b"),
    ("/cgit/?url=public.git/diff/", 200, b"+second"),
    ("/cgit/public.git/tree/absent", 404, b"not found"),
    ("/gitweb", 200, b"public.git"),
    ("/gitweb?p=public.git;a=blame;f=notes.txt", 200, b"second"),
    ("/gitweb/public.git/shortlog", 200, b"Change notes.txt"),
    ("/gitweb?p=absent.git", 404, b"No such project"),
])
def test_a_page_is_the_same_as_without_stintd(forge, target, status, mark):
    direct, gated = (web.get(target, headers={"Host": "example.org"})
                     for web in [forge.direct, forge.gated])
    assert direct.status == status and mark in direct.body
    assert comparable(gated) == comparable(direct)


@pytest.mark.parametrize("target, addr", [("/cgit/public.git/", "127.0.1.1"),
                                          ("/gitweb?p=public.git", "127.0.1.2")])
def test_a_page_gets_429_past_the_limit(forge, target, addr):
    assert forge.gated.statuses(3, target, addr=addr) == [200, 200, 429]


@pytest.mark.parametrize("way", ["direct", "gated"])
def test_clone_and_push_5_mb_with_the_sites_password(forge, way):
    address = getattr(forge, way).address
    assert forge.git("clone", f"http://{address}/git/private.git", way, check=False).returncode
    forge.git("clone", f"http://{setups.USER}:{setups.PASSWORD}@{address}/git/private.git", way)
    assert forge.revision(way) == forge.revision("work")
    forge.commit(way, "large.bin", random.Random(way).randbytes(5_000_000))
    forge.git("-C", way, "push", "origin", f"HEAD:refs/heads/{way}")
    assert forge.revision("git/private.git", way) == forge.revision(way)


def test_git_shows_the_refusal_of_a_clone_past_the_limit(forge):
    def clone(folder):
        return forge.git("-c", "http.extraHeader=X-Limited: yes", "clone",
                         f"{forge.gated.url}/git/public.git", folder, check=False)

    assert clone("one").returncode == 0
    assert clone("two").returncode != 0
    assert re.search(r"(?s)remote: .*clones.*429", clone("three").stderr)
