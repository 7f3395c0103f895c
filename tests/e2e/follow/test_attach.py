"""Attach and refresh jobs, on the newest engine and on one from before eval."""

import pyarrow as pa
import pytest
from pyiceberg.types import LongType, StringType

from harness.faults import Hold, drop
from harness.process import accepts, free_port, wait_until
from harness.tables import create_orders, head_id, orders, plant_uncommitted, rows
from harness.web import Reply, fetch

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]
both_engines = pytest.mark.parametrize("scene", ["new", "old"], indirect=True)


def engine_of(scene):
    where = f"database = '{scene.db}' AND name = 'orders'"
    return scene.sql.column(f"SELECT engine FROM system.tables WHERE {where}")


def refreshing_job(scene):
    scene.job("attach")
    scene.once()
    view = f"{scene.db}.copy"
    scene.sql.query(
        f"CREATE MATERIALIZED VIEW {view} REFRESH EVERY 1 YEAR ENGINE = MergeTree"
        f" ORDER BY tuple() EMPTY AS SELECT id FROM {scene.name} WHERE NOT throwIf(id = 13)"
    )
    scene.job("refresh", views=view)
    return view


@both_engines
@pytest.mark.catalogs("icefence", "icefence-s3")
@pytest.mark.parametrize("form", ["table", "view"])
def test_the_target_follows_rows_and_schema(scene, form):
    table = scene.create()
    scene.job("attach", **{"as": form})
    assert "CREATE VIEW" in scene.once("--dry-run")
    assert scene.changes() == []
    scene.once()
    assert scene.rows() == []
    table.append(orders([1, 2]))
    scene.once()
    assert scene.rows() == rows(table)
    assert (engine_of(scene) == ["View"]) == (form == "view")
    table.update_schema().update_column("total", LongType()).add_column("x", StringType()).commit()
    table.append(pa.Table.from_pylist([{"id": 3, "region": "r", "total": 2**40, "x": "y"}]))
    scene.once()
    assert scene.rows() == rows(table)
    assert scene.once() == ""


@both_engines
def test_a_large_metadata_file_still_gives_an_engine_table(scene):
    scene.create([1])
    scene.host.configure({"verify.max-metadata-size": 100})
    scene.job("attach")
    scene.once()
    assert engine_of(scene) != ["View"]
    assert (scene.ids(), scene.once()) == ([1], "")
    scene.job("attach", **{"as": "view"})
    scene.once()
    assert (engine_of(scene), scene.ids()) == (["View"], [1])


@pytest.mark.parametrize(("scene", "can_pin"), [("new", True), ("old", False)], indirect=["scene"])
def test_a_tag_stays_where_it_is(scene, can_pin):
    table = scene.create([1])
    table.manage_snapshots().create_tag(head_id(table), "audit").commit()
    table.append(orders([2]))
    scene.job("attach", table=f"{scene.name}@audit")
    if can_pin:
        scene.once()
        assert scene.ids() == [1]
    else:
        assert "needs ClickHouse 26.7" in scene.refusal()


@both_engines
def test_views_are_refreshed_only_when_the_head_moves(scene):
    table = scene.create([1])
    view = refreshing_job(scene)
    scene.once()
    table.transaction().set_properties(owner="x").commit_transaction()
    scene.once()
    assert sum("SYSTEM REFRESH" in sql for sql in scene.changes()) == 1
    table.append(orders([2]))
    scene.once()
    assert scene.ids(view) == [1, 2]
    table.append(orders([13]))
    for _ in range(2):
        assert "throwIf" in scene.refusal()


@both_engines
def test_uncommitted_files_and_older_states_change_nothing(scene, proxy, rival):
    table = scene.create([1])
    older = scene.catalog.load(scene.name)
    table.append(orders([2]))
    view = refreshing_job(scene)
    scene.once()
    done = scene.changes()
    plant_uncommitted(scene.catalog, table, [99])
    scene.once()
    proxy.on("GET", "/tables/", Reply.of(older), times=None)
    assert "sequence" in scene.refusal()
    assert scene.changes() == done
    # A host without a mark learns of the later state from the target.
    rival.configure({"uri": proxy.url})
    scene.job("refresh", rival, views=view)
    assert "was at 2" in rival.refusal("follow", "--once")
    assert scene.ids() == scene.ids(view) == [1, 2]


