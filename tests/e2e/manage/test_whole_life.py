"""Other engines read the right rows after each step of a table's life, also through filters."""

import datetime
import decimal
import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.expressions import AlwaysTrue, EqualTo, GreaterThanOrEqual

from harness import duckdb
from harness.spark import Spark

START = datetime.datetime(2026, 2, 27, 22, tzinfo=datetime.UTC)
MARCH = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)
# As SQL, for PyIceberg, and for the expected rows.
FILTERS = [
    ("1 = 1", AlwaysTrue(), lambda _: True),
    ("id = 2", EqualTo("id", 2), lambda row: row["id"] == 2),
    ("id = 7", EqualTo("id", 7), lambda row: row["id"] == 7),
    ("id = 12", EqualTo("id", 12), lambda row: row["id"] == 12),
    (
        "stamp >= CAST('2026-03-01 00:00:00' AS timestamp)",
        GreaterThanOrEqual("stamp", MARCH),
        lambda row: row["stamp"] >= MARCH,
    ),
    ("region = 'europe'", EqualTo("region", "europe"), lambda row: row["region"] == "europe"),
]


class Life:
    """Runs icefence's commands on one table, and keeps the rows that it should then have."""

    def __init__(self, host, catalog, engine, folder, readers):
        self.host, self.catalog, self.folder, self.readers = host, catalog, folder, readers
        self.engine, self.name = engine, f"{catalog.new_namespace()}.orders"
        host.configure({"url": engine.url}, "clickhouse.default")
        self.ids = itertools.count(1)
        self.rows = {"main": []}
        self.types = {
            "id": pa.int64(),
            "stamp": pa.timestamp("us", "UTC"),
            "region": pa.string(),
            "total": pa.int32(),
            "price": pa.decimal128(9, 2),
        }

    def value(self, column, n):
        special = {
            "id": n,
            "stamp": START + datetime.timedelta(hours=13 * n),
            "region": ("europe", "asia", None)[n % 3],
            "price": decimal.Decimal(n) / 4,
            "note": f"note {n}",
            "remark": f"remark {n}",
        }
        return special.get(column, n + 2**40 if self.types[column] == pa.int64() else 10 * n)

    def new_rows(self, count):
        ids = itertools.islice(self.ids, count)
        return [{column: self.value(column, n) for column in self.types} for n in ids]

    def select(self, rows):
        data = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, pa.schema(self.types)), data)
        return f"SELECT * FROM format(Parquet, unhex('{data.getvalue().to_pybytes().hex()}'))"

    def export(self, rows, *options):
        self.do("export", self.select(rows), *options)
        self.rows["main"] = self.rows["main"] + rows

    def export_by_job(self, rows):
        source = f"default.{self.name.replace('.', '_')}"
        self.engine.query(
            f"CREATE TABLE {source} ENGINE = MergeTree ORDER BY id"
            f" AS SELECT * REPLACE (assumeNotNull(id) AS id) FROM ({self.select(rows)})"
        )
        job = {"type": "export", "source": source, "table": self.name, "cursor": "id", "lag-ms": 0}
        self.host.configure(job, "job.orders")
        self.host.run("follow", "--once")
        self.rows["main"] = self.rows["main"] + rows

    def write(self, count, branch="main"):
        """One row to a file, which fits any partitioning. The files have no field ids."""
        rows = self.new_rows(count)
        paths = [self.folder / f"{self.name}-{row['id']}.parquet" for row in rows]
        for row, path in zip(rows, paths, strict=True):
            pq.write_table(pa.Table.from_pylist([row], pa.schema(self.types)), path)
        self.host.run("ingest", f"{self.name}@{branch}", *paths)
        self.rows[branch] = self.rows[branch] + rows
        return rows

    def rename(self, old, new):
        self.types = {new if name == old else name: kind for name, kind in self.types.items()}
        for row in itertools.chain(*self.rows.values()):
            if old in row:
                row[new] = row.pop(old)

    def do(self, command, *options, ref=""):
        return self.host.json(command, self.name + ref, *options)

    def check(self, step, ref="main"):
        columns = [name for name in self.types if name != "stamp"]
        table = self.catalog.client.load_table(self.name)
        assert [field.name for field in table.schema().fields] == list(self.types), step
        for sql, expression, keep in FILTERS:
            kept = [row for row in self.rows[ref] if keep(row)]
            expected = as_text([[row.get(name) for name in columns] for row in kept])
            for reader, read in self.readers.items():
                found = read(table, ref, columns, sql, expression)
                assert as_text(found) == expected, f"{reader} after {step}, where {sql}"


def as_text(rows):
    """Engines spell decimals differently."""

    def cell(value):
        try:
            return f"{decimal.Decimal(str(value)):.2f}"
        except decimal.InvalidOperation:
            return str(value)

    return sorted([cell(value) for value in row] for row in rows)


