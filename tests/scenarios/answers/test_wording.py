"""What a refusal says about its wait, a ban and a posted form."""
import pytest

from harness.desk import HTML, Desk


@pytest.fixture(scope="module")
def desk(shared_site):
    shared_site.write("old.html", "Limit reached. {{wait}}. {{notice}}")
    return Desk(shared_site, "[stintd]\nrefusal_page = old.html\nsecret = 0123456789abcdef\n"
                             "max_spool = 1k")


@pytest.mark.parametrize("ban, words", [
    ("150s", "3 minutes"), ("2h", "2 hours"), ("7260s", "2 hours and 1 minute"),
    ("50h", "2 days and 2 hours"), ("3000d", "3000 days")])
def test_an_older_page_names_a_manual_ban_and_its_true_length(desk, ban, words):
    desk.site.stintctl(desk.gateway.ini, "ban", "192.0.2.9", ban)
    page = desk.get(addr="192.0.2.9", headers=HTML)
    assert page.text.startswith(f"Limit reached. {words}. This site has banned you.")
    assert ("Refresh" in page.headers) == ("days" not in words)
    assert f"try again in {words}." in desk.get(addr="192.0.2.9").text


def test_a_form_that_fails_says_whether_it_may_have_arrived(desk):
    failed = desk.post("/?status=junk", b"a=b", headers=HTML)
    assert failed.status == 502 and "Your form may not have arrived" in failed.text
    large = desk.post("/", bytes(300_000), headers=HTML, CONTENT_LENGTH=None)
    assert large.status == 413 and "Your form was not sent" in large.text
    for headers in {}, HTML | {"X-Requested-With": "XMLHttpRequest"}:
        assert desk.post("/?status=junk", b"a=b", headers=headers).text.startswith("Bad Gateway")
