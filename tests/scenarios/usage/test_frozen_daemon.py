"""mod_stintd gives up on a frozen daemon, which finds the question when it wakes."""
import json
import signal

from harness import module, wait_until


def test_a_request_that_got_503_meanwhile_is_not_billed(site):
    site.write("keys", "good acme")
    site.write("html/api.php", "<?php echo 'page';")
    gateway = site.stintd(f"""
        [stintd]
        state = state
        [keys]
        file = keys
        usage = yes
        usage_folder = {site.path}
        """)
    web = module.apache(site, module.ON + "StintdOnFailure deny")

    def status():
        return web.get("/api.php", headers={"X-API-Key": "good"}).status

    wait_until(lambda: status() == 200, "a page")
    gateway.send_signal(signal.SIGSTOP)
    assert status() == 503
    gateway.send_signal(signal.SIGCONT)
    wait_until(lambda: status() == 200, "a page")
    assert gateway.stop() == 0
    [row] = json.loads(site.stintctl(gateway.ini, "--json", "usage").stdout)["keys"]
    assert row["admitted"] == 2
