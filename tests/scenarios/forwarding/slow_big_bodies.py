"""Bodies too long for 32 bits. tests/portability.sh runs these; one needs 4 GiB in /tmp."""
import pytest

from harness import fastcgi
from harness.forwarding import PRINT_HEAD, before_cgi, opening

BLOCK = 32768
SIZE = (1 << 32) + BLOCK


@pytest.mark.parametrize("length", [str(SIZE), None], ids=["streamed", "spooled"])
def test_an_upload_past_4_gib_arrives_whole(site, length):
    gateway = before_cgi(site, f"{PRINT_HEAD}; echo $CONTENT_LENGTH; wc -c",
                         "timeout = 10min\n[stintd]\nmax_spool = 5G")
    connection, block = gateway.connect(), fastcgi.record(fastcgi.STDIN, bytes(BLOCK))
    connection.socket.settimeout(600)
    connection.send(opening(CONTENT_LENGTH=length))
    for _ in range(SIZE // BLOCK):
        connection.send(block)
    assert connection.exchange(fastcgi.record(fastcgi.STDIN)).text.split() == [str(SIZE)] * 2


def test_a_download_past_4_gib_arrives_whole(site):
    gateway = before_cgi(site, f"{PRINT_HEAD}; head -c {SIZE} /dev/zero")
    connection, zeros = gateway.begin(), 0
    while (record := connection.read_record()).kind != fastcgi.END_REQUEST:
        zeros += record.content.count(0)
    assert zeros == SIZE
