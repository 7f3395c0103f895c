"""Rewrites as Spark sees them: of our tables, of its own deletes, and beside Flink's upserts."""

import threading

import pytest
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC as FLAT

from harness import faults
from harness.commits import COMMIT
from harness.flink import Flink
from harness.spark import Spark

pytestmark = [pytest.mark.slow, pytest.mark.catalogs("icefence"), pytest.mark.usefixtures("server")]


@pytest.fixture(scope="module")
def spark(peers, tmp_path_factory):
    with Spark(peers.catalog("icefence"), tmp_path_factory.mktemp("spark")) as spark:
        yield spark


@pytest.mark.parametrize("version", [2, 3])
def test_spark_reads_the_rows_after_each_operation(sales, host, spark, version):
    def lineage():
        hidden = "_row_id, _last_updated_sequence_number" if version == 3 else "0"
        return set(spark.sql(f"SELECT id, {hidden} FROM {sales.name}"))

    def step(*command):
        before = lineage()
        report = host.json(command[0], sales.name, *command[1:])
        sales.check_in(spark)
        assert {row for row in lineage() if row[0] < 100} <= before
        return report

    modes = {"write.delete.mode": "merge-on-read", "write.update.mode": "merge-on-read"}
    sales.create(version, properties=modes).add(range(36))
    rows = sales.new_rows([100, 101], region="us", customer=3)
    sales.forget(lambda row: (row["region"], row["customer"]) == ("us", 3))
    sales.rows += rows
    step("register", "--replace-partitions", *sales.files_of(rows))
    assert step("compact")["added_files"] == 3

    spark.sql(f"DELETE FROM {sales.name} WHERE id IN (3, 9, 8)")
    spark.sql(f"UPDATE {sales.name} SET total = -1 WHERE id = 10")
    sales.forget(lambda row: row["id"] in (3, 9, 8, 12))
    sales.rows = [row | {"total": -1.0} if row["id"] == 10 else row for row in sales.rows]
    # Spark has only hidden the row 8, and an erasure must take it out of its file.
    done = step("delete", "--where", "id IN (8, 12)")
    assert (done["deleted_records"], done["rewritten_files"]) == (1, 2)
    assert step("compact")["removed_delete_files"] == 1
    assert spark.sql(f"SELECT * FROM {sales.name}.delete_files") == []
    sales.check()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("command", [["compact"], ["delete", "--where", "id = 1"]])
def test_a_row_that_spark_deletes_meanwhile_stays_deleted(
    sales, host, proxy, spark, version, command
):
    sales.create(version, FLAT, {"write.delete.mode": "merge-on-read"})
    for ids in ([1, 2, 3], [4, 5]):
        sales.add(ids, region="eu", customer=1)
    proxy.on(*COMMIT, faults.before(lambda: spark.sql(f"DELETE FROM {sales.name} WHERE id = 2")))
    assert "starting over" in host.run(command[0], sales.name, *command[1:], "--verbose").stderr
    sales.forget(lambda row: row["id"] == 2 or (row["id"] == 1 and command[0] == "delete"))
    sales.check_in(spark)
    sales.check()


def test_compaction_beside_flinks_upserts_changes_no_answer(
    catalog, host, name, wire, spark, tmp_path
):
    newest, upserting, landed = {}, threading.Lock(), []

    def upsert(number):
        rows = {(n % 7, "eu" if n % 7 < 4 else "us"): number for n in range(number, number + 3)}
        values = ", ".join(f"({key}, '{region}', {number})" for key, region in rows)
        flink.sql(f"INSERT INTO {name} VALUES {values}")
        newest.update(rows)

    def upsert_during_copy(request, serve):
        """So that each compaction's commit comes after an upsert of rows that it has read."""
        with upserting:
            if request.query["default_format"] == "Parquet" and due:
                upsert(due.pop())
        return serve(request)

    with Flink(catalog, tmp_path) as flink:
        flink.sql(
            f"CREATE TABLE {name} (id BIGINT NOT NULL, region STRING NOT NULL, state INT,"
            " PRIMARY KEY (id, region) NOT ENFORCED) PARTITIONED BY (region)"
            " WITH ('format-version' = '2', 'write.upsert.enabled' = 'true')"
        )
        wire.on("POST", "", upsert_during_copy, times=None)
        for number in (0, 4, 8):
            upsert(number)
            upsert(number + 1)
            due = [number + 2]
            done = host.run("compact", name, "--verbose")
            assert not due
            assert "starting over" not in done.stderr
            landed.append(catalog.client.load_table(name).current_snapshot().summary.operation)
            expected = sorted((*key, state) for key, state in newest.items())
            assert spark.sql(f"SELECT * FROM {name} ORDER BY id") == expected
    assert [operation.value for operation in landed] == ["replace"] * 3

    host.run("compact", name)
    assert spark.sql(f"SELECT * FROM {name} ORDER BY id") == expected
    assert spark.sql(f"SELECT * FROM {name}.delete_files") == []
