"""The grants of examples/follower_user.xml."""

import json

import pytest
from pyiceberg.types import LongType

from harness.manual import page, with_passwords
from harness.process import wait_until
from harness.row_changes import RowWriter
from harness.tables import create_orders, orders, rows

TARGETS = ("shop.attached", "shop.viewed", "shop.appended", "shop.refreshed", "shop.mirrored")


@pytest.mark.catalogs("icefence-s3")
def test_the_example_user_can_run_every_job(catalog, namespace, host, peers):
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, [1])
    password = "follower's password"
    user = with_passwords(page("examples/follower_user.xml"), password)
    engine = host.listening_clickhouse(s3=peers.seaweedfs.reader, users=[user])
    assert "ACCESS_DENIED" in engine.session("follower", password).error("CREATE DATABASE other")

    host.configure(
        {"url": engine.url, "user": "follower", "password": password}, "clickhouse.default"
    )
    job = {"type": "attach", "table": name}
    host.configure({**job, "target": "shop.attached"}, "job.attach")
    host.configure({**job, "target": "shop.viewed", "as": "view"}, "job.view")
    host.configure({**job, "target": "shop.appended", "type": "append"}, "job.append")
    mirror = {**job, "target": "shop.mirrored", "type": "mirror", "purge-ms": 2000}
    host.configure(mirror, "job.mirror")
    host.run("follow", "--once")
    engine.query(
        "CREATE MATERIALIZED VIEW shop.refreshed REFRESH EVERY 1 YEAR"
        " ENGINE = MergeTree ORDER BY tuple() EMPTY AS SELECT * FROM shop.attached"
    )
    host.configure({"type": "refresh", "views": "shop.refreshed"}, "job.attach")
    table.append(orders([2]))
    host.run("follow", "--once")
    for target in TARGETS:
        assert engine.dicts(f"SELECT * FROM {target} ORDER BY id") == rows(table)

    assert "ENGINE = IcebergS3" in engine.value("SHOW CREATE shop.attached")
    host.configure({"plan": "pinned"})
    engine.query(f"CREATE VIEW shop.by_hand AS {host.run('attach', name).stdout}")
    findings = json.loads(host.run("doctor", "--json", name).stdout)
    on_server = {"clickhouse", "profile", "jobs", "functions", "read", "tables", "views"}
    assert [each for each in findings if each["check"] in on_server and "remedy" in each] == []
    (about_tables,) = (each["message"] for each in findings if each["check"] == "tables")
    assert about_tables.startswith("shop.by_hand is not checked")

    table.update_schema().add_column("extra", LongType()).commit()
    host.run("follow", "--once", "append")
    host.run("follow", "--once", "--rebuild", "append")
    assert engine.dicts("SELECT * FROM shop.appended ORDER BY id") == rows(table)

    host.configure({"plan": None})
    writer = RowWriter(catalog, name)
    writer.commit([writer.data(orders([3, 4]).to_pylist())])
    host.run("follow", "--once", "mirror")
    writer.commit([writer.key_deletes("id", [3])])
    wait_until(lambda: "purged" in host.run("follow", "--once", "mirror").stdout, "it is purged")
    assert engine.rows("SELECT id FROM shop.mirrored ORDER BY id") == [(1,), (2,), (4,)]


def follow_until_a_rename(catalog, namespace, host, peers, user):
    """Runs an append job as this user, and then renames a column."""
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, [1])
    users = [with_passwords(user, "secret")]
    engine = host.listening_clickhouse(s3=peers.seaweedfs.reader, users=users)
    server = {"url": engine.url, "user": "follower", "password": "secret"}
    host.configure(server, "clickhouse.default")
    host.configure({"type": "append", "table": name, "target": "shop.appended"}, "job.append")
    host.run("follow", "--once")
    table.update_schema().rename_column("total", "amount").commit()
    return table, engine


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("system_table", ["mutations", "parts_columns", "detached_parts"])
def test_a_rename_can_do_without_a_grant(catalog, namespace, host, peers, system_table):
    grant = f"<query>GRANT SELECT ON system.{system_table}</query>"
    assert grant in page("examples/follower_user.xml")
    user = page("examples/follower_user.xml").replace(grant, "")
    table, engine = follow_until_a_rename(catalog, namespace, host, peers, user)
    session = engine.session("follower", "secret")
    assert "ACCESS_DENIED" in session.error(f"SELECT * FROM system.{system_table}")
    host.run("follow", "--once")
    assert engine.dicts("SELECT * FROM shop.appended") == rows(table)


@pytest.mark.catalogs("icefence-s3")
def test_a_user_who_may_not_pause_merges_can_rebuild(catalog, namespace, host, peers):
    setting = "merge_tree_max_bytes_to_merge_at_max_space_in_pool"
    constraints = f"<constraints><{setting}><min>1</min></{setting}></constraints>"
    profiles = f"<profiles><bound><profile>icefence</profile>{constraints}</bound></profiles>"
    user = page("examples/follower_user.xml").replace("<profile>icefence", "<profile>bound")
    user = user.replace("<users>", f"{profiles}<users>")
    table, engine = follow_until_a_rename(catalog, namespace, host, peers, user)
    assert "allow that" in host.refusal("follow", "--once")
    host.run("follow", "--once", "--rebuild", "append")
    assert engine.dicts("SELECT * FROM shop.appended") == rows(table)
