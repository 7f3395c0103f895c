"""A partitioned table, a model of its rows, and the readers that must agree with the model."""

import collections
import contextlib
import functools
import uuid

import pyarrow as pa
import pytest
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.types import DoubleType, LongType, NestedField, StringType

from harness.commits import Target, parquet
from harness.duckdb import DuckDB
from harness.host import Host
from harness.readers import Condition, DuckDBReader, PyIcebergReader, arrow_schema, plain_rows

SCHEMA = Schema(
    NestedField(1, "id", LongType(), required=True),
    NestedField(2, "region", StringType()),
    NestedField(3, "customer", LongType()),
    NestedField(4, "total", DoubleType()),
)
SPEC = PartitionSpec(
    PartitionField(2, 1000, IdentityTransform(), "region"),
    PartitionField(3, 1001, BucketTransform(2), "customer_bucket"),
)
FILTERS = [{}, {"region": "eu"}, {"customer": 1}, {"region": "us", "customer": 3}]


class Sales(Target):
    """`rows` is what the table must hold. Customers 1 and 2 share a bucket, and 3 has the other."""

    def __init__(self, catalog, name, host, readers):
        super().__init__(catalog, name)
        self.host, self.readers, self.rows = host, readers, []

    def create(self, version=2, spec=SPEC, properties=(), **options):
        properties = {"format-version": str(version), **dict(properties)}
        self.table = self.catalog.client.create_table(
            self.name, SCHEMA, partition_spec=spec, properties=properties, **options
        )
        return self

    @staticmethod
    def new_rows(ids, **fixed):
        regions = ("eu", "us", None)
        return [
            {"id": n, "region": regions[n % 3], "customer": n // 3 % 3 + 1, "total": n / 2} | fixed
            for n in ids
        ]

    def files_of(self, rows, folder=None):
        """One new file for each region and customer."""
        parts, locations = collections.defaultdict(list), []
        for row in rows:
            parts[row["region"], row["customer"]].append(row)
        for part in parts.values():
            locations.append(f"{folder or f'{self.folder}/data'}/{uuid.uuid4()}.parquet")
            contents = parquet(pa.Table.from_pylist(part, arrow_schema(self.table)))
            self.catalog.storage.write(locations[-1], contents)
        self.staged.update(locations)
        return locations

    def add(self, ids, **fixed):
        rows = self.new_rows(ids, **fixed)
        self.host.run("register", self.name, *self.files_of(rows))
        self.rows += rows

    def forget(self, gone):
        self.rows = [row for row in self.rows if not gone(row)]

    def head(self):
        return self.table.refresh().current_snapshot()

    def paths(self):
        return {task.file.file_path for task in self.table.refresh().scan().plan_files()}

    def expected(self, wanted):
        rows = [row for row in self.rows if wanted.items() <= row.items()]
        return sorted(rows, key=lambda row: row["id"])

    def check(self):
        self.table.refresh()
        for wanted in FILTERS:
            conditions = [Condition(name, "eq", pa.scalar(value)) for name, value in wanted.items()]
            expected = plain_rows(
                pa.Table.from_pylist(self.expected(wanted), arrow_schema(self.table))
            )
            for reader in self.readers:
                assert reader.rows(self.catalog, self.table, conditions) == expected
        assert self.orphans() == set()

    def check_in(self, spark):
        for wanted in FILTERS:
            where = " AND ".join(f"{name} = {value!r}" for name, value in wanted.items()) or "true"
            found = spark.sql(f"SELECT * FROM {self.name} WHERE {where} ORDER BY id")
            assert found == [tuple(row.values()) for row in self.expected(wanted)]


@pytest.fixture(scope="package")
def readers(tmp_path_factory):
    with DuckDB(tmp_path_factory.mktemp("duckdb")) as session:
        yield [PyIcebergReader(), DuckDBReader(session)]


@pytest.fixture
def sales(catalog, namespace, host, readers):
    """Not yet created."""
    host.configure({"commit.retry.max-wait-ms": 50})
    return Sales(catalog, f"{namespace}.sales", host, readers)


@pytest.fixture(scope="package")
def servers(tmp_path_factory, peers):
    """Gives the ClickHouse of a kind of catalog. Its keys can only read."""

    @functools.cache
    def server_of(kind):
        catalog = peers.catalog(kind)
        host = stack.enter_context(Host(tmp_path_factory.mktemp("server"), catalog.settings()))
        return host.listening_clickhouse(s3=peers.seaweedfs.reader if catalog.on_s3 else None)

    with contextlib.ExitStack() as stack:
        yield server_of


@pytest.fixture
def server(servers, catalog, host):
    host.configure({"url": servers(catalog.kind).url}, "clickhouse.default")
    return servers(catalog.kind)


@pytest.fixture
def wire(server, host, new_proxy):
    """A proxy between `host` and its ClickHouse."""
    proxy = new_proxy(server.url)
    host.configure({"url": proxy.url}, "clickhouse.default")
    return proxy
