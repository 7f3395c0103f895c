"""Queries through icefence against ClickHouse's DataLakeCatalog, on one catalog and one S3 store.

The grid is snapshots by files by query, idle and with a commit before every query. Then comes the
growth of planning from 10,000 to 100,000 snapshots and files. --calibrate measures the constants
of the cost rule instead.
"""

import contextlib
import functools
import itertools
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import Cell, Report, interleave, options, workspace
from harness import install
from harness.catalog import Catalog
from harness.clickhouse import literal
from harness.faults import Proxy
from harness.front import Front
from harness.host import Host
from harness.storage import S3Storage
from harness.web import Reply, Request, Serve
from history import grow_history
from synthetic import ROWS_PER_FILE, Part, SyntheticTable, write_parts

SUMS = "sum(id), sum(total)"
ONE_PARTITION = "part = 0"
PEER = "DataLakeCatalog"
ATTACHED = "follow's table"
ENGINE_ALONE = "(the same files, no icefence)"


def make_table(catalog: Catalog, parts: Sequence[Part], snapshots: int) -> SyntheticTable:
    table = SyntheticTable(catalog, f"{catalog.new_namespace()}.events", parts)
    grow_history(catalog, table.name, snapshots)
    table.refresh()
    return table


class WorkerTraffic:
    """A second installation behind counting proxies, so that no timed query passes through one."""

    def __init__(self, stack: contextlib.ExitStack, folder: Path, catalog: Catalog) -> None:
        assert isinstance(catalog.storage, S3Storage)
        front = stack.enter_context(Proxy(catalog.uri))
        store = stack.enter_context(Proxy(catalog.storage.endpoint))
        self._sizes: list[int] = []
        for proxy in (front, store):
            proxy.on(".*", "", self._count, times=None)
        settings = {**catalog.settings(), "uri": front.url, "s3.endpoint": store.url}
        self._worker = functools.cache(stack.enter_context(Host(folder, settings)).worker)

    def _count(self, request: Request, serve: Serve) -> Reply:
        reply = serve(request)
        self._sizes.append(len(reply.body))
        return reply

    def of(self, call: Sequence[str], prepare: Callable[[], object] | None) -> int:
        """The bytes that a warm worker fetches for a function and its arguments."""
        worker = self._worker(call[0])
        worker(*call[1:])
        if prepare:
            prepare()
        self._sizes.clear()
        worker(*call[1:])
        return sum(self._sizes)


class Contest:
    """One engine that reaches the catalog both ways."""

    def __init__(self, stack: contextlib.ExitStack, folder: Path, catalog: Catalog) -> None:
        store = catalog.storage
        assert isinstance(store, S3Storage)
        self.host = stack.enter_context(Host(folder / "timed", catalog.settings()))
        self.engine = self.host.clickhouse(s3=store)
        self.host.configure(
            {"url": stack.enter_context(Front(self.engine)).url}, "clickhouse.default"
        )
        self.traffic = WorkerTraffic(stack, folder / "counted", catalog)
        keys = ", ".join(map(literal, [f"{catalog.uri}/v1", store.access_key, store.secret_key]))
        self.engine.query(
            f"SET allow_database_iceberg = 1; CREATE DATABASE lake ENGINE = {PEER}({keys}) SETTINGS"
            " catalog_type = 'rest', warehouse = 'lake', vended_credentials = 0,"
            f" storage_endpoint = '{store.endpoint}/data'"
        )

    def attach(self, name: str) -> None:
        """Has the follower pin an engine table of the same name."""
        self.host.configure({"type": "attach", "table": name, "target": name}, "job.attach")
        self.host.run("follow", "--once", "attach")

    def fetched(self) -> int:
        events = "'ReadBufferFromS3Bytes', 'ReadWriteBufferFromHTTPBytes'"
        return int(
            self.engine.value(f"SELECT sum(value) FROM system.events WHERE event IN ({events})")
        )

    def race(
        self, queries: dict[str, str], rounds: int, before: Callable[[], object] | None
    ) -> tuple[dict[str, float], dict[str, int]]:
        """Each side's median milliseconds and the engine's bytes. All answers must be equal."""
        answers: set[bytes] = set()
        marks: list[tuple[str, int]] = []
        mark = 0

        def prepare() -> None:
            nonlocal mark
            if before:
                before()
            mark = self.fetched()

        def run(side: str) -> None:
            marks.append((side, mark))
            answers.add(self.engine.query(queries[side]))

        sides = {side: functools.partial(run, side) for side in queries}
        timings = interleave(sides, rounds, warmup=0, before_each=prepare)
        if len(answers) != 1:
            raise RuntimeError(f"the sides disagree: {answers} for {queries}")
        ends = [start for _, start in marks[1:]] + [self.fetched()]
        sizes = {side: end - start for (side, start), end in zip(marks, ends, strict=True)}
        return {side: timing.p50 for side, timing in timings.items()}, sizes


