"""What needs no follower: the incremental view, the history and the cluster forms."""

import json
import re

import pyarrow as pa
import pytest
from pyiceberg.types import LongType

from harness import install
from harness.clickhouse import QueryError, literal
from harness.compaction import compact
from harness.front import Front
from harness.process import free_port, wait_until
from harness.snapshots import commit_snapshot
from harness.tables import create_orders, head_id, orders, rows

pytestmark = pytest.mark.catalogs("icefence")


def refresh(engine, name):
    engine.query(f"SYSTEM REFRESH VIEW {name}_feed")
    engine.query(f"SYSTEM WAIT VIEW {name}_feed")


def test_the_example_is_what_ddl_prints(host, catalog, namespace):
    create_orders(catalog, f"{namespace}.orders")
    printed = host.json("ddl", f"{namespace}.orders")["incremental_view"]
    example = (install.ROOT / "examples/incremental_view.sql").read_text()
    assert example.endswith("\n" + printed.replace(namespace, "shop") + "\n")


def test_two_views_follow_one_table(host, catalog, namespace, clickhouse):
    name, other = f"{namespace}.orders", f"{namespace}.other"
    table = create_orders(catalog, name, [1], [2])
    clickhouse.query(host.run("ddl", name).stdout)
    refresh(clickhouse, name)
    table.append(orders([3]))
    clickhouse.query(host.run("ddl", name, "--view", other).stdout)
    compact(table)
    for view in (other, name, name):
        refresh(clickhouse, view)
        assert clickhouse.dicts(f"SELECT * FROM {view} ORDER BY id") == rows(table)
    cursor = f"SELECT argMax(_iceberg_snapshot_id, _iceberg_sequence_number) FROM {name}_rows"
    assert clickhouse.value(cursor) == head_id(table)

    table.update_schema().update_column("total", LongType()).commit()
    table.append(pa.Table.from_pylist([{"id": 4, "region": "r", "total": 2**40}]))
    with pytest.raises(QueryError, match=r"(?s)Exception: a column changed its type"):
        refresh(clickhouse, name)

    clickhouse.query(f"CREATE VIEW {namespace}.raw AS SELECT 1 AS id, 'r' AS region, 2 AS total")
    export = host.run("ddl", name, "--export", f"{namespace}.raw").stdout
    types = [row[1] for row in clickhouse.rows(f"DESCRIBE ({export})")]
    assert types == ["Nullable(Int64)", "Nullable(String)", "Nullable(Int64)"]


@pytest.mark.parametrize("naive", [False, True])
def test_a_refresh_that_is_killed_halfway(host, catalog, namespace, clickhouse, naive):
    """The naive form, without the SETTINGS, shows that the kill does come halfway."""
    name, size = f"{namespace}.numbers", 3_600_000
    table = catalog.client.create_table(name, pa.schema([("id", pa.int64())]))
    table.append(pa.table({"id": range(size)}))
    script = host.json("ddl", name)["incremental_view"].replace(
        "\nAS SELECT", " EMPTY AS SELECT", 1
    )
    if naive:
        script = re.sub(r"SETTINGS [^;]*", "SETTINGS max_insert_threads = 1", script)
    # While this table has a row, each row takes a microsecond, which shows how many passed.
    clickhouse.query("CREATE TABLE default.stall ENGINE = MergeTree ORDER BY s AS SELECT 1 AS s")
    stall = "sleepEachRow((SELECT count() FROM default.stall) * 1e-6) = 0 AND"
    script = script.replace("WHERE NOT throwIf", f"WHERE {stall} NOT throwIf")
    clickhouse.query(script.replace("SETTINGS ", "SETTINGS max_threads = 1, "))
    clickhouse.query(f"SYSTEM REFRESH VIEW {name}_feed")
    passed = "SELECT sum(value) FROM system.events WHERE event = 'SleepFunctionMicroseconds'"
    wait_until(lambda: clickhouse.value(passed) > 0.7 * size, "most rows have passed")
    clickhouse.kill()
    clickhouse.restart()
    clickhouse.query("TRUNCATE TABLE default.stall")
    refresh(clickhouse, name)
    count, distinct = clickhouse.rows(f"SELECT count(), uniqExact(id) FROM {name}")[0]
    assert count < size if naive else count == distinct == size


