"""Uploads in parts, encryption, regions and batch deletes, on real stores behind a proxy."""

import base64
import io
import os

import pyarrow.parquet as pq
import pytest

from harness import faults
from harness.commits import Target
from harness.peers import start_icefence
from harness.storage import bucket_and_key
from harness.stores import MinIO
from harness.web import Reply, Server

on_minio = pytest.mark.catalogs("icefence-minio")
on_seaweedfs = pytest.mark.catalogs("icefence-s3")
PART = "partNumber=|comp=block&"
BEGIN, FINISH = ("POST", r"\?uploads"), ("POST", r"\?uploadId")


def refusal(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


@pytest.fixture
def store(new_proxy, catalog, host):
    origin = "/".join(catalog.storage.endpoint.split("/")[:3])
    proxy = new_proxy(origin)
    key = "s3.endpoint" if catalog.on_s3 else "adls.endpoint"
    host.configure({key: catalog.storage.endpoint.replace(origin, proxy.url)})
    return proxy


def data_files(target):
    return target.catalog.storage.files(f"{target.folder}/data")


def unfinished(target, store):
    """What MinIO still holds of the uploads that were begun. It lists them only by whole key."""
    (bucket, key), *_ = (each.path[1:].split("/", 1) for each in store.seen(*BEGIN))
    client = target.catalog.storage.client
    return client.list_multipart_uploads(Bucket=bucket, Prefix=key).get("Uploads", [])


def damage(request, serve):
    request.body = bytes([request.body[0] ^ 1]) + request.body[1:]
    return serve(request)


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence-minio", pytest.param("icefence-azure", marks=pytest.mark.slow))
def test_a_large_file_arrives_whole_through_faults(catalog, host, target, store, large):
    store.on("PUT", PART, faults.reset)
    if catalog.on_s3:
        store.on("PUT", PART, damage)
        store.on("PUT", PART, refusal(400, "RequestTimeout"))
        store.on(*FINISH, refusal(200, "InternalError"))
        store.on(*FINISH, faults.applied(faults.reset))
    host.run("ingest", target.name, large)
    (file,) = data_files(target)
    assert catalog.storage.read(file) == large.read_bytes()
    assert [each.status in (200, 201) for each in store.seen("PUT", PART)].count(True) == 3
    assert all(rule.hits for rule in store.rules)


@on_minio
def test_a_failed_upload_leaves_no_parts(host, target, store, large):
    store.on("PUT", "partNumber=3", refusal(403, "AccessDenied"), times=None)
    assert "AccessDenied" in host.refusal("ingest", target.name, large)
    assert 200 in [each.status for each in store.seen("PUT", PART)]
    assert (unfinished(target, store), data_files(target), target.snapshots()) == ([], [], [])


@on_minio
def test_a_file_that_changes_meanwhile_is_not_committed(host, target, store, large, tmp_path):
    (source := tmp_path / "source.parquet").write_bytes(large.read_bytes())
    store.on(*BEGIN, faults.before(lambda: os.utime(source, (1, 1))))
    assert "changed after it was handed over" in host.refusal("ingest", target.name, source)
    assert (unfinished(target, store), data_files(target), target.snapshots()) == ([], [], [])


@on_minio
def test_recover_drops_the_parts_of_a_killed_writer(host, target, store, large):
    store.on(*FINISH, held := faults.Hold(then=faults.silence))
    child = host.spawn("ingest", target.name, large)
    held.wait()
    child.kill()
    assert len(unfinished(target, store)) == 1
    assert [each["status"] for each in host.json("recover")] == ["removed"]
    assert unfinished(target, store) == []


@on_minio
@pytest.mark.parametrize("source", ["config", "catalog", "grant"])
def test_every_file_is_encrypted_as_asked(catalog, host, target, proxy, large, source):
    asked = {"s3.sse.type": "kms", "s3.sse.key": MinIO.KMS_KEY}
    if source == "config":
        host.configure(asked)
    stated = {"config": asked if source == "catalog" else {"s3.sse.type": "s3"}}
    if source == "grant":
        host.configure({"vended-credentials": "true"})
        keys = catalog.storage.properties() | asked
        stated["storage-credentials"] = [{"prefix": target.folder, "config": keys}]
    proxy.on("GET", "/tables/", faults.edit_json(lambda body: body.update(stated)), None)
    host.run("ingest", target.name, large)
    assert len(target.reachable()) == 3
    for bucket, key in map(bucket_and_key, target.reachable()):
        found = catalog.storage.client.head_object(Bucket=bucket, Key=key)
        assert found["ServerSideEncryption"] == "aws:kms"
        assert found["SSEKMSKeyId"].endswith(MinIO.KMS_KEY)


@pytest.mark.slow
@on_seaweedfs
def test_a_key_of_our_own_locks_the_files(catalog, host, target, large, tmp_path):
    secret = bytes(range(32))
    text = base64.b64encode(secret).decode()
    host.configure({"s3.sse.type": "custom", "s3.sse.key": text, "verify": "catalog"})
    for file in (large, target.local([2], tmp_path)):  # the second reads the first's manifest list
        assert text not in host.run("ingest", target.name, file, "--verbose").stderr
    client, ids = catalog.storage.client, []
    for bucket, key in map(bucket_and_key, data_files(target)):
        with pytest.raises(client.exceptions.ClientError):
            client.get_object(Bucket=bucket, Key=key)
        options = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": secret}
        content = client.get_object(Bucket=bucket, Key=key, **options)["Body"].read()
        ids += pq.read_table(io.BytesIO(content))["id"].to_pylist()
    assert sorted(ids) == [1, 2]


@on_minio
def test_what_a_batch_delete_could_not_do_is_sent_again(host, target, store):
    for row in range(4):
        target.rival([row])
    slow = b"<DeleteResult><Error><Key>k</Key><Code>SlowDown</Code></Error></DeleteResult>"
    store.on("POST", r"\?delete", Reply(200, slow))
    host.run("expire", target.name, "--older-than", "0")
    assert [each.body.count(b"<Key>") for each in store.seen("POST", r"\?delete")] == [3, 3]
    assert not store.seen("DELETE")
    target.check(range(4))


@on_minio
def test_a_store_without_batch_deletes_is_asked_file_by_file(host, target, store):
    for row in range(3):
        target.rival([row])
    store.on("POST", r"\?delete", refusal(501, "NotImplemented"))
    host.run("expire", target.name, "--older-than", "0")
    assert len(store.seen("DELETE")) == 2
    target.check(range(3))


@on_minio
def test_a_redirect_takes_no_request_to_another_host(host, target, store, cleanup):
    elsewhere = cleanup.enter_context(Server(lambda _: Reply(200)))
    moved = {"Location": f"{elsewhere.url}/data", "x-amz-bucket-region": "eu-west-1"}
    store.on(".*", "", Reply(307, b"", moved), times=None)
    assert "the bucket is in eu-west-1" in host.refusal("head", target.name)
    assert elsewhere.requests == []


@on_minio
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_loopback_is_reached_without_a_proxy(host, target, cleanup, variable):
    forward = cleanup.enter_context(Server(lambda _: Reply(502)))
    host.env |= {variable: forward.url, "no_proxy": "", "NO_PROXY": ""}
    host.run("head", target.name)
    assert forward.requests == []


@pytest.mark.slow
def test_a_store_in_another_region_is_found(cleanup, new_host, tmp_path):
    minio = cleanup.enter_context(MinIO(tmp_path / "minio", {"MINIO_SITE_REGION": "eu-west-1"}))
    catalog = start_icefence(tmp_path / "catalog", minio.storage)
    cleanup.enter_context(catalog.child)
    target = Target(catalog, f"{catalog.new_namespace()}.orders").create()
    host = new_host({**catalog.settings(), "s3.region": "us-west-2"})
    trace = host.run("ingest", target.name, target.local([1], tmp_path), "--verbose").stderr
    assert trace.count("is in the region eu-west-1") == 1
    target.check([1])
