"""A silent catalog or table delays only the calls that name it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import faults
from harness.process import wait_until

pytestmark = pytest.mark.sanitize


class Silence:
    """Holds requests back until it ends."""

    def __init__(self):
        self.ended = threading.Event()

    def __call__(self, request, serve):
        self.ended.wait(120)
        return serve(request)


@pytest.fixture
def silence():
    yield (silence := Silence())
    silence.ended.set()


@pytest.fixture
def other(scripted, reader, table, new_proxy):
    """A second catalog, with the same tables."""
    proxy = new_proxy(scripted.url)
    reader.configure({**scripted.settings(), "uri": proxy.url}, "catalog.other")
    return proxy


def test_silent_tables_do_not_time_out_the_rest_of_a_block(scripted, reader, table, silence):
    """They answer only once the last name has been asked for."""
    scripted.on("GET", "/tables/silent", silence, times=None)
    scripted.on("GET", "/tables/orders", faults.after(silence.ended.set))
    reader.configure({"timeout-ms": 16_000})
    names = [[f"shop.silent{n}"] for n in range(20)]
    *rest, last = reader.worker("iceberg_head_or_error").block([*names, ["shop.orders"]])
    assert (last["error"], last["snapshot_id"]) == ("", 1)
    assert all("no such table" in answer["error"] for answer in rest)


def test_a_silent_catalog_does_not_time_out_anothers_rows(scripted, reader, other, silence):
    other.on("GET", "", silence, times=None)
    scripted.on("GET", "/tables/orders", faults.after(silence.ended.set))
    reader.configure({"timeout-ms": 60_000}, "icefence")
    names = [[f"other:shop.t{n}"] for n in range(300)]
    answers = reader.worker("iceberg_head_or_error").block([*names, ["shop.orders"]])
    assert (answers[-1]["error"], answers[-1]["snapshot_id"]) == ("", 1)


def test_a_busy_catalog_is_waited_for(reader, other):
    reader.configure({"sql.max-workers": 1, "timeout-ms": 120_000}, "catalog.other")
    other.on("GET", "/tables/", faults.delay(0.05), times=None)
    workers = [reader.worker() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda worker: worker("other:shop.orders")["snapshot_id"], workers)
        assert list(answers) == [1] * 4


def test_a_silent_catalog_cannot_fill_clickhouses_pool(reader, other, silence):
    """Its 12 calls answer only after the other catalog's query has."""
    reader.configure({"timeout-ms": 9000}, "catalog.other")
    engine = reader.listening_clickhouse()
    other.on("GET", "/tables/", silence, times=None)

    def ask(name):
        return engine.session().value(f"SELECT iceberg_head_or_error('{name}').error")

    with ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(ask, "other:shop.orders") for _ in range(20)]
        wait_until(lambda: sum(call.done() for call in calls) >= 8, "the refusals")
        assert ask("shop.orders") == ""
        assert len(other.seen("GET", "/tables/")) == 12
        silence.ended.set()
    errors = sorted(call.result() for call in calls)
    assert errors[:12] == [""] * 12
    assert all("12 other calls are still waiting on catalog 'other'" in e for e in errors[12:])
