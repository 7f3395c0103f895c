"""Reads of tables in which Spark wrote delete files, deletion vectors, ORC and Avro."""

import random

import pytest

from harness.clickhouse import literal
from harness.spark import Spark

pytestmark = [pytest.mark.slow, pytest.mark.catalogs("java")]


@pytest.fixture(scope="module")
def spark(peers, tmp_path_factory):
    with Spark(peers.catalog("java"), tmp_path_factory.mktemp("spark")) as spark:
        yield spark


def create(spark, name, **properties):
    properties |= {f"write.{verb}.mode": "merge-on-read" for verb in ("delete", "update")}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    spark.sql(
        f"CREATE TABLE {name} (id bigint, part int, note string) USING iceberg "
        f"PARTITIONED BY (part) TBLPROPERTIES ({listed})"
    )


def insert(spark, name, first):
    spark.sql(f"INSERT INTO {name} SELECT id, id % 3, id FROM range({first}, {first + 12}, 1, 1)")


def head(host, name):
    return host.json("head", name)["snapshot_id"]


def rows(engine, sql):
    return engine.rows(f"SELECT id, part, note FROM eval({literal(sql)}) ORDER BY id")


@pytest.mark.parametrize(("seed", "version"), [(0, 2), (1, 2), (2, 3), (3, 3)])
def test_random_deletes(catalog, spark, host, engine, name, seed, version):
    chance = random.Random(seed)
    create(spark, name, **{"format-version": version})
    for first in range(0, 36, 12):
        insert(spark, name, first)
        doomed = f"part = 0 AND id = {3 * chance.randrange(first // 3 + 4)}"
        change = chance.choice([f"DELETE FROM {name}", f"UPDATE {name} SET note = 'new'"])
        spark.sql(f"{change} WHERE {doomed}")
    assert spark.sql(f"SELECT count(*) FROM {name}.delete_files") != [(0,)]

    for where, expected in {"id >= 0": "pinned", "part = 0": "pinned", "part > 0": "files"}.items():
        plan = host.json("attach", name, "--explain", "--plan", "files", "--filter", where)
        assert plan["plan"] == expected, plan["reason"]
        assert rows(engine, plan["sql"]) == spark.sql(
            f"SELECT * FROM {name} WHERE {where} ORDER BY id"
        )

    everything = spark.sql(f"SELECT * FROM {name} ORDER BY id")
    assert rows(engine, host.json("changes", name, "--after", 0)["sql"]) == everything
    cursor, loaded = head(host, name), []
    insert(spark, name, 100)
    step = {"files_done": 0, "load_pending": True}
    while step["load_pending"]:
        position = ("--until", cursor, "--files-done", step["files_done"])
        step = host.json("changes", name, "--after", 0, "--max-files", 4, *position)
        loaded += rows(engine, step["sql"])
    assert sorted(loaded) == everything

    spark.sql(f"CALL system.rewrite_data_files('{name}', options => map('rewrite-all', 'true'))")
    spark.sql(f"CALL system.rewrite_manifests('{name}')")
    appended = rows(engine, host.json("changes", name, "--after", cursor)["sql"])
    assert appended == [(n, n % 3, str(n)) for n in range(100, 112)]


@pytest.mark.parametrize(("stored", "expected"), [("orc", "files"), ("avro", "pinned")])
def test_other_file_formats(catalog, spark, host, engine, name, stored, expected):
    create(spark, name, **{"write.format.default": stored})
    insert(spark, name, 0)
    cursor = head(host, name)
    insert(spark, name, 12)
    plan = host.json("attach", name, "--explain")
    assert plan["plan"] == expected, plan["reason"]
    everything = spark.sql(f"SELECT * FROM {name} ORDER BY id")
    assert rows(engine, plan["sql"]) == everything
    assert rows(engine, host.json("changes", name, "--after", cursor)["sql"]) == everything[12:]
