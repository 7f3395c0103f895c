"""Append jobs: each row arrives once, whatever dies or comes late."""

import datetime
import itertools
import random
import threading
import time

import pyarrow as pa
import pytest
from pyiceberg.transforms import TruncateTransform
from pyiceberg.types import DecimalType, IntegerType, LongType, StringType

from harness.compaction import compact
from harness.faults import Hold, applied, before, reset
from harness.gateway import Gateway
from harness.process import accepts, free_port
from harness.tables import orders, rows
from harness.web import Reply, fetch

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]


def partitioned_target(scene):
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    columns = "id Int64, region LowCardinality(String), total Nullable(Int32)"
    scene.sql.query(
        f"CREATE TABLE {scene.name} ({columns}) ENGINE = MergeTree PARTITION BY region ORDER BY id"
    )


def test_first_load_runs_in_steps_and_later_ones_read_only_new_files(scene):
    table = scene.create([1, 2], [3], [4], [5])
    scene.job("append", step_files=2)
    assert "CREATE TABLE" in scene.once("--dry-run")
    assert scene.changes() == []
    assert scene.once().count("copied") == 2
    compact(table)
    table.append(orders([6]))
    assert "copied 1 rows" in scene.once()
    assert scene.once() == ""
    assert scene.rows() == rows(table)
    assert scene.sql.column(
        f"SELECT count() FROM system.tables WHERE database = '{scene.work}'"
    ) == [3]


@pytest.mark.parametrize(
    ("statement", "skip"),
    [("^CREATE TABLE .*_step_", 0), ("^INSERT", 0), ("^RENAME", 0), ("MOVE PARTITION", 1)],
)
def test_a_statement_that_runs_long_after_its_sender_died(scene, rival, statement, skip):
    table = scene.create(range(3))
    partitioned_target(scene)
    scene.job("append")
    scene.job("append", rival)
    scene.once()
    table.append(orders(range(3, 9)))
    scene.on_statement(statement, late := Hold(), skip)
    follower = scene.host.spawn("follow")
    late.wait()
    follower.kill()
    rival.run("follow", "--once")
    assert scene.ids() == list(range(9))
    late.deliver()
    table.append(orders([9]))
    scene.once()
    assert scene.ids() == list(range(10))


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("scene", ["new", "old"], indirect=True)
def test_rows_are_copied_from_s3(scene):
    table = scene.create([1], [2])
    scene.job("append")
    scene.once()
    table.append(orders([3]))
    scene.once()
    assert scene.rows() == rows(table)


def test_the_loser_of_a_race_adds_nothing(scene, rival):
    table = scene.create([1])
    scene.job("append")
    scene.job("append", rival)
    scene.once()
    table.append(orders([2]))
    scene.on_statement("^RENAME", before(lambda: rival.run("follow", "--once")))
    scene.once()
    assert scene.ids() == [1, 2]


def test_two_followers_start_one_ledger(scene, rival):
    scene.create([1])
    scene.job("append")
    scene.job("append", rival)
    scene.on_statement('"first"', before(lambda: rival.run("follow", "--once")))
    scene.once()
    assert scene.ids() == [1]


def test_a_lost_reply_to_the_commit(scene):
    scene.create([1, 2])
    scene.job("append")
    scene.on_statement("^RENAME", applied(reset))
    scene.once()
    assert scene.ids() == [1, 2]


def refuse_commits(scene):
    def act(request, serve):
        return Reply(503) if request.body.startswith(b"RENAME") else serve(request)

    scene.wire.on("POST", "", act, times=None)


def work_tables(scene):
    return scene.sql.column(f"SELECT name FROM system.tables WHERE database = '{scene.work}'")


@pytest.mark.parametrize("step", ["rows", "alter", "rebuild"])
def test_a_commit_that_keeps_failing_is_staged_once(scene, step):
    table = scene.create([1])
    scene.job("append")
    scene.once()
    table.append(orders([2]))
    if step == "alter":
        table.update_schema().add_column("x", StringType()).commit()
    options = ["--rebuild", "orders"] * (step == "rebuild")
    refuse_commits(scene)
    left = []
    for _ in range(3):
        assert "HTTP 503" in scene.host.run("follow", "--once", *options, status=1).stderr
        left.append(sorted(work_tables(scene)))
    assert left[0] == left[2]
    scene.wire.rules.clear()
    assert "starting over" not in scene.once()
    assert scene.rows() == rows(table)
    assert not [sql for sql in scene.changes() if sql.startswith("EXCHANGE")]


