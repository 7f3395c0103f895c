import json
import os
import pty
import signal
import subprocess

import pytest

from harness import faults
from harness.commits import COMMIT, Target
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]


def answers(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def feed(child, *lines):
    child.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
    child.process.stdin.flush()


@pytest.mark.catalogs("icefence", "java-s3", "seaweedfs")
def test_local_files_are_copied_into_the_table(target, host, tmp_path):
    files = [target.local([1, 2], tmp_path), os.path.relpath(target.local([3], tmp_path))]
    assert host.json("ingest", target.name, *files, "--batch-id", "b")["added_records"] == 3
    renamed = tmp_path / "renamed"
    os.rename(files[0], renamed)
    again = host.json("ingest", target.name, files[1], renamed, "--batch-id", "b")
    assert again["status"] == "already_committed"
    assert all(file.startswith(target.folder) for file in target.reachable())
    target.check([1, 2, 3])


def test_what_arrives_during_a_commit_goes_into_the_next(target, host, proxy, tmp_path):
    proxy.on(*COMMIT, held := faults.Hold())
    child = host.spawn("ingest", target.name, "--json", stdin=subprocess.PIPE)
    feed(child, target.local([0], tmp_path))
    held.wait()
    feed(child, *(f"b{n}\t{target.local([n], tmp_path)}" for n in range(1, 20)), target.stage([20]))
    held.deliver()
    child.process.stdin.close()
    assert child.process.wait() == 0

    first, second = (each.snapshot_id for each in target.snapshots())
    assert [each["snapshot_id"] for each in answers(child.output())] == [first] + [second] * 20
    target.check(range(21))


def test_a_bad_batch_does_not_hold_up_the_others(target, host, tmp_path):
    one, two, three, four = (target.local([number], tmp_path) for number in range(1, 5))
    (bad := tmp_path / "bad.parquet").write_text("id\n")
    staged = target.stage([5])
    lines = [f"\ufeffa\t{one}", "", f"b\t{two}\t{bad}", f" {three} ", f"a\t{one}", f"a\t{four}"]
    lines += [staged, staged, f"c\t{four}\t{staged}"]
    done = host.run("ingest", target.name, "--json", stdin="\r\n".join(lines), status=1)

    found = {each["line"]: each.get("error", each["status"]) for each in answers(done.stdout)}
    expected = {1: "committed", 3: "bad.parquet", 4: "committed", 5: "already_committed"}
    expected |= {6: "other files", 7: "committed", 8: "already in the table", 9: "not both"}
    assert found.keys() == expected.keys()
    assert all(expected[line] in found[line] for line in found), found
    assert "4 of 8 batches failed" in done.stderr
    target.check([1, 3, 5])


def test_a_writers_stream_stops_at_a_bad_batch_and_can_be_replayed(target, host, tmp_path):
    lines = [f"{number}\t{target.local([number], tmp_path)}\n" for number in range(4)]
    broken = [*lines[:2], "2\t/no/such.parquet\n", lines[3]]
    done = host.run("ingest", target.name, "--writer", "w", stdin="".join(broken), status=1)
    assert "line 3" in done.stderr.splitlines()[-1]
    target.check([0, 1])

    done = host.run("ingest", target.name, "--writer", "w", stdin="".join(lines))
    statuses = [line.split("\t")[0] for line in done.stdout.splitlines()]
    assert statuses == ["already_committed"] * 2 + ["committed"] * 2
    target.check(range(4))


def test_a_stream_creates_its_table_and_outlasts_an_outage(
    catalog, namespace, host, proxy, tmp_path
):
    target = Target(catalog, f"{namespace}.orders")
    options = ["--create", "--writer", "w", "--epoch", 1]
    child = host.spawn("ingest", target.name, *options, stdin=subprocess.PIPE)
    feed(child, f"1\t{target.local([1], tmp_path)}")
    child.wait_for(lambda: "committed" in child.output(), "the first answer")
    outage = proxy.on(".*", "", Reply.error(503), times=8)
    feed(child, f"2\t{target.local([2], tmp_path)}")
    child.wait_for(lambda: child.output().count("committed") == 2, "the second answer")
    assert outage.hits == 8

    child.send_signal(signal.SIGTERM)
    assert child.process.wait() == 1
    assert "lines after 2 were not taken" in child.output()
    target.table = catalog.client.load_table(target.name)
    target.check([1, 2])


def test_a_line_past_the_limit_is_refused(target, host):
    done = host.run("ingest", target.name, stdin="x" * (2**20 + 1), status=1)
    assert "over the limit" in done.stderr


def test_a_terminal_shows_progress(target, host, proxy, tmp_path):
    ours, theirs = pty.openpty()
    proxy.on("GET", "/tables/", faults.delay(0.6))
    child = host.spawn("ingest", target.name, target.local([1], tmp_path), stderr=theirs)
    assert child.process.wait() == 0
    os.close(theirs)
    assert b"reading footers: 1 of 1" in os.read(ours, 4096)
    os.close(ours)
