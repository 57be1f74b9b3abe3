"""Set-ups with mod_php under the prefork MPM, where the limiter is a module of Apache."""
import contextlib
from collections.abc import Iterator

from harness import Site, module, programs

from .load import Stack
from .stacks import AMPLE, PAGES

# Each of wrk's connections keeps a process.
WORKERS = 72
PHP_INI = "zend_extension=opcache\nopcache.file_update_protection=0\n"


def mod_php(site: Site, config: str = "") -> Stack:
    site.write("html/page.php", f"<?php {PAGES['page']}")
    return Stack(module.apache(site, f"MaxKeepAliveRequests 0\n{config}", workers=WORKERS,
                               php_ini=PHP_INI))


def mod_stintd(site: Site, limit: str = "", in_redis: bool = False) -> Stack:
    redis = site.redis(tcp=True) if in_redis else None
    gateway = site.stintd(f"[limit clients]\nper = key\nrate = {AMPLE}/hour\n{limit}", redis)
    stack = mod_php(site, module.ON)

    @contextlib.contextmanager
    def every_request_asked() -> Iterator[None]:
        yield
        assert stack.web.get(stack.path).headers["X-RateLimit-Limit"] == str(AMPLE)
        assert not stack.web.log.lines("gives no verdict"), stack.web.log.text

    stack.gateway, stack.redis, stack.during = gateway, redis, every_request_asked
    return stack


def mod_evasive(site: Site) -> Stack:
    """It counts addresses, in each process apart."""
    built = programs.unpacked("libapache2-mod-evasive") / "usr/lib/apache2/modules/mod_evasive20.so"
    return mod_php(site, f"""
        LoadModule evasive20_module {site.write("mod_evasive20.so", built.read_bytes())}
        DOSPageCount {AMPLE}
        DOSSiteCount {AMPLE}""")
