"""icefence-catalog against Iceberg's Java reference server and SeaweedFS: commits and loads.

Every server gets the same requests, in alternating rounds, from a client on this machine. A commit
is an append without files. A writer that gets a 409 waits (full jitter, 2 to 100 ms), loads the
table and tries again; its latency includes all that. After each round, the acknowledged commits are
looked for in the table's history. Loads are measured with wrk. bench/head.py times iceberg_head.
"""

import random
import re
import subprocess
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from common import Cell, Report, Timing, options, workspace
from harness import install
from harness.catalog import Catalog
from harness.peers import start_icefence
from harness.plain_commits import SCHEMA, Connection, Head, lineage, new_id
from harness.process import accepts
from harness.web import fetch

OURS = "icefence"
DURABILITY = {
    OURS: "fsync of the metadata file, its folder and SQLite's log",
    "java": "fsync of SQLite's log; the metadata file is not synced",
    "seaweedfs": "no fsync asked for (its default)",
}
SHAPES = [(1, 1), (1, 16), (16, 1), (16, 16)]  # writers, tables
COMMITS_PER_TABLE = {1: 32, 16: 8}  # in a round, so that a history stays near its stated length
MOST_TRIES = 500
SECONDS_PER_SHAPE = 2.5  # after which a server starts no further round


@dataclass
class Server:
    catalog: Catalog
    namespace: str
    lost: int = 0

    def new_table(self, snapshots: int) -> str:
        """Its URL path."""
        name = f"t{uuid.uuid4().hex[:10]}"
        path = self.catalog.table_path(f"{self.namespace}.{name}")
        with Connection(self.catalog.uri) as link:
            made = link.send("POST", path.rpartition("/")[0], {"name": name, "schema": SCHEMA}).ok()
            history = Head.of(made.body).append(*(new_id() for _ in range(snapshots)))
            link.send("POST", path, history).ok()
        return path


@dataclass
class Tally:
    latency: Timing = field(default_factory=Timing)
    seconds: float = 0
    lost: int = 0

    @property
    def rate(self) -> float:
        return len(self.latency.samples) / self.seconds


def load_head(link: Connection, path: str) -> Head:
    return Head.of(link.send("GET", f"{path}?snapshots=refs").ok().body)


def append(link: Connection, path: str, head: Head) -> Head:
    snapshot_id = new_id()
    for attempt in range(MOST_TRIES):
        reply = link.send("POST", path, head.append(snapshot_id))
        if reply.status == 200:
            return head.after(snapshot_id)
        time.sleep(random.uniform(0, min(0.1, 0.002 * 2**attempt)))
        loaded = link.send("GET", f"{path}?snapshots=refs").ok().body
        if reply.status != 409 and str(snapshot_id).encode() in loaded:  # it landed after all
            return head.after(snapshot_id)
        head = Head.of(loaded)
    raise RuntimeError(f"{path} took no commit in {MOST_TRIES} tries: {reply.body[:500]!r}")


def commit_round(server: Server, tables: Sequence[str], writers: int, tally: Tally) -> None:
    each = COMMITS_PER_TABLE[len(tables)] * len(tables) // writers
    acknowledged: dict[str, set[int | None]] = {path: set() for path in tables}
    started: list[float] = []
    barrier = threading.Barrier(writers, lambda: started.append(time.perf_counter()), timeout=120)

    def write(number: int) -> float:
        mine = tables if writers == 1 else [tables[number % len(tables)]]
        with Connection(server.catalog.uri) as link:
            heads = {path: load_head(link, path) for path in mine}
            barrier.wait()
            for step in range(each):
                path, start = mine[step % len(mine)], time.perf_counter()
                heads[path] = append(link, path, heads[path])
                tally.latency.samples.append((time.perf_counter() - start) * 1000)
                acknowledged[path].add(heads[path].snapshot_id)
            return time.perf_counter()

    with ThreadPoolExecutor(writers) as pool:
        tally.seconds += max(pool.map(write, range(writers))) - started[0]
    for path, ids in acknowledged.items():
        metadata = fetch("GET", server.catalog.uri + path).ok().json()["metadata"]
        tally.lost += len(ids - set(lineage(metadata)))


