"""Reads the random tables of `lake_corpus` through every read path, and compares with Spark.

Usage: scripts/python -m harness.differential FIRST[-LAST] [PATH...]
With one seed it also prints the table's history. ICEFENCE_ENGINE=listening takes that server.
"""

import collections
import contextlib
import json
import math
import operator
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.clickhouse import QueryError, literal
from harness.front import Front
from harness.host import Host
from harness.lake_corpus import corpus
from harness.lake_model import (
    DAY,
    FAR_DAYS,
    as_clickhouse_shows,
    from_clickhouse,
    kind,
    random_value,
    sql_value,
)
from harness.peers import start_icefence
from harness.process import Closing
from harness.web import fetch

CAUSES = {
    "orc-positions": {"orc"},
    "equality-nulls": {"equality deletes"},
    "equality-scope": {"equality deletes"},
    "equality-columns": {"equality deletes"},
    "initial-default": {"initial default"},
    "null-struct": {"required field in optional struct"},
    "stray-file": {"file outside the folder"},
    "column-names": {"schema changes"},
    "orc-uuid": {"orc"},
    "orc-1969": {"orc"},
    "nested-decimal": {"schema changes"},
    "old-reader": {
        "orc",
        "deletion vectors",
        "equality deletes",
        "position deletes",
        "narrow types",
        "required field in optional struct",
    },
    "int96": {"int96"},
    "partition-column": {"partition column not stored"},
}
"""Each cause of a refusal in the manual, and the features of which a table must have one for it."""

_FORMAT = (
    "output_format_json_quote_denormals = 1, output_format_json_named_tuples_as_objects = 1, "
    "session_timezone = 'Asia/Tokyo'"
)
_OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def _has_answer(record: Any) -> bool:
    """Spark fails on a few tables, and does not apply an equality delete whose key has a UUID."""
    steps = [line.partition(" {") for line in record["log"]]
    deletes = [json.loads("{" + rest) for what, _, rest in steps if what == "delete values"]
    keys = [row[name] for step in deletes for row in step["rows"] for name in step["columns"]]
    return "failure" not in record and not any(re.match(r"\w{8}-\w{4}-", str(key)) for key in keys)


def _mended(record: Any) -> Any:
    """Spark reads these times a second early from pyarrow's ORC. They get the value written."""
    text = json.dumps(record)
    for written in (day * DAY + 5 for day in FAR_DAYS if day < 0):
        text = text.replace(str(written - 1_000_000), str(written))
    record = json.loads(text)
    if any('"format": "orc"' in line for line in record["log"]):  # perhaps only in delete files
        record["features"] = sorted({*record["features"], "orc"})
    return record


@dataclass
class Table:
    """A record of the corpus, registered as `name`."""

    name: str
    record: Any

    def schema(self, ref: str = "main") -> Any:
        metadata, wanted = self.record["metadata"], self.record["metadata"]["current-schema-id"]
        if ref == "old_tag":
            head = metadata["refs"][ref]["snapshot-id"]
            wanted = next(s for s in metadata["snapshots"] if s["snapshot-id"] == head)["schema-id"]
        return next(schema for schema in metadata["schemas"] if schema["schema-id"] == wanted)

    def filters(self, count: int) -> Iterator[tuple[str, list[Any]]]:
        """Conditions, and those of Spark's rows that meet them. A NaN compares as in ClickHouse."""
        rng = random.Random(self.record["seed"])
        leaves = [([f["name"]], f["type"]) for f in self.schema()["fields"]]
        for path, of in list(leaves):
            if kind(of) == "struct":
                leaves += [([*path, f["name"]], f["type"]) for f in of["fields"]]
        leaves = [leaf for leaf in leaves if kind(leaf[1]) not in ("struct", "list", "map")]
        for _ in range(count):
            path, of = rng.choice(leaves)
            column, negated = ".".join(path), rng.random() < 0.3
            constant = random_value(rng, of, True, True)
            sign = rng.choice(["=", "!="] if of == "uuid" else list(_OPERATORS))
            odd = isinstance(constant, float) and not (constant == 0 or 0 < abs(constant) < 1e9)
            if odd or kind(of) in ("binary", "fixed") or rng.random() < 0.15:
                sign = "IS NULL"
            text = f"{column} {sign} {'' if sign == 'IS NULL' else sql_value(of, constant)}"
            rows = []
            for row in self.record["rows"]["main"]:
                value = row[path[0]] if len(path) == 1 else (row[path[0]] or {}).get(path[1])
                if sign == "IS NULL":
                    met = value is None
                else:
                    met = None if value is None else _OPERATORS[sign](value, constant)
                rows += [row] if met is not None and met != negated else []
            yield (f"NOT ({text})" if negated else text), rows