def test_history(host, catalog, namespace, clickhouse):
    name = f"{namespace}.orders"
    table = create_orders(catalog, name)
    assert host.json("history", name) == []
    table.append(orders([1, 2]))
    first = head_id(table)
    table.manage_snapshots().create_tag(first, "audit").create_branch(first, "side").commit()
    table.append(orders([3]), branch="side")
    table.delete("id < 3")
    found = clickhouse.dicts(f"SELECT arrayJoin(iceberg_history('{name}')) AS s")
    fields = "parent_id operation refs is_ancestor added_records deleted_records total_records"
    for history in ([row["s"] for row in found], host.json("history", name)):
        assert [each["snapshot_id"] for each in history] == [
            each.snapshot_id for each in table.snapshots()
        ]
        assert [[each[field] for field in fields.split()] for each in history] == [
            [None, "append", ["audit"], True, 2, 0, 2],
            [first, "append", ["side"], False, 1, 0, 3],
            [first, "delete", ["main"], True, 0, 2, 0],
        ]
    lines = host.run("history", f"{name}@side", "--last", 2).stdout.splitlines()
    assert [(line[0], line.split()[-1]) for line in lines[1:]] == [("*", "side"), (" ", "main")]


@pytest.mark.parametrize(
    ("operation", "counts", "deleted"),
    [
        ("delete", {"added-position-deletes": 1}, 1),
        ("delete", {"added-position-deletes": 5, "removed-position-deletes": 3}, 2),
        ("overwrite", {"deleted-records": 10, "added-position-deletes": 1}, 11),
        ("overwrite", {"added-equality-deletes": 1}, None),
        ("replace", {"added-position-deletes": 2, "removed-position-deletes": 7}, 0),
    ],
)
def test_history_of_merge_on_read_deletes(host, catalog, namespace, operation, counts, deleted):
    name = f"{namespace}.orders"
    head = create_orders(catalog, name, [1]).current_snapshot()
    summary = {"operation": operation, "total-records": "1"} | {
        k: str(v) for k, v in counts.items()
    }
    follows = {"snapshot-id": 7, "parent-snapshot-id": head.snapshot_id, "sequence-number": 2}
    snapshot = json.loads(head.model_dump_json()) | follows | {"summary": summary}
    commit_snapshot(catalog, name, snapshot)
    assert host.json("history", name)[-1]["deleted_records"] == deleted


@pytest.mark.catalogs("icefence-s3")
def test_cluster_sql_as_far_as_one_engine_goes(host, catalog, namespace, cleanup):
    """No engine here runs ON CLUSTER, so that clause is only parsed. See also test_cluster.py."""
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, [1])
    first = head_id(table)
    table.append(orders([2]))
    port = free_port()
    node = f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
    config = f"<tcp_port>{port}</tcp_port><remote_servers><all>{node}</all></remote_servers>"
    engine = host.clickhouse(s3=catalog.storage, config=config)
    host.configure({"clickhouse.cluster": "all"})
    for call in (f"iceberg_safe_attach('{name}')", f"iceberg_changes('{name}', {first})"):
        text = engine.value(f"SELECT {call}")
        assert "Cluster('all', " in text
        assert "iceberg_safe_attach" not in text
        columns = [row[0] for row in engine.rows(f"DESCRIBE (SELECT * FROM eval({call}))")]
        assert columns[:3] == ["id", "region", "total"]

    def on_one_node(request, serve):
        sql = request.body.decode()
        if " ON CLUSTER " in sql:
            engine.query(f"SELECT formatQuery({literal(sql)})")
            distributed.append(sql.split()[1])
            request.body = sql.replace(" ON CLUSTER 'all'", "").encode()
        return serve(request)

    distributed = []
    front = cleanup.enter_context(Front(engine))
    front.on("POST", "", on_one_node, times=None)
    host.configure({"clickhouse.cluster": None})
    host.configure({"url": front.url, "cluster": "all"}, "clickhouse.default")
    host.configure({"type": "attach", "table": name, "target": name}, "job.orders")
    host.run("follow", "--once")
    host.run("follow", "--once")
    assert distributed == ["DATABASE", "VIEW"]
    assert engine.value(f"SELECT count() FROM {name}") == 2
