"""R6 and R7: locations are normalised, confined, and stay text in the SQL."""

import json

import pytest

from harness.scripted import ScriptedTable
from harness.storage import local_path

pytestmark = pytest.mark.sanitize


def respell(scripted, table, old, new):
    """Stores and serves the table with another spelling of all its locations."""
    state = json.loads(json.dumps(scripted.tables["shop", "orders"]).replace(old, new))
    table.storage.write(table.metadata_location, json.dumps(state["metadata"]).encode())
    scripted.publish("shop.orders", state)


@pytest.mark.parametrize("spelling", ["file:///", "file:/", "/"])
def test_local_spellings(scripted, reader, table, spelling):
    respell(scripted, table, "file:///", spelling)
    assert f"'{local_path(table.location)}/" in reader.run("attach", "shop.orders").stdout


@pytest.mark.parametrize("scheme", ["s3", "s3a", "s3n", "gs"])
def test_object_store_spellings(scripted, reader, s3_table, s3, store, scheme):
    respell(scripted, s3_table, "s3://", f"{scheme}://")
    if scheme == "gs":
        keys = {"gcs.access-key-id": s3.access_key, "gcs.secret-access-key": s3.secret_key}
        reader.configure({"gcs.service.host": store.url, "allowed-locations": "gs://data", **keys})
        reader.configure({"s3.secret-access-key": "not for GCS"})
    assert reader.json("head", "shop.orders")["verified"] == "storage"
    sql = reader.run("attach", "shop.orders").stdout
    assert f"'{s3_table.location.replace('s3:/', store.url)}/" in sql
    assert s3.access_key not in sql
    assert s3.secret_key not in sql


@pytest.mark.parametrize("scheme", ["oss", "hdfs", "http"])
def test_another_scheme_is_refused_by_name(scripted, reader, table, scheme):
    respell(scripted, table, "file://", f"{scheme}://127.0.0.1:{scripted.port}")
    assert f"'{scheme}'" in reader.refusal("head", "shop.orders")


@pytest.mark.parametrize("verify", ["storage", "catalog"])
@pytest.mark.parametrize("folder", ["outside", "warehouse-2", "warehouse/../outside"])
@pytest.mark.parametrize("what", ["metadata file", "manifest list", "table folder"])
def test_nothing_outside_the_allowed_locations_is_used(
    scripted, reader, table, tmp_path, what, folder, verify
):
    outside = f"file://{tmp_path}/{folder}"
    snapshot = table.add_snapshot(2)
    if what == "manifest list":
        snapshot["manifest-list"] = f"{outside}/snap.avro"
        table.storage.write(snapshot["manifest-list"], b"")
    if what == "table folder":
        table.metadata["location"] = outside
    file = f"{outside}/1.metadata.json" if what == "metadata file" else None
    scripted.publish("shop.orders", table.save(file))
    reader.configure({"verify": verify})
    message = reader.refusal("attach", "shop.orders")
    assert ("'..'" if ".." in folder else "allowed-locations") in message


def test_by_default_no_local_path_is_allowed(reader, table):
    reader.configure({"allowed-locations": None})
    assert "allowed-locations" in reader.refusal("head", "shop.orders")


def test_by_default_only_the_tables_own_bucket_is_allowed(scripted, reader, s3_table, store):
    reader.configure({"allowed-locations": None})
    assert reader.json("head", "shop.orders")["snapshot_id"] == 1
    s3_table.add_snapshot(2)["manifest-list"] = "s3://other/snap.avro"
    scripted.publish("shop.orders", s3_table.save())
    assert "allowed-locations" in reader.refusal("head", "shop.orders")
    assert not store.seen(pattern="^/other")


@pytest.mark.parametrize("where", ["defaults", "overrides", "table", "table with keys"])
def test_a_reply_cannot_point_our_storage_keys_at_another_host(
    scripted, reader, s3_table, s3, new_proxy, where
):
    elsewhere = new_proxy(s3.endpoint)
    config = {"s3.endpoint": elsewhere.url}
    if where == "table with keys":
        config |= {"s3.access-key-id": "vended", "s3.secret-access-key": "vended"}
    if where in scripted.config:
        scripted.config[where] = config
    else:
        scripted.tables["shop", "orders"]["config"] = config
    for verify in ("catalog", "storage"):
        reader.configure({"verify": verify})
        # ClickHouse would sign its requests to a rendered URL with the collection's keys.
        assert elsewhere.url not in reader.run("attach", "shop.orders", status=None).stdout
    assert not any(s3.access_key in str(each.headers) for each in elsewhere.requests)


def test_a_vended_endpoint_must_be_http(scripted, reader, tmp_path):
    table = scripted.new_table()
    result = table.save()
    result["metadata"]["location"] = "gs://bucket/orders"
    result["metadata-location"] = "gs://bucket/orders/v1.metadata.json"
    result["config"] = {"gcs.oauth2.token": "vended", "gcs.service.host": f"file://{tmp_path}"}
    scripted.publish("shop.orders", result)
    reader.configure({"allowed-locations": None})
    assert "neither http nor https" in reader.refusal("head", "shop.orders")


def test_a_reply_cannot_loosen_our_settings(scripted, reader, table):
    reader.configure({"allowed-locations": None, "sql.tables": "hr.*"})
    loose = {"allowed-locations": "file:///", "verify": "catalog", "sql.tables": "*"}
    scripted.config = {"defaults": loose, "overrides": loose}
    scripted.tables["shop", "orders"]["config"] = loose
    assert "allowed-locations" in reader.refusal("head", "shop.orders")


def test_an_object_key_with_odd_characters_is_signed_correctly(scripted, reader, s3_table, s3):
    table = ScriptedTable(f"{s3_table.location}/a b+c=d%20é'&", s3)
    scripted.publish("shop.odd", table.append(1))
    assert reader.json("head", "shop.odd")["verified"] == "storage"


def test_text_from_the_catalog_stays_text_in_the_sql(scripted, reader):
    hostile = "x') UNION ALL SELECT 666 -- `\\\t\né"
    table = ScriptedTable(f"file://{scripted.folder}/{hostile}")
    table.metadata["schemas"][0]["fields"][0]["name"] = hostile
    scripted.publish("shop.empty", table.save())
    scripted.publish("shop.orders", table.append(1))
    clickhouse = reader.clickhouse()
    for name in ("shop.empty", "shop.orders@1"):
        source = f"eval(iceberg_safe_attach('{name}'))"
        assert [column[0] for column in clickhouse.rows(f"DESCRIBE {source}")] == [hostile]
        assert clickhouse.rows(f"SELECT * FROM {source}") == []
