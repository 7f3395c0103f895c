"""One catalog on S3, one gateway and one engine, shared by the tests of a module."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pytest

from harness.gateway import Gateway
from harness.host import Host


@dataclass
class Site:
    catalog: Any
    host: Host
    gateway: Gateway

    @cached_property
    def engine(self):
        engine = self.host.clickhouse(config=self.gateway.collection)  # it has no key to the store
        engine.query(self.gateway.database_sql())
        return engine

    def sources(self, table):
        """The table in both forms."""
        return [f"iceberg(icefence, url = iceberg_url('{table}'))", f"lake.`{table}`"]

    def gives(self, table, expected, columns="id", rest="ORDER BY 1"):
        for source in self.sources(table):
            rows = self.engine.rows(f"SELECT {columns} FROM {source} {rest}")
            assert [value for (value,) in rows] == expected, source


@pytest.fixture(scope="module")
def site(peers, tmp_path_factory):
    catalog = peers.catalog("icefence-s3")
    settings = catalog.settings()
    settings["allowed-locations"] += ", s3://other/gateway/"
    with Host(tmp_path_factory.mktemp("gateway"), settings) as host:
        yield Site(catalog, host, Gateway(host, {"recheck-ms": 500}))


@pytest.fixture
def name(site):
    """For a new table."""
    return f"{site.catalog.new_namespace()}.orders"
