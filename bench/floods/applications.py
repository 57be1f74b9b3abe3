"""The two sites that are flooded, and what stands before them."""
import abc
import base64
import gzip
import hashlib
import os
import random
from collections.abc import Iterator
from pathlib import Path

from harness import Site, account, applications, manual, module, process, programs, setups
from harness.webservers import WebServer

from .cookies import SECRET

WORKERS = 64
FILES, LINES = 100, 300
WIKI_PAGES, REVISIONS, SECTIONS = 20, 10, 40
FIRST_REVISION = 1_600_000_000
GIT = "cgit, gitweb and git over HTTP"
TOP = "/cgit/r.git"
WIKI = "/dokuwiki/doku.php"
WELCOME = "127.0.0.9"

# The secret lets the benchmark make old cookies. The rest is for the member and the search engine.
SHIELD = f"""
[stintd]
secret = {SECRET}
[shield]
login_cookie = DW*
welcome = {WELCOME}
"""
# Unlike the shield, it is told which pages are costly.
HAPROXY = """
global
    maxconn 4000
    nbthread 1
defaults
    mode http
    timeout connect 5s
    timeout client 30s
    timeout server 30s
    timeout queue 2s
frontend site
    bind {address}
    use_backend costly if {{ url_reg {costly} }}
    default_backend cheap
backend costly
    server apache {server} maxconn {cap}
backend cheap
    server apache {server}
"""
# A crowd of blames takes much memory, so Apache gets fewer workers than its usual 150.
APACHE = f"""
ServerLimit 1
ThreadLimit {WORKERS}
ThreadsPerChild {WORKERS}
MaxRequestWorkers {WORKERS}
ScriptAlias /cgit /usr/lib/cgit/cgit.cgi
ScriptAlias /git /usr/lib/git-core/git-http-backend
<Directory /usr/lib>
    Require all granted
</Directory>
SetEnv CGIT_CONFIG /etc/cgitrc
SetEnv GIT_PROJECT_ROOT /srv/git
SetEnv GIT_HTTP_EXPORT_ALL 1
"""
PASSWORDS = """
<If "-n req('Authorization')">
    AuthType Basic
    AuthName members
    AuthUserFile {}
    Require valid-user
</If>
"""


class Application(abc.ABC):
    name: str
    cheap: list[str]
    feed: str
    waits: str  # a page that only waits, for a second
    costly_pattern: str
    clones = False

    @abc.abstractmethod
    def costly(self, chance: random.Random) -> str:
        """A page that is worked out afresh."""

    @abc.abstractmethod
    def serve(self, site: Site, shielded: bool) -> WebServer:
        """Starts Apache, and stintd as the manual sets it up."""

    @abc.abstractmethod
    def log_in(self, web: WebServer) -> dict[str, str]:
        """The headers of a member."""

    def behind_haproxy(self, site: Site, web: WebServer, cap: int) -> str:
        program = site.write(
            "haproxy", (programs.unpacked("haproxy") / "usr/sbin/haproxy").read_bytes(), 0o755)
        address = site.port()
        config = site.write("haproxy.cfg", HAPROXY.format(address=address, server=web.address,
                                                          costly=self.costly_pattern, cap=cap))
        site.start(process.Server([program, "-db", "-f", config], address,
                                  site.path / "haproxy.log"))
        return address


def history(commits: int) -> Iterator[str]:
    """For git fast-import. Each commit changes lines of some file, and every fifth of f0.txt."""
    chance = random.Random(1)
    words = [f"{chance.getrandbits(24):x}" for _ in range(2000)]

    def line() -> str:
        return " ".join(chance.choices(words, k=8)) + "\n"

    files = [[line() for _ in range(LINES)] for _ in range(FILES)]
    for n in range(commits):
        yield (f"commit refs/heads/main\ncommitter A <a@example.org> {1_500_000_000 + n * 3600} "
               f"+0000\ndata <<.\nChange {n}\n.\n")
        for number in range(FILES) if n == 0 else [chance.randrange(FILES) if n % 5 else 0]:
            files[number][chance.randrange(LINES)] = line()
            yield f"M 644 inline f{number}.txt\ndata <<.\n{''.join(files[number])}.\n"


def make_repository(site: Site, commits: int) -> list[str]:
    """Returns the commits, the newest first."""
    def git(*arguments: str, text: str = "") -> str:
        return str(process.run("git", "-C", site.folder("git/r.git"), *arguments, input=text,
                               check=True, timeout=600).stdout)

    git("init", "--bare", "-b", "main")
    git("fast-import", text="".join(history(commits)))
    git("repack", "-adf")
    return git("rev-list", "main").split()


