"""More names in one outage than a gateway keeps in memory."""
from harness import fastcgi, gateways, wait_until
from harness.outages.kit import start
from harness.usage import RECORDING, journals, recorded

NAMES = 120_000


def test_they_move_to_journals_and_are_all_added(site):
    site.write("customers.keys", "".join(f"k{n} name-{n}\n" for n in range(NAMES)))
    redis = site.redis()
    gateway = start(site, "stintd", f"{RECORDING}[block all]\npath = /*\n[stintd]\nlog = /dev/null",
                    redis=redis)
    redis.stop()
    with gateway.connect() as connection:
        for n in range(NAMES):
            request = fastcgi.request(gateways.variables(HTTP_X_API_KEY=f"k{n}"), keep=True)
            assert connection.exchange(request).status == 403
    assert len([path for path in journals(site) if not path.suffix]) >= 2
    redis.start()
    wait_until(lambda: not journals(site), "the journals' end")
    gateway.stop()
    assert recorded(site, gateway) == {f"name-{n}": (0, 1, 0) for n in range(NAMES)}
