"""Workers have the host's gateway run their calls, and do without it when they must."""

import signal

import pyarrow as pa
import pytest

from harness import tables
from harness.gateway import Gateway
from harness.web import Reply, Server
from harness.worker import WorkerFailed

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]


def manifests_read(log):
    return sum(" read " in line and "-m0.avro" in line for line in log.read_text().splitlines())


@pytest.fixture
def trace(host):
    """What the workers themselves do."""
    host.configure({"trace-file": (path := host.folder / "trace")}, "icefence")
    path.touch()
    return path


def test_a_refusal_loses_no_cache(catalog, host, proxy, name, trace):
    tables.create_orders(catalog, name, [1], [2])
    expected = host.run("attach", name, "--filter", "id = 2").stdout.strip()
    gateway = Gateway(host)
    first = host.worker("iceberg_scan")
    assert first(name, "id = 2") == expected
    with pytest.raises(WorkerFailed, match=rf"\Aicefence: {name}: .*'idd'.*\n\Z"):
        first(name, "idd = 2")
    assert host.worker("iceberg_scan")(name, "id = 2") == expected
    assert [request.status for request in proxy.seen("GET", "/tables/")[-2:]] == [304, 304]
    assert manifests_read(trace) == 0

    assert host.worker("iceberg_scan")(name, "id = 2" + " " * 20_000) == expected
    assert manifests_read(trace) == 2, "a call that fits no URL runs in the worker"
    gateway.child.send_signal(signal.SIGSTOP)
    assert host.worker("iceberg_scan")(name, "id = 2") == expected
    gateway.child.kill()
    assert host.worker("iceberg_scan")(name, "id = 2") == expected


def test_a_gateway_with_older_settings_runs_no_call(scripted, reader, table):
    Gateway(reader)
    worker = reader.worker("iceberg_safe_attach")
    assert worker("shop.orders").startswith("SELECT")
    reader.configure({"sql.tables": "other.*"})
    with pytest.raises(WorkerFailed, match="SQL may not name"):
        worker("shop.orders")


def test_only_the_real_gateway_is_believed_and_it_runs_no_write(reader, table, cleanup):
    gateway = Gateway(reader)
    gateway.close()
    listener = cleanup.enter_context(Server(lambda _: Reply(200, b"\x08SELECT 1" + bytes(32))))
    reader.configure({"listen": f"127.0.0.1:{listener.port}"}, "gateway")
    assert "iceberg" in reader.worker("iceberg_safe_attach")("shop.orders"), "it lacks the key"
    (probe,) = listener.requests
    listener.close()
    gateway.url = listener.url
    gateway.start()
    assert gateway.request(f"{probe.target}&function=iceberg_history&a0=shop.orders")[0] == 200
    assert gateway.request(f"{probe.target}&function=iceberg_commit&a0=shop.orders") == (204, b"")


def test_a_large_table_keeps_only_the_statistics_that_a_filter_needs(catalog, host, name, trace):
    """With those of all its 100 columns, 10 KiB a file, its manifests would not fit the cache."""
    rows = pa.table({"part": range(40), **{f"c{n}": range(n, n + 40) for n in range(99)}})
    table = catalog.client.create_table(name, rows.schema)
    table.update_spec().add_identity("part").commit()
    table.append(rows)
    expected = host.run("attach", name, "--filter", "c7 = 9").stdout.strip()
    assert expected.count(".parquet") == 1
    host.configure({"manifest-cache-size": "128KiB"}, "icefence")
    worker = host.worker("iceberg_scan")
    assert [worker(name, "c7 = 9") for _ in range(3)] == [expected] * 3
    assert manifests_read(trace) == 1
    assert worker(name, "c8 = 9").count(".parquet") == 1
