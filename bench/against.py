"""This build against another, such as the last release: warm queries, head lookups and commits.

Both builds use one engine, one catalog and one store, and take turns.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from commit import file_contents
from common import Report, interleave, options, workspace
from harness import tables
from harness.catalog import Catalog
from harness.host import Host
from harness.library import Library
from harness.storage import S3Storage
from harness.worker import declaration
from scan import make_table
from synthetic import write_parts

SIDES = ("other", "this")


@contextlib.contextmanager
def using(side: str, other: Path) -> Iterator[None]:
    """Makes the harness start that side's programs."""
    own = os.environ.get("ICEFENCE_BUILD", "build")
    os.environ["ICEFENCE_BUILD"] = own if side == "this" else str(other)
    yield
    os.environ["ICEFENCE_BUILD"] = own


def race(report: Report, case: str, sides: Mapping[str, Callable[[], object]], rounds: int) -> None:
    other, this = (timing.p50 for timing in interleave(sides, rounds, warmup=5).values())
    cells = {"Other ms": other, "This ms": this, "This / other": this / other}
    report.row("Against another build (medians)", {"Case": case, "Runs": rounds, **cells})


def other_functions(folder: Path) -> str:
    """Config that declares the other build's iceberg_safe_attach, as other_attach."""
    function = declaration("iceberg_safe_attach")
    for name, text in [("name", "other_attach"), ("command", "other-udf iceberg_safe_attach")]:
        next(function.iter(name)).text = text
    path = folder / "other.xml"
    path.write_text(f"<functions>{ElementTree.tostring(function, 'unicode')}</functions>")
    key = "user_defined_executable_functions_config"
    return f"<{key}>{path}</{key}>"


def queries(report: Report, catalog: Catalog, host: Host, other: Path, rounds: int) -> None:
    assert isinstance(catalog.storage, S3Storage)
    for plan in ("files", "pinned"):
        host.configure({**catalog.settings(), "plan": plan}, f"catalog.{plan}")
    engine = host.clickhouse(s3=catalog.storage, config=other_functions(host.folder))
    (engine.folder / "user_scripts/other-udf").symlink_to(other / "bin/icefence-udf")
    for files in (10, 100):
        name = make_table(catalog, write_parts(catalog, files), 10).name
        for plan in ("files", "pinned"):
            sides = {
                side: functools.partial(
                    engine.query, f"SELECT sum(total) FROM eval({function}('{plan}:{name}'))"
                )
                for side, function in zip(
                    SIDES, ("other_attach", "iceberg_safe_attach"), strict=True
                )
            }
            race(report, f"a sum over {files} files, plan = {plan}", sides, rounds * 10 // files)


def lookups(report: Report, catalog: Catalog, host: Host, other: Path, rounds: int) -> None:
    name = f"{catalog.new_namespace()}.orders"
    tables.create_orders(catalog, name, [1])
    sides = {}
    for side in SIDES:
        with using(side, other):
            sides[side] = functools.partial(host.worker(), name)
    race(report, f"iceberg_head, {catalog.kind}", sides, rounds)


def commits(report: Report, catalog: Catalog, host: Host, other: Path, rounds: int) -> None:
    files = [f"{catalog.root}/inbox/{number}.parquet" for number in range(rounds + 5)]
    for number, file in enumerate(files):
        catalog.storage.write(file, file_contents(number))

    def committer(library: Library) -> Callable[[], object]:
        name, left = f"{catalog.new_namespace()}.orders", iter(files)
        tables.create_orders(catalog, name)
        return lambda: library.send(name, [next(left)])

    with contextlib.ExitStack() as stack:
        sides = {}
        for side in SIDES:
            with using(side, other):
                sides[side] = committer(stack.enter_context(Library(host.config)))
        race(report, f"a commit of one file, {catalog.kind}", sides, rounds)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("build", type=Path, help="the other build's folder")
    chosen = parser.parse_args()
    report, other = Report("against", chosen.quick), chosen.build.resolve()
    rounds = 20 if chosen.quick else 300
    with workspace() as (folder, peers):
        for kind in ("icefence", "icefence-s3"):
            catalog = peers.catalog(kind)
            with Host(folder / kind, catalog.settings()) as host:
                lookups(report, catalog, host, other, 20 * rounds)
                commits(report, catalog, host, other, rounds)
                if catalog.on_s3:
                    queries(report, catalog, host, other, rounds)


if __name__ == "__main__":
    main()
