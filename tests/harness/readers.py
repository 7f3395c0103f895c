"""Iceberg readers behind one interface: PyIceberg, Iceberg's Java library, ClickHouse and DuckDB.

Each returns rows as dicts of plain values, ordered by the column `id`. A filter is a list of
`Condition`s, all of which must hold.
"""

import datetime
import decimal
import json
import re
import subprocess
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table

from harness import duckdb, install
from harness.catalog import Catalog
from harness.clickhouse import Session, literal
from harness.process import Child, Closing
from harness.storage import bucket_and_key, local_path

Rows = list[dict[str, Any]]


class Condition(NamedTuple):
    column: str
    operator: str  # "eq", "lt-eq", "gt-eq" or "is-null"
    value: pa.Scalar | None = None


def plain(value: pa.Scalar) -> Any:
    """A value that compares exactly: floats as text, for NaN and -0.0, and times as numbers."""
    kind = value.type
    if not value.is_valid:
        return None
    if isinstance(value, pa.ExtensionScalar):
        return plain(value.value)
    if pa.types.is_struct(kind):
        return [plain(field) for field in value.values()]
    if pa.types.is_nested(kind):
        return [plain(element) for element in value.values]
    if pa.types.is_temporal(kind):
        return value.value
    return repr(value.as_py()) if pa.types.is_floating(kind) else value.as_py()


def plain_rows(table: pa.Table) -> Rows:
    columns = {name: [plain(value) for value in table[name]] for name in table.column_names}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return sorted(rows, key=lambda row: row["id"])


def arrow_schema(table: Table) -> pa.Schema:
    return schema_to_pyarrow(table.schema(), include_field_ids=False)


def _json_value(value: pa.Scalar) -> Any:
    """Iceberg's JSON form of a single value."""
    if pa.types.is_timestamp(value.type):
        text = value.cast(pa.timestamp(value.type.unit)).cast(pa.string()).as_py()
        return text.replace(" ", "T") + ("+00:00" if value.type.tz else "")
    python = value.as_py()
    if isinstance(python, bytes):
        return python.hex()
    if isinstance(python, decimal.Decimal):
        return f"{python:f}"
    return python if isinstance(python, int | float) else str(python)


class PyIcebergReader:
    @staticmethod
    def expression(conditions: Sequence[Condition]) -> expressions.BooleanExpression:
        kinds = {
            "eq": expressions.EqualTo,
            "lt-eq": expressions.LessThanOrEqual,
            "gt-eq": expressions.GreaterThanOrEqual,
        }
        terms = [
            expressions.IsNull(name) if value is None else kinds[operator](name, value.as_py())
            for name, operator, value in conditions
        ]
        return expressions.And(expressions.AlwaysTrue(), expressions.AlwaysTrue(), *terms)

    def rows(self, _: Catalog, table: Table, conditions: Sequence[Condition] = ()) -> Rows:
        return plain_rows(table.scan(self.expression(conditions)).to_arrow())