def rounds_for(files: int, snapshots: int, quick: bool) -> int:
    """As many as the peer runs in about five seconds, and an odd number."""
    estimate_ms = 60 + 2 * files + 0.05 * snapshots
    return min(3 if quick else 15, max(1, int(5000 / estimate_ms))) | 1


@dataclass
class Side:
    """One way to run a query. `call` is the function of ours that it calls, with its arguments."""

    label: str
    sql: str
    call: tuple[str, ...] = ()


def sides_of(contest: Contest, table: SyntheticTable, query: str, busy: bool) -> list[Side]:
    """The peer's side comes first."""
    name, column = table.name, "count()" if query == "count()" else SUMS
    select = f"SELECT {column} FROM {{}}" + f" WHERE {ONE_PARTITION}" * (query == "one partition")
    sides = [Side(PEER, select.format(f"lake.`{name}`"))]
    if query == "one partition":
        sql = f"SELECT {SUMS} FROM eval(iceberg_scan('{name}', '{ONE_PARTITION}'))"
        sides.append(Side("iceberg_scan", sql, ("iceberg_scan", name, ONE_PARTITION)))
    if query == "count()":
        sql = f"SELECT iceberg_head('{name}').total_records"
        sides.append(Side("iceberg_head", sql, ("iceberg_head", name)))
    # Through eval, count() is one more full scan, and as slow as on an idle table.
    if not (busy and query == "count()" and table.files > 1000):
        plan = contest.host.json("attach", name, "--explain")["plan"]
        sql = select.format(f"eval(iceberg_safe_attach('{name}'))")
        sides.append(Side(f"iceberg_safe_attach ({plan})", sql, ("iceberg_safe_attach", name)))
    if not busy:  # after a commit these two would show the old rows
        sides.append(Side(ATTACHED, select.format(name)))
    if not busy and query == "one partition":
        listed = contest.host.json("attach", name, "--filter", ONE_PARTITION)["sql"]
        sides.append(Side(ENGINE_ALONE, f"SELECT {SUMS} FROM ({listed})"))
    return sides


def grid_cell(
    report: Report, contest: Contest, table: SyntheticTable, snapshots: int, quick: bool
) -> None:
    contest.attach(table.name)
    peer_count = sides_of(contest, table, "count()", False)[0]
    for side in (peer_count, *sides_of(contest, table, "one partition", False)):
        contest.engine.query(side.sql)  # fills every side's manifest cache
    for before, query in itertools.product(
        (None, table.commit), ("one partition", "full scan", "count()")
    ):
        sides = sides_of(contest, table, query, before is not None)
        opened = 10 if query == "one partition" else table.files
        rounds = rounds_for(opened, snapshots * (2 if before else 1), quick)
        times, sizes = contest.race({side.label: side.sql for side in sides}, rounds, before)
        for side in sides[1:]:
            worker_bytes = contest.traffic.of(side.call, before) if side.call else 0
            row: dict[str, Cell] = {
                "Snapshots": snapshots,
                "Files": table.files,
                "Commits": "before each" if before else "idle",
                "Query": query,
                "Through": side.label,
                "Runs": rounds,
                f"{PEER} ms": times[PEER],
                "icefence ms": times[side.label],
                "Speed-up": times[PEER] / times[side.label],
                f"{PEER} KiB": sizes[PEER] / 1024,
                "icefence KiB": (sizes[side.label] + worker_bytes) / 1024,
            }
            report.row(f"Queries against {PEER} (medians)", row)


def grid(report: Report, contest: Contest, catalog: Catalog, quick: bool) -> None:
    sizes = (10, 1000) if quick else (10, 1000, 10000)
    parts = write_parts(catalog, 100 if quick else sizes[-1])
    for files in (10, len(parts)) if quick else sizes:
        for snapshots in sizes:
            table = make_table(catalog, parts[:files], snapshots)
            if snapshots == sizes[0]:  # the first reader of a file pays for the footer cache
                contest.engine.query(f"SELECT {SUMS} FROM lake.`{table.name}`")
            grid_cell(report, contest, table, snapshots, quick)


