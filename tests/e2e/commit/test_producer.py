"""Commits that remove files and add delete files, as other engines read them."""

import subprocess

import pyarrow as pa
import pytest

from harness import faults, install, tables
from harness.commits import COMMIT, parquet
from harness.spark import Spark
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


def edit(host, name, operation, read_id, *files):
    """The error, or an empty string."""
    argv = [install.binary("edit-files"), host.config, name, operation, str(read_id), *files]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr


def added(target, kind, name, rows):
    location, content = f"{target.folder}/data/{name}.parquet", parquet(rows)
    target.catalog.storage.write(location, content)
    target.staged.add(location)
    return f"{kind},{location},{len(rows)},{len(content)}"


def head(target):
    return target.snapshots()[-1].snapshot_id


@pytest.fixture
def files(target, host):
    """Three files in one manifest, with the ids 1 and 2, 3 and 4, 5 and 6."""
    staged = [target.stage([first, first + 1]) for first in (1, 3, 5)]
    host.run("register", target.name, *staged)
    return staged


@pytest.mark.catalogs("icefence", "java")
def test_files_are_removed_kept_and_added(target, host, files):
    def commit(operation, *changes):
        assert edit(host, target.name, operation, head(target), *changes) == ""
        return target.snapshots()[-1].summary

    def field(name, kind, field_id):
        return pa.field(name, kind, False, {"PARQUET:field_id": str(field_id)})

    layout = [field("file_path", pa.string(), 2147483546), field("pos", pa.int64(), 2147483545)]
    positions = pa.table([[files[0]], [0]], schema=pa.schema(layout))
    deletes = added(target, "deletes", "deletes", positions)
    assert commit("delete", deletes)["total-position-deletes"] == "1"
    target.check([2, 3, 4, 5, 6])

    summary = commit(
        "overwrite", f"remove,{files[1]}", added(target, "data", "new", tables.orders([7]))
    )
    assert (summary["deleted-records"], summary["total-records"]) == ("2", "5")
    target.check([2, 5, 6, 7])
    assert target.ids(row_filter="id = 6") == [6]

    assert commit("overwrite", f"remove,{deletes.split(',')[1]}")["total-delete-files"] == "0"
    host.run("register", target.name, files[1])
    target.check([1, 2, 3, 4, 5, 6, 7])


def test_a_removal_outlasts_an_append_and_a_lost_reply(target, host, proxy, files):
    proxy.on(*COMMIT, faults.before(lambda: target.rival([9])))
    proxy.on(*COMMIT, faults.applied(Reply.error(504)))
    assert edit(host, target.name, "delete", head(target), f"remove,{files[0]}") == ""
    assert [each.status for each in proxy.seen(*COMMIT)] == [200, 409, 504]
    target.check([3, 4, 5, 6, 9])


def test_a_removal_is_validated_after_a_conflict(target, host, proxy, files):
    first, remove = head(target), f"remove,{files[0]}"
    proxy.on(*COMMIT, faults.before(lambda: target.table.refresh().delete("id < 3")))
    assert f"has removed {files[0]}" in edit(host, target.name, "delete", first, remove)
    assert "no longer has it" in edit(host, target.name, "delete", head(target), remove)

    undone = head(target)
    target.table.refresh().manage_snapshots().rollback_to_snapshot(first).commit()
    assert "rolled back" in edit(host, target.name, "delete", undone, remove)
    assert [each.status for each in proxy.seen(*COMMIT)] == [200, 409]
    target.check([1, 2, 3, 4, 5, 6])


@pytest.mark.slow
def test_spark_finds_row_ids_and_deletion_vectors_kept(catalog, namespace, host, tmp_path):
    name = f"{namespace}.lineage"
    with Spark(catalog, tmp_path) as spark:

        def rows():
            return spark.sql(
                f"SELECT id, _row_id, _last_updated_sequence_number FROM {name} ORDER BY id"
            )

        spark.sql(
            f"CREATE TABLE {name} (id bigint) PARTITIONED BY (truncate(10, id)) "
            "TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')"
        )
        spark.sql(f"INSERT INTO {name} SELECT id FROM range(0, 30, 2)")
        spark.sql(f"DELETE FROM {name} WHERE id IN (2, 12)")
        before = rows()
        (gone,) = spark.sql(f"SELECT DISTINCT _file FROM {name} WHERE id = 10")
        read = host.json("head", name)["snapshot_id"]
        assert edit(host, name, "delete", read, f"remove,{gone[0]}") == ""

        assert rows() == [row for row in before if not 10 <= row[0] < 20]
        assert len(spark.sql(f"SELECT file_path FROM {name}.delete_files")) == 1
        spark.sql(f"INSERT INTO {name} VALUES (99)")
        assert len({row[1] for row in rows()}) == 10
