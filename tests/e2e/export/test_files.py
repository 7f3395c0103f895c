"""What an export writes: every type and transform, read back by other engines."""

import io
import itertools
import operator

import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes

from e2e.export import samples
from e2e.export.samples import NANOS, NESTED, PRIMITIVES
from harness.readers import Condition, DuckDBReader, JavaReader, PyIcebergReader, plain, plain_rows
from harness.spark import Spark

pytestmark = pytest.mark.catalogs("icefence")

OPERATORS = {"eq": operator.eq, "lt-eq": operator.le, "gt-eq": operator.ge}


def export_all(scene, columns, *options):
    samples.make_source(scene, columns)
    scene.create(samples.column_list(columns), *options)
    scene.as_exporter()
    assert scene.export(f"SELECT * FROM {scene.name}")["added_records"] == samples.ROWS
    return scene.table(), samples.expected(scene.table(), columns)


def filters(rows, names):
    """Conditions on each of those columns, with the ids of the rows that meet them."""
    for name in names:
        values = [plain(value) for value in rows[name]]
        yield Condition(name, "is-null"), [n for n, value in enumerate(values) if value is None]
        last = max(n for n in range(4) if values[n] is not None)
        for row, (word, test) in itertools.product((0, last), OPERATORS.items()):
            ids = [n for n, v in enumerate(values) if v is not None and test(v, values[row])]
            if word == "eq" or name != "key":  # readers order UUIDs differently
                yield Condition(name, word, rows[name][row]), ids


def check_readers(scene, table, rows, readers, filtered):
    for reader in readers:
        assert reader.rows(scene.catalog, table) == plain_rows(rows), reader
        for condition, ids in filters(rows, filtered):
            found = reader.rows(scene.catalog, table, [condition])
            assert [row["id"] for row in found] == ids, (reader, condition)


def parquet(scene, file):
    return pq.ParquetFile(io.BytesIO(scene.catalog.storage.read(file.file_path)))


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.slow), 3])
def test_every_type_reads_back(scene, duck, version):
    """DuckDB has no timestamptz_ns, which the next test reads."""
    columns = PRIMITIVES | NESTED | ({"wall_ns": NANOS["wall_ns"]} if version == 3 else {})
    layout = ("--partition-by", "day(at), bucket(2, big)", "--format-version", version)
    table, rows = export_all(scene, columns, *layout)
    check_readers(scene, table, rows, [PyIcebergReader(), DuckDBReader(duck)], ["at", "big"])
    assert "schema.name-mapping.default" not in table.properties


TRANSFORMS = {
    "identity": [n for n in PRIMITIVES if n not in ("single", "real")],
    "bucket[7]": [n for n in PRIMITIVES if n not in ("single", "real", "flag", "tiny")],
    "truncate[3]": ["small", "big", "price", "wide", "text", "blob"],
    "year": ["born", "at", "wall"],
    "month": ["born", "at", "wall"],
    "day": ["born", "at", "wall"],
    "hour": ["at", "wall"],
}


def spec_of(transform, names):
    word, _, width = transform.rstrip("]").partition("[")
    return ", ".join(f"{word}({width + ', ' if width else ''}{name})" for name in names)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_partitions_are_those_that_pyiceberg_computes(scene, transform):
    # PyIceberg cannot read a manifest with nanoseconds as a partition's value.
    names = TRANSFORMS[transform] + ([] if transform in ("identity", "truncate[3]") else [*NANOS])
    layout = ("--partition-by", spec_of(transform, names), "--format-version", 3)
    table, rows = export_all(scene, PRIMITIVES | NANOS, *layout)
    seen = []
    for file in scene.files():
        for row in parquet(scene, file).read(["id"])["id"].to_pylist():
            seen.append(row)
            for at, (name, field) in enumerate(zip(names, table.spec().fields, strict=True)):
                kind, value = table.schema().find_type(name), plain(rows[name][row])
                if name in NANOS and transform.startswith("bucket"):  # as the specification says
                    kind, value = table.schema().find_type("at"), value // 1000
                wanted, found = field.transform.transform(kind)(value), file.partition[at]
                assert getattr(found, "bytes", found) == wanted, (name, value)
    assert sorted(seen) == list(range(samples.ROWS))
    assert PyIcebergReader().rows(scene.catalog, table) == plain_rows(rows)


