"""The export job: each row once, whatever happens to the job, the source or the table."""

import json
import random
import time

import pytest

from e2e.export.conftest import Scene
from harness import faults, tables
from harness.process import wait_until
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


def configure(scene, host=None, **keys):
    job = {"type": "export", "source": scene.name, "table": scene.name, "cursor": "id", "lag-ms": 0}
    keys = {key.replace("_", "-"): value for key, value in keys.items()}
    (host or scene.host).configure(job | keys, "job.events")


def insert(scene, *ids):
    scene.sql.query(f"INSERT INTO {scene.name} (id) SELECT arrayJoin({list(ids)})")


def once(scene, *ids):
    if ids:
        insert(scene, *ids)
    done = scene.host.run("follow", "--once")
    return done.stdout + done.stderr


def refusal(scene):
    return scene.host.refusal("follow", "--once")


@pytest.fixture
def job(scene):
    scene.sql.query(f"CREATE TABLE {scene.name} (id UInt64) ENGINE = MergeTree ORDER BY id")
    scene.create("id long", "--partition-by", "bucket(2, id)")
    configure(scene)
    return scene


@pytest.fixture
def rival(job, new_host):
    host = new_host(job.catalog.settings())
    host.configure({"url": job.sql.url}, "clickhouse.default")
    configure(job, host)
    return host


@pytest.mark.sanitize
def test_new_rows_arrive_in_steps_with_their_position(job):
    assert (once(job), job.table().snapshots()) == ("", [])
    configure(job, step_rows=2, start_after=1)
    insert(job, 1, 2, 3, 3, 4)
    assert "SELECT" in job.host.run("follow", "--dry-run").stdout
    assert job.ids() == []
    assert "exported 3 rows, up to id = 3" in once(job)
    assert (once(job), job.ids()) == ("", [2, 3, 3, 4])
    table, key = job.table(), f"icefence.export.{job.name}"
    assert table.properties[key] == table.current_snapshot().summary[key]
    assert json.loads(table.properties[key]) == {
        **{"version": 1, "cursor": "id", "after": "1", "snapshot": tables.head_id(table)},
        **{"sequence": 2, "first-sequence": 1},
        "ranges": [{"upto": "3", "rows": 3}, {"upto": "4", "rows": 1}],
    }
    table.transaction().set_properties({key: '{"version":2}'}).commit_transaction()
    assert "version" in refusal(job)


@pytest.mark.parametrize("kind", ["DateTime('America/New_York')", "DateTime64(9)", "Date"])
def test_a_time_cursor_waits_for_the_lag(scene, kind):
    scene.sql.query(
        f"CREATE TABLE {scene.name} (id Int64, age Int64 EPHEMERAL,"
        " twice Int64 MATERIALIZED 2 * id,"
        f" `came at` {kind} MATERIALIZED now64(9) - toIntervalDay(age)) ORDER BY id"
    )
    scene.create("id long, twice long")
    scene.as_exporter()
    scene.sql.query(f"INSERT INTO {scene.name} (id, age) VALUES (1, 9), (2, 3), (3, -3)")
    configure(scene, cursor="came at", lag_ms=6 * 86_400_000)
    once(scene)
    assert tables.rows(scene.table()) == [{"id": 1, "twice": 2}]
    scene.sql.query(f"INSERT INTO {scene.name} (id, age) VALUES (4, 5)")
    configure(scene, cursor="came at")
    assert (once(scene).count("exported"), once(scene), scene.ids()) == (1, "", [1, 2, 4])


def test_an_hour_that_comes_twice(scene):
    scene.sql.query(
        f"CREATE TABLE {scene.name} (id Int64, at DateTime('Europe/Berlin')) ORDER BY at"
    )
    scene.create("id long")
    configure(scene, cursor="at", step_rows=1)
    scene.sql.query(
        f"INSERT INTO {scene.name} SELECT number, 1729987200 + 1800 * number FROM numbers(4)"
    )
    once(scene)
    assert (once(scene), scene.ids()) == ("", [0, 1, 2, 3])


def test_an_integer_cursor_waits_for_the_lag(job):
    configure(job, lag_ms=3_600_000)
    assert "up to id = 3 wait" in once(job, 1, 3)
    assert (once(job, 2, 4), job.ids()) == ("", [])
    configure(job, lag_ms=1)
    once(job)
    assert job.ids() == [1, 2, 3]
    once(job)
    assert job.ids() == [1, 2, 3, 4]


