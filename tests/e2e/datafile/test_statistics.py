"""The counts and bounds that we commit hold for the rows, whoever wrote the file and however.

Each writer saves the same awkward rows under each of its options. Every file is then read back in
full, and its manifest entry is compared with what it really holds.
"""

import datetime as dt
import functools
import io
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import orc, parquet
from pyiceberg.conversions import from_bytes

from e2e.datafile.lake import by_pyarrow
from e2e.datafile.samples import ticks
from harness.spark import Spark

pytestmark = pytest.mark.catalogs("icefence")

ROWS = 5000
NAN, INF = math.nan, math.inf
TIMES = [
    ticks(text)
    for text in (
        "1931-05-06T07:08:09.000001",
        "1969-12-31T23:59:58.999999",
        "2024-03-10T02:30:00.000999",  # New York's clocks skip this hour,
        "2024-11-03T01:30:00.5",  # and repeat this one
        "2101-02-03T04:05:06.789012",
    )
]
TEXTS = ["", "a", "a\0b", "z" * 17, "é" * 15 + "\U0010ffff" * 3, "\uffff", "\U00010000"]
POINT = pa.struct({"x": pa.int64(), "inner": pa.struct({"y": pa.string()})})
POINTS = [{"x": x, "inner": inner} for x in (-5, 9, None) for inner in ({"y": "y"}, {}, None)]

COLUMNS = {
    "flag": (pa.bool_(), [True, False]),
    "small": (pa.int16(), [-(2**15), 2**15 - 1]),
    "big": (pa.int64(), [-(2**63), 0, 2**63 - 1]),
    "single": (pa.float32(), [-1.5, 0.1, 2.0**100]),
    "nans": (pa.float64(), [NAN, NAN, -3.0, 7.0, 8.0]),
    "only_nans": (pa.float64(), [NAN]),
    "zeros": (pa.float64(), [0.0, -0.0]),
    "infinite": (pa.float64(), [INF, -INF, 1.0]),
    "cents": (pa.decimal128(9, 2), [Decimal("-1.28"), Decimal("1.28"), Decimal("-0.01")]),
    "price": (pa.decimal128(18, 3), [Decimal("0.001"), Decimal("100"), Decimal("9" * 15)]),
    "wide": (pa.decimal128(38, 10), [Decimal("-1e-10"), Decimal("-" + "9" * 28), Decimal(256)]),
    "day": (pa.date32(), [dt.date(1900, 1, 1), dt.date(1969, 12, 31), dt.date(2299, 12, 31)]),
    "local": (pa.timestamp("us"), TIMES),
    "spring": (pa.timestamp("us"), TIMES[2:3]),
    "autumn": (pa.timestamp("us"), TIMES[3:4]),
    "instant": (pa.timestamp("us", "UTC"), TIMES),
    "recent": (pa.timestamp("us", "UTC"), TIMES[2:4]),
    "text": (pa.string(), TEXTS),
    "nuls": (pa.string(), ["a", "a\0b", "a\0\0", "a\0z"]),
    "long_text": (pa.string(), ["a" * 5000, "m", "é" * 3000]),
    "long_middle": (pa.string(), ["a", "m" * 5000, "z"]),
    "nothing": (pa.int64(), [None]),
    "point": (POINT, POINTS),
    "numbers": (pa.list_(pa.int64()), [[], [1, None], [2]]),
}
UNSIGNED = {
    "u16": (pa.uint16(), [0, 2**16 - 1]),
    "u32": (pa.uint32(), [1, 2**31, 2**32 - 1]),
    "u64": (pa.uint64(), [1, 2**63 - 1]),
}


@functools.cache
def awkward_rows(unsigned=False):
    """Runs of one value, and of nulls, give the row groups and pages different statistics."""
    chance = random.Random(1)
    columns = {"id": pa.array(range(ROWS), pa.int64())}
    for name, (kind, choices) in (COLUMNS | (UNSIGNED if unsigned else {})).items():
        rare = [value for value in choices if len(str(value)) > 1000]
        common = [None, *(value for value in choices if value not in rare)]
        values = [None] * 2100
        while len(values) < ROWS:
            values += [chance.choice(common)] * chance.choice([1, 1, 3, 200])
        values[ROWS - len(choices) : ROWS] = choices
        columns[name] = pa.array(values[:ROWS], kind)
    return pa.table(columns)


def stored_rows(content):
    if content.startswith(b"ORC"):
        return orc.read_table(io.BytesIO(content))
    return parquet.read_table(io.BytesIO(content), coerce_int96_timestamp_unit="us")


