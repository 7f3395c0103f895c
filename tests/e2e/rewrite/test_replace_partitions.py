"""`register --replace-partitions`, and the same from SQL."""

import pytest
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.transforms import TruncateTransform

from harness import faults
from harness.commits import COMMIT

pytestmark = pytest.mark.catalogs("icefence")


def replacement(sales, ids, **fixed):
    rows = sales.new_rows(ids, **fixed)
    return rows, ["register", sales.name, "--replace-partitions", *sales.files_of(rows)]


@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.sanitize)])
def test_only_the_partitions_of_the_new_files_are_replaced(sales, host, version):
    sales.create(version).add(range(18))
    before = sales.head().snapshot_id
    rows, command = replacement(sales, [100, 101], region="eu", customer=1)

    planned = host.json(*command, "--dry-run")
    assert (planned["status"], planned["removed_records"], planned["undo"]) == ("dry_run", 4, None)
    assert sales.head().snapshot_id == before

    done = host.json(*command, "--batch-id", "backfill")
    assert (done["replaced_partitions"], done["removed_files"]) == (1, 2)
    assert done["undo"] == f"icefence rollback {sales.name} --to {before}"
    assert sales.head().summary.operation.value == "overwrite"
    sales.forget(lambda row: row["region"] == "eu" and row["customer"] != 3)
    sales.rows += rows

    sales.add([102], region="eu", customer=1)
    assert host.json(*command, "--batch-id", "backfill")["status"] == "already_committed"
    sales.check()


def test_rows_that_arrive_in_a_replaced_partition_are_not_lost(sales, host, proxy, new_host):
    sales.create().add(range(9))
    sales.host = new_host(sales.catalog.settings())
    rows, command = replacement(sales, [100], region=None, customer=3)

    proxy.on(*COMMIT, faults.before(lambda: sales.add([200], region=None, customer=3)))
    assert "has changed rows that this would remove" in host.refusal(*command)
    sales.check()

    proxy.on(*COMMIT, faults.before(lambda: sales.add([201], region="eu", customer=3)))
    assert host.json(*command)["removed_records"] == 2
    sales.forget(lambda row: (row["region"], row["customer"]) == (None, 3))
    sales.rows += rows
    sales.check()


def test_files_of_an_older_partitioning_go_or_stay_whole(sales, host):
    sales.create(spec=UNPARTITIONED_PARTITION_SPEC)
    for ids in ([1, 2], [11, 12], [25, 35]):
        sales.add(ids, region="eu", customer=1)
    with sales.table.refresh().update_spec() as spec:
        spec.add_field("id", TruncateTransform(10))

    assert "both inside and outside" in host.refusal(*replacement(sales, [30])[1])
    rows, command = replacement(sales, [15])
    assert host.json(*command)["removed_records"] == 2
    sales.forget(lambda row: 10 <= row["id"] < 20)
    sales.rows += rows
    sales.check()


def test_sql_replaces_partitions_only_where_the_config_allows(sales, host):
    sales.create().add(range(9))
    before, rows = sales.head().snapshot_id, sales.new_rows([100], region="us", customer=3)
    (staged,) = sales.files_of(rows, sales.inbox)
    call = f"SELECT iceberg_replace_partitions('{sales.name}', '{staged}', 'backfill') AS done"
    host.configure({"staging-prefix": sales.inbox}, f"table.{sales.name}")
    engine = host.clickhouse()
    assert "set sql-replace-partitions = true" in engine.refusal(call)

    host.configure({"sql-replace-partitions": "true"}, f"table.{sales.name}")
    members = "done.status, done.removed_records, done.previous_snapshot_id"
    assert engine.rows(f"SELECT {members} FROM ({call})") == [("committed", 1, before)]
    sales.forget(lambda row: (row["region"], row["customer"]) == ("us", 3))
    sales.rows += rows
    sales.check()
