"""The scripts of the guides on querying, streaming and production, and the first one's own SQL."""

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
        host.engine = host.listening_clickhouse(config=Gateway(host).collection, users=[roles])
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


def test_production(site):
    said = example(site, "production", site.orders)
    answers = dict(line.split(": ", 1) for line in said if line.startswith(("bi by", "etl by")))
    assert re.search("ACCESS_DENIED|READONLY", answers.pop("bi by URL"))
    assert answers == dict.fromkeys(["bi by database", "etl by database", "etl by URL"], "3")

    bi = site.engine.session("bi", site.env["BI_PASSWORD"])
    assert bi.query("SHOW TABLES FROM lake").decode().split() == [site.orders]
    assert b"region" in bi.query(f"DESCRIBE lake.`{site.orders}`")
    with pytest.raises(QueryError, match="ACCESS_DENIED"):
        bi.query(f"SELECT count() FROM lake.`{site.namespace}.secret`")
