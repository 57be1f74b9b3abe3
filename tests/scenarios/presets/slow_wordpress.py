"""The WordPress preset before the real WordPress, on MariaDB. Run `tests/packages.sh wordpress`,
and then pytest on this file."""
import pytest

from harness import applications, manual, process, programs, setups
from harness.marking import FORM, Marked, cheap, costly

pytestmark = pytest.mark.once

SEARCHED = "X-Searched"
REWRITES = {
    "lighttpd": """
        server.modules += ("mod_rewrite")
        url.rewrite-if-not-file = ("^/(?![^?]*[.]php)" => "/index.php${qsa}")""",
    "apache": "FallbackResource /index.php",
}


def mariadb(site):
    home, address = site.home("mariadb"), site.address("mariadb")
    site.folder(home / "wordpress")
    site.start(process.Server(
        [programs.installed("mariadbd"), "--no-defaults", f"--datadir={home}", f"--tmpdir={home}",
         "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--skip-networking",
         "--skip-grant-tables", f"--socket={address}"], address, home / "mariadb.log"))
    return address


@pytest.fixture(scope="module")
def database(shared_site):
    return mariadb(shared_site)


def wordpress(site, database):
    """In html/, with the user of harness.setups, and a header on each answer that searched."""
    top = site.folder("html")
    applications.copy(programs.unpacked("wordpress") / "usr/share/wordpress", top,
                      {"wp-config.php"}, applications.link)
    site.write(top / "wp-config.php", f"""<?php
        define('DB_NAME', 'wordpress');
        define('DB_HOST', 'localhost:{database}');
        define('DB_USER', 'any');
        define('DB_PASSWORD', '');
        define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1'));
        define('WP_SITEURL', WP_HOME);
        define('DISABLE_WP_CRON', true);
        define('WP_HTTP_BLOCK_EXTERNAL', true);
        $table_prefix = 'wp_';
        require_once ABSPATH . 'wp-settings.php';""")
    site.write(top / "wp-content/mu-plugins/watch.php", f"""<?php
        add_filter('pre_http_request', fn () => new WP_Error('offline'));
        add_filter('pre_wp_mail', '__return_true');
        add_filter('posts_search', function ($where) {{
            if ($where) header('{SEARCHED}: yes');
            return $where;
        }});""")
    done = process.run("php", "-r", f"""
        define('WP_INSTALLING', true);
        require '{top}/wp-load.php';
        require ABSPATH . 'wp-admin/includes/upgrade.php';
        is_blog_installed() or wp_install('Blog', '{setups.USER}', 't@example.org', false, '',
                                          '{setups.PASSWORD}');
        $wp_rewrite->set_permalink_structure('/%postname%/');
        delete_option('rewrite_rules');""", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    site.php_fpm(extensions=True)


@pytest.mark.parametrize("server", REWRITES)
def test_searches(site, database, server):
    wordpress(site, database)
    marked = Marked(site, "wordpress", applications.PHP, REWRITES[server], server)
    posts = "/wp-json/wp/v2/posts"
    marked.assert_rows([
        *costly(SEARCHED, "/?s=a", "/?+s=a", "/search/a/feed/", "/search/a/../../b", ("/", "s=a"),
                "/wp-signup.php?s=a", "/wp-activate.php?s=a", "/wp-trackback.php?s=a",
                "/wp-blog-header.php?s=a",
                ("PUT", f"{posts}?_method=GET", b'{"search": "a"}',
                 {"Content-Type": "application/json"})),
        *cheap("Hello world", "/feed/", posts),
        *cheap("user_login", "/wp-login.php"),
    ])
    marked.assert_spellings(100, ["s=", "search=", "p=1", "z=1", "rest_route=/"], {SEARCHED: [
        "/?s=a", "/index.php?s=a", "/search/a", "/index.php/search/a", "/wp-signup.php?s=a",
        f"{posts}?search=a", "/?rest_route=/wp/v2/search&search=a"]})


def test_only_wrong_passwords_are_charged(site, database):
    wordpress(site, database)
    site.stintd(applications.with_limits(site, "wordpress") + applications.PHP)
    web = setups.web_server(site, "apache", manual.block("apache", "The daemon"))

    def log_in(password, more=""):
        form = f"log={setups.USER}&pwd={password}{more}"
        return web.post("/wp-login.php", form.encode(), headers=FORM).status

    assert [log_in(setups.PASSWORD) for _ in range(6)] == [302] * 6
    assert [log_in(setups.PASSWORD, "&interim-login=1") for _ in range(6)] == [200] * 6
    # With reauth, WordPress deletes the login cookie, which is a Set-Cookie too.
    assert [log_in("wrong", more) for more in ["", "&interim-login=1", "&reauth=1"] * 2] == [
        200] * 5 + [429]