def warm_up(server: Server, seconds: float) -> None:
    """Lets the JVM compile its hot paths."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        commit_round(server, [server.new_table(50)], 1, Tally())


def measure_commits(
    servers: dict[str, Server], long_tables: dict[str, list[str]], snapshots: int, quick: bool
) -> list[tuple[dict[str, Cell], dict[str, Tally]]]:
    """Short tables are new in every round. Long ones are shared, and grow by a few percent."""
    results: list[tuple[dict[str, Cell], dict[str, Tally]]] = []
    for writers, count in SHAPES:
        tallies = {name: Tally() for name in servers}
        rounds = 1 if quick else (6 if count == 1 else 2) * (1 if long_tables else 2)
        for number in range(rounds):
            for name, server in servers.items():
                if tallies[name].seconds > SECONDS_PER_SHAPE:
                    continue
                if long_tables:
                    tables = (long_tables[name] * 2)[number + writers // 2 :][:count]
                else:
                    tables = [server.new_table(snapshots) for _ in range(count)]
                commit_round(server, tables, writers, tallies[name])
        for name, tally in tallies.items():
            servers[name].lost += tally.lost
        results.append(({"snapshots": snapshots, "writers": writers, "tables": count}, tallies))
    return results


def loads_per_second(url: str, seconds: int, *headers: str) -> float:
    wrk = install.tool("The load benchmark", "wrk")
    argv = [wrk, "-t1", "-c16", f"-d{seconds}s", "--timeout=30s", *(f"-H{h}" for h in headers), url]
    output = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    rate = re.search(r"Requests/sec: +([\d.]+)", output)
    if not rate or "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"loads failed:\n{output}")
    return float(rate[1])


def measure_loads(server: Server, snapshots: int, quick: bool) -> tuple[float, float | None]:
    """Whole replies, and then conditional requests if the server answers those with 304."""
    url = server.catalog.uri + server.new_table(snapshots)
    seconds = 1 if quick else 3
    if not quick:
        loads_per_second(url, 6 if server.catalog.kind == "java" else 1)
    whole = loads_per_second(url, seconds)
    etag = fetch("GET", url).ok().header("ETag")
    if not etag or fetch("GET", url, None, {"If-None-Match": etag}).status != 304:
        return whole, None
    return whole, loads_per_second(url, seconds, f"If-None-Match: {etag}")


def lead(rates: dict[str, float], servers: dict[str, Server]) -> float | None:
    """Our rate over that of the best peer that lost no commit in the whole run."""
    peers = [rate for name, rate in rates.items() if name != OURS and not servers[name].lost]
    return rates[OURS] / max(peers) if peers else None


def report_footprint(report: Report, folder: Path) -> None:
    catalog = start_icefence(folder)
    port, timing = int(catalog.uri.rpartition(":")[2]), Timing()

    def start() -> None:
        catalog.child.start()
        while not accepts(port) and catalog.child.running():
            time.sleep(0.0005)
        fetch("GET", f"{catalog.uri}/ready").ok()

    with catalog.child:
        for _ in range(10):
            catalog.child.close()
            timing.measure(start)
        idle = catalog.child.memory_kib() / 1024
    cells: dict[str, Cell] = {"start to ready, p50 ms": timing.p50, "slowest ms": timing.p99}
    report.row("icefence-catalog's footprint", cells | {"idle MiB": idle})


def main() -> None:
    quick = options(__doc__).parse_args().quick
    report = Report("catalog", quick)
    with workspace() as (folder, peers):
        report_footprint(report, folder / "footprint")
        catalogs = {name: peers.catalog(name) for name in DURABILITY}
        servers = {name: Server(each, each.new_namespace()) for name, each in catalogs.items()}
        for name, server in servers.items():
            warm_up(server, 1 if quick or name != "java" else 20)

        commits = measure_commits(servers, {}, 10, quick)
        long_tables = {n: [s.new_table(1000) for _ in range(16)] for n, s in servers.items()}
        commits += measure_commits(servers, long_tables, 1000, quick)

        for name, server in servers.items():
            row: dict[str, Cell] = {"server": name, "before a 200": DURABILITY[name]}
            report.row("Durability", row | {"acknowledged commits lost": server.lost})
        for shape, tallies in commits:
            ratio = lead({name: tally.rate for name, tally in tallies.items()}, servers)
            for name, tally in tallies.items():
                row = {**shape, "server": name, "commits/s": tally.rate}
                row |= {"p50 ms": tally.latency.p50, "p99 ms": tally.latency.p99}
                row |= {"lost": tally.lost, "times the best peer": ratio if name == OURS else None}
                report.row("Commits", row)
        for snapshots in (10, 1000):
            loads = {name: measure_loads(each, snapshots, quick) for name, each in servers.items()}
            ratio = lead({name: whole for name, (whole, _) in loads.items()}, servers)
            for name, (whole, unchanged) in loads.items():
                row = {"snapshots": snapshots, "server": name, "loads/s": whole}
                row |= {"304s/s": unchanged, "times the best peer": ratio if name == OURS else None}
                report.row("Loads on 16 connections", row)


if __name__ == "__main__":
    main()
