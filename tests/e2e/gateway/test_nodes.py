"""Two nodes, each with its own gateway, state folder and engine.

Real nodes reach their gateways under one loopback address. These share a machine, so the second
engine is given an HTTP proxy, which takes its requests for that address to its own gateway.
"""

import re

import pytest

from harness import snapshots
from harness.gateway import Gateway
from harness.process import free_port
from harness.tables import create_orders, orders
from harness.web import Server, fetch

pytestmark = pytest.mark.sanitize


def clusters(**members):
    def shard(port):
        return f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"

    each = (f"<{name}>{''.join(map(shard, ports))}</{name}>" for name, ports in members.items())
    return f"<remote_servers>{''.join(each)}</remote_servers>"


def fetched_bytes(gateway):
    metrics = gateway.request("/metrics")[1].decode()
    return int(re.search(r"(?m)^icefence_cache_fetched_bytes_total (\d+)", metrics)[1])


def test_two_nodes_with_a_gateway_each_read_one_snapshot(site, name, new_host, cleanup):
    near = site.gateway
    far = Gateway(new_host(site.catalog.settings()), {"secret-access-key": near.secret_key})

    def forward(request):
        url = request.target.replace(near.url, far.url)
        return fetch(request.method, url, None, dict(request.headers))

    loopback = cleanup.enter_context(Server(forward))
    proxy = f"<proxy><http><uri>{loopback.url}</uri></http></proxy>"
    ports = [free_port(), free_port()]
    config = near.collection + clusters(worker=ports[1:], both=ports)
    first = site.host.listening_clickhouse(config=config, tcp_port=ports[0])
    far.host.listening_clickhouse(config=config + proxy, tcp_port=ports[1])

    def total(cluster):
        source = f"icebergS3Cluster('{cluster}', icefence, url = iceberg_url('{name}'))"
        return first.value(f"SELECT sum(id) FROM {source}")

    table = create_orders(site.catalog, name, [1, 2], [3], [4])
    assert total("worker") == 10
    assert fetched_bytes(near) == 0 < fetched_bytes(far)
    far.restart()  # the worker's caches are warm, and its gateway has forgotten the pin
    assert total("worker") == 10

    # A commit lands after the first node has its URL, and before the second one starts to read.
    def commit_first(request, serve):
        table.append(orders([100]))
        return serve(request)

    table.append(orders([5]))
    race = loopback.on(".*", "", commit_first)
    assert total("worker") == 15
    assert race.hits == 1
    assert total("both") == 115
    files = [task.file for task in table.scan().plan_files()]
    snapshots.delete_first_row(site.catalog, name, max(files, key=lambda file: file.record_count))
    assert total("worker") == total("both") == 114
