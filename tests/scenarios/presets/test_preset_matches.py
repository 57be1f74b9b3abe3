"""Which requests each [match] of the presets takes. test_preset_spellings.py shows that the real
applications read their spellings the same way."""
import pytest

from harness import applications, programs
from harness.rules import HANDLER

INDEX = {"SCRIPT_NAME": "/index.php"}
POST = {"method": "POST"}


def rows(match, holds, *targets, **options):
    """`options` are those of gateways.variables(), and `method`."""
    return [pytest.param(match, holds, target, options, id=f"{match} {holds} {target}")
            for target in targets]


CASES = [
    *rows("cgit-costly", True, "/cgit/r.git/blame/f", "/cgit?url=r.git/blame/f",
          "/cgit?r=r.git&p=snapshot", "/cgit/r.git/log/?qt=grep&q=a"),
    *rows("cgit-costly", False, "/cgit/", "/cgit/r.git/log/", "/cgit/r.git/tree/f"),
    *rows("cgit-costly", True, "/cgit?url&r/snapshot/r-HEAD.tar.gz", "/cgit?r=r&p&blame&path=f",
          "/cgit?url=r/tree/f&p=log", "/cgit?url=r/tree/f&%75rl=r/atom", "/cgit?url=r/log&q=a"),
    *rows("cgit-costly", False, "/cgit/r/atom/", "/cgit?url=r/atom/", "/cgit?r=r&p=atom",
          "/cgit?url=r/log/&h=main", "/cgit?url=r/tree/commit.c"),

    *rows("gitweb-costly", True, "/gitweb?p=r.git;a=atom;f=f", "/gitweb/r.git/rss/main:f"),
    *rows("gitweb-costly", False, "/gitweb?p=r.git;a=atom", "/gitweb/r.git/rss/main"),
    *rows("gitweb-costly", True, "/gitweb", method="PUT"),
    *rows("gitweb-costly", True, "/gitweb?p%3Dr.git+a%3dblame", method="OPTIONS"),
    *rows("gitweb-costly", False, "/gitweb?p=r.git;a=blob;f=a%3Db"),
    *rows("gitweb-costly", True, "/gitweb?p=r.git;a=blame", "/gitweb/r.git/old..main:/f"),
    *rows("gitweb-costly", True, "/gitweb", **POST),
    *rows("gitweb-costly", False, "/gitweb", "/gitweb?p=r.git;a=shortlog"),

    *rows("git-http-fetch", False, "/git/r.git/info/refs?service=git-upload-pack"),
    *rows("git-http-fetch", True, "/git/r.git/git-upload-pack", CONTENT_LENGTH="99", **POST),
    *rows("git-http-push", True, "/git/r.git/git-receive-pack", **POST),
    *rows("git-http-login", True, "/git/r.git/info/refs", HTTP_AUTHORIZATION="Basic YTpi"),
    *rows("git-http-login", False, "/git/r.git/info/refs"),

    *rows("dokuwiki-costly", True, "/doku.php?do=search", "/doku.php?idx=wiki", "/feed.php",
          "/doku.php?purge=true", "/lib/exe/css.php?purge"),
    *rows("dokuwiki-costly", False, "/doku.php?id=a", "/doku.php?do=show", "/lib/exe/fetch.php"),
    *rows("dokuwiki-login", True, "/doku.php?u=a&p=b", "/feed.php?u=a&p=b"),
    *rows("dokuwiki-login", False, "/doku.php", HTTP_AUTHORIZATION="Basic YTpi", REMOTE_USER="a"),

    *rows("mediawiki-costly", True, "/index.php?action=history", "/wiki/Special:Search", **INDEX),
    *rows("mediawiki-costly", False, "/index.php?action=raw", "/wiki/Special_relativity", **INDEX),
    *rows("mediawiki-costly", True, "/w/thumb.php?f=A.png&w=99", "/w/thumb_handler.php/a"),
    *rows("mediawiki-api", True, "/w/api.php", "/w/rest.php/v1/search/page"),

    *rows("wordpress-costly", True, "/?s=a", "/index.php?%73=a", "/?+s=a", "/page/2/?s=a",
          "/search/a/", "/search/a/feed/", "/index.php/search/a", "/wp-json/wp/v2/posts?search=a",
          "/wp-json/wp/v2/search", "/?rest_route=/wp/v2/search", **INDEX),
    *rows("wordpress-costly", True, "/", **POST, **INDEX),
    *rows("wordpress-costly", False, "/", "/?p=1", "/2020/01/research/", "/feed/", **INDEX),
    *rows("wordpress-costly", True, "/search/a/../../b", **INDEX),
    *rows("wordpress-costly", True, "/wp-json/wp/v2/posts", CONTENT_LENGTH="14", **INDEX),
    *rows("wordpress-costly", False, "/wp-json/wp/v2/posts", CONTENT_LENGTH="0", **INDEX),
    *rows("wordpress-costly", True, "/wp-signup.php?s=x", "/wp-activate.php?s=x",
          "/wp-trackback.php?s=x", "/wp-blog-header.php?s=x"),
    *rows("wordpress-costly", False, "/wp-login.php"),
    *rows("wordpress-costly", False, "/wp-admin/admin-ajax.php", **POST),
]


@pytest.fixture(scope="module")
def presets(table, shared_site):
    return table.load(applications.with_limits(shared_site, "") + HANDLER)


@pytest.mark.parametrize("match, holds, target, options", CASES)
def test_whether_a_match_holds(presets, match, holds, target, options):
    assert any(f"[match {match}]" in path.read_text()
               for path in (programs.SOURCE / "etc/presets").iterdir())
    assert (match in presets.matches(target, **options)) == holds
