"""The catalog server and the gateway, each against clients that would exhaust its listener."""

import contextlib
import http.client
import os
import resource
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pytest

from harness.gateway import Gateway
from harness.process import Child, wait_until
from harness.tables import ORDERS, create_orders
from harness.web import fetch

MIB = 1 << 20


@dataclass
class Listener:
    child: Child
    url: str

    @property
    def address(self):
        return "127.0.0.1", urlsplit(self.url).port

    def is_healthy(self):
        with contextlib.suppress(ConnectionError):
            return fetch("GET", f"{self.url}/health").status == 200

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stall(self, cleanup, target, headers=""):
        """A client that stops reading after the status line."""
        link = cleanup.enter_context(socket.socket())
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        link.settimeout(60)
        link.connect(self.address)
        link.sendall(f"GET {target} HTTP/1.1\r\nHost: h\r\n{headers}\r\n".encode())
        assert link.recv(12) == b"HTTP/1.1 200"
        return link


@pytest.fixture(params=["catalog", "gateway"])
def listener(request, new_server, new_host, scripted):
    """It takes 8 connections."""
    if request.param == "catalog":
        catalog = new_server("--max-connections", 8).catalog
        return Listener(catalog.child, catalog.uri)
    gateway = Gateway(new_host(scripted.settings()), {"max-connections": 8})
    return Listener(gateway.child, gateway.url)


def test_kept_alive_connections_do_not_lock_out_the_health_check(listener, cleanup):
    for _ in range(24):
        link = http.client.HTTPConnection(*listener.address, timeout=60)
        cleanup.callback(link.close)
        link.request("GET", "/health")
        assert link.getresponse().read()
    assert listener.is_healthy()


def test_it_rests_while_descriptors_are_out_and_serves_afterwards(listener, cleanup):
    usual = resource.prlimit(listener.child.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(listener.child.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    link = cleanup.enter_context(socket.create_connection(listener.address, timeout=60))
    link.sendall(b"GET /health HTTP/1.1\r\nHost: h\r\n\r\n")
    before = listener.cpu_seconds()
    time.sleep(0.6)
    assert listener.cpu_seconds() - before < 0.1
    resource.prlimit(listener.child.pid, resource.RLIMIT_NOFILE, usual)
    assert link.recv(12) == b"HTTP/1.1 200"


def was_cut(link):
    return link.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != 1  # not ESTABLISHED


def test_slow_readers_of_the_catalog_keep_no_more_than_64_mib_alive(new_server, cleanup):
    """Each holds a version of 12 MiB that the cache has let go of."""
    api = new_server("--cache-mib", 1, mebibytes=2048)
    catalog = Listener(api.catalog.child, api.catalog.uri)
    table = api.new_table(properties={"k": "v" * 12 * MIB})
    links = [catalog.stall(cleanup, f"/v1/{table.path}") for _ in range(8)]
    wait_until(lambda: sum(map(was_cut, links)) == 3, "the oldest are cut")
    assert [was_cut(link) for link in links] == [True] * 3 + [False] * 5


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("megabytes", [12, 20], ids=["sent from memory", "streamed"])
def test_slow_readers_of_the_gateway_stay_within_its_cache(catalog, host, name, cleanup, megabytes):
    table = create_orders(catalog, name, properties={"write.parquet.compression-codec": "snappy"})
    rows = [{"id": n, "region": os.urandom(MIB // 200).hex()} for n in range(100 * megabytes)]
    table.append(pa.Table.from_pylist(rows, ORDERS))
    (task,) = table.scan().plan_files()
    gateway = Gateway(host, {"cache-memory-size": "4MiB", "cache-disk-size": 0})
    target = urlsplit(gateway.table_url(name)).path + task.file.file_path.split("/", 3)[3]
    key = f"Authorization: Bearer {gateway.secret_key}\r\n"
    for _ in range(8):
        Listener(gateway.child, gateway.url).stall(cleanup, target, key)
    assert len(gateway.request(target)[1]) > megabytes * MIB * 0.95
    metrics = gateway.request("/metrics")[1].decode()
    held = int(metrics.split("\nicefence_cache_memory_bytes ")[1].split()[0])
    assert held <= 4 * MIB + 8 * 256 * 1024, "the cap, and the one block that each request needs"
