"""What a release left in ClickHouse: its XML files, its views, and the follower's tables."""

import shutil

from harness import install, installation
from harness.installation import ROOT, refresh_record
from harness.installed import engine_on


def ids(engine, source):
    return [number for (number,) in engine.rows(f"SELECT id FROM {source} ORDER BY id")]


def engine_on_released_xml(site):
    written = site.folder / "written"
    shutil.copytree(site.release / "xml", written)
    for path in written.glob("*_function.xml"):
        path.write_text(path.read_text().replace("CONFIG-FILE", str(site.host.config)))
    (written / "user_scripts").mkdir()
    (written / "user_scripts/icefence-udf").symlink_to(install.binary("icefence-udf"))
    return engine_on(site.host, written)


def test_the_released_xml_runs_every_function(site):
    site.host.configure({"staging-prefix": f"{ROOT}/in/"}, "table.shop.orders")
    engine, answers = engine_on_released_xml(site), site.recorded("names")["answers"]
    first, head = (snapshot["snapshot_id"] for snapshot in answers["history"])

    for function in ("iceberg_head", "iceberg_head_or_error"):
        found = engine.value(f"SELECT {function}('shop.orders')")
        for field in found.keys() - {"committed_at", "error"}:
            assert found[field] == answers["head"][field]
    assert "shop.gone" in engine.value("SELECT iceberg_head_or_error('shop.gone').error")
    history = engine.value("SELECT iceberg_history('shop.orders')")
    assert [(each["snapshot_id"], each["total_records"]) for each in history] == [
        (first, 2),
        (head, 3),
    ]
    for call, expected in {
        "iceberg_safe_attach('shop.orders')": [1, 2, 3],
        f"iceberg_safe_attach('shop.orders@{first}')": [1, 2],
        f"iceberg_attach_if_head('shop.orders', {head})": [1, 2, 3],
        "iceberg_scan('shop.orders', 'id > 1')": [2, 3],
        f"iceberg_changes('shop.orders', {first})": [3],
        f"iceberg_changes_with('shop.orders', 0, 'until={first}')": [1, 2],
    }.items():
        assert ids(engine, f"eval({call})") == expected

    file = site.stage("in/sql.parquet", 4)
    registered = engine.value(f"SELECT iceberg_register('shop.orders', '{file}', 'sql')")
    assert (registered["status"], registered["added_records"]) == ("committed", 1)
    engine.query((site.release / "ddl/iceberg_table.sql").read_text())
    assert ids(engine, "iceberg_table(name = 'shop.orders')") == [1, 2, 3, 4]


def test_the_views_that_ddl_printed_keep_following(site):
    engine = engine_on_released_xml(site)

    def refresh(view):
        engine.query(f"SYSTEM WAIT VIEW {view}_feed")
        engine.query(f"SYSTEM REFRESH VIEW {view}_feed")
        engine.query(f"SYSTEM WAIT VIEW {view}_feed")

    engine.query((site.release / "ddl/orders.sql").read_text())
    refresh("shop.orders")
    site.host.run("ingest", "shop.orders", site.local(4))
    refresh("shop.orders")
    assert ids(engine, "shop.orders") == [1, 2, 3, 4]

    # These views check the types of their columns, among them a timestamp without a zone.
    engine.query((site.release / "ddl/events.sql").read_text())
    refresh("shop.events")
    engine.query("CREATE VIEW shop.raw AS SELECT * REPLACE (2 AS id) FROM shop.events")
    exported = site.folder / "exported.parquet"
    exported.write_bytes(engine.query((site.release / "ddl/export.sql").read_text(), "Parquet"))
    site.host.run("ingest", "shop.events", exported)
    refresh("shop.events")
    at = "2025-03-31 22:00:00.123456"
    times = "toString(at, 'UTC'), toString(at_utc), day, toString(visits[1], 'UTC')"
    assert engine.rows(f"SELECT id, {times} FROM shop.events ORDER BY id") == [
        (number, at, at, at[:10], at) for number in (1, 2)
    ]


def restore_follower(site):
    """The engine with the release's tables, and the front through which the jobs reach it."""
    engine, dump = site.host.clickhouse(s3=site.bucket.storage), site.recorded("clickhouse")
    engine.query("SET insert_allow_materialized_columns = 1")
    for statement in dump["statements"]:
        engine.query(statement.replace(dump["store"], site.bucket.url))
    front, state = site.add_jobs(engine), site.host.state_dir
    (state / refresh_record(dump["clickhouse"])).rename(state / refresh_record(front.url))
    return engine, front


def test_the_follower_resumes_every_job(site):
    engine, front = restore_follower(site)
    assert ids(engine, "local.cut") == [1, 2]

    # Labels alone, without this host's marks, keep the targets from going back.
    site.serve("backup.db")
    site.host.run("fence", "shop.orders", "--reset")
    for job in ("pinned", "viewed"):
        assert "was at 2" in site.host.run("follow", "--once", job, status=1).stderr
    site.catalog.child.close()
    site.bucket.load(site.release / "bucket.tar.xz")  # that server swept the later metadata file
    site.serve()

    site.host.run("follow", "--once")
    sent = "\n".join(request.body.decode() for request in front.requests)
    assert "MOVE PARTITION" in sent
    assert "INSERT" not in sent
    assert "SYSTEM REFRESH" not in sent
    targets = [f"local.{name}" for name in ("copy", "cut", "pinned", "viewed")]
    assert [ids(engine, target) for target in targets] == [[1, 2, 3]] * 4

    # A job that loaded the table anew would bring this row back.
    engine.query("ALTER TABLE local.copy DELETE WHERE id = 1 SETTINGS mutations_sync = 1")
    site.host.run("ingest", "shop.orders", site.local(4))
    site.host.run("follow", "--once", "copy", "cut", "pinned", "viewed")
    site.host.run("follow", "--once", "revenue")
    assert [ids(engine, target) for target in targets] == [[2, 3, 4]] + [[1, 2, 3, 4]] * 3
    assert engine.rows("SELECT total FROM local.totals ORDER BY total") == [(60,), (90,)]

    metrics = installation.follower_metrics(site.host)
    assert set(site.recorded("names")["follower-metrics"]) - set(metrics) == set()