@pytest.mark.parametrize("statement", ["^INSERT", "^RENAME"])
def test_a_follower_that_is_killed_on_each_attempt_leaves_one_stage(scene, statement):
    scene.create([1, 2])
    scene.job("append")
    held = [Hold() for _ in range(3)]
    for late in held:
        scene.on_statement(statement, late)
        follower = scene.host.spawn("follow")
        late.wait()
        follower.kill()
        assert sum("_step_" in name for name in work_tables(scene)) == 1
    scene.once()
    assert all(late.deliver().status != 200 for late in held)
    assert scene.ids() == [1, 2]


@pytest.mark.parametrize("lands", ["first", "last"])
def test_a_commit_that_was_sent_again_lands_once(scene, lands):
    table = scene.create([1])
    scene.job("append")
    scene.on_statement("^RENAME", late := Hold(then=reset))
    scene.refusal()
    table.append(orders([2]))
    scene.on_statement("^RENAME", before(late.deliver if lands == "first" else lambda: None))
    scene.once()
    assert late.deliver().status != 200
    assert scene.ids() == [1, 2]
    assert sum(sql.startswith("INSERT") for sql in scene.changes()) == 2


def test_a_stage_that_was_dropped_by_hand_is_not_committed(scene):
    scene.create([1])
    scene.job("append")
    scene.on_statement("^RENAME", lambda _request, _serve: Reply(503))
    scene.refusal()
    (stage,) = (name for name in work_tables(scene) if "_step_" in name)
    scene.sql.query(f"DROP TABLE {scene.work}.{stage}")
    scene.once()
    assert scene.ids() == [1]


def test_rows_left_in_both_tables_by_a_server_crash(scene):
    scene.create([1, 2])
    scene.job("append")

    def copy_without_removing(request, _serve):
        stage = request.body.decode().split()[2]
        scene.sql.query(f"ALTER TABLE {scene.name} ATTACH PARTITION ID 'all' FROM {stage}")
        return Reply(503)

    scene.on_statement("MOVE PARTITION", copy_without_removing)
    scene.once()
    assert scene.ids() == [1, 2]


def test_an_insert_that_was_cut_short_is_not_committed(scene):
    scene.create([1, 2])
    scene.job("append")

    def limited(request, serve):
        request.body += b" LIMIT 1"
        del request.headers["Content-Length"]
        return serve(request)

    scene.on_statement("^INSERT", limited)
    assert "read 1 rows where the manifests list 2" in scene.refusal()
    assert scene.ids() == []


def test_a_summing_target_does_not_take_merged_rows_for_a_later_step(scene):
    table = scene.create([1])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    columns = "id Int64, region String, total Int32"
    scene.sql.query(f"CREATE TABLE {scene.name} ({columns}) ENGINE = SummingMergeTree ORDER BY id")
    scene.job("append")
    scene.once()  # step 1 adds the step column, and step 2 copies the row
    for row in (1, 2):
        table.append(orders([row]))
        scene.once()
    scene.sql.query(f"OPTIMIZE TABLE {scene.name} FINAL")  # merges the rows of steps 2 and 3
    table.append(orders([3]))
    scene.on_statement("MOVE PARTITION", lambda _request, _serve: Reply(503))
    scene.once()
    assert "_step_5_" in scene.changes()[-1]
    assert scene.ids() == [1, 2, 3]


def test_a_ttl_may_remove_rows_from_the_stage(scene):
    scene.create([1, 2])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    scene.sql.query(
        f"CREATE TABLE {scene.name} (id Int64) ENGINE = MergeTree ORDER BY id"
        " TTL toDate('2000-01-01') + (id - 1) * 36500"
    )
    scene.job("append")

    def expire_at_once(request, serve):
        reply = serve(request)
        scene.sql.query(f"OPTIMIZE TABLE {request.body.decode().split()[2]} FINAL")
        return reply

    scene.on_statement("^INSERT", expire_at_once)
    scene.once()
    assert scene.ids() == [2]


