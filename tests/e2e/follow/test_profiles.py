"""Whatever a server's profiles say, our statements delete no file and lose no row."""

import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType

from harness.clickhouse import QueryError
from harness.faults import drop
from harness.front import Front
from harness.install import ROOT
from harness.row_changes import RowWriter
from harness.spark import Spark
from harness.storage import local_path
from harness.tables import create_orders, orders, rows

pytestmark = pytest.mark.catalogs("icefence")

WAITS_FOR_DROPS = {"database_atomic_wait_for_drop_and_detach_synchronously": 1}
DELETES_ON_DROP = {"iceberg_delete_data_on_drop": 1, **WAITS_FOR_DROPS}
HOSTILE = {
    "limit": 1,
    "offset": 1,
    "additional_result_filter": "0",
    "aggregate_functions_null_for_empty": 1,
    "alter_sync": 0,
    "async_insert": 1,
    "wait_for_async_insert": 0,
    "data_type_default_nullable": 1,
    "deduplicate_insert_select": "force_enable",
    "default_table_engine": "Memory",
    "extremes": 1,
    "final": 1,
    "ignore_drop_queries_probability": 1,
    "insert_deduplication_token": "same",
    "join_use_nulls": 1,
    "output_format_tsv_crlf_end_of_line": 1,
    "query_cache_nondeterministic_function_handling": "save",
    "query_cache_system_table_handling": "save",
    "use_query_cache": 1,
    "replace_running_query": 1,
    "restore_replace_external_engines_to_null": 1,
    "restore_replace_external_table_functions_to_null": 1,
}


def user_with(settings):
    """The user `odd`, whose profile has these settings."""
    profile = "".join(f"<{key}>{value}</{key}>" for key, value in settings.items())
    return f"""<clickhouse>
        <profiles><odd><profile>icefence</profile>{profile}</odd></profiles>
        <users><odd><password/><profile>odd</profile></odd></users>
    </clickhouse>"""


def files_of(table):
    return {path for path in local_path(table.location()).rglob("*") if path.is_file()}


def set_default_profile(engine, settings):
    profile = "".join(f"<{key}>{value}</{key}>" for key, value in settings.items())
    document = f"<clickhouse><profiles><default>{profile}</default></profiles></clickhouse>"
    (engine.folder / "users.d/default_profile.xml").write_text(document)


@pytest.mark.parametrize("listens", [True, False])
def test_no_target_takes_its_files_with_it(host, catalog, scene_at, cleanup, listens):
    engine = host.listening_clickhouse() if listens else host.clickhouse()

    def serve():
        return scene_at(engine.url if listens else cleanup.enter_context(Front(engine)).url)

    def engines():
        listing = f"SELECT name, engine FROM system.tables WHERE database = '{scene.db}'"
        return dict(engine.rows(listing))

    scene = serve()
    tables = {n: create_orders(catalog, f"{scene.db}.{n}", [1]) for n in ("orders", "gone", "kept")}
    scene.job("attach", table=None, target=None, namespace=scene.db, database=scene.db)
    scene.once()
    assert engines() == dict.fromkeys(tables, "IcebergLocal")

    set_default_profile(engine, DELETES_ON_DROP)
    engine.restart()
    scene = serve()
    if listens:  # a server keeps the value that it started with
        set_default_profile(engine, WAITS_FOR_DROPS)
    assert [scene.ids(f"{scene.db}.{name}") for name in tables] == [[1]] * 3
    before = {name: files_of(table) for name, table in tables.items()}
    tables["orders"].append(orders([2]))
    catalog.client.drop_table(f"{scene.db}.gone")
    scene.on_statement("^DETACH", drop)
    scene.refusal()
    scene.once()
    tables["orders"].append(orders([3]))
    scene.once()
    assert scene.ids() == [1, 2, 3]
    assert engines()["orders"] == "View"
    assert "gone" not in engines()
    assert "attaches views" in host.run("doctor", status=None).stdout
    with pytest.raises(QueryError, match="is not a View"):
        engine.query((ROOT / "examples/view.sql").read_text().replace("orders", f"{scene.db}.kept"))
    assert all(files_of(table) >= before[name] for name, table in tables.items())

    engine.query(f"DROP TABLE {scene.db}.kept SYNC")  # the danger is real
    assert files_of(tables["kept"]) == set()


