"""One follower of many tables, with the catalog 30 ms away and the store 50 ms away."""

import contextlib
import dataclasses
import io
import os
import random
import resource
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq

from common import Cell, Report, Timing, options, workspace
from distance import at_distance
from harness.catalog import Catalog
from harness.host import Host
from harness.listening import ListeningClickHouse
from harness.process import Child, wait_until
from harness.storage import S3Storage
from harness.tables import ORDERS, orders
from harness.web import fetch

CATALOG_MS, STORE_MS = 30, 50
DESCRIPTORS = 1024
LAYOUTS = {"together": 1000, "apart": 256}  # the tables of one namespace job, or with a job each


class Lake:
    """Tables t0, t1 and so on, each of one-row files. Their writer is close to them."""

    def __init__(self, writer: Host, catalog: Catalog, count: int) -> None:
        self.writer, self.catalog, self.namespace = writer, catalog, catalog.new_namespace()
        self.rows = [0] * count
        self._file = io.BytesIO()
        pq.write_table(orders([1]), self._file)
        self._folders = [
            catalog.client.create_table(self.name(n), ORDERS).location() for n in range(count)
        ]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.commit, range(count)))

    def name(self, number: int) -> str:
        return f"{self.namespace}.t{number}"

    def commit(self, number: int) -> float:
        """Adds a row, and returns the time just before its commit began."""
        path = f"{self._folders[number]}/data/{self.rows[number]}.parquet"
        self.catalog.storage.write(path, self._file.getvalue())
        began = time.monotonic()
        self.writer.run("register", self.name(number), path)
        self.rows[number] += 1
        return began


@contextlib.contextmanager
def descriptor_counts(process: Child) -> Iterator[list[int]]:
    counts: list[int] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            counts.append(len(os.listdir(f"/proc/{process.pid}/fd")))

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield counts
    finally:
        done.set()
        sampler.join()


def requests_so_far(catalog: Catalog, engine: ListeningClickHouse) -> tuple[float, int]:
    lines = fetch("GET", f"{catalog.uri}/metrics").ok().body.decode().splitlines()
    counters = (line for line in lines if line.startswith("icefence_catalog_requests_total"))
    queries = engine.value("SELECT value FROM system.events WHERE event = 'Query'")
    return sum(float(line.rpartition(" ")[2]) for line in counters), int(queries)


def measure(
    host: Host, engine: ListeningClickHouse, lake: Lake, database: str, tables: int, quick: bool
) -> dict[str, Cell]:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

    def visible_ms(number: int) -> float:
        """Until the start of a query that counts the new row."""
        swap = f"{database}.t{number} reads snapshot"
        swaps = follower.output().count(swap)
        began = lake.commit(number)
        wait_until(lambda: follower.output().count(swap) > swaps, "the swap")
        asked = time.monotonic()
        assert (
            engine.session().value(f"SELECT count() FROM {database}.t{number}") == lake.rows[number]
        )
        return (asked - began) * 1000

    began = time.monotonic()
    follower = host.spawn("follow", preexec_fn=limit)
    with contextlib.closing(follower), descriptor_counts(follower) as descriptors:
        wait_until(lambda: follower.output().count(" reads snapshot") >= tables, "all tables", 900)
        first_s = time.monotonic() - began
        time.sleep(1 if quick else 5)
        began, before = time.monotonic(), requests_so_far(lake.catalog, engine)
        time.sleep(2 if quick else tables / 60)
        after, idle_s = requests_so_far(lake.catalog, engine), time.monotonic() - began
        with ThreadPoolExecutor(32) as pool:
            waits = []
            for number in random.Random(0).sample(range(tables), 5 if quick else 50):
                waits.append(pool.submit(visible_ms, number))
                time.sleep(0.25)
        timing = Timing([wait.result() for wait in waits])
        problems = [line for line in follower.output().splitlines() if "reads snapshot" not in line]
        assert not problems, problems[:3]
    return {
        "tables": tables,
        "first attach s": first_s,
        "idle catalog requests/s": (after[0] - before[0]) / idle_s,
        "idle ClickHouse queries/s": (after[1] - before[1]) / idle_s,
        "visible p50 ms": timing.p50,
        "slowest ms": max(timing.samples),
        "peak descriptors": max(descriptors),
    }


def distant(stack: contextlib.ExitStack, folder: Path, near: Catalog) -> Catalog:
    assert isinstance(near.storage, S3Storage)
    endpoint = at_distance(stack, folder, near.storage.endpoint, STORE_MS)
    return dataclasses.replace(
        near,
        uri=at_distance(stack, folder, near.uri, CATALOG_MS),
        storage=dataclasses.replace(near.storage, endpoint=endpoint),
    )


def jobs_of(layout: str, lake: Lake) -> list[dict[str, str]]:
    """Their targets are in a database named after the layout."""
    if layout == "together":
        return [{"namespace": lake.namespace, "database": layout}]
    return [{"table": lake.name(n), "target": f"{layout}.t{n}"} for n in range(len(lake.rows))]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    chosen = parser.parse_args()
    report = Report("many_tables", chosen.quick)
    for layout in chosen.only:
        with workspace() as (folder, peers), contextlib.ExitStack() as stack:
            near = peers.catalog("icefence-s3")
            far = distant(stack, folder, near)
            writer = stack.enter_context(Host(folder / "writer", near.settings()))
            lake = Lake(writer, near, 30 if chosen.quick else LAYOUTS[layout])
            engine = writer.listening_clickhouse(s3=far.storage)
            host = stack.enter_context(Host(folder / layout, far.settings()))
            host.configure({"url": engine.url}, "clickhouse.default")
            jobs = jobs_of(layout, lake)
            for number, job in enumerate(jobs):
                host.configure({"type": "attach", **job}, f"job.j{number}")
            cells = measure(host, engine, lake, layout, len(lake.rows), chosen.quick)
            report.row("One follower, four commits a second", {"jobs": len(jobs), **cells})


if __name__ == "__main__":
    main()