def test_the_insert_of_a_wide_table_asks_for_the_room_it_needs(scene):
    wide = [(f"c{n}_{'x' * 150}", pa.int32()) for n in range(400)]
    schema = pa.schema([("id", pa.int64()), *wide])
    table = scene.catalog.client.create_table(scene.name, schema)
    table.append(pa.Table.from_pylist([{"id": 1}], schema))
    scene.job("append")
    scene.once()
    (insert,) = (each for each in scene.wire.requests if each.body.startswith(b"INSERT"))
    assert 256 * 1024 < len(insert.body) < int(insert.query["max_query_size"])
    assert scene.ids() == [1]


def test_a_definition_and_a_cursor_may_be_longer_than_a_query(scene):
    details = pa.struct([(f"f{n}_{'x' * 1400}", pa.int32()) for n in range(200)])
    schema = pa.schema([("id", pa.int64()), ("details", details)])
    table = scene.catalog.client.create_table(scene.name, schema)
    scene.job("append")
    for number in (1, 2):
        table.append(pa.Table.from_pylist([{"id": number, "details": {}}], schema))
        scene.once()
    assert scene.ids() == [1, 2]


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("scene", ["old"], indirect=True)
def test_an_older_engine_does_not_take_folders_for_columns(scene):
    table = scene.create()
    with table.update_spec() as spec:
        spec.add_identity("region").add_field("id", TruncateTransform(10))
    table.append(orders(range(3)))
    scene.job("append")
    scene.once()
    assert scene.rows() == rows(table)


def test_schema_changes_are_applied_once(scene, rival):
    table = scene.create([1])
    scene.job("append")
    scene.job("append", rival)
    scene.once()
    table.update_schema().update_column("total", LongType()).add_column("x", StringType()).commit()
    table.append(pa.Table.from_pylist([{"id": 2, "region": "r", "total": 2**40, "x": "old"}]))
    scene.job("append", schema_changes="report")
    assert "MODIFY COLUMN `total` Nullable(Int64)" in scene.refusal()
    scene.job("append", schema_changes=None)
    scene.once()
    assert scene.rows() == rows(table)

    table.update_schema().delete_column("x").commit()
    for old, new in [("region", "spare"), ("total", "region"), ("spare", "total")]:
        table.update_schema().rename_column(old, new).commit()
    table.update_schema().add_column("x", StringType()).commit()
    table.append(pa.Table.from_pylist([{"id": 3, "total": "t", "region": 7, "x": "new"}]))
    scene.on_statement("^ALTER .* DROP COLUMN", late := Hold())
    follower = scene.host.spawn("follow")
    late.wait()
    follower.kill()
    rival.run("follow", "--once")
    assert late.deliver().status != 200
    assert scene.rows() == rows(table)


def test_nested_changes_are_applied_or_reported(scene):
    point = pa.struct([("x", pa.int32()), ("y", pa.int32())])
    schema = pa.schema([("id", pa.int64()), ("at", point)])
    table = scene.catalog.client.create_table(scene.name, schema)
    table.append(pa.Table.from_pylist([{"id": 1, "at": {"x": 1, "y": 2}}], schema))
    scene.job("append")
    scene.once()
    with table.update_schema() as change:
        change.update_column("at.x", LongType()).delete_column("at.y")
        change.add_column(("at", "z"), IntegerType())
    scene.once()
    assert scene.rows() == [{"id": 1, "at": {"x": 1, "z": None}}]
    table.update_schema().rename_column("at.x", "w").commit()
    assert "column 'at' changed in a way" in scene.refusal()
    scene.once("--rebuild", "orders")
    assert scene.rows() == [{"id": 1, "at": {"w": 1, "z": None}}]


def restore_schema(scene, schema_id):
    update = {"action": "set-current-schema", "schema-id": schema_id}
    assert scene.catalog.commit(scene.name, [update]).status == 200


