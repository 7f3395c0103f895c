"""Upkeep while icefence itself is committing."""

import subprocess

import pytest

from harness import faults, tables
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]
IMPATIENT = {"commit.retry.total-timeout-ms": 1500}


def test_a_register_in_flight_on_another_host_keeps_its_file(
    catalog, new_host, new_proxy, new_orders
):
    orders, route = new_orders(), new_proxy(catalog.uri)
    file = orders.plant("data/a.parquet")
    orders.host.run("gc", orders.name)
    route.on("POST", "/tables/", held := faults.Hold())
    new_host({**catalog.settings(), "uri": route.url}).spawn("register", orders.name, file)
    held.wait()
    report = orders.host.json(*orders.gc_now)
    assert (report["due"], report["deleted"]) == (1, 0)
    held.deliver().ok()
    assert orders.ids() == [99]


def test_a_register_after_the_last_look_does_not_land(catalog, new_host, proxy, new_orders):
    orders, writer = new_orders(), new_host(catalog.settings() | IMPATIENT)
    file = orders.plant("data/a.parquet")
    orders.host.run("gc", orders.name)
    refusals = []
    register = faults.after(lambda: refusals.append(writer.refusal("register", orders.name, file)))
    proxy.on("POST", "/tables/", faults.before(lambda: proxy.on("GET", "/tables/", register)))
    assert orders.host.json(*orders.gc_now)["deleted"] == 1
    assert "being deleted" in refusals[0]
    assert orders.ids() == []


def test_the_files_of_an_unsettled_commit_are_kept(host, proxy, new_orders):
    orders = new_orders([1])
    host.configure(IMPATIENT)
    proxy.on("POST", "/tables/", late := faults.Hold(then=faults.reset))
    outage = proxy.on("POST", "/tables/", Reply.error(503), times=None)
    host.run("register", orders.name, orders.plant("data/a.parquet"), status=3)
    proxy.rules.remove(outage)
    assert orders.collect() == set()
    late.deliver().ok()
    assert orders.ids() == [1, 99]


def test_a_batch_id_outlives_expiry_within_its_window(host, new_orders):
    orders = new_orders()
    register = ("register", orders.name, orders.plant("data/a.parquet"), "--batch-id", "b1")
    host.run(*register)
    orders.table.refresh().append(tables.orders([1]))
    assert orders.expire()["kept_for_batch_ids"] == 1
    host.run(*register)
    assert orders.ids() == [1, 99]
    orders.set_properties({"icefence.batch-id.window-ms": "0"})
    assert orders.expire()["snapshots_expired"] == 1


def test_a_new_tag_on_an_expiring_snapshot_holds_it(proxy, rewritten):
    orders, first = rewritten, rewritten.snapshots()[0]
    proxy.on("POST", "/tables/", faults.before(lambda: orders.set_ref("audit", first)))
    assert orders.expire()["snapshots_expired"] == 1
    assert orders.ids("audit") == [1]


@pytest.mark.catalogs("icefence", "java")
def test_a_stream_loses_no_row_to_expire_and_gc(host, new_orders, tmp_path):
    orders = new_orders(
        properties={"commit.manifest.min-count-to-merge": "5", "commit.retry.min-wait-ms": "1"}
    )
    source = orders.plant(f"file://{tmp_path}/batch.parquet").removeprefix("file://")
    host.spawn("expire", orders.name, "--older-than", "0", "--retain-last", 10, "--every", "20ms")
    writer = host.spawn("ingest", orders.name, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for number in range(1, 41):
        writer.process.stdin.write(f"writer=w,batch={number}\t{source}\n".encode())
        writer.process.stdin.flush()
        assert writer.process.stdout.readline()
        if number % 20 == 0:
            host.run("gc", orders.name, "--delete")
    writer.wait_for(lambda: len(orders.snapshots()) == 10, "expiry catches up")
    writer.wait_for(lambda: orders.files() == orders.reachable(), "the dead files are gone")
    assert orders.ids() == [99] * 40
