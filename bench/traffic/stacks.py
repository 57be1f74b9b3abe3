"""The set-ups that are compared. Each has its own web server, php-fpm and Redis."""
import contextlib
import fcntl
import hashlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Site, process, programs, sockets, wait_until, webservers
from harness.redis_server import Redis
from harness.webservers import WebServer

from .load import Stack

HERE = Path(__file__).parent
WORKERS = 8
KEPT = f"keepalive = {WORKERS}"
AMPLE = 1000000000
MIB = 1 << 20
STATE = "[stintd]\nstate = state\n"
BROWSER_ACCEPTS = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
BARE_SCRIPT = ("local used = redis.call('INCR', KEYS[1]) "
               "redis.call('EXPIRE', KEYS[1], ARGV[1], 'NX') return used")
PAGES = {
    "page": 'echo "hello\\n";',
    "download": f'echo str_repeat("x", {MIB});',
    "upload": f'if (strlen(file_get_contents("php://input")) != {MIB}) http_response_code(400);',
    "slow": 'file_put_contents("../asleep", "z", FILE_APPEND);'
            '$lock = fopen("../lock", "r"); flock($lock, LOCK_SH);',
}
# Rates that no client of the benchmark reaches, and the command with which each is charged.
ALGORITHMS = {"fixed-window": (f"{AMPLE}/hour", "incrby"), "sliding-log": ("10000/min", "zadd"),
              "sliding-counter": (f"{AMPLE}/hour", "set"), "token-bucket": ("10000/min", "set"),
              "leaky-bucket": ("1000/s", "set")}


def php(site: Site, *settings: str) -> str:
    for name, code in PAGES.items():
        site.write(f"html/{name}.php", f"<?php {code}")
    server = webservers.php_fpm(site.home("php-fpm"), site.address("php-fpm"), WORKERS, False)
    for setting in "zend_extension=opcache", "opcache.file_update_protection=0", *settings:
        server.command += ["-d", setting]
    return site.start(server).address


def web_server(site: Site, name: str, socket: str, upstream: str = "", location: str = "",
               http: str = "") -> WebServer:
    """Sends every page to the FastCGI server at `socket`. The rest is for nginx."""
    if name == "lighttpd":
        return site.lighttpd(f"""
            server.modules += ("mod_fastcgi")
            fastcgi.server = ("" => (("socket" => "{socket}")))""")
    if name == "Apache":
        return apache(site, f'SetHandler "proxy:unix:{socket}|fcgi://pages"')
    modules = [f"load_module /usr/lib/nginx/modules/{module}.so;"
               for module in ["ndk_http_module", "ngx_http_lua_module"] if "lua" in http]
    server = webservers.nginx(site.home("nginx"), site.port(), f"""
        location / {{
            include fastcgi_params;
            fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
            fastcgi_keep_conn {"on" if upstream else "off"};
            fastcgi_pass pages;
            {location}
        }}""", f"upstream pages {{ server unix:{socket}; {upstream} }} {http}")
    server.command += ["-g", " ".join(modules)] if modules else []
    return site.start(server)


def apache(site: Site, handler: str, extra: str = "", *modules: str) -> WebServer:
    return site.apache(f"""
        MaxKeepAliveRequests 0
        ThreadLimit 128
        ThreadsPerChild 128
        MaxRequestWorkers 256
        MaxSpareThreads 256
        {extra}
        <Files *.php>
            {handler}
        </Files>""", modules)


def policy(handler: str, rate: str = f"{AMPLE}/hour", limit: str = "") -> str:
    return f"[handler pages]\n{handler}\n[limit clients]\nper = key\nrate = {rate}\n{limit}\n"


def behind(site: Site, server: str, text: str, redis: Redis | None) -> Stack:
    gateway = site.stintd(text, redis)
    return Stack(web_server(site, server, gateway.address, "keepalive 64;"), gateway, redis)


def direct(site: Site, server: str, upstream: str = "") -> Stack:
    return Stack(web_server(site, server, php(site), upstream))


def stintd(site: Site, server: str, handler: str = KEPT, algorithm: str = "fixed-window",
           quota: int = 0, memory: bool = False, state: bool = False) -> Stack:
    rate, charge = ALGORITHMS[algorithm]
    text = policy(f"fastcgi = {php(site)}\n{handler}", f"{quota}/hour" if quota else rate,
                  f"algorithm = {algorithm}")
    stack = behind(site, server, text + STATE * state,
                   None if memory or state else site.redis(tcp=True))
    stack.charge = charge
    return stack


