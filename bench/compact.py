"""`icefence compact` against Spark's rewrite_data_files, on small files in S3; and its memory."""

import contextlib
import functools
import random
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.types import DoubleType, LongType, NestedField, StringType, TimestamptzType

from common import Report, interleave, options, workspace
from distance import at_distance
from harness.catalog import Catalog
from harness.commits import parquet
from harness.host import Host
from harness.spark import Spark

SCHEMA = Schema(
    NestedField(1, "id", LongType()),
    NestedField(2, "part", LongType()),
    NestedField(3, "at", TimestamptzType()),
    NestedField(4, "customer", StringType()),
    NestedField(5, "total", DoubleType()),
)
ROWS_PER_FILE = 1000
PARTITIONS = 10


def write_files(catalog: Catalog, count: int) -> str:
    """Gives a pattern for them. Any number of tables may share them, as none is ever expired."""
    folder, chance = f"{catalog.root}/small-{count}", random.Random(0)
    names = pa.array(f"customer-{chance.randrange(10**6)}" for _ in range(count + ROWS_PER_FILE))
    totals = pa.array(chance.randrange(10**5) / 100 for _ in range(count + ROWS_PER_FILE))

    def write(number: int) -> None:
        ids = pa.array(range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE))
        columns = [ids, pa.repeat(number % PARTITIONS, ROWS_PER_FILE), ids]
        columns += [names.slice(number, ROWS_PER_FILE), totals.slice(number, ROWS_PER_FILE)]
        rows = pa.table(columns, schema=schema_to_pyarrow(SCHEMA))
        catalog.storage.write(f"{folder}/{number:05}.parquet", parquet(rows))

    write(0)  # makes the store's client before the threads need it
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(1, count)))
    return f"{folder}/*.parquet"


class SmallFiles:
    """A table of small files, which can be put back as it was."""

    def __init__(self, catalog: Catalog, host: Host, files: str, partitioned: bool) -> None:
        self.catalog, self.name = catalog, f"{catalog.new_namespace()}.small"
        table = catalog.client.create_table(self.name, SCHEMA)
        if partitioned:
            with table.update_spec() as spec:
                spec.add_identity("part")
        added = host.json("register", self.name, files)
        self.first, self.rows = added["snapshot_id"], added["added_records"]
        self.files_after = PARTITIONS if partitioned else 1

    def restore(self) -> None:
        """Also checks what the last rewrite left."""
        table = self.catalog.client.load_table(self.name)
        head = table.current_snapshot()
        assert head
        assert head.summary
        if head.snapshot_id != self.first:
            left = [head.summary[key] for key in ("total-data-files", "total-records")]
            assert left == [str(self.files_after), str(self.rows)], left
            table.manage_snapshots().rollback_to_snapshot(self.first).commit()


def peak_mib(host: Host, table: SmallFiles) -> tuple[float, float]:
    """Also the seconds that it took. A child's rusage would count the Python that started it."""
    began, peak = time.perf_counter(), 0
    process = host.spawn("compact", table.name).process
    while process.poll() is None:
        with contextlib.suppress(OSError):
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
        time.sleep(0.005)
    assert process.returncode == 0
    seconds = time.perf_counter() - began
    table.restore()
    return peak / 1024, seconds


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--delay-ms", type=int, default=20)
    parser.add_argument("--memory-files", type=int, nargs="*", default=[1000, 10000])
    chosen = parser.parse_args()
    report, scale = Report("compact", chosen.quick), 10 if chosen.quick else 1
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        catalog = peers.catalog("icefence-s3")
        host = stack.enter_context(Host(folder / "host", catalog.settings()))
        engine = host.listening_clickhouse(s3=peers.seaweedfs.reader)
        host.configure({"url": engine.url}, "clickhouse.default")
        files = functools.cache(lambda count: write_files(catalog, count // scale))
        for count in chosen.memory_files:
            peak, seconds = peak_mib(host, SmallFiles(catalog, host, files(count), False))
            cells = {"files": count // scale, "seconds": seconds, "peak MiB": peak}
            report.row("Memory of icefence compact", cells)

        flat, split = (SmallFiles(catalog, host, files(1000), each) for each in (False, True))
        near = peers.seaweedfs.storage.endpoint
        far = at_distance(stack, folder, near, chosen.delay_ms)
        spark = stack.enter_context(Spark(catalog, folder, "-XX:+UseParallelGC"))
        # Spark is slow at a distance, so that case is run once, when the JVM is warm.
        for table, store, warmup, rounds in (
            (split, near, 2, chosen.rounds),
            (flat, near, 1, chosen.rounds),
            (split, far, 0, 1),
        ):
            host.configure({"s3.endpoint": store})
            lake = "lake" if store == near else "far"
            if store == far:
                spark.add_catalog(lake, **{"s3.endpoint": far})
            call = f"CALL {lake}.system.rewrite_data_files('{lake}.{table.name}')"
            sides: dict[str, Callable[[], object]] = {
                "icefence": functools.partial(host.run, "compact", table.name),
                "Spark": functools.partial(spark.sql, call),
            }
            timings = interleave(sides, rounds, warmup, before_each=table.restore)
            table.restore()
            ours, theirs = timings["icefence"].p50, timings["Spark"].p50
            report.row(
                f"Compacting {1000 // scale:,} files of 1,000 rows (median ms)",
                {
                    "store ms away": 0 if store == near else chosen.delay_ms,
                    "partitions": table.files_after,
                    "icefence": ours,
                    "Spark": theirs,
                    "ratio": theirs / ours,
                },
            )


if __name__ == "__main__":
    main()
