"""The routes, beyond what the compatibility kit covers."""

import gzip
import json
from urllib.parse import quote

import pytest

from harness.plain_commits import SCHEMA, set_ref
from harness.server import Table, refusal

pytestmark = pytest.mark.sanitize


def pages(api, path, member):
    token, found = "", []
    while token is not None:
        page = api.send("GET", f"{path}pageSize=3&pageToken={quote(token, safe='')}").ok().json()
        found.append(page[member])
        token = page.get("next-page-token")
    return found


def register(api, namespace, name, file, **members):
    body = {"name": name, "metadata-location": file, **members}
    return api.send("POST", f"namespaces/{namespace}/register", body)


def test_config_lists_the_endpoints_and_gives_the_defaults(new_server):
    config = new_server("--client-default", "s3.region=eu=1").send("GET", "config").ok().json()
    assert config["defaults"] == {"s3.region": "eu=1"}
    assert config["idempotency-key-lifetime"] == "PT30M"
    assert "POST /v1/{prefix}/transactions/commit" in config["endpoints"]
    assert "HEAD /v1/{prefix}/namespaces/{namespace}/views/{view}" in config["endpoints"]
    assert len(config["endpoints"]) == 24


def test_nested_namespaces(new_server, db):
    api = new_server(*db)
    for levels in (["shop", "eu", "de"], ["shop.eu"]):
        api.send("POST", "namespaces", {"namespace": levels, "properties": {"a": "1"}}).ok()
    assert api.send("GET", "namespaces").json() == {"namespaces": [["shop"], ["shop.eu"]]}
    children = api.send("GET", "namespaces?parent=shop%1Feu").json()
    assert children == {"namespaces": [["shop", "eu", "de"]]}
    refusal(api.send("GET", "namespaces?parent=no"), 404, "NoSuchNamespaceException")
    refusal(api.send("DELETE", "namespaces/shop%1Feu"), 409, "NamespaceNotEmptyException")

    path = "namespaces/shop%1Feu%1Fde"
    changed = api.send(
        "POST", f"{path}/properties", {"updates": {"b": "2"}, "removals": ["a", "z"]}
    )
    assert changed.json() == {"updated": ["b"], "removed": ["a"], "missing": ["z"]}
    refusal(api.send("POST", f"{path}/properties", {"updates": {"b": ""}, "removals": ["b"]}), 422)
    assert api.send("GET", path).json()["properties"] == {"b": "2"}
    assert [api.send(m, path).status for m in ("HEAD", "DELETE", "HEAD")] == [204, 204, 404]


def test_odd_names_page_and_stay_inside_the_warehouse(new_server, db, tmp_path):
    api = new_server(*db)
    api.send("POST", "namespaces", {"namespace": [".."]}).ok()
    names = ["../../x", "100%", "a b+c", "a/b", "tab\t'\"\\\n", "ünï", "x" * 255]
    for name in names:
        location = api.new_table("%2E%2E", name).head.location
        assert location.startswith(f"{api.catalog.root}/__/")
        assert location.count("/") == api.catalog.root.count("/") + 2
    listed = pages(api, "namespaces/%2E%2E/tables?", "identifiers")
    assert [len(page) for page in listed] == [3, 3, 1]
    assert [each["name"] for page in listed for each in page] == sorted(names, key=str.encode)
    assert len(api.send("GET", "namespaces/%2E%2E/tables?pageSize=3").json()["identifiers"]) == 7
    assert api.send("GET", "namespaces/%2E%2E/views").json() == {"identifiers": []}


def test_create_numbers_columns_and_partition_fields_afresh(api):
    tags = {"type": "list", "element-id": 5, "element": "string", "element-required": False}
    fields = [
        {"id": 70, "name": "tags", "required": False, "type": tags},
        {"id": 9, "name": "at", "required": True, "type": "timestamptz"},
    ]
    by_day = {"source-id": 9, "field-id": 1234, "name": "day", "transform": "day"}
    order = {"source-id": 9, "transform": "identity", "direction": "asc"}
    metadata = api.new_table(
        schema={"type": "struct", "fields": fields, "identifier-field-ids": [9]},
        properties={"format-version": "3", "owner": "me"},
        **{"partition-spec": {"spec-id": 4, "fields": [by_day]}},
        **{"write-order": {"order-id": 7, "fields": [order | {"null-order": "nulls-last"}]}},
    ).metadata
    (schema,) = metadata["schemas"]
    assert [field["id"] for field in schema["fields"]] == [1, 2]
    assert schema["fields"][0]["type"]["element-id"] == metadata["last-column-id"] == 3
    assert schema["identifier-field-ids"] == [2]
    assert metadata["partition-specs"] == [
        {"spec-id": 0, "fields": [by_day | {"source-id": 2, "field-id": 1000}]}
    ]
    assert metadata["sort-orders"][0]["fields"][0]["source-id"] == 2
    assert metadata["default-sort-order-id"] == 1
    assert (metadata["format-version"], metadata["next-row-id"]) == (3, 0)
    assert metadata["properties"] == {"owner": "me"}


