"""The grants of examples/follower_user.xml."""

from xml.etree import ElementTree

import pytest
from pyiceberg.types import LongType

from harness.front import Front, Remote
from harness.install import ROOT
from harness.tables import create_orders, orders, rows

TARGETS = ("shop.attached", "shop.viewed", "shop.appended", "shop.refreshed")


@pytest.mark.catalogs("icefence-s3")
def test_the_example_user_can_run_every_job(catalog, namespace, host, peers, cleanup):
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, [1])
    engine = host.clickhouse(s3=peers.seaweedfs.reader)
    # chDB has no logins: its sessions belong to `default`, so that user takes the follower's place.
    document = ElementTree.parse(ROOT / "examples/follower_user.xml")
    follower = document.find("users/follower")
    follower.tag, follower.attrib["replace"] = "default", "replace"
    follower.find("password").clear()
    document.write(engine.folder / "users.d/follower_user.xml")
    engine.restart()
    assert "ACCESS_DENIED" in engine.error("CREATE DATABASE other")

    front = cleanup.enter_context(Front(engine))
    host.configure({"url": front.url}, "clickhouse.default")
    job = {"type": "attach", "table": name}
    host.configure({**job, "target": "shop.attached"}, "job.attach")
    host.configure({**job, "target": "shop.viewed", "as": "view"}, "job.view")
    host.configure({**job, "target": "shop.appended", "type": "append"}, "job.append")
    host.run("follow", "--once")
    engine.query(
        "CREATE MATERIALIZED VIEW shop.refreshed REFRESH EVERY 1 YEAR"
        " ENGINE = MergeTree ORDER BY tuple() EMPTY AS SELECT * FROM shop.attached"
    )
    host.configure({"type": "refresh", "views": "shop.refreshed"}, "job.attach")
    table.append(orders([2]))
    host.run("follow", "--once")
    for target in TARGETS:
        assert Remote(front.url).dicts(f"SELECT * FROM {target} ORDER BY id") == rows(table)

    table.update_schema().add_column("extra", LongType()).commit()
    host.run("follow", "--once", "append")
    host.run("follow", "--once", "--rebuild", "append")
    assert engine.dicts("SELECT * FROM shop.appended ORDER BY id") == rows(table)
