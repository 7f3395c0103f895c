"""Every reader returns exactly the registered rows, also where bounds and partitions prune."""

import datetime as dt
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.conversions import from_bytes

from e2e.datafile import samples
from e2e.datafile.lake import by_pyarrow, field
from e2e.datafile.samples import RANGES, WRITERS, ticks
from harness.readers import Condition, plain, plain_rows


def column_name(*words):
    return re.sub(r"\W+", "_", " ".join(words)).strip("_")


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def version(request):
    return request.param


def satisfies(row, conditions):
    """The conditions name extreme values, so only those values meet them."""
    return all(
        row[name] == (None if value is None else plain(value)) for name, _, value in conditions
    )


def can_filter(reader, condition):
    name, operator, value = condition
    if reader == "pyiceberg":  # it has no literal for nanoseconds, and cannot compare UUIDs
        return not re.search("_ns|uuid", name)
    if reader == "duckdb" and value is not None:
        # It looks in the wrong partition, or misreads ClickHouse's Bloom filter of a fixed column.
        early = re.fullmatch("timestamp.*_(month|day)", name) and value.value < 0
        return not early and not (operator == "eq" and name.startswith(("uuid_bucket", "fixed")))
    return True


def check_readers(lake, readers, table, parts, filters):
    names = table.schema().column_names
    blank = dict.fromkeys(name for name in names if "." not in name)
    rows = [blank | row for part in parts for row in plain_rows(part)]
    # The manifests do not depend on the catalog, so only one of them needs every filter.
    sample = filters if lake.catalog.kind == "java" or "duckdb" in readers else filters[:1]
    for conditions in [[], *sample]:
        for name, reader in readers.items():
            usable = [c for c in conditions if can_filter(name, c)]
            expected = [row for row in rows if satisfies(row, usable)]
            assert expected
            assert reader.rows(lake.catalog, table, usable) == expected, (name, usable)


def row_filter(part, index, operator):
    """Holds for a row only if the bounds of all its columns let its file through."""
    values = {name: part[name][index] for name in part.column_names if name != "id"}
    return [
        Condition(name, operator, value) if value.is_valid else Condition(name, "is-null")
        for name, value in values.items()
    ]


def data_files(table):
    return sorted((task.file for task in table.scan().plan_files()), key=first_id)


def first_id(file):
    return int.from_bytes(file.lower_bounds[1], "little")


@pytest.mark.sanitize
def test_every_primitive_type(lake, readers, version):
    kinds = {column_name(kind): kind for kind in RANGES if samples.in_version(kind, version)}
    table = lake.create(kinds, properties={"format-version": str(version)})
    parts = []
    for number, writer in enumerate(WRITERS):
        columns = {"id": range(10 * number, 10 * number + 5)}
        for name, kind in kinds.items():
            least, between, greatest = RANGES[kind]
            if samples.can_write(writer, kind, version):
                columns[name] = samples.array(kind, [None, None, greatest, between, least])
        parts.append(pa.table(columns))
    lake.register(table, *(samples.write(lake, *pair) for pair in zip(WRITERS, parts, strict=True)))

    assert table.format_version == version
    filters = [row_filter(part, *how) for part in parts for how in ((2, "gt-eq"), (4, "lt-eq"))]
    check_readers(lake, readers, table, parts, [*filters, row_filter(parts[0], 0, "is-null")])

    # Leaving bounds out would pass the filters too.
    for writer, part, file in zip(WRITERS, parts, data_files(table), strict=True):
        assert file.record_count == 5
        for name in part.column_names[1:]:
            column = table.schema().find_field(name)
            assert file.null_value_counts[column.field_id] == 2
            unbounded = name == "uuid" or (name == "binary" and "orc" in writer)
            if name in ("float", "double"):
                unbounded = column.field_id not in (file.nan_value_counts or {})
                assert not (unbounded and "orc" in writer)
            assert (column.field_id in file.upper_bounds) != unbounded, (writer, name)
        assert from_bytes(table.schema().find_type("int"), file.lower_bounds[3]) == -(2**31)


