"""`icefence export`: what it refuses, replacing partitions, and running it again."""

import os
import subprocess

import pytest

from harness import faults, install, tables
from harness.process import wait_until

pytestmark = pytest.mark.catalogs("icefence")

PARQUET = "default_format=Parquet"


def numbers(start, stop):
    return f"SELECT number AS id FROM numbers({start}, {stop - start})"


def test_what_does_not_fit_is_refused_and_leaves_nothing(scene):
    scene.create(
        "id int, flag Nullable(Bool), price Nullable(Decimal(5, 2)), name Nullable(string),"
        " at Nullable(timestamptz), ratio Nullable(float), tags Array(int) NULL,"
        " clock Nullable(time), total Nullable(long)",
        *("--partition-by", "bucket(4, id)"),
    )
    late = "if(number = 99, {}, {})"
    cases = {
        "1 AS nmae": "no column 'nmae'; did you mean 'name'",
        "1 AS stranger": "add it with 'icefence alter'",
        "'1' AS total": "is long in the table, which cannot hold every string",
        "0.5 AS ratio": "cannot hold every double",
        "toDecimal32(1, 3) AS price": "cannot hold every decimal(9, 3)",
        "toInt128(1) AS total": "no type that holds Int128",
        f"{late.format(2, 1)} AS flag": "flag has a number other than 0 and 1",
        f"{late.format(2**63, 1)} AS total": "total has a number that its type",
        f"{late.format(2**24 + 1, 1)} AS ratio": "ratio has a number that its type",
        f"{late.format(1000, 999)} AS price": "too large for the table's decimal(5, 2)",
        f"unhex({late.format(repr('ff'), repr('41'))}) AS name": "name has text that is not UTF-8",
        "fromUnixTimestamp64Nano(toInt64(number)) AS at": "at has nanoseconds",
        f"[{late.format('NULL', 1)}] AS tags": "tags.element has a NULL",
        "'24:00:00'::Time AS clock": "not within a day",
        "nonsense(": "Syntax error",
    }
    for column, words in cases.items():
        assert words in scene.refusal(f"SELECT number AS id, {column} FROM numbers(100)")
    assert "lack column 'id', which the table requires" in scene.refusal("SELECT 1 AS total")
    assert "id has a NULL" in scene.refusal("SELECT nullIf(number, 1) AS id FROM numbers(2)")
    assert (scene.files(), scene.orphans()) == ([], [])
    assert list(scene.host.state_dir.glob("export/*")) == []
    scene.export("SELECT * FROM (SELECT nullIf(number, 1) AS id FROM numbers(3)) WHERE id >= 0")
    assert scene.ids() == [0, 2]


def test_too_many_partitions(scene):
    scene.create("id long", "--partition-by", "id")
    assert "more than 50000 partitions" in scene.refusal(numbers(0, 50_001))


def test_a_select_as_people_save_it(scene):
    scene.create("id long")
    text = f"\ufeff-- daily\r\n{numbers(0, 2).lower()} -- two\r\n;\r\n\r\n"
    scene.host.run("export", scene.name, "-", stdin=text)
    scene.export(f"{numbers(2, 3)} -- {'long ' * 9}")
    scene.host.run("export", scene.name, "-", stdin=f"{numbers(3, 4)} /* {'long ' * 70_000} */")
    assert scene.export(numbers(0, 0))["status"] == "empty"
    assert (scene.ids(), len(scene.table().snapshots())) == ([0, 1, 2, 3], 3)
    assert "is empty" in scene.host.run("export", scene.name, " ; ", status=2).stderr


def test_a_select_that_never_gives_the_same_rows_is_run_once(scene):
    scene.create("id long, luck long", "--partition-by", "bucket(5, luck)")
    scene.export("SELECT number AS id, rand() AS luck FROM numbers(1000)")
    assert scene.ids() == list(range(1000))


def test_a_profiles_limits_fail_the_export_or_leave_it_whole(scene):
    scene.create("id long")
    scene.as_exporter()
    assert "TOO_MANY_ROWS" in scene.refusal(numbers(0, 300_000))
    assert "TOO_MANY_ROWS_OR_BYTES" in scene.refusal(numbers(0, 150_000))
    scene.export(numbers(0, 10))
    assert (scene.ids(), scene.orphans()) == (list(range(10)), [])


def with_limit(request, serve):
    request.target += "&limit=1"
    return serve(request)


def cut_off(request, serve):
    reply = serve(request)
    reply.body = reply.body[:-9]
    reply.headers.pop("Content-Length", None)
    return reply


def test_e1_a_valid_file_with_too_few_rows_is_not_committed(scene):
    scene.create("id long", "--partition-by", "truncate(10, id)")
    scene.on_query(PARQUET, with_limit)
    done = scene.host.run("export", scene.name, numbers(0, 30), status=None)
    assert (scene.ids(), scene.orphans()) == ([], [])
    assert "counted 10 rows but returned 1," in done.stderr


def wrong_bucket(request, serve):
    request.body = request.body.replace(b"murmurHash3_32", b"murmurHash2_32")
    return serve(request)


@pytest.mark.sanitize
def test_other_faults_of_clickhouse_commit_nothing(scene):
    scene.create("id long", "--partition-by", "bucket(8, id)")
    for pattern, fault, words in [
        ("GROUP BY", with_limit, "counted 30 rows but returned"),
        ("CREATE", wrong_bucket, "computes bucket[8] otherwise than Iceberg"),
        (PARQUET, cut_off, "does not end in a Parquet"),
    ]:
        scene.on_query(pattern, fault)
        assert words in scene.refusal(numbers(0, 30))
    assert (scene.ids(), scene.orphans()) == ([], [])


