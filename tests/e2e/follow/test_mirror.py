"""Mirror jobs: the target is one whole snapshot, whatever happens to the table or the follower."""

import os
import subprocess

import pyarrow as pa
import pytest
from pyiceberg.manifest import FileFormat
from pyiceberg.types import LongType, StringType, TimestamptzType

from harness import install
from harness.faults import Hold, applied, before, reset
from harness.gateway import Gateway
from harness.process import accepts, free_port
from harness.row_changes import RowWriter
from harness.tables import head_id, orders, rows
from harness.web import Reply, fetch

pytestmark = pytest.mark.catalogs("icefence")
RELOADED = "loaded whole since"


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def snapshot_of(scene):
    (found,) = scene.sql.column(f"SELECT DISTINCT _iceberg_snapshot_id FROM {scene.name}")
    return found


def work_tables(scene):
    return scene.sql.column(f"SELECT name FROM system.tables WHERE database = '{scene.work}'")


def is_updated(scene):
    """Runs the job, and says whether it got by without a reload."""
    return RELOADED not in scene.once()


def follow_with_metrics(scene):
    """Gives the follower, and a test of whether its metrics have a line."""
    port = free_port()
    follower = scene.host.spawn("follow", "--metrics-listen", f"127.0.0.1:{port}")
    follower.wait_for(lambda: accepts(port), "the metrics are served")
    url = f"http://127.0.0.1:{port}/metrics"
    return follower, lambda line: f"icefence_follow_{line}\n" in fetch("GET", url).body.decode()


@pytest.mark.sanitize
def test_every_kind_of_delete_is_applied_in_place(scene):
    scene.create()
    writer = RowWriter(scene.catalog, scene.name)
    files = [writer.data(orders(range(first, first + 4))) for first in (0, 4, 8, 12, 16)]
    whole = writer.commit(files)
    scene.job("mirror", order_by="region, id", partition_by="id % 2")
    assert "CREATE TABLE" in scene.once("--dry-run")
    assert scene.changes() == []
    scene.once()
    assert scene.rows() == orders(range(20)).to_pylist()

    writer.commit([writer.data(orders([0, 1, 3]))], [files[0]])
    writer.commit([writer.position_deletes(files[1], [0, 3])])
    writer.commit([writer.key_deletes("id", [8, 9]), writer.data(orders([9]))])
    scene.wire.requests.clear()
    assert is_updated(scene)
    assert scene.ids() == sorted({*range(20)} - {2, 4, 7, 8})
    assert snapshot_of(scene) == writer.head
    untouched = [file.file_path.rpartition("/")[2] for file in files[2:]]
    assert not [name for name in untouched if name in "".join(scene.changes())]

    writer.roll_back(whole)
    assert is_updated(scene)
    assert scene.rows() == orders(range(20)).to_pylist()
    about = f"FROM system.tables WHERE database = '{scene.db}'"
    assert scene.sql.dicts(f"SELECT comment, sorting_key {about}") == [
        {"comment": f"icefence: snapshot {whole} of {scene.name}", "sorting_key": "region, id"}
    ]
    assert scene.once() == ""
    assert len(work_tables(scene)) == 3


def test_positions_stay_true_beside_equality_deletes_and_a_filter(host, scene_at):
    """The Iceberg reader of 26.7 miscounts `_row_number` past rows that either has removed."""
    host.configure({"plan": "gateway"})
    scene = scene_at(host.listening_clickhouse(config=Gateway(host).collection).url)
    table = scene.create()
    writer = RowWriter(scene.catalog, scene.name)
    files = [writer.data(orders(range(first, first + 6))) for first in range(0, 36, 6)]
    writer.commit(files)
    table.refresh().update_schema().add_column("x", StringType()).commit()
    writer.refresh()
    start = writer.commit([writer.key_deletes("id", [1])])
    scene.job("mirror", filter="total != 70")
    scene.once()
    writer.commit([writer.position_deletes(file, [3]) for file in files[:2]])
    assert is_updated(scene)
    assert scene.ids() == sorted({*range(36)} - {1, 3, 7, 9})
    feed = scene.host.json("changes", scene.name, "--after", start, "--with-deletes")["sql"]
    net = f"SELECT id FROM ({feed}) WHERE total != 70 GROUP BY id HAVING sum(_iceberg_sign) != 0"
    assert sorted(scene.sql.column(net)) == [3, 9]