@dataclass
class Read:
    """`source` follows FROM, and must give `rows` in the columns of `ref`."""

    source: str
    rows: list[Any]
    ref: str = "main"
    job: str | None = None  # the type of a job that must first make `source`


def reads_of(source: Callable[[str], str]) -> Callable[[Table], Iterator[Read]]:
    """Each ref whole, and main under a few WHEREs. `source` takes a reference."""

    def reads(table: Table) -> Iterator[Read]:
        for ref, rows in table.record["rows"].items():
            yield Read(source(f"{table.name}@{ref}"), rows, ref)
        for condition, rows in table.filters(3):
            yield Read(f"{source(table.name)} WHERE {condition}", rows)

    return reads


def _scans(table: Table) -> Iterator[Read]:
    for condition, rows in table.filters(5):
        yield Read(f"eval(iceberg_scan('{table.name}', {literal(condition)}))", rows)


def _changes(table: Table) -> Iterator[Read]:
    """A first load, and every step since the last commit that removed rows."""
    record, rows = table.record, table.record["rows"]["main"]
    if record["metadata"]["format-version"] == 1:
        return
    yield Read(f"eval(iceberg_changes('{table.name}', 0))", rows)
    if record["cursor"] and len(record["since cursor"]) > 0:
        new = [row for row in rows if row["id"] in record["since cursor"]]
        yield Read(f"changes since {record['cursor']}", new)


def _job(job: str) -> Callable[[Table], Iterator[Read]]:
    def reads(table: Table) -> Iterator[Read]:
        target = f"{job}.{table.name[5:]}"
        if job == "attach" or table.record["metadata"]["format-version"] > 1:
            yield Read(target, table.record["rows"]["main"], job=job)
        if job == "attach":
            for condition, rows in table.filters(2):
                yield Read(f"{target} WHERE {condition}", rows, job=job)

    return reads


PATHS: dict[str, Callable[[Table], Iterator[Read]]] = {
    "files": reads_of(lambda name: f"eval(iceberg_safe_attach('files:{name}'))"),
    "pinned": reads_of(lambda name: f"eval(iceberg_safe_attach('pinned:{name}'))"),
    "scan": _scans,
    "changes": _changes,
    "attach": _job("attach"),
    "append": _job("append"),
}


@dataclass
class Verdict:
    """`faults` are wrong answers, errors of the engine's own, and refusals without a true cause."""

    faults: list[str] = field(default_factory=list)
    answered: collections.Counter[str] = field(default_factory=collections.Counter)
    asked: collections.Counter[str] = field(default_factory=collections.Counter)
    causes: collections.Counter[str] = field(default_factory=collections.Counter)

    def __str__(self) -> str:
        shares = [f"{path}: {self.answered[path]} of {n} tables" for path, n in self.asked.items()]
        return "\n".join([*self.faults, *shares, f"refused for: {dict(self.causes)}"])