def test_real_numbers_as_partitions_and_in_a_sort_order(scene):
    columns = {name: PRIMITIVES[name] for name in ("single", "real")}
    export_all(scene, columns, "--partition-by", "single, real")
    for file in scene.files():
        for row in parquet(scene, file).read().to_pylist():
            assert repr([row["single"], row["real"]]) == repr([file.partition[n] for n in (0, 1)])
    source, scene.name = scene.name, f"{scene.name}_sorted"
    scene.create("real Nullable(double)", "--sort-by", "real DESC NULLS LAST")
    scene.export(f"SELECT DISTINCT real FROM {source}")
    (file,) = scene.files()
    found = parquet(scene, file).read()["real"].to_pylist()
    assert repr(found) == "[nan, inf, 1.5, 0.0, -0.0, -2.25, None]"


def test_a_nested_field_partitions_and_a_missing_column_is_null(scene):
    columns = "id long, place Tuple(zone int, note Nullable(string)), tags Array(int) NULL"
    scene.create(f"{columns}, kind Nullable(string)", "--partition-by", "place.zone, kind")
    scene.export("SELECT number id, tuple(id % 2)::Tuple(zone UInt8) place FROM numbers(4)")
    assert {(file.partition[0], file.partition[1]) for file in scene.files()} == {
        (0, None),
        (1, None),
    }
    assert scene.table().scan("place.zone = 1").to_arrow().to_pylist() == [
        {"id": n, "place": {"zone": 1, "note": None}, "tags": None, "kind": None} for n in (1, 3)
    ]


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence-s3")
def test_files_have_the_target_size_the_sort_order_and_true_statistics(scene, duck):
    target, count = 300_000, 600_000
    scene.create(
        "id long, noise long, ratio Nullable(double), odd Nullable(double)",
        *("--partition-by", "bucket(2, id)", "--sort-by", "noise DESC"),
        *("--set", f"write.target-file-size-bytes={target * 4}"),
    )
    select = (
        "SELECT number id, toInt64(cityHash64(id)) noise, if(id % 5, id / 2, NULL) ratio,"
        f" if(id % 9, 1, nan) odd FROM numbers({count})"
    )
    scene.export(select)
    table, files = scene.table(), scene.files()
    assert len(files) >= 6
    for file in files:
        assert target < file.file_size_in_bytes < target * 6
        assert file.file_size_in_bytes == len(scene.catalog.storage.read(file.file_path))
        stored = parquet(scene, file)
        rows = stored.read().to_pydict()
        assert (file.record_count, file.sort_order_id) == (len(rows["id"]), 1)
        assert len(file.split_offsets) == stored.num_row_groups
        assert rows["noise"] == sorted(rows["noise"], reverse=True)
        for field in table.schema().fields[:3]:
            values = [value for value in rows[field.name] if value is not None]
            bounds = (file.lower_bounds[field.field_id], file.upper_bounds[field.field_id])
            assert [from_bytes(field.field_type, b) for b in bounds] == [min(values), max(values)]
            assert file.null_value_counts[field.field_id] == file.record_count - len(values)
        assert dict(file.nan_value_counts) == {3: 0}
        assert 4 not in file.lower_bounds
    duck.use_storage(scene.catalog)
    sums = "SELECT count(DISTINCT id), sum(id), sum(noise % 1000), count(ratio) FROM"
    found = duck.sql(f"{sums} iceberg_scan('{table.metadata_location}')")
    assert found == [tuple(map(int, scene.sql.rows(f"{sums} ({select})")[0]))]


