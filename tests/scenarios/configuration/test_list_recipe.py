"""The recipe for published address lists, with a web server on loopback as the publishers."""
import json
import re

from harness import account, manual, process, programs, wait_until

HEADING = "Published address lists"
GOOGLE = "html/static/crawling/ipranges/common-crawlers.json"


def cloudflare(*networks):
    return json.dumps({"result": {"ipv4_cidrs": networks, "ipv6_cidrs": ["2001:db8:cf::/48"],
                                  "etag": "38f79d050aa027e3"}, "success": True, "errors": []})


def crawlers(network):
    return json.dumps({"creationTime": "2026-01-05T10:00:00.000000", "prefixes": [
        {"ipv6Prefix": "2001:db8:10::/64"}, {"ipv4Prefix": network}]})


class Recipe:
    def __init__(self, site):
        self.site, self.visitors = site, 0
        site.write(GOOGLE, crawlers("203.0.113.0/27"))
        site.write("html/toolbox/bingbot.json", crawlers("203.0.113.64/27"))
        site.write("html/client/v4/ips", cloudflare("198.51.100.0/24"))
        publisher = site.lighttpd("server.stat-cache-engine = \"disable\"")
        script = re.sub(r"https://[^/]+", publisher.url, manual.block("recipes", HEADING, "sh"))
        script = script.replace("/usr/local/sbin/stintctl", str(programs.built("stintctl")))
        self.script = site.write("fetch-lists", site.localize(script), 0o755)
        assert self.fetch() == ""
        text = manual.block("recipes", HEADING, "ini").replace("www-data", account.USER.pw_name)
        self.daemon = site.stintd(text.replace("/run/php/php-fpm.sock", site.recorder().address))
        assert not self.daemon.log.lines("warning")

    def fetch(self):
        return process.run(self.script).stderr

    def welcomes(self, addr):
        done = self.site.stintctl(self.daemon.ini, "--json", "explain", addr, "/")
        return json.loads(done.stdout)["shield"]["rank"] == "welcome"

    def trusts(self, proxy):
        """Whether two visitors behind it are counted apart."""
        self.visitors += 2
        answers = [self.daemon.get(addr=proxy, HTTP_CF_CONNECTING_IP=f"2001:db8:{number:x}::1")
                   for number in (0x1000 + self.visitors, 0x1001 + self.visitors)]
        return [answer.headers["X-RateLimit-Remaining"] for answer in answers] == ["99", "99"]


def test_the_lists_stay_fresh_and_outlast_bad_downloads(site):
    recipe = Recipe(site)
    assert recipe.trusts("198.51.100.7") and not recipe.trusts("203.0.113.7")
    assert [recipe.welcomes(f"203.0.113.{n}") for n in (31, 32, 64)] == [True, False, True]

    site.write(GOOGLE, crawlers("203.0.113.32/27"))
    published = site.write("html/client/v4/ips", cloudflare("192.0.2.0/24"))
    assert recipe.fetch() == ""
    wait_until(lambda: recipe.trusts("192.0.2.7"))
    assert not recipe.trusts("198.51.100.7")
    recipe.daemon.log.wait_for("event=address_file_read .*google.json networks=2")
    assert [recipe.welcomes(f"203.0.113.{n}") for n in (31, 32, 64)] == [False, True, True]

    for bad in [b"", '{"success": false, "errors": []}', "<html>Busy</html>", cloudflare()[:-1]]:
        site.write("html/client/v4/ips", bad)
        assert "cannot be used" in recipe.fetch()
    published.unlink()
    assert "404" in recipe.fetch()
    recipe.daemon.restart()
    assert recipe.trusts("192.0.2.7")
