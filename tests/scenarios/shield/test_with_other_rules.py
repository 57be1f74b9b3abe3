"""The shield beside blocks, limits and other shields."""
import json

from harness import module, wait_until
from harness.desk import HTML, cookie_of
from harness.shield import Flood, button_of, slow_search


def test_rules_about_methods_do_not_stop_the_button(site):
    app = site.recorder(slow_search)
    gateway = site.stintd(f"""
        [handler app]
        fastcgi = {app.address}
        [shield]
        method = GET
        running = 1
        [block read-only]
        method = POST
        """)
    cookie, page = Flood(site, gateway).button()
    pressed = gateway.post(button_of(page), headers=HTML | cookie)
    assert pressed.status == 303
    assert gateway.get("/search", headers=HTML | cookie_of(pressed)).text == "page"
    assert gateway.post(button_of(page), b"text=mine", headers=cookie).status == 403
    assert {each.variables["REQUEST_METHOD"] for each in app.requests} == {"GET"}


def test_overloaded_shields_share_a_quarter_of_apaches_workers(site):
    gateway = site.stintd("[shield a]\nparam = a\nrunning = 1\n[shield b]\nrunning = 1")
    gate = module.Gate(site)
    web = module.apache(site, mpm="event", workers=16)

    def total(*figures):
        rows = json.loads(site.stintctl(gateway.ini, "--json", "shield").stdout)["shields"]
        return sum(row[figure] for row in rows for figure in figures)

    def send(query):
        request = f"GET /cgi-bin/held?{query} HTTP/1.1\r\nHost: a\r\n\r\n"
        return site.enter_context(module.begun(web, request))

    clients = []
    for queries in "ab" * 6, "ab":
        clients += map(send, queries)
        wait_until(lambda: total("served", "waiting", "refused") == len(clients), "the requests")
    assert total("waiting") <= 16 // 4
    gate.open()
    assert {client.recv(12) for client in clients} <= {b"HTTP/1.1 200", b"HTTP/1.1 429"}


def test_one_address_cannot_fill_the_store_with_logins(site):
    app, redis = site.recorder(slow_search), site.redis()
    gateway = site.stintd(f"[handler a]\nfastcgi = {app.address}\n[shield]\nlogin_cookie = SID",
                          redis)
    for number in range(40):
        gateway.post(f"/login?SID={number}")
    # Two more, since one may by chance share the first address's bucket.
    for other in "192.0.2.2", "192.0.2.3":
        gateway.post(f"/login?SID={other}", addr=other)
    wait_until(lambda: len(redis.client.keys("*:login:*")) > 30, "another address's login")
    assert len(redis.client.keys("*:login:*")) <= 32
