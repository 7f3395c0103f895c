"""A table's main path behind each catalog's proxy, and what is particular to all but Nessie."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from harness import faults, hosted
from harness.commits import COMMIT, LOAD, Target, parquet
from harness.tables import create_orders, head_id
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")
NESTED = "place Tuple(city String, zip Int32), tags Array(String), id Int64"
SUITES = (
    *(
        "plan/test_rows.py",
        "udf/test_sql.py",
        "gateway/test_reads.py::test_each_query_sees_the_head",
    ),
    *("ingest/test_register.py", "ingest/test_ingest.py", "ingest/test_once.py"),
    *("ingest/test_replays.py", "commit/test_outcomes.py"),
    *("follow/test_attach.py", "follow/test_append.py"),
)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("kind", hosted.PROXIES)
def test_the_read_commit_and_job_tests(kind):
    tests = [Path(__file__).parents[1] / suite for suite in SUITES]
    options = ["-q", "-m", "not slow", "--behind", kind]
    subprocess.run([sys.executable, "-m", "pytest", *options, *tests], check=True)


def test_create_commit_read_and_follow(catalog, namespace, host, behind, cleanup, tmp_path):
    engine = host.listening_clickhouse()
    host.configure({"url": engine.url}, "clickhouse.default")
    for kind, proxy_type in hosted.PROXIES.items():
        host.sections.pop("catalog.default")
        proxy = behind(proxy_type, **({"own_files": True} if kind == "nessie" else {}))
        target = Target(catalog, f"{namespace}.{kind}")
        first = ["ingest", target.name, target.local([1], tmp_path), "--create"]
        first += ["--writer", "a", "--batch-id", 1]
        assert host.json(*first)["status"] == "committed"
        target.table = catalog.client.load_table(target.name)
        proxy.on(*COMMIT, faults.before(lambda to=target: [to.rival([n]) for n in (2, 3)]))
        proxy.on(*COMMIT, faults.applied(faults.reset))
        assert host.json("register", target.name, target.stage([4]))["status"] == "committed"
        assert host.json(*first)["status"] == "already_committed"
        target.check([1, 2, 3, 4])

        for plan in ("pinned", "files"):
            host.configure({"plan": plan})
            select = host.run("attach", target.name).stdout
            assert engine.rows(f"SELECT id FROM ({select}) ORDER BY id") == [(1,), (2,), (3,), (4,)]
        host.configure({"type": "attach", "table": target.name, "target": target.name}, "job.a")
        host.run("follow", "--once")
        assert engine.value(f"SELECT sum(id) FROM {target.name}") == 10


@pytest.mark.parametrize("kind", ["nessie", "glue", "s3tables"])
def test_create_where_the_catalog_numbers_the_fields(catalog, name, host, behind, kind):
    behind(hosted.PROXIES[kind])
    command = [
        "create",
        name,
        "--columns",
        NESTED,
        "--partition-by",
        "id",
        "--sort-by",
        "place.zip",
    ]
    assert host.json(*command)["changed"]
    assert not host.json(*command)["changed"]
    table = catalog.client.load_table(name)
    assert table.schema().find_column_name(table.spec().fields[0].source_id) == "id"
    assert table.schema().find_column_name(table.sort_order().fields[0].source_id) == "place.zip"
    assert "another sort order" in host.refusal(*command[:-1], "place.city")


@pytest.mark.parametrize("kind", ["nessie", "glue"])
def test_a_file_with_other_field_ids_is_not_misread(catalog, name, host, behind, tmp_path, kind):
    behind(hosted.PROXIES[kind])
    ids = {"a": "2", "b": "1"}
    fields = [pa.field(n, pa.int64(), metadata={"PARQUET:field_id": i}) for n, i in ids.items()]
    (file := tmp_path / "f.parquet").write_bytes(parquet(pa.table([[1], [2]], pa.schema(fields))))
    assert "write the table's ids, or none" in host.refusal("ingest", name, file, "--create")
    assert not catalog.client.load_table(name).snapshots()


def test_polaris_is_asked_for_refs_only_once(catalog, name, host, behind, limits):
    table = create_orders(catalog, name, [1])
    proxy = behind(hosted.Polaris)
    worker = host.worker()
    for _ in range(3):
        assert worker(name)["snapshot_id"] == head_id(table)
    loads = [(each.query.get("snapshots"), each.status) for each in proxy.seen(*LOAD)]
    assert loads == [("refs", 200), (None, 200), (None, 304), (None, 304)]
    assert limits() == ""


def test_biglake_gets_its_header_on_every_route(target, host, behind):
    proxy = behind(hosted.BigLake)
    create_orders(target.catalog, f"{target.name}_neighbour")
    host.run("alter", target.name, "--set", "a=b")
    host.run("gc", target.name)
    assert target.name in host.run("tables").stdout
    host.configure({"vended-credentials": None})
    host.run("register", target.name, target.stage([1]))
    assert 400 not in {request.status for request in proxy.requests}


def test_glue_needs_a_location(catalog, namespace, name, host, behind, limits):
    proxy = behind(hosted.Glue)
    assert "no staged create" in limits()
    proxy.locations = False
    command = ["create", name, "--columns", "id Int64"]
    assert "--location" in host.refusal(*command)
    proxy.on("POST", "/tables$", faults.applied(Reply.error(504)))
    host.run(*command, "--location", folder := f"{catalog.root}/{namespace}/elsewhere")
    assert catalog.client.load_table(name).location() == folder


@pytest.mark.catalogs("icefence-s3")
def test_s3_tables_keeps_its_storage_to_itself(target, host, behind, limits, tmp_path):
    proxy = behind(hosted.S3Tables)
    inside = f"{target.folder}/data"
    file = target.stage([1], folder=inside)
    assert "allows no listing" in host.refusal("register", target.name, f"{inside}/*.parquet")
    host.run("register", target.name, file)
    for command in ("expire", "gc"):
        assert "rules out expire, gc" in host.refusal(command, target.name)
    assert "rules out register --create" in host.refusal("register", "a.b", file, "--create")
    assert all(each in limits() for each in ("expire, gc", "register --create", "staged create"))

    # Files that cannot be deleted must not leave a commit unsettled for ever.
    proxy.store.on("DELETE|POST", "", Reply(403), times=None)
    proxy.on(*COMMIT, Reply.error(403))
    host.refusal("ingest", target.name, target.local([2], tmp_path))
    assert host.json("recover") == []
    proxy.on(*COMMIT, held := faults.Hold(then=faults.silence))
    writer = host.spawn("ingest", target.name, target.local([2], tmp_path))
    held.wait()
    writer.kill()
    target.rival([3])
    assert len(host.json("recover")) == 1
    assert host.json("recover") == []
    assert target.ids() == [1, 3]
