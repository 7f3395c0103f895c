"""Jobs follow a renamed column without losing its values, or anything else of the target's."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pyiceberg.types import LongType

from harness.faults import Hold, before
from harness.process import wait_until
from harness.tables import orders, rows
from harness.web import Reply

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]

LIMIT = "max_bytes_to_merge_at_max_space_in_pool"


def on_every_version(test):
    """The oldest ClickHouse can append only from S3."""
    versions = pytest.mark.parametrize("scene", ["old", "listening", "new"], indirect=True)
    return pytest.mark.catalogs("icefence-s3")(versions(test))


def follow_into(scene, clauses="ORDER BY id"):
    """Copies three rows into a target of the user's making."""
    table = scene.create([1], [2], [3])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    columns = "id Int64, region Nullable(String), total Nullable(Int32)"
    scene.sql.query(f"CREATE TABLE {scene.name} ({columns}) ENGINE = MergeTree {clauses}")
    scene.job("append")
    scene.once()
    return table


def rename(table):
    table.update_schema().rename_column("total", "amount").commit()


def definition(scene):
    """The target's CREATE statement, with the renamed column under its first name."""
    where = f"database = '{scene.db}'"
    text = scene.sql.column(f"SELECT create_table_query FROM system.tables WHERE {where}")[0]
    return text.replace("`amount`", "`total`")


def stop_after_the_pause(scene):
    scene.on_statement("DELETE WHERE", lambda _request, _serve: Reply(400), skip=1)
    scene.refusal()
    assert f"{LIMIT} = 0" in definition(scene)


@pytest.mark.parametrize("kind", ["append", "mirror"])
def test_a_merge_takes_no_values_from_a_renamed_column(scene, kind):
    table = scene.create([0])
    scene.job(kind)
    scene.once()
    for number in range(1, 5):
        table.append(orders([number]))
        scene.once()
    settings = f"SELECT engine_full FROM system.tables WHERE database = '{scene.db}'"
    original = scene.sql.column(settings)
    rename(table)

    def rename_and_merge(request, serve):
        """The table's own scheduler chooses: it takes a merge before a mutation."""
        found = re.match(r"ALTER TABLE (\S+) .*RENAME COLUMN", request.body.decode())
        if not found:
            return serve(request)
        altered = found[1]
        scene.sql.query(f"SYSTEM STOP MERGES {altered}")
        scene.sql.query(f"ALTER TABLE {altered} MODIFY SETTING merge_selector_base = 1")
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(serve, request)
            wait_until(lambda: b"amount" in scene.sql.query(f"DESCRIBE {altered}"), "the rename")
            scene.sql.query(f"SYSTEM START MERGES {altered}")
            reply = reply.result()
        scene.sql.query(f"ALTER TABLE {altered} RESET SETTING merge_selector_base")
        return reply

    scene.wire.on("POST", "", rename_and_merge, times=None)
    scene.once()
    assert scene.rows() == rows(table)
    assert scene.sql.column(settings) == original


@on_every_version
@pytest.mark.parametrize("settings", ["", f"SETTINGS {LIMIT} = 5000", f"SETTINGS {LIMIT} = '9Gi'"])
def test_the_target_gets_its_own_settings_back(scene, settings):
    table = follow_into(scene, f"ORDER BY id {settings}")
    original = definition(scene)
    rename(table)
    assert "RENAME COLUMN" in scene.once()
    assert scene.rows() == rows(table)
    assert definition(scene) == original


@on_every_version
def test_a_rename_waits_for_detached_parts(scene):
    table = follow_into(scene, "ORDER BY id PARTITION BY id")
    original = definition(scene)
    scene.sql.query(f"ALTER TABLE {scene.name} DETACH PARTITION 1")
    rename(table)
    assert "attach or drop them first" in scene.refusal()
    assert definition(scene) == original
    scene.sql.query(f"ALTER TABLE {scene.name} ATTACH PARTITION 1")
    scene.once()
    assert scene.rows() == rows(table)


def test_the_users_changes_during_a_rename_stay(scene):
    table = follow_into(scene, "ORDER BY id PARTITION BY id")
    rename(table)

    def change():
        scene.sql.query(f"DELETE FROM {scene.name} WHERE id = 2")
        scene.sql.query(f"INSERT INTO {scene.name} (id) VALUES (99)")

    scene.on_statement("^RENAME", before(change))
    scene.once()
    assert scene.ids() == [1, 3, 99]


