"""stintctl check before FastCGI servers that have no worker to spare."""
import pytest

from harness import process, programs, sockets
from harness.forwarding import before

PERL = r"""use FCGI; my $request = FCGI::Request();
           print "Content-Type: text/plain\r\n\r\nhello" while $request->Accept() >= 0;"""


def perl(site, address):
    with sockets.listen(address) as listener:
        site.start(process.Server([programs.installed("perl"), "-e", PERL], address,
                                  site.path / "perl.log", stdin=listener))


def uwsgi(site, address):
    site.start(process.Server(
        [programs.installed("uwsgi-core"), "--fastcgi-socket", address, "--die-on-term",
         "--socket-timeout", 60, "--route-run", "return:200"], address, site.path / "uwsgi.log"))


@pytest.mark.parametrize("start, more", [(perl, ""), (uwsgi, ""), (perl, "keepalive = 1")])
def test_a_server_with_one_process_is_ok(site, start, more):
    address = site.address("app")
    start(site, address)
    gateway = before(site, address, more)
    assert gateway.get().status == 200
    done = site.stintctl(gateway.ini, "check")
    assert done.stdout.splitlines()[-1].startswith("ok "), done.stdout
    assert gateway.get().status == 200
