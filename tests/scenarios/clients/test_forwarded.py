"""Addresses as proxies, translators and Unix sockets present them."""
import pytest

from harness import manual
from harness.rules import Meter, limits

PROXY = "10.0.0.1"
CLIENT = "192.0.2.7"

HEADERS = {
    "Forwarded": [
        *[(value, CLIENT) for value in [
            'for=192.0.2.7;host="a,for=203.0.113.9;b"', 'for=192.0.2.7;host="a,b"',
            'host="a;for=203.0.113.9";for=192.0.2.7', r'for=192.0.2.7;host="a\",for=203.0.113.9"',
            r'for=192.0.2.7;host="a\\", for=10.0.0.2;host=""', r'for="192.0.2.\7:_port"',
            'for="203.0.113.9, for=192.0.2.7', 'x="\\, for=192.0.2.7;host="a"',
            'for=192.0.2.7;;proto=http,, for="10.0.0.2:80"', 'for=192.0.2.7;by=203.0.113.9']],
        *[(value, "unknown") for value in [
            "for=192.0.2.7, for=_hidden", "for=192.0.2.7, for=unknown", "for=192.0.2.7, proto=http",
            'for=192.0.2.7;host="";for=203.0.113.9;x=""', 'for=192.0.2.7;host="a', 'for="']],
    ],
    "CloudFront-Viewer-Address": [
        ("2001:db8:1:1:a:b:c:d:46532", "2001:db8:1:1::/64"), ("192.0.2.7:46532", CLIENT),
        ("2001::1:2:3:4:443", "2001::/64"), ("[2001:db8::1]:443", "2001:db8::/64"),
        ("2001:db8::1", "2001:db8::/64"), ("192.0.2.7", CLIENT),
    ],
    "X-Forwarded-For": [
        ("2001:db8:1:1:a:b:c:d:443", "2001:db8:1:1::/64"), ("::ffff:192.0.2.7:443", CLIENT),
        ('"203.0.113.9, 192.0.2.7', CLIENT), ("64:ff9b::192.0.2.7", CLIENT),
        ("192.0.2.7, unix:", CLIENT), ("203.0.113.9, 64:ff9b::10.0.0.2", "64:ff9b::/64"),
    ],
}


@pytest.mark.parametrize("header", HEADERS)
def test_the_client_in_each_header(site, header):
    meter = Meter(site, f"[stintd]\ntrusted_proxies = 10.0.0.0/8 unix:\nclient_header = {header}\n"
                  + limits({"each": ""}))
    assert [(value, meter.clients(addr=PROXY, headers={header: value})["each"][len("ip="):])
            for value, _ in HEADERS[header]] == HEADERS[header]


def test_a_client_behind_nat64_is_its_ipv4_address(site):
    meter = Meter(site, "[stintd]\ndeny = 192.0.2.3 64:ff9b::192.0.2.4\nexempt = 127.0.0.1\n"
                  + limits({"each": "", "translated": "ip = 64:ff9b::/96"}))
    for n in 1, 2:
        assert meter.clients(addr=f"64:ff9b::192.0.2.{n}") == dict.fromkeys(
            ["each", "translated"], f"ip=192.0.2.{n}")
    assert meter.clients(addr="192.0.2.1") == {"each": "ip=192.0.2.1"}
    assert meter.clients(addr="64:ff9b::127.0.0.1")["each"] == "ip=64:ff9b::/64"
    assert [meter.gateway.get(addr=f"64:ff9b::192.0.2.{n}").status for n in (3, 4)] == [403, 403]
    assert "192.0.2.5" in site.stintctl(meter.gateway.ini, "ban", "64:ff9b::c000:205", "1h").stdout


@pytest.mark.parametrize("server", ["nginx", "lighttpd"])
def test_a_proxy_that_comes_by_a_unix_socket(site, server):
    meter = Meter(site, "[stintd]\ntrusted_proxies = unix:\n" + limits({"each": ""}))
    inner = site.path / "inner.sock"
    site.write("html/index.php", "")
    if server == "nginx":
        site.nginx(f"listen unix:{inner};\nlocation / {{ include fastcgi_params;\n"
                   "fastcgi_pass unix:/run/stintd/stintd.sock; }")
    else:
        site.lighttpd(manual.block("lighttpd", "The daemon")
                      + f'\n$SERVER["socket"] == "{inner}" {{ }}')
    outer = site.nginx(f"location / {{ proxy_pass http://unix:{inner};\n"
                       "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }")
    assert meter.clients("/index.php", through=outer, addr="127.0.0.7",
                         headers={"X-Forwarded-For": CLIENT}) == {"each": "ip=127.0.0.7"}
    assert meter.clients(addr=None, HTTP_X_FORWARDED_FOR=CLIENT) == {"each": "ip=unknown"}


def test_nginx_gives_the_whole_path_as_script_and_as_path_info(site):
    program = site.cgi("cgit", r'printf "Content-Type: text/plain\n\n$SCRIPT_NAME $PATH_INFO"')
    site.stintd(f"[handler cgit]\nmount = /cgit\ncgi = {program}")
    web = site.nginx("location / { include fastcgi_params; fastcgi_param PATH_INFO $uri;\n"
                     "fastcgi_pass unix:/run/stintd/stintd.sock; }")
    assert web.get("/cgit/r/log/?h=main").text == "/cgit /r/log/"
