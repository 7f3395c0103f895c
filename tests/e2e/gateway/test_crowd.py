"""Many clients at once, beside a writer, on caches too small for them. scripts/races runs this."""

import io
import json
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.gateway import Gateway
from harness.tables import ORDERS, create_orders, orders

pytestmark = pytest.mark.sanitize


def test_concurrent_clients_each_get_their_own_bytes(site, name, new_host):
    small = {"cache-memory-size": "4MiB", "cache-disk-size": "2MiB", "metadata-cache-size": "1MiB"}
    gateway = Gateway(new_host(site.catalog.settings()), {**small, "recheck-ms": 20})
    table = create_orders(site.catalog, name)
    for n in range(4):
        rows = [{"id": n, "region": os.urandom(1000).hex(), "total": k} for k in range(1200)]
        table.append(pa.Table.from_pylist(rows, ORDERS))
    paths = [task.file.file_path for task in table.scan().plan_files()]
    stored = {path: table.io.new_input(path).open().read() for path in paths}
    tables = f"/v1/default/namespaces/{name.split('.')[0]}/tables"

    def get(target, **headers):
        key = {"Authorization": f"Bearer {gateway.secret_key}"}
        status, body = gateway.request(target, headers=key | headers)
        assert status in (200, 206), body
        return body

    def read(seed):
        pick = random.Random(seed)
        query = f"query-id={seed // 4}&query-start-ms={start_ms}"
        url = json.loads(get(f"/_icefence/v1/url?table={name}&{query}"))["url"]
        path = pick.choice(paths)
        target = urlsplit(url).path + path.split("/", 3)[3]
        first = pick.randrange(len(stored[path]) // 2)
        last = first + pick.randrange(len(stored[path]) // 3)
        assert get(target, Range=f"bytes={first}-{last}") == stored[path][first : last + 1]
        whole, wanted = (pq.read_table(io.BytesIO(each)) for each in (get(target), stored[path]))
        assert whole.equals(wanted)
        get(pick.choice([tables, f"{tables}/orders", "/v1/default/namespaces", "/metrics"]))
        assert gateway.request(target, headers={})[0] == 403
        return url

    start_ms = int(time.time() * 1000)
    with ThreadPoolExecutor(13) as pool:
        writer = pool.submit(lambda: [table.append(orders([n])) for n in range(5)])
        urls = list(pool.map(read, range(96)))
        writer.result()
    assert all(url == urls[seed // 4 * 4] for seed, url in enumerate(urls))
    held = re.search(rb"(?m)^icefence_cache_disk_bytes (\d+)", get("/metrics"))
    assert 0 < int(held[1]) <= 2 << 20
    gateway.child.process.terminate()
    assert gateway.child.process.wait(60) == 0
