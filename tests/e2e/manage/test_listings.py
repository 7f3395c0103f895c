"""`tables`, `files` and `partitions`, their SQL functions, and now() in filters."""

import datetime
import decimal
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import tables
from harness.worker import WorkerFailed


def ingest(host, name, folder, rows, schema=None):
    paths = [folder / f"{uuid.uuid4()}.parquet" for _ in rows]
    for row, path in zip(rows, paths, strict=True):
        pq.write_table(pa.Table.from_pylist([row], schema), path)
    host.run("ingest", name, *paths)


@pytest.mark.catalogs("icefence", "java")
def test_tables_at_every_depth(catalog, namespace, host):
    names = [f"{namespace}.`a b`", f"{namespace}.deep.er.c", f"{namespace}.z"]
    for name in names:
        host.run("create", name, "--columns", "id Int64")
    assert host.run("tables", namespace).stdout.splitlines() == names
    assert host.json("tables", f"default:{namespace}.deep") == [f"default:{names[1]}"]
    assert namespace in host.refusal("tables", f"{namespace}.gone")
    if catalog.kind == "icefence":
        assert {f"default:{name}" for name in names} <= set(host.json("tables", "default:"))


@pytest.mark.catalogs("icefence")
def test_sql_sees_only_its_tables(catalog, namespace, host):
    for name in ("open", "closed"):
        tables.create_orders(catalog, f"{namespace}.{name}")
    host.configure({"sql.tables": f"{namespace}.open"})
    assert host.worker("iceberg_tables")("") == [f"{namespace}.open"]
    for function in ("iceberg_files", "iceberg_partitions", "iceberg_properties"):
        with pytest.raises(WorkerFailed, match=r"sql\.tables"):
            host.worker(function)(f"{namespace}.closed")


@pytest.mark.sanitize
def test_partition_values_are_readable(site, tmp_path):
    host, name = site.host, site.new_name()
    columns = "t Nullable(timestamptz), u timestamp, d Date, n Int32, p Decimal(5, 2), s binary"
    spec = "hour(t), t, month(u), year(d), d, n, p, s"
    host.run("create", name, "--columns", columns, "--partition-by", spec)
    moment = datetime.datetime(1969, 12, 31, 23, 59, 59, 250_000, datetime.UTC)
    row = {"t": moment, "u": moment.replace(tzinfo=None), "d": moment.date(), "n": -7}
    row |= {"p": decimal.Decimal("-0.05"), "s": b"\0\xff"}
    schema = site.catalog.client.load_table(name).schema().as_arrow()
    ingest(host, name, tmp_path, [row, row | {"t": None}], schema)
    host.run("alter", name, "--widen", "n Int64")
    ingest(host, name, tmp_path, [row], site.catalog.client.load_table(name).schema().as_arrow())

    rest = {"u_month": "1969-12", "d_year": "1969", "d": "1969-12-31", "n": "-7", "p": "-0.05"}
    rest |= {"s": "00ff"}
    listed = host.json("partitions", name)
    assert [(each["partition"], each["data_files"]) for each in listed] == [
        ({"t_hour": None, "t": None, **rest}, 1),
        ({"t_hour": "1969-12-31-23", "t": "1969-12-31T23:59:59.250000Z", **rest}, 2),
    ]
    heading, first, _ = host.run("partitions", name).stdout.splitlines()
    assert first.startswith("t_hour=null/t=null/u_month=1969-12/")
    assert first[heading.index("data_files") :].startswith("1 ")
    assert site.engine.value(f"SELECT iceberg_partitions('{name}')") == listed


def test_files_and_properties_agree_with_pyiceberg(site):
    host, engine, name = site.host, site.engine, site.new_name()
    table = tables.create_orders(site.catalog, name, properties={"s3.secret-access-key": "hunter2"})
    assert host.json("files", name) == engine.value(f"SELECT iceberg_files('{name}')") == []
    table.append(tables.orders(range(3)))
    table.update_spec().add_identity("region").commit()
    table.append(tables.orders(range(3, 9)))
    table.delete("region = 'us'")
    files = host.json("files", name)
    assert sorted((each["path"], each["records"], each["bytes"]) for each in files) == sorted(
        (each["file_path"], each["record_count"], each["file_size_in_bytes"])
        for each in table.inspect.files().to_pylist()
    )
    assert engine.value(f"SELECT iceberg_files('{name}')") == files
    kept = host.json("files", name, "--filter", "region = 'eu' AND id > 2")
    assert [each["partition"] for each in kept] == [{"region": "eu"}]
    assert engine.value(f"SELECT iceberg_properties('{name}')") == table.properties | {
        "s3.secret-access-key": "***"
    }
    assert engine.value(f"SELECT iceberg_tables('{name.split('.')[0]}')") == [name]


def test_a_filter_on_the_last_days(site, tmp_path):
    name, now = site.new_name(), datetime.datetime.now(datetime.UTC)
    site.host.run("create", name, "--columns", "id Int64, at DateTime", "--partition-by", "day(at)")
    rows = [{"id": days, "at": now - datetime.timedelta(days=days)} for days in (0, 3, 10, 40)]
    ingest(site.host, name, tmp_path, rows)
    where = "at > now() - INTERVAL 1 WEEK"
    assert len(site.host.json("files", name, "--filter", where)) == 2
    scan = f"eval(iceberg_scan('{name}', '{where}'))"
    assert site.engine.value(f"SELECT groupArraySorted(9)(id) FROM {scan}") == [0, 3]
