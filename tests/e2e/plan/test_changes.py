"""iceberg_changes and `icefence changes` return exactly the rows appended after a cursor."""

import pyarrow as pa
import pytest
from pyiceberg.table.snapshots import Operation, Summary
from pyiceberg.types import StringType

from harness.clickhouse import literal
from harness.commits import parquet
from harness.faults import edit_json
from harness.snapshots import commit_snapshot
from harness.tables import create_orders, head_id, orders

pytestmark = pytest.mark.catalogs("java")
on_both_stores = pytest.mark.catalogs("java", "java-s3")
CURSOR = ["_iceberg_snapshot_id", "_iceberg_sequence_number"]


def source(name, after, options=None):
    if options is None:
        return f"eval(iceberg_changes('{name}', {after}))"
    return f"eval(iceberg_changes_with('{name}', {after}, {literal(options)}))"


def labelled(engine, rows):
    return engine.rows(f"SELECT id, _iceberg_sequence_number FROM {rows} ORDER BY ALL")


def run_step(engine, step):
    return labelled(engine, f"({step['sql']})")


def follow(host, engine, name, after, *options):
    """Each step's rows, until the head."""
    steps = []
    while True:
        step = host.json("changes", name, "--after", after, *options)
        steps.append(run_step(engine, step))
        assert step["rows"] == len(steps[-1])
        if not step["more"]:
            return steps
        after = step["snapshot_id"]


def compact(catalog, name, table):
    """Rewrites all rows into one file, in a snapshot whose operation is `replace`."""
    transaction = table.refresh().transaction()
    rows = table.scan().to_arrow()
    transaction.overwrite(rows)
    rewritten = transaction.table_metadata.current_snapshot().model_copy(
        update={"parent_snapshot_id": head_id(table), "summary": Summary(Operation.REPLACE)}
    )
    commit_snapshot(catalog, name, rewritten.model_dump(mode="json"))
    table.refresh()


def expire(catalog, name, snapshot_id):
    catalog.commit(name, [{"action": "remove-snapshots", "snapshot-ids": [snapshot_id]}]).ok()


def register(catalog, table, files):
    """Appends one snapshot of `files`, which maps each name to its ids."""
    paths = [f"{table.location()}/data/{file}" for file in files]
    for path, ids in zip(paths, files.values(), strict=True):
        catalog.storage.write(path, parquet(orders(ids)))
    table.add_files(paths, check_duplicate_files=False)


@on_both_stores
@pytest.mark.sanitize
def test_rows_carry_their_snapshot_and_a_first_load_the_head(catalog, engine, name):
    table = create_orders(catalog, name, [1], [2, 3], [4])
    first, second, head = (each.snapshot_id for each in table.snapshots())
    select = f"SELECT id, {', '.join(CURSOR)} FROM {{}} ORDER BY id"
    assert engine.rows(select.format(source(name, first))) == [
        (2, second, 2),
        (3, second, 2),
        (4, head, 3),
    ]
    assert engine.rows(select.format(source(name, 0))) == [(n, head, 3) for n in (1, 2, 3, 4)]
    assert labelled(engine, source(name, head)) == []
    described = [engine.rows(f"DESCRIBE {source(name, after)}") for after in (0, first, head)]
    assert described[0] == described[1] == described[2]
    assert [column[:2] for column in described[0][-2:]] == [(each, "Int64") for each in CURSOR]


def test_an_empty_table_and_a_branch(catalog, host, engine, name):
    table = create_orders(catalog, name)
    assert labelled(engine, source(name, 0)) == []
    assert host.json("changes", name, "--after", 0)["snapshot_id"] == 0
    table.append(orders([1]))
    first = head_id(table)
    table.manage_snapshots().create_branch(first, "audit").commit()
    table.append(orders([2]))
    table.append(orders([3]), branch="audit")
    assert labelled(engine, source(f"{name}@audit", first)) == [(3, 3)]
    assert "rebuild" in engine.refusal(f"SELECT * FROM {source(f'{name}@audit', head_id(table))}")


def test_only_new_manifests_and_files_are_read(catalog, engine, name):
    table = create_orders(catalog, name, [1], [2])
    cursor, old = head_id(table), catalog.storage.files(table.location())
    table.append(orders([3]))
    for file in old:
        catalog.storage.delete(file)
    assert labelled(engine, source(name, cursor)) == [(3, 3)]