def test_a_staged_create_stores_nothing(api):
    namespace = api.new_namespace()
    staged = api.create(namespace, **{"stage-create": True}).ok().json()
    assert "metadata-location" not in staged
    assert api.catalog.storage.files(staged["metadata"]["location"]) == []
    refusal(Table(api, namespace, "t").load(), 404, "NoSuchTableException")


def test_etags_and_refs_only(table):
    ids = [table.append() for _ in range(4)]
    committed = table.commit(set_ref(ids[1], "old", "tag")).ok()
    whole, refs = table.load(), table.api.send("GET", f"{table.path}?snapshots=refs")
    assert committed.header("ETag") == whole.header("ETag") != refs.header("ETag")
    assert whole.json()["metadata"] == json.loads(table.api.catalog.storage.read(table.file))
    expected = whole.json()
    expected["metadata"]["snapshots"] = expected["metadata"]["snapshots"][1::2]
    assert refs.json() == expected

    def status(query, reply):
        return table.api.send("GET", table.path + query, If_None_Match=reply.header("ETag")).status

    assert [status("", whole), status("?snapshots=refs", refs)] == [304, 304]
    assert [status("", refs), status("?snapshots=refs", whole)] == [200, 200]
    table.append()
    assert [status("", whole), status("?snapshots=refs", refs)] == [200, 200]


def test_a_file_registered_again_with_other_contents_is_not_served_from_the_cache(api, table):
    file, metadata, etag = table.file, table.metadata, table.load().header("ETag")
    api.send("DELETE", table.path).ok()
    api.catalog.storage.write(file, json.dumps(metadata | {"properties": {"new": "1"}}).encode())
    register(api, table.namespace, "t", file).ok()
    again = api.send("GET", table.path, If_None_Match=etag)
    assert again.json()["metadata"]["properties"] == {"new": "1"}


def test_unknown_members_survive_a_commit(api, table):
    table.append()
    metadata = table.metadata | {"x-top": {"big": 2**70, "list": [1.5, None]}}
    for holder in ("snapshots", "schemas", "snapshot-log", "partition-specs"):
        metadata[holder][0]["x-inner"] = holder
    file = f"{metadata['location']}/metadata/v7.metadata.json"
    api.catalog.storage.write(file, b"\xef\xbb\xbf" + json.dumps(metadata, indent=1).encode())
    register(api, table.namespace, "copy", file).ok()
    copy = Table(api, table.namespace, "copy")
    copy.append()
    after = json.loads(api.catalog.storage.read(copy.file))
    assert after["x-top"] == metadata["x-top"]
    for holder in ("snapshots", "schemas", "snapshot-log", "partition-specs"):
        assert after[holder][0] == metadata[holder][0]
    assert "/00008-" in copy.file


def test_the_oldest_v1_metadata_is_registered_and_upgraded(api):
    namespace = api.new_namespace()
    location = f"{api.catalog.root}/{namespace}/old"
    first = {"snapshot-id": 1, "timestamp-ms": 5, "manifests": [f"{location}/m.avro"]}
    old = {"format-version": 1, "location": location, "last-updated-ms": 5, "last-column-id": 2}
    old |= {"schema": SCHEMA, "current-snapshot-id": 1, "snapshots": [first]}
    old |= {"partition-spec": [{"name": "id", "transform": "identity", "source-id": 1}]}
    api.catalog.storage.write(
        f"{location}/a.metadata.json.gz", gzip.compress(json.dumps(old).encode())
    )
    register(api, namespace, "t", f"{location}/a.metadata.json.gz").ok()
    table = Table(api, namespace, "t")
    table.commit({"action": "upgrade-format-version", "format-version": 3}).ok()
    metadata = table.metadata
    assert metadata["refs"] == {"main": {"snapshot-id": 1, "type": "branch"}}
    assert metadata["partition-specs"][0]["fields"][0]["field-id"] == 1000
    assert (metadata["last-partition-id"], metadata["next-row-id"]) == (1000, 0)
    assert metadata["table-uuid"]
    assert "schema" not in metadata
    assert "downgrade" in table.refuses(
        400, {"action": "upgrade-format-version", "format-version": 2}
    )