@pytest.mark.parametrize(
    ("column", "ever_copied"), [("note", True), ("note", False), ("at.y", True)]
)
def test_a_dropped_column_that_returns_stops_the_job(scene, column, ever_copied):
    point = pa.struct([("x", pa.int32()), ("y", pa.int32())])
    schema = pa.schema([("id", pa.int64()), ("note", pa.string()), ("at", point)])
    table = scene.catalog.client.create_table(scene.name, schema)
    table.append(pa.Table.from_pylist([{"id": 1, "note": "n", "at": {"x": 1, "y": 2}}], schema))
    scene.job("append")
    if ever_copied:
        scene.once()
    table.update_schema().delete_column(column).commit()
    scene.once()
    restore_schema(scene, 0)
    done = scene.host.run("follow", "--once", status=None)
    assert "--rebuild orders" in done.stderr, scene.rows()
    scene.once("--rebuild", "orders")
    assert scene.rows() == rows(table)


def test_a_column_that_is_required_again_stays_nullable(scene):
    schema = pa.schema([("id", pa.int64()), pa.field("n", pa.int32(), nullable=False)])
    table = scene.catalog.client.create_table(scene.name, schema)
    table.append(pa.Table.from_pylist([{"id": 1, "n": 1}], schema))
    table.update_schema().make_column_optional("n").commit()
    scene.job("append")
    scene.once()
    restore_schema(scene, 0)
    assert scene.once() == ""
    table.refresh().update_schema().update_column("n", LongType()).commit()
    assert "MODIFY COLUMN `n` Nullable(Int64)" in scene.once()
    assert scene.rows() == rows(table)


def test_a_decimal_is_not_narrowed_again(scene):
    schema = pa.schema([("id", pa.decimal128(4, 0))])
    table = scene.catalog.client.create_table(scene.name, schema)
    table.update_schema().update_column("id", DecimalType(12, 0)).commit()
    table.append(pa.Table.from_pylist([{"id": 10**11}], table.schema().as_arrow()))
    scene.job("append")
    scene.once()
    restore_schema(scene, 0)
    done = scene.host.run("follow", "--once", status=None)
    assert scene.ids() == [10**11]
    assert "column 'id' changed in a way" in done.stderr


def test_a_rebuild_does_not_pass_over_a_refused_alter(scene):
    table = scene.create([1, 2])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    create = f"CREATE OR REPLACE TABLE {scene.name} (%s Int64) ENGINE = ReplacingMergeTree"
    scene.sql.query(create % "id" + " ORDER BY id")
    scene.job("append")
    scene.once()
    table.update_schema().rename_column("id", "key").commit()
    refusal = scene.refusal()
    rebuild = scene.host.run("follow", "--once", "--rebuild", "orders", status=None)
    assert scene.ids() == [1, 2]
    assert "create the target again" in refusal
    assert "create the target again" in rebuild.stderr
    scene.sql.query(create % "key" + " ORDER BY key")
    scene.once("--rebuild", "orders")
    assert scene.sql.dicts(f"SELECT * FROM {scene.name} ORDER BY key") == rows(table)


def test_a_job_may_name_one_snapshot(scene):
    table = scene.create([1])
    scene.job("append", table=f"{scene.name}@{table.current_snapshot().snapshot_id}")
    table.append(orders([2]))
    scene.once()
    assert scene.once() == ""
    assert scene.ids() == [1]


@pytest.mark.parametrize("statement", ["^INSERT", "^EXCHANGE"])
def test_a_delete_stops_the_job_until_a_rebuild(scene, rival, statement):
    table = scene.create([1, 2], [3])
    scene.job("append")
    scene.job("append", rival)
    scene.once()
    table.delete("id = 2")
    assert "--rebuild orders" in scene.refusal()
    assert scene.ids() == [1, 2, 3]
    scene.on_statement(statement, late := Hold())
    follower = scene.host.spawn("follow", "--rebuild", "orders")
    late.wait()
    follower.kill()
    assert scene.ids() == [1, 2, 3]
    rival.run("follow", "--once")
    late.deliver()
    assert scene.ids() == [1, 3]


