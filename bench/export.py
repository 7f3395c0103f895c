"""`icefence export` against ClickHouse's own INSERT INTO FUNCTION s3 ... PARTITION BY."""

import contextlib
import itertools
import time
from dataclasses import dataclass

from common import Report, interleave, options, workspace
from distance import at_distance
from harness.catalog import Catalog
from harness.host import Host
from harness.listening import HttpSession
from harness.storage import bucket_and_key

PARTITIONS = 30
LAYOUTS = {
    "day": ("day(at)", "toDate(at)"),
    "bucket": (f"bucket({PARTITIONS}, user)", f"icebergBucket({PARTITIONS}, user)"),
}
SERIAL = itertools.count()


def make_source(engine: HttpSession, name: str, rows: int) -> None:
    engine.query(
        f"CREATE TABLE {name} ENGINE = MergeTree ORDER BY at AS SELECT toInt64(number) AS id,"
        f" toDateTime64('2026-01-01', 6, 'UTC') + intDiv(id * {PARTITIONS} * 86400, {rows}) AS at,"
        " toInt64(cityHash64(id) % 1000000) AS user, ['view', 'click', 'buy'][id % 3 + 1] AS kind,"
        " concat('/item/', toString(cityHash64(id, 1) % 100000)) AS page,"
        f" cityHash64(id, 2) % 100000 / 100 AS amount FROM numbers({rows})"
    )
    engine.query(f"SYSTEM STOP MERGES {name}")


@dataclass
class Contest:
    """One source, written by both sides in one layout. The store is at `endpoint`."""

    host: Host
    engine: HttpSession
    catalog: Catalog
    source: str
    layout: str
    endpoint: str
    runs: int = 0
    peak_mib: float = 0

    def __post_init__(self) -> None:
        self.table = f"{self.source}_{next(SERIAL)}"
        self.host.configure({"s3.endpoint": self.endpoint})
        spec = LAYOUTS[self.layout][0]
        self.host.run("create", self.table, "--like", self.source, "--partition-by", spec)

    def ours(self) -> None:
        child = self.host.spawn("export", self.table, f"SELECT * FROM {self.source}")
        while child.running():
            with contextlib.suppress(OSError, IndexError):  # it has ended
                self.peak_mib = max(self.peak_mib, child.memory_kib("VmHWM") / 1024)
            time.sleep(0.01)
        assert child.process.returncode == 0, child.output()
        self.runs += 1

    def theirs(self) -> None:
        bucket, _ = bucket_and_key(self.catalog.root)
        url = f"{self.endpoint}/{bucket}/plain-{next(SERIAL)}/{{_partition_id}}.parquet"
        self.engine.query(
            f"INSERT INTO FUNCTION s3(lake, url = '{url}', format = 'Parquet')"
            f" PARTITION BY {LAYOUTS[self.layout][1]} SELECT * FROM {self.source}"
            " SETTINGS output_format_parquet_write_bloom_filter = 0"
        )

    def check(self, rows: int) -> None:
        assert self.host.json("head", self.table)["total_records"] == rows * self.runs


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--no-large", action="store_true", help="leave out ten times the size")
    chosen = parser.parse_args()
    report, rows = Report("export", chosen.quick), 500_000 if chosen.quick else 3_000_000
    cells = [(rows, 0, 3), (rows, 20, 3)] + [(10 * rows, 0, 1)] * (not chosen.no_large)
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        catalog = peers.catalog("icefence-s3")
        namespace = catalog.new_namespace()
        host = stack.enter_context(Host(folder / "host", catalog.settings()))
        engine = host.listening_clickhouse(s3=peers.seaweedfs.storage)
        host.configure({"url": engine.url}, "clickhouse.default")
        engine.query(f"CREATE DATABASE {namespace}")
        for size in sorted({size for size, _, _ in cells}):
            make_source(engine, f"{namespace}.t{size}", size)
        for (size, delay_ms, rounds), layout in itertools.product(cells, LAYOUTS):
            endpoint = at_distance(stack, folder, peers.seaweedfs.storage.endpoint, delay_ms)
            contest = Contest(host, engine, catalog, f"{namespace}.t{size}", layout, endpoint)
            timings = interleave({"ours": contest.ours, "theirs": contest.theirs}, rounds, warmup=0)
            contest.check(size)
            ours, theirs = timings["ours"].p50 / 1000, timings["theirs"].p50 / 1000
            report.row(
                f"Export into {PARTITIONS} partitions (median seconds)",
                {
                    "rows": size,
                    "by": layout,
                    "store, ms away": delay_ms,
                    "runs": rounds,
                    "icefence": ours,
                    "INSERT INTO FUNCTION s3": theirs,
                    "icefence / INSERT": ours / theirs,
                    "icefence peak MiB": contest.peak_mib,
                },
            )


if __name__ == "__main__":
    main()