def test_an_equality_delete_stays_in_its_partition_and_matches_null(scene):
    scene.create().update_spec().add_identity("region").commit()
    writer = RowWriter(scene.catalog, scene.name)
    batch = [{"id": 1}, {"id": 2}, {"id": None}, {"id": 0}]
    regions = ["asia", "eu", "us"]
    writer.commit([writer.data([row | {"region": r} for row in batch], r) for r in regions])
    scene.job("mirror")
    scene.once()
    writer.commit([writer.key_deletes("id", [1], "eu"), writer.key_deletes("id", [None], "us")])
    assert is_updated(scene)
    left = f"SELECT arraySort(groupArray(ifNull(id, 9))) FROM {scene.name} GROUP BY region"
    assert scene.sql.column(f"{left} ORDER BY region") == [[0, 1, 2, 9], [0, 2, 9], [0, 1, 2]]


def test_columns_and_a_filter_need_not_include_the_key(scene):
    scene.create()
    writer = RowWriter(scene.catalog, scene.name)
    writer.commit([writer.data(orders(range(9))), writer.data(orders([10]))])
    scene.job("mirror", columns=" total, `region` ", filter="region = 'eu'")
    scene.once()
    writer.commit([writer.key_deletes("id", [3, 4])])
    scene.once()
    copied = f"SELECT * FROM {scene.name} ORDER BY total"
    assert scene.sql.dicts(copied) == [{"total": total, "region": "eu"} for total in (0, 60)]
    scene.job("mirror", filter="region = 'us'")
    assert "the job's keys" in scene.once()
    assert scene.sql.column(copied) == [10, 70, 100]
    for key, value, said in [
        ("columns", "totl", "no column 'totl'"),
        ("filter", "totl > 1", "'filter'"),
        ("order_by", "totl", "'order-by'"),
    ]:
        scene.job("mirror", **{"columns": None, "filter": None, key: value})
        assert said in scene.refusal()
    assert scene.sql.column(copied) == [10, 70, 100]


def test_a_filter_may_move_with_the_day_but_not_with_the_second(scene):
    scene.create([1]).update_schema().add_column("at", TimestamptzType()).commit()
    scene.job("mirror", filter="at IS NULL OR at > NOW () - INTERVAL 7 DAY")
    assert "use today()" in scene.refusal()
    scene.job("mirror", filter="at IS NULL OR at > today() - INTERVAL 7 DAY OR region = 'now()'")
    scene.once()
    assert scene.ids() == [1]


def test_schema_changes_expiry_and_a_new_table(scene):
    table = scene.create([1], [2], [3])
    scene.job("mirror", order_by="id")
    scene.once()
    with table.update_schema() as change:
        change.update_column("total", LongType()).add_column("x", StringType())
        change.rename_column("region", "place")
    table.append(pa.Table.from_pylist([{"id": 4, "place": "r", "total": 2**40, "x": "old"}]))
    assert is_updated(scene)
    assert scene.rows() == rows(table)
    table.update_schema().delete_column("x").commit()
    table.update_schema().add_column("x", StringType()).commit()
    table.update_schema().move_first("total").commit()
    assert is_updated(scene)
    assert [list(row) for row in scene.rows()] == [["total", "id", "place", "x"]] * 4
    assert scene.sql.column(f"SELECT DISTINCT x FROM {scene.name}") == [None]

    copied = head_id(table)
    table.delete("id = 1")
    table.maintenance.expire_snapshots().by_id(copied).commit()
    assert f"snapshot {copied} has expired" in scene.once()
    assert scene.ids() == [2, 3, 4]

    scene.catalog.client.drop_table(scene.name)
    table = scene.create()
    assert "re-created" in scene.once()
    assert scene.rows() == []
    table.append(orders([7]))
    assert is_updated(scene)
    assert scene.rows() == rows(table)


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO {} (id) VALUES (9)",
        slow("ALTER TABLE {} UPDATE total = 0 WHERE id = 1 SETTINGS mutations_sync = 1"),
        "ALTER TABLE {} DROP PARTITION 0",
        "ALTER TABLE {} DROP COLUMN total",
        slow("DROP TABLE {}"),
    ],
)
def test_a_target_that_was_changed_by_hand_is_reloaded(scene, statement):
    table = scene.create([1, 2], [3])
    scene.job("mirror", partition_by="ifNull(id, 0) % 2")
    scene.once()
    scene.sql.query(f"OPTIMIZE TABLE {scene.name} FINAL")
    assert scene.once() == ""
    for with_a_commit in (False, True):
        scene.sql.query(statement.format(scene.name))
        if with_a_commit:
            table.append(orders([4]))
        assert not is_updated(scene)
        assert scene.rows() == rows(table)


