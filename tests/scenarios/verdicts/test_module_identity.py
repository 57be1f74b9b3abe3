"""Who called, for a program that gets none of Apache's variables."""
from harness import module

FORGED = {"Stintd-Key-Name": "eve", "stintd_key.name": "eve", "STINTD_PLAN": "gold"}


def test_a_proxied_application_learns_it_from_headers_that_no_client_can_send(site):
    site.write("keys", "good acme pro")
    gateway = site.stintd("[keys]\nfile = keys\n[limit api]\nper = key\nrate = 100/hour")
    site.write("html/who.php", """<?php
        foreach (apache_request_headers() as $name => $value)
            if (stripos($name, 'stintd') === 0) echo "$name=$value;";
        """)
    web = module.apache(site, module.ON + """
        ProxyPass /app http://{address}/who.php
        <Location /who.php>
            Stintd Off
        </Location>
        """, modules=["proxy_http"])
    key = {"X-API-Key": "good"}
    assert web.get("/app", headers=FORGED | key).text == "Stintd-Key-Name=acme;Stintd-Plan=pro;"
    assert web.get("/app", headers=FORGED).text == ""
    gateway.stop()
    assert web.get("/app", headers=FORGED | key).text == ""
