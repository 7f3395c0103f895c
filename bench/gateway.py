"""Both forms of reading through the gateway, against ClickHouse's DataLakeCatalog.

All sides use one engine, one catalog and one S3 store, and must give equal answers. A cold query
follows a restart of the gateway without its cache folder, and the dropping of ClickHouse's caches.
"""

import contextlib
import dataclasses
import functools
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import Cell, Report, Timing, interleave, options, workspace
from distance import at_distance
from gateway_tables import LARGE_FILES, StreamedTable, WideTable, large_table
from harness.catalog import Catalog
from harness.clickhouse import literal
from harness.duckdb import DuckDB
from harness.gateway import Gateway
from harness.host import Host
from harness.storage import S3Storage
from harness.web import fetch
from scan import ONE_PARTITION, PEER, SUMS, make_table
from synthetic import SyntheticTable, write_parts

URL, DATABASE, CACHED_PEER, DUCKDB = "URL", "Database", "Its filesystem cache", "DuckDB"
FORMS = (URL, DATABASE)
STATES = ("cold", "warm", "commit")
PARTS = ("grid", "java", "large", "files")
FAR_MS = 20
ENGINE_CACHES = ("ICEBERG METADATA", "PARQUET METADATA", "QUERY CONDITION")


@dataclass(frozen=True)
class Shape:
    """A table, and the queries that run on it. No `snapshots` means one for each file."""

    snapshots: int | None
    files: int
    queries: Sequence[str] = ("scan",)


SHAPES = {
    "small": Shape(10, 100, ("scan", "count()")),
    "long": Shape(1000, 10),
    "longer": Shape(10000, 10),
    "streamed": Shape(None, 1000, ("one partition",)),
}
QUERIES = {
    "scan": f"SELECT {SUMS} FROM {{}}",
    "count()": "SELECT count(*) FROM {}",
    "one partition": f"SELECT {SUMS} FROM {{}} WHERE {ONE_PARTITION}",
}


