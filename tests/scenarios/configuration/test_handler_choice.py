"""Which handler serves a request, and what `mount` tells it."""
import pytest

HANDLERS = {
    "admin": "host = admin.*\nip = 192.0.2.0/24",
    "cgit": "mount = /cgit/",
    "upload": "mount = /files\nmethod = PUT",
    "beta": "when = beta",
    "php": "path = *.php *.php/*\nunless = old",
}


@pytest.fixture(scope="module")
def app(shared_site):
    return shared_site.recorder()


@pytest.fixture(scope="module")
def gateway(shared_site, app):
    return shared_site.stintd("".join(
        f"[handler {name}]\nfastcgi = {app.address}\nenv = CHOSEN={name}\n{lines}\n"
        for name, lines in HANDLERS.items())
        + "[match beta]\nparam = beta\n[match old]\npath = /old/*")


@pytest.mark.parametrize("target, options, chosen", [
    ("/cgit/a.php", {"HTTP_HOST": "admin.example.org"}, "admin"),
    ("/cgit/a.php", {"HTTP_HOST": "admin.example.org", "addr": "198.51.100.1"}, "cgit"),
    ("/files/a.php", {"REQUEST_METHOD": "PUT"}, "upload"),
    ("/files/a.php", {}, "php"),
    ("/a.php?beta", {}, "beta"),
    ("/cgitx/a.php", {}, "php"),
    ("/cgit/repo", {"SCRIPT_NAME": "/index.php"}, "php"),
    ("/repo", {"SCRIPT_NAME": "/cgit", "PATH_INFO": "/repo"}, "cgit"),
])
def test_the_first_handler_that_matches_the_served_path_serves(gateway, app, target, options,
                                                               chosen):
    assert gateway.get(target, **options).status == 200
    assert app.requests[-1].variables["CHOSEN"] == chosen


@pytest.mark.parametrize("target, info", [
    ("/cgit", None), ("/cgit/", "/"), ("//cgit//a%20b/c?d", "/a b/c"), ("/x/../cgit/a", "/a")])
def test_mount_splits_the_path(gateway, app, target, info):
    assert gateway.get(target).status == 200
    seen = app.requests[-1].variables
    assert (seen["SCRIPT_NAME"], seen.get("PATH_INFO")) == ("/cgit", info)


@pytest.mark.parametrize("target, served", [
    ("/cgitx", "/cgitx"), ("/old/a.php", "/old/a.php"), ("/cgit/../etc", "/etc")])
def test_no_handler_is_a_logged_404(gateway, target, served):
    assert gateway.get(target).status == 404
    gateway.log.wait_for(f"event=no_handler .* path={served} ")