def test_e2_late_rows_stop_the_job(job):
    configure(job, step_rows=1)
    once(job, *range(0, 150, 10))
    job.sql.query(f"DELETE FROM {job.name} WHERE id < 50")  # as a TTL would: it hides nothing
    insert(job, 135, 150)
    said = job.host.run("follow", "--once", status=None).stderr
    assert job.ids() == list(range(0, 150, 10))
    assert "1 late row came after the export had passed id above 130 and up to 140" in said
    job.export(f"SELECT id FROM {job.name} WHERE id = 135")
    configure(job, late_rows="skip")
    assert "not exported: 1 late row" in once(job)
    configure(job, late_rows=None)
    once(job, 160)
    assert job.ids() == sorted([135, *range(0, 170, 10)])


def test_e2_of_two_exporters_one_commits_each_row(job, rival):
    insert(job, 1, 2)

    def overtake():
        rival.run("follow", "--once")
        insert(job, 3)

    job.on_query("default_format=Parquet", faults.before(overtake))
    once(job)
    assert (job.ids(), job.orphans()) == ([1, 2, 3], [])


def test_a_lost_race_and_a_lost_reply(job, rival, proxy):
    proxy.on("POST", "/tables/", faults.before(lambda: rival.run("follow", "--once")))
    once(job, 1, 2)
    proxy.on("POST", "/tables/", faults.applied(Reply.error(500)))
    once(job, 3)
    assert (job.ids(), job.orphans()) == ([1, 2, 3], [])


def test_a_rollback_takes_the_position_back(job):
    before = job.export("SELECT 0 AS id")["snapshot_id"]
    once(job, 1)
    first = tables.head_id(job.table())
    once(job, 2)
    for snapshot, added in ((first, 100), (before, 101)):
        job.table().manage_snapshots().rollback_to_snapshot(snapshot).commit()
        job.export(f"SELECT {added} AS id")
        once(job)
        assert job.ids() == [0, 1, 2, added]


def test_the_position_outlives_its_snapshot(job):
    def two_other_commits(first):
        for n in (first, first + 1):
            job.table().append(
                job.table()
                .scan(limit=0)
                .to_arrow()
                .from_pylist([{"id": n}], job.table().schema().as_arrow())
            )

    once(job, 1)
    two_other_commits(100)
    job.host.run("expire", job.name, "--older-than", 0, "--retain-last", 1)
    assert len(job.table().snapshots()) == 1
    once(job, 2)
    assert job.ids() == [1, 2, 100, 101]

    last = tables.head_id(job.table())
    two_other_commits(102)
    gone = [s.snapshot_id for s in job.table().snapshots()][:-1]
    job.catalog.commit(job.name, [{"action": "remove-snapshots", "snapshot-ids": gone}]).ok()
    assert f"set resume-from = {last}" in refusal(job)
    configure(job, resume_from=last)
    once(job)
    configure(job, resume_from=None)
    once(job, 3)
    assert job.ids() == [1, 2, 3, 100, 101, 102, 103]


def test_a_branch_starts_from_mains_position_and_writers_keep_apart(job):
    once(job, 1)
    configure(job, table=f"{job.name}@audit")
    once(job, 2)
    configure(job, writer="shard 2", start_after=2)
    once(job, 3)
    assert (job.ids(), job.ids("audit")) == ([1, 3], [1, 2])


def test_e2_publishing_takes_the_position_along(job):
    audit = f"{job.name}@audit"
    job.export("SELECT 100 AS id")
    configure(job, table=audit)
    for n in (1, 2):
        once(job, n)
        job.export(f"SELECT {100 + n} AS id")
        assert job.host.json("publish", audit)["status"] == "replay"
    once(job, 3)
    job.host.run("ref", audit, "--drop")  # as after a failed audit
    once(job)
    job.host.run("publish", audit)
    assert job.ids() == [1, 2, 3, 100, 101, 102]


@pytest.mark.parametrize("other", ["main", "second"])
def test_e2_rows_that_main_got_meanwhile_are_not_published(job, other):
    once(job, 1)
    configure(job, table=f"{job.name}@audit")
    once(job, 2)
    configure(job, table=f"{job.name}@{other}")
    once(job)
    if other != "main":
        job.export("SELECT 0 AS id")
        job.host.run("publish", f"{job.name}@{other}")
    assert "would repeat rows" in job.host.refusal("publish", f"{job.name}@audit")
    assert job.ids().count(2) == 1