def test_a_stale_swap_is_repaired_by_the_next_poll(scene, rival):
    table = scene.create([1])
    view = refreshing_job(scene)
    scene.job("refresh", rival, views=view)
    table.append(orders([2]))
    scene.on_statement("^CREATE OR REPLACE", late := Hold())
    slow = scene.host.spawn("follow", "--once")
    late.wait()
    table.append(orders([3]))
    rival.run("follow", "--once")
    late.deliver()
    assert slow.process.wait() == 0
    assert scene.ids() == scene.ids(view) == [1, 2]
    rival.run("follow", "--once")
    assert scene.ids() == scene.ids(view) == [1, 2, 3]


def test_a_namespace_is_mirrored_around_tables_that_are_not_ours(scene):
    for name in ("a", "b", "mine"):
        create_orders(scene.catalog, f"{scene.db}.{name}", [1])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    scene.sql.query(f"CREATE VIEW {scene.db}.mine AS SELECT 7 AS id")
    scene.job("attach", table=None, target=None, namespace=scene.db, database=scene.db)
    assert "mine exists and was not attached" in scene.refusal()
    assert [scene.ids(f"{scene.db}.{name}") for name in ("a", "b", "mine")] == [[1], [1], [7]]
    scene.catalog.client.drop_table(f"{scene.db}.a")
    scene.catalog.client.drop_table(f"{scene.db}.mine")
    assert "is gone" not in scene.once("--dry-run")
    assert "is gone" in scene.once()
    assert scene.sql.query(f"SHOW TABLES FROM {scene.db}").split() == [b"b", b"mine"]
    drop_request = scene.wire.requests[[r.body[:4] for r in scene.wire.requests].index(b"DROP")]
    assert drop_request.query["iceberg_delete_data_on_drop"] == "0"


@pytest.mark.parametrize("kind", ["attach", "append"])
def test_the_daemon_idles_cheaply_outlasts_outages_and_hands_over(scene, proxy, kind):
    table = scene.create([1])
    scene.job(kind)
    port = free_port()
    first = scene.host.spawn("follow", "--metrics-listen", f"127.0.0.1:{port}")
    first.wait_for(lambda: accepts(port), "the metrics are served")

    def metrics():
        lines = fetch("GET", f"http://127.0.0.1:{port}/metrics").body.decode().splitlines()
        found = (line.split('{name="orders"} ') for line in lines if "{name=" in line)
        return {name.removeprefix("icefence_follow_"): float(value) for name, value in found}

    first.wait_for(lambda: metrics()["polls_total"] >= 1, "the first poll")
    polls, start = metrics()["polls_total"], len(proxy.requests)
    first.wait_for(lambda: metrics()["polls_total"] >= polls + 10, "ten polls")
    idle = proxy.requests[start:-1]
    assert {request.status for request in idle} == {304}
    assert len(idle) <= metrics()["polls_total"] - polls

    assert "another follower holds the lock" in scene.refusal()
    second = scene.host.spawn("follow")
    scene.wire.on("POST", "", drop, times=None)
    table.append(orders([2]))
    first.wait_for(lambda: metrics()["failures_total"] >= 3, "failures")
    first.wait_for(lambda: metrics()["lag_seconds"] > 0.5, "the lag grows")
    scene.wire.rules.clear()
    wait_until(lambda: scene.ids() == [1, 2], "the first follower recovers")
    first.close()
    assert first.process.returncode == 0
    table.append(orders([3]))
    second.wait_for(lambda: scene.ids() == [1, 2, 3], "the second follower takes over")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"type": None}, "the key 'type' is missing"),
        ({"target": "orders"}, "database.name"),
        ({"views": "a.b"}, "takes no 'views'"),
        ({"namespace": "shop"}, "give either"),
        ({"server": "other"}, "no section [clickhouse.other]"),
        ({"poll_ms": 0}, "'poll-ms' must be from 1"),
    ],
)
def test_a_bad_job_is_refused_with_its_section(scene, keys, words):
    scene.job("attach", **keys)
    message = scene.refusal()
    assert "[job.orders]" in message
    assert words in message
