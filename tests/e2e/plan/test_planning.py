"""When a read uses a file list, and that the list gives the right rows."""

import io
import re
from datetime import time

import pyarrow as pa
import pytest
from pyarrow import orc
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from harness import tables
from harness.clickhouse import literal
from harness.commits import parquet
from harness.snapshots import delete_first_row
from harness.storage import local_path
from harness.tables import create_orders, orders
from harness.web import Reply

pytestmark = pytest.mark.catalogs("java")
on_both_stores = pytest.mark.catalogs("java", "java-s3")


def explain(host, name, *options):
    return host.json("attach", name, "--explain", *options)


def read(engine, plan, where="1"):
    return engine.dicts(f"SELECT * FROM eval({literal(plan['sql'])}) WHERE {where} ORDER BY 1")


def with_ids(**columns):
    """A table of columns given as name=(field id, values)."""
    fields = [
        pa.field(name, pa.array(values).type, metadata={"PARQUET:field_id": str(field_id)})
        for name, (field_id, values) in columns.items()
    ]
    return pa.table([values for _, values in columns.values()], schema=pa.schema(fields))


def add(catalog, table, files, file_format=FileFormat.PARQUET):
    """Appends (path, content, partition values...) without looking into the files."""
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        for path, content, *partition in files:
            location = path if "://" in path else f"{table.location()}/data/{path}"
            catalog.storage.write(location, content)
            file = DataFile.from_args(
                content=DataFileContent.DATA,
                file_path=location,
                file_format=file_format,
                partition=Record(*partition),
                record_count=1,
                file_size_in_bytes=len(content),
            )
            file.spec_id = table.spec().spec_id
            append.append_data_file(file)


def order(n):
    return parquet(with_ids(id=(1, [n])))


def by_region(catalog, name):
    table = create_orders(catalog, name)
    with table.update_spec() as spec:
        spec.add_identity("region")
    return table


@pytest.mark.catalogs("java-s3")
@pytest.mark.sanitize
def test_the_cost_rule_weighs_files_against_metadata(catalog, host, engine, name):
    table = create_orders(catalog, name, [1])
    assert explain(host, name)["plan"] == "files"
    add(catalog, table, [(f"{n}.parquet", order(n)) for n in range(2, 60)])
    pinned = explain(host, name)
    assert (pinned["plan"], pinned["files"]) == ("pinned", None)
    assert "59 listed files" in pinned["reason"]
    table.transaction().set_properties({"padding": "x" * 1_000_000}).commit_transaction()
    files = explain(host, name)
    assert (files["plan"], files["files"]) == ("files", 59)
    assert read(engine, files) == read(engine, pinned) == tables.rows(table)
    assert catalog.storage.secret_key not in files["sql"]


def test_the_plan_can_be_configured(catalog, host, name):
    create_orders(catalog, name, [1])
    host.configure({"plan": "Pinned"}, "icefence")
    assert re.search(r"^reason +plan = pinned$", host.run("attach", name, "--explain").stdout, re.M)
    assert explain(host, name, "--plan", "files")["plan"] == "files"
    host.configure({"plan": "auto"})
    assert explain(host, name)["plan"] == "files"
    host.configure({"verify": "catalog"})
    assert explain(host, name)["plan"] == "pinned"
    host.run("attach", name, "--plan", "fast", status=2)


