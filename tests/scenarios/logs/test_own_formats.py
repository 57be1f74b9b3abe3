"""The directive that a real server logs by, pasted into --format, reads what that server wrote."""
import pytest

from harness.access_logs import config, refused, report
from harness.process import Log

DIRECTIVES = {
    "apache": r'LogFormat "%v:%p %A %a:%{remote}p %l %u [%{%F %T}t.%{usec_frac}t %{%z}t] %k %X %L '
              r'%m %U%q %H %<s/%>s %B %P %{tid}P %R \"%f\" %T/%D \"%{User-Agent}i\" %{a}C" own',
    "lighttpd": r'accesslog.format = "%h %V %u %{%s}t \"%r\" %>s %b %I %{ms}T \"%{User-Agent}i\""',
    "nginx": """log_format own '$msec $connection $remote_addr $scheme://$host$request_uri '
                '$request_method $status "$http_user_agent" $upstream_addr $request_time';""",
}
USES = {"apache": "CustomLog LOG own", "nginx": "access_log LOG own;",
        "lighttpd": 'server.modules += ("mod_accesslog")\naccesslog.filename = "|cat >LOG"'}


@pytest.mark.parametrize("server", DIRECTIVES)
def test_a_real_log(site, server):
    access = Log(site.path / "access.log")
    site.write("html/a.txt", "a")
    directive, use = DIRECTIVES[server], USES[server].replace("LOG", str(access.path))
    web = (site.nginx(use, directive) if server == "nginx"
           else getattr(site, server)(f"{directive}\n{use}"))
    for _ in range(3):
        web.request("GET", "/a.txt?q=1", b"", {"User-Agent": 'a "b"'}, "127.0.0.2")
    access.wait_for(r"a\.txt", 3)
    ini = config(site, "[limit a]\nparam = q\nper = ip path header:User-Agent\nrate = 1/day\n"
                       "[limit b]\ncount = time\nrate = 1h/day")
    found = report(site, ini, "replay", "--format", directive, access.path)
    assert refused(found["limits"][0]) == {'ip=127.0.0.2,path=/a.txt,header:user-agent=a "b"': 2}
    assert found["limits"][1]["judged"] == "fully"