class Lake(Closing):
    """The tables of `seeds` in a new catalog, and a host with a catalog section per plan."""

    def __init__(self, folder: Path, seeds: range) -> None:
        self.running = contextlib.ExitStack()
        warehouse, records = corpus(seeds)
        self.catalog = start_icefence(warehouse.parent, None, "--db", folder / "catalog.db")
        self.running.enter_context(self.catalog.child)
        self.catalog.client.create_namespace("lake")
        self.tables = [Table(f"lake.t{r['seed']}", _mended(r)) for r in records if _has_answer(r)]
        for table in self.tables:
            body = {"name": table.name[5:], "metadata-location": table.record["file"]}
            fetch("POST", f"{self.catalog.uri}/v1/namespaces/lake/register", body).ok()
        self.host = self.running.enter_context(Host(folder / "host", self.catalog.settings()))
        self.follower = Host(folder / "follower", self.catalog.settings())
        for plan in ("files", "pinned"):
            self.host.configure({**self.catalog.settings(), "plan": plan}, f"catalog.{plan}")

    def _rows(self, engine: Any, table: Table, read: Read) -> list[Any]:
        if read.job:
            job = {"type": read.job, "table": table.name, "target": read.source.split()[0]}
            self.follower.configure(job, "job.only")
            if (done := self.follower.run("follow", "--once", status=None)).returncode != 0:
                raise QueryError(done.stderr)
        if since := re.fullmatch(r"changes since (\d+)", read.source):
            rows, step = [], {"snapshot_id": since[1], "more": True}
            while step["more"]:
                source = f"eval(iceberg_changes('{table.name}', {step['snapshot_id']}))"
                rows += self._rows(engine, table, Read(source, []))
                step = self.host.json("changes", table.name, "--after", step["snapshot_id"])
            return rows
        columns = "* EXCEPT ('^_iceberg_')"
        text = engine.query(
            f"SELECT {columns} FROM {read.source} SETTINGS {_FORMAT}", "JSONEachRow"
        )
        lines = [line.decode("latin-1") for line in text.split(b"\n") if line]
        found = [json.loads(line, parse_int=str, parse_float=str) for line in lines]
        return [from_clickhouse(table.schema(read.ref), row) for row in found]

    def _judge(self, engine: Any, table: Table, read: Read) -> tuple[str | None, str | None]:
        """A fault, and the cause of a refusal."""
        try:
            found = self._rows(engine, table, read)
        except QueryError as error:
            named = re.search(r"icefence: .*?\[([a-z0-9-]+)\]", str(error))
            if named and CAUSES.get(named[1], set()) & set(table.record["features"]):
                return None, named[1]
            # Up to 26.7 ClickHouse itself refuses a far date, and names the column and the range.
            far_date = re.search(r"Code: 321\..* Input value -?\d+ .*Date32", str(error))
            if far_date and engine.value("SELECT version()").startswith(("25.", "26.7.")):
                return None, "old-reader"
            return f"failed: {' '.join(str(error).split())[:400]}", None
        expected = [as_clickhouse_shows(table.schema(read.ref), row) for row in read.rows]
        found, expected = (sorted(rows, key=lambda row: row["id"]) for rows in (found, expected))
        ids, wanted = ([row["id"] for row in rows] for rows in (found, expected))
        if ids != wanted:
            return f"gave the rows {ids}, not {wanted}", None
        for ours, theirs in zip(found, expected, strict=True):
            if wrong := {k: (ours.get(k, math.nan), v) for k, v in theirs.items() if ours[k] != v}:
                return f"gave, and should give, in row {ours['id']}: {wrong}", None
        return None, None

    def compare(self, engine: Any, paths: dict[str, Callable[[Table], Iterator[Read]]]) -> Verdict:
        verdict = Verdict()
        url = getattr(engine, "url", None) or self.running.enter_context(Front(engine)).url
        self.follower.configure({"url": url}, "clickhouse.default")
        for table in self.tables:
            for path, reads in paths.items():
                outcomes = [(read, *self._judge(engine, table, read)) for read in reads(table)]
                faults = [f"{read.source} {fault}" for read, fault, _ in outcomes if fault]
                causes = {cause for _, _, cause in outcomes if cause}
                verdict.faults += [f"{fault} {table.record['features']}" for fault in faults[:1]]
                verdict.causes.update(causes)
                verdict.asked[path] += bool(outcomes)
                verdict.answered[path] += bool(outcomes) and not faults and not causes
        return verdict

    def close(self) -> None:
        self.running.close()


def main(span: str, *chosen: str) -> None:
    first, _, last = span.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    with tempfile.TemporaryDirectory() as folder, Lake(Path(folder), seeds) as lake:
        if not last:
            print("\n".join(step[:200] for table in lake.tables for step in table.record["log"]))
        paths = {path: PATHS[path] for path in chosen or PATHS}
        listens = os.environ.get("ICEFENCE_ENGINE") == "listening"
        engine = lake.host.listening_clickhouse() if listens else lake.host.clickhouse()
        print(lake.compare(engine, paths))


if __name__ == "__main__":
    main(*sys.argv[1:])
