"""Parts of the configuration that come from elsewhere: `include` and ${NAME}."""
import pytest

from harness.rules import HANDLER, Meter, assert_finding, limits


def test_included_sections_stand_in_the_place_of_stintd_and_use_their_own_folder(site):
    app = site.recorder()
    for name in "2", "1":
        site.write(f"conf.d/{name}.ini", f"[handler h{name}]\npath = /included\n"
                   f"fastcgi = {app.address}\nenv = FILE={name}")
    site.write("presets/office.ini", "[match office]\nip = @office.txt")
    site.write("presets/office.txt", "192.0.2.0/24")
    meter = Meter(site, limits({"office": "when = office"})
                  + "[stintd]\ninclude = conf.d/*.ini, presets/office.ini conf.d/1.ini *.ini")
    assert list(meter.clients("/included")) == ["office"]
    assert app.requests[0].variables["FILE"] == "1"
    assert meter.clients(addr="198.51.100.1") == {}


@pytest.mark.parametrize("text, words", [
    (HANDLER, "repeated section; the first is at"),
    ("[stintd]\ninclude = more.ini", "repeated section; the first is at check.ini:3"),
])
def test_an_included_file_cannot_repeat_a_section(site, text, words):
    site.write("more.ini", text)
    assert_finding(site, HANDLER + "[stintd]\ninclude = more.ini", "more.ini:1: ", words)


def test_values_from_the_environment_reach_a_handler_only_through_env(site):
    program = site.cgi("env", "echo; env")
    token = 'a b#c;"${N}%20'
    gateway = site.stintd(f"""
        [stintd]
        deny = ${{NETWORKS}}
        [handler env]
        cgi = {program}
        env = GIVEN=<${{TOKEN}}> PRICE=$5
        [limit a]
        rate = ${{N}}${{N}}/min
        """, env={"NETWORKS": "192.0.2.8 192.0.2.9", "TOKEN": token, "REDIRECT_N": "7"})
    answer = gateway.get(TOKEN=token, REDIRECT_TOKEN=token)
    assert answer.headers["X-RateLimit-Limit"] == "77"
    assert {f"GIVEN=<{token}>", "PRICE=$5"} <= set(answer.text.splitlines())
    assert "TOKEN" not in answer.text and "NETWORKS" not in answer.text
    assert gateway.get(addr="192.0.2.9").status == 403


@pytest.mark.parametrize("value, words", [
    ("${UNSET}", "${UNSET}, which is not set"), ("${EMPTY}", "which is empty"),
    ("${HTTP_RATE}", "a client can set"), ("${REDIRECT_HTTP_RATE}", "a client can set"),
    ("${QUERY_STRING}", "a client can set"), ("${RATE", "not followed by a NAME and }"),
    ("${RATE:-1/s}", "not followed by a NAME and }"),
])
def test_a_variable_that_cannot_be_used(shared_site, value, words):
    env = {"EMPTY": "", **dict.fromkeys(["RATE", "HTTP_RATE", "QUERY_STRING"], "1/s")}
    assert_finding(shared_site, f"[limit a]\nrate = {value}\n{HANDLER}", "check.ini:2: [limit a] ",
                   words, env=env)
