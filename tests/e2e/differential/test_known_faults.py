"""Small tables that ClickHouse's own reader gets wrong, with the right rows spelled out."""

import io
import itertools
import json
import math

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import install
from harness.clickhouse import literal
from harness.front import OLD_CHDB
from harness.host import Host
from harness.lake_corpus import TableMaker
from harness.lake_model import DAY
from harness.peers import start_icefence
from harness.storage import local_path
from harness.web import fetch

PLANS = ("files", "pinned")
_serial = itertools.count()


class World:
    def __init__(self, catalog, maker, host):
        self.catalog, self.maker, self.host = catalog, maker, host
        self.engine = host.clickhouse()

    def create(self, version=2, **columns):
        self.name = f"lake.t{next(_serial)}"
        self.location = f"{self.catalog.root}/{self.name}"
        fields = [{"id": 1, "name": "id", "type": "long", "required": True}]
        for name, of in columns.items():
            fields.append({"id": len(fields) + 1, "name": name, "type": of, "required": False})
        schema = {"type": "struct", "fields": fields}
        self.do("create", name=self.name, schema=schema, version=version, location=self.location)

    def do(self, what, **step):
        return self.maker.send({"do": what, "format": "parquet", "merge": False, **step})

    def append(self, column, values, first=1, **options):
        rows = [{"id": n, column: value} for n, value in enumerate(values, first)]
        self.do("append", rows=rows, **options)

    def delete(self, column, rows, everywhere=False):
        options = {"global": everywhere, "whole rows": False}
        self.do("delete values", rows=rows, columns=[column], **options)

    def gives(self, expected, columns="id", where="1", settings=""):
        for plan in PLANS:
            source = f"eval(iceberg_safe_attach('{plan}:{self.name}'))"
            sql = f"SELECT {columns} FROM {source} WHERE {where} ORDER BY id {settings}"
            assert [value for (value,) in self.engine.rows(sql)] == expected, plan
        if where != "1":
            source = f"eval(iceberg_scan('{self.name}', {literal(where)}))"
            sql = f"SELECT {columns} FROM {source} ORDER BY id {settings}"
            assert [value for (value,) in self.engine.rows(sql)] == expected

    def plan(self):
        return self.host.json("attach", self.name, "--plan", "pinned", "--explain")

    def diagnosis(self):
        return self.host.run("doctor", self.name, status=None).stdout


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    catalog = start_icefence(folder)
    with (
        catalog.child,
        TableMaker(catalog.uri, folder) as maker,
        Host(folder / "host", catalog.settings()) as host,
    ):
        catalog.client.create_namespace("lake")
        for plan in PLANS:
            host.configure({**catalog.settings(), "plan": plan}, f"catalog.{plan}")
        yield World(catalog, maker, host)


def test_an_equality_delete_spares_null_rows(world):
    world.create(tag="string")
    world.append("tag", ["a", "b", None, "d"])
    world.delete("tag", [{"id": 1, "tag": "a"}])
    world.gives([2, 3, 4])
    assert "[equality-nulls] column 'tag'" in world.diagnosis()
    world.delete("tag", [{"id": 3, "tag": None}])
    world.append("tag", ["a", None], first=5)
    world.gives([2, 4, 5, 6])


def test_a_limit_on_sets_and_joins_brings_no_row_back(world):
    world.create(tag="string")
    world.append("tag", ["a", "b", None, "d"])
    for tag in "abd":
        world.delete("tag", [{"id": 0, "tag": tag}])
    limits = "max_rows_in_join = 1, join_overflow_mode = 'break', join_use_nulls = 1"
    sql = f"SELECT id FROM eval(iceberg_safe_attach('{world.name}')) SETTINGS {limits}"
    assert "SET_SIZE_LIMIT_EXCEEDED" in world.engine.error(sql)
    world.gives([3], settings="SETTINGS join_use_nulls = 1, transform_null_in = 1")


def test_an_equality_delete_of_the_unpartitioned_spec_is_global(world):
    world.create(region="string")
    world.do("partition", name="region", transform="identity")
    world.append("region", ["n", "n", "s"])
    world.delete("id", [{"id": n, "region": None} for n in (1, 3)], everywhere=True)
    world.gives([2])


