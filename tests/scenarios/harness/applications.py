"""The presets, and the real applications that they describe, each put in a site's folder."""
import os
import shutil

from . import account, process, programs, setups

SECRET = "0123456789abcdef0123"
PHP = "[handler php]\nfastcgi = /run/php/php-fpm.sock\n"


def presets(site):
    """As `make install` leaves them beside stintd.ini."""
    shutil.copytree(programs.SOURCE / "etc/presets", site.path / "presets", dirs_exist_ok=True)


def with_limits(site, *names):
    """The start of a configuration that switches these presets on, with their example limits."""
    presets(site)
    globs = " ".join(f"presets/{name}*.ini" for name in names)
    return f"[stintd]\nsecret = {SECRET}\ninclude = {globs}\n"


def git(site, *arguments, check=True):
    done = process.run("git", "-c", "user.name=Tester", "-c", "user.email=tester@example.org",
                       *arguments, cwd=site.path,
                       env={"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"})
    assert not check or done.returncode == 0, done.stderr
    return done


def forge(site):
    """git/r.git, with two commits of f.txt, for cgit, gitweb and git-http-backend."""
    git(site, "init", "-q", "-b", "main", "work")
    for text in "first", "second":
        site.write("work/f.txt", text)
        git(site, "-C", "work", "add", ".")
        git(site, "-C", "work", "commit", "-qm", f"Write the {text} text")
    git(site, "-C", "work", "tag", "old", "main~1")
    git(site, "clone", "-q", "--bare", "work", "git/r.git")
    site.write("cgitrc", "virtual-root=/cgit/\nenable-blame=1\nsnapshots=tar.gz\nmax-stats=year\n"
                         f"scan-path={site.path}/git")
    site.write("gitweb.conf", f"$projectroot = '{site.path}/git';\n"
                              "$feature{'blame'}{'default'} = [1];")


def copy(source, target, without=frozenset(), how=shutil.copyfile):
    """Debian's links lead to where the package would be installed, so they are left out."""
    def ignore(folder, names):
        return [name for name in names if name in without or os.path.islink(f"{folder}/{name}")]

    shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True, copy_function=how)


def link(source, target):
    """For thousands of files that are only read. Links are much quicker, but need one mount."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def dokuwiki(site):
    """In html/dokuwiki/, with the user of harness.setups."""
    package, top = programs.unpacked("dokuwiki"), site.path / "html/dokuwiki"
    site.folder(top)
    languages = set(os.listdir(package / "usr/share/dokuwiki/inc/lang")) - {"en"}
    copy(package / "usr/share/dokuwiki", top, {"preload.php", *languages})
    copy(package / "var/lib/dokuwiki", top, languages)
    copy(package / "etc/dokuwiki", top / "conf")
    for path in [top / "data", *(top / "data").rglob("*")]:
        account.hand_over(path)
    hashed = process.run("php", "-n", "-r", f"echo password_hash('{setups.PASSWORD}', "
                                            "PASSWORD_BCRYPT, ['cost' => 4]);").stdout
    site.write(top / "conf/users.auth.php", f"{setups.USER}:{hashed}:Tester:t@example.org:user")
    site.write(top / "conf/acl.auth.php", "* @ALL 1\n* @user 8")
    site.write(top / "conf/local.php", """<?php
        $conf['savedir'] = DOKU_INC . 'data';
        $conf['useacl'] = 1;
        $conf['allowdebug'] = 1;
        $conf['updatecheck'] = 0;
        $conf['dnslookups'] = 0;""")


def mediawiki(site):
    """In html/w/, in English, with its data in SQLite."""
    top = site.folder("html/w")
    packages = [programs.unpacked(name) / "usr/share/mediawiki"
                for name in ["mediawiki", "mediawiki-classes"]]
    unused = {"extensions-core", "MinervaNeue", "Timeless", "Vector", "idle-dom", "moment", "ooui"}
    unused |= {path.name for path in (packages[0] / "languages").glob("*/*.*")
               if path.parent.name != "data" and path.stem not in ["en", "MessagesEn"]}
    for package in packages:
        copy(package, top, unused, link)
    done = process.run("php", top / "maintenance/install.php", "--dbtype=sqlite",
                       f"--dbpath={site.folder('wikidata')}", "--scriptpath=/w", "--skins=MonoBook",
                       "--server=http://127.0.0.1", f"--pass={setups.PASSWORD}", "Wiki", "Tester",
                       timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    with (top / "LocalSettings.php").open("a") as settings:
        settings.write("$wgJobRunRate = 0;\n$wgPingback = false;\n$wgArticlePath = '/wiki/$1';\n"
                       f"$wgCacheDirectory = '{site.folder('wikicache')}';\n")
