"""What the sender of a batch is told when it comes again, and the warnings of every interface."""

import json

import pyarrow as pa
import pytest

from harness import tables
from harness.commits import parquet
from harness.library import Library

pytestmark = pytest.mark.catalogs("icefence")
each_kind = pytest.mark.parametrize("batch", ["b42", "writer=a,batch=8"])


def roll_back(target, snapshot_id):
    target.table.refresh().manage_snapshots().rollback_to_snapshot(snapshot_id).commit()


def land(target, host, batch):
    """Commits the row 1, and then the row 2 as `batch`. Gives the command and both snapshots."""
    target.rival([1])
    command = ["register", target.name, target.stage([2]), "--batch-id", batch]
    return command, tables.head_id(target.table), host.json(*command)["snapshot_id"]


def replay(host, command):
    done = host.run(*command, "--json")
    result = json.loads(done.stdout)
    assert result["status"] == "already_committed"
    assert ("rolled back" in done.stderr) == bool(result["rolled_back"])
    return result["rolled_back"]


@each_kind
@pytest.mark.sanitize
def test_a_landed_id_with_files_written_anew(target, host, tmp_path, batch):
    _, before, landed = land(target, host, batch)
    anew = [("register", target.stage([2])), ("ingest", target.local([2], tmp_path))]
    for command, file in anew:
        line = host.refusal(command, target.name, file, "--batch-id", batch)
        assert f"has already landed, in snapshot {landed}" in line
        assert "new batch id" not in line
    target.check([1, 2])

    roll_back(target, before)
    assert "rolled back" in host.refusal("register", target.name, anew[0][1], "--batch-id", batch)


@each_kind
@pytest.mark.sanitize
def test_a_replay_tells_of_a_rollback(target, host, batch):
    command, before, landed = land(target, host, batch)
    target.rival([3])
    assert replay(host, command) is False
    roll_back(target, before)
    assert replay(host, command) is True
    target.rival([4])
    assert replay(host, command) is True
    assert target.ids() == [1, 4]

    target.rival([2], snapshot_properties={"source-snapshot-id": str(landed)})  # a cherry-pick
    assert replay(host, command) is False


@pytest.mark.sanitize
def test_a_rollback_is_still_told_after_its_snapshot_has_expired(target, host):
    command, before, landed = land(target, host, "writer=a,batch=8")
    roll_back(target, before)
    target.rival([3])
    target.expire(landed)
    assert replay(host, command) is True


@pytest.mark.sanitize
def test_expired_history_is_not_taken_for_a_rollback(target, host):
    command, before, landed = land(target, host, "writer=a,batch=8")
    for number in (3, 4):
        target.rival([number])
    target.expire(before, landed)
    assert replay(host, command) is False
    target.expire(target.snapshots()[0].snapshot_id)
    assert replay(host, command) is None


@pytest.mark.sanitize
def test_a_stream_tells_of_each_batch_that_was_rolled_back(target, host):
    target.rival([1])
    lines = "".join(f"b{number}\t{target.stage([number])}\n" for number in (2, 3))
    host.run("ingest", target.name, stdin=lines)
    roll_back(target, target.snapshots()[0].snapshot_id)
    assert host.run("ingest", target.name, stdin=lines).stderr.count("rolled back") == 2


def test_sql_and_the_library_get_both_warnings(target, host, clickhouse):
    """Not under the sanitizers, whose library Python cannot load."""
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    target.rival([1])
    with target.table.update_schema() as update:
        update.union_by_name(pa.schema([("at", pa.timestamp("us", "UTC"))]))
    rows = tables.orders([2]).append_column("at", pa.array([5], pa.timestamp("ms", "UTC")))
    files = {name: f"{target.inbox}/{name}.parquet" for name in ("sql", "c")}
    for location in files.values():
        target.catalog.storage.write(location, parquet(rows))

    def from_sql(function="iceberg_commit"):
        return clickhouse.value(f"SELECT {function}('{target.name}', '{files['sql']}', 'sql')")

    def from_c():
        with Library(host.config) as library:
            return library.commit(target.name, [files["c"]], "c")

    for send in (from_sql, from_c):
        first, again = send(), send()
        assert "column 'at'" in first["warning"]
        assert (first["rolled_back"], again["rolled_back"], again["warning"]) == (0, 0, "")
    roll_back(target, target.snapshots()[0].snapshot_id)
    for result in (from_sql(), from_c()):
        assert result["rolled_back"] == 1
        assert "rolled back" in result["warning"]
    assert from_sql("iceberg_register")["status"] == "already_committed"