def test_a_large_partition_takes_several_queries(scene):
    scene.create("id long", "--set", "write.target-file-size-bytes=50000")
    said = scene.host.run(
        "export", scene.name, "SELECT number id FROM numbers(200000)", "--verbose"
    )
    assert "200000 rows take 4 queries" in said.stderr
    assert scene.ids() == list(range(200_000))


@pytest.mark.slow
def test_javas_library_reads_every_type(scene, tmp_path):
    columns = {n: c for n, c in (PRIMITIVES | NESTED | NANOS).items() if n != "visits"}
    layout = ("--partition-by", "hour(at_ns), bucket(3, clock)", "--format-version", 3)
    table, rows = export_all(scene, columns, *layout)
    with JavaReader(tmp_path) as java:
        check_readers(scene, table, rows, [java], ["at_ns", "wall_ns", "clock", "wide", "text"])


SPARK_FORMS = {
    **dict.fromkeys(("single", "real", "price", "cents", "wide", "huge"), "string({})"),
    **dict.fromkeys(("born", "short_date"), "unix_date({})"),
    **dict.fromkeys(("at", "wall", "seconds", "millis"), "unix_micros(timestamp({}))"),
    **dict.fromkeys(("code", "blob"), "lower(hex({}))"),
    "key": "replace({}, '-', '')",
    "point": "array(string({0}.x), {0}.y)",
    "visits": "transform(map_entries({}), e -> (e.key, transform(e.value, v -> string(v.at))))",
}


def as_spark_gives(name, value):
    if value is None or name not in SPARK_FORMS:
        return value
    if name == "visits":
        return [[key, ["1970-01-01 00:00:01"]] for key, _ in value]
    if name == "point":
        return [str(value[0]), value[1]]
    if name in ("single", "real"):
        return {"inf": "Infinity", "nan": "NaN"}.get(value, value)
    return (
        value.hex() if isinstance(value, bytes) else value if type(value) is int else f"{value:f}"
    )


@pytest.mark.slow
def test_spark_reads_every_type_that_it_has(scene, tmp_path):
    """Spark has no time and no nanoseconds."""
    columns = {name: column for name, column in (PRIMITIVES | NESTED).items() if name != "clock"}
    source = scene.name
    samples.make_source(scene, columns)
    layout = "day(at), month(born), truncate(3, small), flag, " + spec_of(
        "bucket[5]", ["big", "price", "wide", "text", "blob", "key", "wall"]
    )
    conditions = {
        "at >= timestamp'1970-01-01' AND at < timestamp'1970-01-02'": ("at", 2),
        "born = date'2000-02-29'": ("born", 2),
        "small = -1": ("small", 1),
        "flag IS NULL": ("flag", 2),
        "big = -11": ("big", 1),
        "price = -1.28": ("price", 0),
        "wide = 0.0000000001": ("wide", 1),
        "text = '日本語 text'": ("text", 2),
        "blob = x'ff008000'": ("blob", 1),
        "wall = timestamp_ntz'1969-12-31 23:59:59.999999'": ("wall", 1),
    }
    with Spark(scene.catalog, tmp_path) as spark:
        for version in (2, 3):
            scene.name = f"{source}_v{version}"
            listed = samples.column_list(columns)
            scene.create(listed, "--partition-by", layout, "--format-version", version)
            scene.export(f"SELECT * FROM {source}")
            rows = plain_rows(samples.expected(scene.table(), columns))
            forms = (SPARK_FORMS.get(n, "{}").format(f"`{n.replace('`', '``')}`") for n in columns)
            found = spark.sql(f"SELECT {', '.join(forms)} FROM {scene.name} ORDER BY id")
            assert found == [tuple(as_spark_gives(n, row[n]) for n in columns) for row in rows]
            for condition, (name, like) in conditions.items():
                ids = spark.sql(f"SELECT id FROM {scene.name} WHERE {condition} ORDER BY id")
                assert ids == [(r["id"],) for r in rows if r[name] == rows[like][name]], condition