@pytest.mark.parametrize(
    ("statement", "skip"),
    [
        ("DROP CONSTRAINT .*MODIFY SETTING", 0),
        ("DELETE WHERE", 1),
        ("^RENAME", 1),
        ("DROP CONSTRAINT .*RENAME COLUMN", 0),
        ("DELETE WHERE", 2),
        ("DROP CONSTRAINT `_icefence_[0-9].*RESET SETTING", 0),
    ],
)
def test_a_rename_that_is_overtaken_changes_nothing(scene, rival, statement, skip):
    table = follow_into(scene)
    original = definition(scene)
    scene.job("append", rival)
    rename(table)
    table.append(orders([4]).rename_columns({"total": "amount"}))
    scene.on_statement(statement, late := Hold(), skip)
    follower = scene.host.spawn("follow")
    late.wait()
    follower.kill()
    rival.run("follow", "--once")
    late.deliver()
    scene.once()
    assert scene.rows() == rows(table)
    assert definition(scene) == original


def test_a_rename_waits_for_a_pending_mutation(scene):
    table = follow_into(scene)
    original = definition(scene)
    scene.sql.query(f"SYSTEM STOP MERGES {scene.name}")
    scene.sql.query(f"ALTER TABLE {scene.name} DELETE WHERE id = 2 SETTINGS mutations_sync = 0")
    rename(table)
    scene.job("append", step_timeout_ms=1000)
    pending = f"SELECT count() FROM system.mutations WHERE database = '{scene.db}' AND NOT is_done"
    for _ in range(2):
        assert "undo any SYSTEM STOP MERGES" in scene.refusal()
        assert scene.sql.column(pending) == [2]
    assert "total" in scene.rows()[0]
    scene.sql.query(f"SYSTEM START MERGES {scene.name}")
    scene.job("append", step_timeout_ms=None)
    scene.once()
    assert scene.rows() == [row for row in rows(table) if row["id"] != 2]
    assert definition(scene) == original


def test_a_failing_mutation_gathers_none_of_ours(scene):
    table = follow_into(scene)
    original = definition(scene)
    scene.sql.query(f"ALTER TABLE {scene.name} DELETE WHERE throwIf(id) SETTINGS mutations_sync=0")
    ours = f"database = '{scene.db}'"
    reasons = f"SELECT latest_fail_reason FROM system.mutations WHERE {ours}"
    wait_until(lambda: all(scene.sql.column(reasons)), "the mutation fails")
    rename(table)
    assert "KILL MUTATION" in scene.refusal()
    assert len(scene.sql.column(reasons)) == 1
    assert definition(scene) == original
    scene.sql.query(f"KILL MUTATION WHERE {ours}")
    scene.once()
    assert scene.rows() == rows(table)


def test_a_rename_that_fails_for_a_while_ends_whole(scene):
    table = follow_into(scene)
    original = definition(scene)
    rename(table)
    parts = f"SELECT path FROM system.parts WHERE database = '{scene.db}' AND active"
    hidden = []

    def hide_a_part():
        for file in Path(scene.sql.column(parts)[0]).glob("*.bin"):
            hidden.append(file.rename(file.with_suffix(".away")))

    scene.on_statement("DROP CONSTRAINT .*RENAME COLUMN", before(hide_a_part))
    refusal = scene.refusal()
    assert "do not kill it" in refusal
    assert "KILL MUTATION" not in refusal
    for file in hidden:
        file.rename(file.with_suffix(".bin"))
    done = f"SELECT is_done FROM system.mutations WHERE database = '{scene.db}'"
    wait_until(lambda: all(scene.sql.column(done)), "the rename ends")
    scene.once()
    assert scene.rows() == rows(table)
    assert definition(scene) == original


