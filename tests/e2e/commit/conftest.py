import pytest

from harness.commits import Target


@pytest.fixture
def target(catalog, namespace, host):
    """An empty orders table, with waits short enough for tests."""
    host.configure({"commit.retry.max-wait-ms": 50})
    return Target(catalog, f"{namespace}.orders").create()