def test_a_dropped_key_still_deletes(world):
    world.create(tag="string")
    world.append("tag", ["a", "b"])
    world.delete("tag", [{"id": 1, "tag": "a"}])
    world.do("alter", how="drop", name="tag")
    world.gives([2])


def test_upserts_on_a_required_key_stay_on_the_iceberg_reader(world):
    world.create(tag="string")
    world.append("tag", ["a", None])
    world.delete("id", [{"id": 1, "tag": None}])
    world.append("tag", ["c"])
    world.do("alter", how="add", name="later", to="int")
    world.gives(["c", None], columns="tag")
    assert world.plan()["plan"] == "pinned"


def test_25_8_is_not_given_position_deletes_that_span_files(world):
    world.create(tag="string")
    world.append("tag", ["a", "b", "c"])
    world.append("tag", ["d", "e"], first=4)
    world.do("delete positions", ids=[1, 2, 4])
    world.gives([3, 5])
    old = world.host.clickhouse(python=install.python_with(OLD_CHDB), profile=False)
    assert "[old-reader]" in old.error(world.plan()["sql"])


def test_row_ids_under_equality_deletes_are_right_or_refused(world):
    world.create(tag="string")
    world.append("tag", ["a", "b", "c"])
    world.delete("id", [{"id": 1, "tag": None}])
    source = f"eval(iceberg_changes_with('{world.name}', 0, 'row-ids'))"
    sql = f"SELECT id, _iceberg_row FROM {source} ORDER BY id"
    assert world.engine.rows(sql) == [(2, 1), (3, 2)]
    assert "[old-reader]" in world.host.listening_clickhouse().error(sql)


def test_a_file_without_ids_survives_a_rename_a_merge_and_expiry(world):
    name = world.name = f"lake.t{next(_serial)}"
    path = local_path(world.catalog.root) / "plain.parquet"
    pq.write_table(pa.table({"id": [1, 2], "old": ["a", "b"]}), path)
    world.host.run("ingest", name, path, "--create")
    table = world.catalog.client.load_table(name)
    table.update_schema().rename_column("old", "new").commit()
    world.gives(["a", "b"], columns="new")
    assert world.plan()["plan"] == "pinned"  # until the first snapshot expires, it is right

    first = table.current_snapshot().snapshot_id
    merging = {"commit.manifest-merge.enabled": "true", "commit.manifest.min-count-to-merge": "1"}
    table.transaction().set_properties(merging).commit_transaction()
    table.append(pa.table({"id": [3], "new": ["c"]}))
    table.maintenance.expire_snapshots().by_id(first).commit()
    world.gives(["a", "b", "c"], columns="new")
    assert "[column-names]" in world.plan()["reason"]


@pytest.mark.parametrize("where", ["x != 7", "NOT (x < 8)"])
def test_a_nan_is_not_pruned(world, where):
    world.create(x="double")
    world.append("x", [7.0, math.nan, 7.0])
    world.gives([2], where=where)


