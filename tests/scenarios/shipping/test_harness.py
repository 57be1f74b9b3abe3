"""The harness itself: a check that cannot fail would hide faults in every other scenario."""
import sys

import pytest

from harness import Site, gateways, process

pytestmark = pytest.mark.once


def impostor(site, on_term):
    script = f"""import os, signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: {on_term})
listener = socket.socket(socket.AF_UNIX); listener.bind(sys.argv[1]); listener.listen()
while True: listener.accept()"""
    address = site.address("impostor")
    return site.start(gateways.Gateway(None, [sys.executable, "-c", script, address], address,
                                       site.path / "impostor.log"))


@pytest.mark.parametrize("on_term, complaint", [
    ("os._exit(3)", "ended with 3"),
    ("(os.write(2, b'==1==ERROR: LeakSanitizer: leaks'), os._exit(0))", "LeakSanitizer"),
])
def test_a_gateway_that_ends_badly_fails_the_test(on_term, complaint):
    with pytest.raises(AssertionError, match=complaint), Site() as site:
        pid = impostor(site, on_term).pid
    assert not process.alive(pid)
    assert not site.path.exists()
