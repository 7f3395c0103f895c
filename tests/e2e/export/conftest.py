"""The tests share one engine, and keep apart by database."""

import re

import pytest

from harness import tables
from harness.duckdb import DuckDB
from harness.faults import Proxy
from harness.host import Host
from harness.listening import HttpSession

EXPORTER = """<clickhouse><users><exporter>
    <password>secret</password>
    <profile>limited</profile>
    <grants>
        <query>GRANT SELECT, CREATE TEMPORARY TABLE, CREATE ARBITRARY TEMPORARY TABLE ON *.*</query>
        <query>GRANT TABLE ENGINE ON MergeTree</query>
    </grants>
</exporter></users><profiles><limited>
    <readonly>2</readonly>
    <limit>3</limit>
    <max_result_rows>100000</max_result_rows>
    <result_overflow_mode>break</result_overflow_mode>
    <max_rows_to_read>200000</max_rows_to_read>
    <read_overflow_mode>break</read_overflow_mode>
    <cast_keep_nullable>1</cast_keep_nullable>
    <data_type_default_nullable>1</data_type_default_nullable>
    <session_timezone>Asia/Tokyo</session_timezone>
    <date_time_output_format>unix_timestamp</date_time_output_format>
    <output_format_parquet_string_as_string>0</output_format_parquet_string_as_string>
</limited></profiles></clickhouse>"""


@pytest.fixture(scope="package")
def engine(tmp_path_factory):
    """It has no storage keys. Its user `exporter` has the fewest grants, and an odd profile."""
    with Host(tmp_path_factory.mktemp("engine")) as host:
        yield host.listening_clickhouse(users=[EXPORTER])


@pytest.fixture(scope="package")
def duck(tmp_path_factory):
    with DuckDB(tmp_path_factory.mktemp("duckdb")) as session:
        yield session


class Scene:
    """A ClickHouse table and an Iceberg table, both called `name`."""

    def __init__(self, host, catalog, namespace, url, cleanup):
        self.host, self.catalog, self.name = host, catalog, f"{namespace}.events"
        self.sql, self._cleanup = HttpSession(url), cleanup
        self.sql.query(f"CREATE DATABASE {namespace}")
        host.configure({"url": url}, "clickhouse.default")

    def as_exporter(self):
        self.host.configure({"user": "exporter", "password": "secret"}, "clickhouse.default")

    def create(self, columns, *options):
        self.host.run("create", self.name, "--columns", columns, *options)

    def export(self, select, *options):
        return self.host.json("export", self.name, select, *options)

    def refusal(self, select, *options):
        return self.host.refusal("export", self.name, select, *options)

    def table(self):
        return self.catalog.client.load_table(self.name)

    def ids(self, ref=None):
        return [row["id"] for row in tables.rows(self.table(), ref, selected_fields=("id",))]

    def files(self):
        return [task.file for task in self.table().scan().plan_files()]

    def orphans(self):
        """The data files in the store that no snapshot has."""
        table = self.table()
        named = {
            task.file.file_path.rpartition("/")[2]
            for snapshot in table.snapshots()
            for task in table.scan(snapshot_id=snapshot.snapshot_id).plan_files()
        }
        stored = self.catalog.storage.files(f"{table.location()}/data")
        return [file for file in stored if file.rpartition("/")[2] not in named]

    def on_query(self, pattern, action):
        """Applies a fault to the first query that matches."""
        wire, matches = self._cleanup.enter_context(Proxy(self.sql.url)), []

        def act(request, serve):
            if matches or not re.search(pattern, f"{request.target} {request.body.decode()}"):
                return serve(request)
            matches.append(request)
            return action(request, serve)

        wire.on("POST", "", act, times=None)
        self.host.configure({"url": wire.url}, "clickhouse.default")


@pytest.fixture
def scene(host, catalog, namespace, engine, cleanup):
    return Scene(host, catalog, namespace, engine.url, cleanup)
