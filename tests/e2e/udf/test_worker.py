"""The pipe protocol of icefence-udf."""

import random
import threading

import pytest

from harness import faults, install
from harness.worker import WorkerFailed

pytestmark = pytest.mark.sanitize


@pytest.fixture
def names(scripted):
    """Four tables, each with its index plus one as its head."""
    for number in range(1, 5):
        scripted.publish(f"shop.t{number}", scripted.new_table().append(number))
    return [f"shop.t{number}" for number in range(1, 5)]


def test_1000_blocks_of_mixed_size_get_one_answer_per_row_in_order(reader, names):
    chance = random.Random(1)
    worker = reader.worker()
    for size in [0, 20_000, *chance.choices([0, 1, 1, 2, 3, 17], k=998)]:
        picks = chance.choices(range(4), k=size)
        answers = worker.block([[names[pick]] for pick in picks])
        assert [answer["snapshot_id"] - 1 for answer in answers] == picks
    worker.close()
    assert (worker.output(), worker.process.returncode) == ("", 0)


def test_equal_names_are_resolved_once_and_different_ones_together(scripted, reader, names):
    all_have_arrived = threading.Barrier(len(names), timeout=60)
    scripted.on("GET", "/tables/", faults.before(all_have_arrived.wait), times=None)
    reader.configure({"timeout-ms": 60_000})
    answers = reader.worker().block([[name] for name in names * 10])
    assert [answer["snapshot_id"] for answer in answers] == [1, 2, 3, 4] * 10
    assert len(scripted.seen("GET", "/tables/")) == len(names)


def test_a_block_that_arrives_byte_by_byte(reader, table):
    worker = reader.worker()
    expected = worker.raw_answer("shop.orders")
    for byte in worker.encode([["shop.orders"]]):
        worker.send(bytes([byte]))
    assert worker.read(len(expected)) == expected


def test_one_bad_row_fails_the_block_before_any_answer(reader, names):
    worker = reader.worker()
    worker.send(worker.encode([[names[0]], ["shop.nope"]]))
    with pytest.raises(WorkerFailed, match=r"\A.*shop\.nope.*\n\Z") as failure:
        worker.read(1)
    assert failure.value.status == 1


@pytest.mark.parametrize(
    "garbage",
    [b"many\n", b"-1\n", b"9" * 30 + b"\n", b"1\n" + b"\xff" * 9 + b"\x01", b"2\n\x03a.b", b"1"],
)
def test_a_broken_block_ends_the_worker_with_one_line(reader, table, garbage):
    worker = reader.worker()
    worker.send(garbage)
    worker.close()
    assert (worker.process.returncode, len(worker.output().splitlines())) == (1, 1)


def test_the_command_line_prints_what_sql_gets(reader, table):
    sql = reader.worker("iceberg_safe_attach")("shop.orders")
    assert sql.startswith("SELECT ")
    assert reader.run("attach", "shop.orders").stdout == f"{sql}\n"
    assert sql in reader.json("attach", "shop.orders").values()
    assert reader.worker()("shop.orders").keys() <= reader.json("head", "shop.orders").keys()


def test_memory_stays_flat_while_the_table_changes(scripted, reader, table):
    if b"__asan_init" in install.binary("icefence-udf").read_bytes():
        pytest.skip("ASan holds freed memory back")
    worker = reader.worker()
    sizes = []
    for snapshot_id in range(2, 302):
        table.metadata["snapshots"].clear()
        table.metadata["snapshot-log"].clear()
        del table.metadata["metadata-log"][:-10]
        scripted.publish("shop.orders", table.append(snapshot_id))
        assert [worker("shop.orders")["snapshot_id"] for _ in range(3)] == [snapshot_id] * 3
        sizes.append(worker.memory_kib())
    assert sizes[-1] - sizes[50] < 512
    assert sizes[-1] < 20 * 1024
