"""Under `plan = gateway` the released functions and the jobs need no storage key in ClickHouse."""

import re
from urllib.parse import urlsplit

import pytest

from harness import tables
from harness.clickhouse import QueryError
from harness.differential import PATHS, Lake, reads_of
from harness.gateway import Gateway
from harness.host import Host
from harness.process import accepts

pytestmark = pytest.mark.sanitize


@pytest.fixture(scope="module")
def site(peers, tmp_path_factory):
    catalog = peers.catalog("icefence-s3")
    with Host(tmp_path_factory.mktemp("plan"), catalog.settings()) as host:
        host.configure({"plan": "gateway"}, "icefence")
        host.catalog, host.gateway = catalog, Gateway(host)
        host.engine = host.listening_clickhouse(config=host.gateway.collection)
        yield host


@pytest.fixture
def name(site):
    return f"{site.catalog.new_namespace()}.orders"


def ids(engine, source):
    return engine.value(f"SELECT groupArraySorted(100)(toInt32(id)) FROM {source}")


def requests(gateway):
    metrics = gateway.request("/metrics")[1].decode()
    return int(re.search(r"^icefence_gateway_requests_total (\d+)", metrics, re.M)[1])


def test_the_functions_read_without_storage_keys(site, name):
    table = tables.create_orders(site.catalog, name, [1, 2], [3])
    first, head = (snapshot.snapshot_id for snapshot in table.snapshots())
    tables.plant_uncommitted(site.catalog, table, [666])
    for call, expected in [
        (f"iceberg_safe_attach('{name}')", [1, 2, 3]),
        (f"iceberg_safe_attach('{name}@{first}')", [1, 2]),
        (f"iceberg_attach_if_head('{name}', {head})", [1, 2, 3]),
        (f"iceberg_scan('{name}', 'id >= 2')", [2, 3]),
        (f"iceberg_changes('{name}', 0)", [1, 2, 3]),
        (f"iceberg_changes('{name}', {first})", [3]),
        (f"iceberg_changes('{name}', {head})", []),
    ]:
        assert ids(site.engine, f"eval({call})") == expected, call
    explained = site.json("attach", name, "--explain")
    assert explained["plan"] == "gateway"
    assert site.gateway.secret_key not in explained["sql"]


def test_a_step_has_only_its_new_files_and_labels_their_rows(site, name):
    table = tables.create_orders(site.catalog, name, *([n] for n in range(1, 13)))
    cursor = table.current_snapshot()
    table.transaction().set_properties(
        {"commit.manifest-merge.enabled": "true", "commit.manifest.min-count-to-merge": "2"}
    ).commit_transaction()
    table.append(tables.orders([13]))
    table.delete("id = 13 or id = 1")
    table.append(tables.orders([14]))
    added = [table.snapshots()[n] for n in (-3, -1)]

    def rows(after, options):
        return site.engine.rows(
            "SELECT toInt32(id), toString(_iceberg_snapshot_id), toInt32(_iceberg_sequence_number),"
            f" _iceberg_file FROM eval(iceberg_changes_with('{name}', {after}, '{options}')) "
            "ORDER BY 1"
        )

    before = requests(site.gateway)
    step = rows(cursor.snapshot_id, "row-ids, skip-deletes")
    spent = requests(site.gateway) - before
    assert [row[:3] for row in step] == [
        (n, str(s.snapshot_id), s.sequence_number) for n, s in zip((13, 14), added, strict=True)
    ]
    whole = rows(0, "row-ids")
    assert spent < requests(site.gateway) - before - spent - 10
    # Row ids are those of the other plans, in a first load as in a step.
    assert {f"s3://{row[3]}" for row in whole} == {
        task.file.file_path for task in table.scan().plan_files()
    }
    assert step[-1][3] == whole[-1][3]


def test_a_step_fails_rather_than_shrinks_once_part_of_it_has_expired(site, name):
    table = tables.create_orders(site.catalog, name, [1], [2], [3], [4])
    first, _, third, _ = (snapshot.snapshot_id for snapshot in table.snapshots())
    sql = site.json("changes", name, "--after", first)["sql"]
    table.maintenance.expire_snapshots().by_id(third).commit()
    assert "has expired" in site.engine.refusal(sql)


