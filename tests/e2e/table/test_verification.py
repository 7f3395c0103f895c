"""R2 and R3: every answer is fresh, self-consistent and backed by storage."""

import copy
import gzip
import json

import pytest

from harness import faults, tables
from harness.storage import local_path
from harness.web import Reply

pytestmark = pytest.mark.sanitize


def test_a_warm_lookup_is_one_catalog_request_and_no_storage_request(
    scripted, reader, s3_table, store
):
    worker = reader.worker()
    first = worker("shop.orders")
    assert store.requests
    scripted.requests.clear()
    store.requests.clear()

    assert worker("shop.orders") == first
    assert [request.status for request in scripted.requests] == [304]
    assert reader.worker()("shop.orders") == first, "the verdict is shared across the host"
    assert store.requests == []

    scripted.publish("shop.orders", s3_table.append(2))
    assert worker("shop.orders")["snapshot_id"] == 2
    assert store.seen(pattern="snap-2.avro")
    assert not store.seen(pattern="list-type|version-hint")


def test_every_call_asks_the_real_catalog_once(catalog, host, proxy, name):
    table = tables.create_orders(catalog, name, [1])
    worker = host.worker()
    worker(name)
    proxy.requests.clear()
    for _ in range(3):
        assert worker(name)["snapshot_id"] == tables.head_id(table)
    expected = 200 if catalog.kind == "seaweedfs" else 304  # SeaweedFS sends no ETag
    assert [request.status for request in proxy.requests] == [expected] * 3


def test_a_warm_worker_does_not_answer_from_memory_when_the_catalog_fails(scripted, reader, table):
    worker = reader.worker("iceberg_head_or_error")
    assert worker("shop.orders")["snapshot_id"] == 1
    scripted.on("GET", "/tables/", Reply.error(403, "no more"))
    answer = worker("shop.orders")
    assert (answer["snapshot_id"], answer["metadata_location"]) == (None, "")
    assert "no more" in answer["error"]
    assert worker("shop.orders")["snapshot_id"] == 1


CONTRADICTIONS = {
    "main's snapshot is absent": (lambda m: m["snapshots"].pop(), "snapshot 2"),
    "main and current differ": (lambda m: m.update({"current-snapshot-id": 1}), "current-snapshot"),
    "past the last number": (lambda m: m.update({"last-sequence-number": 1}), "sequence"),
    "child not above parent": (
        lambda m: m["snapshots"][1].update({"sequence-number": 1}),
        "parent",
    ),
}


@pytest.mark.parametrize(("edit", "cause"), CONTRADICTIONS.values(), ids=CONTRADICTIONS)
def test_a_reply_that_contradicts_itself_is_refused(scripted, reader, table, edit, cause):
    table.set_ref("v1", 1, "tag")
    table.add_snapshot(2)
    edit(table.metadata)
    scripted.publish("shop.orders", table.save())
    assert cause in reader.refusal("head", "shop.orders")


