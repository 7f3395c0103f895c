"""Bad clients, a failing store, a kill and a damaged cache. None of them changes a row."""

import contextlib
import os
import socket
import time
from urllib.parse import urlsplit

import boto3
import pyarrow as pa
import pytest

from harness.clickhouse import QueryError
from harness.gateway import Gateway
from harness.process import wait_until
from harness.tables import ORDERS, create_orders
from harness.web import Reply

pytestmark = pytest.mark.sanitize


def test_bad_and_slow_clients_delay_nobody(site, name, new_host):
    create_orders(site.catalog, name, [1])
    gateway = Gateway(new_host(site.catalog.settings()))
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            slow = socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port))
            stack.enter_context(slow).sendall(b"GET /health HTTP/1.1\r\nHost: ")
        assert gateway.request("/v1/config", headers={"Long": "x" * 33_000})[0] == 431
        for target in ("/", "/../../etc/passwd", "/a/%00", "/a/%zz", "/v1/../x"):
            assert gateway.request(target)[0] == 403, target
        assert gateway.table_url(name)
        slow.setblocking(False)
        with pytest.raises(BlockingIOError):  # so that answer did not wait for it to be cut off
            slow.recv(1)


def test_a_query_that_was_forgotten_fails(site, name, new_host):
    create_orders(site.catalog, name, [1])
    gateway = Gateway(new_host(site.catalog.settings()), {"metadata-cache-size": "1MiB"})

    def ask(query, start_ms):
        target = f"/_icefence/v1/url?table={name}&query-id={query}&query-start-ms={start_ms}"
        return gateway.request(target)

    start_ms = int(time.time() * 1000)
    held = ask("first", start_ms)
    assert held[0] == 200
    for other in range(1000):
        assert ask(other, start_ms + 3_600_000)[0] == 200
        if (again := ask("first", start_ms)) != held:
            break
    assert b"no longer knows which snapshot" in again[1]


def test_a_signature_is_good_for_15_minutes(site):
    gateway = site.gateway
    keys = {"aws_access_key_id": gateway.access_key, "aws_secret_access_key": gateway.secret_key}
    signer = boto3.client("s3", "us-east-1", endpoint_url=gateway.url, **keys)
    signed = {}
    signer.meta.events.register(
        "before-send.s3.*", lambda request, **_: signed.update(request.headers)
    )
    with pytest.raises(signer.exceptions.ClientError, match="unknown pin"):
        signer.get_object(Bucket="bucket", Key="key")
    for minutes, words in ((14, b"gateway's key"), (16, b"over 15 minutes old")):
        moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - 60 * minutes))
        headers = {**signed, "X-Amz-Date": moment}
        assert words in gateway.request("/bucket/key", headers=headers)[1]


def test_a_name_has_at_most_32_levels(site):
    for levels in (32, 33):
        body = site.gateway.request(f"/v1/default/namespaces?parent={'.'.join('a' * levels)}")[1]
        assert (b"or too many" in body) == (levels == 33)


def test_a_store_that_fails_in_mid_file_a_kill_and_a_damaged_cache(site, name, new_host, new_proxy):
    table = create_orders(site.catalog, name)
    rows = [{"id": n, "region": os.urandom(1000).hex(), "total": 0} for n in range(3000)]
    table.append(pa.Table.from_pylist(rows, ORDERS))
    settings = site.catalog.settings()
    store = new_proxy(settings["s3.endpoint"])
    host = new_host({**settings, "s3.endpoint": store.url})
    gateway = Gateway(host, {"fetch-timeout-ms": 500, "cache-memory-size": "4MiB"})
    engine = host.clickhouse(config=gateway.collection)
    sql = f"SELECT sum(length(region)) FROM iceberg(icefence, url = iceberg_url('{name}'))"

    def cut_past_the_first_block(request, serve):
        """The file's first block and its footer can be read, and nothing between."""
        reply = serve(request)
        span, size = reply.header("Content-Range").split()[1].split("/")
        first = int(span.split("-")[0])
        if first >= int(size) - 2**19:
            return reply
        return Reply(reply.status, reply.body[: max(0, 2**18 - first)], reply.headers)

    cut = store.on("GET", r"\.parquet", cut_past_the_first_block, times=None)
    assert "EOF" in engine.error(sql)  # a range past the read-ahead has begun to go out
    host.configure({"cache-memory-size": None, "fetch-timeout-ms": 3000}, "gateway")
    gateway.restart()
    assert ".parquet" in engine.refusal(sql)
    assert cut.hits > 1
    store.rules.clear()

    def kill(request, serve):
        gateway.restart()
        return serve(request)

    killing = store.on("GET", r"\.parquet", kill)
    with contextlib.suppress(QueryError):
        assert engine.value(sql) == 6_000_000
    assert killing.hits == 1
    wait_until(lambda: not any(each.status is None for each in store.requests), "it has restarted")
    assert engine.value(sql) == 6_000_000

    def blocks():
        return [
            path for path in (host.state_dir / "cache").rglob("*") if path.stat().st_size > 2**17
        ]

    wait_until(lambda: len(blocks()) > 5, "blocks are on disk")
    gateway.child.kill()
    for path in blocks():
        with path.open("r+b") as block:
            block.seek(1000)
            block.write(bytes(1000))
    gateway.start()
    assert engine.value(sql) == 6_000_000
    assert b"\nicefence_cache_damaged_blocks_total 0\n" not in gateway.request("/metrics")[1]