def test_a_restart_under_a_running_follower_is_noticed(host, scene_at):
    engine = host.listening_clickhouse()
    scene = scene_at(engine.url)
    table = scene.create([1])
    scene.job("attach")
    follower = host.spawn("follow")
    follower.wait_for(lambda: "reads snapshot" in follower.output(), "the first swap")
    set_default_profile(engine, DELETES_ON_DROP)
    engine.restart()
    assert scene.ids() == [1]
    before = files_of(table)
    table.append(orders([2]))
    follower.wait_for(lambda: follower.output().count("reads snapshot") == 2, "the second swap")
    assert scene.ids() == [1, 2]
    assert files_of(table) > before


def test_jobs_under_a_hostile_profile(host, scene_at):
    engine = host.listening_clickhouse(users=[user_with(HOSTILE)])
    scene = scene_at(engine.url)
    host.configure({"user": "odd"}, "clickhouse.default")
    table = scene.create([1, 2, 3], [1, 2, 3])
    engine.query(f"""CREATE DATABASE {scene.db};
        CREATE TABLE {scene.name} (id Int64) ENGINE = MergeTree ORDER BY id
        SETTINGS non_replicated_deduplication_window = 100""")
    scene.job("append")
    targets = {"table": f"{scene.db}.pinned", "view": f"{scene.db}.viewed"}
    for form, target in targets.items():
        job = {"type": "attach", "table": scene.name, "target": target, "as": form}
        host.configure(job, f"job.{form}")
    scene.once()
    for ids in ([4, 5], [6, 7]):
        table.append(orders(ids))
        scene.once()
    table.update_schema().rename_column("region", "area").update_column(
        "total", LongType()
    ).commit()
    scene.once()
    for target in (scene.name, *targets.values()):
        assert scene.rows(target) == rows(table)
    assert scene.once() == ""
    assert engine.value(f"SELECT count() FROM system.tables WHERE database = '{scene.work}'") == 3
    assert "none of 2 Iceberg tables" in host.run("doctor", status=None).stdout


def test_a_mirror_under_a_profile_that_changes_sets(host, scene_at):
    """The job's user has no limit, but ClickHouse runs a DELETE under its default profile."""
    profile = {"max_rows_in_set": 4, "set_overflow_mode": "break", "max_block_size": 1000}
    engine = host.listening_clickhouse(default_profile=profile | {"transform_null_in": 1})
    scene = scene_at(engine.url)
    host.configure({"setting.max_rows_in_set": 0}, "clickhouse.default")
    scene.create()
    writer = RowWriter(scene.catalog, scene.name)
    file = writer.data([*orders(range(20_000)).to_pylist(), {"id": -1, "total": None}])
    writer.commit([file])
    scene.job("mirror", filter="total NOT IN (1, 2)")
    scene.once()
    assert engine.value(f"SELECT count() FROM {scene.name}") == 20_000
    writer.commit([writer.position_deletes(file, range(19_998))])
    assert "a DELETE left rows behind" in scene.once()
    assert scene.ids() == [19_998, 19_999]


def test_jobs_under_a_profile_that_rewrites_queries(host, scene_at, cleanup):
    """Only the newest engine has these settings. The one that listens is run without them."""
    rewrites = {"select": "1", "filter": "0", "order": "x", "sort": "x", "page": 2, "format": "CSV"}
    engine = host.clickhouse(default_profile=rewrites | {"output_format": "CSV"})
    scene = scene_at(cleanup.enter_context(Front(engine)).url)
    table = scene.create([1, 2])
    scene.job("append")
    scene.once()
    table.append(orders([3]))
    scene.once()
    assert scene.once() == ""
    engine.query("SET " + ", ".join(f"{key} = DEFAULT" for key in [*rewrites, "output_format"]))
    assert engine.dicts(f"SELECT * FROM {scene.name} ORDER BY id") == rows(table)