def calibrate(report: Report, folder: Path, catalog: Catalog) -> None:
    """Both plans on a query that needs one file, by its column bounds, as tables grow."""
    parts = write_parts(catalog, 500)
    with Host(folder, catalog.settings()) as host:
        engine = host.clickhouse(s3=catalog.storage if catalog.on_s3 else None)
        for files, snapshots in ((1, 1), (10, 1), (50, 1), (500, 1), (10, 2000)):
            name = make_table(catalog, parts[:files], snapshots).name
            sides = {}
            for plan in ("files", "pinned"):
                text = literal(host.json("attach", name, "--plan", plan)["sql"])
                sql = f"SELECT {SUMS} FROM eval({text}) WHERE id < {ROWS_PER_FILE}"
                sides[plan] = functools.partial(engine.query, sql)
            timings = interleave(sides, 15, seconds=3)
            metadata = catalog.storage.read(catalog.load(name)["metadata-location"])
            row: dict[str, Cell] = {"Catalog": catalog.kind, "Files": files}
            row |= {"Metadata KiB": len(metadata) / 1024}
            row |= {plan: min(timing.samples) for plan, timing in timings.items()}
            report.row("A selective query by plan (fastest run, ms)", row)


def cold_cost(host: Host, *arguments: object) -> tuple[float, float]:
    """The least CPU milliseconds and peak MiB of three runs of a command."""
    # GNU time stands between, since a child's peak starts at the size of its parent.
    argv = [str(word) for word in (install.binary("icefence"), *arguments)]
    runs = []
    for _ in range(3):
        timed = [install.tool("Measuring memory", "time"), "-f", "%U %S %M", *argv]
        done = subprocess.run(timed, env=os.environ | host.env, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        user, system, kib = map(float, done.stderr.split())
        runs.append((1000 * (user + system), kib / 1024))
    return min(ms for ms, _ in runs), min(mib for _, mib in runs)


def scaling(report: Report, folder: Path, catalog: Catalog, quick: bool) -> None:
    parts = write_parts(catalog, 100)
    costs: dict[str, list[tuple[float, float]]] = {}
    sizes = (1000, 10000) if quick else (10000, 100000)
    with Host(folder, catalog.settings()) as host:
        for size in sizes:
            long = SyntheticTable(catalog, f"{catalog.new_namespace()}.events", parts[:10])
            first = host.json("head", long.name)["snapshot_id"]
            grow_history(catalog, long.name, size)
            wide = make_table(catalog, parts, 1)
            wide.multiply(size)
            commands = {
                "snapshots: attach": ("attach", long.name),
                "snapshots: changes since the first": ("changes", long.name, "--after", first),
                "files: attach with plan = files": ("attach", wide.name, "--plan", "files"),
                "files: scan that tests every bound": ("attach", wide.name, "--filter", "id < 0"),
            }
            for label, command in commands.items():
                costs.setdefault(label, []).append(cold_cost(host, *command))
    for label, (small, large) in costs.items():
        row: dict[str, Cell] = {"Input and command": label}
        for index, unit in enumerate(("CPU ms", "MiB")):
            row |= {
                f"{unit} at {sizes[0]:,}": small[index],
                f"{unit} at {sizes[1]:,}": large[index],
            }
            row[f"{unit} growth"] = large[index] / small[index] if small[index] else None
        report.row("Cold planning, for ten times the input", row)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--catalog", default="icefence", choices=["icefence", "java"])
    parser.add_argument("--only", choices=["grid", "scaling"])
    parser.add_argument("--calibrate", action="store_true", help="measure the cost rule instead")
    chosen = parser.parse_args()
    report = Report("scan-calibration" if chosen.calibrate else "scan", chosen.quick)
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        if chosen.calibrate:
            for kind in (chosen.catalog, f"{chosen.catalog}-s3"):
                calibrate(report, folder / kind, peers.catalog(kind))
            return
        if chosen.only != "scaling":
            catalog = peers.catalog(f"{chosen.catalog}-s3")
            grid(report, Contest(stack, folder, catalog), catalog, chosen.quick)
        if chosen.only != "grid":
            scaling(report, folder / "scaling", peers.catalog(chosen.catalog), chosen.quick)


if __name__ == "__main__":
    main()
