"""The README's set-up works as written, and the manual's links lead somewhere."""
import grp
import re
import textwrap

import pytest

from harness import account, manual, module, programs
from harness.setups import DIRECT

README = (programs.SOURCE / "README.md").read_text()


def shown(language):
    [text] = re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", README)
    return textwrap.dedent(text)


@pytest.mark.parametrize("server", ["apache", "lighttpd"])
def test_a_site_is_watched_and_then_limited(site, server):
    site.write("html/index.php", "<?php echo 'page';")
    site.cgi("a.cgi", r"printf 'Content-Type: text/plain\n\nprogram'")
    gateway = site.stintd(shown("ini").replace("= stintd", f"= {account.USER.pw_name}")
                          .replace("www-data", grp.getgrgid(account.USER.pw_gid).gr_name))
    if server == "apache":
        web = module.apache(site, shown(server))
        snippet = (programs.SOURCE / "etc/apache/module.conf").read_text()
        assert snippet.endswith("\n\n" + manual.block("apache", "The module"))
    else:
        site.php_fpm()
        own = DIRECT["lighttpd-direct"][1].replace("fastcgi.server =", "fastcgi.server +=")
        web = site.lighttpd(shown(server) + own)
    assert site.stintctl(gateway.ini, "check", f"{web.url}/index.php").returncode == 0
    assert web.get("/cgi-bin/a.cgi").text == "program"
    assert web.statuses(121) == [200] * 121
    gateway.log.wait_for("event=refused .*mode=watch")

    gateway.ini.write_text(gateway.ini.read_text().replace("mode = watch", ""))
    assert site.stintctl(gateway.ini, "reload").returncode == 0
    assert 429 in web.statuses(121)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())}


@pytest.mark.once
def test_every_link_leads_somewhere_and_every_page_is_listed():
    pages = sorted((programs.SOURCE / "docs").glob("*.md"))
    broken = []
    for page in [programs.SOURCE / "README.md", *pages]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    assert [page.name for page in pages if f"(docs/{page.name})" not in README] == []