def test_registering_over_a_table_cannot_wind_it_back(api, table):
    old = table.file
    table.commit({"action": "set-properties", "updates": {"a": "1"}}).ok()
    assert "older state" in refusal(register(api, table.namespace, "t", old, overwrite=True), 409)
    other = api.new_table()
    refusal(register(api, table.namespace, "t", other.file), 409, "AlreadyExistsException")
    register(api, table.namespace, "t", other.file, overwrite=True).ok()
    assert table.head == other.head


def test_the_metadata_log_is_linear_trimmed_and_its_files_deleted(api):
    properties = {"write.metadata.previous-versions-max": "2"}
    properties |= {"write.metadata.delete-after-commit.enabled": "true"}
    table = api.new_table(properties=properties | {"write.metadata.compression-codec": "gzip"})
    files = [table.file]
    for _ in range(4):
        table.append()
        files.append(table.file)
    assert [entry["metadata-file"] for entry in table.metadata["metadata-log"]] == files[2:4]
    assert table.files() == files[2:]
    assert files[-1].endswith(".gz.metadata.json")
    assert json.loads(gzip.decompress(api.catalog.storage.read(files[-1]))) == table.metadata


def test_a_commit_that_changes_nothing_writes_nothing(table):
    table.append()
    before = table.load().body
    assert table.commit({"action": "remove-properties", "removals": ["absent"]}).body == before


def test_expiry_prunes_the_log_and_the_statistics(table):
    ids = [table.append() for _ in range(40)]
    file = {"statistics-path": f"{table.head.location}/s", "file-size-in-bytes": 9}
    more = {"file-footer-size-in-bytes": 1, "blob-metadata": []}
    for each in (ids[1], ids[2]):
        entry = file | {"snapshot-id": each}
        table.commit(
            {"action": "set-statistics", "statistics": entry | more},
            {"action": "set-partition-statistics", "partition-statistics": entry},
        ).ok()
    table.commit({"action": "remove-snapshots", "snapshot-ids": [ids[1], 12345]}).ok()
    metadata = table.metadata
    assert [s["snapshot-id"] for s in metadata["snapshots"]] == [ids[0], *ids[2:]]
    assert [entry["snapshot-id"] for entry in metadata["snapshot-log"]] == ids[2:]
    for kind in ("statistics", "partition-statistics"):
        assert [entry["snapshot-id"] for entry in table.metadata[kind]] == [ids[2]]
        table.commit({"action": f"remove-{kind}", "snapshot-id": ids[2]}).ok()
        assert table.metadata[kind] == []


def test_encryption_keys(table):
    key = {"key-id": "k", "encrypted-key-metadata": "AAAA"}
    table.commit(*[{"action": "add-encryption-key", "encryption-key": key}] * 2).ok()
    assert table.metadata["encryption-keys"] == [key]
    table.commit({"action": "remove-encryption-key", "key-id": "k"}).ok()
    assert table.metadata["encryption-keys"] == []


def test_a_transaction_changes_all_its_tables_or_none(new_server, db):
    api = new_server(*db)
    a, b = api.new_table(), api.new_table()

    def transact(*changes):
        listed = [{"identifier": table.identifier, **body} for table, body in changes]
        return api.send("POST", "transactions/commit", {"table-changes": listed})

    stale = b.head.append(2)
    b.append(1)
    refusal(transact((a, a.head.append(3)), (b, stale)), 409, "CommitFailedException")
    assert (a.head.snapshot_id, len(a.files())) == (None, 1)
    assert "twice" in refusal(transact((a, a.head.append(3)), (a, a.head.append(4))), 400)
    refusal(transact(), 400)
    assert transact((a, a.head.append(3)), (b, b.head.append(4))).status == 204
    assert (a.head.snapshot_id, b.head.snapshot_id) == (3, 4)


def test_rename_across_namespaces_and_metrics_reports(api, table):
    moved, head = Table(api, api.new_namespace(), "u"), table.head
    api.send(
        "POST", "tables/rename", {"source": table.identifier, "destination": moved.identifier}
    ).ok()
    assert moved.head == head
    refusal(table.post(head.append(1)), 404, "NoSuchTableException")
    report = {"report-type": "scan-report"}
    assert api.send("POST", f"{moved.path}/metrics", report).status == 204
    refusal(api.send("POST", f"{table.path}/metrics", report), 404)
