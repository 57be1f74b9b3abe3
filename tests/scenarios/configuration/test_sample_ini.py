"""etc/stintd.ini, as it is shipped and with every commented setting switched on."""
import re

from harness import account, manual, programs

SAMPLE = (programs.SOURCE / "etc/stintd.ini").read_text().replace("www-data", account.USER.pw_name)


def serve(site, text, redis=None):
    site.write("html/login.php", "<?php echo 'page';")
    site.cgi("a.cgi", r"printf 'Content-Type: text/plain\n\nprogram'")
    site.php_fpm()
    # Started by whoever runs the tests, so that under root `user` has work to do.
    daemon = site.stintd(text, redis, user=None, group=None, extra_groups=None)
    return daemon, site.apache(manual.block("apache", "The daemon"))


def test_the_sample_serves_pages_and_programs_and_limits_logins(site):
    _, web = serve(site, SAMPLE)
    assert web.get("/cgi-bin/a.cgi").text == "program"
    assert [web.post("/login.php").status for _ in range(11)] == [200] * 10 + [429]
    assert web.post("/login.php/x").status == 429
    page = web.get("/login.php")
    assert (page.text, page.headers["X-RateLimit-Limit"]) == ("page", "120")


def test_the_commented_settings_work(site):
    redis = site.redis(tcp=True)
    text = re.sub(r"(?m)^;", "", SAMPLE).replace("127.0.0.1:6379", redis.address)
    daemon, web = serve(site, text, redis)
    assert web.get("/login.php").headers["X-RateLimit-Limit"] is None
    for client in "198.51.100.1", "203.0.113.1":
        daemon.get("/cgi-bin/a.cgi", addr="10.0.0.1", headers={"X-Forwarded-For": client})
    assert {re.search(r"ip=([\d.]+)", key)[1] for key in redis.keys()} == {
        "127.0.0.1", "198.51.100.1"}
