"""A web server may end stint.fcgi as soon as it has the answer. The usage is stored even so."""
import pytest

from harness import wait_until
from harness.setups import Deployment
from harness.usage import RECORDING, recorded


@pytest.mark.parametrize("name", ["apache-cgi", "lighttpd-cgi", "lighttpd-bin-path"])
def test_each_request_is_recorded(site, name):
    site.write("customers.keys", "k-acme acme\n")
    site.write("html/api.php", "<?php echo 'page';")
    web = Deployment(site, name, RECORDING + "[limit a]\nper = key\nrate = 5/hour").web
    assert web.statuses(6, "/api.php", headers={"X-API-Key": "k-acme"}) == [200] * 5 + [429]
    gateway = site.stint_cgi((site.path / "stintd.ini").read_text())
    wait_until(lambda: recorded(site, gateway) == {"acme": (5, 1, 5)}, "the usage")