def test_a_merge_is_no_change_by_hand_but_a_lost_part_beside_deleted_rows_is(scene):
    table = scene.create([1, 3, 5], [2])
    writer = RowWriter(scene.catalog, scene.name)
    scene.job("mirror", partition_by="ifNull(id, 0) % 2")
    scene.once()
    writer.commit([writer.key_deletes("id", [1])])
    scene.once()
    scene.sql.query(f"ALTER TABLE {scene.name} DROP PARTITION 0")
    assert "someone changed the target's rows" in scene.once()
    writer.commit([writer.key_deletes("id", [3])])
    scene.once()
    scene.sql.query(f"OPTIMIZE TABLE {scene.name} FINAL")
    assert scene.once() == ""
    assert (scene.ids(), snapshot_of(scene)) == ([2, 5], head_id(table.refresh()))


def test_a_table_that_the_job_did_not_make_is_left_alone(scene):
    table = scene.create([1])
    scene.job("mirror")
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    scene.sql.query(f"CREATE TABLE {scene.name} ENGINE = MergeTree ORDER BY id AS SELECT 5 AS id")
    assert "this job did not make" in scene.refusal()
    assert scene.ids() == [5]
    scene.once("--rebuild", "orders")
    assert scene.rows() == rows(table)


@pytest.mark.parametrize("statement", [slow("^DELETE"), slow("^INSERT"), "^RENAME", "^EXCHANGE"])
def test_a_statement_that_runs_long_after_its_sender_died(scene, rival, statement):
    table = scene.create([1, 2], [3], [4])
    scene.job("mirror")
    scene.job("mirror", rival)
    scene.once()
    table.delete("id = 1")
    scene.on_statement(statement, late := Hold())
    follower = scene.host.spawn("follow")
    late.wait()
    follower.kill()
    assert scene.ids() == [1, 2, 3, 4]
    rival.configure({"url": scene.wire.url}, "clickhouse.default")
    seen = []  # at the worst moment, while the old target still exists

    def deliver_after_swap(request, serve):
        reply = serve(request)
        late.deliver()
        seen.append(scene.ids())
        return reply

    scene.on_statement("^EXCHANGE", deliver_after_swap)
    rival.run("follow", "--once")
    assert seen == [[2, 3, 4]]
    table.append(orders([5]))
    assert is_updated(scene)
    assert scene.rows() == rows(table)
    assert scene.once() == ""
    assert len(work_tables(scene)) == 3


def test_a_swap_that_lands_while_a_rival_takes_it_over_is_not_undone(scene):
    table = scene.create([1], [2], [3])
    scene.job("mirror")
    scene.once()
    table.delete("id = 1")
    scene.on_statement("^EXCHANGE", late := Hold())
    follower = scene.host.spawn("follow")
    late.wait()
    follower.kill()
    scene.on_statement("^RENAME", before(late.deliver))
    scene.wire.requests.clear()
    scene.once()
    assert scene.ids() == [2, 3]
    assert not [sql for sql in scene.changes() if sql.startswith("EXCHANGE")]


def test_a_lost_race_and_lost_replies(scene, rival):
    table = scene.create([1], [2], [3], [4], [5], [6])
    scene.job("mirror")
    scene.job("mirror", rival)
    scene.once()
    rival_wins = before(lambda: rival.run("follow", "--once"))
    faults = [("ATTACH PARTITION", rival_wins), ("^RENAME", applied(reset))]
    for number, fault in enumerate([*faults, ("^EXCHANGE", applied(reset))], 1):
        table.delete(f"id = {number}")
        scene.on_statement(*fault)
        assert is_updated(scene)
        assert scene.rows() == rows(table)


def test_a_reload_that_fails_leaves_the_old_target_and_no_tables(scene):
    table = scene.create([1])
    scene.job("mirror")
    scene.once()
    table.overwrite(orders([2]))
    scene.on_statement("^INSERT", lambda _request, _serve: Reply(503))
    scene.refusal()
    assert scene.ids() == [1]
    assert len(work_tables(scene)) == 3


