"""The manual's lines beside what Debian's own packages set up."""
from pathlib import Path

import pytest

from harness import manual, setups
from harness.forwarding import PRINT_HEAD

HEADING = "cgit, gitweb and git over HTTP"
GITWEB = "/usr/share/gitweb"


@pytest.mark.parametrize("server, generated", [("apache", False), ("apache", True),
                                               ("lighttpd", False)])
def test_gitweb_keeps_its_static_files(site, server, generated):
    site.write("gitweb.conf", f"$projectroot = '{site.folder('git')}';")
    daemon = site.stintd(manual.block("apache", HEADING, "ini") + "[limit all]\nrate = 9/min")
    lines = (site.stintctl(daemon.ini, "snippet", server).stdout if generated
             else manual.block(server, HEADING))
    if server == "apache":
        debian = Path("/etc/apache2/conf-available/gitweb.conf").read_text()
        web = site.apache(f"TypesConfig /dev/null\nDirectoryIndex index.cgi\n{debian}\n"
                          f"<Directory {GITWEB}>\nRequire all granted\n</Directory>\n{lines}",
                          ["mime", "cgid"])
    else:
        web = site.lighttpd(f'alias.url = ("/gitweb" => "{GITWEB}")\n'
                            + manual.block(server, "The daemon") + lines)
    for page in web.get("/gitweb/"), web.get("/gitweb/gitweb.cgi"):
        assert "static/gitweb.css" in page.text and page.headers["X-RateLimit-Limit"] == "9"
    assert web.get("/gitweb/static/gitweb.css").body == Path(
        f"{GITWEB}/static/gitweb.css").read_bytes()


def test_mod_fcgid_s_own_timeouts_cut_no_page_off(site):
    """They are set to a second here, in place of their defaults of 40 s and 5 minutes."""
    site.cgi("slow", f"sleep 2.5; {PRINT_HEAD}; echo done")
    site.ini(setups.HANDLERS, site.redis())
    web = setups.web_server(site, "apache", "FcgidIOTimeout 1\nFcgidBusyTimeout 1\n"
                            "FcgidBusyScanInterval 1\n" + manual.block("apache", "mod_fcgid"))
    assert web.get("/cgi-bin/slow").text == "done\n"
