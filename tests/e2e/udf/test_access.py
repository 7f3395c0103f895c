"""The shipped profile, the grants recipe of docs/access.md, and sql.tables."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from harness import tables
from harness.gateway import Gateway
from harness.install import ROOT
from harness.worker import XML_CONFIG, WorkerFailed

on_s3 = pytest.mark.catalogs("java-s3")

WRITES = [
    "INSERT INTO t VALUES (9, 'eu', 90)",
    "INSERT INTO t SETTINGS allow_insert_into_iceberg = 1 VALUES (9, 'eu', 90)",
    "INSERT INTO t SETTINGS allow_experimental_insert_into_iceberg = 1 VALUES (9, 'eu', 90)",
    "DELETE FROM t WHERE id = 1",
    "ALTER TABLE t UPDATE total = 0 WHERE 1",
    "ALTER TABLE t ADD COLUMN note Nullable(String)",
    "ALTER TABLE t EXECUTE expire_snapshots()",
    "ALTER TABLE t EXECUTE remove_orphan_files()",
    "OPTIMIZE TABLE t",
    "OPTIMIZE TABLE t SETTINGS allow_experimental_iceberg_compaction = 1",
    "DROP TABLE t SYNC SETTINGS iceberg_delete_data_on_drop = 1",
]


def engine_clause(catalog, table):
    url = table.location().replace("s3:/", catalog.storage.endpoint)
    return f"ENGINE = IcebergS3(lake, url = '{url}/')"


@on_s3
def test_the_profile_blocks_writes_even_with_keys_that_can_write(catalog, host, clickhouse, name):
    table = tables.create_orders(catalog, name, [1], [2])
    files = catalog.storage.files(table.location())
    create = f"CREATE TABLE t {engine_clause(catalog, table)}"
    clickhouse.query(create)
    for statement in WRITES:
        assert re.search(r"allow_\w+|iceberg_delete_data", clickhouse.error(statement)), statement
    clickhouse.query("SET profile = 'default'")
    assert "should not be changed" in clickhouse.error(WRITES[1])
    clickhouse.query("DROP TABLE t SYNC")
    assert catalog.storage.files(table.location()) == files

    unguarded = host.clickhouse(s3=catalog.storage, profile=False)
    unguarded.query(create)
    unguarded.query(WRITES[1])
    assert len(catalog.storage.files(table.location())) > len(files)


@on_s3
def test_only_read_only_keys_stop_the_creation_of_a_new_table(catalog, engine, namespace):
    url = f"{catalog.storage.endpoint}/data/{namespace}/"
    assert "Access Denied" in engine.error(
        f"CREATE TABLE n (id Int64) ENGINE = IcebergS3(lake, url = '{url}')"
    )
    assert catalog.storage.files(f"s3://data/{namespace}") == []


@on_s3
def test_the_profile_locks_every_iceberg_switch_that_is_not_known_to_only_read(engine):
    only_read = {
        "allow_database_iceberg",
        "allow_geo_types_in_iceberg",
        "azure_validate_etag_on_read",
        "s3_validate_etag_on_read",
        "iceberg_list_only_v_prefixed_metadata_files",
        "iceberg_tolerate_conflicting_manifest_schemas",
        "query_plan_optimize_lazy_materialization_for_object_storage",
        "parallel_replicas_for_object_storage_tables",
        "use_iceberg_manifest_list_partition_pruning",
        "use_iceberg_manifest_statistics",
        "use_iceberg_metadata_files_cache",
        "use_iceberg_partition_pruning",
        "use_roaring_bitmap_iceberg_positional_deletes",
        "write_full_path_in_iceberg_metadata",  # shapes a write, but allows none
    }
    switches = engine.rows(
        "SELECT name, value, readonly FROM system.settings "
        "WHERE concat(name, description) ILIKE '%iceberg%' "
        "AND type = 'Bool' AND alias_for = '' AND NOT is_obsolete"
    )
    assert len(switches) > len(only_read)
    assert {name for name, *state in switches if state != ["0", 1]} <= only_read


@on_s3
def test_a_definer_view_gives_one_table_and_not_the_keys(catalog, host, peers, cleanup):
    catalog.client.create_namespace_if_not_exists("shop")
    table = tables.create_orders(catalog, "shop.orders", [1, 2])
    cleanup.callback(catalog.client.drop_table, "shop.orders")
    clickhouse = host.clickhouse(s3=peers.seaweedfs.reader)
    users = shutil.copy(ROOT / "examples/definer_users.xml", clickhouse.folder / "users.d")
    clickhouse.restart()
    clickhouse.query((ROOT / "examples/definer_view.sql").read_text())

    # chDB has no logins: its sessions belong to `default`, so that user takes the analyst's place.
    document = ElementTree.parse(users)
    analyst = document.find("users/analyst")
    analyst.tag, analyst.attrib["replace"] = "default", "replace"
    login = analyst.find("password_sha256_hex")
    login.tag, login.text = "password", ""
    document.write(users)
    clickhouse.restart()

    assert clickhouse.dicts("SELECT * FROM shop.orders ORDER BY id") == tables.rows(table)
    direct = clickhouse.value("SELECT iceberg_safe_attach('shop.orders')")
    for sql in (direct, "SELECT * FROM eval(iceberg_safe_attach('shop.orders'))"):
        assert "ACCESS_DENIED" in clickhouse.error(sql)


@pytest.mark.sanitize
def test_sql_may_name_only_the_listed_tables(scripted, reader, table):
    for name in ("shop.secret", "hr.orders", "shop.eu.orders", "shopping.orders"):
        scripted.publish(name, scripted.tables["shop", "orders"])
    reader.configure({"sql.tables": "shop.orders, hr.*"})
    worker = reader.worker("iceberg_head_or_error")
    assert worker("shop.orders@main")["error"] == worker("hr.orders")["error"] == ""

    scripted.requests.clear()
    for name in ("shop.secret", "shop.eu.orders", "shopping.orders", "shop.missing"):
        assert "sql.tables" in worker(name)["error"]
    assert scripted.requests == []
    assert reader.json("head", "shop.secret")["snapshot_id"] == 1


def test_a_running_worker_obeys_a_change_to_sql_tables(reader, table):
    worker = reader.worker("iceberg_head_or_error")
    assert worker("shop.orders")["error"] == ""
    reader.configure({"sql.tables": "hr.*"})
    assert "sql.tables" in worker("shop.orders")["error"]


def test_without_sql_tables_no_read_function_names_any_table(reader, table):
    reader.configure({"sql.tables": None})
    samples = {"snapshot_id": 1, "after_snapshot_id": 1, "options": "", "filter": "id = 1"}
    samples |= {"writer": "loader", "query_id": "a", "query_start_ms": 2**42}
    Gateway(reader)
    declared = ElementTree.parse(XML_CONFIG / "icefence_function.xml").findall("function")
    assert declared
    for function in declared:
        _, *rest = (node.text for node in function.findall("argument/name"))
        worker = reader.worker(function.findtext("name"))
        try:
            error = worker("shop.orders", *(samples[each] for each in rest))["error"]
        except WorkerFailed as failure:
            error = str(failure)
        assert "sql.tables" in error
