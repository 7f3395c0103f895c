"""`icefence compact`, with a real ClickHouse whose keys can only read."""

import io
import math
import os
import pty

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC as FLAT
from pyiceberg.table.sorting import NullOrder, SortDirection, SortField, SortOrder
from pyiceberg.transforms import IdentityTransform

from harness import faults, tables
from harness.commits import COMMIT, parquet
from harness.process import wait_until
from harness.readers import arrow_schema
from harness.row_changes import RowWriter
from harness.web import Reply

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.usefixtures("server")]


def on_copy(wire, action):
    """Applies a fault to the first query that asks for Parquet."""
    pending = [action]

    def act(request, serve):
        is_copy = request.query.get("default_format") == "Parquet"
        return pending.pop()(request, serve) if is_copy and pending else serve(request)

    wire.on("POST", "", act, times=None)


def stored(sales):
    """The rows of all live files, with their hidden columns."""
    read = sales.catalog.storage.read
    return [pq.read_table(io.BytesIO(read(path))).to_pylist() for path in sorted(sales.paths())]


@pytest.fixture
def small(sales):
    """Two files of one partition."""
    sales.create(spec=FLAT).add([1, 2], region="eu", customer=1)
    sales.add([3, 4], region="eu", customer=1)
    return sales


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.sanitize)])
def test_each_partition_ends_with_one_file(sales, host, version):
    sales.create(version).add(range(18))
    sales.add(range(18, 36))
    before = sales.head().snapshot_id
    planned = host.json("compact", sales.name, "--dry-run")
    assert (planned["status"], planned["removed_files"], planned["undo"]) == ("dry_run", 18, None)

    assert host.json("compact", sales.name, "--where", "region = 'eu'")["added_files"] == 2
    assert sales.head().parent_snapshot_id == before
    before = sales.head().snapshot_id
    done = host.json("compact", sales.name)
    assert (done["removed_files"], done["added_files"]) == (12, 4)
    assert done["undo"] == f"icefence rollback {sales.name} --to {before}"
    assert sales.head().summary.operation.value == "replace"
    assert host.json("compact", sales.name)["status"] == "unchanged"
    sales.check()


def test_row_ids_outlast_two_compactions(sales, host):
    sales.create(3, FLAT)
    for first in (0, 3, 6):
        sales.add(range(first, first + 3), region="eu", customer=1)
        host.run("compact", sales.name)
    (rows,) = stored(sales)
    lineage = {row["id"]: (row["_row_id"], row["_last_updated_sequence_number"]) for row in rows}
    appends = [each for each in sales.snapshots() if each.summary.operation.value == "append"]
    assert lineage == {
        n: (appends[n // 3].first_row_id + n % 3, appends[n // 3].sequence_number) for n in range(9)
    }


def test_bundled_files_of_every_shape_keep_their_rows_and_ids(sales, host, wire):
    """Two schemas take turns, and a third is alone."""
    sales.create(3, FLAT)
    typed = arrow_schema(sales.table)
    schemas = [typed, pa.schema(reversed(typed))] * 4 + [pa.schema(list(typed)[:2])]
    styles = [
        {"row_group_size": 7},
        {"use_dictionary": False, "compression": "zstd"},
        {"write_page_index": True, "data_page_size": 64, "write_batch_size": 4},
    ]
    lineage = {}
    for number, schema in enumerate(schemas):
        ids = range(number * 100, number * 100 + 20 + number)
        absent = dict.fromkeys(set(typed.names) - set(schema.names))
        rows, contents = sales.new_rows(ids, **absent), io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows, schema), contents, **styles[number % 3])
        path = f"{sales.folder}/data/{number}.parquet"
        sales.catalog.storage.write(path, contents.getvalue())
        host.run("register", sales.name, path)
        sales.rows += rows
        head = sales.head()
        lineage |= {n: (head.first_row_id + n % 100, head.sequence_number) for n in ids}

    assert host.json("compact", sales.name)["added_files"] == 1
    (copy,) = (each.body for each in wire.requests if each.query["default_format"] == "Parquet")
    assert (copy.count(b"-bundle.parquet"), copy.count(b".parquet")) == (2, 3)
    (rows,) = stored(sales)
    assert {r["id"]: (r["_row_id"], r["_last_updated_sequence_number"]) for r in rows} == lineage
    sales.check()


