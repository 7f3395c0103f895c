"""W6 and the journal: replays, epochs, kills and recovery."""

import signal

import pytest

from harness import faults
from harness.commits import COMMIT
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]
both = pytest.mark.catalogs("icefence", "java")
each_kind = pytest.mark.parametrize("batch", ['it\'s "b" 42', "writer=a,batch=8"])


def numbered(number, writer="a", epoch=0):
    return ["--writer", writer, "--batch-id", number, "--epoch", epoch]


@both
@each_kind
def test_a_replay_after_a_kill_adds_nothing(target, host, proxy, new_host, batch):
    command = ["register", target.name, target.stage([1]), "--batch-id", batch, "--own"]
    proxy.on(*COMMIT, held := faults.Hold(then=faults.silence))
    child = host.spawn(*command)
    held.deliver().ok()
    child.kill()

    result = new_host(target.catalog.settings()).json(*command)
    (snapshot,) = target.snapshots()
    assert (result["status"], result["snapshot_id"]) == ("already_committed", snapshot.snapshot_id)
    assert [each["status"] for each in host.json("recover")] == ["committed"]

    other = target.stage([2])
    assert "other files" in host.refusal(*command[:2], other, *command[3:])
    assert target.exists(other)
    target.check([1])


@each_kind
def test_two_attempts_at_once(target, host, proxy, tmp_path, batch):
    """Uploads, which no check of file names could tell apart."""
    local = target.local([1], tmp_path)
    command = ["ingest", target.name, local, "--batch-id", batch]
    proxy.on(*COMMIT, held := faults.Hold())
    child = host.spawn(*command)
    held.wait()
    assert host.json(*command)["status"] == "committed"
    assert held.deliver().status == 409
    assert child.process.wait() == 0
    assert "already_committed" in child.output()
    target.check([1])


@both
def test_numbers_are_kept_per_writer_and_branch_and_for_ever(target, host):
    def send(file, *options, table=target.name):
        return host.json("register", table, file, *options)["status"]

    five, eight, nine = (target.stage([number]) for number in (5, 8, 9))
    for file, number in [(five, 5), (eight, 8), (nine, 9)]:
        assert send(file, *numbered(number)) == "committed"
    target.rival([10])
    assert "other files" in host.refusal("register", target.name, nine, *numbered(8))
    target.expire(*(each.snapshot_id for each in target.snapshots()[:-1]))

    for file, number in [(five, 5), (eight, 8), (nine, 9)]:
        assert send(file, *numbered(number)) == "already_committed"
    assert "gone past batch 6" in host.refusal(
        "register", target.name, target.stage([6]), *numbered(6)
    )
    assert send(target.stage([11]), *numbered(8, "b")) == "committed"
    assert send(target.stage([12]), *numbered(8), table=f"{target.name}@side") == "committed"
    assert target.ids() == [5, 8, 9, 10, 11]


@both
@pytest.mark.parametrize("takeover", ["a new batch", "a replay", "an idle stream"])
def test_a_writer_that_was_taken_over_is_refused_for_good(target, host, proxy, takeover):
    first, stale = target.stage([1]), target.stage([2])
    host.run("register", target.name, first, *numbered(1, epoch=3))
    proxy.on(*COMMIT, held := faults.Hold())
    zombie = host.spawn("register", target.name, stale, *numbered(2, epoch=3), "--own")
    held.wait()
    zombie.send_signal(signal.SIGSTOP)

    if takeover == "a new batch":
        host.run("register", target.name, target.stage([3]), *numbered(2, epoch=4))
    elif takeover == "a replay":
        host.run("register", target.name, first, *numbered(1, epoch=4))
    else:
        host.run("ingest", target.name, "--writer", "a", "--epoch", 4)
    assert held.deliver().status == 409
    zombie.send_signal(signal.SIGCONT)

    assert zombie.process.wait() == 1
    assert "epoch 4 has taken over" in zombie.output()
    assert "taken over" in host.refusal("register", target.name, stale, *numbered(9, epoch=3))
    assert target.exists(stale)
    target.check([1, 3] if takeover == "a new batch" else [1])


@pytest.mark.catalogs("icefence-s3")
def test_a_writer_killed_before_its_commit(target, host, new_proxy, tmp_path):
    target.rival([1])
    head = host.json("head", target.name)
    store = new_proxy(target.catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    store.on("PUT", "snap-", held := faults.Hold(then=faults.silence))
    child = host.spawn("ingest", target.name, target.local([2], tmp_path))
    held.deliver().ok()
    child.wait_for(lambda: [each.status for each in store.seen("PUT")].count(200) == 2, "uploads")
    assert [each["status"] for each in host.json("recover")] == ["running"]
    child.kill()

    assert host.json("head", target.name) == head
    host.run("register", target.name, target.stage([3]))
    assert len(target.orphans()) == 3
    assert host.json("recover", "another.table") == []
    assert [each["status"] for each in host.json("recover", target.name)] == ["removed"]
    target.check([1, 3])


@both
@pytest.mark.parametrize("meanwhile", ["nothing", "a rival", "a tidy-up"])
def test_recovery_of_a_request_that_may_be_on_its_way(target, host, proxy, meanwhile):
    proxy.on(*COMMIT, late := faults.Hold(then=faults.silence))
    child = host.spawn("register", target.name, file := target.stage([1]), "--own")
    late.wait()
    child.kill()

    if meanwhile == "a tidy-up":
        target.catalog.storage.delete(file)
        assert "cannot be sent again" in host.run("recover", status=3).stdout
        assert target.snapshots() == []
        return
    if meanwhile == "a rival":
        target.rival([2])
    (found,) = host.json("recover")
    assert found["status"] == ("removed" if meanwhile == "a rival" else "committed")
    late.deliver()
    assert target.exists(file)
    target.check([2] if meanwhile == "a rival" else [1])


def replace_table(target):
    """As a REPLACE TABLE does that began before the second commit, and so has its number."""
    first, second = target.snapshots()
    snapshot = first.model_dump() | {"snapshot-id": 7, "sequence-number": 2}
    snapshot["timestamp-ms"] = second.timestamp_ms
    main = {"ref-name": "main", "type": "branch", "snapshot-id": 7}
    updates = [
        {"action": "remove-snapshot-ref", "ref-name": "main"},
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "set-snapshot-ref", **main},
    ]
    target.catalog.commit(target.name, updates).ok()


@both
def test_recovery_after_a_replacement_that_reused_the_sequence_number(target, host, proxy):
    target.rival([1])
    proxy.on(*COMMIT, late := faults.Hold(then=faults.silence))
    child = host.spawn("register", target.name, target.stage([2]))
    late.deliver().ok()
    child.kill()
    replace_table(target)
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    target.check([1])


def test_a_replacement_between_a_commit_and_its_lost_answer(target, host, proxy):
    def lose_the_answer(request, serve):
        serve(request).ok()
        replace_table(target)
        return Reply.error(503)

    target.rival([1])
    proxy.on(*COMMIT, lose_the_answer)
    host.run("register", target.name, target.stage([2]))
    target.check([1])


def test_recovery_deletes_nothing_while_the_catalog_is_down(target, host, proxy):
    proxy.on(*COMMIT, late := faults.Hold(then=faults.silence))
    child = host.spawn("register", target.name, target.stage([1]))
    late.deliver().ok()
    child.kill()
    host.configure({"commit.retry.total-timeout-ms": 0, "timeout-ms": 300})
    proxy.on("GET", "", Reply.error(503), times=None)
    host.run("recover", status=3)
    target.check([1])