@pytest.mark.parametrize("current", ["absent", None, -1])
def test_each_spelling_of_an_empty_table(scripted, reader, current):
    table = scripted.new_table()
    if current != "absent":
        table.metadata["current-snapshot-id"] = current
    scripted.publish("shop.orders", table.save())
    head = reader.json("head", "shop.orders")
    assert (head["snapshot_id"], head["table_uuid"]) == (None, table.metadata["table-uuid"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_format_version(scripted, reader, version):
    scripted.publish("shop.orders", scripted.new_table(version).append(7))
    head = reader.json("head", "shop.orders")
    assert (head["format_version"], head["snapshot_id"]) == (version, 7)


def test_large_snapshot_ids_are_exact_in_sql(scripted, reader, table):
    clickhouse = reader.clickhouse()
    for snapshot_id in (2**53 + 1, 2**63 - 1):
        scripted.publish("shop.orders", table.append(snapshot_id))
        for reference in ("shop.orders", f"shop.orders@{snapshot_id}"):
            assert (
                clickhouse.value(f"SELECT iceberg_head('{reference}').snapshot_id") == snapshot_id
            )
        assert reader.json("head", "shop.orders")["snapshot_id"] == snapshot_id
        assert clickhouse.value(f"SELECT iceberg_attach_if_head('shop.orders', {snapshot_id})")
        clickhouse.refusal(f"SELECT iceberg_attach_if_head('shop.orders', {snapshot_id - 1})")


@pytest.mark.parametrize(
    "summary",
    [{"total-position-deletes": "1"}, {"total-equality-deletes": "1"}, {"total-records": "many"}],
)
def test_total_records_is_null_where_it_would_be_inexact(scripted, reader, table, summary):
    assert reader.json("head", "shop.orders")["total_records"] == 0
    table.add_snapshot(2)["summary"].update(summary)
    scripted.publish("shop.orders", table.save())
    assert reader.json("head", "shop.orders")["total_records"] is None


@pytest.mark.parametrize("missing", ["manifest list", "metadata file"])
def test_a_missing_file_is_named_after_a_second_look(scripted, reader, table, missing):
    manifest_list = table.metadata["snapshots"][0]["manifest-list"]
    path = local_path(manifest_list if missing == "manifest list" else table.metadata_location)
    content = path.read_bytes()
    path.unlink()
    assert path.name in reader.refusal("head", "shop.orders")
    assert len(scripted.seen("GET", "/tables/")) >= 2
    path.write_bytes(content)
    assert reader.json("head", "shop.orders")["snapshot_id"] == 1


def test_a_file_removed_by_a_newer_commit_is_no_fault(scripted, reader, table):
    def commit_and_clean_up():
        superseded = table.metadata_location
        scripted.publish("shop.orders", table.append(2))
        table.storage.delete(superseded)

    scripted.on("GET", "/tables/", faults.after(commit_and_clean_up))
    assert reader.json("head", "shop.orders")["snapshot_id"] == 2


def test_a_stored_file_of_another_table_is_refused(scripted, reader, table):
    other = scripted.new_table()
    other.add_snapshot(1)
    other.save(table.metadata_location)
    assert other.metadata["table-uuid"] in reader.refusal("attach", "shop.orders")


def test_a_stored_file_without_the_snapshot_is_refused(scripted, reader, table):
    older = table.storage.read(table.metadata_location)
    scripted.publish("shop.orders", table.append(22))
    table.storage.write(table.metadata_location, older)
    assert "22" in reader.refusal("attach", "shop.orders")


def test_a_cut_off_gzip_file_is_refused(scripted, reader, table):
    scripted.publish("shop.orders", table.save(zipped=True))
    whole = gzip.compress(json.dumps(table.metadata).encode())
    table.storage.write(table.metadata_location, whole[:-20])
    assert "gzip" in reader.refusal("head", "shop.orders")
    table.storage.write(table.metadata_location, whole)
    assert reader.json("head", "shop.orders")["snapshot_id"] == 1


def test_a_reused_file_name_is_checked_again_for_a_new_table(scripted, reader, table):
    worker = reader.worker("iceberg_head_or_error")
    assert worker("shop.orders")["snapshot_id"] == 1
    reply = copy.deepcopy(scripted.tables["shop", "orders"])
    reply["metadata"]["table-uuid"] = scripted.new_table().metadata["table-uuid"]
    scripted.publish("shop.orders", reply)
    assert table.metadata["table-uuid"] in worker("shop.orders")["error"]


@pytest.mark.catalogs("java")
def test_the_catalogs_head_wins_over_the_stored_files_own(catalog, proxy, clickhouse, name):
    """Nessie's replies may name a file whose own head is another snapshot."""
    table = tables.create_orders(catalog, name, [1], [2])
    first = catalog.load(name)["metadata"]["snapshots"][0]

    def point_at_first(reply):
        reply["metadata"]["snapshots"] = [first]
        reply["metadata"]["current-snapshot-id"] = first["snapshot-id"]
        reply["metadata"]["refs"]["main"]["snapshot-id"] = first["snapshot-id"]

    proxy.on("GET", "/tables/", faults.edit_json(point_at_first), times=None)
    assert first["snapshot-id"] != tables.head_id(table)
    assert clickhouse.rows(f"SELECT id FROM eval(iceberg_safe_attach('{name}'))") == [(1,)]


def test_verify_catalog_skips_storage_and_says_so(reader, s3_table, store):
    reader.configure({"verify": "catalog"})
    assert reader.json("head", "shop.orders")["verified"] == "catalog"
    assert store.requests == []
    reader.configure({"verify": None})
    assert reader.json("head", "shop.orders")["verified"] == "storage"
    assert store.requests


def test_a_failing_store_is_retried_and_a_refusing_one_is_reported(reader, s3_table, store):
    denied = store.on(".*", "", Reply(403, b"<Error><Code>AccessDenied</Code></Error>"), None)
    assert "403" in reader.refusal("head", "shop.orders")
    store.rules.remove(denied)
    store.on(".*", "", Reply(503))
    store.on(".*", "", faults.reset)
    assert reader.json("head", "shop.orders")["verified"] == "storage"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda m: m["schemas"][0]["fields"][0].update(type="hologram"), "hologram"),
        (lambda m: m["snapshots"][-1].update({"key-id": "k1"}), "encrypt"),
    ],
)
def test_a_table_that_clickhouse_would_misread_is_refused(scripted, reader, damage, cause):
    table = scripted.new_table(3)
    table.add_snapshot(1)
    damage(table.metadata)
    scripted.publish("shop.orders", table.save())
    assert cause in reader.refusal("attach", "shop.orders")


def test_a_table_with_large_metadata_is_asked_for_its_size_first(scripted, reader, s3_table, store):
    def requests_for(snapshot):
        scripted.publish("shop.orders", s3_table.append(snapshot))
        store.requests.clear()
        verified = reader.json("head", "shop.orders")["verified"]
        return verified, [request.method for request in store.seen(pattern="metadata.json")]

    reader.configure({"verify.max-metadata-size": 100})
    assert requests_for(2)[0] == "exists"
    assert requests_for(3) == ("exists", ["HEAD"])
    reader.configure({"verify.max-metadata-size": None})
    assert requests_for(4) == ("storage", ["HEAD", "GET"])
    assert requests_for(5) == ("storage", ["GET"])