def test_an_exception_in_the_middle_of_a_file_is_reported(scene):
    scene.create("id long")
    limits = {"max_result_rows": 1_500_000, "output_format_parquet_row_group_size": 10_000}
    scene.host.configure({f"setting.{k}": v for k, v in limits.items()}, "clickhouse.default")
    said = scene.refusal("SELECT toInt64(cityHash64(number)) AS id FROM numbers(2000000)")
    assert "Limit for result exceeded" in said


@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_replacing_partitions(scene, duck, version):
    scene.create("id long", "--partition-by", "truncate(10, id)", "--format-version", version)
    first = scene.export(numbers(0, 30))["snapshot_id"]
    select = "SELECT arrayJoin([11, 45]) AS id"
    planned = scene.export(select, "--replace-partitions", "--dry-run")
    assert (planned["status"], planned["removed_records"]) == ("dry_run", 10)
    assert scene.export(select, "--dry-run")["added_records"] == 2
    assert (scene.ids(), scene.orphans()) == (list(range(30)), [])
    done = scene.export(select, "--replace-partitions")
    assert done["undo"] == f"icefence rollback {scene.name} --to {first}"
    assert scene.ids() == [*range(10), 11, *range(20, 30), 45]
    scan = f"iceberg_scan('{scene.table().metadata_location}')"
    assert duck.sql(f"FROM {scan} WHERE id BETWEEN 10 AND 20 ORDER BY id") == [(11,), (20,)]


def test_a_rival_commit_during_the_select(scene, new_host):
    scene.create("id long", "--partition-by", "truncate(10, id)")
    rival = new_host(scene.catalog.settings())
    rival.configure({"url": scene.sql.url}, "clickhouse.default")

    def meanwhile(*arguments):
        scene.on_query(PARQUET, faults.before(lambda: rival.run(*arguments)))

    meanwhile("export", scene.name, numbers(1, 2))
    assert "run this again" in scene.refusal(numbers(2, 3), "--replace-partitions")
    meanwhile("export", scene.name, numbers(11, 12))
    scene.export(numbers(3, 4), "--replace-partitions")
    meanwhile("export", scene.name, numbers(4, 5), "--batch-id", "b")
    assert scene.export(numbers(4, 5), "--batch-id", "b")["status"] == "already_committed"
    meanwhile("alter", scene.name, "--add", "note Nullable(String)")
    assert "altered while" in scene.refusal(numbers(5, 6))
    meanwhile("gc", scene.name)
    scene.on_query("DROP", faults.before(lambda: scene.catalog.storage.delete(*scene.orphans())))
    assert "deleted before its commit" in scene.refusal(numbers(5, 6))
    assert (scene.ids(), scene.orphans()) == ([3, 4, 11], [])


def test_batch_ids_and_branches(scene):
    scene.create("id long")
    numbered = ("--writer", "w", "--batch-id", 1)
    assert scene.export(numbers(0, 1), *numbered)["status"] == "committed"
    assert scene.export(numbers(0, 1), *numbered)["status"] == "already_committed"
    assert "batch" in scene.refusal(numbers(5, 6), *numbered)
    scene.host.run("export", f"{scene.name}@audit", numbers(1, 2))
    assert (scene.ids(), scene.ids("audit")) == ([0], [0, 1])


@pytest.mark.catalogs("java")
def test_running_it_again_after_a_kill(scene, proxy):
    scene.create("id long", "--partition-by", "bucket(2, id)")
    select = numbers(0, 5)
    for lands in (False, True):
        hold = faults.Hold()
        proxy.on("POST", "/tables/", hold)
        child = scene.host.spawn("export", scene.name, select)
        hold.wait()
        child.kill()
        if lands:
            hold.deliver()
    done = scene.host.run("export", scene.name, select)
    assert ("already_committed" in done.stdout, "added nothing" in done.stderr) == (True, True)
    assert scene.ids() == list(range(5))
    assert scene.export(select)["status"] == "committed"  # it had finished, so this is a new one
    assert len(scene.ids()) == 10


def test_gc_collects_the_files_of_a_killed_run(scene):
    scene.create("id long", "--partition-by", "bucket(2, id)")
    hold = faults.Hold()
    scene.on_query("DROP", hold)
    child = scene.host.spawn("export", scene.name, numbers(0, 5))
    hold.wait()
    child.kill()
    assert (scene.ids(), len(scene.orphans())) == ([], 2)
    assert list(scene.host.state_dir.glob("spool/*")) == []
    collect = ("gc", scene.name, "--delete", "--grace", 0, "--allow-short-grace")
    wait_until(lambda: scene.host.run(*collect) and not scene.orphans(), "gc has collected", 20)


def test_the_example_runs(scene):
    path = f"{install.binary('icefence').parent}:{os.environ['PATH']}"
    env = os.environ | scene.host.env | {"PATH": path, "CLICKHOUSE_URL": scene.sql.url}
    subprocess.run([install.ROOT / "examples/export.sh", scene.name], env=env, check=True)
    rows = tables.rows(scene.catalog.client.load_table(scene.name))
    assert [row["id"] for row in rows] == list(range(1100))
    assert {row["page"] for row in rows} == {"/home", "/start"}
