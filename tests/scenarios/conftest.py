"""The fixtures of every scenario. harness/__init__.py shows how to write one."""
import os
from collections.abc import Iterator

import hypothesis
import pytest

from harness import Site, programs
from harness.tables import Table

# Servers may run as another user than the tests, and must be able to read what the tests write.
os.umask(0o022)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.too_slow,
                           hypothesis.HealthCheck.function_scoped_fixture])
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def site() -> Iterator[Site]:
    """A private folder and the servers that the test starts in it."""
    with Site() as made:
        yield made


@pytest.fixture(scope="module")
def shared_site() -> Iterator[Site]:
    """Like `site`, for servers that all the tests of a file use."""
    with Site() as made:
        yield made


@pytest.fixture(scope="module")
def table(shared_site: Site) -> Table:
    """Checks configurations and matches requests without a server, in `shared_site`."""
    return Table(shared_site)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Function) -> Iterator[None]:
    """Shows the servers' logs under a failure, since their folder is about to go."""
    report = (yield).get_result()
    if report.failed:
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(owner := getattr(value, "site", value), Site):
                report.sections += owner.logs()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The long files go first, so that no worker is left alone with one at the end."""
    long = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long)


def pytest_unconfigure() -> None:
    programs.remove_copies()
