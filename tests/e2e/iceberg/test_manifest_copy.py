"""Manifests of other writers, read and written again by us, and then read by other libraries."""

import datetime as dt
import json
import subprocess
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest
from pyiceberg import transforms, types
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import read_manifest_list
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema

from harness import install, tables
from harness.storage import local_path

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("java")]

MOMENTS = [dt.datetime(1969, 12, 31, 23), dt.datetime(2024, 2, 29, 1, 2, 3, 4)]
COLUMNS = {
    "flag": (types.BooleanType(), [False, True]),
    "small": (types.IntegerType(), [-(2**31), 7]),
    "big": (types.LongType(), [-1, 2**63 - 1]),
    "ratio": (types.DoubleType(), [-0.5, 1e300]),
    "price": (types.DecimalType(20, 2), [Decimal("-1.29"), Decimal("123456789012345678.90")]),
    "on": (types.DateType(), [moment.date() for moment in MOMENTS]),
    "clock": (types.TimeType(), [moment.time() for moment in MOMENTS]),
    "at": (types.TimestampType(), MOMENTS),
    "instant": (types.TimestamptzType(), [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]),
    "1 odd-name": (types.StringType(), ["", "é"]),
    "blob": (types.BinaryType(), [b"\0", b"\xff\xfe"]),
    "pair": (types.FixedType(2), [b"ab", b"\xff\0"]),
}


def copy(metadata_file, folder, version=2):
    argv = [install.binary("manifest-copy"), local_path(str(metadata_file)), folder, str(version)]
    subprocess.run(argv, check=True)
    return f"{folder}/list.avro"


def as_pyiceberg_reads(manifest_list):
    io = PyArrowFileIO()

    def entry(each):
        file = each.data_file
        numbers = (each.status, each.snapshot_id, each.sequence_number, each.file_sequence_number)
        counts = (file.column_sizes, file.value_counts, file.null_value_counts)
        maps = (*counts, file.nan_value_counts, file.lower_bounds, file.upper_bounds)
        return (
            *(*numbers, file.content, file.file_path, file.file_format, repr(file.partition)),
            *(file.record_count, file.file_size_in_bytes, file.split_offsets),
            [dict(statistic or {}) for statistic in maps],
        )

    return [
        (
            *(row.partition_spec_id, row.content, row.sequence_number, row.added_snapshot_id),
            *(row.added_files_count, row.existing_files_count, row.deleted_files_count),
            *(row.added_rows_count, row.existing_rows_count, row.deleted_rows_count),
            [(each.contains_null, each.lower_bound, each.upper_bound) for each in row.partitions],
            [entry(each) for each in row.fetch_manifest_entry(io, discard_deleted=False)],
        )
        for row in read_manifest_list(io.new_input(manifest_list))
    ]


def records(location):
    with local_path(location).open("rb") as file:
        return list(fastavro.reader(file))


@pytest.mark.parametrize(("source", "target"), [(1, 2), (2, 2), (2, 3)])
def test_nothing_is_lost_of_any_partition_type(catalog, namespace, tmp_path, source, target):
    named = list(enumerate(COLUMNS, 1))
    schema = Schema(*(types.NestedField(n, name, COLUMNS[name][0]) for n, name in named))
    identity = transforms.IdentityTransform()
    spec = PartitionSpec(*(PartitionField(n, 999 + n, identity, name) for n, name in named))
    table = catalog.client.create_table(
        f"{namespace}.t", schema, partition_spec=spec, properties={"format-version": source}
    )
    data = {name: [*values, None] for name, (_, values) in COLUMNS.items()}
    for _ in range(2):
        table.append(pa.table(data, table.schema().as_arrow()))
    table.delete("small = 7")

    original = as_pyiceberg_reads(table.current_snapshot().manifest_list)
    assert sum(len(row[-1]) for row in original) == 6
    copied = copy(table.metadata_location, tmp_path, target)
    assert as_pyiceberg_reads(copied) == original
    assert sum(len(records(row["manifest_path"])) for row in records(copied)) == 6


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_every_codec_is_read(catalog, namespace, tmp_path, codec):
    table = tables.create_orders(catalog, f"{namespace}.orders", [1, 2], [3])
    manifest_list = table.current_snapshot().manifest_list
    original = as_pyiceberg_reads(manifest_list)
    for location in [*(row["manifest_path"] for row in records(manifest_list)), manifest_list]:
        with local_path(location).open("rb") as file:
            header = fastavro.reader(file).metadata
        schema, kept = json.loads(header.pop("avro.schema")), records(location)
        with local_path(location).open("wb") as file:
            fastavro.writer(file, schema, kept, codec=codec, metadata=header)
    assert as_pyiceberg_reads(copy(table.metadata_location, tmp_path)) == original


def test_manifests_written_by_clickhouse(new_host, tmp_path):
    engine, folder = new_host().clickhouse(profile=False), tmp_path / "table"
    engine.query("SET allow_insert_into_iceberg = 1, write_full_path_in_iceberg_metadata = 1")
    engine.query(
        f"""CREATE TABLE t (id Int64, region String, n Int32) ENGINE = IcebergLocal('{folder}/')
        PARTITION BY (region, n)"""
    )
    engine.query("INSERT INTO t VALUES (1, 'eu', -5), (2, 'us', 6)")
    engine.query("INSERT INTO t VALUES (3, 'eu', -5)")
    newest = max(folder.glob("metadata/*.metadata.json"), key=lambda path: path.stat().st_mtime_ns)
    rows = records(copy(newest, tmp_path))
    files = [entry["data_file"] for row in rows for entry in records(row["manifest_path"])]
    assert sorted(tuple(file["partition"].values()) for file in files) == [
        ("eu", -5),
        ("eu", -5),
        ("us", 6),
    ]
    assert {local_path(file["file_path"]) for file in files} == set(folder.glob("data/*.parquet"))


def test_java_plans_the_same_scan_from_the_copy(tmp_path):
    classpath = install.java_classpath(install.ROOT / "tests/harness/java")
    java = (install.tool("Apache Iceberg's library", "java"), "-Xmx256m", "-XX:TieredStopAtLevel=1")
    program = Path(__file__).with_name("CompareInJava.java")
    argv = [*java, "-cp", classpath, program, install.binary("manifest-copy"), tmp_path]
    lines = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    scans = {
        side: sorted(line.removeprefix(side) for line in lines if line.startswith(side))
        for side in ("original", "copy")
    }
    assert len(scans["original"]) == 12
    assert sum("DeleteFile" in line for line in scans["original"]) == 4
    assert scans["copy"] == scans["original"]
