"""Writers that compete for one table, with the catalog and the store at a distance.

Every case ends by reading the table with PyIceberg, which must find each acknowledged batch once.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyiceberg.exceptions import CommitFailedException

from common import Cell, Report, Timing, options, workspace
from distance import at_distance
from harness import tables
from harness.catalog import Catalog
from harness.commits import Target, parquet
from harness.host import Host
from harness.spark import Spark, SparkError
from harness.storage import S3Storage

FEW_METADATA_FILES = {"write.metadata.delete-after-commit.enabled": "true"}
BATCHES_PER_SECOND = 10
WORKERS = 16
OTHERS_COMMITS = 20


class Site:
    """A catalog and its store, `delay_ms` away from every host that is made here."""

    def __init__(
        self, stack: contextlib.ExitStack, folder: Path, near: Catalog, delay_ms: int
    ) -> None:
        assert isinstance(near.storage, S3Storage)
        self.near, self.delay_ms, self.stack = near, delay_ms, stack
        self.folder = folder / f"{near.kind}-{delay_ms}"
        endpoint = at_distance(stack, self.folder, near.storage.endpoint, delay_ms)
        self.far = dataclasses.replace(
            near,
            uri=at_distance(stack, self.folder, near.uri, delay_ms),
            storage=dataclasses.replace(near.storage, endpoint=endpoint),
        )
        self.rows = itertools.count()  # each batch is one row with an id of its own
        self.general: dict[str, object] = {}  # for the [icefence] section of each host
        self._serial = itertools.count()

    def new_host(self) -> Host:
        folder = self.folder / f"host-{next(self._serial)}"
        host = self.stack.enter_context(Host(folder, self.far.settings()))
        host.configure(self.general, "icefence")
        return host

    def new_table(self) -> Target:
        return Target(self.near, f"{self.near.new_namespace()}.orders").create(**FEW_METADATA_FILES)

    def cells(self) -> dict[str, Cell]:
        return {"catalog": self.near.kind, "away ms": self.delay_ms}


def check_once(target: Target, acknowledged: Iterable[int]) -> None:
    found, expected = sorted(target.ids()), sorted(acknowledged)
    if found != expected:
        raise RuntimeError(f"{len(expected)} batches were acknowledged; {len(found)} rows differ")


class Stream:
    """`icefence ingest` on a host of its own. Each batch is timed from when it was due."""

    def __init__(self, site: Site, target: Target, per_second: float) -> None:
        self.site, self.host, self.per_second = site, site.new_host(), per_second
        arguments = ("ingest", target.name, "--writer", self.host.folder.name, "--json")
        self.child = self.host.spawn(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.sent: list[int] = []
        self.waits = Timing()
        self.snapshots: set[int] = set()
        self._start, self._over = time.monotonic(), threading.Event()
        self._threads = [threading.Thread(target=work) for work in (self._feed, self._collect)]
        for thread in self._threads:
            thread.start()

    def _age(self, number: int) -> float:
        return time.monotonic() - self._start - number / self.per_second

    def _feed(self) -> None:
        assert self.child.process.stdin
        with contextlib.suppress(BrokenPipeError), self.child.process.stdin as pipe:
            while not self._over.wait(max(0, -self._age(len(self.sent)))):
                row = next(self.site.rows)
                file = self.host.folder / f"{row}.parquet"
                file.write_bytes(parquet(tables.orders([row])))
                self.sent.append(row)
                pipe.write(f"{len(self.sent)}\t{file}\n".encode())
                pipe.flush()

    def _collect(self) -> None:
        assert self.child.process.stdout
        for number, line in enumerate(self.child.process.stdout):
            if (answer := json.loads(line))["status"] == "committed":
                self.waits.samples.append(self._age(number) * 1000)
                self.snapshots.add(answer["snapshot_id"])

    def stop(self) -> None:
        self._over.set()

    def finish(self) -> list[int]:
        """The batches that it has acknowledged."""
        self.stop()
        for thread in self._threads:
            thread.join()
        if self.child.process.wait() != 0:
            print(f"status {self.child.process.returncode}:", self.child.output(), file=sys.stderr)
        return self.sent[: len(self.waits.samples)]


def streams(report: Report, site: Site, chosen: argparse.Namespace) -> None:
    for count in chosen.streams:
        target = site.new_table()
        running = [Stream(site, target, BATCHES_PER_SECOND) for _ in range(count)]
        time.sleep(chosen.seconds)
        for each in running:
            each.stop()
        check_once(target, [row for each in running for row in each.finish()])
        commits = [len(each.snapshots) for each in running]
        waits = Timing([wait for each in running for wait in each.waits.samples])
        cells: dict[str, Cell] = {
            "streams": count,
            "failed": sum(each.child.process.returncode != 0 for each in running),
            "commits": sum(commits),
            "least of an even share": min(commits) * count / sum(commits),
            "wait p50 ms": waits.p50,
            "longest wait ms": waits.percentile(100),
            "load": os.getloadavg()[0],
        }
        report.row("Streams on separate hosts", site.cells() | cells)


def beside_stream(
    report: Report, site: Site, name: str, open_table: Callable[[Target], Callable[[int], object]]
) -> None:
    """`open_table` gives a function that commits one row. It runs once before the stream starts."""
    target = site.new_table()
    commit, landed, timing = open_table(target), [next(site.rows)], Timing()
    commit(landed[0])
    stream = Stream(site, target, 5 * BATCHES_PER_SECOND)
    stream.child.wait_for(lambda: len(stream.snapshots) > 1, "the stream commits")
    for _ in range(OTHERS_COMMITS):
        row = next(site.rows)
        with contextlib.suppress(CommitFailedException):
            timing.measure(lambda: commit(row))  # noqa: B023
            landed.append(row)
    check_once(target, landed + stream.finish())
    cells: dict[str, Cell] = {
        "writer": name,
        f"landed of {OTHERS_COMMITS}": len(landed) - 1,
        "p50 ms": timing.p50 if timing.samples else None,
        "stream's commits": len(stream.snapshots),
        "its wait p50 ms": stream.waits.p50,
        "load": os.getloadavg()[0],
    }
    report.row("Beside a full-rate stream, with default retries", site.cells() | cells)


def pyiceberg(report: Report, site: Site, _: argparse.Namespace) -> None:
    def open_table(target: Target) -> Callable[[int], object]:
        return lambda row: site.far.client.load_table(target.name).append(tables.orders([row]))

    beside_stream(report, site, "PyIceberg", open_table)


def spark(report: Report, site: Site, _: argparse.Namespace) -> None:
    with Spark(site.far, site.folder) as session:

        def insert(target: Target, row: int) -> None:
            try:
                session.sql(f"INSERT INTO {target.name} (id) VALUES ({row})")
            except SparkError as failure:
                if "CommitFailedException" not in str(failure):
                    raise
                raise CommitFailedException from failure

        beside_stream(report, site, "Spark", lambda target: lambda row: insert(target, row))


def workers(report: Report, site: Site, chosen: argparse.Namespace) -> None:
    """Each worker commits its next batch as soon as it has the answer to the last."""
    target, host = site.new_table(), site.new_host()
    trace = host.folder / "trace.log"
    host.configure({"trace-file": trace}, "icefence")
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    rows = [next(site.rows) for _ in range(WORKERS * (3 if chosen.quick else 20))]
    files, timing = {row: target.stage([row]) for row in rows}, Timing()

    def work(own: list[int]) -> None:
        worker = host.worker("iceberg_commit")
        for row in own:
            timing.measure(lambda: worker(target.name, files[row], f"row {row}"))  # noqa: B023

    start = time.monotonic()
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(work, [rows[number::WORKERS] for number in range(WORKERS)]))
    seconds = time.monotonic() - start
    check_once(target, rows)
    cells: dict[str, Cell] = {
        "batches": len(rows),
        "commits": len(target.snapshots()),
        "conflicts per batch": trace.read_text().count("sending: a conflict") / len(rows),
        "batches/s": len(rows) / seconds,
        "wait p50 ms": timing.p50,
        "longest wait ms": timing.percentile(100),
        "load": os.getloadavg()[0],
    }
    report.row(f"{WORKERS} SQL workers on one host", site.cells() | cells)


CASES = {case.__name__: case for case in (streams, pyiceberg, spark, workers)}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--catalog", default="icefence-s3", help="or java-s3")
    parser.add_argument("--delays", nargs="+", type=int, default=[30, 50], help="in milliseconds")
    parser.add_argument("--streams", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--seconds", type=float, help="of the streams: 120, or 15 with --quick")
    chosen = parser.parse_args()
    logging.getLogger("pyiceberg").setLevel(logging.ERROR)  # it warns of each retry
    chosen.seconds = chosen.seconds or (15 if chosen.quick else 120)
    report = Report("contention", chosen.quick)
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        near = peers.catalog(chosen.catalog)
        sites = [Site(stack, folder, near, delay_ms) for delay_ms in chosen.delays]
        for case, site in itertools.product(chosen.only, sites):
            CASES[case](report, site, chosen)


if __name__ == "__main__":
    main()