def test_readers_see_the_old_rows_until_a_rebuild_is_whole(scene):
    table = scene.create([1], [2], [3], [4])
    partitioned_target(scene)
    scene.job("append", step_files=1)
    scene.once()
    scene.sql.query(f"CREATE VIEW {scene.db}.report AS SELECT id FROM {scene.name}")
    table.delete("id = 2")
    seen = set()

    def read_after(request, serve):
        reply = serve(request)
        seen.add(tuple(scene.ids(f"{scene.db}.report")))
        return reply

    scene.wire.on("POST", "", read_after, times=None)
    scene.once("--rebuild", "orders")
    assert seen == {(1, 2, 3, 4), (1, 3, 4)}
    assert "PARTITION BY region" in scene.sql.query(f"SHOW CREATE {scene.name}").decode()
    table.append(orders([5]))
    scene.once()
    assert scene.ids() == [1, 3, 4, 5]


def test_targets_that_do_not_fit_are_refused(scene):
    table = scene.create([1])
    scene.job("append")
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    scene.sql.query(f"CREATE TABLE {scene.name} (id Int8) ENGINE = MergeTree ORDER BY id")
    assert "column 'id' is Nullable(Int64), but the target has it as Int8" in scene.refusal()
    scene.sql.query(f"DROP TABLE {scene.name}")
    scene.once()
    scene.sql.query(f"DROP TABLE {scene.name}")
    assert "dropped or replaced" in scene.refusal()
    scene.once("--rebuild", "orders")
    assert scene.rows() == rows(table)

    scene.catalog.client.drop_table(scene.name)
    table = scene.create([5])
    assert "re-created" in scene.refusal()
    scene.once("--rebuild", "orders")
    assert scene.rows() == rows(table)

    scene.job("append", target=f"{scene.db}.taken")
    scene.sql.query(f"CREATE TABLE {scene.db}.taken ENGINE = MergeTree ORDER BY x AS SELECT 1 AS x")
    assert "rows that this job did not copy" in scene.refusal()


def test_each_target_keeps_its_own_cursor_and_rows_match_it(scene):
    table = scene.create([1])
    scene.job("append")
    scene.once()
    table.append(orders([2]))
    planned = table.current_snapshot().snapshot_id
    scene.on_statement("^INSERT", before(lambda: table.append(orders([3]))))
    assert f"up to snapshot {planned}" in scene.once()
    other = f"{scene.db}.`it's $q, too`"
    scene.job("append", target=other)
    scene.once()
    assert (scene.ids(), scene.ids(other)) == ([1, 2], [1, 2, 3])
    scene.job("append")
    scene.once()
    assert scene.ids() == [1, 2, 3]


def write_until(stop, table, chance):
    ids, names = itertools.count(100), (f"c{n}" for n in itertools.count())
    for turn in itertools.count():
        if stop.wait(0.2) and turn > 12:
            return
        extra = table.schema().fields[3:]
        if turn % 6 == 5:
            compact(table)
        elif turn % 3 == 1:
            with table.update_schema() as change:
                victim = chance.choice(extra) if len(extra) > 1 else None
                if not victim:
                    change.add_column(next(names), IntegerType())
                elif victim.field_type == IntegerType():
                    change.update_column(victim.name, LongType())
                elif chance.random() < 0.5:
                    change.rename_column(victim.name, next(names))
                else:
                    change.delete_column(victim.name)
        else:
            batch = orders(itertools.islice(ids, 5)).to_pylist()
            for row, field in itertools.product(batch, extra):
                row[field.name] = row["id"] + 2**40 * (field.field_type == LongType())
            table.append(pa.Table.from_pylist(batch, table.schema().as_arrow()))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("kills", [15, pytest.param(100, marks=pytest.mark.slow)])
