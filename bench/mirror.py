"""A mirror job against a full refresh: its steps, its latency under upserts, and its reads."""

import contextlib
import functools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.types import DoubleType, LongType, NestedField, StringType, TimestamptzType

from common import Cell, Report, Timing, interleave, options, workspace
from distance import at_distance
from harness.clickhouse import literal
from harness.gateway import Gateway
from harness.host import Host
from harness.peers import Peers
from harness.row_changes import RowWriter

SCHEMA = Schema(
    NestedField(1, "id", LongType(), required=True),
    NestedField(2, "at", TimestamptzType()),
    NestedField(3, "region", StringType()),
    NestedField(4, "customer", StringType()),
    NestedField(5, "total", DoubleType()),
)
ROWS_PER_FILE = 50_000
CHANGED_PER_FILE = 5_000
KEYS_PER_UPSERT = 100
REGIONS = pa.array(f"region-{number}" for number in range(50))
CUSTOMERS = pa.array(f"customer-{number}" for number in range(100_000))
OFFSETS = pa.array(range(ROWS_PER_FILE))
QUERIES = {
    "GROUP BY": "SELECT region, count(), sum(total) FROM {} GROUP BY region",
    "sum": "SELECT sum(total) FROM {}",
}
# The engine is a library, which has fewer background threads than a server has by default.
SERVER_DEFAULTS = "<background_pool_size>16</background_pool_size>"


def rows_of(ids: pa.Array, seed: int) -> pa.Table:
    def draw(below: int) -> pa.Array:
        fractions = pc.random(len(ids), initializer=seed + below)
        return pc.floor(pc.multiply(fractions, below)).cast(pa.int64())

    region, customer = REGIONS.take(draw(len(REGIONS))), CUSTOMERS.take(draw(len(CUSTOMERS)))
    columns = [ids, pc.multiply(ids, 1000), region, customer, pc.divide(draw(40_000), 4.0)]
    return pa.table(columns, names=SCHEMA.column_names)


def rows_of_file(number: int) -> pa.Table:
    return rows_of(pc.add(OFFSETS, number * ROWS_PER_FILE), number)


class Site:
    """ClickHouse, the gateway and a store that is `delay_ms` away from both."""

    def __init__(
        self, stack: contextlib.ExitStack, folder: Path, peers: Peers, plan: str, delay_ms: int
    ) -> None:
        self.catalog, store = peers.catalog("icefence-s3"), peers.seaweedfs.reader
        endpoint = at_distance(stack, folder, store.endpoint, delay_ms)
        settings = {**self.catalog.settings(), "plan": plan, "s3.endpoint": endpoint}
        self.host = stack.enter_context(Host(folder / f"host-{delay_ms}", settings))
        config = Gateway(self.host).collection + SERVER_DEFAULTS
        self.engine = self.host.listening_clickhouse(s3=store, config=config)
        self.host.configure({"url": self.engine.url}, "clickhouse.default")
        keys = map(literal, [f"{self.catalog.uri}/v1", store.access_key, store.secret_key])
        self.engine.query(
            "SET allow_database_iceberg = 1; CREATE DATABASE lake ENGINE = DataLakeCatalog("
            f"{', '.join(keys)}) SETTINGS catalog_type = 'rest', warehouse = 'lake',"
            f" vended_credentials = 0, storage_endpoint = '{endpoint}/data'"
        )


