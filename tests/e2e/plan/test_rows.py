"""The real engine, with the shipped XML, returns PyIceberg's rows from every real catalog."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType, StringType

from harness import tables
from harness.clickhouse import QueryError, literal
from harness.storage import local_path


def read(engine, reference, where="1"):
    source = f"eval(iceberg_safe_attach({literal(reference)}))"
    return engine.dicts(f"SELECT * FROM {source} WHERE {where} ORDER BY 1")


def head(engine, reference):
    return engine.value(f"SELECT iceberg_head({literal(reference)})")


def ids(rows):
    return [row["id"] for row in rows]


def ids_or_refusal(engine, reference):
    try:
        return ids(read(engine, reference))
    except QueryError as error:
        return str(error)


def read_by_path(engine, catalog, table):
    """The ids that ClickHouse finds on its own."""
    if catalog.on_s3:
        url = table.location().replace("s3:/", catalog.storage.endpoint)
        source = f"icebergS3(lake, url = '{url}/')"
    else:
        source = f"icebergLocal('{local_path(table.location())}/')"
    return ids(engine.dicts(f"SELECT id FROM {source} ORDER BY id"))


@pytest.mark.sanitize
def test_head_and_rows_follow_each_commit(catalog, engine, name):
    table = tables.create_orders(catalog, name)
    for batch in ([1, 2], [3], [4, 5, 6]):
        table.append(tables.orders(batch))
        snapshot = table.current_snapshot()
        committed = datetime.fromtimestamp(snapshot.timestamp_ms // 1000, UTC)
        found = head(engine, name)
        expected = {
            "table_uuid": str(table.metadata.table_uuid),
            "snapshot_id": snapshot.snapshot_id,
            "sequence_number": snapshot.sequence_number,
            "ref": "main",
            "committed_at": f"{committed:%F %T}.{snapshot.timestamp_ms % 1000:03}",
            "total_records": batch[-1],
            "format_version": 2,
            "verified": "storage",
        }
        assert local_path(found.pop("metadata_location")) == local_path(table.metadata_location)
        assert found == expected
        assert read(engine, name) == tables.rows(table)


def test_an_uncommitted_metadata_file_is_not_read(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1, 2, 3])
    tables.plant_uncommitted(catalog, table, [666])
    assert read_by_path(engine, catalog, table) == [1, 2, 3, 666]
    assert ids(read(engine, name)) == [1, 2, 3]


def test_a_stale_version_hint_is_ignored(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1], [2])
    catalog.storage.write(f"{table.location()}/metadata/version-hint.text", b"1")
    assert ids(read(engine, name)) == [1, 2]


def test_an_empty_table_has_columns_and_differs_from_a_missing_one(catalog, engine, name):
    tables.create_orders(catalog, name)
    assert head(engine, name)["snapshot_id"] is None
    assert read(engine, name) == []
    columns = engine.rows(f"DESCRIBE eval(iceberg_safe_attach('{name}'))")
    assert [column[0] for column in columns] == tables.ORDERS.names
    assert f"{name}_gone" in engine.refusal(f"SELECT iceberg_head('{name}_gone')")


def test_a_partitioned_table(catalog, engine, name):
    table = tables.create_orders(catalog, name, [100])
    with table.update_spec() as spec:
        spec.add_identity("region")
        spec.add_field("id", BucketTransform(2), "id_bucket")
    table.append(tables.orders(range(12)))
    assert read(engine, name) == tables.rows(table)
    assert read(engine, name, "region = 'us'") == tables.rows(table, row_filter="region = 'us'")


def evolve(table):
    """Adds, renames and widens a column each, and appends order 9 in the new shape."""
    with table.update_schema() as schema:
        schema.add_column("note", StringType())
        schema.rename_column("region", "area")
        schema.update_column("total", LongType())
    row = {"id": 9, "area": "eu", "total": 2**40, "note": "wide"}
    table.append(pa.Table.from_pylist([row], table.schema().as_arrow()))


def test_schema_evolution(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1, 2])
    assert read(engine, name) == tables.rows(table)
    evolve(table)
    assert read(engine, name) == tables.rows(table)
    with table.update_schema() as schema:
        schema.delete_column("area")
    assert read(engine, name) == tables.rows(table)


def test_branches_tags_and_snapshot_ids_each_have_their_rows(catalog, engine, name):
    table = tables.create_orders(catalog, name, [10])
    first = tables.head_id(table)
    table.manage_snapshots().create_tag(first, "v1").create_branch(first, "audit").commit()
    table.append(tables.orders([20]))
    table.append(tables.orders([30]), branch="audit")

    for ref, expected in {"main": [10, 20], "v1": [10], "audit": [10, 30]}.items():
        rows = read(engine, f"{name}@{ref}")
        assert (ids(rows), rows) == (expected, tables.rows(table, ref))
        found = head(engine, f"{name}@{ref}")
        assert (found["ref"], found["snapshot_id"]) == (ref, table.refs()[ref].snapshot_id)
    table.manage_snapshots().remove_tag("v1").commit()
    assert ids(read(engine, f"{name}@{first}")) == [10]

    message = engine.refusal(f"SELECT iceberg_head('{name}@nope')")
    assert all(word in message for word in ("nope", "main", "audit"))


def test_a_tag_keeps_its_schema_and_a_branch_takes_the_current_one(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1, 2])
    old, first = tables.rows(table), tables.head_id(table)
    table.manage_snapshots().create_tag(first, "v1").create_branch(first, "audit").commit()
    evolve(table)

    assert read(engine, f"{name}@v1") == tables.rows(table, "v1") == old
    assert read(engine, f"{name}@{first}") == old
    # PyIceberg reads a branch with its snapshot's schema; the specification says the table's.
    assert read(engine, f"{name}@audit") == tables.rows(table, row_filter="id < 9")


def test_a_rollback(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1], [2])
    assert ids(read(engine, name)) == [1, 2]
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()
    assert ids(read(engine, name)) == [1]
    table.append(tables.orders([3]))
    assert read(engine, name) == tables.rows(table)


def test_a_table_dropped_and_created_again_in_its_folder(catalog, engine, name):
    old = tables.create_orders(catalog, name)
    for order in range(4):
        assert len(read(engine, name)) == order
        old.append(tables.orders([order]))
    assert len(read(engine, name)) == 4
    catalog.client.drop_table(name)
    assert name in engine.refusal(f"SELECT iceberg_head('{name}')")

    new = tables.create_orders(catalog, name, location=old.location())
    assert head(engine, name)["table_uuid"] == str(new.metadata.table_uuid)
    assert read(engine, name) == []
    new.append(tables.orders([7]))  # on SeaweedFS, under a file name that the old table used
    assert ids(read(engine, name)) == [7]


@pytest.mark.catalogs("java")
def test_two_tables_in_one_folder(catalog, engine, name):
    ours = tables.create_orders(catalog, name, [1])
    tables.create_orders(catalog, f"{name}_other", [2], [3], location=ours.location())
    assert read_by_path(engine, catalog, ours) == [2, 3]
    assert ids(read(engine, name)) == [1]


@pytest.mark.catalogs("java")
def test_a_history_that_switches_between_plain_and_gzip_metadata(catalog, engine, name):
    table = tables.create_orders(catalog, name)
    for order, codec in enumerate(["gzip", "none", "gzip"]):
        properties = {"write.metadata.compression-codec": codec}
        table.transaction().set_properties(properties).commit_transaction()
        table.append(tables.orders([order]))
        assert (".gz." in head(engine, name)["metadata_location"]) == (codec == "gzip")
        assert read(engine, name) == tables.rows(table)


@pytest.mark.catalogs("java")
def test_format_v1_upgraded_to_v2_and_v3(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1], [2], properties={"format-version": "1"})
    expected = tables.rows(table)
    for version in (1, 2, 3):
        catalog.commit(name, [{"action": "upgrade-format-version", "format-version": version}]).ok()
        assert head(engine, name)["format_version"] == version
        assert read(engine, name) == expected


@pytest.mark.catalogs("java")
def test_metadata_outside_the_tables_folder(catalog, engine, name):
    properties = {"write.metadata.path": f"{catalog.root}/elsewhere/{name}"}
    tables.create_orders(catalog, name, [1, 2], properties=properties)
    outcome = ids_or_refusal(engine, name)
    assert outcome == [1, 2] or "outside" in outcome


@pytest.mark.catalogs("java", "java-s3")
@pytest.mark.parametrize("folder", ["it's a \\ é", "a+b%20c=d", "t*", "t{1,2}"])
def test_odd_characters_in_a_tables_folder(catalog, engine, namespace, name, folder):
    base = f"{catalog.root}/{namespace}"
    tables.create_orders(catalog, f"{name}_decoy", [666], location=f"{base}/t1")
    tables.create_orders(catalog, name, [1], location=f"{base}/{folder}")
    outcome = ids_or_refusal(engine, name)
    assert outcome == [1] or (set(folder) & set("*?{") and "glob" in outcome), outcome


@pytest.mark.catalogs("java")
def test_attach_if_head_fails_once_the_head_has_moved(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1])
    first = tables.head_id(table)
    sql = f"SELECT id FROM eval(iceberg_attach_if_head('{name}', {first}))"
    assert engine.rows(sql) == [(1,)]
    table.append(tables.orders([2]))
    assert str(tables.head_id(table)) in engine.refusal(sql)


@pytest.mark.catalogs("java")
@pytest.mark.sanitize
def test_head_or_error_reports_each_table_of_a_query(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1])
    good, missing, malformed = engine.rows(
        "SELECT (iceberg_head_or_error(t) AS h).snapshot_id, h.error "
        f"FROM (SELECT arrayJoin(['{name}', '{name}_gone', '..']) AS t)"
    )
    assert good == (tables.head_id(table), "")
    assert (missing[0], malformed[0]) == (None, None)
    assert f"{name}_gone" in missing[1]
    assert malformed[1]


@pytest.mark.catalogs("seaweedfs")
def test_a_callers_time_travel_settings_are_refused_on_any_ref(catalog, engine, name):
    first, second, _ = tables.create_orders(catalog, name, [1], [2], [3]).snapshots()
    for setting in (f"snapshot_id = {first.snapshot_id}", f"timestamp_ms = {first.timestamp_ms}"):
        for reference in (name, f"{name}@{second.snapshot_id}"):
            source = f"eval(iceberg_safe_attach('{reference}'))"
            sql = f"SELECT sum(id) FROM {source} SETTINGS iceberg_{setting}"
            assert "TABLE@ID" in engine.error(sql)


@pytest.mark.catalogs("java")
def test_a_profile_that_forbids_the_snapshot_pin_gives_an_error_not_the_head(
    catalog, host, clickhouse, name
):
    host.configure({"plan": "pinned"})
    first = tables.create_orders(catalog, name, [1], [2]).snapshots()[0].snapshot_id
    (clickhouse.folder / "users.d/locked.xml").write_text(
        "<clickhouse><profiles><icefence><constraints><iceberg_snapshot_id><const/>"
        "</iceberg_snapshot_id></constraints></icefence></profiles></clickhouse>"
    )
    clickhouse.restart()
    assert ids(read(clickhouse, name)) == [1, 2]
    for columns in ("*", "count()"):
        sql = f"SELECT {columns} FROM eval(iceberg_safe_attach('{name}@{first}'))"
        assert "cannot pin" in clickhouse.refusal(sql)


@pytest.mark.catalogs("seaweedfs")
def test_filters_still_skip_files(catalog, engine, name):
    table = tables.create_orders(catalog, name, [1], [2], [3])
    for task in table.scan(row_filter="id = 1").plan_files():
        catalog.storage.write(task.file.file_path, b"unreadable")
    for reference in (name, f"{name}@{table.snapshots()[1].snapshot_id}"):
        assert ids(read(engine, reference, "id = 2")) == [2]
