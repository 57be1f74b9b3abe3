"""docs/shared-hosting.md, step by step, as a customer who can only upload files.

Under root, Apache runs the customer's programs through real suexec. Otherwise all runs as the
caller, who then is the customer.
"""
import base64
import hashlib
import itertools
import os
import shutil
import subprocess

import pytest

from harness import account, manual, process, programs, webservers
from harness.suexec import with_suexec

pytestmark = pytest.mark.once

UID = 61000 if account.IS_ROOT else os.getuid()
PAGE = "<?php echo file_get_contents('/proc/self/status'), $_SERVER['SCRIPT_NAME'], @$_POST['a'];"
BLOCKS = {place: [text for *_, text in found] for place, found in itertools.groupby(
    manual.blocks("shared-hosting"), lambda block: block[0])}
[_, INI], [HTACCESS, UPLOADS], [CGI_HTACCESS, CGI_INI] = (
    BLOCKS[heading] for heading in ["2. Configure it", "3. Send the pages through it",
                                    "CGI programs"])
REWRITE = "RewriteEngine On\nRewriteRule ^blog/ /index.php [L]\n"


class Customer:
    def __init__(self, site, name, cgi_bin):
        self.name, self.home, self.cgi_bin = name, site.path / "home" / name, cgi_bin
        self.upload(f"{cgi_bin}/stint.cgi", programs.built("stint.cgi").read_bytes(), 0o755)
        self.upload("public_html/index.php", PAGE)
        self.upload("public_html/.htaccess", HTACCESS + CGI_HTACCESS + REWRITE)
        self.web = None

    def upload(self, name, content, mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        for each in [self.home, *self.home.rglob("*")]:
            os.chown(each, UID, UID if account.IS_ROOT else -1)

    def configure(self, text, folder="stintd"):
        for old in "stintd", "public_html/stintd":
            shutil.rmtree(self.home / old, ignore_errors=True)
        self.upload(f"{folder}/stintd.ini", text, 0o600)
        (self.home / folder).chmod(0o700)

    def request(self, target, method="GET", body=None, **headers):
        return self.web.request(method, target, body, {"Host": f"{self.name}.test", **headers})

    @property
    def virtual_host(self):
        """The host's side, which knows nothing of stintd."""
        return f"""
            <VirtualHost *>
                ServerName {self.name}.test
                DocumentRoot {self.home}/public_html
                ScriptAlias /cgi-bin/ {self.home}/{self.cgi_bin}/
                {"SuexecUserGroup erin erin" * account.IS_ROOT}
                <Directory {self.home}>
                    AllowOverride FileInfo AuthConfig
                    Require all granted
                </Directory>
            </VirtualHost>
            """


@pytest.fixture(scope="module")
def customers(shared_site):
    site = shared_site
    subprocess.run(["make", "-s", "-C", programs.BUILD, "stint.cgi"], check=True,
                   capture_output=True)
    site.path.chmod(0o755)
    site.folder("html")
    both = [Customer(site, "beside", "cgi-bin"), Customer(site, "within", "public_html/cgi-bin")]
    wrapper, accounts = with_suexec(site, {"erin": UID})
    config = f"TypesConfig /dev/null\n{accounts}" + "".join(each.virtual_host for each in both)
    plain = webservers.apache(site.home("apache"), site.port(), config,
                              ["mime", "actions", "rewrite", "cgid", "suexec", "userdir"])
    conf = plain.log.path.with_name("apache.conf")
    conf.write_text(conf.read_text().replace(f"ScriptAlias /cgi-bin/ {site.path}/cgi-bin/", ""))
    web = site.start(webservers.WebServer([*wrapper, *plain.command], plain.address, plain.log.path,
                                          user=None, group=None))
    for each in both:
        each.web, each.site = web, site
    return both


@pytest.fixture(params=[0, 1], ids=["cgi-bin beside the site", "cgi-bin within it"])
def customer(customers, request):
    customers[request.param].configure(INI)
    return customers[request.param]


def test_the_program_needs_no_library(customers):
    assert "INTERP" not in process.run("readelf", "-l", programs.built("stint.cgi")).stdout
    assert "LOAD" in process.run("readelf", "-l", programs.built("stint.cgi")).stdout


def test_pages_run_as_the_customer_and_are_limited(customer):
    answer = customer.request("/")
    assert f"Uid:\t{UID}\t" in answer.text and answer.text.endswith("/index.php")
    assert answer.headers["X-RateLimit-Remaining"] == "119"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = customer.request("/blog/hello", "POST", b"a=posted", **form)
    assert answer.text.endswith("/index.phpposted")
    assert answer.headers["X-RateLimit-Remaining"] == "118"
    # As an editor on Windows saves it.
    customer.upload("stintd/stintd.ini", "\ufeff" + INI.replace("120", "3").replace("\n", "\r\n"),
                    0o600)
    assert [customer.request("/").status for _ in range(2)] == [200, 429]
    assert "event=refused" in (customer.home / "stintd/stintd.log").read_text()
    (customer.home / "stintd/state").unlink()
    assert customer.request("/").status == 200


def test_cgi_programs(customer):
    customer.configure(INI.replace("[handler php]", CGI_INI + "[handler php]"))
    customer.upload("public_html/search.cgi",
                    '#!/bin/sh\nprintf "Content-Type: text/plain\\n\\n$(id -u) $PATH_INFO"', 0o755)
    answer = customer.request("/search.cgi/more")
    assert (answer.text, answer.headers["X-RateLimit-Remaining"]) == (f"{UID} /more", "119")


def test_passwords_and_denials_hold_and_its_own_url_runs_nothing(customer):
    digest = base64.b64encode(hashlib.sha1(b"right").digest()).decode()
    customer.upload("users", f"ann:{{SHA}}{digest}\n")
    customer.upload("public_html/private/.htaccess", "AuthType Basic\nAuthName site\n"
                    f"AuthUserFile {customer.home}/users\nRequire valid-user\n")
    customer.upload("public_html/uploads/.htaccess", UPLOADS)
    for folder in "private", "uploads":
        customer.upload(f"public_html/{folder}/a.php", PAGE)
    login = {"Authorization": "Basic " + base64.b64encode(b"ann:right").decode()}
    assert [customer.request(target, **headers).status for target, headers in [
        ("/private/a.php", login), ("/private/a.php", {}), ("/uploads/a.php", {}),
        ("/cgi-bin/stint.cgi", {}), ("/cgi-bin/stint.cgi/private/a.php", {}),
        ("/cgi-bin/stint.cgi/uploads/a.php", {})]] == [200, 401, 403, 403, 403, 403]


def test_a_file_in_the_site_s_folder_does_not_replace_the_customer_s(customers):
    customer = customers[1]
    customer.configure(INI)
    customer.upload("public_html/stintd/stintd.ini", INI.replace("120", "5"), 0o600)
    assert customer.request("/").headers["X-RateLimit-Remaining"] == "119"


@pytest.mark.parametrize("folder, mode, text, cause", [
    ("public_html/stintd", 0o700, INI, "the web serves that folder"),
    ("stintd", 0o777, INI, "other users could change it"),
    ("stintd", 0o700, INI.replace("state = state", ""), "or state = FILE"),
    ("elsewhere", 0o700, INI, "stintd/stintd.ini in a folder above")],
    ids=["served", "writable", "no store", "missing"])
def test_the_error_log_names_each_mistake(customers, folder, mode, text, cause):
    customer = customers[1]
    customer.configure(text, folder)
    (customer.home / folder).chmod(mode)
    assert customer.request("/").status == 500
    customer.web.log.wait_for(cause)
