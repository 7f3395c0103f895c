"""The pairs of types that some reader mishandles, and what `icefence.register.readers` lets in.

Each case also shows the fault itself, so a reader that is fixed makes its case fail.
"""

from decimal import Decimal

import pyarrow as pa
import pytest

from e2e.datafile.lake import by_pyarrow
from e2e.datafile.samples import ticks
from harness.readers import Condition, arrow_schema, plain

pytestmark = pytest.mark.catalogs("java")

PROPERTY = "icefence.register.readers"
TIME = "2020-01-02T03:04:05.123"
AT = f"toDateTime64('{TIME}', {{}}, 'UTC')"


def from_arrow(value, kind, file_format="parquet", **options):
    return by_pyarrow({"id": [1], "c": pa.array([value], kind)}, file_format, **options)


# The table's type, the value, the file (or a format and an expression), and the readers at fault.
WARNED = {
    "milliseconds": ("timestamptz", ticks(TIME), ("parquet", AT.format(3)), {"java"}),
    "zone": ("timestamp", ticks(TIME), ("parquet", AT.format(6)), {"java"}),
    "bloom": ("decimal(12, 2)", Decimal("1.5"), ("parquet", "1.5::Decimal(12, 2)"), {"java"}),
    "text-as-binary": ("binary", b"z", ("parquet", "'z'"), {"java", "pyiceberg"}),
    "fixed-as-uuid": (
        "uuid",
        b"u" * 16,
        from_arrow(b"u" * 16, pa.binary(16)),
        {"java"},
    ),
}
REFUSED = {
    "uint64": ("long", 7, ("parquet", "7::UInt64"), {"java"}),
    "uint32": ("int", 7, ("parquet", "7::UInt32"), {"java"}),
    "large-uint32": ("long", 2**31, ("parquet", "2147483648::UInt32"), {"java", "pyiceberg"}),
    "enum": ("string", "a", ("parquet", "'a'::Enum('a')"), {"java", "pyiceberg"}),
    "binary-as-text": ("string", "a", from_arrow(b"a", pa.binary()), {"java", "pyiceberg"}),
    "orc-tinyint": ("long", 7, ("orc", "7::Int8"), {"java"}),
    "orc-zone": ("timestamptz", ticks(TIME), ("orc", AT.format(6)), {"java"}),
    "brotli": ("long", 7, from_arrow(7, pa.int64(), compression="brotli"), {"java"}),
    "duration": ("long", 7, from_arrow(7, pa.duration("s")), {"pyiceberg"}),
    "decimal256": ("decimal(9, 0)", 7, from_arrow(7, pa.decimal256(9, 0)), {"pyiceberg"}),
}
REMEDIED = {
    "uint32": ("long", 2**31 - 1, ("parquet", "2147483647::UInt32")),
    "uint16": ("int", 65535, ("parquet", "65535::UInt16")),
    "int96": (
        "timestamptz",
        ticks(TIME),
        from_arrow(ticks(TIME), pa.timestamp("us", "UTC"), use_deprecated_int96_timestamps=True),
    ),
    "integer-decimal": (
        "decimal(20, 2)",
        Decimal("-1.5"),
        from_arrow(Decimal("-1.5"), pa.decimal128(9, 2), store_decimal_as_integer=True),
    ),
    "no-bloom": (
        "decimal(12, 2)",
        Decimal("1.5"),
        ("parquet", "1.5::Decimal(12, 2)", "output_format_parquet_write_bloom_filter = 0"),
    ),
    **{
        f"orc-{c}": ("long", 7, from_arrow(7, pa.int64(), "orc", compression=c))
        for c in ("snappy", "lz4")
    },
}


def content_of(lake, source):
    if isinstance(source, bytes):
        return source
    file_format, expression, *settings = source
    return lake.by_clickhouse(f"SELECT 1::Int64 AS id, {expression} AS c", file_format, *settings)


def readers_at_fault(lake, readers, table, value):
    scalar = pa.array([value], arrow_schema(table).field("c").type)[0]

    def finds_the_row(reader):
        try:
            rows = reader.rows(lake.catalog, table, [Condition("c", "eq", scalar)])
        except Exception:
            return False
        return rows == [{"id": 1, "c": plain(scalar)}]

    return {name for name, reader in readers.items() if not finds_the_row(reader)}


@pytest.mark.parametrize("case", WARNED)
def test_a_fault_in_filters_is_a_warning_unless_all_readers_must_cope(lake, readers, case):
    kind, value, source, at_fault = WARNED[case]
    table, content = (
        lake.create({"c": kind}, properties={PROPERTY: "all"}),
        content_of(lake, source),
    )
    assert "Java" in lake.refusal(table, content)
    table.transaction().remove_properties(PROPERTY).commit_transaction()
    assert "column 'c': Iceberg's" in lake.register(table, content)
    assert readers_at_fault(lake, readers, table, value) == at_fault


@pytest.mark.parametrize("case", REFUSED)
def test_what_a_reader_cannot_read_is_refused_unless_only_clickhouse_reads(lake, readers, case):
    kind, value, source, at_fault = REFUSED[case]
    table, content = lake.create({"c": kind}), content_of(lake, source)
    assert f"{PROPERTY} to clickhouse" in lake.refusal(table, content)
    table.transaction().set_properties({PROPERTY: "clickhouse"}).commit_transaction()
    assert lake.register(table, content) == ""
    assert readers_at_fault(lake, readers, table, value) == at_fault


@pytest.mark.parametrize("case", REMEDIED)
def test_the_harmless_neighbours_suit_all_readers(lake, readers, case):
    kind, value, source = REMEDIED[case]
    table = lake.create({"c": kind}, properties={PROPERTY: "all"})
    lake.register(table, content_of(lake, source))
    assert readers_at_fault(lake, readers, table, value) == set()


def test_orc_timestamps_in_a_v3_table_trouble_pyiceberg(lake, readers):
    table = lake.create({"c": "timestamp"}, properties={"format-version": "3"})
    assert "PyIceberg cannot" in lake.register(table, content_of(lake, ("orc", AT.format(6))))
    assert readers_at_fault(lake, readers, table, ticks(TIME)) == {"pyiceberg"}