def test_killed_at_random_beside_a_busy_writer(scene, rival, kills):
    table = scene.create(range(6), range(6, 9), range(9, 12))
    partitioned_target(scene)
    scene.job("append", step_files=2)
    scene.job("append", rival, step_files=2, poll_ms=3000)
    chance, stop, failures = random.Random(), threading.Event(), []

    def write():
        try:
            write_until(stop, table, chance)
        except Exception as error:
            failures.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for kill in range(kills):
            if kill == kills // 2:
                second = rival.spawn("follow")
            # Counting statements, not seconds, spreads the kills alike on any machine.
            last = len(scene.wire.requests) + chance.randint(1, 24)
            follower, due = scene.host.spawn("follow"), time.monotonic() + 1
            while len(scene.wire.requests) < last and time.monotonic() < due:
                time.sleep(0.001)
            follower.kill()
    finally:
        stop.set()
        writer.join()
    second.kill()
    follower = scene.host.spawn("follow")
    expected = rows(table)
    follower.wait_for(lambda: len(scene.ids()) >= len(expected), "the follower catches up")
    follower.close()
    scene.once()
    assert not failures
    assert scene.rows() == expected


def test_the_lag_of_a_stopped_job_keeps_growing(scene):
    table = scene.create([1], [2])
    scene.job("append")
    scene.once()
    table.delete("id = 1")
    port = free_port()
    follower = scene.host.spawn("follow", "--metrics-listen", f"127.0.0.1:{port}")
    follower.wait_for(lambda: accepts(port), "the metrics are served")

    def lag_is(count):
        metrics = fetch("GET", f"http://127.0.0.1:{port}/metrics").body.decode()
        return f'lag_snapshots{{name="orders"}} {count}\n' in metrics

    follower.wait_for(lambda: lag_is(1), "the refused delete counts")
    scene.wire.rules.clear()
    scene.wire.on("POST", "", Reply(503), times=None)
    table.append(orders([3]))
    table.append(orders([4]))
    follower.wait_for(lambda: lag_is(3), "commits count while ClickHouse is down")
    assert scene.ids() == [1, 2]


def test_a_target_with_the_types_of_version_0_1_goes_on(scene):
    point = pa.struct([pa.field("y", pa.int64(), nullable=False)])
    schema = pa.schema([("id", pa.int64()), ("at", pa.timestamp("us")), ("s", point)])
    table = scene.catalog.client.create_table(scene.name, schema)
    at = datetime.datetime(2025, 3, 31, 22)
    table.append(pa.Table.from_pylist([{"id": 1, "at": at, "s": {"y": 7}}], schema))
    scene.job("append")
    scene.once()
    scene.sql.query(
        f"ALTER TABLE {scene.name} MODIFY COLUMN at Nullable(DateTime64(6)),"
        " MODIFY COLUMN s Tuple(y Int64)"
    )
    table.append(pa.Table.from_pylist([{"id": 2, "at": at, "s": None}], schema))
    scene.once()
    copied = scene.sql.dicts(f"SELECT toString(at, 'UTC') AS t, s FROM {scene.name} ORDER BY id")
    scene.sql.query(f"CREATE VIEW {scene.db}.read AS {scene.host.run('attach', scene.name).stdout}")
    structs = [row["s"] for row in scene.rows(f"{scene.db}.read")]
    assert structs == [{"y": 7}, {"y": None}]
    assert copied == [{"t": "2025-03-31 22:00:00.000000", "s": s} for s in structs]
    assert scene.once() == ""


@pytest.mark.parametrize("kind", ["append", "mirror"])
def test_a_running_service_is_asked_to_rebuild(scene, kind):
    table = scene.create([1], [2])
    scene.job(kind)
    scene.once()
    service = Gateway(scene.host).child
    for left in ([2], []):
        table.delete(f"id = {2 - len(left)}")
        if kind == "append":
            service.wait_for(lambda: "or use a mirror job" in service.output(), "the job stops")
        else:
            service.wait_for(lambda: scene.ids() == left, "the job runs")  # noqa: B023
        assert "rebuilt" in scene.host.run("follow", "--rebuild", "orders").stdout
        assert scene.ids() == left
    assert service.output().count("starting over") == 2
    assert "with-deletes" not in service.output()

    scene.wire.on("POST", "", reset, times=None)
    assert "the rebuild fails" in scene.host.run("follow", "--rebuild", "orders", status=1).stderr
    scene.job(kind, table=f"{scene.db}.other")
    assert "restart icefence-serve" in scene.host.refusal("follow", "--rebuild", "orders")
