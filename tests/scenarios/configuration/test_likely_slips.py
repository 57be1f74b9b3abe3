"""Files that load, but will not do what their author meant."""
import pytest

from harness.rules import HANDLER

OTHER = "[handler other]\nfastcgi = /run/b.sock\n"
POOL = "[handler pool]\nfastcgi = /run/a.sock\n"


@pytest.mark.parametrize("text, words", [
    (f"{HANDLER}[limit a]\nrate = 5/month\nalign = first", "follows the calendar"),
    (f"{HANDLER}[limit a]\nrate = 5/day\nalign = first", None),
    (f"{HANDLER}[limit a]\nrate = 5/month", None),
    ("[handler a]\nfastcgi = /a.sock /b.sock", "takes one socket"),
    ("[handler a]\nfastcgi = /a.sock,/b.sock", "takes one socket"),
    ("[handler a]\nfastcgi = /a.sock 127.0.0.1:9000", "takes one socket"),
    (f"{HANDLER}[redis]\nserver = /a.sock /b.sock", "takes one socket"),
    ("[handler a]\nfastcgi = /my site/a.sock", None),
    (f"{HANDLER}[stintd]\ndeny = 10.0.0.0/8\nexempt = 10.1.0.0/16", "covers 10.1.0.0"),
    (f"{HANDLER}[stintd]\ndeny = 2001:db8::/32\nexempt = 2001:db8::7", "covers 2001:db8::7"),
    (f"{HANDLER}[stintd]\ndeny = 10.1.0.0\nexempt = 10.1.0.0/16", None),
    (f"{HANDLER}[stintd]\ndeny = 0.0.0.0/1", "loopback address 127.0.0.1"),
    (f"{HANDLER}[stintd]\ndeny = ::/0", "loopback address ::1"),
    ("[stintd]\nlisten = 127.0.0.1:9000\n[handler a]\nfastcgi = localhost:9000", "in a loop"),
    (f"{POOL}host = blog.test\n{OTHER}", "as this pool's user"),
    (f"{POOL}header = X-Site=blog\n{OTHER}", "as this pool's user"),
    (f"{POOL}var = SERVER_NAME=blog.test\n{OTHER}", "as this pool's user"),
    (f"{POOL}when = blog\n{OTHER}[match blog]\nhost = blog.test", "as this pool's user"),
    (f"{POOL}host = blog.test\nvar = DOCUMENT_ROOT=/srv/blog\n{OTHER}", None),
    (f"{POOL}host = blog.test\nenv = SCRIPT_FILENAME=/srv/blog/index.php\n{OTHER}", None),
    (f"{POOL}host = blog.test\n{OTHER.replace('b.sock', 'a.sock')}", None),
])
def test_a_warning_and_no_error(table, text, words):
    done = table.check(text)
    assert done.returncode == 0, done.stderr
    assert words in done.stderr and "warning" in done.stderr if words else done.stderr == ""
