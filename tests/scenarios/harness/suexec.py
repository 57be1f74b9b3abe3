"""Real suexec, for tests that run as root.

It is found only at fixed paths, so Apache gets a mount namespace in which those and the accounts
are the scenario's.
"""
import os
import shutil

from . import account, programs

NAMESPACE = """
    mount --bind /usr/lib/apache2/modules $0/modules
    mount --rbind $0 /usr/lib/apache2
    mount --bind $0/etc /etc/apache2
    mount --bind $0/log /var/log
    mount --bind $0/passwd /etc/passwd
    mount --bind $0/group /etc/group
    exec "$@"
"""


def with_suexec(site, owners):
    """Returns the command that starts Apache, and its lines. `owners` gives each name its uid."""
    if not account.IS_ROOT:
        return [], f"UserDir {site.path}/home/*/public_html\n"
    site.write(f"ns/etc/suexec/{account.USER.pw_name}", f"{site.path}\npublic_html")
    for name in "modules", "log/apache2":
        site.folder(f"ns/{name}")
    forms = {"passwd": "{0}:x:{1}:{1}::{2}/home/{0}:/bin/sh\n", "group": "{0}:x:{1}:\n"}
    for name, form in forms.items():
        with open(f"/etc/{name}") as real:
            site.write(f"ns/{name}", real.read() + "".join(
                form.format(*owner, site.path) for owner in owners.items()))
    suexec = site.path / "ns/suexec"
    shutil.copy(programs.unpacked("apache2-suexec-custom") / "usr/lib/apache2/suexec-custom",
                suexec)
    os.chown(suexec, 0, account.USER.pw_gid)
    suexec.chmod(0o4750)
    return (["unshare", "--mount", "sh", "-ec", NAMESPACE, suexec.parent],
            f"User #{account.USER.pw_uid}\nGroup #{account.USER.pw_gid}\nUserDir public_html\n")
