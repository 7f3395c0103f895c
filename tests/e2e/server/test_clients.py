"""Other people's engines, against our server."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import StringType

from harness.clickhouse import literal
from harness.duckdb import DuckDB
from harness.spark import Spark

pytestmark = pytest.mark.catalogs("icefence", "icefence-s3")


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64())})


def ids_in(table):
    return sorted(table.refresh().scan().to_arrow()["id"].to_pylist())


@pytest.mark.parametrize("version", ["1", "2"])
def test_pyiceberg(catalog, namespace, version):
    name, properties = f"{namespace}.t", {"format-version": version}
    with catalog.client.create_table_transaction(name, rows().schema, properties=properties) as new:
        new.append(rows(1, 2))
    table = catalog.client.load_table(name)
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "first").commit()
    with table.update_spec() as spec:
        spec.add_field("id", BucketTransform(2))
    table.append(rows(3, 4))
    second = table.current_snapshot().snapshot_id
    table.delete("id = 2")
    with table.update_schema() as schema:
        schema.add_column("note", StringType())
    table.maintenance.expire_snapshots().by_id(second).commit()
    assert ids_in(table) == [1, 3, 4]
    assert table.scan(snapshot_id=first).to_arrow().num_rows == 2
    assert table.snapshot_by_id(second) is None
    assert table.format_version == int(version)


@pytest.mark.catalogs("icefence-s3")
def test_clickhouse_data_lake_catalog(catalog, namespace, host):
    table = catalog.client.create_table(f"{namespace}.t", rows().schema)
    table.append(rows(1, 2))
    store, engine = catalog.storage, host.clickhouse(profile=False)
    arguments = ", ".join(map(literal, [f"{catalog.uri}/v1", store.access_key, store.secret_key]))
    engine.query(
        "SET allow_database_iceberg = 1, allow_insert_into_iceberg = 1;"
        f"CREATE DATABASE lake ENGINE = DataLakeCatalog({arguments}) SETTINGS"
        f" catalog_type = 'rest', warehouse = 'lake', storage_endpoint = '{store.endpoint}/data'"
    )
    assert (f"{namespace}.t",) in engine.rows(f"SHOW TABLES FROM lake LIKE '{namespace}%'")
    assert engine.value(f"SELECT sum(id) FROM lake.`{namespace}.t`") == 3
    table.append(rows(4))
    assert engine.value(f"SELECT sum(id) FROM lake.`{namespace}.t`") == 7
    engine.query(f"INSERT INTO lake.`{namespace}.t` VALUES (8)")
    assert ids_in(table) == [1, 2, 4, 8]


@pytest.mark.parametrize(
    "layout", ["", "PARTITIONED BY (tag, bucket(2, id))"], ids=["flat", "parts"]
)
def test_duckdb(catalog, namespace, host, clickhouse, cleanup, tmp_path, layout):
    name = f"{namespace}.t"
    duck = cleanup.enter_context(DuckDB(tmp_path))
    duck.attach(catalog)
    duck.sql(f"CREATE TABLE lake.{name} (id BIGINT, tag VARCHAR) {layout}")
    duck.sql(f"INSERT INTO lake.{name} VALUES (1, 'a'), (2, 'a'), (3, NULL), (4, 'b')")
    duck.sql(f"DELETE FROM lake.{name} WHERE id = 2")
    duck.sql(f"UPDATE lake.{name} SET tag = 'c' WHERE id = 4")
    expected = [(1, "a"), (3, None), (4, "c")]
    assert duck.sql(f"FROM lake.{name} ORDER BY id") == expected
    table = catalog.client.load_table(name)
    assert len(table.spec().fields) == (2 if layout else 0)

    file = f"{table.location()}/data/ours.parquet"
    duck.sql(f"COPY (SELECT 5::BIGINT AS id, 'd' AS tag) TO '{file}'")
    host.run("register", name, file)
    expected.append((5, "d"))
    assert duck.sql(f"FROM lake.{name} ORDER BY id") == expected
    select = f"SELECT * FROM eval(iceberg_safe_attach('{name}')) ORDER BY id"
    assert clickhouse.rows(select) == expected

    if catalog.on_s3:  # on a disk, DuckDB does not make the metadata folder of a staged table
        duck.sql(f"CREATE TABLE lake.{name}2 AS FROM lake.{name} WHERE id > 1")
        assert ids_in(catalog.client.load_table(f"{name}2")) == [3, 4, 5]
    duck.sql(f"DROP TABLE lake.{name}")
    assert not catalog.client.table_exists(name)


@pytest.fixture
def spark(catalog, tmp_path):
    with Spark(catalog, tmp_path) as session:
        yield session


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_spark(spark, namespace):
    for version in (1, 2, 3):
        name = f"{namespace}.v{version}"
        mode = "copy-on-write" if version == 1 else "merge-on-read"
        properties = f"TBLPROPERTIES ('format-version'='{version}', 'write.delete.mode'='{mode}')"
        spark.sql(f"CREATE TABLE {name} USING iceberg {properties} AS SELECT id FROM range(10)")
        spark.sql(f"ALTER TABLE {name} CREATE BRANCH audit")
        spark.sql(f"ALTER TABLE {name} ADD PARTITION FIELD bucket(2, id)")
        spark.sql(f"ALTER TABLE {name} WRITE ORDERED BY id")
        spark.sql(f"INSERT INTO {name}.branch_audit VALUES (10)")
        spark.sql(f"CALL system.fast_forward('{name}', 'main', 'audit')")
        spark.sql(f"DELETE FROM {name} WHERE id = 3")
        spark.sql(f"CALL system.compute_table_stats('{name}')")
        spark.sql(f"CALL system.expire_snapshots('{name}', TIMESTAMP '2100-01-01', 1)")
        assert spark.sql(f"SELECT count(*), sum(id) FROM {name}") == [(10, 52)]
        if version == 3:
            assert spark.sql(f"SELECT count(DISTINCT _row_id) FROM {name}") == [(10,)]
        spark.sql(f"REPLACE TABLE {name} USING iceberg AS SELECT 7L AS id")
        assert spark.sql(f"SELECT id FROM {name}") == [(7,)]

    spark.sql(f"ALTER TABLE {namespace}.v2 SET TBLPROPERTIES ('format-version'='3')")
    spark.sql(f"ALTER TABLE {namespace}.v2 ADD COLUMN extra VARIANT")
    spark.sql(f"INSERT INTO {namespace}.v2 VALUES (8, parse_json('[1]'))")
    spark.sql(f"CREATE VIEW {namespace}.ids AS SELECT id FROM {namespace}.v2")
    assert spark.sql(f"SELECT sum(id) FROM {namespace}.ids") == [(15,)]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_spark_and_pyiceberg_append_at_once(spark, catalog, namespace):
    name = f"{namespace}.t"
    retries = {"commit.retry.num-retries": "100", "commit.retry.max-wait-ms": "500"}
    table = catalog.client.create_table(name, rows().schema, properties=retries)
    spark.sql(f"INSERT INTO {name} VALUES (-1)")
    finished, theirs = threading.Event(), []

    def append_until_finished():
        while not finished.wait(0.1):
            try:
                table.refresh().append(rows(len(theirs)))
                theirs.append(len(theirs))
            except CommitFailedException:
                continue

    with ThreadPoolExecutor(1) as pool:
        appending = pool.submit(append_until_finished)
        try:
            for number in range(2, 21):
                spark.sql(f"INSERT INTO {name} VALUES ({-number})")
        finally:
            finished.set()
        appending.result()
    expected = [*range(-20, 0), *theirs]
    assert ids_in(table) == expected
    assert spark.sql(f"SELECT id FROM {name} ORDER BY id") == [(each,) for each in expected]
    by_spark = ["spark.app.id" in s.summary.additional_properties for s in table.snapshots()]
    assert sum(a != b for a, b in itertools.pairwise(by_spark)) >= 4, "no overlap"