@on_every_version
@pytest.mark.parametrize("settings", ["", "SETTINGS min_bytes_for_wide_part = 0"])
def test_a_rename_that_is_killed_stops_the_job(scene, settings):
    table = follow_into(scene, f"ORDER BY id PARTITION BY id {settings}")
    original = definition(scene)
    rename(table)

    def rename_and_kill(request, _serve):
        scene.sql.query(f"SYSTEM STOP MERGES {scene.name}")
        scene.sql.query(f"{request.body.decode()} SETTINGS alter_sync = 0, mutations_sync = 0")
        scene.sql.query(f"KILL MUTATION WHERE database = '{scene.db}'")
        scene.sql.query(f"SYSTEM START MERGES {scene.name}")
        return Reply(400)

    scene.on_statement("DROP CONSTRAINT .*RENAME COLUMN", rename_and_kill)
    assert "the rename to 'amount' was killed" in scene.refusal()
    # A compact part that is written again has the column under neither name.
    rewrite = "UPDATE region = '' WHERE 1 SETTINGS mutations_sync = 1"
    scene.sql.query(f"ALTER TABLE {scene.name} {rewrite}")
    assert "the rename to 'amount' was killed" in scene.refusal()
    scene.once("--rebuild", "orders")
    assert scene.rows() == rows(table)
    assert definition(scene) == original


@on_every_version
def test_a_part_may_be_older_than_the_renamed_column(scene):
    table = follow_into(scene, "ORDER BY id SETTINGS min_bytes_for_wide_part = 0")
    table.update_schema().add_column("first", LongType()).commit()
    scene.once()
    for old, new in [("first", "it's `odd`"), ("it's `odd`", "select"), ("select", "last")]:
        table.update_schema().rename_column(old, new).commit()
        scene.once()
    assert scene.rows() == rows(table)


def test_a_rename_that_ended_needs_no_record(scene):
    table = follow_into(scene)
    rename(table)
    erase = before(lambda: scene.sql.query(f"KILL MUTATION WHERE database = '{scene.db}'"))
    scene.on_statement("DELETE WHERE", erase, skip=2)
    scene.once()
    assert scene.rows() == rows(table)


def test_a_slow_rename_does_not_pass_for_a_killed_one(scene):
    table = follow_into(scene)
    rename(table)
    stall = before(lambda: scene.sql.query(f"SYSTEM STOP MERGES {scene.name}"))
    scene.on_statement("DROP CONSTRAINT .*RENAME COLUMN", stall)
    scene.job("append", step_timeout_ms=3000)
    assert "kill no RENAME COLUMN" in scene.refusal()
    scene.job("append", step_timeout_ms=None)
    assert "RESET SETTING" in scene.once("--dry-run")
    scene.sql.query(f"SYSTEM START MERGES {scene.name}")
    scene.once()
    assert scene.rows() == rows(table)


def test_a_lightweight_update_does_not_pass_for_a_killed_rename(scene):
    settings = "enable_block_number_column = 1, enable_block_offset_column = 1"
    table = follow_into(scene, f"ORDER BY id SETTINGS {settings}")
    scene.sql.query(f"UPDATE {scene.name} SET total = 7 WHERE id = 2")
    rename(table)
    scene.once()
    assert [row["amount"] for row in scene.rows()] == [10, 7, 30]


def test_each_of_many_renames_is_tried_twice(scene):
    table = scene.create([1])
    with table.update_schema() as schema:
        for number in range(5):
            schema.add_column(f"old{number}", LongType())
    scene.job("append")
    scene.once()
    with table.update_schema() as schema:
        for number in range(5):
            schema.rename_column(f"old{number}", f"new{number}")
    scene.once()
    assert sum("_trial" in sql and "RENAME COLUMN" in sql for sql in scene.changes()) == 10
    assert scene.rows() == rows(table)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_refused_rename_leaves_the_merges_running(scene, is_paused):
    table = follow_into(scene, "ORDER BY (id, total) SETTINGS allow_nullable_key = 1")
    original = definition(scene)
    table.update_schema().rename_column("region", "area").commit()
    if is_paused:
        stop_after_the_pause(scene)
    rename(table)
    assert "create the target again" in scene.refusal()
    # Once paused, the job makes each rename that it can.
    assert definition(scene) == (original.replace("`region`", "`area`") if is_paused else original)
    sent = len(scene.changes())
    scene.refusal()
    assert not [
        sql for sql in scene.changes()[sent:] if sql.startswith(f"ALTER TABLE `{scene.db}`")
    ]


@pytest.mark.parametrize("way_out", ["rebuild", "rename back"])
def test_a_rename_that_is_abandoned_ends_the_pause(scene, way_out):
    table = follow_into(scene)
    original = definition(scene)
    rename(table)
    stop_after_the_pause(scene)
    if way_out == "rename back":
        table.update_schema().rename_column("amount", "total").commit()
    scene.once(*(["--rebuild", "orders"] if way_out == "rebuild" else []))
    assert scene.rows() == rows(table)
    assert definition(scene) == original