def _from_java(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return [_from_java(part, field.type) for part, field in zip(value, kind, strict=True)]
    if pa.types.is_nested(kind):
        return [_from_java(element, kind.field(0).type) for element in value]
    if kind == pa.uuid():
        return uuid.UUID(value).bytes
    if pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return bytes.fromhex(value)
    if pa.types.is_time(kind):
        return plain(pa.scalar(datetime.time.fromisoformat(value), kind))
    return repr(float(value)) if pa.types.is_floating(kind) else plain(pa.scalar(value).cast(kind))


class JavaReader(Closing):
    def __init__(self, folder: Path) -> None:
        java = install.tool("The Java reader", "java")
        classpath = install.java_classpath(Path(__file__).parent / "java_reader")
        flags = ("-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        argv = [java, *flags, "-cp", classpath, "TableReader"]
        self._child = Child(argv, folder / "reader.log", **pipes)

    def rows(self, catalog: Catalog, table: Table, conditions: Sequence[Condition] = ()) -> Rows:
        tree: Any = True
        for name, operator, value in conditions:
            operand = {} if value is None else {"value": _json_value(value)}
            term = {"type": operator, "term": name, **operand}
            tree = {"type": "and", "left": tree, "right": term}
            if value is not None:  # the library sorts null below every value
                tree = {"type": "and", "left": tree, "right": {"type": "not-null", "term": name}}
        s3 = {"s3.path-style-access": "true", "client.region": "us-east-1"}
        properties = catalog.storage.properties() | (s3 if catalog.on_s3 else {})
        request = {"metadata": table.metadata_location, "properties": properties, "filter": tree}
        process = self._child.process
        assert process.stdin
        assert process.stdout
        print(json.dumps(request), file=process.stdin, flush=True)
        reply = json.loads(process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        fields = arrow_schema(table)
        rows = (_from_java(row, pa.struct(fields)) for row in reply["rows"])
        named = (dict(zip(fields.names, row, strict=True)) for row in rows)
        return sorted(named, key=lambda row: row["id"])

    def close(self) -> None:
        self._child.kill()


_SIGNS = {"eq": "=", "lt-eq": "<=", "gt-eq": ">="}


def _sql_value(value: pa.Scalar) -> str:
    kind, text = value.type, _json_value(value)
    if pa.types.is_timestamp(kind):
        return (
            f"toDateTime64('{text.removesuffix('+00:00')}', {9 if kind.unit == 'ns' else 6}, 'UTC')"
        )
    if pa.types.is_time(kind):
        return str(value.value)
    if isinstance(value.as_py(), bytes):
        return f"unhex('{text}')"
    return literal(text) if isinstance(text, str) else str(text)


class ClickHouseReader:
    """The engine's own Iceberg reader, pinned to the table's metadata file."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def rows(self, catalog: Catalog, table: Table, conditions: Sequence[Condition] = ()) -> Rows:
        folder, name = re.split(r"(?=metadata/[^/]+$)", table.metadata_location)
        if catalog.on_s3:
            url = "/".join([catalog.storage.properties()["s3.endpoint"], *bucket_and_key(folder)])
            source = f"icebergS3(lake, url = {literal(url)}"
        else:
            source = f"icebergLocal({literal(f'{local_path(folder)}/')}"
        terms = [
            f"`{column}` " + ("IS NULL" if value is None else f"{_SIGNS[sign]} {_sql_value(value)}")
            for column, sign, value in conditions
        ]
        answer = self._session.query(
            f"SELECT * FROM {source}, SETTINGS iceberg_metadata_file_path = {literal(name)})"
            f" WHERE {' AND '.join(terms) or 1} SETTINGS output_format_arrow_string_as_string = 0",
            "ArrowStream",
        )
        found = pa.ipc.open_stream(answer).read_all()
        return plain_rows(found.cast(arrow_schema(table)))


class DuckDBReader:
    """DuckDB's Iceberg extension, pinned to the table's metadata file. It reads only Parquet."""

    def __init__(self, session: duckdb.DuckDB) -> None:
        self._session = session

    def rows(self, catalog: Catalog, table: Table, conditions: Sequence[Condition] = ()) -> Rows:
        def term(column: str, operator: str, value: pa.Scalar | None) -> str:
            if value is None:
                return f'"{column}" IS NULL'
            text = duckdb.literal(str(_json_value(value)))
            operand = f"unhex({text})" if isinstance(value.as_py(), bytes) else text
            return f'"{column}" {_SIGNS[operator]} {operand}'

        self._session.use_storage(catalog)
        found = self._session.arrow(
            f"FROM iceberg_scan({duckdb.literal(table.metadata_location)})"
            f" WHERE {' AND '.join(term(*condition) for condition in conditions) or 'true'}"
        )
        return plain_rows(found.cast(arrow_schema(table)))
