"""Commits against PyIceberg's add_files, on the same catalog and store; with --ingest, a stream.

Each side has a table of its own with the same history, and keeps its client between commits,
except the command line, which starts a process for each. All of them refuse duplicate files.
"""

import argparse
import itertools
import json
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import Cell, Report, Timing, interleave, options, workspace
from harness import tables
from harness.catalog import Catalog
from harness.clickhouse import ClickHouse
from harness.commits import parquet
from harness.host import Host
from harness.library import Library

PEER = "PyIceberg"
SIDES = (PEER, "library", "command")
ROWS_PER_FILE = 100
BATCHES_PER_SECOND = 100
KEPT_SNAPSHOTS = 1000
READERS = {
    "changes": "iceberg_changes('{table}', {cursor})",
    "attach": "iceberg_safe_attach('{table}')",
}


def file_contents(number: int) -> bytes:
    return parquet(tables.orders(range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)))


class Contest:
    def __init__(self, catalog: Catalog, host: Host, library: Library, file_count: int) -> None:
        self.catalog, self.host, self.library = catalog, host, library
        self.namespace = catalog.new_namespace()
        self.serial = itertools.count()
        self.files = [f"{catalog.root}/inbox/{number}.parquet" for number in range(file_count)]
        for number, file in enumerate(self.files):
            catalog.storage.write(file, file_contents(number))

    def committer(self, side: str, history: int = 0) -> Callable[[list[str]], object]:
        """Makes a table with `history` commits of the last files, and a way to add to it."""
        name = f"{self.namespace}.t{next(self.serial)}"
        table = tables.create_orders(self.catalog, name)
        for file in self.files[len(self.files) - history :]:
            self.library.commit(name, [file])
        if side == PEER:
            return table.refresh().add_files
        if side == "library":
            return lambda files: self.library.commit(name, files)
        return lambda files: self.host.run("register", name, *files)

    def one_file(self, history: int, rounds: int) -> dict[str, Timing]:
        def commits(side: str) -> Callable[[], object]:
            commit, files = self.committer(side, history), iter(self.files)
            return lambda: commit([next(files)])

        return interleave({side: commits(side) for side in SIDES}, rounds)

    def many_files(self, count: int, rounds: int) -> dict[str, Timing]:
        def commits(side: str) -> Callable[[], object]:
            fresh = [self.committer(side) for _ in range(rounds + 1)]
            return lambda: fresh.pop()(self.files[:count])

        return interleave({side: commits(side) for side in SIDES}, rounds)


def compare(report: Report, catalog: Catalog, folder: Path, quick: bool) -> None:
    history, count, rounds = (100, 100, 10) if quick else (1000, 1000, 30)
    with Host(folder, catalog.settings()) as host, Library(host.config) as library:
        contest = Contest(catalog, host, library, history + rounds + 1)
        cases: dict[str, Callable[[], dict[str, Timing]]] = {
            "1 file, new table": lambda: contest.one_file(0, rounds),
            f"1 file, after {history:,} commits": lambda: contest.one_file(history, rounds),
            f"{count:,} files": lambda: contest.many_files(count, 3),
        }
        for case, run in cases.items():
            timings = run()
            cells: dict[str, Cell] = {"catalog": catalog.kind, "commit": case}
            cells |= {f"{side} ms": timings[side].p50 for side in SIDES}
            cells |= {
                f"{side} speed-up": timings[PEER].p50 / timings[side].p50 for side in SIDES[1:]
            }
            report.row("One commit, median", cells)


