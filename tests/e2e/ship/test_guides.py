"""The scripts of the guides that read through the gateway, and the first one's own SQL."""

import os
import re
import subprocess

import pytest

from harness import install, manual, tables
from harness.clickhouse import QueryError
from harness.gateway import Gateway
from harness.host import Host


@pytest.fixture(scope="module")
def site(peers, tmp_path_factory):
    catalog = peers.catalog("icefence-s3")
    with Host(tmp_path_factory.mktemp("guides"), catalog.settings()) as host:
        host.namespace = catalog.new_namespace()
        host.configure({"sql.tables": f"{host.namespace}.*"})
        host.configure({"plan": "gateway"}, "icefence")
        host.env |= {"BI_PASSWORD": "b:1", "ETL_PASSWORD": "e 2"}
        roles = manual.page("examples/roles.xml").replace("shop.", f"{host.namespace}.")
        follower = manual.page("examples/follower_user.xml")
        users = [
            manual.with_passwords(roles, "b:1", "e 2"),
            manual.with_passwords(follower.replace("shop.", f"{host.namespace}."), "f-3"),
            follower.replace("follower>", "unedited>"),
        ]
        host.engine = host.listening_clickhouse(config=Gateway(host).collection, users=users)
        host.orders = f"{host.namespace}.orders"
        table = tables.create_orders(catalog, host.orders, [1, 2], [3])
        table.manage_snapshots().create_tag(tables.head_id(table), "audit").commit()
        tables.plant_uncommitted(catalog, table, [666])
        tables.create_orders(catalog, f"{host.namespace}.secret", [4])
        host.queried = example(host, "query", host.orders)
        yield host


def example(site, name, *arguments):
    path = f"{install.binary('icefence').parent}:{os.environ['PATH']}"
    env = {**os.environ, **site.env, "PATH": path, "CLICKHOUSE_URL": site.engine.url}
    argv = [install.ROOT / "examples" / name, *arguments]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, cwd=site.folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_query(site):
    assert site.queried[:4] == [f"by {way}: 3" for way in ("URL", "snapshot", "database", "eval")]
    assert site.orders in site.queried[5:]
    assert example(site, "query", site.orders) == site.queried
    guide = manual.page("docs/guides/query.md").replace("shop.", f"{site.namespace}.")
    for statement in manual.statements(guide):
        site.engine.query(statement)
    assert site.engine.value("SELECT count() FROM default.orders") == 3


def test_stream(site):
    said = example(site, "stream", f"{site.namespace}.events")
    assert [line for line in said if line.startswith("==")] == [
        "== 300 rows, 300 ids, up to batch 3",
        "== 500 rows, 500 ids, up to batch 5",
        "== the old instance is refused",
        "== 500 rows, 500 ids, up to batch 5",
    ]


def test_write_audit_publish(site, peers):
    name = f"{site.namespace}.audited"
    assert [
        line for line in example(site, "write_audit_publish", name) if line.startswith("==")
    ] == [
        "== monday is published; main has 100 rows",
        "== tuesday failed its audit; main has 100 rows",
        "== wednesday is published; main has 200 rows",
        "== rolled back; main has 100 rows",
    ]
    table = peers.catalog("icefence-s3").client.load_table(name)
    assert [row["id"] for row in tables.rows(table)] == list(range(100))


def test_a_slip_in_a_jobs_section_fails_no_query(site, cleanup):
    cleanup.callback(site.config.write_text, clean := site.config.read_text())
    slips = "[job.a]\nlag_ms = 1\npoll-ms = soon\n[clickhouse.b]\npassword.file = missing\n"
    site.config.write_text(f"{clean}\n{slips}")
    assert "did you mean 'lag-ms'" in site.run("doctor", status=1).stdout
    source = f"iceberg(icefence, url = iceberg_url('{site.orders}'))"
    assert site.engine.value(f"SELECT count() FROM {source}") == 3


def test_the_jobs_user_works_through_the_gateway(site, cleanup):
    cleanup.callback(site.config.write_text, clean := site.config.read_text())
    server = f"url = {site.engine.url}\nuser = follower\npassword = f-3"
    job = f"type = mirror\ntable = {site.orders}\ntarget = {site.orders}"
    site.config.write_text(f"{clean}\n[clickhouse.default]\n{server}\n[job.copy]\n{job}\n")
    assert "reaches one on" in site.run("doctor", site.orders).stdout
    site.run("follow", "--once")
    assert site.engine.value(f"SELECT sum(id) FROM {site.orders}") == 6


@pytest.mark.parametrize("name", ["stream", "write_audit_publish", "fast_copy", "export.sh"])
def test_no_script_writes_to_a_table_that_exists(site, name):
    with pytest.raises(AssertionError, match="exists already; name a new table"):
        example(site, name, site.orders)


def test_production(site):
    said = example(site, "production", site.orders)
    answers = dict(line.split(": ", 1) for line in said if line.startswith(("bi by", "etl by")))
    assert re.search("ACCESS_DENIED|READONLY", answers.pop("bi by URL"))
    assert answers == dict.fromkeys(["bi by database", "etl by database", "etl by URL"], "3")

    bi = site.engine.session("bi", site.env["BI_PASSWORD"])
    assert bi.query("SHOW TABLES FROM lake").decode().split() == [site.orders]
    assert b"region" in bi.query(f"DESCRIBE lake.`{site.orders}`")
    assert b"region" in bi.query("SELECT name FROM system.columns WHERE database = 'lake'")
    with pytest.raises(QueryError, match="ACCESS_DENIED"):
        bi.query(f"SELECT count() FROM lake.`{site.namespace}.secret`")


def test_an_example_user_has_no_login_until_it_gets_a_password(site):
    assert "unedited" in site.engine.query("SHOW USERS").decode().split()
    assert "Authentication failed" in site.engine.session("unedited", "").error("SELECT 1")
