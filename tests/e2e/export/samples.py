"""A column of every type. Each value is given twice: as ClickHouse's SQL, and as what it means."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

from harness.readers import arrow_schema


class Column(NamedTuple):
    source: str  # the type in ClickHouse
    target: str  # the type for `icefence create`
    values: dict[str, object]


def utc(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


def micros(*texts, zone=dt.UTC):
    epoch, tick = utc("1970-01-01"), dt.timedelta(microseconds=1)
    return {
        f"fromUnixTimestamp64Micro({(utc(text) - epoch) // tick})": utc(text).replace(tzinfo=zone)
        for text in texts
    }


def numbers(*values):
    return {str(value): value for value in values}


def decimals(*texts):
    return {f"'{text}'": Decimal(text) for text in texts}


def dates(*texts):
    days = {dt.date.fromisoformat(text) for text in texts}
    return {f"toDate32(0) + {(day - dt.date(1970, 1, 1)).days}": day for day in sorted(days)}


NULL = {"NULL": None}
MOMENTS = ("0001-01-01T00:00", "1969-12-31T23:59:59.999999", "1970-01-01", "2024-02-29T13:14:15.5")
UUIDS = ("f79c3e09-677c-4bbd-a479-3f349cb785e7", "00000000-0000-0000-8000-000000000000")
REALS = {"1.5": 1.5, "-0.": -0.0, "0.": 0.0, "inf": float("inf"), "-2.25": -2.25}

PRIMITIVES = {
    "flag": Column("Nullable(Bool)", "Nullable(Bool)", {"true": True, "false": False} | NULL),
    "tiny": Column("UInt8", "Bool", {"0": False, "1": True}),
    "small": Column("Nullable(Int16)", "Nullable(int)", numbers(-32768, -1, 0, 10, 32767) | NULL),
    "unsigned": Column("UInt32", "long", numbers(0, 2**32 - 1)),
    "big": Column("Int64", "long", numbers(-(2**63) + 100, -11, 34, 2**63 - 1)),
    "huge": Column("UInt64", "Decimal(20, 0)", numbers(0, 2**64 - 1)),
    "single": Column("Float32", "float", REALS),
    "real": Column("Nullable(Float64)", "Nullable(double)", REALS | {"nan": float("nan")} | NULL),
    "price": Column("Decimal(5, 2)", "Decimal(9, 2)", decimals("-1.28", "0", "1.28", "14.2")),
    "cents": Column("Decimal(12, 2)", "Decimal(12, 2)", decimals("-9999999999.99", "0.01")),
    "wide": Column(
        "Nullable(Decimal(38, 10))",
        "Nullable(Decimal(38, 10))",
        decimals("-123456789012345678.0123456789", "0.0000000001", "99999999999999.5") | NULL,
    ),
    "born": Column(
        "Nullable(Date32)",
        "Nullable(date)",
        dates("1900-01-01", "1969-12-31", "2000-02-29", "2300-03-01", "9999-12-31") | NULL,
    ),
    "short_date": Column("Date", "date", dates("1970-01-01", "2149-06-06")),
    "clock": Column(
        "Time64(6)", "time", {"'00:00:00'": dt.time(), "'23:59:59.999999'": dt.time.max}
    ),
    "at": Column(
        "Nullable(DateTime64(6, 'Asia/Kolkata'))", "Nullable(timestamptz)", micros(*MOMENTS) | NULL
    ),
    "wall": Column("DateTime64(6)", "timestamp", micros(*MOMENTS, zone=None)),
    "seconds": Column("DateTime", "timestamptz", micros("1970-01-01", "2100-01-01T01:02:03")),
    "millis": Column("DateTime64(3)", "timestamptz", micros("1969-12-31T23:59:59.999", MOMENTS[3])),
    "text": Column(
        "LowCardinality(Nullable(String))",
        "Nullable(string)",
        {"''": "", "'it''s\\t\\\\N'": "it's\t\\N", "'日本語 text'": "日本語 text"} | NULL,
    ),
    "choice": Column("Enum8('b' = 1, 'a' = 2)", "string", {"'a'": "a", "'b'": "b"}),
    "address": Column("IPv4", "string", {"'10.0.0.1'": "10.0.0.1"}),
    "key": Column(
        "Nullable(UUID)", "Nullable(uuid)", {f"'{u}'": uuid.UUID(u).bytes for u in UUIDS} | NULL
    ),
    "code": Column("FixedString(3)", "fixed[3]", {"'a'": b"a\0\0", "'\\xff\\0b'": b"\xff\0b"}),
    "blob": Column("String", "binary", {"''": b"", "'\\xff\\0\\x80\\0'": b"\xff\0\x80\0"}),
}
NESTED = {
    "tags": Column(
        "Array(Nullable(UInt32))", "Array(Nullable(long))", {"[]": [], "[1, NULL]": [1, None]}
    ),
    "point": Column(
        "Tuple(y Nullable(String), x UInt16)",
        "Tuple(x int, y Nullable(string))",
        {"('a', 1)": {"x": 1, "y": "a"}, "(NULL, 2)": {"x": 2, "y": None}},
    ),
    "visits": Column(
        "Map(String, Array(Tuple(at DateTime('UTC'))))",
        "Map(string, Array(Tuple(at timestamp)))",
        {"map()": [], "map('k', [tuple(1)])": [("k", [{"at": dt.datetime(1970, 1, 1, 0, 0, 1)}])]},
    ),
    "odd `name`.x": Column("Int32", "int", numbers(7)),
}
TICKS = (-1, 0, 1709212455123456789)
IN_NANOS = {f"fromUnixTimestamp64Nano(toInt64({n}))": n for n in TICKS}
NANOS = {
    "at_ns": Column("DateTime64(9)", "timestamptz_ns", IN_NANOS),
    "wall_ns": Column("DateTime64(9, 'UTC')", "timestamp_ns", IN_NANOS),
}
ROWS = 14


def quoted(name):
    return "`" + name.replace("`", "\\`") + "`"


def cycle(values):
    return [list(values)[row % len(values)] for row in range(ROWS)]


def make_source(scene, columns):
    listed = ", ".join(f"{quoted(name)} {column.source}" for name, column in columns.items())
    scene.sql.query(f"CREATE TABLE {scene.name} (id Int32, {listed}) ENGINE = Memory")
    rows = zip(map(str, range(ROWS)), *(cycle(c.values) for c in columns.values()), strict=True)
    scene.sql.query(
        f"INSERT INTO {scene.name} VALUES " + ",".join(f"({','.join(r)})" for r in rows)
    )


def column_list(columns):
    return "id int, " + ", ".join(f"{quoted(n)} {column.target}" for n, column in columns.items())


def expected(table, columns):
    """The rows as an Arrow table of the Iceberg table's types."""
    values = {"id": range(ROWS)} | {n: cycle(c.values.values()) for n, c in columns.items()}
    fields = arrow_schema(table)
    return pa.table([pa.array(values[field.name], field.type) for field in fields], schema=fields)
