"""The account that servers run under: the caller's own, or `nobody` when the caller is root.

Apache refuses to serve as root, and with one account for everything a scenario behaves the same
whoever runs it.
"""
import os
import pwd
from pathlib import Path
from typing import Any

IS_ROOT = os.geteuid() == 0
USER = pwd.getpwnam("nobody") if IS_ROOT else pwd.getpwuid(os.geteuid())

# Arguments for subprocess.Popen that start a program under that account.
UNPRIVILEGED: dict[str, Any] = (
    {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if IS_ROOT else {})
# The same, as the start of a command.
SETPRIV = ["/usr/bin/setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]


def hand_over(path: Path) -> Path:
    """Makes `path` belong to the servers' account."""
    if IS_ROOT:
        os.chown(path, USER.pw_uid, USER.pw_gid)
    return path
