"""R4: an older state or a fork is refused, by every process of a host, and nothing legal is."""

import fcntl
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import faults, tables
from harness.web import Reply

pytestmark = pytest.mark.sanitize


@pytest.fixture
def serve(scripted, reader):
    """Publishes a state. A warm worker and a new process must then give the same verdict."""
    worker = reader.worker("iceberg_head_or_error")

    def verdict(state):
        scripted.publish("shop.orders", state)
        error = worker("shop.orders")["error"]
        assert reader.run("head", "shop.orders", status=None).returncode == bool(error)
        return error

    return verdict


def assert_fenced(error):
    assert "shop.orders" in error
    assert "icefence fence" in error, "the remedy"


def test_a_lower_sequence_number(scripted, serve):
    table = scripted.new_table()
    old, new = table.append(1), table.append(2)
    assert not serve(new)
    assert_fenced(serve(old))
    assert not serve(new), "a refusal does not move the mark"


@pytest.mark.parametrize("version", [1, 2])
def test_a_superseded_location_with_the_same_sequence_number(scripted, serve, version):
    table = scripted.new_table(version)
    old, new = table.append(1), table.save()
    assert not serve(new)
    assert_fenced(serve(old))


@pytest.mark.parametrize("commits_on_the_fork", [1, 3])
def test_a_fork(serve, table, commits_on_the_fork):
    twin = table.fork()
    assert not serve(table.append(2))
    for snapshot_id in range(commits_on_the_fork):
        forked = twin.append(100 + snapshot_id)
    assert_fenced(serve(forked))


def test_a_dropped_table_that_returns(scripted, serve):
    dropped, created = scripted.new_table(), scripted.new_table()
    last_state = dropped.append(1)
    assert not serve(last_state)
    assert not serve(created.save())
    assert_fenced(serve(last_state))
    assert not serve(dropped.append(2)), "with a newer state it was renamed back"


def test_what_only_looks_old_is_accepted(serve, table):
    assert not serve(table.append(2))

    table.set_ref("main", 1)
    assert not serve(table.save()), "a rollback"

    table.metadata["snapshots"].pop()
    table.metadata["snapshot-log"].clear()
    assert not serve(table.save()), "the newest snapshot expired"

    table.metadata["last-updated-ms"] -= 86_400_000
    assert not serve(table.save()), "the writer's clock is behind"
    assert not serve(table.save(f"{table.location}/metadata/00000-a.metadata.json")), "a low name"

    table.save()
    table.save()
    table.metadata["metadata-log"].clear()
    assert not serve(table.save()), "a gap in the log"


def test_a_reply_overtaken_by_a_newer_one_is_not_accused(scripted, reader, table):
    def commit_and_let_another_process_see_it():
        scripted.publish("shop.orders", table.append(2))
        assert reader.json("head", "shop.orders")["snapshot_id"] == 2

    older = scripted.tables["shop", "orders"]
    scripted.on("GET", "/tables/", faults.after(commit_and_let_another_process_see_it))
    assert reader.json("head", "shop.orders")["snapshot_id"] in (1, 2)

    scripted.publish("shop.orders", older)
    assert_fenced(reader.refusal("head", "shop.orders"))


def test_a_304_for_a_state_that_the_host_has_left_is_refused(scripted, reader, table):
    older = scripted.tables["shop", "orders"]
    worker = reader.worker("iceberg_head_or_error")
    assert worker("shop.orders")["snapshot_id"] == 1
    scripted.publish("shop.orders", table.append(2))
    reader.run("head", "shop.orders")
    scripted.publish("shop.orders", older)
    assert_fenced(worker("shop.orders")["error"])


def test_fence_shows_the_mark_and_resets_it_for_a_restore(reader, serve, scripted, table):
    restored = scripted.tables["shop", "orders"]
    assert not serve(table.append(2))
    assert table.metadata_location in reader.run("fence", "shop.orders").stdout
    assert table.metadata["table-uuid"] in reader.json("fence", "shop.orders").values()
    assert_fenced(serve(restored))
    reader.run("fence", "shop.orders", "--reset")
    assert not serve(restored)


def test_a_damaged_mark_is_refused_until_it_is_reset(reader, table):
    reader.run("head", "shop.orders")
    for path in reader.state_dir.rglob("*"):
        if path.is_file() and path.stat().st_size:
            path.write_bytes(b"\xff" * path.stat().st_size)
    assert_fenced(reader.refusal("head", "shop.orders"))
    reader.run("fence", "shop.orders", "--reset")
    assert reader.json("head", "shop.orders")["snapshot_id"] == 1


def test_a_real_catalog_behind_a_stale_cache_is_refused(catalog, host, proxy, name):
    table = tables.create_orders(catalog, name, [1])
    stale = Reply.of(catalog.load(name))
    table.append(tables.orders([2]))
    host.run("head", name)
    proxy.on("GET", "/tables/", stale, times=None)
    assert "icefence fence" in host.worker("iceberg_head_or_error")(name)["error"]


def test_16_workers_beside_a_busy_writer_raise_no_false_alarm(catalog, host, name):
    properties = {"write.metadata.previous-versions-max": "2"}
    table = tables.create_orders(catalog, name, [0], properties=properties)
    host.configure({"timeout-ms": 120_000})
    done = threading.Event()

    def read(worker):
        seen = [worker(name)["sequence_number"]]
        while not done.wait(0.01):
            seen.append(worker(name)["sequence_number"])
        return [*seen, worker(name)["sequence_number"]]

    with ThreadPoolExecutor(16) as pool:
        readers = [pool.submit(read, host.worker()) for _ in range(16)]
        try:
            for order in range(1, 11):
                table.append(tables.orders([order]))
                table.transaction().set_properties(step=order).commit_transaction()
        finally:
            done.set()
    for seen in (each.result() for each in readers):
        assert seen == sorted(seen)
        assert seen[-1] == 11


def test_a_process_paused_in_its_storage_check_holds_up_nobody(scripted, reader, s3_table, store):
    store.on("GET", "metadata.json", check := faults.Hold())
    reader.configure({"timeout-ms": 120_000})
    paused = reader.spawn("head", "shop.orders")
    check.wait()
    paused.send_signal(signal.SIGSTOP)
    older = scripted.tables["shop", "orders"]
    assert reader.json("head", "shop.orders")["snapshot_id"] == 1
    scripted.publish("shop.orders", s3_table.append(2))
    assert reader.json("head", "shop.orders")["snapshot_id"] == 2

    check.deliver()
    paused.send_signal(signal.SIGCONT)
    assert paused.process.wait() == 0
    scripted.publish("shop.orders", older)
    assert_fenced(reader.refusal("head", "shop.orders"))


def test_a_lock_that_is_never_released_holds_up_nobody(scripted, reader, table):
    reader.run("head", "shop.orders")
    (lock,) = reader.state_dir.glob("marks/*.lock")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        scripted.publish("shop.orders", table.append(2))
        reader.run("head", "shop.orders")
    assert reader.json("fence", "shop.orders")["last_sequence_number"] == 2
    assert not list(reader.state_dir.glob("drafts/*"))
