"""The presets know each spelling of a costly request, and leave the cheap ones alone.

A row is a request, whether it is costly, and what shows that the real application took it so.
"""
import pytest

from harness import applications, manual
from harness.marking import FORM, Marked, cheap, costly

pytestmark = pytest.mark.once

GIT = "cgit, gitweb and git over HTTP"
# Only in the log of that file does a link lead back to it.
OF_FILE = "/log/f.txt?showmsg=1"
GZIP = "\x1f\x8b"


def forge(site, name):
    applications.forge(site)
    return Marked(site, name, manual.block("apache", GIT, "ini"),
                  manual.block("lighttpd", GIT) + 'alias.url += ("/cgit" => '
                  '"/usr/lib/cgit/cgit.cgi", "/gitweb" => "/usr/share/gitweb/gitweb.cgi")')


def test_cgit(site):
    top = "/cgit/r.git"
    marked = forge(site, "cgit")
    marked.assert_rows([
        *costly("class='blame", f"{top}/blame/f.txt", f"{top}//%62lame/f.txt",
                f"{top}/tree/../blame/f.txt", "/cgit?url=r.git/blame/f.txt",
                "/cgit/?%75rl=/r.git%2Fblame%2Ff.txt", "/cgit?r=r.git&p=blame&path=f.txt",
                "/cgit?r=r.git&p=tree&p=%62lame&path=f.txt", f"{top}/blame?path=f.txt",
                f"{top}/tree/?url=r.git/blame/f.txt", (f"{top}/blame/f.txt", "a=b")),
        *costly(GZIP, f"{top}/snapshot/r-main.tar.gz", "/cgit?url=r.git/snapshot/r-main.tar.gz",
                "/cgit?r=r.git&p=snapshot&path=r-main.tar.gz"),
        *costly("+second", *(spelling.format(page) for page in "diff rawdiff patch commit".split()
                             for spelling in [top + "/{}", top + "/{}/", "/cgit?url=r.git/{}",
                                              "/cgit?r=r.git&p={}"])),
        *costly("the first text", f"{top}/log/?qt=grep&q=first", f"{top}/log?qt=grep&%71=first",
                f"{top}/log/f.txt", f"{top}/log/?path=f.txt", f"{top}/log/?ofs=1",
                "/cgit?url=r.git/log/&qt=grep&q=first", "/cgit?r=r.git&p=log&qt=grep&q=first",
                f"{top}/atom/f.txt"),
        *costly("Commits per author", f"{top}/stats/"),
        *cheap("r.git", "/cgit/", "/cgit/?q=r"),
        *cheap("second", f"{top}/", f"{top}/log/", f"{top}/log/?h=main", f"{top}/refs/",
               f"{top}/atom/?h=main", f"{top}/tree/f.txt", f"{top}/plain/f.txt",
               "/cgit?url=r.git/tree/f.txt"),
        *cheap("class='ls-blob", (f"{top}/tree/", "p=blame&url=r.git/blame/f.txt")),
        *cheap("refs/heads/main", f"{top}/info/refs"),
        *costly(GZIP, "/cgit?url&r.git/snapshot/r-main.tar.gz"),
        *costly("class='blame", "/cgit?r=r.git&p&blame&path=f.txt"),
        *costly(OF_FILE, "/cgit?url=r.git/tree/f.txt&p=log",
                "/cgit?url=r.git/x/f.txt&url=r.git/log"),
        *cheap("<feed", f"{top}/atom/", "/cgit?url=r.git/atom/", "/cgit?r=r.git&p=atom"),
    ])
    marked.assert_spellings(40, ["p=tree", "url=r.git/tree/f.txt", "r=r.git", "url=", "z=1"], {
        "class='blame": [f"{top}/blame/f.txt", "/cgit?url=r.git/blame/f.txt",
                         "/cgit?r=r.git&p=blame&path=f.txt"],
        GZIP: ["/cgit?url=r.git/snapshot/r-main.tar.gz"],
        OF_FILE: [f"{top}/log/?path=f.txt", "/cgit?url=r.git/log/f.txt",
                  "/cgit?r=r.git&p=log&path=f.txt"]})