def redis_keys(site: Site, flood: bool = False) -> Stack:
    """100,000 keys in Redis, checked at the door. With `flood`, clients send others."""
    redis, name = site.redis(tcp=True), "real" if flood else "key"
    redis.client.hset("ratelimit:{keys}:v1:digests", mapping={
        hashlib.sha256(f"{name}-{n}".encode()).hexdigest(): f"0 customer-{n}"
        for n in range(100_000)})
    text = "[keys]\nstore = redis\n[block keyless]\nkey = invalid\nstatus = 401\n"
    stack = behind(site, "lighttpd", text + policy(f"fastcgi = {php(site)}\n{KEPT}"), redis)
    if flood:
        stack.status, stack.clients, stack.keys = 401, 100_000, 100_000
    return stack


def flooded(stack: Stack) -> Stack:
    stack.status, stack.clients = 429, 1
    return stack


def moving(stack: Stack, page: str) -> Stack:
    stack.path, stack.connections = f"/{page}.php", 4
    stack.upload = MIB if page == "upload" else 0
    return stack


def bare_redis(site: Site) -> tuple[Redis, str]:
    """A Redis that has the peers' script, and the first arguments of their limit()."""
    redis = site.redis(tcp=True)
    return redis, f"{redis.address.split(':')[1]}, '{redis.client.script_load(BARE_SCRIPT)}'"


def nginx_lua(site: Site, upstream: str = "", quota: int = AMPLE) -> Stack:
    redis, arguments = bare_redis(site)
    site.write("limit.lua", (HERE / "limit.lua").read_bytes())
    web = web_server(site, "nginx", php(site), upstream,
                     f"access_by_lua_block {{ require('limit')({arguments}, {quota}) }}",
                     f'lua_package_path "{site.path}/?.lua;;";')
    return Stack(web, redis=redis, charge="incr")


def limit_req(site: Site, rate: str, burst: str = "") -> Stack:
    return Stack(web_server(
        site, "nginx", php(site), "",
        f"limit_req zone=keys {burst}; limit_req_status 429; limit_req_log_level info;",
        f"limit_req_zone $http_x_api_key zone=keys:16m rate={rate};"))


def php_prepend(site: Site) -> Stack:
    redis, arguments = bare_redis(site)
    prepend = site.write("limit.php",
                         (HERE / "limit.php").read_text() + f"limit({arguments}, {AMPLE});")
    socket = php(site, "extension=igbinary", "extension=redis", f"auto_prepend_file={prepend}",
                 "redis.pconnect.echo_check_liveness=0")
    return Stack(web_server(site, "lighttpd", socket), redis=redis, charge="incr")


def tiny_cgi(site: Site, limited: bool, keys: int = 0) -> Stack:
    """`keys` in a key file make the daemon large, which must not slow the start of a program."""
    program = site.folder("html") / "tiny.cgi"
    subprocess.run(["cc", "-O2", "-o", program, HERE / "tiny.c"], check=True)
    if limited:
        site.write("keys", "".join(f"key-{n} customer-{n}\n" for n in range(keys)).encode())
        text = policy(f"cgi = {program}\nprocesses = 256") + "[keys]\nfile = keys\n" * (keys > 0)
        stack = behind(site, "lighttpd", text, site.redis(tcp=True))
    else:
        fcgiwrap = site.write(
            "fcgiwrap", (programs.unpacked("fcgiwrap") / "usr/sbin/fcgiwrap").read_bytes(), 0o755)
        socket = site.address("fcgiwrap")
        site.start(process.Server([fcgiwrap, "-c", WORKERS, "-s", f"unix:{socket}"], socket,
                                  site.path / "fcgiwrap.log"))
        stack = Stack(web_server(site, "lighttpd", socket))
    stack.path = "/tiny.cgi"
    return stack


def stint_fcgi(site: Site, resident: bool, state: bool = False) -> Stack:
    redis = None if state else site.redis(tcp=True)
    ini = site.ini(policy(f"fastcgi = {php(site)}") + STATE * state, redis)
    program = programs.built("stint.fcgi")
    if resident:
        web = apache(site, f"SetHandler fcgid-script\nFcgidWrapper {program}\nOptions +ExecCGI",
                     f"FcgidInitialEnv STINTD_CONFIG {ini}\nFcgidSpawnScoreUpLimit 1000", "fcgid")
    else:
        web = apache(site, "SetHandler stintd", f"""
            ScriptAlias /stint.fcgi {program}
            Action stintd /stint.fcgi
            SetEnv STINTD_CONFIG {ini}
            <Directory {program.parent}>
                Require all granted
            </Directory>""", "actions", "cgid")
    return Stack(web, redis=redis)


