"""Each recipe of docs/recipes.md, behind a real web server and before php-fpm."""
from harness import account, manual
from harness.control import pick
from harness.paid_api import ctl
from harness.usage import COLUMNS, YESTERDAY


def cook(site, heading, pages, redis=None):
    for name in pages:
        site.write(f"html/{name}", "<?php echo 'page';")
    site.php_fpm()
    text = manual.block("recipes", heading, "ini").replace("www-data", account.USER.pw_name)
    daemon = site.stintd(text.replace("127.0.0.1:6379", redis.address) if redis else text, redis)
    assert not daemon.log.lines("warning")
    return daemon


def test_a_paid_api(site):
    daemon = cook(site, "A paid API", ["api.php", "index.php"], site.redis())
    web = site.apache(manual.block("apache", "The daemon"))
    free, staff = ({"Authorization": "Bearer " + ctl(site, daemon, "key", "add", *words)["key"]}
                   for words in [["hobbyist"], ["support", "staff"]])

    assert web.get("/api.php/a", headers={"X-API-Key": "invented"}).status == 401
    assert web.get("/").text == "page"
    assert web.statuses(3, "/api.php/export", headers=free) == [200, 200, 429]
    assert web.statuses(3, "/api.php/export", headers=staff) == [200] * 3
    daemon.stop()
    assert pick(ctl(site, daemon, "usage", "--from", YESTERDAY)["keys"], *COLUMNS) == [
        ("hobbyist", 2, 1, 500), ("support", 3, 0, 750)]


def test_a_login_page(site):
    cook(site, "A login page", ["login.php"])
    web = site.nginx(manual.block("nginx", "PHP"))

    assert [web.post("/login.php/x").text for _ in range(5)] == ["page"] * 5
    assert [web.post(path).status for path in ["/login.php", "//%6cogin.php"]] == [429, 429]
    assert web.get("/login.php").text == "page"
    neighbours = [web.post("/login.php", addr=f"127.0.0.{n}").status for n in range(2, 28)]
    assert neighbours == [200] * 25 + [429]
    assert web.post("/login.php", addr="127.0.1.1").status == 200


def test_a_whole_site(site):
    site.write("blocked.txt", manual.block("recipes", "A whole site", "addresses"))
    site.cgi("a.cgi", r"printf 'Content-Type: text/plain\n\nprogram'")
    daemon = cook(site, "A whole site", ["index.php", "health.php"])
    web = site.lighttpd(manual.block("lighttpd", "The daemon"))

    assert web.statuses(13, "/?do=search") == [200] * 12 + [429]
    assert [web.get(path).status for path in ["/", "/cgi-bin/a.cgi", "/health.php"]] == [
        429, 429, 200]
    crawl = [web.get("/?do=diff", addr=f"127.0.1.{n}").status for n in range(1, 50)]
    assert crawl == [200] * 48 + [429]
    assert web.get("/cgi-bin/a.cgi", addr="127.0.1.49").text == "program"

    script = str(site.path / "html/index.php")
    assert [daemon.get("/?do=diff", addr="10.0.0.1", HTTP_X_FORWARDED_FOR=client,
                       SCRIPT_FILENAME=script).status
            for client in ["203.0.113.5", "198.51.100.5", "192.0.2.5"]] == [200, 403, 429]