def test_a_compaction_adds_nothing_and_the_marker_passes_it(catalog, host, engine, name):
    table = create_orders(catalog, name, [1], [2])
    first, second = (each.snapshot_id for each in table.snapshots())
    compact(catalog, name, table)
    assert labelled(engine, source(name, first)) == [(2, 2)]
    step = host.json("changes", name, "--after", second)
    assert (step["snapshot_id"], step["files"], step["more"]) == (head_id(table), 0, False)

    select = "SELECT id, _iceberg_snapshot_id, _iceberg_marker FROM {} ORDER BY id"
    marker = (None, head_id(table), True)
    assert engine.rows(select.format(source(name, second, "marker"))) == [marker]
    both = engine.rows(select.format(source(name, first, " Marker , row_ids")))
    assert both == [(2, second, False), marker]
    assert engine.rows(select.format(source(name, head_id(table), "marker"))) == []


def test_an_append_whose_rows_cannot_be_found_is_not_passed(catalog, host, proxy, name):
    first = create_orders(catalog, name, [1], [2]).snapshots()[0].snapshot_id

    def overstate(reply):
        for snapshot in reply["metadata"]["snapshots"]:
            snapshot["summary"]["added-records"] = "3"

    proxy.on("GET", "/tables/", edit_json(overstate), times=None)
    assert "2 more rows than its manifests show" in host.refusal("changes", name, "--after", first)


def test_a_cursor_is_valid_while_its_child_is_retained(catalog, engine, name):
    table = create_orders(catalog, name, [1], [2], [3], [4])
    first, second, third, _ = (each.snapshot_id for each in table.snapshots())
    expire(catalog, name, first)
    assert labelled(engine, source(name, first)) == [(2, 2), (3, 3), (4, 4)]
    expire(catalog, name, second)
    table.refresh().manage_snapshots().rollback_to_snapshot(third).commit()
    for cursor in (first, table.snapshots()[-1].snapshot_id, 12345, -1):
        message = engine.refusal(f"SELECT * FROM {source(name, cursor)}")
        assert all(word in message for word in (name, str(cursor), "rebuild"))


@pytest.mark.parametrize("doomed", ["id = 1", "id < 3"], ids=["overwrite", "delete"])
def test_removed_rows_are_an_error_unless_skipped(catalog, engine, name, doomed):
    table = create_orders(catalog, name, [1, 2])
    cursor = head_id(table)
    table.append(orders([3]))
    before = head_id(table)
    table.delete(doomed)
    table.append(orders([4]))
    message = engine.refusal(f"SELECT * FROM {source(name, cursor)}")
    assert all(word in message for word in ("rebuild", "skip-deletes"))
    assert [row[0] for row in labelled(engine, source(name, cursor, "skip-deletes"))] == [3, 4]
    assert labelled(engine, source(name, cursor, f"until={before}")) == [(3, 2)]


def test_refusals(catalog, host, name):
    create_orders(catalog, name, [1], properties={"format-version": "1"})
    assert "format-version" in host.refusal("changes", name, "--after", 0)
    host.run("changes", name, status=2)
    catalog.client.create_table(f"{name}_2", pa.schema([(CURSOR[0], pa.int64())]))
    assert CURSOR[0] in host.refusal("changes", f"{name}_2", "--after", 0)


@on_both_stores
def test_a_backlog_comes_in_whole_snapshots_that_fit_the_query(catalog, host, engine, name):
    table = create_orders(catalog, name, [0])
    cursor = head_id(table)
    for n in range(1, 7):
        register(catalog, table, {f"{n}{side * 100}{n}.parquet": [n] for side in "ab"})
    expected = [(n, n + 1) for n in range(1, 7) for _ in "ab"]
    assert follow(host, engine, name, cursor) == [expected]
    steps = follow(host, engine, name, cursor, "--max-files", 5)
    assert steps == [expected[:4], expected[4:8], expected[8:]]
    assert len(follow(host, engine, name, cursor, "--max-bytes", 1)) == 6

    host.configure({"clickhouse.max-query-size": 2500})
    assert len(host.json("changes", name, "--after", cursor)["sql"]) < 2500
    steps = follow(host, engine, name, cursor)
    assert len(steps) > 1
    assert [row for step in steps for row in step] == expected
    assert all(len(step) % 2 == 0 for step in steps)