def crowded(site: Site, clients: int) -> Stack:
    """100 limits, and a key for every ten clients, whose counters are all in Redis already."""
    keys, redis = clients // 10, site.redis(tcp=True)
    site.write("keys", "".join(f"key-{n} customer-{n}\n" for n in range(keys)).encode())
    others = "".join(f"[limit other-{n}]\npath = /area-{n}/*\nrate = 9/min\n" for n in range(99))
    stack = behind(site, "lighttpd", f"""
[stintd]
trusted_proxies = 127.0.0.1
[keys]
file = keys
{others}
[handler pages]
fastcgi = {php(site)}
{KEPT}
[limit clients]
path = /*.php
per = key ip
rate = {AMPLE}/day""", redis)
    for first in range(0, clients, keys):
        redis.client.eval("""for n = ARGV[1] + 0, ARGV[1] + ARGV[2] - 1 do
            redis.call('SET', string.format(
                'ratelimit:fixed-window:clients:86400000:{key=customer-%d,ip=10.%d.%d.%d}',
                n % ARGV[2], n / 65536, n / 256 % 256, n % 256), 1, 'EX', 86400) end""",
                          0, first, keys)

    @contextlib.contextmanager
    def known_clients_only() -> Iterator[None]:
        yield
        # The one more is the key of the gateway's probe.
        assert redis.client.dbsize() <= clients + 1, "the counters are not those of these clients"

    stack.clients, stack.keys, stack.during = clients, keys, known_clients_only
    return stack


@contextlib.contextmanager
def asleep(site: Site, stack: Stack) -> Iterator[None]:
    """Holds every php-fpm worker in a slow page, with as many requests waiting behind them."""
    marks = site.write("asleep", b"")
    with contextlib.ExitStack() as held:
        visitors = [held.enter_context(sockets.connect(stack.web.address))
                    for _ in range(2 * WORKERS)]
        with site.write("lock", b"").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for number, visitor in enumerate(visitors):
                visitor.sendall(b"GET /slow.php HTTP/1.0\r\nX-API-Key: slow-%d\r\n\r\n" % number)
            wait_until(lambda: marks.stat().st_size == WORKERS, "the workers to fall asleep")
            yield
            assert marks.stat().st_size == WORKERS, "a worker woke up"
        assert all(b" 200 " in visitor.recv(100) for visitor in visitors)


def flooded_while_asleep(site: Site) -> Stack:
    stack = flooded(stintd(site, "lighttpd", quota=1000))
    stack.during = lambda: asleep(site, stack)
    return stack


def shielded(site: Site) -> Stack:
    """What the shield costs a site that copes."""
    text = policy(f"fastcgi = {php(site)}\n{KEPT}") + "[shield]\n"
    return behind(site, "lighttpd", text, site.redis(tcp=True))


def overloaded(site: Site) -> Stack:
    """The shield's only slot is held for the whole run, so new visitors get its page."""
    @contextlib.contextmanager
    def locked() -> Iterator[None]:
        with site.write("lock", b"").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    gateway = site.stintd(policy(f"fastcgi = {php(site)}") + "[shield]\nrunning = 1\n",
                          redis := site.redis(tcp=True))
    web = web_server(site, "nginx", gateway.address, "keepalive 64;",
                     f'fastcgi_param HTTP_ACCEPT "{BROWSER_ACCEPTS}";')
    return Stack(web, gateway, redis, "/slow.php", 429, has_quota=False, during=locked)


def resident_mb(site: Site, requests: int) -> tuple[float, float]:
    """The daemon's size after one request, and at its largest with that many inside php-fpm."""
    gateway = site.stintd(policy(f"fastcgi = {php(site)}"), redis := site.redis(tcp=True))
    page = {"SCRIPT_FILENAME": str(site.path / "html/slow.php")}
    with site.write("lock", b"").open() as lock:
        assert gateway.get(**page).status == 200
        idle = gateway.peak_resident_kb()
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = [gateway.begin(HTTP_X_API_KEY=f"key-{n}", **page) for n in range(requests)]
        wait_until(lambda: redis.calls("incrby") > requests, "all to be admitted")
    assert all(connection.read_answer().status == 200 for connection in waiting)
    return idle / 1000, gateway.peak_resident_kb() / 1000
