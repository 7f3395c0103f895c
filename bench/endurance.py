"""An hour of one commit a second, at a distance, beside readers, expiry and kills.

Three writers take turns: a stream and a SQL worker that run throughout, and a stream that is killed
about twice a minute and sends its open batch again. It fails unless memory and descriptors stay
flat, no read is stale, and every acknowledged batch is in the table once.
"""

import contextlib
import itertools
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import Cell, Report, options, workspace
from contention import Site, Stream, check_once
from harness.gateway import Gateway
from harness.process import Child

WRITERS = 3
KEPT_SNAPSHOTS = 200
# Small enough to fill early, so that any later growth is a leak.
CACHES = {"table-cache-size": "4MiB", "manifest-cache-size": "4MiB"}
GATEWAY_CACHES = {"metadata-cache-size": "4MiB", "cache-memory-size": "4MiB"}


class Run:
    def __init__(self, site: Site) -> None:
        site.general |= {**CACHES, "timeout-ms": 30_000}  # speed is not measured here
        self.site, self.target, self.host = site, site.new_table(), site.new_host()
        self.host.configure({"staging-prefix": self.target.inbox}, f"table.{self.target.name}")
        self.over, self.luck = threading.Event(), random.Random(0)
        self.acknowledged: list[int] = []
        self.kills = self.reads = 0
        self.stream = Stream(site, self.target, 1 / WRITERS)
        self.writer = self.host.worker("iceberg_commit")
        self.head = self.host.worker("iceberg_head")
        self.planner = self.host.worker("iceberg_safe_attach")
        # On a host of its own, or it would plan for the workers.
        self.gateway = Gateway(site.new_host(), GATEWAY_CACHES)
        self.engine = self.host.clickhouse(s3=site.far.storage)
        self.victim: Child | None = None
        self.watched = {
            "catalog": site.near.child,
            "gateway": self.gateway.child,
            "stream": self.stream.child,
            "iceberg_commit": self.writer,
            "iceberg_head": self.head,
            "iceberg_safe_attach": self.planner,
        }
        self.samples: dict[str, list[tuple[int, int]]] = {name: [] for name in self.watched}

    def every(self, seconds: float, chore: Callable[[], object]) -> None:
        start = time.monotonic()
        try:
            for number in itertools.count(1):
                if self.over.wait(max(0, start + number * seconds - time.monotonic())):
                    return
                chore()
        finally:
            self.over.set()

    def commit_from_sql(self) -> None:
        row = next(self.site.rows)
        self.writer(self.target.name, self.target.stage([row]), f"writer=sql,batch={row}")
        self.acknowledged.append(row)

    def commit_and_perhaps_die(self) -> None:
        row = next(self.site.rows)
        line = f"{row}\t{self.target.local([row], self.host.folder)}\n".encode()
        doomed = self.luck.random() < 0.1
        while True:
            arguments = ("ingest", self.target.name, "--writer", "victim", "--epoch", self.kills)
            self.victim = self.victim or self.host.spawn(
                *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
            pipes = self.victim.process
            assert pipes.stdin
            assert pipes.stdout
            pipes.stdin.write(line)
            if not doomed:
                break
            time.sleep(self.luck.uniform(0, 10 * self.site.delay_ms / 1000))
            self.victim.kill()
            self.victim, self.kills, doomed = None, self.kills + 1, False
            self.host.run("recover", status=None)
        if b"committed" not in pipes.stdout.readline():
            raise RuntimeError(self.victim.output())
        self.acknowledged.append(row)

    def least_rows(self) -> int:
        return len(self.acknowledged) + len(self.stream.waits.samples)

    def read_head(self) -> None:
        least = self.least_rows()
        if (self.head(self.target.name)["total_records"] or 0) < least:
            raise RuntimeError(f"a head lacks some of {least} acknowledged batches")
        self.reads += 1

    def read_rows(self) -> None:
        name, gateway = self.target.name, self.gateway
        self.check_rows(self.least_rows(), f"eval(iceberg_safe_attach('{name}'))")
        least, keys = self.least_rows(), f"'{gateway.access_key}', '{gateway.secret_key}'"
        self.check_rows(least, f"icebergS3('{gateway.table_url(name)}', {keys})")

    def check_rows(self, least: int, source: str) -> None:
        ((rows, distinct),) = self.engine.rows(f"SELECT count(), uniqExact(id) FROM {source}")
        if not least <= rows == distinct:
            raise RuntimeError(f"{least} batches were read as {rows} rows with {distinct} ids")
        self.reads += 1

    def expire(self) -> None:
        arguments = ("--older-than", "0s", "--retain-last", KEPT_SNAPSHOTS)
        if self.luck.random() > 0.2:
            self.host.run("expire", self.target.name, *arguments)
            return
        child = self.host.spawn("expire", self.target.name, *arguments)
        time.sleep(self.luck.uniform(0, 20 * self.site.delay_ms / 1000))
        child.kill()

    def sample(self) -> None:
        for name, child in self.watched.items():
            descriptors = len(list(Path(f"/proc/{child.pid}/fd").iterdir()))
            self.samples[name].append((child.memory_kib(), descriptors))

    def go(self, seconds: float) -> None:
        chores: list[tuple[float, Callable[[], object]]] = [
            (WRITERS, self.commit_from_sql),
            (WRITERS, self.commit_and_perhaps_die),
            (0.5, self.read_head),
            (2, lambda: self.planner(self.target.name)),
            (2, lambda: self.gateway.table_url(self.target.name)),
            (seconds / 12, self.read_rows),
            (20, self.expire),
            (seconds / 360, self.sample),
        ]
        with ThreadPoolExecutor(len(chores)) as pool:
            running = []
            for chore in chores:
                time.sleep(1)  # which also puts the writers a second apart
                running.append(pool.submit(self.every, *chore))
            self.over.wait(seconds)
            self.over.set()
        self.acknowledged += self.stream.finish()
        for each in running:
            each.result()
        if self.stream.child.process.returncode != 0:
            raise RuntimeError(self.stream.child.output())


def quarters(values: list[int]) -> tuple[float, float]:
    """The medians of the second quarter and of the last."""
    size = len(values) // 4
    return statistics.median(values[size : 2 * size]), statistics.median(values[-size:])


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--delay", type=int, default=30, help="in milliseconds")
    chosen = parser.parse_args()
    report, seconds = Report("endurance", chosen.quick), 60 if chosen.quick else 3600
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        run = Run(Site(stack, folder, peers.catalog("icefence-s3"), chosen.delay))
        run.go(seconds)
        run.host.run("recover")
        check_once(run.target, run.acknowledged)
        cells: dict[str, Cell] = {
            "seconds": seconds,
            "batches, each there once": len(run.acknowledged),
            "commits": run.target.snapshots()[-1].sequence_number,
            "kills": run.kills,
            "reads": run.reads,
            "load": os.getloadavg()[2],
        }
        report.row("One commit a second", run.site.cells() | cells)
    growing = []
    for name, samples in run.samples.items():
        memory, descriptors = (quarters(list(column)) for column in zip(*samples, strict=True))
        cells = {"process": name, "MiB": memory[0] / 1024, "MiB later": memory[1] / 1024}
        cells |= {"descriptors": int(descriptors[0]), "descriptors later": int(descriptors[1])}
        report.row("Medians of the second quarter and the last", cells)
        if memory[1] > 1.2 * memory[0] + 2048 or descriptors[1] > descriptors[0] + 4:
            growing.append(name)
    if growing and not chosen.quick:
        sys.exit(f"\nFAILED: memory or descriptors grew in {', '.join(growing)}")
    print("\nPASSED")


if __name__ == "__main__":
    main()