@pytest.mark.catalogs("java-s3")
def test_a_new_commit_costs_only_its_own_files(catalog, host, new_proxy, name):
    table = create_orders(catalog, name, [1], [2], [3])
    store = new_proxy(catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    worker = host.worker("iceberg_safe_attach")
    worker(name)
    old = set(catalog.storage.files(table.location()))
    store.requests.clear()
    worker(name)
    assert store.requests == []
    table.append(orders([4]))
    worker(name)
    new = set(catalog.storage.files(table.location())) - old
    assert {f"s3:/{request.path}" for request in store.requests} == new


@on_both_stores
@pytest.mark.catalogs("java-s3")
def test_a_renamed_column_is_not_read_on_a_guess(catalog, host, new_proxy, name):
    table = create_orders(catalog, name, [1])
    store = new_proxy(catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    store.on("GET", r".*-m\d+\.avro", Reply.error(503), times=None)
    assert explain(host, name, "--plan", "pinned")["plan"] == "pinned"
    table.update_schema().rename_column("region", "area").commit()
    assert "cannot tell whether" in host.refusal("attach", name, "--plan", "pinned")


def test_footers_decide_which_name_holds_which_field(catalog, host, engine, name):
    table = create_orders(catalog, name, [1])
    swapped = with_ids(total=(1, [2]), id=(3, pa.array([20], pa.int32())), _path=(2, ["eu"]))
    stranger = with_ids(id=(1, [3]), region=(99, ["dropped long ago"]))
    add(catalog, table, [("swapped.parquet", parquet(swapped)), ("odd.gz", parquet(stranger))])
    plan = explain(host, name)
    assert plan["plan"] == "files"
    assert read(engine, plan) == tables.rows(table)
    assert read(engine, plan, "region IS NULL") == [{"id": 3, "region": None, "total": None}]


@on_both_stores
def test_files_without_ids_need_the_name_mapping(catalog, host, engine, name):
    table = create_orders(catalog, name)
    add(catalog, table, [("plain.parquet", parquet(orders([1])))])
    assert "name mapping" in explain(host, name)["reason"]
    mapping = {"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}
    table.transaction().set_properties(mapping).commit_transaction()
    with table.update_schema() as schema:
        schema.rename_column("region", "area")
    stored = io.BytesIO()
    orc.write_table(orders([2]), stored)
    add(catalog, table, [("plain.orc", stored.getvalue())], FileFormat.ORC)
    plan = explain(host, name)
    assert plan["plan"] == "files"
    assert read(engine, plan) == [
        {"id": 1, "area": "us", "total": 10},
        {"id": 2, "area": "asia", "total": 20},
    ]


@on_both_stores
@pytest.mark.parametrize("paths", ["region={r}/{n}", "{n}", "{half}/{rest}"])
def test_identity_values_that_the_files_lack(catalog, host, engine, name, paths):
    table = by_region(catalog, name)
    regions = ["eu", None, "it's", "eu"]
    places = [paths.format(r=r, n=n, half=n // 2, rest=n % 2) for n, r in enumerate(regions)]
    add(catalog, table, [(f"{places[n]}.parquet", order(n), r) for n, r in enumerate(regions)])
    plan = explain(host, name)
    assert plan["plan"] == "files"
    assert read(engine, plan) == [
        {"id": n, "region": region, "total": None} for n, region in enumerate(regions)
    ]


@on_both_stores
def test_a_filter_on_an_identity_partition_skips_listed_files(catalog, host, engine, name):
    table = by_region(catalog, name)
    rows = [with_ids(id=(1, [n]), region=(2, [f"r{n % 4}"])) for n in range(40)]
    add(
        catalog,
        table,
        [(f"r{n % 4}/{n}.parquet", parquet(rows[n]), f"r{n % 4}") for n in range(40)],
    )
    plan = explain(host, name, "--plan", "files")
    assert read(engine, plan) == tables.rows(table)
    catalog.storage.write(f"{table.location()}/data/r0/0.parquet", b"unreadable")
    assert [row["id"] for row in read(engine, plan, "region = 'r1'")] == list(range(1, 40, 4))


def test_delete_files_need_the_pinned_reader_only_where_they_apply(catalog, host, engine, name):
    table = by_region(catalog, name)
    table.append(orders([0, 1, 3]))
    (task,) = table.scan(row_filter="region = 'eu'").plan_files()
    delete_first_row(catalog, name, task.file)
    table.refresh().append(orders([6]))
    for where, expected, ids in [
        ("", "pinned", [1, 3, 6]),
        ("region = 'eu'", "pinned", [3, 6]),
        ("region = 'us'", "files", [1]),
        ("id = 6", "files", [6]),
    ]:
        plan = explain(host, name, "--plan", "files", "--filter", where)
        assert (plan["plan"], [row["id"] for row in read(engine, plan)]) == (expected, ids)
    assert read(engine, explain(host, name)) == tables.rows(table)

    first_load = ("changes", name, "--after", 0, "--until", tables.head_id(table))
    parts = [host.json(*first_load, "--max-files", 1, "--files-done", n) for n in range(3)]
    for steps in (parts, [host.json(*first_load)]):
        assert sorted(row["id"] for step in steps for row in read(engine, step)) == [1, 3, 6]


def test_an_initial_default_fills_older_files(catalog, host, engine, name):
    create_orders(catalog, name, [1])
    schema = catalog.load(name)["metadata"]["schemas"][0]
    defaults = {"string": "it's", "decimal(9, 2)": "-0.50", "date": "2024-02-29", "int": 7}
    schema["fields"] += [
        {"id": n, "name": f"c{n}", "type": kind, "required": False, "initial-default": value}
        for n, (kind, value) in enumerate(defaults.items(), 4)
    ]
    updates = [
        {"action": "upgrade-format-version", "format-version": 3},
        {"action": "add-schema", "schema": schema},
        {"action": "set-current-schema", "schema-id": -1},
    ]
    catalog.commit(name, updates).ok()
    (row,) = read(engine, explain(host, name))
    assert list(row.values()) == [1, "us", 10, "it's", -0.5, "2024-02-29", 7]
    repaired = explain(host, name, "--plan", "pinned")
    assert ("[initial-default]" in repaired["reason"], read(engine, repaired)) == (True, [row])
    folder = local_path(catalog.load(name)["metadata"]["location"])
    assert engine.rows(f"SELECT c4, c5, c6 FROM icebergLocal('{folder}/')") == [(None, None, None)]


def test_a_time_column_needs_the_pinned_reader(catalog, host, engine, name):
    rows = pa.table({"id": [1], "at": [time(1, 2, 3, 4)]})
    catalog.client.create_table(name, rows.schema).append(rows)
    plan = explain(host, name, "--plan", "files")
    assert (plan["plan"], "unit of a time" in plan["reason"]) == ("pinned", True)
    changes = f"SELECT id, at FROM eval(iceberg_changes('{name}', 0))"
    assert engine.dicts(changes) == read(engine, plan)


@on_both_stores
def test_odd_characters_in_keys(catalog, host, engine, name):
    table = create_orders(catalog, name)
    keys = ["a b+c=d%20#é", "it's \\", "a,b", "1..3", "x", "xx", "k=v/x"]
    add(catalog, table, [(f"{key}.parquet", order(n)) for n, key in enumerate(keys)])
    plan = explain(host, name)
    assert plan["plan"] == "files"
    assert [row["id"] for row in read(engine, plan)] == list(range(len(keys)))
    add(catalog, table, [("x*.parquet", order(len(keys)))])
    plan = explain(host, name, "--plan", "files")
    assert (plan["plan"], "glob" in plan["reason"]) == ("pinned", True)
    assert [row["id"] for row in read(engine, plan)] == list(range(len(keys) + 1))


@pytest.mark.catalogs("java-s3")
@pytest.mark.parametrize("keys", [["日本", "日曜"], ["aé", "bũ"], ["é", "é"]], ids=range(3))
def test_keys_that_share_part_of_a_character(catalog, host, engine, name, keys):
    table = create_orders(catalog, name)
    for key in keys:
        add(catalog, table, [(key, order(1))])
    plan = explain(host, name)
    assert (plan["plan"], len(read(engine, plan))) == ("files", 2)


@on_both_stores
def test_odd_characters_in_folders_that_give_a_value(catalog, host, engine, name):
    table = by_region(catalog, name)
    regions = ["a%2Fb", "a+b", "a b", "a%20b", "é", "x#y", "50%", ""]
    add(catalog, table, [(f"r={r}/f.parquet", order(n), r) for n, r in enumerate(regions)])
    assert [row["region"] for row in read(engine, explain(host, name))] == regions


@on_both_stores
@pytest.mark.parametrize("damage", ["missing", "empty"])
def test_a_lost_file_fails_the_query(catalog, host, engine, name, damage):
    table = create_orders(catalog, name, [1], [2])
    plan = explain(host, name)
    lost = next(iter(table.scan().plan_files())).file.file_path
    if damage == "missing":
        catalog.storage.delete(lost)
        assert lost.rpartition("/")[2] in host.refusal("attach", name)
    else:
        catalog.storage.write(lost, b"")
    assert lost.rpartition("/")[2] in engine.error(plan["sql"])


@pytest.mark.catalogs("java-s3")
def test_a_file_in_another_bucket_must_be_allowed(catalog, host, engine, name):
    table = create_orders(catalog, name, [1])
    add(catalog, table, [(f"s3://other/{name}/2.parquet", order(2))])
    assert "allowed-locations" in host.refusal("attach", name)
    host.configure({"allowed-locations": f"{catalog.root}/, s3://other/"})
    assert [row["id"] for row in read(engine, explain(host, name))] == [1, 2]


@on_both_stores
def test_names_past_the_query_size_give_the_pinned_reader(catalog, host, name):
    table = create_orders(catalog, name)
    add(catalog, table, [(f"{n}{'x' * 200}{n}.parquet", order(n)) for n in range(10)])
    host.configure({"clickhouse.max-query-size": 2000, "plan": "files"})
    assert explain(host, name)["plan"] == "pinned"
    host.configure({"clickhouse.max-query-size": "8 KiB"})
    assert explain(host, name)["plan"] == "files"


@pytest.mark.catalogs("java-s3")
def test_a_cluster_gets_the_cluster_form(catalog, host, engine, name):
    create_orders(catalog, name, [1], [2])
    host.configure({"clickhouse.cluster": "it's"})
    for sql in (explain(host, name)["sql"], host.json("changes", name, "--after", 0)["sql"]):
        assert "s3Cluster('it\\'s', " in sql
        assert "CLUSTER_DOESNT_EXIST" in engine.error(sql)


@on_both_stores
@pytest.mark.sanitize
def test_a_scan_touches_only_its_own_manifests_and_files(catalog, host, engine, name):
    table = by_region(catalog, name)
    for n in range(6):
        table.append(orders([n]))
    plan = explain(host, name, "--filter", "region = 'us' AND id > 1")
    assert (plan["files"], plan["manifests_read"], plan["manifests_total"]) == (1, 2, 6)
    for task in table.scan(row_filter="id < 4 or id > 4").plan_files():
        catalog.storage.delete(task.file.file_path)
    scan = "SELECT id FROM eval(iceberg_scan('{}', {}))"
    assert engine.rows(scan.format(name, literal("region = 'us' AND id > 1"))) == [(4,)]
    assert engine.rows(scan.format(name, literal("region = ''') OR (1=1 --'"))) == []
    message = engine.refusal(scan.format(name, literal("regoin = 'us'")))
    assert all(word in message for word in (name, "regoin", "did you mean 'region'"))