def test_deletes_apply_to_their_files_and_not_to_a_bundle_beside_them(sales, host, wire):
    writer = RowWriter(sales.catalog, sales.create(spec=FLAT).name)
    old = [writer.data(sales.new_rows(ids)) for ids in ([1, 2], [3, 4])]
    writer.commit(old)
    writer.commit([writer.key_deletes("id", [1, 3]), writer.data(sales.new_rows([1, 5]))])
    writer.commit([writer.data(sales.new_rows([3, 6])), writer.position_deletes(old[0], [1])])

    def delete_meanwhile():
        writer.commit([writer.position_deletes(old[1], [1])])

    on_copy(wire, faults.after(delete_meanwhile))
    done = host.json("compact", sales.name)
    assert (done["removed_files"], done["removed_delete_files"]) == (4, 3)
    sales.rows = sales.new_rows([1, 3, 5, 6])
    sales.check()


def test_a_terminal_shows_progress_and_the_undo_works(small, host, wire):
    paths, (ours, theirs) = small.paths(), pty.openpty()
    on_copy(wire, faults.delay(0.6))
    child = host.spawn("compact", small.name, stderr=theirs)
    assert child.process.wait() == 0
    os.close(theirs)
    assert b"rewriting files: 2 of 2" in os.read(ours, 4096)
    os.close(ours)
    assert small.paths() != paths
    host.run(*child.output().partition("icefence ")[2].split())
    assert small.paths() == paths


def test_the_sort_order_is_kept(sales, host):
    falling = SortField(1, IdentityTransform(), SortDirection.DESC, NullOrder.NULLS_LAST)
    sales.create(spec=FLAT, sort_order=SortOrder(falling)).add(range(18))
    host.run("compact", sales.name)
    assert [[row["id"] for row in rows] for rows in stored(sales)] == [list(range(17, -1, -1))]


def test_no_statistic_hides_a_nan(sales, host):
    sales.create(spec=FLAT).add([1], total=math.nan)
    sales.add([2], total=7.0)
    host.run("compact", sales.name)
    assert len(list(sales.table.refresh().scan("total IS NAN").plan_files())) == 1
    assert sorted(repr(row["total"]) for row in stored(sales)[0]) == ["7.0", "nan"]


def test_thresholds_and_manifests(sales, host):
    sales.create()
    for region in ("a", "b", "c"):
        sales.add([ord(region)], region=region)
    sales.add([1], region="c", customer=sales.rows[-1]["customer"])
    assert host.json("compact", sales.name, "--min-files", 4)["status"] == "unchanged"
    assert host.json("compact", sales.name, "--min-files", 3)["removed_files"] == 0
    assert len(sales.head().manifests(sales.table.io)) == 1
    assert host.json("compact", sales.name, "--target-size", "1KiB")["status"] == "unchanged"
    assert host.json("compact", sales.name)["removed_files"] == 2
    sales.check()


def test_appends_do_not_make_it_start_over(small, host, wire, proxy):
    on_copy(wire, faults.before(lambda: small.add([5])))
    proxy.on(*COMMIT, lambda request, serve: serve(request))  # that append's
    proxy.on(*COMMIT, faults.applied(Reply.error(504)))
    assert host.json("compact", small.name)["removed_files"] == 2
    assert sum(each.query["default_format"] == "Parquet" for each in wire.requests) == 1
    small.check()


def test_a_row_that_was_deleted_meanwhile_does_not_come_back(small, host, wire):
    on_copy(wire, faults.after(lambda: small.table.refresh().delete("id = 3")))
    host.run("compact", small.name)
    small.forget(lambda row: row["id"] == 3)
    assert len(small.paths()) == 1
    small.check()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b" AS `total`", b" + 1 AS `total`", "do not hold the rows that were read"),
        (b") WHERE 1", b") WHERE `id` != 2", "counted 4 rows but returned 3"),
    ],
    ids=["altered", "cut"],
)
def test_a_copy_that_differs_is_not_committed(small, host, wire, old, new, said):
    def alter(request, serve):
        assert old in request.body
        request.body = request.body.replace(old, new, 1)
        request.headers.replace_header("Content-Length", str(len(request.body)))
        return serve(request)

    on_copy(wire, alter)
    assert said in host.refusal("compact", small.name)
    assert len(small.paths()) == 2
    small.check()