def comparable(column):
    """The values that are not null, in the units of Iceberg's bounds."""
    if pa.types.is_timestamp(column.type):
        column = pc.floor_temporal(column.cast(pa.timestamp(column.type.unit)), unit="microsecond")
        column = column.cast(pa.timestamp("us")).cast(pa.int64())
    elif pa.types.is_date(column.type):
        column = column.cast(pa.int32())
    return column.drop_null().to_pylist()


def order(value):
    return (value, math.copysign(1, value)) if isinstance(value, float) else value


def false_claims(schema, entry, rows):
    if entry.record_count != len(rows):
        yield "rows", entry.record_count
    lowers, uppers = entry.lower_bounds or {}, entry.upper_bounds or {}
    nulls, nans = entry.null_value_counts or {}, entry.nan_value_counts or {}
    for number, count in (entry.value_counts or {}).items():
        name, kind = schema.find_column_name(number), schema.find_type(number)
        values = comparable(rows[name])
        numbers = [
            value for value in values if not (isinstance(value, float) and math.isnan(value))
        ]
        for claimed, real in [
            (count, len(rows)),
            (nulls.get(number), len(rows) - len(values)),
            (nans.get(number), len(values) - len(numbers)),
        ]:
            if claimed not in (None, real):
                yield name, claimed, real
        for bounds, extreme in [(lowers, min), (uppers, max)]:
            if number in bounds:
                bound = from_bytes(kind, bounds[number])
                if order(extreme([bound, *numbers], key=order)) != order(bound):
                    yield name, bound, extreme(numbers, key=order)


def table_schema(content):
    def widened(field):
        if pa.types.is_timestamp(field.type):
            return field.with_type(pa.timestamp("us", field.type.tz and "UTC"))
        return field.with_type(pa.int64()) if pa.types.is_unsigned_integer(field.type) else field

    return pa.schema(widened(field).remove_metadata() for field in stored_rows(content).schema)


def check(lake, label, content):
    """Registers the file in a table of its own, and returns the columns that got bounds."""
    name = f"{lake.namespace}.{label}"
    file = lake.store(f"{lake.catalog.root}/{lake.namespace}", content)
    # Some of these types trouble other readers, which --create would refuse.
    schema = table_schema(content)
    table = lake.catalog.client.create_table(
        name, schema, properties={"icefence.register.readers": "clickhouse"}
    )
    lake.host.run("register", name, file)
    [task] = table.refresh().scan().plan_files()
    rows = stored_rows(content).flatten().flatten()
    assert list(false_claims(table.schema(), task.file, rows)) == [], label
    return {table.schema().find_column_name(number) for number in task.file.lower_bounds or {}}


# Leaving out all bounds would be true as well, so these must have them where the writer gave any.
BOUNDED = {"id", "flag", "small", "big", "cents", "price", "day"}


def expect_bounds(label, bounded):
    assert bounded == set() if label.startswith("no_stats") else bounded >= BOUNDED, label


@pytest.mark.sanitize
def test_pyarrow(lake):
    groups = {"row_group_size": 1000, "data_page_size": 64, "write_batch_size": 50}
    for label, options in {
        "plain": {},
        "groups": groups,
        "page_index": groups | {"write_page_index": True, "data_page_version": "2.0"},
        "older_types": groups
        | {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True},
        "no_dictionary": groups | {"use_dictionary": False},
        "no_stats": groups | {"write_statistics": False},
    }.items():
        rows = awkward_rows(unsigned=label != "no_stats")
        expect_bounds(label, check(lake, label, by_pyarrow(rows, **options)))
    stripes = {"stripe_size": 1024, "batch_size": 500}
    for label, options in {
        "orc": {},
        "stripes": stripes | {"row_index_stride": 100, "compression": "zstd"},
        "hive_11": stripes | {"file_version": "0.11", "dictionary_key_size_threshold": 1.0},
        "bloom": stripes | {"bloom_filter_columns": [1, 3]},
    }.items():
        expect_bounds(label, check(lake, label, by_pyarrow(awkward_rows(), "orc", **options)))


def test_clickhouse(lake):
    groups = "output_format_parquet_row_group_size = 1000, output_format_parquet_batch_size = 50"
    groups += ", output_format_parquet_data_page_size = 64"
    for label, settings in {
        "plain": "",
        "groups": groups,
        "no_index": f"{groups}, output_format_parquet_write_page_index = 0,"
        " output_format_parquet_write_bloom_filter = 0",
        "no_dictionary": f"{groups}, output_format_parquet_max_dictionary_size = 0",
    }.items():
        content = lake.through_clickhouse(awkward_rows(unsigned=True), "parquet", settings)
        expect_bounds(label, check(lake, label, content))
    for label, settings in {
        "orc": "",
        "stride": "output_format_orc_row_index_stride = 100",
        "no_row_index": "output_format_orc_row_index_stride = 0",
        "zone": "output_format_orc_writer_time_zone_name = 'America/New_York'",
        "dictionary": "output_format_orc_dictionary_key_size_threshold = 1",
    }.items():
        content = lake.through_clickhouse(awkward_rows(), "orc", settings)
        expect_bounds(label, check(lake, label, content))


