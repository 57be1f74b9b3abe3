"""cgi_root finds the script that each kind of web server set-up names, and no other."""
import pytest

from harness import programs
from harness.forwarding import PRINT_HEAD, SHOW_VARIABLES, shown_variables, start

URI = "/cgi-bin/a.cgi/x//y%20z?k=v"
SPLIT = {"SCRIPT_NAME": "/cgi-bin/a.cgi", "PATH_INFO": "/x/y z"}
# ROOT stands for the document root.
SETUPS = {
    "Apache SetHandler": {**SPLIT, "SCRIPT_FILENAME": "proxy:fcgi://stintdROOT/cgi-bin/a.cgi"},
    "Apache, with a port and a query": {
        **SPLIT, "SCRIPT_FILENAME": "proxy:fcgi://127.0.0.1:8001ROOT/cgi-bin/a.cgi?k=v"},
    "Apache balancer": {**SPLIT, "SCRIPT_FILENAME": "proxy:balancer://poolROOT/cgi-bin/a.cgi"},
    "Apache ProxyPass": {"SCRIPT_NAME": "/cgi-bin/a.cgi/x/y z",
                         "SCRIPT_FILENAME": "proxy:fcgi://stintdROOT/cgi-bin/a.cgi/x/y%20z"},
    "Apache Action": {"SCRIPT_NAME": "/wrapper", "SCRIPT_FILENAME": "/usr/lib/wrapper",
                      "PATH_INFO": "/cgi-bin/a.cgi/x/y z", "REDIRECT_HANDLER": "stint",
                      "PATH_TRANSLATED": "ROOT/cgi-bin/a.cgi/x/y z"},
    "mod_fcgid, mod_cgi, lighttpd by extension": {
        **SPLIT, "SCRIPT_FILENAME": "ROOT/cgi-bin/a.cgi", "CONTENT_LENGTH": "0"},
    "lighttpd by prefix": {"SCRIPT_NAME": "/cgi-bin", "PATH_INFO": "/a.cgi/x/y z",
                           "SCRIPT_FILENAME": "ROOT/cgi-bin", "CONTENT_LENGTH": "0"},
    "nginx, split": {**SPLIT, "SCRIPT_FILENAME": "ROOT/cgi-bin/a.cgi", "CONTENT_LENGTH": ""},
    "nginx, not split": {"SCRIPT_NAME": "/cgi-bin/a.cgi/x/y z", "CONTENT_LENGTH": "",
                         "SCRIPT_FILENAME": "ROOT/cgi-bin/a.cgi/x/y z"},
}
RULES = """
    [handler scripts]
    cgi_root = cgi-bin
    [limit script]
    path = /cgi-bin/a.cgi/x/y%20z
    per = key
    rate = 1/hour
    """


@pytest.fixture(scope="module")
def root(shared_site):
    for name in ["a.cgi", "b c.cgi", "../cgi-bin-old/a.cgi"]:
        shared_site.cgi(name, SHOW_VARIABLES)
    folder = shared_site.path / "cgi-bin"
    (folder / "inside.cgi").symlink_to("a.cgi")
    (folder / "outside.cgi").symlink_to("../cgi-bin-old/a.cgi")
    (folder / "old").symlink_to("../cgi-bin-old")
    return str(shared_site.path)


@pytest.fixture(scope="module", params=["stintd", "stint_cgi"])
def gateway(request, shared_site, root):
    return start(shared_site, request.param, RULES)


@pytest.mark.parametrize("setup", SETUPS)
def test_every_set_up_gives_the_same_script_path_and_client(gateway, root, setup):
    sent = {name: value.replace("ROOT", root) for name, value in SETUPS[setup].items()}
    key = {"X-API-Key": f"key{list(SETUPS).index(setup)}"}
    seen = shown_variables(gateway.get(URI, headers=key, **sent))
    assert {name: seen[name] for name in [*SPLIT, "SCRIPT_FILENAME"]} == {
        **SPLIT, "SCRIPT_FILENAME": f"{root}/cgi-bin/a.cgi"}
    assert gateway.get("/rewritten", headers=key, addr="192.0.2.2", **sent).status == 429


@pytest.mark.parametrize("name, status", [
    ("inside.cgi", 200), ("outside.cgi", 404), ("old/a.cgi", 404), ("../cgi-bin-old/a.cgi", 404),
    ("%2e%2e/cgi-bin-old/a.cgi", 404), ("absent.cgi", 404), ("", 404), ("x" * 5000, 404)],
    ids=lambda value: str(value)[:30])
def test_only_a_script_inside_cgi_root_runs(gateway, root, name, status):
    for prefix in ["", "proxy:fcgi://stintd"]:
        assert gateway.get(SCRIPT_FILENAME=f"{prefix}{root}/cgi-bin/{name}").status == status


def test_proxypass_names_a_script_in_encoded_form(gateway, root):
    seen = shown_variables(gateway.get(
        "/cgi-bin/b%20c.cgi/100%25",
        SCRIPT_FILENAME=f"proxy:fcgi://stintd{root}/cgi-bin/b%20c.cgi/100%25"))
    assert (seen["SCRIPT_NAME"], seen["PATH_INFO"]) == ("/cgi-bin/b c.cgi", "/100%")


@pytest.mark.parametrize("sent, decoded", [("%2561.cgi", "%61.cgi"),
                                           ("a.cgi%3F.cgi", "a.cgi?.cgi")])
def test_a_name_that_apache_has_decoded_is_taken_as_it_is(gateway, root, sent, decoded):
    """Otherwise a.cgi would run under a name that neither its limits nor its passwords cover."""
    assert gateway.get(f"/cgi-bin/{sent}",
                       SCRIPT_FILENAME=f"proxy:fcgi://stintd{root}/cgi-bin/{decoded}").status == 404


def test_a_missing_script_is_logged(site):
    site.cgi("a.cgi", PRINT_HEAD)
    gateway = site.stintd(RULES)
    assert gateway.get().status == 404
    assert gateway.get(SCRIPT_FILENAME=str(gateway.ini)).status == 404
    gateway.log.wait_for("event=no_script .*named no script")
    gateway.log.wait_for("event=no_script .*outside cgi_root")


def test_a_direct_call_of_the_wrapper_runs_no_script(shared_site, root):
    gateway = start(shared_site, "stint_cgi", RULES)
    direct = {"SCRIPT_NAME": "/wrapper", "SCRIPT_FILENAME": str(programs.built("stint.fcgi")),
              "PATH_INFO": "/cgi-bin/a.cgi", "PATH_TRANSLATED": f"{root}/cgi-bin/a.cgi"}
    assert gateway.get(**direct).status == 404
    assert gateway.get(**direct, REDIRECT_HANDLER="stint").status == 200