class Contest:
    """A gateway and an engine, `delay_ms` away from a catalog and its store."""

    def __init__(
        self, stack: contextlib.ExitStack, folder: Path, near: Catalog, delay_ms: int
    ) -> None:
        self.delay_ms, self._stack = delay_ms, stack
        self._folder = folder = folder / f"{near.kind}-{delay_ms}"
        store = near.storage
        if isinstance(store, S3Storage):
            endpoint = at_distance(stack, folder, store.endpoint, delay_ms)
            store = dataclasses.replace(store, endpoint=endpoint)
        uri = at_distance(stack, folder, near.uri, delay_ms)
        self.catalog = dataclasses.replace(near, uri=uri, storage=store)
        self.host = stack.enter_context(Host(folder, self.catalog.settings()))
        self.gateway = Gateway(self.host)
        cache = f"<path>{folder}/engine-cache</path><max_size>2Gi</max_size>"
        cache = f"<filesystem_caches><peer>{cache}</peer></filesystem_caches>"
        self.engine = self.host.clickhouse(config=self.gateway.collection + cache)
        self.engine.query(self.gateway.database_sql("lake"))
        if isinstance(store, S3Storage):
            keys = ", ".join(map(literal, [f"{uri}/v1", store.access_key, store.secret_key]))
            self.engine.query(
                f"CREATE DATABASE direct ENGINE = {PEER}({keys}) SETTINGS catalog_type = 'rest',"
                " warehouse = 'lake', vended_credentials = 0,"
                f" storage_endpoint = '{store.endpoint}/data'"
            )

    @functools.cached_property
    def duckdb(self) -> DuckDB:
        engine = self._stack.enter_context(DuckDB(self._folder / "duckdb"))
        engine.sql("RESET threads")
        engine.attach(self.catalog)
        return engine

    def make_cold(self, settings: Mapping[str, object] | None = None) -> None:
        """`settings` change the [gateway] section from now on."""
        self.gateway.child.kill()
        shutil.rmtree(self.host.state_dir / "cache")
        self.host.configure(settings or {}, "gateway")
        self.gateway.start()
        for cache in ENGINE_CACHES:
            self.engine.query(f"SYSTEM DROP {cache} CACHE")

    def metric(self, name: str) -> int:
        text = fetch("GET", f"{self.gateway.url}/metrics").ok().body.decode()
        return int(text.split(f"\nicefence_cache_{name} ")[1].split()[0])

    def warm_up(self, sql: str) -> None:
        """Repeats a large scan until the disk cache has taken all of it that it will."""
        before = -1
        while before != (before := self.metric("disk_bytes")):
            self.engine.query(sql)
            time.sleep(1)

    @staticmethod
    def sql(side: str, query: str, name: str) -> str:
        if side == URL:
            return query.format(f"iceberg(icefence, url = iceberg_url('{name}'))")
        if side == DUCKDB:
            return query.format(f"lake.{name}")
        sql = query.format(f"{'lake' if side == DATABASE else 'direct'}.`{name}`")
        cached = " SETTINGS filesystem_cache_name = 'peer', enable_filesystem_cache = 1"
        return sql + cached * (side == CACHED_PEER)

    def event(self, name: str) -> int:
        return int(self.engine.value(f"SELECT sum(value) FROM system.events WHERE name = '{name}'"))

    def race(
        self,
        sides: Sequence[str],
        query: str,
        name: str,
        rounds: int,
        before: Callable[[], object] | None,
    ) -> dict[str, Cell]:
        """Each side's median, and how many times faster than the peer each form is."""
        answers = set()

        def run(side: str) -> None:
            read = self.duckdb.sql if side == DUCKDB else self.engine.rows
            answers.add(tuple(read(self.sql(side, query, name))))

        hits = self.event("CachedReadBufferReadFromCacheBytes")
        actions = {side: functools.partial(run, side) for side in sides}
        timings = interleave(actions, rounds, int(before != self.make_cold), 4, before)
        if len(answers) != 1:
            raise RuntimeError(f"the sides disagree on {query}: {answers}")
        is_missed = self.event("CachedReadBufferReadFromCacheBytes") == hits
        if CACHED_PEER in sides and is_missed and query != QUERIES["count()"]:
            raise RuntimeError("ClickHouse's filesystem cache was not used")
        row: dict[str, Cell] = {"Runs": len(timings[PEER].samples)}
        row |= {f"{form} speed-up": timings[PEER].p50 / timings[form].p50 for form in FORMS}
        return row | {f"{side} ms": timings[side].p50 for side in sides}


def build(catalog: Catalog, shapes: Sequence[Shape]) -> dict[Shape, SyntheticTable]:
    parts = write_parts(catalog, max(shape.files for shape in shapes))
    return {
        shape: make_table(catalog, parts[: shape.files], shape.snapshots)
        if shape.snapshots
        else StreamedTable(catalog, f"{catalog.new_namespace()}.events", parts[: shape.files])
        for shape in shapes
    }


def grid(
    report: Report,
    contests: Sequence[Contest],
    tables: Mapping[Shape, SyntheticTable],
    state: str,
    others: Sequence[str],
    quick: bool,
) -> None:
    label = {"commit": "Warm, with a commit before each query"}.get(state, state.capitalize())
    for contest in contests:
        for shape, table in tables.items():
            before = {"cold": contest.make_cold, "commit": table.commit}.get(state)
            rounds = 3 if quick or state == "cold" else 15
            if state == "cold" and (quick or not shape.snapshots):
                rounds = 1  # the peer fetches a thousand manifests one after the other
            for query in shape.queries:
                row: dict[str, Cell] = {"Away ms": contest.delay_ms}
                row |= {"Snapshots": shape.snapshots or shape.files, "Files": shape.files}
                sides = [*FORMS, PEER, *others]
                row |= {"Query": query}
                row |= contest.race(sides, QUERIES[query], table.name, rounds, before)
                report.row(f"{label}, on the catalog {contest.catalog.kind} (medians)", row)