def test_duckdb(lake, duck, tmp_path):
    duck.put("awkward", awkward_rows(unsigned=True))
    duck.sql("CREATE OR REPLACE TABLE copied AS FROM awkward")
    for label, options in {
        "plain": "",
        "groups": ", ROW_GROUP_SIZE 2048",
        "v2": ", ROW_GROUP_SIZE 2048, PARQUET_VERSION v2",
        "no_dictionary": ", ROW_GROUP_SIZE 2048, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false",
    }.items():
        path = tmp_path / f"{label}.parquet"
        duck.sql(f"COPY copied TO '{path}' (FORMAT parquet{options})")
        expect_bounds(label, check(lake, label, path.read_bytes()))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_spark(lake, tmp_path):
    source = tmp_path / "source.parquet"
    source.write_bytes(by_pyarrow(awkward_rows()))
    groups = "'parquet.block.row.count.limit' '1000', 'parquet.page.row.count.limit' '50'"
    stripes = "'orc.stripe.row.count' '1000', 'orc.rows.between.memory.checks' '1000'"
    # Spark writes its own `timestamp_ntz` to ORC as a bigint, so that is no timestamp to check.
    cases = {
        "plain": ("parquet", groups),
        "truncated": ("parquet", f"{groups}, 'parquet.statistics.truncate.length' '3'"),
        "v2": ("parquet", f"{groups}, 'parquet.writer.version' 'v2'"),
        "no_sizes": ("parquet", f"{groups}, 'parquet.size.statistics.enabled' 'false'"),
        "no_stats": ("parquet", f"{groups}, 'parquet.column.statistics.enabled' 'false'"),
        "stripes": ("orc", f"{stripes}, 'orc.row.index.stride' '1000'"),
        "no_stats_index": ("orc", f"{stripes}, 'orc.create.index' 'false'"),
        "no_stats_stride": ("orc", f"{stripes}, 'orc.row.index.stride' '0'"),
    }
    with Spark(lake.catalog, tmp_path) as spark:

        def write(label, file_format, options):
            spark.sql(
                f"INSERT OVERWRITE DIRECTORY '{tmp_path / label}' USING {file_format}"
                f" OPTIONS ({options}) SELECT /*+ COALESCE(1) */ * FROM source"
            )
            [path] = (tmp_path / label).glob("part-*")
            return path.read_bytes()

        spark.sql(f"CREATE TEMPORARY VIEW source USING parquet OPTIONS (path '{source}')")
        for label, case in cases.items():
            expect_bounds(label, check(lake, label, write(label, *case)))
        spark.sql("SET spark.sql.parquet.writeLegacyFormat = true")
        spark.sql("SET spark.sql.parquet.outputTimestampType = TIMESTAMP_MICROS")
        expect_bounds("legacy", check(lake, "legacy", write("legacy", "parquet", groups)))

        found = spark.sql(f"SELECT count(*) FROM {lake.namespace}.no_stats_index WHERE id < 10")
        assert found == [(10,)]

        # In its legacy format, Spark writes a list without nulls in two levels.
        spark.sql("CREATE OR REPLACE TEMPORARY VIEW source AS SELECT 1L AS id, array(1L, 2L) AS c")
        numbers = {"type": "list", "element-id": 9, "element": "long", "element-required": False}
        table = lake.create({"c": numbers})
        assert "older layout" in lake.register(table, write("lists", "parquet", groups))
        assert spark.sql(f"SELECT c FROM {'.'.join(table.name())}") == [([1, 2],)]


@pytest.mark.parametrize("writer", ["pyarrow", "clickhouse"])
def test_a_delete_that_covers_the_bounds_leaves_the_nans(lake, writer):
    table = lake.create({"x": "double"})
    rows = pa.table({"id": [1, 2, 3], "x": [7.0, NAN, 7.0]})
    lake.register(table, by_pyarrow(rows) if writer == "pyarrow" else lake.through_clickhouse(rows))
    table.delete("x = 7.0")
    assert table.scan().to_arrow()["id"].to_pylist() == [2]
