"""No password, key or client's value is repeated in a message, a log, a page or Redis."""
import pytest

from harness.rules import HANDLER, Meter, findings
from harness.tables import Table

REDIS = "[redis]\nserver = 6379\n"


@pytest.fixture(scope="module")
def table(shared_site):
    return Table(shared_site, {"SECRET": "s3cret"})


@pytest.mark.parametrize("text", [
    REDIS + "password = s3cret#s3cret",
    REDIS + 'password = "s3cret',
    REDIS + "password s3cret",
    REDIS + "password: s3cret==",
    REDIS + "pasword = s3cret",
    REDIS + "password = s3cret${",
    REDIS + "password = s3cret\npassword = s3cret",
    REDIS + "timeout = ${SECRET}",
    "[redis]\nserver = redis://:s3cret@localhost",
    "[redis]\nserver = redis://:s3cret#1@localhost",
    "[redis]\nserver = app:s3cret@localhost:6379",
    "[handler a]\nfastcgi = 9000\nenv = TOKEN= s3cret",
    "[match a]\nheader = X-Token=s3cret#1",
    "[match a]\nheader = X-Token=s3cret,X-Other=1",
    "[stintd]\nexempt = @keys",
    "[stintd]\ninclude = keys",
], ids=lambda text: text[-40:])
def test_messages_about_the_configuration(table, text):
    table.write("keys", "s3cret alice\ns3cret== bob\ns3cret")
    found = findings(table, f"{text}\n{HANDLER}")
    assert found and "s3cret" not in str(found)


@pytest.mark.parametrize("key_file", ["file = keys", ""])
def test_logs_refusals_and_redis(site, key_file):
    site.write("keys", "s3cret alice")
    meter = Meter(site, f"""
        [keys]
        from = param:key
        {key_file}
        [limit a]
        per = key user cookie:sid header:X-Id param:key var:ID
        rate = 1/hour
        """)
    sent = {"REMOTE_USER": "s3cret", "HTTP_COOKIE": "sid=s3cret", "HTTP_X_ID": "s3cret",
            "ID": "s3cret"}
    answers = [meter.gateway.get("/?key=s3cret", HTTP_ACCEPT=accept, **sent)
               for accept in ["*/*", "text/plain", "text/html", "application/json"]]
    answers.append(meter.gateway.get("/?key=s3cret&key=s3cret2"))
    assert [answer.status for answer in answers] == [200, 429, 429, 429, 400]
    assert meter.gateway.stop() == 0
    assert meter.gateway.log.lines("event=refused") and meter.redis.keys()
    assert "s3cret" not in str([answers, meter.gateway.log.text, meter.redis.keys()])
