"""Many tables and jobs in one follower: none waits for another, and all share a few descriptors."""

import resource
import threading
import time

import pytest

from harness import faults
from harness.process import free_port
from harness.tables import create_orders, orders
from harness.web import Reply, fetch

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]


def follow_namespace(scene, names, **keys):
    tables = {name: create_orders(scene.catalog, f"{scene.db}.{name}") for name in names}
    scene.job("attach", table=None, target=None, namespace=scene.db, database=scene.db, **keys)
    return tables


def test_a_namespaces_tables_are_polled_together(scene, proxy):
    follow_namespace(scene, "abcd")
    scene.host.configure({"timeout-ms": 60_000})
    all_have_arrived = threading.Barrier(4, timeout=20)
    proxy.on("GET", "/tables/", faults.before(all_have_arrived.wait), times=4)
    assert scene.once().count("reads snapshot") == 4
    assert not all_have_arrived.broken


def test_a_silent_table_and_a_failing_one_hold_up_no_other(scene, proxy):
    tables = follow_namespace(scene, ["failing", "healthy", "silent"], max_backoff_ms=3_600_000)
    scene.host.configure({"timeout-ms": 3_600_000})
    proxy.on("GET", "/tables/silent", silent := faults.Hold())
    failing = proxy.on("GET", "/tables/failing", Reply.error(403), times=None)
    port = free_port()
    follower = scene.host.spawn("follow", "--metrics-listen", f"127.0.0.1:{port}")
    follower.wait_for(lambda: len(proxy.seen("GET", "/tables/healthy")) > 40, "many polls")
    assert len(proxy.seen("GET", "/tables/silent")) == 1
    assert failing.hits < len(proxy.seen("GET", "/tables/healthy")), "it backs off"
    assert "failing: catalog 'default' answered HTTP 403" in follower.output()
    tables["healthy"].append(orders([1]))
    follower.wait_for(lambda: follower.output().count("healthy reads") == 2, "the swap")
    assert scene.ids(f"{scene.db}.healthy") == [1]

    def lag():
        metrics = fetch("GET", f"http://127.0.0.1:{port}/metrics").body.decode()
        return float(metrics.split('lag_seconds{name="orders"} ')[1].split()[0])

    proxy.rules.remove(failing)
    follower.wait_for(lambda: "up to date again" in follower.output(), "the failure ends")
    before = lag()
    assert before > 0.8, "the silent table has been behind since the start, 40 polls ago"
    silent.deliver()
    follower.wait_for(lambda: lag() < before, "the lag falls")
    assert follower.output().count("healthy reads") == 2, "an outdated listing repeats no swap"


def test_idle_polls_keep_to_the_catalogs_rate(scene, proxy):
    follow_namespace(scene, "abc", poll_ms=1)
    job = {"type": "attach", "table": f"{scene.db}.a", "target": f"{scene.db}.x", "poll-ms": 1}
    scene.host.configure(job, "job.single")
    scene.host.configure({"max-polls-per-second": 20})
    scene.once()
    began, before = time.monotonic(), len(proxy.requests)
    follower = scene.host.spawn("follow")
    follower.wait_for(lambda: len(proxy.requests) >= before + 35, "several rounds")
    assert time.monotonic() - began >= 1, "20 a second, after the first rounds"


def test_an_idle_job_looks_at_its_target_once_in_several_polls(scene, proxy):
    table = scene.create([1])
    scene.job("attach", poll_ms=1)
    scene.host.configure({"max-polls-per-second": 10})
    follower = scene.host.spawn("follow")
    follower.wait_for(lambda: "reads snapshot" in follower.output(), "the first swap")
    polls, looks = len(proxy.requests), len(scene.wire.requests)
    follower.wait_for(
        lambda: len(proxy.requests) - polls > len(scene.wire.requests) - looks + 3, "cheap polls"
    )
    table.append(orders([2]))
    follower.wait_for(lambda: follower.output().count("reads snapshot") == 2, "the next swap")
    scene.sql.query(f"DROP TABLE {scene.name}")
    follower.wait_for(lambda: follower.output().count("reads snapshot") == 3, "the repair")
    assert scene.ids() == [1, 2]


def test_jobs_of_a_silent_catalog_leave_descriptors_for_the_others(new_host, scripted, new_proxy):
    """With a connection each, they would need 320."""
    silent = new_proxy(scripted.url)
    silent.on("GET", "/tables/", faults.silence, times=None)
    engine = new_proxy(scripted.url)
    engine.on("POST", "", Reply(), times=None)
    host = new_host({**scripted.settings(), "max-polls-per-second": 0})
    host.configure({"uri": silent.url, "timeout-ms": 3_600_000}, "catalog.silent")
    host.configure({"url": engine.url}, "clickhouse.default")
    job = {"type": "attach", "poll-ms": 20, "max-backoff-ms": 20}
    for n in range(80):
        host.configure({**job, "table": "silent:a.b", "target": f"a.t{n}"}, f"job.j{n}")
    host.configure({**job, "table": "shop.orders", "target": "a.b"}, "job.other")
    follower = host.spawn(
        "follow", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    follower.wait_for(lambda: len(silent.seen("GET", "/tables/")) >= 30, "its share is taken")
    polls = len(scripted.seen("GET", "/tables/"))
    follower.wait_for(lambda: len(scripted.seen("GET", "/tables/")) > polls + 10, "more polls")
    follower.kill()
    assert len(silent.seen("GET", "/tables/")) == 30
    assert all(" other: shop.orders: no such table" in x for x in follower.output().splitlines())
