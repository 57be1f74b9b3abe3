"""What a handler gets: its variables and, for a CGI, its folder, descriptors and signals."""
import pytest

from harness import gateways, process, programs
from harness.forwarding import (FRONTS, PRINT_HEAD, SHOW_VARIABLES, SLEEPER, before, before_cgi,
                                shown_variables, sleeper_pids, start, wait_until_gone)


def test_a_fastcgi_handler_gets_the_variables_untouched(site):
    app = site.recorder()
    sent = {"SCRIPT_FILENAME": "proxy:fcgi://127.0.0.1:8001/srv/a.cgi?x=1", "proxy-nokeepalive": ""}
    before(site, app.address).get("/a.cgi?x=1", **sent)
    assert app.requests[0].pairs == gateways.variables("GET", "/a.cgi?x=1", **sent)


@pytest.mark.parametrize("front", FRONTS)
def test_the_last_of_a_repeated_variable_passes_and_http_proxy_never(site, front):
    app = site.recorder()
    before(site, app.address, front=front).get(
        extra=[("HTTP_X", "first"), ("HTTP_PROXY", "x"), ("HTTP_X", "last"), ("HTTP_PROXY", "y")])
    assert [pair for pair in app.requests[0].pairs if pair[0] in ("HTTP_X", "HTTP_PROXY")] == [
        ("HTTP_X", "last")]


@pytest.mark.parametrize("front", FRONTS[:2])
def test_a_cgi_gets_nothing_of_the_gateways_environment(site, front):
    gateway = before_cgi(site, SHOW_VARIABLES, "env = A=1 B=two%20words SERVER_PORT=443", front,
                         env={"PRIVATE": "x"})
    assert shown_variables(gateway.get(extra={"A=B": "no name"})) == {
        **dict(gateways.variables()), "A": "1", "B": "two words", "SERVER_PORT": "443",
        "PATH": "/usr/local/bin:/usr/bin:/bin", "REDIRECT_STATUS": "200"}


@pytest.mark.parametrize("front", FRONTS)
def test_no_handler_sees_a_variable_that_the_configuration_reads(site, front):
    app = site.recorder()
    gateway = start(site, front, f"""
        [handler app]
        path = /fastcgi
        fastcgi = {app.address}
        [handler cgi]
        cgi = {site.cgi("show.cgi", SHOW_VARIABLES)}
        [limit all]
        rate = ${{QUOTA}}
        """, env={"QUOTA": "987/min"})
    copies = {"QUOTA": "987/min", "REDIRECT_QUOTA": "987/min"}
    assert gateway.get("/fastcgi", **copies).headers["X-RateLimit-Limit"] == "987"
    for seen in [app.requests[0].variables, shown_variables(gateway.get(**copies))]:
        assert not [name for name in seen if "QUOTA" in name or "STINTD" in name]


def test_mount_splits_the_path_on_a_segment_boundary(site):
    gateway = before_cgi(site, SHOW_VARIABLES, "mount = /cgit")
    for script_name, sent_info, info in [
            ("/cgit", None, None), ("/cgit/", None, "/"), ("/cgit/a b/log", None, "/a b/log"),
            ("", "/cgit/repo", "/repo"), ("/cgit/repo", "/log", "/repo/log")]:
        seen = shown_variables(gateway.get(SCRIPT_NAME=script_name, PATH_INFO=sent_info))
        assert (seen["SCRIPT_NAME"], seen.get("PATH_INFO")) == ("/cgit", info)
    assert [gateway.get(target).status for target in ["/cgitx", "/cgit/../x"]] == [404, 404]


def test_mount_and_env_apply_to_a_fastcgi_handler_too(site):
    app = site.recorder()
    before(site, app.address, "mount = /\nenv = SCRIPT_FILENAME=/srv/index.php").get("/a/b")
    seen = app.requests[0].variables
    assert (seen["SCRIPT_NAME"], seen["PATH_INFO"], seen["SCRIPT_FILENAME"]) == (
        "", "/a/b", "/srv/index.php")


@pytest.mark.parametrize("front", FRONTS)
def test_a_cgi_starts_afresh_in_its_own_folder(site, front):
    gateway = before_cgi(site, r"""
        #!/usr/bin/perl
        use Cwd;
        my @open = grep { -l "/proc/self/fd/$_" && readlink("/proc/self/fd/$_") ne $0 } 0 .. 99;
        open my $status, "<", "/proc/self/status";
        my ($blocked) = map { /^SigBlk:\s*(\w+)/ } <$status>;
        my @ignored = grep { $SIG{$_} eq "IGNORE" } qw(PIPE HUP INT TERM XFSZ ALRM CHLD);
        print "A: b\n\n", join "|", getcwd(), "@open", hex $blocked, "@ignored", "@ARGV";
        """, "[limit all]\nrate = 9/min", front)
    assert gateway.get("/?--help").text == f"{site.path}/cgi-bin|0 1 2|0||"


def test_a_cgi_that_closes_its_output_has_answered_and_is_ended_at_the_timeout(site):
    gateway = before_cgi(site, f"{PRINT_HEAD}; exec >&-; {SLEEPER}", "timeout = 2s")
    assert gateway.get().protocol_status == 0
    wait_until_gone(sleeper_pids(site))
    assert not gateway.log.lines("handler_")


def test_a_job_that_a_cgi_leaves_in_the_background_is_not_ended(site):
    gateway = before_cgi(site, f"{PRINT_HEAD}; mkfifo go; cat go >/dev/null 2>&1 & echo $!")
    job = int(gateway.get().text)
    assert gateway.stop() == 0
    assert process.alive(job)
    (site.path / "cgi-bin/go").write_text("")
    wait_until_gone([job])


def test_a_redirect_does_not_bring_http_proxy_back(site):
    app = site.recorder()
    before(site, app.address).get(REDIRECT_HANDLER="stint", PATH_INFO="/a", REDIRECT_HTTP_PROXY="x")
    assert "HTTP_PROXY" not in app.requests[0].variables


@pytest.mark.once
def test_php_cgi_runs_though_the_web_server_sent_no_redirect_status(site):
    page = site.write("a.php", b"<?php echo 'page ', $_GET['n'];")
    gateway = site.stintd(f"[handler php]\ncgi = {programs.installed('php-cgi')}")
    assert gateway.get("/a.php?n=1", SCRIPT_FILENAME=str(page)).text == "page 1"