def large(report: Report, contest: Contest, near: Catalog, quick: bool) -> None:
    mib, rounds, clients = (64, 1, 8) if quick else (1024, 3, 64)
    name, memory_mib, metadata_mib = large_table(near, mib), mib // 16, 16
    small_caches = {
        "cache-memory-size": f"{memory_mib}MiB",
        "cache-disk-size": f"{mib // 4 - memory_mib}MiB",
        "metadata-cache-size": f"{metadata_mib}MiB",
    }
    for label, settings, before in (
        ("cold", {}, contest.make_cold),
        ("warm", {}, None),
        ("four times the cache", small_caches, None),
    ):
        contest.make_cold(settings)
        if label != "cold":
            contest.warm_up(contest.sql(URL, QUERIES["scan"], name))
        row = contest.race([*FORMS, PEER], QUERIES["scan"], name, rounds, before)
        report.row(f"A scan of {mib:,} MiB, {FAR_MS} ms away (medians)", {"Cache": label, **row})

    sessions = [contest.engine.session() for _ in range(clients)]

    def ask(number: int) -> bytes:
        query = f"SELECT sum(id) FROM {{}} WHERE part = {number % LARGE_FILES}"
        return sessions[number].query(contest.sql(FORMS[number % 2], query, name))

    contest.make_cold()
    with ThreadPoolExecutor(clients) as pool:
        if len(answers := set(pool.map(ask, range(clients)))) != 1:
            raise RuntimeError(f"equal partitions gave different sums: {answers}")
    peak_mib, caps_mib = contest.gateway.child.memory_kib("VmHWM") / 1024, memory_mib + metadata_mib
    cells: dict[str, Cell] = {"Queries": clients, "Caps MiB": caps_mib, "Peak MiB": peak_mib}
    report.row("The gateway's memory under concurrent queries", cells)


def files(report: Report, contest: Contest, quick: bool) -> None:
    catalog = contest.catalog
    parts = write_parts(catalog, 100)
    for count in (200, 2000) if quick else (10000, 100000):
        name = WideTable(catalog, f"{catalog.new_namespace()}.events", parts, count).name
        for form in FORMS:
            contest.make_cold()
            sql = contest.sql(form, "SELECT sum(total) FROM {} WHERE id < 0", name)
            timing = Timing()
            for _ in range(2):
                timing.measure(functools.partial(contest.engine.query, sql))
            row: dict[str, Cell] = {"Files": count, "Form": form}
            row |= {"Cold ms": timing.samples[0], "Warm ms": timing.samples[1]}
            row |= {"Gateway's peak MiB": contest.gateway.child.memory_kib("VmHWM") / 1024}
            report.row("A query that tests every file's bounds, on local disk", row)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--states", nargs="+", choices=STATES, default=STATES)
    parser.add_argument("--away", nargs="+", type=int, default=[0, FAR_MS], metavar="MS")
    parser.add_argument("--no-others", action="store_true", help="no DuckDB or filesystem cache")
    chosen = parser.parse_args()
    report, shapes = Report("gateway", chosen.quick), [SHAPES[name] for name in chosen.tables]
    if chosen.quick:
        shapes = [
            Shape(s.snapshots and s.snapshots // 10, s.files // 10, s.queries) for s in shapes
        ]
    states = [state for state in STATES if state in chosen.states]  # commits last: they add history
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:

        @functools.cache
        def contest(kind: str, delay_ms: int) -> Contest:
            return Contest(stack, folder, peers.catalog(kind), delay_ms)

        if "grid" in chosen.only:
            tables = build(peers.catalog("icefence-s3"), shapes)
            contests = [contest("icefence-s3", delay_ms) for delay_ms in chosen.away]
            for state in states:
                others = [] if state == "cold" or chosen.no_others else [CACHED_PEER, DUCKDB]
                grid(report, contests, tables, state, others, chosen.quick)
        if "large" in chosen.only:
            large(
                report, contest("icefence-s3", FAR_MS), peers.catalog("icefence-s3"), chosen.quick
            )
        if "files" in chosen.only:
            files(report, contest("icefence", 0), chosen.quick)
        if "java" in chosen.only:
            tables = build(peers.catalog("java-s3"), shapes)
            grid(report, [contest("java-s3", FAR_MS)], tables, "warm", [], chosen.quick)


if __name__ == "__main__":
    main()
