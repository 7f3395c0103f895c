"""W8: the writers of one host share commits and pass one that is paused, and streams leave room."""

import json
import signal
import subprocess

import pytest

from harness import faults
from harness.commits import COMMIT, LOAD
from harness.process import wait_until
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


class Line:
    """Writers that wait behind a leader, whose first load is held back until `release`."""

    def __init__(self, target, host, proxy):
        self.target, self.host = target, host
        proxy.on(*LOAD, held := faults.Hold())
        self.leader = self.spawn(target.stage([0]), "--batch-id", "leader")
        held.wait()
        self.release = held.deliver

    def spawn(self, *arguments):
        return self.host.spawn("register", self.target.name, *arguments, "--json")

    def offers(self):
        return [each for each in self.host.state_dir.glob("turns/*") if each.suffix]

    def join(self, *batches):
        """Each batch is a file and its options. Returns once all have been offered."""
        (ticket,) = self.host.state_dir.glob("turns/*")

        def all_offered():
            ticket.touch()  # as the held leader would, however slowly the others start
            return len(self.offers()) == len(batches)

        children = []
        for each in batches:
            children.append(self.spawn(*each))
            ticket.touch()
        wait_until(all_offered, "the offers")
        return children


def result(child, status=0):
    assert child.process.wait() == status, child.output()
    return json.loads(child.output()) if status == 0 else child.output()


@pytest.mark.sanitize
def test_waiting_writers_share_a_commit_and_each_gets_its_own_result(target, host, proxy):
    files = [target.stage(ids) for ids in ([1], [2, 3], [4])]
    bad = f"{target.inbox}/bad.parquet"
    target.catalog.storage.write(bad, b"PAR1")
    line = Line(target, host, proxy)
    free, numbered, refused = line.join(
        [files[0], "--batch-id", 'it\'s "é"'],
        [files[1], "--writer", "w", "--batch-id", 5, "--epoch", 2],
        [bad, "--batch-id", "bad"],
    )
    line.release()

    results = [result(each) for each in (line.leader, free, numbered)]
    assert bad in result(refused, status=1)
    (snapshot,) = target.snapshots()
    assert {(each["status"], each["snapshot_id"]) for each in results} == {
        ("committed", snapshot.snapshot_id)
    }
    assert [each["added_records"] for each in results] == [1, 1, 2]
    again = host.json("register", target.name, files[0], "--batch-id", 'it\'s "é"')
    assert again["status"] == "already_committed"
    assert "taken over" in host.refusal(
        "register", target.name, files[2], "--writer=w", "--batch-id=6"
    )
    assert list(host.state_dir.glob("turns/*")) == []
    assert target.ids() == [0, 1, 2, 3]


@pytest.mark.slow
def test_more_writers_than_a_commit_takes(target, host, proxy):
    batches = [[target.stage([row]), "--batch-id", row] for row in range(1, 66)]
    line = Line(target, host, proxy)
    guests = line.join(*batches)
    line.release()
    assert {result(each)["status"] for each in [line.leader, *guests]} == {"committed"}
    assert [each.summary["added-data-files"] for each in target.snapshots()] == ["64", "2"]


def test_a_refused_leader_deletes_no_file_of_another_writer(target, host, proxy):
    host.configure(
        {"staging-prefix": target.inbox, "staging-owned": "true"}, f"table.{target.name}"
    )
    file = target.stage([1])
    line = Line(target, host, proxy)
    (guest,) = line.join([file, "--batch-id", "guest"])
    proxy.on(*COMMIT, Reply.error(403))
    line.release()
    result(line.leader, status=1)
    assert result(guest)["status"] == "committed"
    target.check([1])


@pytest.mark.parametrize("own_commit", ["lands", "is refused"])
def test_a_paused_leader_holds_nobody_up(target, host, proxy, own_commit):
    file = target.stage([1])
    line = Line(target, host, proxy)
    (guest,) = line.join([file, "--batch-id", "guest", "--own"])
    proxy.on(*COMMIT, shared := faults.Hold())
    if own_commit == "is refused":
        proxy.on(*COMMIT, Reply.error(403))
    line.release()
    shared.wait()
    line.leader.send_signal(signal.SIGSTOP)

    if own_commit == "lands":
        assert result(guest)["status"] == "committed"
    else:
        assert "may yet commit the batch" in result(guest, status=3)
    shared.deliver()
    line.leader.send_signal(signal.SIGCONT)
    assert result(line.leader)["status"] == "committed"
    target.check([0, 1])


@pytest.mark.sanitize
def test_a_retry_keeps_its_uploads_and_deletes_the_rest_before_it_loads(
    target, host, proxy, tmp_path
):
    files = [target.local([row], tmp_path) for row in range(128)]
    proxy.on(*COMMIT, faults.before(lambda: target.rival([128])))
    at_loads = []
    proxy.on(*LOAD, faults.before(lambda: at_loads.append(target.orphans())), times=None)
    host.run("ingest", target.name, *files)
    left = at_loads[-1]
    assert len(left) == len(files) + 1  # and their manifest
    assert left <= target.reachable()
    target.check(range(129))


def test_streams_count_each_other_and_leave_room(target, new_host, tmp_path):
    target.set({"commit.room-ms": "200"})
    hosts = [new_host(target.catalog.settings()) for _ in range(2)]
    streams = [host.spawn("ingest", target.name, stdin=subprocess.PIPE) for host in hosts]
    for row, stream in enumerate([*streams, streams[1]]):
        answers = stream.output().count("committed")
        stream.process.stdin.write(f"{target.local([row], tmp_path)}\n".encode())
        stream.process.stdin.flush()
        wait_until(lambda: stream.output().count("committed") > answers, "an answer")  # noqa: B023
    _, second, third = target.snapshots()
    assert third.timestamp_ms - second.timestamp_ms >= 2 * 200
    for stream in streams:
        stream.process.stdin.close()
    target.check([0, 1, 2])


def test_a_caller_in_a_loop_leaves_room_when_the_table_asks_for_it(target, host):
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    worker = host.worker("iceberg_commit")
    calls = [[target.name, target.stage([row]), f"batch {row}"] for row in range(3)]
    worker.block(calls[:1])
    assert list(host.state_dir.glob("pace/*")) == []
    target.set({"commit.room-ms": "400"})
    worker.block(calls[1:])
    _, second, third = target.snapshots()
    assert third.timestamp_ms - second.timestamp_ms >= 400
    target.check([0, 1, 2])