def test_jobs_read_tables_that_sql_may_not_name(site, name, new_host):
    other = f"{site.catalog.new_namespace()}.orders"
    table = tables.create_orders(site.catalog, name, [1], [2], [3])
    tables.create_orders(site.catalog, other, [9])
    host = new_host()
    host.configure({**site.catalog.settings(), "sql.tables": None, "plan": "gateway"})
    gateway = Gateway(host)
    engine = host.listening_clickhouse(config=gateway.collection)
    host.configure({"url": engine.url}, "clickhouse.default")
    copy = {"type": "append", "table": name, "target": "jobs.copy", "step-files": 2}
    host.configure(copy, "job.copy")
    host.configure({"type": "attach", "table": name, "target": "jobs.head"}, "job.head")
    gateway.close()
    service = host.spawn("serve", "--no-jobs")
    service.wait_for(lambda: accepts(urlsplit(gateway.url).port), "the gateway listens")
    for expected in ([1, 2, 3], [1, 2, 3, 4]):
        host.run("follow", "--once")
        assert ids(engine, "jobs.copy") == ids(engine, "jobs.head") == expected
        table.append(tables.orders([4]))
    for source in (
        f"eval(iceberg_safe_attach('{name}'))",
        f"iceberg(icefence, url = iceberg_url('{name}'))",
        f"({host.run('attach', other).stdout})",  # a true URL, but no job names its table
    ):
        assert "SQL may not name this table" in engine.refusal(f"SELECT * FROM {source}")

    host.configure({"sql.tables": "*"})
    service.close()
    engine.restart()
    with pytest.raises(QueryError, match="start it with `icefence serve`"):
        ids(engine, f"eval(iceberg_safe_attach('{name}'))")


def test_the_database_that_ddl_prints(site, name):
    table = tables.create_orders(site.catalog, name, [1, 2])
    tables.create_orders(site.catalog, f"{name}2", [9])
    table.manage_snapshots().create_tag(tables.head_id(table), "v1").commit()
    source = f"`my lake`.`{name}`"
    user = f"""<clickhouse><profiles><bi><readonly>1</readonly></bi></profiles>
        <users><bi><password/><profile>bi</profile>
        <grants><query>GRANT SELECT ON {source}</query></grants></bi></users></clickhouse>"""
    engine = site.listening_clickhouse(users=[user])
    engine.query(site.run("ddl", "--database", "my lake").stdout)
    listed = engine.rows(f"SHOW TABLES FROM `my lake` LIKE '{name}%'")
    assert listed == [(name,), (f"{name}2",)]
    assert [row[0] for row in engine.rows(f"DESCRIBE {source}")] == ["id", "region", "total"]
    analyst = engine.session("bi")
    assert ids(analyst, source) == [1, 2]
    table.append(tables.orders([3]))
    assert ids(analyst, source) == [1, 2, 3]
    assert ids(engine, f"`my lake`.`{name}@v1`") == [1, 2]
    for denied in (f"{name}2", f"{name}@v1"):
        assert "ACCESS_DENIED" in analyst.error(f"SELECT * FROM `my lake`.`{denied}`")
    shown = engine.query("SHOW CREATE DATABASE `my lake`").decode()
    assert site.gateway.secret_key not in shown
    site.run("ddl", "--database", "lake", name, status=2)


@pytest.mark.parametrize(
    "seeds", [2, pytest.param(130, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])]
)
def test_no_answer_differs_from_sparks(tmp_path, seeds):
    with Lake(tmp_path, range(seeds)) as lake:
        gateway = Gateway(lake.host)
        lake.follower.configure(lake.host.sections["gateway"], "gateway")
        for host in (lake.host, lake.follower):
            host.configure({"plan": "gateway"}, "icefence")
        paths = {path: PATHS[path] for path in ("scan", "changes", "attach", "append")}
        paths["whole"] = reads_of(lambda name: f"eval(iceberg_safe_attach('{name}'))")
        verdict = lake.compare(lake.host.clickhouse(config=gateway.collection), paths)
        print(verdict)
        assert not verdict.faults
        assert all(verdict.answered[path] >= 0.5 * n for path, n in verdict.asked.items())
