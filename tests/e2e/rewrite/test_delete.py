"""`icefence delete`, and the proof of an erasure by `icefence leftovers`."""

import json
import os
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC as FLAT

from harness import faults, install, tables
from harness.commits import COMMIT, parquet
from harness.gateway import Gateway
from harness.readers import arrow_schema
from harness.row_changes import RowWriter
from harness.storage import local_path

pytestmark = pytest.mark.catalogs("icefence")


def delete(sales, where, *options):
    return sales.host.json("delete", sales.name, "--where", where, *options)


def leftovers(sales, where):
    done = sales.host.run("leftovers", sales.name, "--where", where, "--json", status=None)
    report = json.loads(done.stdout)
    assert (done.returncode, report["erased"]) == ((1, False) if report["leftovers"] else (0, True))
    return {(each["kind"], each["name"]): each["rows"] for each in report["leftovers"]}


def test_whole_files_go_without_clickhouse(sales, host):
    sales.create().add(range(18))
    done = delete(sales, "region != 'eu'")
    assert (done["deleted_records"], done["removed_files"], done["added_files"]) == (6, 3, 0)
    assert sales.head().summary.operation.value == "delete"
    sales.forget(lambda row: row["region"] == "us")
    sales.check()
    assert "add a [clickhouse.default]" in host.refusal("delete", sales.name, "--where", "id = 0")


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.sanitize)])
def test_only_files_with_a_match_are_rewritten(sales, server, version):
    sales.create(version).add(range(27))
    before, paths = sales.head().snapshot_id, sales.paths()
    where = "id IN (0, 9, 18, 4) OR (customer = 3 AND total > 12)"
    planned = delete(sales, where, "--dry-run")
    assert sales.head().snapshot_id == before

    done = delete(sales, where)
    for report in (planned, done):
        counts = [report[key] for key in ("deleted_records", "removed_files", "rewritten_files")]
        assert counts == [6, 4, 3]
    assert len(paths & sales.paths()) == 5
    assert done["undo"] == f"icefence rollback {sales.name} --to {before}"
    assert delete(sales, where)["status"] == "unchanged"
    sales.forget(lambda row: row["id"] in (0, 9, 18, 4, 25, 26))
    sales.check()


@pytest.mark.parametrize("where", ["region != 'us'", "NOT region IN ('us', 'x')", "region < 'f'"])
def test_a_row_for_which_the_filter_is_null_stays(catalog, host, server, target, where):
    rows = tables.orders([0, 3]).set_column(1, "region", [["eu", None]])
    target.table.append(rows)
    assert host.json("delete", target.name, "--where", where)["deleted_records"] == 1
    target.check([3])


def test_a_matching_row_that_arrives_meanwhile_goes_too(sales, server, proxy, new_host):
    sales.create(spec=FLAT).add([1, 2, 3], region="eu", customer=1)
    host, sales.host = sales.host, new_host(sales.catalog.settings())
    proxy.on(*COMMIT, faults.before(lambda: sales.add([2, 4], region="us", customer=1)))
    assert host.json("delete", sales.name, "--where", "id = 2")["deleted_records"] == 2
    sales.forget(lambda row: row["id"] == 2)
    sales.check()


def test_bad_filters_change_nothing(sales, host, server):
    sales.create().add(range(3))
    for options in ([], ["--where", " "], ["--where", "id = 1", "--where", "id = 2"]):
        assert "--where" in host.run("delete", sales.name, *options, status=2).stderr
    for where, said in [("idd = 1", "idd"), ("id =", "expected"), ("id = 1; DROP TABLE t", ";")]:
        assert said in host.refusal("delete", sales.name, "--where", where)
    assert delete(sales, "region = 'eu'') OR (1 = 1'")["status"] == "unchanged"
    sales.check()


def test_leftovers_names_each_place_until_none_is_left(sales, host, server, namespace):
    sales.create(spec=FLAT).add([1, 2, 3], region="eu", customer=1)
    first, (path,), copy = sales.head().snapshot_id, sales.paths(), f"{namespace}.copy"
    sales.table.manage_snapshots().create_tag(first, "audit").commit()
    sales.add([9])
    second = sales.head().snapshot_id
    job = {"type": "append", "table": sales.name, "target": copy, "work-database": namespace}
    host.configure(job, "job.copy")
    host.run("follow", "--once")
    host.configure({"staging-prefix": sales.inbox}, f"table.{sales.name}")
    (staged,) = sales.files_of(sales.new_rows([2]), sales.inbox)
    (orphan,) = sales.files_of(sales.new_rows([2]))
    assert leftovers(sales, "id = 2")["branch", "main"] == 1

    delete(sales, "id = 2")
    server.query(f"DELETE FROM {copy} WHERE id = 2")  # which only masks the row
    unsearched = {("staged", staged): None, ("orphan", orphan): None}
    found = {("file", path): 1, ("tag", "audit"): 1, ("snapshot", str(second)): 1}
    assert leftovers(sales, "id = 2") == found | unsearched | {("clickhouse", copy): 1}

    sales.table.refresh().manage_snapshots().remove_tag("audit").commit()
    host.run("expire", sales.name, "--older-than", 0)
    server.query(f"ALTER TABLE {copy} APPLY DELETED MASK SETTINGS mutations_sync = 1")
    assert leftovers(sales, "id = 2") == unsearched

    host.configure({"staging-owned": "true"}, f"table.{sales.name}")
    for _ in range(2):
        host.run("gc", sales.name, "--delete", "--grace", 0, "--allow-short-grace")
    assert leftovers(sales, "id = 2") == {}


