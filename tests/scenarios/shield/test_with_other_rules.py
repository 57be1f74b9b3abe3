"""The shield beside blocks, limits and other shields."""
import json
import signal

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


def test_an_overload_ends_in_the_log_when_a_reload_removes_its_shield(site):
    app = site.recorder(slow_search)
    gateway = site.stintd(f"[handler app]\nfastcgi = {app.address}\n[shield]\nrunning = 1")
    Flood(site, gateway)
    gateway.log.wait_for("event=overload_began")
    gateway.ini.write_text(gateway.ini.read_text().replace("[shield]", "[shield other]"))
    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reloaded")
    assert gateway.log.lines("event=overload_ended shield=shield ")


def test_overloaded_shields_share_a_quarter_of_apaches_workers(site):
    gateway = site.stintd("[shield a]\nparam = a\nrunning = 1\n[shield b]\nrunning = 1")
    gate = module.Gate(site)
    web = module.apache(site, mpm="event", workers=24)
    clients = []

    def rows():
        return json.loads(site.stintctl(gateway.ini, "--json", "shield").stdout)["shields"]

    def total(*figures):
        return sum(row[figure] for row in rows() for figure in figures)

    def send_to_each(count):
        for query in "ab" * count:
            request = f"GET /cgi-bin/held?{query} HTTP/1.1\r\nHost: a\r\n\r\n"
            clients.append(site.enter_context(module.begun(web, request)))
        wait_until(lambda: total("served", "waiting", "refused") == len(clients), "the requests")

    send_to_each(7)
    while any(row["state"] == "calm" for row in rows()):
        assert len(clients) < 24
        send_to_each(1)
    # A queue is cut when a request joins it, and a few may still find a slot.
    send_to_each(4)
    assert total("waiting") <= 24 // 4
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