def pairs(kind, transform):
    """For two partitions, the least and greatest value of a file that stays in each."""
    name = transform.partition("[")[0]
    if name in ("identity", "bucket"):
        least, _, greatest = RANGES[kind]
        least = ticks("1971-01-01T00:00:01") if kind.startswith("timestamp") else least
        return (least, least), (greatest, greatest)
    if name == "truncate":
        return {
            "int": ((-10, -1), (10, 19)),
            "long": ((-20, -11), (2**40 - 6, 2**40 + 3)),
            "string": (("", ""), ("é" * 10, "é" * 10 + "z")),
            "binary": ((b"\0", b"\0"), (b"\xff" * 10, b"\xff" * 11)),
        }.get(kind) or cents(kind)
    if name == "void":
        return ((RANGES[kind][0], RANGES[kind][2]),) * 2
    spans = {
        "year": ("1968-01-01T00:00:01", "1968-12-31T23:59:58", "2024-01-01T00:00:00", "12-31T23"),
        "month": ("1969-11-01T00:00:01", "1969-11-30T23:59:58", "2024-02-01T00:00:00", "02-29T23"),
        "day": ("1969-12-30T00:00:01", "1969-12-30T23:59:58", "2024-02-29T00:00:00", "02-29T23"),
        "hour": ("1969-12-31T22:00:01", "1969-12-31T22:59:58", "2024-02-29T07:00:00", "02-29T07"),
    }[name]
    times = [*spans[:3], f"2024-{spans[3]}:59:59.999999999"]
    per_second = 10**9 if kind.endswith("_ns") else 10**6
    values = [
        dt.date.fromisoformat(t[:10]) if kind == "date" else ticks(t, per_second) for t in times
    ]
    return values[:2], values[2:]


def cents(kind):
    unit = Decimal(1).scaleb(-samples.ARROW_TYPES[kind].scale)
    return (-10 * unit, -unit), (10 * unit, 19 * unit)


def transforms_of(kind):
    if kind in ("float", "double"):
        return ["void"]
    found = ["identity"] if kind == "boolean" else ["identity", "bucket[7]"]
    if kind in ("int", "long", "string", "binary") or kind.startswith("decimal"):
        found.append("truncate[10]")
    if kind.startswith(("date", "timestamp")):
        found += ["year", "month", "day"] + ([] if kind == "date" else ["hour"])
    return found


# These specs defeat one reader or two. The others are still checked.
READERS_OF_SPEC = {
    ("fixed[3]", "identity"): ["pyiceberg", "clickhouse"],
    ("uuid", "identity"): ["java"],
    ("decimal(38, 10)", "truncate[10]"): ["pyiceberg", "java"],
    ("timestamp_ns", "identity"): ["java", "clickhouse"],
    ("timestamptz_ns", "identity"): ["java", "clickhouse"],
}


def test_every_transform(lake, readers, version):
    fields = [
        (kind, transform)
        for kind in RANGES
        for transform in transforms_of(kind)
        if samples.in_version(kind, version) and (kind, transform) not in READERS_OF_SPEC
    ]
    check_partitions(lake, readers, version, fields, WRITERS)


@pytest.mark.catalogs("java")
@pytest.mark.parametrize("spec", READERS_OF_SPEC, ids=" ".join)
def test_transforms_that_not_every_reader_supports(lake, readers, spec):
    able = {name: readers[name] for name in READERS_OF_SPEC[spec]}
    check_partitions(lake, able, 3, [spec], WRITERS[:1])