def test_gitweb(site):
    top = "/gitweb?p=r.git"
    marked = forge(site, "gitweb")
    marked.assert_rows([
        *costly('class="blame"', f"{top};a=blame;f=f.txt", f"{top}&a=%62lame&f=f.txt",
                f"{top};a=blame;a=tree;f=f.txt", f"{top};a=blame_incremental;f=f.txt",
                "/gitweb/r.git/blame/main:/f.txt", "/gitweb/r.git/blame?f=f.txt",
                ("/gitweb", "p=r.git&a=blame&f=f.txt")),
        *costly(GZIP, f"{top};a=snapshot;h=main;sf=tgz", "/gitweb/r.git/snapshot/main.tar.gz"),
        *costly("commit_search", f"{top};a=search;s=first", "/gitweb/r.git/search?s=first"),
        *costly("+second", f"{top};a=commitdiff", f"{top};a=commitdiff_plain", f"{top};a=patch",
                "/gitweb/r.git/commitdiff", "/gitweb/r.git/patches/main",
                "/gitweb/r.git/old..main:/f.txt"),
        *costly('class="history"', f"{top};a=history;f=f.txt", "/gitweb/r.git/history/main:/f.txt"),
        *cheap("r.git", "/gitweb"),
        *cheap("second", top, f"{top};a=shortlog", f"{top};a=blob;f=f.txt", "/gitweb/r.git/commit"),
        *costly('class="blame"', *((method, "/gitweb", b"p=r.git&a=blame&f=f.txt", FORM)
                                   for method in ["PUT", "PATCH"])),
        *costly("f.txt history", f"{top};a=atom;f=f.txt", "/gitweb/r.git/rss/main:/f.txt"),
    ])
    marked.assert_spellings(12, ["a=tree", "a=", "z=1"], {
        'class="blame"': [f"{top};a=blame;f=f.txt"],
        "f.txt history": ["/gitweb/r.git/atom?f=f.txt"]})


def test_dokuwiki(site):
    applications.dokuwiki(site)
    site.php_fpm(extensions=True)
    top = "/dokuwiki/doku.php"
    marked = Marked(site, "dokuwiki", applications.PHP, "")
    marked.assert_rows([
        *costly("mode_search", *(f"{top}?q=wiki&{action}" for action in [
            "do=search", "do[search]=1", "do=SEARCH", "+do=search", "do=s-e.a0rch",
            "do=search_x", "do=show&do=search", "do=show&do%5Bsearch%5D=", "do=;search"]),
            "/dokuwiki//%64oku.php/start?q=wiki&do=search", (top, "q=wiki&do=search"),
            (f"{top}?q=wiki", {"X-DokuWiki-Do": "search"})),
        *(row for action in ["diff", "media", "revisions", "recent", "backlink", "index"]
          for row in costly(f"mode_{action}", f"{top}?id=wiki:welcome&do={action}")),
        *costly("mode_index", f"{top}?idx=wiki", f"{top}?idx[]="),
        *costly("mode_show", f"{top}?id=wiki:welcome&rev=1"),
        *costly("<rdf:RDF", "/dokuwiki/feed.php"),
        *costly("AJAX call", "/dokuwiki/lib/exe/ajax.php?call=any"),
        *cheap("mode_show", "/dokuwiki/doku.php?id=wiki:welcome", f"{top}?do=show"),
        *cheap("mode_login", f"{top}?do=login&sectok="),
        *cheap("PNG", "/dokuwiki/lib/exe/fetch.php?media=wiki:dokuwiki-128.png"),
        *costly("no cachefile used", f"{top}?id=wiki:welcome&purge=true"),
    ])
    marked.assert_spellings(40, ["do=show", "do=", "idx=", "z=1"], {
        "mode_search": [f"{top}?q=wiki&do=search"], "mode_index": [f"{top}?idx=wiki"]})


def test_mediawiki(site):
    applications.mediawiki(site)
    site.php_fpm(extensions=True)
    top = "/w/index.php"
    marked = Marked(site, "mediawiki", applications.PHP, """
        server.modules += ("mod_rewrite")
        url.rewrite-once = ("^/wiki/([^?]*)" => "/w/index.php/$1${qsa}")""")
    # With a parameter such as x, it serves an odd spelling instead of redirecting it.
    marked.assert_rows([
        *costly("action-history", f"{top}?title=Main_Page&action=history",
                f"{top}/Main_Page?action=view&+action=HISTORY", "/wiki/Main_Page?action=history",
                (top, "title=Main_Page&action=history")),
        *costly("diff-title", f"{top}?diff=1", f"{top}?title=Main_Page&diff=prev&oldid=1"),
        *costly("searchresults", f"{top}?search=wiki&fulltext=1"),
        *costly("Special:AllPages", *(spelling.format(title) for title in [
            "Special:AllPages", "sPECIAL%3Aallpages", ":Special_:_AllPages",
            "Spe%E2%80%8Ecial:AllPages"]
            for spelling in [top + "?title={}&x", "/wiki/{}?x"])),
        *cheap("action-view", f"{top}/Main_Page?x", "/wiki/Main_Page", "/wiki/1914%E2%80%931918",
               "/wiki/Special_relativity", "/wiki/Category:Pages"),
        *cheap("MediaWiki has been installed", f"{top}?title=Main_Page&action=raw"),
        *cheap("text/css", "/w/load.php?modules=site.styles&only=styles"),
        *costly("Error generating thumbnail", "/w/thumb.php?f=A.png&w=99"),
    ])
    marked.assert_spellings(15, ["action=view", "action=raw", "title=Main_Page", "z=1"], {
        "action-history": [f"{top}?title=Main_Page&action=history"],
        "mw-special-Allpages": [f"{top}/Special:AllPages?x", f"{top}?title=Special:AllPages&x"]})
