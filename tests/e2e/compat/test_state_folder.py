"""What a release left in the state folder and in tables' properties is still acted on."""

import pytest

from harness import tables
from harness.installation import DELETE_NOW, ROOT

pytestmark = pytest.mark.sanitize


def orphan(site, table):
    return site.catalog.load(table)["metadata"]["location"] + "/data/orphan.parquet"


def test_a_mark_refuses_an_older_state(stopped):
    stopped.serve("backup.db")
    assert "the catalog went back" in stopped.host.refusal("head", "shop.orders")
    stopped.host.run("fence", "shop.orders", "--reset")
    assert stopped.host.json("head", "shop.orders")["total_records"] == 2


@pytest.mark.parametrize("table", ["shop.in_flight", "shop.unanswered"])
def test_the_journal_finishes_a_commit_that_was_sent(site, table):
    assert site.ids(table) == ([1] if table == "shop.in_flight" else [1, 2])
    assert site.host.run("recover", table).stdout.startswith("committed")
    assert site.ids(table) == [1, 2]
    assert site.host.json("recover", table) == []


def test_the_journal_removes_the_files_of_a_commit_that_was_not_sent(site):
    before = {key for key in list(site.bucket.files) if "/unsent-" in key}
    assert site.host.run("recover", "shop.unsent").stdout.startswith("removed")
    removed = before - set(site.bucket.files)
    assert {key.rpartition(".")[2] for key in removed} == {"avro", "parquet"}
    assert site.ids("shop.unsent") == [1]


def test_gc_keeps_the_files_that_the_journal_names(site):
    for _ in range(2):
        site.host.run("gc", "shop.in_flight", *DELETE_NOW)
    site.host.run("recover", "shop.in_flight")
    assert site.ids("shop.in_flight") == [1, 2]


def test_a_file_whose_deletion_got_no_answer_is_refused(site):
    said = site.host.refusal("register", "shop.orders", f"{ROOT}/in/doomed.parquet")
    assert "may still delete" in said


def test_a_file_in_the_index_of_paths_is_refused(site):
    assert "already" in site.host.refusal("register", "shop.named", f"{ROOT}/in/named.parquet")
    assert site.ids("shop.named") == [1, 2, 3]


def test_gc_counts_the_grace_period_from_the_releases_run(site):
    site.host.run("gc", "shop.littered", "--delete")
    assert not site.holds(orphan(site, "shop.littered"))
    assert site.ids("shop.littered") == [1]


def test_the_notice_of_a_killed_gc_runs_out(site):
    """A notice that cannot be read would hold up this file for ever."""
    properties = site.catalog.load("shop.swept")["metadata"]["properties"]
    assert any(key.startswith("icefence.sweep.active.") for key in properties)
    site.host.configure({"commit.retry.total-timeout-ms": 5000})
    site.host.run("register", "shop.swept", orphan(site, "shop.swept"))
    assert site.ids("shop.swept") == [1, 9]


def test_gc_keeps_a_renamed_tables_files_in_the_prefix_that_it_recorded(site):
    site.host.run("ingest", "shop.fed", site.local(5), "--create")
    owned = {"staging-prefix": f"{ROOT}/owned/", "staging-owned": "true"}
    site.host.configure(owned, "table.shop.fed")
    stray = site.stage("owned/stray.parquet", 6)
    key = stray.removeprefix(f"{ROOT}/")
    site.bucket.files[key] = site.bucket.files[key]._replace(modified=1)
    for _ in range(2):
        site.host.run("gc", "shop.fed", *DELETE_NOW)
    assert not site.holds(stray)
    assert site.ids("shop.renamed") == [1]


def test_a_free_form_batch_id_outlives_expire_and_lands_once(site):
    host, name = site.host, "shop.named"
    assert host.json("expire", name, "--older-than", 0)["kept_for_batch_ids"] == 2
    for command, file, batch in [
        ("register", f"{ROOT}/in/named.parquet", "registered"),
        ("ingest", site.release / "uploaded.parquet", "uploaded"),
    ]:
        assert host.json(command, name, file, "--batch-id", batch)["status"] == "already_committed"
        assert batch in host.refusal("ingest", name, site.local(8), "--batch-id", batch)
    assert site.ids(name) == [1, 2, 3]


def test_a_writers_numbers_and_epoch_hold_after_their_snapshots_expired(site):
    def batch(number, epoch=7):
        file = site.stage(f"in/again-{number}.parquet", 10 + number)
        writer = ("--writer", "kafka/0", "--epoch", epoch, "--batch-id", number)
        return "register", "shop.numbered", file, *writer

    table = site.catalog.client.load_table("shop.numbered")
    assert len(table.snapshots()) == 1
    replay = ("register", "shop.numbered", f"{ROOT}/in/numbered-4.parquet", *batch(4)[3:])
    assert site.host.json(*replay)["status"] == "already_committed"
    assert "kafka/0" in site.host.refusal(*batch(3))
    assert "epoch" in site.host.refusal(*batch(5, epoch=6))
    assert site.host.json(*batch(5))["status"] == "committed"
    assert [row["id"] for row in tables.rows(table)] == [1, 2, 4, 5, 15]
