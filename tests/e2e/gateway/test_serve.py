"""`icefence serve` as a process: its settings, its jobs, its health and its end."""

import signal

import pytest

from harness.gateway import Gateway
from harness.process import free_port
from harness.web import fetch

pytestmark = pytest.mark.sanitize


@pytest.fixture
def machine(new_host, scripted):
    return new_host(scripted.settings())


def test_it_runs_jobs_beside_the_gateway_and_stops_on_a_signal(scripted, machine):
    machine.configure({"url": scripted.url}, "clickhouse.default")
    machine.configure({"type": "attach", "table": "shop.orders", "target": "a.b"}, "job.orders")
    elsewhere = f"127.0.0.1:{free_port()}"
    machine.configure({"metrics-listen": elsewhere}, "follow")
    gateway = Gateway(machine, {"max-connections": 1_000_000})
    gateway.child.wait_for(lambda: " orders: " in gateway.child.output(), "the job reports")
    for url in (gateway.url, f"http://{elsewhere}"):
        assert fetch("GET", f"{url}/health").status == 200
        metrics = fetch("GET", f"{url}/metrics").ok().body.decode()
        assert 'name="orders"' in metrics
        assert "\nicefence_cache_memory_bytes 0\n" in metrics
    key = {"Authorization": f"Bearer {gateway.secret_key}"}
    assert fetch("GET", f"http://{elsewhere}/v1/config", None, key).status == 404
    assert (machine.state_dir / "cache").stat().st_mode & 0o777 == 0o700
    assert "another gateway is using the cache" in machine.refusal("serve", "--no-jobs")
    gateway.child.send_signal(signal.SIGTERM)
    assert gateway.child.process.wait(60) == 0


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("cache-memory-size", "1MiB", "at least 4 MiB"),
        ("fetch-timeout-ms", 0, "at least 1"),
        ("recheck-ms", 60_001, "at most 60000"),
        ("max-connections", 1_000_001, "from 1 to 1000000"),
    ],
)
def test_a_bad_setting_is_named(machine, key, value, words):
    Gateway(machine).close()
    machine.configure({key: value}, "gateway")
    message = machine.refusal("serve")
    assert key in message
    assert words in message