@pytest.mark.parametrize("kind", ["UInt64", "DateTime64(3, 'Asia/Tokyo')"])
def test_a_backfill_stays_behind_the_job(scene, kind):
    scene.sql.query(f"CREATE TABLE {scene.name} (id Int64, n {kind} DEFAULT id) ORDER BY id")
    scene.host.run("create", scene.name, "--like", scene.name)
    configure(scene, cursor="n")
    once(scene, 1, 2)
    insert(scene, 3)
    everything = f"SELECT * FROM {scene.name}"
    assert "would add the later rows again" in scene.refusal(everything, "--replace-partitions")
    scene.export(f"{everything} WHERE id <= 2", "--replace-partitions")
    once(scene)
    assert (scene.ids(), scene.orphans()) == ([1, 2, 3], [])
    insert(scene, 4)
    scene.export(everything, "--replace-partitions", "--ahead-of-job")
    assert scene.ids() == [1, 2, 3, 4]


def test_a_backfill_waits_for_the_first_commit_of_a_job(job):
    insert(job, 1, 2, 3)
    everything = f"SELECT * FROM {job.name}"
    assert "has committed nothing yet" in job.refusal(everything, "--replace-partitions")
    configure(job, start_after=2)
    job.host.configure({"type": "append"}, "job.unfinished")
    assert "has reached only id = 2" in job.refusal(everything, "--replace-partitions")
    job.export(f"{everything} WHERE id <= 2", "--replace-partitions")
    job.host.run("follow", "--once", "events")
    assert (job.ids(), job.orphans()) == ([1, 2, 3], [])


def test_what_a_job_refuses(job):
    once(job, 1)
    job.sql.query(f"ALTER TABLE {job.name} ADD COLUMN n Nullable(Int8), ADD COLUMN m Int8")
    insert(job, 2)
    for keys, words in [
        ({}, "the table has no column 'n'"),
        ({"cursor": "n"}, "it must be a time, a date or an integer"),
        ({"cursor": "m"}, "exported by the cursor 'id'"),
        ({"cursor": "id) FROM x --"}, "UNKNOWN_IDENTIFIER"),
        ({"cursor": None}, "the key 'cursor' is missing"),
        ({"source": "no.where"}, "does not exist"),
        ({"step_rows": 0}, "must be above 0"),
    ]:
        configure(job, **keys)
        assert words in refusal(job)
    assert job.ids() == [1]


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.catalogs("icefence-s3")
def test_ten_million_rows_under_kills(host, catalog, namespace, new_host, cleanup, duck):
    total, chance = 10_000_000, random.Random(1)
    engine = host.listening_clickhouse()
    scene = Scene(host, catalog, namespace, engine.url, cleanup)
    scene.sql.query(
        f"CREATE TABLE {scene.name} ENGINE = MergeTree ORDER BY id AS SELECT toInt64(number) AS id,"
        f" toDateTime(1700000000 + intDiv(id, 10)) AS at, hex(id) AS note FROM numbers({total})"
    )
    host.run("create", scene.name, "--like", scene.name, "--partition-by", "day(at), bucket(3, id)")
    hosts = [host, new_host(catalog.settings())]
    for each in hosts:
        each.configure({"url": engine.url}, "clickhouse.default")
        configure(scene, each, step_rows=200_000, poll_ms=50, max_backoff_ms=200)
    jobs, kills = [each.spawn("follow") for each in hosts], {"job": 0, "ClickHouse": 0}
    while (host.json("head", scene.name)["total_records"] or 0) < total:
        time.sleep(chance.expovariate(1 / 1.5))
        if sum(kills.values()) % 6 == 5:
            engine.restart()
            kills["ClickHouse"] += 1
        else:
            victim = chance.choice(jobs)
            victim.kill()
            victim.start()
            kills["job"] += 1
    for child in jobs:
        child.close()
    once(scene)
    host.run("recover")
    print(kills, len(scene.table().snapshots()), "snapshots")
    assert kills["ClickHouse"] >= 2
    collect = ("gc", scene.name, "--delete", "--grace", 0, "--allow-short-grace")
    live = len(scene.files())
    data = f"{scene.table().location()}/data"
    wait_until(
        lambda: host.run(*collect) and len(catalog.storage.files(data)) == live, "gc is done"
    )
    duck.use_storage(catalog)
    found = duck.sql(
        "SELECT count(*), count(DISTINCT id), min(id), max(id)"
        f" FROM iceberg_scan('{scene.table().metadata_location}')"
    )
    assert found == [(total, total, 0, total - 1)]