class Cgit(Application):
    """stintd runs cgit and git-http-backend for Apache."""
    name = "cgit"
    cheap = ["/cgit/", *(f"{TOP}/{page}" for page in ["", "log/", "refs/", "tree/", "tree/f7.txt"])]
    feed = f"{TOP}/atom/"
    waits = "/cgi-bin/waits"
    costly_pattern = "/(blame|diff|snapshot)/"
    clones = True

    def __init__(self, home: Site, commits: int) -> None:
        self.commits = make_repository(home, commits)
        self.repositories = home.path / "git"

    def costly(self, chance: random.Random) -> str:
        new, old = chance.sample(self.commits, 2)
        return chance.choice([f"{TOP}/blame/f0.txt?id={new}", f"{TOP}/diff/?id={new}&id2={old}",
                              f"{TOP}/snapshot/r-{new}.tar.gz"])

    def serve(self, site: Site, shielded: bool) -> WebServer:
        (site.path / "git").symlink_to(self.repositories)
        site.write("cgitrc", f"virtual-root=/cgit/\nenable-blame=1\nsnapshots=tar.gz\n"
                             f"scan-path={self.repositories}")
        waits = site.cgi("waits", "sleep 1; echo Content-Type: text/plain; echo")
        digest = base64.b64encode(hashlib.sha1(setups.PASSWORD.encode()).digest()).decode()
        config = APACHE + PASSWORDS.format(site.write("users", f"{setups.USER}:{{SHA}}{digest}"))
        if not shielded:
            return site.apache(config, ["cgid"])
        gateway = site.stintd(f"{SHIELD}[handler waits]\nmount = {self.waits}\ncgi = {waits}\n"
                              + manual.block("apache", GIT, "ini"))
        return site.apache(config + manual.block("apache", GIT) + f"""
            <Location {self.waits}>
                SetHandler "proxy:unix:{gateway.address}|fcgi://waits"
            </Location>""")

    def log_in(self, web: WebServer) -> dict[str, str]:
        pair = f"{setups.USER}:{setups.PASSWORD}".encode()
        return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}


class Wiki(Application):
    """DokuWiki runs in mod_php, and mod_stintd asks for verdicts."""
    name = "DokuWiki"
    cheap = [WIKI, *(f"{WIKI}?id={page}" for page in ["start", "about", "news", "help"])]
    feed = "/dokuwiki/feed.php"
    waits = "/waits.php"
    costly_pattern = "rev="

    def __init__(self, home: Site) -> None:
        applications.dokuwiki(home)
        self.top = home.path / "html/dokuwiki"
        chance = random.Random(1)
        for page in "start", "about", "news", "help":
            self.write_page(page, [self.section(chance)])
        for number in range(WIKI_PAGES):
            sections = [self.section(chance) for _ in range(SECTIONS)]
            texts = []
            for _ in range(REVISIONS):
                sections[chance.randrange(SECTIONS)] = self.section(chance)
                texts.append("".join(sections))
            self.write_page(f"manual{number}", texts)
        for path in (self.top / "data").rglob("*"):
            account.hand_over(path)

    @staticmethod
    def section(chance: random.Random) -> str:
        def words(count: int) -> str:
            return " ".join(f"{chance.getrandbits(24):x}" for _ in range(count))

        return f"===== {words(2)} =====\n\n" + "".join(
            f"  * {words(6)} **{words(2)}** [[{words(1)}]] //{words(2)}//\n" for _ in range(15))

    def write_page(self, page: str, texts: list[str]) -> None:
        data, changes = self.top / "data", ""
        for number, text in enumerate(texts):
            when = FIRST_REVISION + number * 3600
            (data / f"attic/{page}.{when}.txt.gz").write_bytes(gzip.compress(text.encode()))
            changes += f"{when}\t127.0.0.1\t{'E' if number else 'C'}\t{page}\t\t\t\t0\n"
        current: Path = data / f"pages/{page}.txt"
        current.write_text(texts[-1])
        os.utime(current, (when, when))
        (data / f"meta/{page}.changes").write_text(changes)
        with (data / "meta/_dokuwiki.changes").open("a") as recent:
            recent.write(changes.splitlines(keepends=True)[-1])

    def costly(self, chance: random.Random) -> str:
        page = f"{WIKI}?id=manual{chance.randrange(WIKI_PAGES)}"
        revision = FIRST_REVISION + chance.randrange(REVISIONS - 1) * 3600
        return f"{page}&rev={revision}" + chance.choice(["", "&do=diff", "&do=export_xhtml"])

    def serve(self, site: Site, shielded: bool) -> WebServer:
        (site.folder("html") / "dokuwiki").symlink_to(self.top)
        site.write("html/waits.php", "<?php sleep(1);")
        extensions = "".join(f"extension={name}\n" for name in ["ctype", "mbstring", "xml"])
        site.write("apache/php.ini", f"zend_extension=opcache\n{extensions}"
                                     f"session.save_path={site.folder('sessions')}\n")
        if shielded:
            site.stintd(SHIELD)
        return module.apache(site, module.ON * shielded, workers=WORKERS)

    def log_in(self, web: WebServer) -> dict[str, str]:
        answer = web.post(WIKI, f"do=login&u={setups.USER}&p={setups.PASSWORD}".encode(),
                          headers={"Content-Type": "application/x-www-form-urlencoded",
                                   "Host": "example.org"})
        [login] = [line for line in answer.headers.get_all("Set-Cookie") if line.startswith("DW")]
        return {"Cookie": login.partition(";")[0]}