def test_a_cache_is_clean_if_it_was_filled_after_the_lake_was(sales, host, server):
    def places():
        return sorted(name for kind, name in leftovers(sales, "id = 1") if kind == "cache")

    def erase():
        delete(sales, "id = 1")
        host.run("expire", sales.name, "--older-than", 0)

    table = tables.create_orders(sales.catalog, sales.name, [1], [2])
    gateway, block = Gateway(host), host.state_dir / "cache/block"
    both = [str(block.parent), "the gateway's memory"]
    block.write_bytes(b"rows")
    assert places() == both
    gateway.restart()  # too early
    erase()
    assert places() == both
    host.configure({"secret-access-key": "one that the gateway has not read"}, "gateway")
    assert places() == both
    gateway.restart()
    assert places() == both[:1]
    block.write_bytes(b"other rows")
    assert leftovers(sales, "id = 1") == {}
    gateway.restart()
    table.refresh().append(tables.orders([3]))
    assert leftovers(sales, "id = 1") == {}

    table.append(tables.orders([1]))
    erase()
    assert places() == both


def test_leftovers_says_when_a_batch_id_keeps_a_snapshot(sales, host, server):
    tables.create_orders(sales.catalog, sales.name)
    (file := host.folder / "day.parquet").write_bytes(parquet(tables.orders([1])))
    host.run("ingest", sales.name, file, "--batch-id", "monday")
    delete(sales, "id = 1")
    host.run("expire", sales.name, "--older-than", 0)
    said = host.run("leftovers", sales.name, "--where", "id = 1", status=1).stdout
    (remedy,) = re.findall(r"for its batch id.*'icefence (alter .*?)'", said)
    host.run(*remedy.split())
    host.run("expire", sales.name, "--older-than", 0)
    assert leftovers(sales, "id = 1") == {}


def test_leftovers_names_delete_files_that_store_rows(sales, host, server):
    writer = RowWriter(sales.catalog, sales.create(spec=FLAT).name)
    writer.commit([data := writer.data(sales.new_rows([1, 2, 3, 4]))])
    plain, with_row = (writer.position_deletes(data, [place]) for place in (0, 1))
    kind = pa.struct([arrow_schema(sales.table).field("id")])
    row = pa.field("row", kind, metadata={"PARQUET:field_id": "2147483544"})
    rows = pq.read_table(local_path(with_row.file_path))
    rows = rows.append_column(row, pa.array([{"id": 7}], kind))
    sales.catalog.storage.write(with_row.file_path, parquet(rows))
    writer.commit([plain, with_row, by_key := writer.key_deletes("id", [7])])
    assert leftovers(sales, "id = 7") == {
        ("file", with_row.file_path): None,
        ("file", by_key.file_path): 1,
        ("branch", "main"): 1,
    }
    host.run("compact", sales.name)
    host.run("expire", sales.name, "--older-than", 0)
    assert leftovers(sales, "id = 7") == {}


def test_the_guides_script_erases_every_byte(catalog, host, server, target):
    secret = "ada@example.com"
    for ids in ([1, 2], [3, 4]):
        regions = [secret if number == 2 else "eu" for number in ids]
        target.table.append(tables.orders(ids).set_column(1, "region", [regions]))
    target.table.refresh().manage_snapshots().create_tag(tables.head_id(target.table), "t").commit()

    def erase():
        script = [install.ROOT / "examples/erase", target.name, f"region = '{secret}'"]
        path = f"{install.binary('icefence').parent}:{os.environ['PATH']}"
        env = {**os.environ, **host.env, "PATH": path}
        return subprocess.run(script, env=env, capture_output=True, text=True)

    assert "tag        t (1 found)" in (held := erase()).stdout
    assert held.returncode == 1
    target.table.refresh().manage_snapshots().remove_tag("t").commit()
    assert (done := erase()).returncode == 0, done.stdout + done.stderr

    assert target.ids() == [1, 3, 4]
    for manifest in target.snapshots()[-1].manifests(target.table.io):
        for entry in manifest.fetch_manifest_entry(target.table.io, discard_deleted=False):
            assert secret.encode() not in (entry.data_file.lower_bounds or {}).values()
    stored = {name for name in catalog.storage.files(target.folder) if name.endswith(".parquet")}
    assert stored == {task.file.file_path for task in target.table.scan().plan_files()}
