"""`icefence alter`: its rules, its undo and its races. test_whole_life.py has the rows."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import StringType

from harness import faults, tables
from harness.commits import COMMIT
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")
MAPPING = "schema.name-mapping.default"
COLUMNS = (
    "id Int32, at DateTime, rank Int32, note Nullable(String), tags Array(Int32),"
    " place Tuple(city String, tax Decimal(4, 2)), scores Map(Int32, Float32), solo Tuple(x Int8)"
)


@pytest.fixture
def wide(host, name):
    layout = ("--partition-by", "day(at)", "--sort-by", "rank")
    metrics = ("--set", "write.metadata.metrics.column.place.city=full", "--set", "owner=it's me")
    return host.json("create", name, "--columns", COLUMNS, *layout, *metrics)


def definition(report):
    return {key: report[key] for key in ("columns", "partition_by", "sort_by", "properties")}


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence", "java")
def test_everything_in_one_commit_and_back(host, name, wide, proxy, undo):
    change = (
        *("--rename", "place.city TO town, place TO `my place`", "--rename", "at=seen"),
        *("--add", "`my place`.geo Tuple(x Float64), extra String", "--sort-by", "extra DESC"),
        *("--partition-by", "bucket(8, id), day(seen)", "--set", "a=1", "--unset", "owner"),
    )
    planned = host.json("alter", name, *change, "--dry-run")
    assert not proxy.seen(*COMMIT)
    report = host.json("alter", name, *change)
    assert len(proxy.seen(*COMMIT)) == 1
    assert definition(planned) == definition(report) == definition(host.json("alter", name))
    assert "Tuple(town string, tax decimal(4, 2), geo Nullable(Tuple(x Null" in report["columns"]
    assert report["properties"]["write.metadata.metrics.column.my place.town"] == "full"
    undo(report)
    assert definition(host.json("alter", name)) == definition(wide)


def test_widening_and_upgrading(catalog, host, name, wide):
    wider = "id Nullable(Int64), tags.element Int64, scores.value Float64"
    report = host.json("alter", name, "--widen", wider, "--format-version", 3)
    assert "undo" not in report
    assert "widening id cannot be undone" in report["warning"]
    table = catalog.client.load_table(name)
    assert table.format_version == 3
    paths = ("id", "tags.element", "scores.value")
    assert [str(table.schema().find_type(path)) for path in paths] == ["long", "long", "double"]
    assert not host.json("alter", name, "--widen", wider, "--format-version", 3)["changed"]
    assert "cannot be lowered" in host.refusal("alter", name, "--format-version", 2)


IMPOSSIBLE = [
    (("--add", "id Int8"), "already a column 'id'"),
    (("--add", "Note String"), "Spark cannot tell"),
    (("--add", "x Int8 NOT NULL"), "rows so far"),
    (("--add", "x JSON"), "no type that holds JSON"),
    (("--add", "x DateTime64(9)"), "--format-version 3"),
    (("--add", "at_day Date"), "a partition field is called"),
    (("--add", "tags.x Int8"), "parts of a list"),
    (("--add", "id.x Int8"), "has no fields"),
    (("--rename", "nots TO n"), "did you mean 'note'"),
    (("--rename", "id TO t, rank TO id, t TO rank"), "frees the name 'id'"),
    (("--drop", "note", "--add", "note String"), "frees the name 'note'"),
    (("--drop", "at", "--partition-by", ""), "is or was partitioned by"),
    (("--drop", "rank"), "--sort-by without it"),
    (("--drop", "solo.x"), "at least one field"),
    (("--widen", "id String"), "cannot change int to string"),
    (("--widen", "note String NOT NULL"), "may hold NULLs"),
    (("--widen", "tags Array(Int64)"), "such as tags.element"),
    (("--widen", "scores.key Int64"), "key cannot change"),
    (("--widen", "place.tax Decimal(9, 2)"), "nested decimal"),
    (("--set", "icefence.writer.w@main=v1"), "repeat or lose rows"),
    (("--set", f"{MAPPING}=[1]"), "not an object"),
    (("--unset", MAPPING), "would read as NULL"),
]


@pytest.mark.sanitize
def test_impossible_changes_are_refused_before_anything_is_sent(host, name, wide, proxy):
    for options, words in IMPOSSIBLE:
        assert words in host.refusal("alter", name, "--set", "a=1", *options), options
    assert not proxy.seen(*COMMIT)


def test_the_undo_leaves_out_dropped_columns_and_secrets(host, name, wide, undo):
    host.run("alter", name, "--set", "my.token=hunter2")
    change = ("--drop", "rank", "--sort-by", "id", "--unset", "my.token", "--add", "x Int8")
    report = host.json("alter", name, *change)
    assert "hunter2" not in str(report)
    assert undo(report)["change"] == "drop x"


def test_a_column_that_identifies_rows_stays(catalog, host, name, wide):
    with catalog.client.load_table(name).update_schema() as change:
        change.set_identifier_fields("id")
    assert "identifies" in host.refusal("alter", name, "--drop", "id")
    assert "identifies" in host.refusal("alter", name, "--widen", "id Nullable(Int32)")


def test_the_name_mapping_keeps_old_files_readable(target, host, tmp_path):
    host.run("ingest", target.name, target.local([1], tmp_path))
    host.run("alter", target.name, "--rename", "region TO area", "--drop", "total")
    mapping = json.loads(target.table.refresh().properties[MAPPING])
    assert [entry["names"] for entry in mapping] == [["id"], ["region", "area"], ["total"]]
    pq.write_table(pa.table({"id": [2], "area": ["new"]}), tmp_path / "new.parquet")
    host.run("ingest", target.name, tmp_path / "new.parquet")

    assert "need field ids" in host.json("alter", target.name, "--add", "total Int32")["warning"]
    assert tables.rows(target.table) == [
        {"id": 1, "area": "us", "total": None},
        {"id": 2, "area": "new", "total": None},
    ]


def test_a_lost_reply_is_not_applied_twice(target, host, proxy):
    proxy.on(*COMMIT, faults.applied(faults.reset))
    assert host.json("alter", target.name, "--rename", "region TO area")["changed"]
    assert len(proxy.seen(*COMMIT)) == 1


def test_a_change_that_was_undone_behind_a_lost_reply_is_not_made_again(target, host, proxy):
    def rename_back():
        change = target.table.refresh().update_schema().rename_column("area", "region")
        change.add_column("more", StringType()).commit()

    host.run("alter", target.name, "--rename", "region TO area")
    host.run("alter", target.name, "--rename", "area TO region")

    def land_then_undo(request, serve):
        del request.headers["Idempotency-Key"]  # as if the catalog had none
        serve(request)
        rename_back()
        return Reply.error(502)

    proxy.on(*COMMIT, land_then_undo)
    done = host.run("alter", target.name, "--rename", "region TO area", status=3)
    assert "may have been made" in done.stderr
    assert "region" in target.table.refresh().schema().column_names


def test_another_alter_wins_but_an_append_does_not(target, host, proxy):
    target.rival([1])
    rename = target.table.update_schema().rename_column("total", "sum")
    proxy.on(*COMMIT, faults.before(rename.commit))
    assert "altered the table meanwhile" in host.refusal("alter", target.name, "--drop", "region")
    row = pa.table({"id": [2]})
    proxy.on(*COMMIT, faults.before(lambda: target.table.refresh().append(row)))
    host.run("alter", target.name, "--drop", "region")
    assert tables.rows(target.table) == [{"id": 1, "sum": 10}, {"id": 2, "sum": None}]
