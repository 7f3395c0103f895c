"""Iceberg types as JSON, and their values in one plain form that every engine's rows are put in.

Dates are days and timestamps microseconds since 1970, decimals are unscaled, bytes are hex, a
struct is a dict and a map a list of pairs.
"""

import datetime
import decimal
import math
import random
import re
from typing import Any

import pyarrow as pa

DAY = 86_400_000_000
FAR_DAYS = [-719162, -25568, 120530, 2932896]  # 0001-01-01, 1899-12-31, 2300-01-01, 9999-12-31

_USUAL: dict[str, list[Any]] = {
    "boolean": [True, False],
    "int": [-3, 0, 1, 7, 42],
    "long": [-5, 0, 1, 7, 2**40],
    "float": [-1.5, 0.0, 7.0, 8.25],
    "double": [-1.5, 0.0, 7.0, 0.1],
    "decimal": [-150, 0, 1, 12345],
    "date": [-1, 0, 20178, 20179, 20500],
    "timestamp": [-1, 0, 20178 * DAY + 22 * DAY // 24, 20179 * DAY + 1, 20156 * DAY + DAY // 10],
    "string": ["", "a", "b", "it's", "née", "a/b=c d"],
    "binary": ["", "00", "61", "ff00fe"],
    "fixed": ["00000000", "61626364", "ff0000ff"],
    "uuid": ["00000000-0000-0000-0000-000000000001", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
}
_EXTREME: dict[str, list[Any]] = {
    "int": [-(2**31), 2**31 - 1],
    "long": [-(2**63), 2**63 - 1],
    "float": [math.nan, math.nan, -0.0, math.inf, -math.inf],
    "double": [math.nan, math.nan, -0.0, math.inf, 1.7e308, 5e-324],
    "decimal": [-999_999_999, 999_999_999],
    "date": FAR_DAYS,
    "timestamp": [day * DAY + 5 for day in FAR_DAYS],
    "string": ["z" * 40, "\U0010ffff" * 20],
}


def kind(of: Any) -> str:
    """The type without its parameters. Both kinds of timestamp are "timestamp"."""
    return of["type"] if isinstance(of, dict) else re.split(r"[(\[]|tz$", of)[0]


def scale(of: str) -> int:
    return int(re.findall(r"\d+", of)[1])


def random_value(rng: random.Random, of: Any, required: bool, extremes: bool) -> Any:
    if not required and rng.random() < 0.2:
        return None
    if kind(of) == "struct":
        fields = of["fields"]
        return {f["name"]: random_value(rng, f["type"], f["required"], extremes) for f in fields}
    if kind(of) == "list":
        size = rng.randrange(3)
        return [random_value(rng, of["element"], False, extremes) for _ in range(size)]
    if kind(of) == "map":
        keys = "ab"[: rng.randrange(3)]
        return [[key, random_value(rng, of["value"], False, extremes)] for key in keys]
    rare = extremes and kind(of) in _EXTREME and rng.random() < 0.25
    return rng.choice((_EXTREME if rare else _USUAL)[kind(of)])


def as_clickhouse_shows(of: Any, value: Any) -> Any:
    """ClickHouse has no NULL list, map or struct. NaN and -0.0 become texts, to compare equal."""
    if kind(of) == "struct":
        fields, value = of["fields"], value or {}
        return {f["name"]: as_clickhouse_shows(f["type"], value.get(f["name"])) for f in fields}
    if kind(of) == "list":
        return [as_clickhouse_shows(of["element"], item) for item in value or []]
    if kind(of) == "map":
        return [[key, as_clickhouse_shows(of["value"], item)] for key, item in value or []]
    return repr(value) if isinstance(value, float) else value


def arrow_type(of: Any) -> pa.DataType:
    if kind(of) == "struct":
        return pa.struct(
            pa.field(f["name"], arrow_type(f["type"]), not f["required"]) for f in of["fields"]
        )
    if kind(of) == "list":
        return pa.list_(arrow_type(of["element"]))
    if kind(of) == "map":
        return pa.map_(pa.string(), arrow_type(of["value"]))
    if kind(of) == "decimal":
        return pa.decimal128(*map(int, re.findall(r"\d+", of)))
    if kind(of) == "timestamp":
        return pa.timestamp("us", "UTC" if of == "timestamptz" else None)
    names = {"int": "int32", "long": "int64", "float": "float32", "date": "date32"}
    return pa.type_for_alias(names.get(of, "bool" if of == "boolean" else of))


def arrow_value(of: Any, value: Any) -> Any:
    if value is None:
        return None
    if kind(of) == "struct":
        return {f["name"]: arrow_value(f["type"], value[f["name"]]) for f in of["fields"]}
    if kind(of) == "list":
        return [arrow_value(of["element"], item) for item in value]
    if kind(of) == "map":
        return [(key, arrow_value(of["value"], item)) for key, item in value]
    if kind(of) == "decimal":
        return decimal.Decimal(value).scaleb(-scale(of))
    return bytes.fromhex(value) if of == "binary" else value


def sql_value(of: str, value: Any) -> str:
    """A constant that icefence's filters and ClickHouse both read."""
    if kind(of) == "date":
        return f"'{datetime.date(1970, 1, 1) + datetime.timedelta(value)}'"
    if kind(of) == "timestamp":
        return f"'{datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value)}'"
    if kind(of) == "decimal":
        return f"'{decimal.Decimal(value).scaleb(-scale(of)):f}'"
    if kind(of) in ("string", "uuid"):
        return "'" + value.replace("'", "\\'") + "'"
    return str(value).lower()


def from_clickhouse(of: Any, value: Any) -> Any:
    """`value` is from ClickHouse's JSON, read as Latin-1 and with numbers left as text."""
    if value is None:
        return None
    if kind(of) == "struct":
        types = {field["name"]: field["type"] for field in of["fields"]}
        return {name: from_clickhouse(types[name], inner) for name, inner in value.items()}
    if kind(of) == "list":
        return [from_clickhouse(of["element"], item) for item in value]
    if kind(of) == "map":
        return [[key, from_clickhouse(of["value"], item)] for key, item in value.items()]
    if kind(of) in ("date", "timestamp"):
        since = datetime.datetime.fromisoformat(value) - datetime.datetime(1970, 1, 1)
        return since.days if of == "date" else since // datetime.timedelta(microseconds=1)
    if kind(of) == "decimal":
        return int(decimal.Decimal(value).scaleb(scale(of)))
    if kind(of) in ("binary", "fixed", "string"):
        stored = value.encode("latin-1")
        return stored.decode() if of == "string" else stored.hex()
    if of in ("float", "double"):
        return repr(float(value))
    return int(value) if of in ("int", "long") else value