def test_a_timestamp_is_the_same_in_every_zone(world):
    world.create(at="timestamp")
    world.do("partition", name="at", transform="day")
    world.append("at", [20178 * DAY + 22 * DAY // 24, 20179 * DAY + DAY // 2])
    for zone in ("Asia/Tokyo", "America/Los_Angeles"):
        settings = f"SETTINGS session_timezone = '{zone}'"
        for where in ("at = '2025-03-31 22:00:00'", "at < '2025-03-31 23:00:00'"):
            world.gives(["2025-03-31 22:00:00.000000"], "toString(at)", where, settings)


def test_a_partition_folder_does_not_give_a_column_its_value(world):
    world.create(tag="string")
    world.do("partition", name="tag", transform="identity")
    world.append("tag", ["a/b c", None])
    sql = f"SELECT tag FROM eval(iceberg_safe_attach('files:{world.name}')) ORDER BY id"
    assert world.host.listening_clickhouse().rows(sql) == [("a/b c",), (None,)]


def test_a_null_struct_has_no_zero_in_it(world):
    leaf = {"id": 10, "name": "y", "type": "int", "required": True}
    world.create(s={"type": "struct", "fields": [leaf]})
    world.append("s", [{"y": 5}, None])
    world.gives([5, None], columns="s.y")
    world.gives([2], where="s.y IS NULL")
    assert "[null-tuple] in column 's'" in world.diagnosis()


@pytest.mark.parametrize("setting", ["iceberg_timestamp_ms = 1000", "iceberg_snapshot_id = 5"])
def test_time_travel_by_a_setting_is_an_error(world, setting):
    world.create(x="int")
    world.append("x", [1])
    calls = [f"iceberg_safe_attach('{plan}:{world.name}')" for plan in PLANS]
    calls += [f"iceberg_scan('{world.name}', 'x = 9')", f"iceberg_changes('{world.name}', 0)"]
    for call in calls:
        assert "TABLE@ID" in world.engine.error(f"SELECT * FROM eval({call}) SETTINGS {setting}")


def test_position_deletes_on_orc_get_our_refusal(world):
    world.create(x="int")
    world.append("x", [1, 2], format="orc")
    world.do("delete positions", ids=[1])
    for plan in PLANS:
        sql = f"SELECT * FROM eval(iceberg_safe_attach('{plan}:{world.name}'))"
        assert "[orc-positions]" in world.engine.refusal(sql)


def test_a_deletion_vector_is_applied(world):
    world.create(version=3, x="int")
    world.append("x", [1, 2])
    world.do("delete positions", ids=[1])
    sql = f"SELECT id FROM eval(iceberg_safe_attach('{world.name}'))"
    assert world.engine.value(sql) == 2


def test_the_last_day_of_9999_is_found(world):
    world.create(d="date")
    world.append("d", [2932896, 120529])
    world.gives([1], where="d = '9999-12-31'")

    world.create(at="timestamptz")
    path = local_path(world.location) / "int96.parquet"
    rows = [{"id": 1, "at": 2932896 * DAY + 5}, {"id": 2, "at": None}]
    types = pa.schema([("id", pa.int64()), ("at", pa.timestamp("us", "UTC"))])
    pq.write_table(pa.Table.from_pylist(rows, types), path, use_deprecated_int96_timestamps=True)
    world.do("map names")
    world.do("import", path=str(path), rows=rows, metrics=False)
    world.gives(["9999-12-31 00:00:00.000005", None], columns="toString(at)")


def _without_schema_id(header, entries):
    schema = json.loads(header["schema"])
    del schema["schema-id"]
    header["schema"] = json.dumps(schema)


def _existing_without_snapshot(header, entries):
    for entry in entries:
        entry |= {"status": 0, "snapshot_id": None, "sequence_number": 1}


def _lower_case_format(header, entries):
    for entry in entries:
        entry["data_file"]["file_format"] = "parquet"


LOOSENINGS = {
    "no schema": lambda header, _: header.pop("schema"),
    "no spec": lambda header, _: header.pop("partition-spec"),
    "no version": lambda header, _: (header.pop("format-version"), header.pop("content")),
    "whole spec": lambda header, _: header.update({"partition-spec": '{"spec-id":0,"fields":[]}'}),
    "no schema id": _without_schema_id,
    "no snapshot id": _existing_without_snapshot,
    "lower case": _lower_case_format,
}


@pytest.mark.parametrize("how", LOOSENINGS)
def test_a_loose_manifest_is_read(world, how):
    world.create(x="int")
    world.append("x", [1, 2])
    (path,) = local_path(world.location).glob("metadata/*-m0.avro")
    reader = fastavro.reader(io.BytesIO(path.read_bytes()))
    entries, schema = list(reader), json.loads(reader.metadata["avro.schema"])
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    LOOSENINGS[how](header, entries)
    with path.open("wb") as file:
        fastavro.writer(file, schema, entries, metadata=header)
    world.gives([1, 2])
    world.gives([2], where="x = 2")


def _oldest_form(metadata):
    metadata["schema"].pop("schema-id")
    newer = ["schemas", "current-schema-id", "partition-specs", "default-spec-id", "refs"]
    for key in [*newer, "sort-orders", "default-sort-order-id", "last-partition-id"]:
        del metadata[key]
    del metadata["snapshots"][0]["schema-id"]


def _manifests_in_line(metadata):
    listed = local_path(metadata["snapshots"][0].pop("manifest-list")).read_bytes()
    rows = fastavro.reader(io.BytesIO(listed))
    metadata["snapshots"][0]["manifests"] = [row["manifest_path"] for row in rows]


OLDER_FORMS = {
    "oldest": _oldest_form,
    "no list": _manifests_in_line,
    "no summary": lambda metadata: metadata["snapshots"][0].pop("summary"),
    "no schema id": lambda metadata: metadata["snapshots"][0].pop("schema-id"),
    "no log": lambda metadata: (metadata.pop("snapshot-log"), metadata.pop("metadata-log")),
}


@pytest.mark.parametrize("how", OLDER_FORMS)
def test_an_older_metadata_file_is_read(world, how):
    world.create(version=1, x="int")
    world.append("x", [1, 2])
    metadata = world.catalog.load(world.name)["metadata"]
    OLDER_FORMS[how](metadata)
    file = f"{world.location}/metadata/00009-old.metadata.json"
    local_path(file).write_text(json.dumps(metadata))
    fetch("DELETE", world.catalog.uri + world.catalog.table_path(world.name)).ok()
    world.name += "_old"
    body = {"name": world.name.removeprefix("lake."), "metadata-location": file}
    fetch("POST", f"{world.catalog.uri}/v1/namespaces/lake/register", body).ok()
    world.gives([1, 2])


def forget_history(world):
    world.do("rewrite manifests")
    world.do("expire")


def rows_without_storage_checks(world, column):
    world.host.configure({**world.catalog.settings(), "verify": "catalog"}, "catalog.far")
    sql = world.host.run("attach", f"far:{world.name}").stdout
    return [value for (value,) in world.engine.rows(f"SELECT {column} FROM ({sql}) ORDER BY id")]


def test_an_initial_default_outlives_the_schema_without_it(world):
    world.create(version=3, x="int")
    world.append("x", [1])
    world.do("alter", how="add", name="d", to="int", default=7)
    world.do("append", rows=[{"id": 2, "x": 2, "d": 8}])
    forget_history(world)
    world.catalog.commit(world.name, [{"action": "remove-schemas", "schema-ids": [0]}]).ok()
    world.gives([7, 8], columns="d")
    assert rows_without_storage_checks(world, "d") == [7, 8]


def remove_schemas(world, *ids):
    world.do("expire")
    world.catalog.commit(world.name, [{"action": "remove-schemas", "schema-ids": ids}]).ok()


def test_a_filter_finds_columns_that_traded_names_in_a_removed_schema(world):
    world.create(x="int", y="int")
    world.do("append", rows=[{"id": 1, "x": 1, "y": 50}])
    for old, new in ("xz", "yx", "zy"):
        world.do("alter", how="rename", name=old, to=new)
    world.do("append", rows=[{"id": 2, "x": 7, "y": 7}])
    remove_schemas(world, 0, 1, 2)
    world.gives([1], where="x = 50")


def test_a_field_that_only_a_removed_schema_required_is_null_with_its_struct(world):
    leaf = {"id": 10, "name": "y", "type": "int", "required": True}
    world.create(s={"type": "struct", "fields": [leaf]})
    world.append("s", [{"y": 5}, None])
    world.do("alter", how="loosen", name="s.y")
    world.append("s", [None], first=3)
    remove_schemas(world, 0)
    world.gives([5, None, None], columns="s.y")


def test_an_orc_file_does_not_lend_a_column_that_no_schema_remembers(world):
    world.create(x="int")
    world.do("alter", how="add", name="k", to="int")
    world.do("append", rows=[{"id": 1, "x": 1, "k": 1}], format="orc")
    world.do("alter", how="drop", name="k")
    world.append("x", [2], first=2, format="orc")
    world.do("rewrite manifests")
    remove_schemas(world, 1)
    world.do("alter", how="add", name="k", to="int")
    world.do("append", rows=[{"id": 3, "x": 3, "k": 3}], format="orc")
    forget_history(world)
    world.gives([None, None, 3], columns="k")


def test_an_orc_column_keeps_its_values_under_a_name_that_no_schema_remembers(world):
    world.create(x="int")
    world.append("x", [1], format="orc")
    world.do("alter", how="rename", name="x", to="y")
    world.append("y", [2], first=2, format="orc")
    world.do("alter", how="rename", name="y", to="x")
    world.do("rewrite manifests")
    remove_schemas(world, 1)
    world.gives([1, 2], columns="x")
    assert "[column-names]" in world.plan()["reason"]


def test_an_equality_delete_finds_a_key_whose_name_is_escaped_in_files(world):
    world.create(**{"order-id": "string"})
    world.append("order-id", ["a", "b"])
    world.delete("order-id", [{"id": 1, "order-id": "a"}])
    world.gives([2])


@pytest.mark.parametrize(("file", "words"), [("snap-*", "is empty"), ("*-m0", "cut off")])
def test_a_list_or_a_manifest_without_its_blocks_is_not_an_empty_table(world, file, words):
    world.create(x="int")
    world.append("x", [1])
    (path,) = local_path(world.location).glob(f"metadata/{file}.avro")
    whole = path.read_bytes()
    marker = whole[-16:]
    path.write_bytes(whole[: whole.index(marker)] + marker)
    for plan in PLANS:
        sql = f"SELECT * FROM eval(iceberg_safe_attach('{plan}:{world.name}'))"
        assert words in world.engine.refusal(sql)
    path.write_bytes(whole)
    world.gives([1])


def test_a_path_that_returns_with_other_columns_is_read_anew(world):
    world.create(a="long", b="long")
    world.do("map names")
    path = local_path(world.location) / "again.parquet"
    for column, expected in (("a", 5), ("b", None)):
        pq.write_table(pa.table({"id": [1], column: [5]}), path)
        world.do("import", path=str(path), rows=[{"id": 1, "a": None, "b": None}], metrics=False)
        world.gives([expected], columns="a")
        world.do("drop file", id=1)


def test_an_avro_file_does_not_lend_a_dropped_column_to_its_namesake(world):
    world.create(x="int")
    world.append("x", [1], format="avro")
    world.do("alter", how="drop", name="x")
    world.do("alter", how="add", name="x", to="int")
    world.append("x", [2], first=2, format="avro")
    world.gives([None, 2], columns="x")
    forget_history(world)
    sql = f"SELECT * FROM eval(iceberg_safe_attach('{world.name}'))"
    assert "[column-names]" in world.engine.refusal(sql)


@pytest.mark.parametrize(("data", "deletes"), [("avro", "parquet"), ("parquet", "avro")])
def test_position_deletes_with_avro_get_our_refusal(world, data, deletes):
    world.create(x="int")
    world.append("x", [1, 2], format=data)
    world.do("delete positions", ids=[1], format=deletes)
    sql = f"SELECT * FROM eval(iceberg_safe_attach('{world.name}'))"
    assert "[orc-positions]" in world.engine.refusal(sql)


def test_the_default_format_is_a_ground_for_doubt_in_any_case(world):
    world.create(x="int")
    world.do("set", name="write.format.default", value="ORC")
    world.append("x", [1], format="orc")
    world.do("alter", how="rename", name="x", to="y")
    world.append("y", [2], first=2, format="orc")
    forget_history(world)
    assert rows_without_storage_checks(world, "y") == [1, 2]


def test_alter_keeps_the_key_of_an_equality_delete(world):
    world.create(tag="string", other="string")
    rows = [{"id": n, "tag": tag, "other": None} for n, tag in enumerate("ab", 1)]
    world.do("append", rows=rows)
    world.delete("tag", rows[:1])
    assert "compact the table first" in world.host.refusal("alter", world.name, "--drop", "tag")
    world.host.run("alter", world.name, "--drop", "other")
    world.gives([2])
