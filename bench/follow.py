"""Commit-to-visible latency of follow jobs, and an incremental refresh against a full one."""

import contextlib
import functools
import itertools
import random
import time
from pathlib import Path

import pyarrow.parquet as pq

from common import Report, Timing, interleave, options, workspace
from harness.catalog import Catalog
from harness.clickhouse import ClickHouse, literal
from harness.front import Front
from harness.host import Host
from harness.process import wait_until
from harness.tables import create_orders, orders


class Writer:
    """Commits files of `rows` rows with `icefence register`."""

    def __init__(self, host: Host, catalog: Catalog, name: str, rows: int) -> None:
        self.host, self.name, self.rows, self.total = host, name, rows, 0
        self.folder = Path(create_orders(catalog, name).location().removeprefix("file://"))
        self._serial = itertools.count()

    def commit(self, files: int = 1) -> None:
        paths = [self.folder / f"{next(self._serial)}.parquet" for _ in range(files)]
        for path in paths:
            pq.write_table(orders(range(self.total, self.total + self.rows)), path)
            self.total += self.rows
        self.host.run("register", self.name, *paths)


def latency(host: Host, engine: ClickHouse, writer: Writer, kind: str, commits: int) -> Timing:
    """From the snapshot's own timestamp, which precedes its commit, until a query counts it."""
    seen = target = writer.name
    job = {"type": "attach", "table": writer.name, "target": target}
    writer.commit()
    host.configure(job if kind == "refresh" else {**job, "type": kind}, f"job.{kind}")
    host.run("follow", "--once", kind)
    if kind == "refresh":
        seen = f"{target}_copy"
        engine.query(
            f"CREATE MATERIALIZED VIEW {seen} REFRESH EVERY 1 YEAR"
            f" ENGINE = MergeTree ORDER BY tuple() EMPTY AS SELECT * FROM {target}"
        )
        host.configure({"type": kind, "views": seen}, f"job.{kind}")
    timing, chance = Timing(), random.Random(0)
    with contextlib.closing(host.spawn("follow", kind)):
        for _ in range(commits):
            time.sleep(chance.uniform(0, 0.1))
            writer.commit()
            while engine.value(f"SELECT count() FROM {seen}") < writer.total:
                time.sleep(0.01)
            visible_ms = time.time() * 1000
            head = f"toUnixTimestamp64Milli(iceberg_head('{writer.name}').committed_at)"
            timing.samples.append(visible_ms - engine.value(f"SELECT {head}"))
    return timing


def refresh(engine: ClickHouse, view: str) -> None:
    engine.query(f"SYSTEM REFRESH VIEW {view}")
    engine.query(f"SYSTEM WAIT VIEW {view}")


def refreshes(
    host: Host, catalog: Catalog, engine: ClickHouse, writer: Writer, rounds: int
) -> dict[str, Timing]:
    """Before every timed refresh, one more file is committed for that side to find."""
    name = writer.name
    engine.query(host.run("ddl", name).stdout.replace("EVERY 1 MINUTE", "EVERY 1 YEAR"))
    engine.query("SET allow_experimental_database_iceberg = 1")
    engine.query(
        f"CREATE DATABASE lake ENGINE = DataLakeCatalog({literal(catalog.uri + '/v1')}, 'Parquet')"
        " SETTINGS catalog_type = 'rest', warehouse = 'lake', vended_credentials = 0"
    )
    engine.query(
        f"CREATE MATERIALIZED VIEW {name}_full REFRESH EVERY 1 YEAR"
        f" ENGINE = MergeTree ORDER BY tuple() EMPTY AS SELECT * FROM lake.`{name}`"
    )
    fixed = literal(str(writer.folder / "0.parquet"))
    # The least that any appending refresh costs: one fixed file, with no cursor and no icefence.
    engine.query(
        f"CREATE MATERIALIZED VIEW {name}_floor REFRESH EVERY 1 YEAR APPEND ENGINE = MergeTree"
        f" ORDER BY tuple() EMPTY AS SELECT * FROM file({fixed})"
    )
    sides = {
        "floor": functools.partial(refresh, engine, f"{name}_floor"),
        "incremental": functools.partial(refresh, engine, f"{name}_feed"),
        "full": functools.partial(refresh, engine, f"{name}_full"),
    }

    def one_file_behind() -> None:
        sides["incremental"]()
        writer.commit()

    timings = interleave(sides, rounds, seconds=25, before_each=one_file_behind)
    for side, view in (("incremental", name), ("full", f"{name}_full")):
        sides[side]()
        wait_until(functools.partial(has_rows, engine, view, writer.total), f"{view} is whole", 1)
    return timings


def has_rows(engine: ClickHouse, view: str, rows: int) -> bool:
    return bool(engine.value(f"SELECT count() FROM {view}") == rows)


def main() -> None:
    quick = options(__doc__).parse_args().quick
    report = Report("follow", quick)
    with workspace() as (folder, peers):
        catalog = peers.catalog("icefence")
        namespace = catalog.new_namespace()
        with Host(folder / "host", catalog.settings()) as host:
            engine = host.clickhouse()
            files = 100 if quick else 1000
            writer = Writer(host, catalog, f"{namespace}.large", 1000)
            writer.commit(files)
            timings = refreshes(host, catalog, engine, writer, 5 if quick else 15)
            ours, peer = timings["incremental"].p50, timings["full"].p50
            report.row(
                "Refresh after one new file of 1,000 rows (median ms)",
                {
                    "files": files,
                    "incremental": ours,
                    "DataLakeCatalog": peer,
                    "ratio": peer / ours,
                    "one fixed file, no icefence": timings["floor"].p50,
                },
            )
            with Front(engine) as front:
                host.configure({"url": front.url}, "clickhouse.default")
                for kind in ("attach", "refresh", "append"):
                    writer = Writer(host, catalog, f"{namespace}.{kind}", 100)
                    commits = 5 if quick else 40
                    timing = latency(host, engine, writer, kind, commits)
                    report.row(
                        "Commit to visible, polling every 250 ms (ms)",
                        {"job": kind, "commits": commits, "p50": timing.p50, "p99": timing.p99},
                    )


if __name__ == "__main__":
    main()