class Stream:
    """Hands over batches on a fixed schedule, and times each from when it was due."""

    def __init__(self, catalog: Catalog, host: Host, seconds: float, interval_ms: int) -> None:
        self.host = host
        self.name = f"{catalog.new_namespace()}.orders"
        properties = {"write.metadata.delete-after-commit.enabled": "true"}
        self.table = tables.create_orders(catalog, self.name, properties=properties)
        self.files = [
            host.folder / f"{n}.parquet" for n in range(int(seconds * BATCHES_PER_SECOND))
        ]
        for number, file in enumerate(self.files):
            file.write_bytes(file_contents(number))
        arguments = ("--writer", "bench", "--json", "--interval-ms", interval_ms)
        self.ingest = host.spawn(
            "ingest", self.name, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.over = threading.Event()
        self.start = 0.0

    def age_ms(self, number: int) -> float:
        return (time.monotonic() - self.start - number / BATCHES_PER_SECOND) * 1000

    def hand_over(self) -> None:
        assert self.ingest.process.stdin
        with self.ingest.process.stdin as pipe:
            for number, file in enumerate(self.files):
                time.sleep(max(0, -self.age_ms(number) / 1000))
                pipe.write(f"{number}\t{file}\n".encode())
                pipe.flush()

    def collect_answers(self) -> tuple[Timing, int]:
        assert self.ingest.process.stdout
        timing, snapshots = Timing(), set()
        for number, line in enumerate(self.ingest.process.stdout):
            timing.samples.append(self.age_ms(number))
            snapshots.add(json.loads(line)["snapshot_id"])
        if self.ingest.process.wait() != 0:
            self.over.set()
            raise RuntimeError(self.ingest.output())
        return timing, len(snapshots)

    def expire(self) -> None:
        while not self.over.wait(10):
            self.host.run(
                "expire", self.name, "--older-than", "0s", "--retain-last", KEPT_SNAPSHOTS
            )

    def watch(self, engine: ClickHouse, reader: str) -> Timing:
        """Queries without a pause. A writer's batches land in order, so the top id tells all."""
        timing, cursor = Timing(), 0
        while (seen := len(timing.samples)) < len(self.files) and not self.over.is_set():
            source = f"FROM eval({READERS[reader].format(table=self.name, cursor=cursor)})"
            snapshot = "argMax(_iceberg_snapshot_id, id)" if reader == "changes" else "0"
            ((rows, top, newest),) = engine.rows(
                f"SELECT count(), max(id), {snapshot} {source} WHERE id >= {seen * ROWS_PER_FILE}"
            )
            if rows:
                if top + 1 != seen * ROWS_PER_FILE + rows:
                    raise RuntimeError(f"{rows} rows lie between batch {seen} and id {top}")
                timing.samples += map(self.age_ms, range(seen, top // ROWS_PER_FILE + 1))
                cursor = newest
        return timing


def stream(report: Report, catalog: Catalog, folder: Path, chosen: argparse.Namespace) -> None:
    seconds = chosen.seconds or (15 if chosen.quick else 600)
    with Host(folder, catalog.settings()) as host, ThreadPoolExecutor(3) as pool:
        engine = host.clickhouse(s3=catalog.storage if catalog.on_s3 else None)
        run = Stream(catalog, host, seconds, chosen.interval_ms)
        run.start = time.monotonic()
        answers = pool.submit(run.collect_answers)
        chores = [pool.submit(run.hand_over), pool.submit(run.expire)]
        try:
            visible = run.watch(engine, chosen.reader)
            elapsed = time.monotonic() - run.start
        finally:
            run.over.set()
        for chore in chores:
            chore.result()
        committed, commits = answers.result()
        head = host.json("head", run.name)
        if head["total_records"] != len(run.files) * ROWS_PER_FILE:
            raise RuntimeError(f"{len(run.files)} batches left {head['total_records']} rows")
        cells: dict[str, Cell] = {
            "catalog": catalog.kind,
            "reader": chosen.reader,
            "seconds": elapsed,
            "batches/s": len(run.files) / elapsed,
            "commits": commits,
            "snapshots left": len(run.table.refresh().snapshots()),
            "committed p50 ms": committed.p50,
            "committed p99 ms": committed.p99,
            "visible p50 ms": visible.p50,
            "visible p99 ms": visible.p99,
        }
        report.row("A stream, from hand-over", cells)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--catalog", action="append", help="may be repeated, as in java-s3")
    parser.add_argument("--ingest", action="store_true", help="run the stream instead")
    parser.add_argument("--seconds", type=float, help="of the stream: 600, or 15 with --quick")
    parser.add_argument("--interval-ms", type=int, default=100, help="passed to ingest")
    parser.add_argument("--reader", choices=READERS, default="changes", help="how ClickHouse reads")
    chosen = parser.parse_args()
    report = Report("ingest" if chosen.ingest else "commit", chosen.quick)
    few = chosen.quick or chosen.ingest
    with workspace() as (folder, peers):
        for kind in chosen.catalog or (
            ["icefence"] if few else ["icefence", "icefence-s3", "java"]
        ):
            catalog, home = peers.catalog(kind), folder / f"host-{kind}"
            if chosen.ingest:
                stream(report, catalog, home, chosen)
            else:
                compare(report, catalog, home, chosen.quick)


if __name__ == "__main__":
    main()
