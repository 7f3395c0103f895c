"""Values of every primitive type, and the four ways in which they reach a file."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa

from e2e.datafile.lake import by_pyarrow

WRITERS = ("pyarrow parquet", "clickhouse parquet", "pyarrow orc", "clickhouse orc")

ARROW_TYPES = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "decimal(9, 2)": pa.decimal128(9, 2),
    "decimal(38, 10)": pa.decimal128(38, 10),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "timestamp_ns": pa.timestamp("ns"),
    "timestamptz_ns": pa.timestamp("ns", "UTC"),
    "string": pa.string(),
    "uuid": pa.uuid(),
    "fixed[3]": pa.binary(3),
    "binary": pa.binary(),
}

_NOT_IN_ORC = {"time", "uuid", "fixed[3]", "timestamp_ns", "timestamptz_ns"}
_BEYOND = {
    "pyarrow parquet": set(),
    "clickhouse parquet": {"time", "timestamp", "timestamp_ns", "binary"},
    "pyarrow orc": _NOT_IN_ORC,
    "clickhouse orc": _NOT_IN_ORC | {"timestamptz", "binary"},
}


def can_write(writer, kind, version):
    """Whether the writer has a form of the type that every reader handles."""
    if version >= 3 and "orc" in writer and kind.startswith("timestamp"):
        return False
    return kind not in _BEYOND[writer]


def in_version(kind, version):
    return version >= 3 or not kind.endswith("_ns")


def write(lake, writer, rows):
    """Parquet files get row groups of two rows, so that statistics must be merged."""
    program, file_format = writer.split()
    if program == "clickhouse":
        return lake.through_clickhouse(
            rows, file_format, "output_format_parquet_row_group_size = 2"
        )
    options = {"row_group_size": 2} if file_format == "parquet" else {"compression": "zlib"}
    return by_pyarrow(rows, file_format, **options)


def array(kind, values):
    return pa.array(values, ARROW_TYPES[kind])


def ticks(text, per_second=10**6):
    """A UTC time, with up to nine digits of fraction, as a number."""
    whole, _, fraction = text.partition(".")
    seconds = int(dt.datetime.fromisoformat(whole + "Z").timestamp())
    return seconds * per_second + int(fraction.ljust(9, "0")) * per_second // 10**9


_TIMES = ("1931-05-06T07:08:09", "1970-01-01T00:00:00", "2101-02-03T04:05:06.789012345")

# The least value, one between, and the greatest.
RANGES = {
    "boolean": (False, True, True),
    "int": (-(2**31), 0, 2**31 - 1),
    "long": (-(2**63), 2**53 + 1, 2**63 - 1),
    "float": (-1.5, 0.0, 2.0**100),
    "double": (-1e300, 5e-324, 0.1),
    "decimal(9, 2)": (Decimal("-9999999.99"), Decimal("-1.28"), Decimal("1.28")),
    "decimal(38, 10)": (Decimal("-0.0000000129"), Decimal(0), Decimal("9" * 28 + "." + "9" * 10)),
    "date": (dt.date(1900, 1, 1), dt.date(1969, 12, 31), dt.date(2299, 12, 31)),
    "time": (dt.time(0, 0, 0, 1), dt.time(12), dt.time(23, 59, 59, 999999)),
    "timestamp": tuple(ticks(text) for text in _TIMES),
    "timestamptz": tuple(ticks(text) for text in _TIMES),
    "timestamp_ns": tuple(ticks(text, 10**9) for text in _TIMES),
    "timestamptz_ns": tuple(ticks(text, 10**9) for text in _TIMES),
    "string": ("a'\\ longer than sixteen characters", "z", "é" * 15 + "\U0010ffff and more"),
    "uuid": tuple(uuid.UUID(int=n << 120 | n).bytes for n in (0x01, 0x22, 0x7F)),
    "fixed[3]": (b"\x00\x00\x01", b"\x7f\x00\x01", b"\xff\x80\x01"),
    "binary": (b"\x00" * 20, b"\x7f", b"\x80" + b"\xff" * 20),
}
