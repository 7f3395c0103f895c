"""Work that outlasts its credentials, in a store that refuses them once they have expired."""

import re
import subprocess
import threading
import time

import pyarrow.parquet as pq
import pytest

from harness import faults, isolation, tables
from harness.clouds import vended
from harness.gateway import Gateway
from harness.web import Reply, fetch

SOURCES = [
    "ec2",
    "gce",
    "vended",
    "vended-unannounced",
    "azure-vm",
    "azure-workload",
    "vended-azure",
]
ON_AZURE = pytest.param("azure-vm", marks=pytest.mark.slow)


@pytest.fixture
def site_on(cloud, guarded, scheme, new_site, new_proxy):
    """Makes a catalog, and a host whose credentials come from `source`."""

    def vended_sas():
        sas = guarded.store.sas("data", seconds=cloud.lifetime)
        ends = int(time.time() + cloud.lifetime) * 1000
        return {"adls.sas-token.lake": sas, "adls.sas-token-expires-at-ms.lake": str(ends)}

    def make(source):
        is_vended, on_azure = source.startswith("vended"), scheme == "abfss"
        machine = "azure-vm" if on_azure else "ec2"
        catalog, host = new_site(cloud.environment(machine if is_vended else source))
        if is_vended:

            def vend(reply):
                config = vended_sas() if on_azure else vended(cloud.issue(), source == "vended")
                reply["storage-credentials"] = [{"prefix": catalog.root, "config": config}]

            host.vendor = new_proxy(catalog.uri)
            host.vendor.on("GET", "/tables/", faults.edit_json(vend), times=None)
            host.configure({"uri": host.vendor.url})
            host.env |= {**isolation.ADDRESSES, "AWS_EC2_METADATA_DISABLED": "true"}
        return catalog, host

    return make


def expire_at(cloud, guarded, method, pattern, skip=0):
    """Ends all credentials, ahead of their time, just before such a request is judged."""

    def expire():
        for each in cloud.issued:
            each.expires = 0

    return guarded.on(method, pattern, faults.before(expire), skip=skip)


def proof_of(request):
    """What stays the same in all requests with the same credentials."""
    return request.query.get("sig") or request.headers.get("Authorization", "").split("/")[0]


def expiry_refusals(guarded):
    signed = [each for each in guarded.requests if proof_of(each)]
    return [each for each in signed if each.status in (400, 401, 403)]


@pytest.mark.sanitize
@pytest.mark.parametrize("source", ["ec2", "vended", ON_AZURE])
def test_keys_that_end_during_an_upload_or_a_gc(cloud, guarded, site_on, tmp_path, source):
    catalog, host = site_on(source)
    table = tables.create_orders(catalog, "shop.orders", [1])
    pq.write_table(tables.orders([2]), tmp_path / "2.parquet")
    expire_at(cloud, guarded, "PUT", r"\.parquet")
    host.run("ingest", "shop.orders", tmp_path / "2.parquet")
    assert [row["id"] for row in tables.rows(table)] == [1, 2]
    assert expiry_refusals(guarded)[0].method == "PUT"

    orphan = f"{table.location()}/data/orphan.parquet"
    catalog.storage.write(orphan, b"orphan")
    guarded.requests.clear()
    expire_at(cloud, guarded, "GET", "[?&]prefix=")
    assert orphan in [each["path"] for each in host.json("gc", "shop.orders")["orphans"]]
    assert "prefix=" in expiry_refusals(guarded)[0].target


@pytest.mark.sanitize
@pytest.mark.parametrize("source", ["ec2", "vended", ON_AZURE])
def test_keys_that_end_between_the_parts_of_an_upload(cloud, guarded, site_on, large, source):
    catalog, host = site_on(source)
    table = tables.create_orders(catalog, "shop.orders")
    part, finish = "partNumber=|comp=block&", r"\?uploadId=|comp=blocklist"
    expire_at(cloud, guarded, "PUT", part, skip=1)
    expire_at(cloud, guarded, "PUT|POST", finish)
    host.run("ingest", "shop.orders", large)
    (file,) = catalog.storage.files(f"{table.location()}/data")
    assert catalog.storage.read(file) == large.read_bytes()
    for pattern in (part, finish):
        assert any(each.matches(".*", pattern) for each in expiry_refusals(guarded))
    assert [each.status in (200, 201) for each in guarded.seen("PUT", part)].count(True) == 3