def test_a_file_that_lost_rows_is_not_copied(small, host):
    path = min(small.paths())
    rows = pq.read_table(io.BytesIO(small.catalog.storage.read(path)))
    small.catalog.storage.write(path, parquet(rows[:1]))
    assert "where the manifests give 4" in host.refusal("compact", small.name)


def test_a_killed_run_leaves_the_table_as_it_was(small, host, proxy):
    before = small.head().snapshot_id
    proxy.on(*COMMIT, held := faults.Hold())
    running = host.spawn("compact", small.name)
    held.wait()
    running.kill()
    assert small.head().snapshot_id == before
    assert host.json("compact", small.name)["added_files"] == 1
    assert held.deliver().status == 409
    assert small.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("kind", "present", "empty"),
    [
        (pa.list_(pa.int64()), [1], []),
        (pa.map_(pa.string(), pa.int64()), [("a", 1)], []),
        (pa.struct([("x", pa.int64())]), {"x": 1}, {"x": None}),
    ],
    ids=["list", "map", "struct"],
)
def test_a_null_that_clickhouse_would_lose_is_refused(catalog, host, name, kind, present, empty):
    columns = pa.schema([("id", pa.int64()), ("nested", kind)])
    table = catalog.client.create_table(name, columns)

    def append(*row):
        table.refresh().append(pa.table([[value] for value in row], columns))

    def values():
        return [row["nested"] for row in tables.rows(table)]

    append(1, present)
    append(2, empty)
    assert host.json("compact", name)["removed_files"] == 2
    assert values() == [present, empty]

    append(3, None)
    files = catalog.storage.files(table.location())
    assert "'nested' may be NULL" in host.refusal("compact", name)
    assert catalog.storage.files(table.location()) == files
    host.run("compact", name, "--accept-null-loss")
    assert values() == [present, empty, empty]


def test_no_value_is_made_up_for_a_null_struct(catalog, host, name):
    columns = pa.schema([("point", pa.struct([pa.field("x", pa.int64(), nullable=False)]))])
    table = catalog.client.create_table(name, columns)
    for value in ({"x": 1}, None):
        table.append(pa.table([[value]], columns))
    assert "make its required fields optional" in host.refusal(
        "compact", name, "--accept-null-loss"
    )
    with table.update_schema() as change:
        change.make_column_optional("point.x")
    host.run("compact", name, "--accept-null-loss")
    assert sorted(
        str(row["point"]["x"]) for row in table.refresh().scan().to_arrow().to_pylist()
    ) == ["1", "None"]


def test_bad_input_is_refused(small, host, catalog, name):
    assert "--target-size needs" in host.run("compact", "t.t", "--target-size=x", status=2).stderr
    assert "nope" in host.refusal("compact", small.name, "--where", "nope = 1")
    assert "not to a snapshot" in host.refusal(
        "compact", f"{small.name}@{small.head().snapshot_id}"
    )
    times = pa.table({"at": pa.array([1], pa.time64("us"))})
    table = catalog.client.create_table(name, times.schema)
    table.append(times)
    table.append(times)
    assert "'at' is a time" in host.refusal("compact", name, "--accept-null-loss")


def test_the_maintain_job_keeps_a_table_small(small, host):
    keys = {"poll-ms": 50, "compact.min-files": 3, "expire.older-than-ms": 0}
    host.configure({"type": "maintain", "table": small.name, **keys}, "job.upkeep")
    small.catalog.storage.write(f"{small.folder}/data/orphan.parquet", b"PAR1")
    said = host.run("follow", "--once", "--dry-run").stdout
    assert "would expire 1 snapshots" in said
    assert "found 1 orphans, and would delete 0" in said
    assert "compact" not in said
    assert len(small.snapshots()) == 2

    host.spawn("follow")
    small.add([5], region="eu", customer=1)

    def is_small():
        data = small.catalog.storage.files(f"{small.folder}/data")
        return len(small.snapshots()) == 1 and len(data) == 2

    wait_until(is_small, "one snapshot and one file are left, beside the young orphan")
    assert small.ids() == [1, 2, 3, 4, 5]
