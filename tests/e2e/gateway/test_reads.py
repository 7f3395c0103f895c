"""What users do with `iceberg_url` and with the database."""

import pytest
from pyiceberg.transforms import BucketTransform, IdentityTransform

from harness import snapshots
from harness.commits import parquet
from harness.gateway import Gateway
from harness.tables import create_orders, head_id, orders
from harness.worker import XML_CONFIG

pytestmark = pytest.mark.sanitize


def test_each_query_sees_the_head(site, name):
    table = create_orders(site.catalog, name)
    site.gives(name, [])
    site.engine.query(f"CREATE OR REPLACE VIEW latest AS SELECT * FROM {site.sources(name)[0]}")
    table.append(orders([1, 2]))
    first = head_id(table)
    table.manage_snapshots().create_tag(first, "v1.0").commit()
    table.append(orders([3]))
    site.gives(name, [1, 2, 3])
    site.gives(name, [3], "count()", "")
    site.gives(f"{name}@{first}", [1, 2])
    site.gives(f"{name}@v1.0", [1, 2])
    assert site.engine.value("SELECT sum(id) FROM latest") == 6
    assert (name,) in site.engine.rows("SHOW TABLES FROM lake")
    assert site.engine.value(f"SELECT max(id) FROM lake.`{name}` SETTINGS readonly = 1") == 3


def test_a_name_that_would_stand_for_another_table_is_not_listed(site, name):
    space = name.split(".")[0]
    create_orders(site.catalog, name, [1])
    site.catalog.client.create_namespace((f"{space}.dotted",))
    for other in ("orders@main", "a.orders"):
        create_orders(site.catalog, (space, other), [2])
    shown = [table for (table,) in site.engine.rows("SHOW TABLES FROM lake")]
    assert [table for table in shown if table.startswith(space)] == [name]
    source = site.sources(f"{space}.`orders@main`")[0]
    assert site.engine.value(f"SELECT id FROM {source}") == 2


def test_clickhouse_caches_confuse_no_two_pins(site, name):
    def gives(ids, totals):
        for _ in range(2):
            site.gives(name, ids, rest="WHERE id < 5 ORDER BY 1")
            site.gives(name, totals, "total", "WHERE total < 5 ORDER BY 1")
            site.gives(name, [3 if ids else 0], "count()", "WHERE id < 5")

    table = create_orders(site.catalog, name, [1, 2, 3])
    first = head_id(table)
    gives([1, 2, 3], [])
    snapshots.delete_first_row(site.catalog, name, next(iter(table.scan().plan_files())).file)
    site.gives(name, [], rest="WHERE id = 1")
    site.gives(name, [2], "count()", "")
    table.refresh().manage_snapshots().rollback_to_snapshot(first).commit()
    site.gives(name, [1], rest="WHERE id = 1")
    held = f"SELECT sum(id) FROM iceberg(icefence, url = '{site.gateway.table_url(name)}')"
    assert site.engine.value(held) == 6
    site.gateway.restart()
    assert site.engine.value(held) == 6
    gives([1, 2, 3], [])
    for old, new in (("id", "spare"), ("total", "id"), ("spare", "total")):
        table.update_schema().rename_column(old, new).commit()
    gives([], [1, 2, 3])
    site.catalog.client.drop_table(name)
    create_orders(site.catalog, name, [2, 3, 4])
    gives([2, 3, 4], [])


def test_the_database_reads_on_after_a_format_upgrade(site, name):
    create_orders(site.catalog, name, [1])
    site.gives(name, [1])
    site.catalog.commit(name, [{"action": "upgrade-format-version", "format-version": 3}]).ok()
    site.gives(name, [1])


@pytest.mark.parametrize("transform", [IdentityTransform(), BucketTransform(16)], ids=str)
def test_a_filter_on_a_partition_skips_the_others(site, name, transform):
    table = create_orders(site.catalog, name, properties={"write.metadata.metrics.default": "none"})
    table.update_spec().add_field("id", transform, "part").commit()
    table.append(orders([1, 2, 3]))
    for task in table.scan().plan_files():
        if task.file.partition[0] != transform.transform(table.schema().find_type("id"))(2):
            site.catalog.storage.delete(task.file.file_path)
    site.gives(name, [20], "total", "WHERE id = 2")


def test_files_in_several_buckets_and_with_odd_names(site, name):
    table = create_orders(site.catalog, name, [1])
    paths = [f"s3://other/gateway/{name}.parquet", f"{table.location()}/a b+c=%41&é*.parquet"]
    for number, path in enumerate(paths, 2):
        site.catalog.storage.write(path, parquet(orders([number, 10 * number])))
    table.add_files(paths)
    site.gives(name, [1, 2, 3, 20, 30])
    files = {task.file.file_path: task.file for task in table.refresh().scan().plan_files()}
    snapshots.delete_first_row(site.catalog, name, files[paths[1]])
    for source in site.sources(name):  # its manifest does not say which file it is for
        assert "[stray-file]" in site.engine.refusal(f"SELECT id FROM {source}")


def declare_query_url(engine):
    """Also waits out the second in which the gateway may have started."""
    engine.query((XML_CONFIG / "iceberg_query_url.sql").read_text())
    engine.query("SELECT sleep(1)")


def test_one_query_can_be_held_to_one_snapshot(site, name):
    table = create_orders(site.catalog, name, [1])
    declare_query_url(site.engine)
    source = f"iceberg(icefence, url = iceberg_query_url('{name}'))"
    join = f"SELECT count() FROM {source} AS a JOIN {source} AS b ON a.id = b.id"
    assert site.engine.value(join) == 1

    def url(start):
        return f"SELECT iceberg_url_for_query('{name}', 'reused', {start})"

    now = site.engine.value("SELECT toUnixTimestamp64Milli(now64(3))")
    held = site.engine.value(url(now))
    table.append(orders([2]))
    assert site.engine.value(url(now)) == held != site.engine.value(url(now + 1))
    assert site.engine.value(join) == 2
    site.gateway.restart()
    assert "no longer knows which snapshot" in site.engine.refusal(url(now))


@pytest.mark.catalogs("icefence")
def test_a_self_join_asks_the_catalog_once(catalog, namespace, host, proxy):
    create_orders(catalog, f"{namespace}.orders", [1, 2])
    engine = host.clickhouse(config=Gateway(host).collection)
    declare_query_url(engine)
    source = f"iceberg(icefence, url = iceberg_query_url('{namespace}.orders'))"
    engine.query(f"CREATE VIEW held AS SELECT * FROM {source}")
    before = len(proxy.seen("GET", "/tables/"))
    sql = f"WITH t AS (SELECT id FROM {source}) SELECT count() FROM t, t AS u, held"
    assert engine.value(sql) == 8
    assert len(proxy.seen("GET", "/tables/")) == before + 1
