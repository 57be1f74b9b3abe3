'''Real servers for scenarios. A test asks its `site` for them, and the site stops them.

    def test_third_request_is_refused(site):
        app = site.recorder()
        gateway = site.stintd(f"""
            [handler app]
            fastcgi = {app.address}
            [limit visitors]
            rate = 2/min
            """, redis=site.redis())
        assert gateway.statuses(3) == [200, 200, 429]
        assert len(app.requests) == 2
        gateway.log.wait_for("refused")

site.py lists all that can be started. To run a file against a build:

    STINTD_BUILD=build/sanitize /usr/bin/python3 -m pytest tests/scenarios/defences/test_bans.py
'''
from .client import Response
from .site import Site
from .waiting import DEADLINE, wait_until

__all__ = ["DEADLINE", "Response", "Site", "wait_until"]
