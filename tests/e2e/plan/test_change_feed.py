"""The option `with-deletes`, and the aggregate view that `icefence ddl` builds on it."""

import decimal
import re

import pyarrow as pa
import pytest
from pyiceberg.types import LongType

from harness.clickhouse import QueryError, literal
from harness.gateway import Gateway
from harness.host import Host
from harness.row_changes import RowWriter
from harness.tables import create_orders, head_id, orders

pytestmark = pytest.mark.catalogs("icefence-s3")


@pytest.fixture(scope="module")
def site(peers, tmp_path_factory):
    """Its catalog is also `gateway:`, where ClickHouse is given the gateway's key alone."""
    settings = peers.catalog("icefence-s3").settings()
    with Host(tmp_path_factory.mktemp("feed"), settings) as host:
        host.configure({**settings, "plan": "gateway"}, "catalog.gateway")
        host.configure({**settings, "clickhouse.max-query-size": 6000}, "catalog.tight")
        collection = Gateway(host).collection
        yield host, host.clickhouse(s3=peers.seaweedfs.reader, config=collection)


@pytest.fixture
def writer(catalog, name):
    create_orders(catalog, name)
    return RowWriter(catalog, name)


def feed(table, after, options=""):
    return f"eval(iceberg_changes_with('{table}', {after}, {literal(f'with-deletes, {options}')}))"


def signed(engine, *step):
    """Ids, which are negative for rows that went."""
    return engine.value(f"SELECT arraySort(groupArray(id * _iceberg_sign)) FROM {feed(*step)}")


@pytest.mark.sanitize
@pytest.mark.parametrize("plan", ["default", "gateway"])
def test_each_kind_of_change_gives_its_rows_and_opens_only_its_files(site, catalog, writer, plan):
    engine, table = site[1], f"{plan}:{writer.name}"
    files = [writer.data(orders(range(first, first + 3))) for first in (10, 20, 30, 40)]
    start = writer.commit(files)
    assert signed(engine, table, 0) == [10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42]
    catalog.storage.write(files[3].file_path, b"a query that opens this file fails")
    rewritten = writer.commit([writer.data(orders([10, 12]))], [files[0]])
    assert signed(engine, table, start) == [-12, -11, -10, 10, 12]
    assert signed(engine, table, start, "net") == [-11]
    masked = writer.commit([writer.position_deletes(files[1], [0, 1, 2])])
    assert signed(engine, table, rewritten) == [-22, -21, -20]
    upserted = writer.commit([writer.key_deletes("id", [21, 31]), writer.data(orders([31]))])
    assert signed(engine, table, masked) == [-31, 31]
    writer.commit([writer.data(orders([30, 32]))], [files[2]], "replace")
    assert signed(engine, table, upserted) == []
    last = writer.commit([writer.key_deletes("id", [30])])
    assert signed(engine, table, rewritten) == [-31, -30, -22, -21, -20, 31]
    assert signed(engine, table, rewritten, "max-files=1") == [-22, -21, -20]

    writer.roll_back(start)
    assert signed(engine, table, last, "net") == [11, 20, 21, 22, 30]
    labels = "_iceberg_snapshot_id, _iceberg_marker, sum(_iceberg_sign)"
    steps = f"SELECT {labels} FROM {feed(table, last, 'marker')} GROUP BY ALL ORDER BY ALL"
    assert engine.rows(steps) == [(start, False, 5), (start, True, 0)]


@pytest.mark.slow
def test_equal_rows_are_counted_and_a_large_change_needs_no_names(site, writer):
    engine = site[1]
    files = [writer.data(orders([7, 7])) for _ in range(120)]
    start = writer.commit(files)
    writer.commit([writer.data(orders([7] * 237))], files)
    assert signed(engine, writer.name, start, "net") == [-7] * 3
    assert signed(engine, f"tight:{writer.name}", start) == [-7] * 3


def test_an_expired_cursor_goes_on_only_through_appends(site, catalog, name):
    engine, table = site[1], create_orders(catalog, name, [1])
    cursors = [head_id(table)]
    table.append(orders([2]))
    cursors.append(head_id(table))
    table.delete("id = 1")
    table.maintenance.expire_snapshots().by_id(cursors[0]).commit()
    assert signed(engine, name, cursors[0]) == [2]
    assert signed(engine, name, cursors[1]) == [-1]
    table.maintenance.expire_snapshots().by_id(cursors[1]).commit()
    assert "has expired" in engine.refusal(f"SELECT * FROM {feed(name, cursors[1])}")
    for options in ("row-ids", "skip-deletes"):
        assert "goes with neither" in engine.refusal(f"SELECT * FROM {feed(name, 0, options)}")


def refresh(engine, view):
    engine.query(f"SYSTEM REFRESH VIEW {view}_feed; SYSTEM WAIT VIEW {view}_feed")


def test_the_aggregate_view_stays_right(site, catalog, name):
    host, engine = site
    money = pa.decimal128(9, 2)
    schema = [("id", pa.int64()), ("kind", pa.string()), ("n", pa.int32()), ("x", pa.float64())]
    table = catalog.client.create_table(name, pa.schema([*schema, ("price", money)]))
    writer, view = RowWriter(catalog, name), f"{name}_totals"
    price = decimal.Decimal("0.10")
    first = writer.data(
        [
            {"id": 1, "kind": "a", "n": 2**31 - 1, "x": 0.25, "price": price},
            {"id": 2, "kind": "a", "n": 2**31 - 1, "x": 1e20, "price": price},
            {"id": 3, "kind": None, "n": 5},
            {"id": 4, "kind": None},
            {"id": 5, "kind": "b"},
        ]
    )
    start = writer.commit([first])
    engine.query(host.run("ddl", name, "--group-by", "kind", "--sum", "n, x,price").stdout)
    engine.query(host.run("ddl", f"gateway:{name}", "--sum", "n", "--view", f"{name}_all").stdout)

    def check():
        rows = f"eval(iceberg_safe_attach('{name}'))"
        sums = "sum(n), count(n), sum(x), count(x), sum(price), count(price)"
        for each in (view, f"{name}_all"):
            refresh(engine, each)
            refresh(engine, each)
        expected = engine.rows(f"SELECT kind, count(), {sums} FROM {rows} GROUP BY 1 ORDER BY 1")
        kept = engine.rows(f"SELECT * FROM {view} ORDER BY kind")
        assert kept == [
            tuple(pytest.approx(v, rel=1e-15) if isinstance(v, float) else v for v in row)
            for row in expected
        ]
        whole = engine.rows(f"SELECT count(), sum(n), count(n) FROM {rows}")
        assert engine.rows(f"SELECT * FROM {name}_all") == whole

    check()
    writer.commit([writer.position_deletes(first, [1, 2]), writer.key_deletes("id", [5])])
    check()  # a float sum would have lost the 0.25 to the 1e20
    engine.query(f"OPTIMIZE TABLE {view}_sums FINAL")
    assert engine.value(f"SELECT count() FROM {view}_sums WHERE kind = 'b'") == 0
    ahead = writer.head
    for snapshot in (start, ahead):
        writer.roll_back(snapshot)
        check()

    table.refresh().update_schema().delete_column("price").commit()
    table.update_schema().add_column("price", LongType()).commit()
    with pytest.raises(QueryError, match="'price' is another column"):
        refresh(engine, view)
    for option, column, said in [("--sum", "kind", "cannot sum"), ("--group-by", "y", "no column")]:
        assert re.search(f"{said} '{column}'", host.refusal("ddl", name, option, column))