def test_the_incremental_view_under_a_profile_that_stops_reading(host, catalog, namespace):
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, [1, 2], [3, 4], [5, 6])
    breaks = {"max_result_rows": 1, "result_overflow_mode": "break", "read_overflow_mode": "break"}
    profile = {**breaks, "aggregate_functions_null_for_empty": 1, "max_threads": 1}
    engine = host.listening_clickhouse(users=[user_with(profile)])
    engine.session("odd").query(host.run("ddl", name).stdout + f";SYSTEM WAIT VIEW {name}_feed")
    assert engine.dicts(f"SELECT * FROM {name} ORDER BY id") == rows(table)


@pytest.mark.parametrize("listens", [True, False])
def test_what_ddl_prints_under_a_profile_that_cuts_results(host, catalog, namespace, listens):
    name = f"{namespace}.prices"
    schema = pa.schema([pa.field("id", pa.int64(), False), ("price", pa.decimal128(9, 2))])
    table = catalog.client.create_table(name, schema)
    prices = [{"id": n, "price": decimal.Decimal(n)} for n in range(5)]
    table.append(pa.Table.from_pylist(prices, schema))
    start = host.listening_clickhouse if listens else host.clickhouse
    engine = start(default_profile={"limit": 2, "aggregate_functions_null_for_empty": 1})
    engine.query(host.run("ddl", name).stdout)
    assert "Exception: the profile of this view" in engine.error(f"SYSTEM WAIT VIEW {name}_feed")
    assert engine.value(f"SELECT count() FROM {name}_rows") == 0

    engine.query(
        "CREATE VIEW raw AS SELECT n AS id, n AS price FROM (SELECT arrayJoin(range(5)) AS n)"
    )
    export = host.run("ddl", name, "--export", "default.raw").stdout
    file, plain = host.folder / "export.parquet", host.folder / "plain.parquet"
    engine.query(f"INSERT INTO FUNCTION file('{file}') {export}")
    assert pq.read_table(file).to_pylist() == prices
    engine.query(f"INSERT INTO FUNCTION file('{plain}') SELECT * FROM raw")
    filters = "SELECT arraySum(c -> c.bloom_filter_bytes, row_groups[1].columns) > 0 FROM file"
    assert engine.value(f"{filters}('{plain}', ParquetMetadata)")
    assert not engine.value(f"{filters}('{file}', ParquetMetadata)")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_spark_filters_and_deletes_exported_decimals(host, catalog, namespace, tmp_path):
    name, precisions = f"{namespace}.prices", (4, 12, 25)
    columns = [(f"p{digits}", pa.decimal128(digits, 2)) for digits in precisions]
    table = catalog.client.create_table(name, pa.schema([("id", pa.int64()), *columns]))
    engine = host.clickhouse()
    values = ", ".join(f"number + 0.5 AS p{digits}" for digits in precisions)
    engine.query(f"CREATE VIEW raw AS SELECT number AS id, {values} FROM numbers(5)")
    export = host.run("ddl", name, "--export", "default.raw").stdout
    file = local_path(table.location()) / "export.parquet"
    engine.query(f"INSERT INTO FUNCTION file('{file}') {export}")
    host.run("register", name, f"file://{file}")
    with Spark(catalog, tmp_path) as spark:
        for column, _ in columns:
            assert spark.sql(f"SELECT id FROM {name} WHERE {column} = 1.5") == [(1,)]
        spark.sql(f"DELETE FROM {name} WHERE p12 IN (1.5, 3.5)")
        assert spark.sql(f"SELECT id FROM {name} ORDER BY id") == [(0,), (2,), (4,)]