@pytest.mark.sanitize
def test_deleted_rows_leave_the_disk_while_steps_go_on(scene):
    table = scene.create(range(12))
    writer = RowWriter(scene.catalog, scene.name)
    scene.job("mirror", purge_ms=1)
    scene.once()

    def stored():
        everything = f"SELECT id FROM {scene.name} ORDER BY id SETTINGS apply_deleted_mask = 0"
        return [int(line) for line in scene.sql.query(everything).split()]

    def stop_purge(request, serve):
        scene.sql.query(f"SYSTEM STOP MERGES {request.body.decode().split()[2]}")
        return serve(request)

    scene.on_statement("APPLY DELETED MASK", stop_purge)
    for number in (0, 1, 2):
        writer.commit([writer.key_deletes("id", [number])])
        scene.once()
        assert scene.ids() == list(range(number + 1, 12))
    scene.once()
    (spare,) = (name for name in work_tables(scene) if "_spare_" in name)
    assert stored() == list(range(12))
    follower, shows = follow_with_metrics(scene)
    follower.wait_for(lambda: shows('purge_overdue{name="orders"} 1'), "the delay shows")
    scene.sql.query(f"SYSTEM START MERGES {scene.work}.{spare}")
    follower.wait_for(lambda: stored() == list(range(3, 12)), "the deleted rows are purged")
    follower.wait_for(lambda: shows('purge_overdue{name="orders"} 0'), "the delay is over")
    follower.close()
    assert RELOADED not in follower.output()
    assert scene.ids() == list(range(3, 12))
    assert snapshot_of(scene) == head_id(table.refresh())
    assert scene.once() == ""
    assert len(work_tables(scene)) == 3


def test_leftovers_finds_rows_that_only_a_work_table_has(scene):
    table = scene.create([1], [2], [3])
    scene.job("mirror")
    scene.once()
    table.append(orders([4]))
    scene.on_statement("^EXCHANGE", swap := Hold())
    follower = scene.host.spawn("follow")
    swap.wait()
    follower.kill()
    found = scene.host.run("leftovers", scene.name, "--where", "id = 4", status=1).stdout
    (line,) = (line for line in found.splitlines() if line.startswith("clickhouse"))
    assert f"{scene.work}." in line
    assert "(1 found)" in line


def test_a_table_that_would_be_misread_stops_only_its_job(scene):
    scene.create()
    writer = RowWriter(scene.catalog, scene.name)
    writer.commit([writer.data(orders([1]))])
    other = scene.catalog.client.create_table(f"{scene.db}.other", orders([]).schema)
    scene.job("mirror")
    job = {**scene.host.sections["job.orders"], "table": f"{scene.db}.other"}
    scene.host.configure({**job, "target": job["table"]}, "job.other")
    scene.once()

    orc = writer.data(orders([2, 3]), file_format=FileFormat.ORC)
    writer.commit([orc, writer.position_deletes(orc, [0])])
    follower, shows = follow_with_metrics(scene)

    def is_refused():
        return shows('refused{name="orders",cause="orc-positions"} 1')

    follower.wait_for(is_refused, "the refusal shows")
    other.append(orders([8]))
    follower.wait_for(lambda: scene.ids(job["table"]) == [8], "the other job goes on")
    assert "[orc-positions]" in follower.output()
    assert scene.ids() == [1]
    writer.commit([writer.data(orders([3]))], writer.files()[1:], "replace")
    follower.wait_for(lambda: not is_refused(), "the job goes on after a rewrite")
    assert scene.ids() == [1, 3]


def test_the_example_runs(scene):
    path = f"{install.binary('icefence').parent}:{os.environ['PATH']}"
    env = os.environ | scene.host.env | {"PATH": path, "CLICKHOUSE_URL": scene.sql.url}
    script = [install.ROOT / "examples/fast_copy", scene.name]
    done = subprocess.run(script, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    states = [["eu\t3\t60", "us\t3\t90"], ["eu\t3\t60", "us\t1\t10"]]
    shown = [f"{side}\t{row}" for rows in states for side in ("copy", "view") for row in rows]
    assert done.stdout.splitlines() == shown
