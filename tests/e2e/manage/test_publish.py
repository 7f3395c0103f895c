"""W9: `icefence publish` brings each of a branch's rows to main once."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from harness import faults, tables
from harness.commits import COMMIT
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


@pytest.fixture
def write(target, host, tmp_path):
    def run(branch, *ids):
        return host.json("ingest", f"{target.name}@{branch}", target.local(ids, tmp_path))

    return run


@pytest.fixture
def audit(target, write):
    """A branch with the rows 2 and 3, from a main with the row 1."""
    write("main", 1)
    write("audit", 2)
    write("audit", 3)
    return f"{target.name}@audit"


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence", "java")
def test_each_append_is_replayed_once(target, host, write, audit, undo):
    write("main", 4)
    assert "commits 2, files 2, rows 2" in host.json("publish", audit, "--dry-run")["change"]
    target.check([1, 4])
    undo(host.json("publish", audit))
    target.check([1, 4])
    assert host.json("publish", audit)["status"] == "replay"
    assert host.json("publish", audit)["status"] == "already_published"
    write("audit", 5)
    assert "commits 1, files 1" in host.json("publish", audit)["change"]
    target.check([1, 2, 3, 4, 5])


@pytest.mark.parametrize("moved", [False, True], ids=["fast_forward", "replay"])
def test_w9_published_rows_stay_published(target, host, write, audit, moved):
    if moved:
        write("main", 4)
    host.run("publish", audit)
    target.table.refresh().overwrite(tables.orders([7]))
    host.run("expire", target.name, "--older-than", 0)
    assert "already_published" in host.run("publish", audit, "--json", status=None).stdout
    write("audit", 5)
    host.run("expire", target.name, "--older-than", 0)
    host.run("publish", audit)
    assert target.ids() == [5, 7]


def test_w9_a_branch_of_a_published_branch(target, host, write, audit):
    host.run("ref", f"{target.name}@more", "--branch", "--to", "audit")
    write("more", 5)
    write("main", 4)
    host.run("publish", audit)
    host.run("ref", audit, "--drop")
    target.table.refresh().delete("id = 2")
    host.run("publish", f"{target.name}@more")
    assert target.ids() == [1, 3, 4, 5]
    assert "icefence.published.audit" not in target.table.properties


def test_expired_history_is_refused(target, host, write, audit):
    write("main", 4)
    write("main", 5)
    host.run("expire", target.name, "--older-than", 0)
    assert "history has expired" in host.refusal("publish", audit)
    assert target.ids() == [1, 4, 5]


def test_a_delete_can_only_be_fast_forwarded(target, host, write, audit, undo):
    target.table.refresh().delete("id = 1", branch="audit")
    report = host.json("publish", audit)
    assert (report["status"], target.ids()) == ("fast_forward", [2, 3])
    undo(report)
    write("main", 4)
    assert "(delete) cannot be replayed" in host.refusal("publish", audit)
    assert target.ids() == [1, 4]


def test_a_file_on_both_branches_and_a_batch_that_is_sent_again(target, host):
    files = [target.stage([n]) for n in (1, 2, 3)]
    branch = f"{target.name}@audit"
    for n, file in enumerate(files):
        host.run("register", branch, file, "--batch-id", n)
    host.run("register", target.name, files[2])
    host.run("publish", branch)
    host.run("ref", branch, "--drop")
    again = host.json("register", branch, files[0], "--batch-id", 0)
    assert (again["status"], again["rolled_back"]) == ("already_committed", False)
    assert target.ids() == [1, 2, 3]


@pytest.mark.parametrize("moved", [False, True], ids=["fast_forward", "replay"])
def test_only_the_audited_head_is_published(target, host, write, audit, proxy, moved):
    if moved:
        write("main", 4)
    audited = host.json("head", audit)["snapshot_id"]
    proxy.on(*COMMIT, faults.before(lambda: target.rival([666], branch="audit")))
    assert f"not {audited}" in host.refusal("publish", audit)
    assert f"not {audited}" in host.refusal("publish", audit, "--if-head", audited)
    target.check([1, 4] if moved else [1])


def test_a_fast_forward_that_loses_a_race_becomes_a_replay(target, host, audit, proxy):
    proxy.on(*COMMIT, faults.before(lambda: target.rival([4])))
    proxy.on(*COMMIT, faults.applied(Reply.error(503)))
    assert host.json("publish", audit)["status"] == "replay"
    target.check([1, 2, 3, 4])


def test_a_killed_publish_can_be_run_again(target, host, write, audit, proxy):
    write("main", 4)
    proxy.on(*COMMIT, late := faults.Hold(then=faults.silence))
    killed = host.spawn("publish", audit)
    late.wait()
    killed.kill()
    assert host.json("publish", audit)["status"] == "replay"
    assert late.deliver().status == 409
    host.run("recover")
    target.check([1, 2, 3, 4])


@pytest.mark.parametrize("extension", ["parquet", "orc"])
def test_clickhouse_finds_the_columns_of_files_that_are_replayed_after_an_alter(
    site, tmp_path, extension
):
    table = tables.create_orders(site.catalog, name := site.new_name(), [1])
    with_ids = tables.orders([2]).cast(table.schema().as_arrow())
    path = tmp_path / f"rows.{extension}"
    (pq if extension == "parquet" else orc).write_table(with_ids, path)
    site.host.run("ingest", f"{name}@audit", path)
    table.refresh().append(tables.orders([3]))
    site.host.run("alter", name, "--rename", "total TO amount", "--widen", "amount Int64")
    site.host.run("publish", f"{name}@audit")
    plans = [site.host.run("attach", name, "--plan", plan).stdout for plan in ("files", "pinned")]
    for source in (f"lake.`{name}`", *(f"({select})" for select in plans)):
        assert site.engine.value(f"SELECT sum(amount) FROM {source} WHERE amount > 10") == 50


def test_rival_publishers(catalog, target, new_host, write, audit):
    write("main", 4)
    hosts = [new_host(catalog.settings()) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        statuses = sorted(pool.map(lambda each: each.json("publish", audit)["status"], hosts))
    assert statuses == ["already_published"] * 3 + ["replay"]
    target.check([1, 2, 3, 4])
