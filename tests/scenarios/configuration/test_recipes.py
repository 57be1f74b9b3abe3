"""Each recipe of docs/recipes.md, behind a real web server and before php-fpm."""
from harness import account, manual


def cook(site, heading, pages, redis=None):
    for name in pages:
        site.write(f"html/{name}", "<?php echo 'page';")
    site.php_fpm()
    text = manual.block("recipes", heading, "ini").replace("www-data", account.USER.pw_name)
    daemon = site.stintd(text.replace("127.0.0.1:6379", redis.address) if redis else text, redis)
    assert not daemon.log.lines("warning")
    return daemon


def test_a_public_api_with_plans(site):
    heading = "A public API with plans"
    keys = site.write("customers.keys", manual.block("recipes", heading, "keys")).read_text()
    pro, hobbyist, staff = ({"Authorization": f"Bearer {line.split()[0]}"}
                            for line in keys.splitlines())
    redis = site.redis()
    cook(site, heading, ["api.php", "index.php"], redis)
    web = site.apache(manual.block("apache", "The daemon"))

    assert [web.get("/api.php/a", headers={"X-API-Key": f"invented-{n}"}).status
            for n in range(11)] == [200] * 10 + [429]
    assert web.get("/").text == "page"
    assert web.statuses(11, "/api.php/a", headers=pro) == [200] * 11
    assert web.statuses(5, "/api.php/export", headers=hobbyist) == [200] * 4 + [429]
    assert "billing" in web.get("/api.php/a", headers=hobbyist).text
    assert web.get("/api.php/export", headers=staff).headers["X-RateLimit-Limit"] is None
    assert redis.client.get("ratelimit:fixed-window:billing:month:{key=acme}") == "11"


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