class Mirrored:
    """A table and its mirror. It shares the data files in `files`, and adds those that it lacks."""

    def __init__(self, site: Site, files: list[DataFile], count: int) -> None:
        self.host, self.engine, self.count = site.host, site.engine, count
        self.name = f"{site.catalog.new_namespace()}.orders"
        site.catalog.client.create_table(self.name, SCHEMA)
        self.writer, self.files = RowWriter(site.catalog, self.name), files
        site.catalog.storage.write(f"{self.writer.table.location()}/made", b"")  # makes its client
        with ThreadPoolExecutor(3) as pool:
            missing = range(len(files), count)
            files += pool.map(lambda number: self.writer.data(rows_of_file(number)), missing)
        for first in range(0, count, 200):
            self.writer.commit(files[first : min(first + 200, count)])
        self.chance = random.Random(0)
        self._unchanged = self.chance.sample(range(count), count)
        job = {"type": "mirror", "table": self.name, "target": self.name, "order-by": "id"}
        self.host.configure(job, f"job.of-{count}")
        self.host.run("follow", "--once", f"of-{count}")
        self.wait_for_merges()

    def wait_for_merges(self) -> None:
        while self.engine.value("SELECT count() FROM system.merges"):
            time.sleep(0.2)

    def change_two_files(self, rewrites: bool) -> None:
        added, removed = [], []
        for number in (self._unchanged.pop(), self._unchanged.pop()):
            old = rows_of_file(number)
            places = self.chance.sample(range(ROWS_PER_FILE), CHANGED_PER_FILE)
            new = rows_of(old["id"].take(places).combine_chunks(), self.count + number)
            if rewrites:
                kept = old.filter(pc.invert(pc.is_in(old["id"], new["id"])))
                added.append(self.writer.data(pa.concat_tables([kept, new]).sort_by("id")))
                removed.append(self.files[number])
            else:
                added.append(self.writer.position_deletes(self.files[number], places))
                added.append(self.writer.data(new))
        self.writer.commit(added, removed)

    def step(self) -> None:
        said = self.host.run("follow", "--once", f"of-{self.count}").stdout
        assert said.endswith(f"with {self.count * ROWS_PER_FILE} rows\n"), said

    def steps(self, rewrites: bool, rounds: int) -> Timing:
        change = functools.partial(self.change_two_files, rewrites)
        return interleave({"step": self.step}, rounds, before_each=change)["step"]

    def full_refreshes(self, rounds: int) -> Timing:
        view, timing = f"{self.name}_full", Timing()
        self.engine.query(
            f"CREATE MATERIALIZED VIEW {view} REFRESH EVERY 1 YEAR ENGINE = MergeTree ORDER BY id"
            f" EMPTY AS SELECT * FROM lake.`{self.name}`"
        )
        refresh = f"SYSTEM REFRESH VIEW {view}; SYSTEM WAIT VIEW {view}"
        for _ in range(rounds):
            timing.measure(lambda: self.engine.query(refresh))
        assert self.engine.value(f"SELECT count() FROM {view}") == self.count * ROWS_PER_FILE
        self.engine.query(f"DROP VIEW {view}")
        return timing

    def upserts(self, commits: int) -> Timing:
        """From each snapshot's timestamp, which precedes its commit, until a query shows it."""
        made: list[int] = []
        timing, shown = Timing(), f"SELECT _iceberg_snapshot_id FROM {self.name} LIMIT 1"

        def write() -> None:
            began = time.monotonic()
            for number in range(commits):
                time.sleep(max(0, began + number - time.monotonic()))
                ids = self.chance.sample(range(self.count * ROWS_PER_FILE), KEYS_PER_UPSERT)
                rows = self.writer.data(rows_of(pa.array(ids), number))
                made.append(self.writer.commit([self.writer.key_deletes("id", ids), rows]))

        first_seen: dict[int, float] = {}
        with (
            contextlib.closing(self.host.spawn("follow", f"of-{self.count}")) as follower,
            ThreadPoolExecutor() as pool,
        ):
            writing = pool.submit(write)
            while not (writing.done() and (writing.result() or made[-1] in first_seen)):
                assert follower.running(), follower.output()
                first_seen.setdefault(self.engine.value(shown), time.time() * 1000)
                time.sleep(0.025)
        history = {each.snapshot_id: each for each in self.writer.table.refresh().snapshots()}
        visible_ms = 0.0
        for snapshot in reversed(made):  # one that a step passed over shows with the next
            visible_ms = first_seen.get(snapshot, visible_ms)
            timing.samples.append(visible_ms - history[snapshot].timestamp_ms)
        return timing

    def reads(self, rounds: int) -> dict[str, dict[str, Timing]]:
        plain, found = f"{self.name}_plain", {}
        self.engine.query(
            f"CREATE TABLE {plain} ENGINE = MergeTree ORDER BY id AS SELECT * FROM {self.name}"
        )
        self.wait_for_merges()
        for title, query in QUERIES.items():
            sides = {"mirror": query.format(self.name), "plain": query.format(plain)}
            runs = {side: functools.partial(self.engine.query, sql) for side, sql in sides.items()}
            found[title] = interleave(runs, rounds)
        return found


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--larger", type=int, default=10, help="by this factor; 0 for none")
    parser.add_argument("--upserts", type=int, default=60)
    parser.add_argument("--delay-ms", type=int, nargs="*", default=[0, 20])
    parser.add_argument("--plan", default="gateway")
    chosen = parser.parse_args()
    report = Report("mirror", chosen.quick)
    count, rounds, upserts = (16, 2, 4) if chosen.quick else (chosen.files, 5, chosen.upserts)

    def row(what: str, ours: float, against: str = "", theirs: float | None = None) -> None:
        cells: dict[str, Cell] = {"what": what, "ms": ours, "against": against, "its ms": theirs}
        ratio = theirs / ours if theirs else None
        report.row(f"{count * ROWS_PER_FILE:,} rows in {count} files", {**cells, "ratio": ratio})

    files: list[DataFile] = []
    kinds = {"copy-on-write": True, "merge-on-read": False}
    with workspace() as (folder, peers):
        for delay in chosen.delay_ms:
            with contextlib.ExitStack() as stack:
                site = Site(stack, folder, peers, chosen.plan, delay)
                table, away = Mirrored(site, files, count), f", store {delay} ms away" * (delay > 0)
                full = table.full_refreshes(1 if chosen.quick else 3).p50
                table.wait_for_merges()
                steps = {kind: table.steps(how, rounds).p50 for kind, how in kinds.items()}
                for kind, took in steps.items():
                    row(f"{kind} step{away}", took, "full refresh", full)
                if delay:
                    continue
                latency = table.upserts(upserts)
                for percent in (50, 99):
                    row(f"upsert to visible, p{percent}", latency.percentile(percent))
                for query, sides in table.reads(4 * rounds).items():
                    row(
                        f"{query}, after those",
                        sides["mirror"].p50,
                        "MergeTree",
                        sides["plain"].p50,
                    )
                if chosen.larger and not chosen.quick:
                    large = Mirrored(site, files, count * chosen.larger)
                    for kind, how in kinds.items():
                        what = f"{kind} step, {chosen.larger} times the table"
                        row(what, large.steps(how, rounds).p50, "the step above", steps[kind])


if __name__ == "__main__":
    main()