def check_partitions(lake, readers, version, fields, writers):
    """Each writer makes a file for each of two partitions, and one for the null partition."""
    columns = {column_name(*pair): pair for pair in fields}
    kinds = {name: kind for name, (kind, _) in columns.items()}
    transforms = {name: transform for name, (_, transform) in columns.items()}
    table = lake.create(kinds, transforms, {"format-version": str(version)})
    parts, files = [], []
    for writer in writers:
        for partition in (0, 1, None):
            values = {
                name: samples.array(
                    kind, [None] * 2 if partition is None else pairs(kind, transform)[partition]
                )
                for name, (kind, transform) in columns.items()
                # ORC keeps no bounds for binary.
                if samples.can_write(writer, kind, version)
                and not (kind == "binary" and "orc" in writer)
            }
            parts.append(pa.table({"id": [2 * len(parts), 2 * len(parts) + 1], **values}))
            files.append(samples.write(lake, writer, parts[-1]))
    lake.register(table, *files)

    # The null partitions of all writers meet the same filter.
    filtered = [part for number, part in enumerate(parts) if number % 3 != 2 or number == 2]
    filters = [row_filter(part, number % 2, "eq") for number, part in enumerate(filtered)]
    check_readers(lake, readers, table, parts, filters)


@pytest.mark.catalogs("icefence-s3")
def test_duckdb_reads_every_type_and_transform(lake, duck_reader, version):
    duckdb, writers = {"duckdb": duck_reader}, WRITERS[:2]  # it reads no ORC
    # It has no type for nanoseconds with a zone.
    kinds = [k for k in RANGES if samples.in_version(k, version) and k != "timestamptz_ns"]
    table = lake.create(
        {column_name(kind): kind for kind in kinds}, properties={"format-version": str(version)}
    )
    parts = []
    for number, writer in enumerate(writers):
        columns = {
            column_name(kind): samples.array(kind, [None, *RANGES[kind]])
            for kind in kinds
            if samples.can_write(writer, kind, version)
        }
        parts.append(pa.table({"id": range(10 * number, 10 * number + 4), **columns}))
    lake.register(table, *(samples.write(lake, *pair) for pair in zip(writers, parts, strict=True)))
    filters = [row_filter(part, *how) for part in parts for how in ((3, "gt-eq"), (1, "lt-eq"))]
    check_readers(lake, duckdb, table, parts, [*filters, row_filter(parts[0], 0, "is-null")])

    fields = [(kind, transform) for kind in kinds for transform in transforms_of(kind)]
    # It fails on a negative decimal as a partition value of `truncate`.
    usual = [s for s in fields if s not in (*READERS_OF_SPEC, ("decimal(9, 2)", "truncate[10]"))]
    check_partitions(lake, duckdb, version, usual, writers)


@pytest.mark.catalogs("java")
def test_nested_types_and_promotions(lake, readers):
    point = {"type": "struct", "fields": [field(21, "x", "long", True), field(22, "y", "double")]}
    inner = {"type": "struct", "fields": [field(31, "tag", "string")]}
    scores = {"type": "map", "key-id": 40, "key": "string", "value-id": 41, "value": "long"}
    table = lake.create(
        {
            "point": point,
            "tags": {"type": "list", "element-id": 30, "element": inner, "element-required": False},
            "scores": scores | {"value-required": False},
            "price": "decimal(20, 2)",
        },
        {"point.x": "truncate[10]"},
    )
    schema = pa.schema(
        {
            "id": pa.int32(),
            "price": pa.decimal128(9, 2),
            "scores": pa.map_(pa.string(), pa.int32()),
            "tags": pa.list_(pa.struct({"tag": pa.string()})),
            "point": pa.struct({"x": pa.int32(), "y": pa.float32()}),
        }
    )
    values = [
        (Decimal("-1.50"), [("a", 1), ("b", None)], [{"tag": "t"}, {"tag": None}], (11, 0.5)),
        (None, [], [], (19, None)),
    ]
    parts = []
    for number in range(len(WRITERS)):
        rows = [(2 * number + n, *row) for n, row in enumerate(values)]
        parts.append(pa.Table.from_struct_array(pa.array(rows, pa.struct(schema))))
    lake.register(table, *(samples.write(lake, *pair) for pair in zip(WRITERS, parts, strict=True)))

    price = Condition("price", "lt-eq", parts[0]["price"][0])
    check_readers(lake, readers, table, parts, [[price]])
    assert table.scan("point.x = 19").to_arrow().num_rows == len(WRITERS)
    assert not list(table.scan("point.x = 10").plan_files())