@on_both_stores
def test_one_snapshot_with_more_names_than_fit(catalog, host, engine, name):
    table = create_orders(catalog, name, [0])
    cursor = head_id(table)
    register(catalog, table, {f"{n}{'x' * 200}{n}.parquet": [n] for n in range(1, 21)})
    host.configure({"clickhouse.max-query-size": 3000})
    # One commit behind, the cursor is not among the snapshots that the first reply holds.
    assert follow(host, engine, name, cursor) == [[(n, 2) for n in range(1, 21)]]
    table.append(orders([21]))
    assert follow(host, engine, name, cursor) == [[(n, 2) for n in range(1, 21)], [(21, 3)]]
    expire(catalog, name, cursor)
    assert "its parent has expired" in host.refusal("changes", name, "--after", cursor)


@on_both_stores
def test_files_that_no_list_can_name_go_through_the_pinned_reader(catalog, host, engine, name):
    table = create_orders(catalog, name, [0])
    cursor = head_id(table)
    register(catalog, table, {"a/same.parquet": [1]})
    register(catalog, table, {"b/same.parquet": [2], "b/{1,2}.parquet": [3]})
    with table.update_schema() as schema:
        schema.rename_column("region", "area").add_column("note", StringType())
    step = host.json("changes", name, "--after", table.snapshots()[1].snapshot_id, "--row-ids")
    rows = engine.dicts(f"SELECT * FROM ({step['sql']}) ORDER BY id")
    assert [(row["id"], row["area"], row["_iceberg_row"]) for row in rows] == [
        (2, "asia", 0),
        (3, "eu", 0),
    ]
    listed = source(name, head_id(table), "row-ids")
    assert engine.rows(f"DESCRIBE ({step['sql']})") == engine.rows(f"DESCRIBE {listed}")
    assert follow(host, engine, name, cursor) == [[(1, 2)], [(2, 3), (3, 3)]]


@on_both_stores
def test_labels_of_files_that_no_one_segment_tells_apart(catalog, engine, name):
    table = create_orders(catalog, name, [0])
    cursor = head_id(table)
    for n, file in enumerate(["a/x", "a/y", "b/x", "b/y"], 1):
        register(catalog, table, {f"{file}.parquet": [n, n]})
    rows = source(name, cursor, "row-ids")
    assert labelled(engine, rows) == [(n, n + 1) for n in range(1, 5) for _ in "ab"]
    assert engine.value(f"SELECT uniqExact(_iceberg_file, _iceberg_row) FROM {rows}") == 8


def test_a_first_load_in_parts_stays_on_its_snapshot(catalog, host, engine, name):
    table = create_orders(catalog, name, [1], [2], [3], [4], [5])
    loaded, position = [], ["--files-done", 0]
    for pending in (True, True, False):
        step = host.json("changes", name, "--after", 0, "--max-files", 2, *position)
        assert step["load_pending"] == pending
        loaded += run_step(engine, step)
        position = ["--until", step["snapshot_id"], "--files-done", step["files_done"]]
        table.append(orders([100]))
    assert sorted(loaded) == [(n, 5) for n in range(1, 6)]
    assert follow(host, engine, name, step["snapshot_id"]) == [[(100, 6), (100, 7), (100, 8)]]


def test_a_first_load_of_very_many_files_is_left_to_the_pinned_reader(
    catalog, host, proxy, engine, name
):
    def exaggerate(reply):
        reply["metadata"]["snapshots"][-1]["summary"]["total-data-files"] = "1000000"

    create_orders(catalog, name, [1, 2])
    proxy.on("GET", "/tables/", edit_json(exaggerate))
    step = host.json("changes", name, "--after", 0)
    assert "icebergLocal" in step["sql"]
    assert (run_step(engine, step), step["rows"], step["more"]) == ([(1, 1), (2, 1)], 2, False)


@on_both_stores
def test_a_missing_file_fails_the_step(catalog, engine, name):
    table = create_orders(catalog, name, [1], [2], [3])
    rows = source(name, table.snapshots()[0].snapshot_id)
    assert len(labelled(engine, rows)) == 2
    (task,) = table.scan(row_filter="id = 2").plan_files()
    catalog.storage.delete(task.file.file_path)
    assert task.file.file_path.rpartition("/")[2] in engine.error(f"SELECT * FROM {rows}")
