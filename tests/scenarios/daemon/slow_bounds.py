"""The bounds in docs/security.md that take too long for every run."""
import ipaddress

from harness import fastcgi, gateways
from harness.scarcity.bounds import assert_bound, capped, stated


def lines_in(site, text, line):
    def text_for(count):
        site.write("file", "".join(map(line, range(count))).encode())
        return text

    return text_for


def test_keys_in_a_file(site):
    assert_bound(site, "Keys in", lines_in(site, "[keys]\nfile = file", "k{0} n{0}\n".format),
                 5000000, "more than 1000000", mib=256, cpu_seconds=10)


def test_networks_in_a_list(site):
    def line(number):
        return f"{ipaddress.ip_address(number * 797 % 2**32)}\n"

    assert_bound(site, "Networks in", lines_in(site, "[stintd]\ndeny = @file", line), 5000000,
                 "limit of 2000000", mib=256, cpu_seconds=10)


def test_manual_bans(site):
    bound, redis = stated("Manual bans"), site.redis()
    text = f"[handler app]\nfastcgi = {site.recorder().address}"
    ini = site.ini(text, redis)

    def plant(numbers):
        redis.client.zadd("ratelimit:overrides", {
            f"ban:ip={ipaddress.ip_address(number)}": 2**42 + number for number in numbers})

    plant(range(1, bound))
    assert site.stintctl(ini, "ban", "192.0.2.1", "1h").returncode == 0
    done = site.stintctl(ini, "ban", "192.0.2.2", "1h")
    assert done.returncode != 0 and str(bound) in done.stderr.replace(",", "")
    assert site.stintd(text, redis, **capped()).get().status == 429
    plant(range(bound, 30 * bound))
    latest = str(ipaddress.ip_address(30 * bound - 1))
    assert site.stintd(text, redis, **capped()).get(addr=latest).status == 429


def test_remembered_refusals(site):
    bound, redis = stated("Remembered refusals"), site.redis()
    gateway = site.stintd(f"[handler app]\nfastcgi = {site.address('absent')}\n"
                          "[limit a]\nrate = 1/hour\n[redis]\non_failure = allow", redis,
                          **capped(cpu_seconds=60))
    connection = gateway.connect()

    def status(number):
        pairs = gateways.variables(addr=str(ipaddress.ip_address(number)))
        connection.send(fastcgi.request(pairs, keep=True))
        return connection.read_answer().status

    for number in range(4 * bound):
        assert [status(number), status(number)] == [502, 429]
    redis.stop()
    assert [status(3 * bound - 1), status(3 * bound)] == [502, 429]