def live(life, version):
    columns = (
        "id Int64, stamp DateTime64(6), region Nullable(String), total Int32,"
        " price Nullable(Decimal(9, 2))"
    )
    layout = ("--partition-by", "day(stamp), bucket(4, id)", "--sort-by", "region, id DESC")
    life.do("create", "--columns", columns, *layout, "--format-version", version)
    life.check("create")
    life.export_by_job(life.new_rows(3))
    life.check("an export job")
    corrected = life.rows["main"].pop(1) | {"total": -1}  # it is alone in its partition
    life.export([corrected], "--replace-partitions")
    life.write(2)
    life.check("a backfill, and an ingest")

    life.do("alter", "--add", "note String", "--rename", "total TO amount")
    life.rename("total", "amount")
    life.types["note"] = pa.string()
    life.check("add and rename")
    life.do("alter", "--widen", "amount Int64, price Decimal(12, 2)")
    life.types |= {"amount": pa.int64(), "price": pa.decimal128(12, 2)}
    life.write(2)
    life.check("widen")
    life.do("alter", "--partition-by", "month(stamp), bucket(2, id), region", "--drop", "price")
    del life.types["price"]
    life.write(3)
    life.check("drop, and another partitioning")

    life.do("ref", "--tag", ref="@before")
    life.do("ref", "--branch", ref="@audit")
    life.rows["before"] = life.rows["audit"] = life.rows["main"]
    life.write(2, "audit")
    life.check("a write to a branch")
    life.check("a write to a branch", "audit")
    assert life.do("publish", ref="@audit")["status"] == "fast_forward"
    life.rows["main"] = life.rows["audit"]
    life.check("a fast-forward")

    late = life.write(1, "audit") + life.write(1, "audit")
    life.do("alter", "--partition-by", "hour(stamp), truncate(2, region), truncate(10, id)")
    life.do("alter", "--rename", "note TO remark")
    life.rename("note", "remark")
    life.write(2)
    assert life.do("publish", ref="@audit")["status"] == "replay"
    assert life.do("publish", ref="@audit")["status"] == "already_published"
    life.do("ref", "--drop", ref="@audit")
    life.rows["main"] += late
    life.check("a replay")

    life.do("rollback", "--to", "before")
    life.rows["main"] = life.rows["before"]
    life.check("a rollback")
    life.do("alter", "--partition-by", "year(stamp), bucket(4, id)", "--sort-by", "")
    life.write(1)
    life.export(life.new_rows(3))
    life.check("an ingest and an export after the rollback")


def pyiceberg(table, ref, columns, _, expression):
    scan = table.scan(expression)
    rows = (scan if ref == "main" else scan.use_ref(ref)).to_arrow().to_pylist()
    return [[row[name] for name in columns] for row in rows]


def through_duckdb(session):
    def read(table, ref, columns, where, _):
        at = "" if ref == "main" else f", snapshot_from_id = {table.refs()[ref].snapshot_id}"
        source = f"iceberg_scan({duckdb.literal(table.metadata_location)}{at})"
        return session.sql(f"SELECT {', '.join(columns)} FROM {source} WHERE {where}")

    return read


def through_sql(run, source):
    def read(table, ref, columns, where, _):
        version = source.format(name=".".join(table.name()), ref=ref)
        if ref == "main":
            version = version.removesuffix(" VERSION AS OF 'main'")
        return run(f"SELECT {', '.join(columns)} FROM {version} WHERE {where}")

    return read


@pytest.mark.catalogs("icefence")
@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.slow), 3])
def test_pyiceberg_and_duckdb(site, host, catalog, tmp_path, cleanup, version):
    session = cleanup.enter_context(duckdb.DuckDB(tmp_path))
    readers = {"PyIceberg": pyiceberg, "DuckDB": through_duckdb(session)}
    live(Life(host, catalog, site.engine, tmp_path, readers), version)


@pytest.mark.slow
@pytest.mark.parametrize("version", [2, 3])
def test_clickhouse(site, tmp_path, version):
    site.engine.query("SET session_timezone = 'UTC'")
    readers = {
        "the gateway": through_sql(site.engine.rows, "lake.`{name}@{ref}`"),
        "eval": through_sql(site.engine.rows, "eval(iceberg_safe_attach('{name}@{ref}'))"),
    }
    live(Life(site.host, site.catalog, site.engine, tmp_path, readers), version)


@pytest.mark.slow
@pytest.mark.catalogs("java")
def test_spark(site, host, catalog, tmp_path, cleanup):
    spark = cleanup.enter_context(Spark(catalog, tmp_path))
    for version in (2, 3):
        readers = {"Spark": through_sql(spark.sql, "{name} VERSION AS OF '{ref}'")}
        life = Life(host, catalog, site.engine, tmp_path, readers)
        live(life, version)
        spark.sql(f"INSERT INTO {life.name} VALUES (99, now(), 'asia', 1, 'from Spark')")
        listed = spark.sql(f"SELECT count(*), sum(record_count) FROM {life.name}.partitions")
        ours = life.do("partitions")
        assert listed == [(len(ours), sum(each["records"] for each in ours))]