@pytest.mark.catalogs("java")
def test_files_with_and_without_ids_survive_a_rename(lake, readers):
    table = lake.create({"old": "string"})
    lake.register(table, by_pyarrow({"id": [1], "old": ["mapped"]}))
    ids = [("id", pa.int64(), b"1"), ("old", pa.string(), b"2")]
    schema = pa.schema(
        [pa.field(name, kind, True, {"PARQUET:field_id": n}) for name, kind, n in ids]
    )
    table.update_schema().rename_column("old", "new").commit()

    assert "now called 'new'" in lake.refusal(table, by_pyarrow({"id": [9], "old": ["late"]}))
    with_ids = by_pyarrow(pa.table([[2], ["by id"]], schema))
    lake.register(table, with_ids, lake.by_clickhouse("SELECT 3::Int64 AS id, 'renamed' AS new"))
    parts = [pa.table({"id": [1, 2, 3], "new": ["mapped", "by id", "renamed"]})]
    check_readers(lake, readers, table, parts, [row_filter(parts[0], n, "eq") for n in range(3)])


@pytest.mark.catalogs("java")
def test_nans_and_zeros_hide_no_row(lake, readers):
    table = lake.create({"x": "double"})
    values = [float("nan"), float("nan"), 5.0, -0.0, float("nan"), float("-inf")]
    parts = [pa.table({"id": range(10 * n, 10 * n + 6), "x": values}) for n in range(len(WRITERS))]
    lake.register(table, *(samples.write(lake, *pair) for pair in zip(WRITERS, parts, strict=True)))
    # ORC's own statistics for these values are NaN, and readers that trust them skip the stripe.
    check_readers(lake, readers, table, parts, [])
    assert len(list(table.scan("x = 5.0").plan_files())) == len(WRITERS)


@pytest.mark.catalogs("java")
@pytest.mark.sanitize
def test_create_takes_the_schema_from_the_files(lake, readers):
    select = (
        "SELECT {}::Int64 AS id, 7::UInt16 AS small, 'é' AS `odd name`, [1.5] AS list,"
        " map('k', 2::Int32) AS map, (3, NULL)::Tuple(a Int32, b Nullable(Date32)) AS pair,"
        " toDateTime64('2020-01-01', 6, 'UTC') AS at{}"
    )
    contents = [
        lake.by_clickhouse(select.format(1, "")),
        lake.by_clickhouse(select.format(2, ", 1.25::Decimal(9, 2) AS later")),
    ]
    files = [lake.store(f"{lake.catalog.root}/{lake.namespace}", content) for content in contents]
    lake.host.run("register", f"{lake.namespace}.new", *files, "--create")

    table = lake.catalog.client.load_table(f"{lake.namespace}.new")
    assert [
        (f.name, str(f.field_type).split("<")[0], f.required) for f in table.schema().fields
    ] == [
        ("id", "long", True),
        ("small", "int", True),
        ("odd name", "string", True),
        ("list", "list", True),
        ("map", "map", True),
        ("pair", "struct", True),
        ("at", "timestamptz", True),
        ("later", "decimal(9, 2)", False),
    ]
    parts = [pa.parquet.read_table(pa.BufferReader(content)) for content in contents]
    check_readers(lake, readers, table, parts, [])


@pytest.mark.catalogs("seaweedfs")
def test_a_footer_takes_one_request_or_two_if_it_is_large(lake, new_proxy):
    store = new_proxy(lake.catalog.storage.endpoint)
    lake.host.configure({"s3.endpoint": store.url})
    table = lake.create({})
    large = by_pyarrow({"id": range(2000)}, row_group_size=1)
    lake.register(table, by_pyarrow({"id": range(2000, 200_000)}), large)

    assert len(store.seen("GET", r"/data/part-")) == 3
    assert [len(file.split_offsets) for file in data_files(table)] == [2000, 1]