def test_a_failed_renewal_does_not_pass_for_a_missing_file(cloud, guarded, site_on):
    catalog, host = site_on("vended")
    tables.create_orders(catalog, "shop.orders", [1])
    host.vendor.on("GET", "/tables/", Reply.error(404, "gone", "NoSuchTableException"), skip=1)
    host.vendor.rules.reverse()
    expire_at(cloud, guarded, "GET", "metadata.json")
    traced = host.run("head", "shop.orders", "--verbose").stderr
    assert "looking for new credentials" in traced
    # Two files are checked side by side, so one or both of those checks try to renew.
    answers = [each.status for each in host.vendor.seen("GET", "/tables/")]
    assert answers in ([200, 404, 200], [200, 404, 404, 200], [200, 404, 200, 200])


def assert_renewed_throughout(cloud, guarded, source):
    used = {proof for proof in map(proof_of, guarded.requests) if "SharedKey" not in proof}
    assert len(used) >= 10
    stale = {"Authorization": f"Bearer {cloud.issued[0].token}"}
    assert fetch("GET", f"{guarded.endpoint}/data/warm-up", headers=stale).status == 401
    refused = len(expiry_refusals(guarded)) - 1
    print(f"{source}: {len(guarded.requests)} requests, {len(used)} keys, {refused} refused")


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_a_minute_of_streaming_on_keys_of_five_seconds(cloud, guarded, site_on, tmp_path, source):
    cloud.lifetime = 5
    catalog, host = site_on(source)
    table = tables.create_orders(catalog, "shop.orders")
    child = host.spawn("ingest", "shop.orders", "--writer", "w", stdin=subprocess.PIPE)
    ends, count = time.monotonic() + 60, 0
    while time.monotonic() < ends:
        pq.write_table(tables.orders([count]), path := tmp_path / f"{count}.parquet")
        child.process.stdin.write(f"{count}\t{path}\n".encode())
        child.process.stdin.flush()
        count += 1
        time.sleep(0.5)
    child.process.stdin.close()
    assert child.process.wait() == 0, child.output()
    assert [line.split("\t")[0] for line in child.output().splitlines()] == ["committed"] * count
    assert [row["id"] for row in tables.rows(table)] == list(range(count))
    assert_renewed_throughout(cloud, guarded, source)


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_a_minute_of_scanning_on_keys_of_five_seconds(cloud, guarded, site_on, source):
    cloud.lifetime = 5
    catalog, host = site_on(source)
    table = tables.create_orders(catalog, "shop.orders")
    with table.update_spec() as spec:
        spec.add_identity("id")
    table.append(tables.orders(range(60)))
    # The gateway asks the catalog nothing meanwhile, so no lookup brings it new keys.
    gateway = Gateway(host, {"recheck-ms": 60000})
    clickhouse = host.clickhouse(config=gateway.collection, profile=False)
    one_at_a_time = threading.Lock()

    def crawl(request, serve):
        reply = serve(request)
        with one_at_a_time:
            time.sleep(1)
        return reply

    guarded.on("GET", r"\.parquet", crawl, times=None)
    began = time.monotonic()
    rows = "iceberg(icefence, url = iceberg_url('shop.orders'))"
    # ClickHouse would hide a refusal by asking again.
    settings = "max_threads = 2, s3_max_single_read_retries = 1"
    assert clickhouse.value(f"SELECT sum(total) FROM {rows} SETTINGS {settings}") == 17700
    assert time.monotonic() - began >= 60
    metrics = gateway.request("/metrics")[1].decode()
    assert re.findall(r"^\w+(?:failed_fetches|refusals)_total (\d+)", metrics, re.M) == ["0", "0"]
    assert_renewed_throughout(cloud, guarded, source)
