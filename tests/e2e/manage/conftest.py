"""A host that a module's tests share, with its gateway and its engine."""

import shlex
from functools import cached_property

import pytest

from harness.gateway import Gateway
from harness.host import Host


class Site:
    def __init__(self, catalog, host):
        self.catalog, self.host, self.gateway = catalog, host, Gateway(host)
        host.configure({"url": "http://127.0.0.1:1"}, "clickhouse.default")

    @cached_property
    def engine(self):
        engine = self.host.listening_clickhouse(config=self.gateway.collection)
        engine.query(self.gateway.database_sql())
        self.host.configure({"url": engine.url}, "clickhouse.default")
        return engine

    def new_name(self):
        return f"{self.catalog.new_namespace()}.orders"


@pytest.fixture(scope="package")
def site(peers, tmp_path_factory):
    catalog = peers.catalog("icefence")
    with Host(tmp_path_factory.mktemp("manage"), catalog.settings()) as host:
        yield Site(catalog, host)


@pytest.fixture
def undo(host):
    """Runs the command that a report offers."""

    def run(report):
        program, *arguments = shlex.split(report["undo"])
        assert program == "icefence"
        return host.json(*arguments)

    return run
