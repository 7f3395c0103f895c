import pytest

from harness import faults
from harness.clickhouse import literal
from harness.commits import COMMIT
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]


def call(target, files, batch):
    return f"iceberg_register('{target.name}', {literal(files)}, {literal(batch)})"


@pytest.mark.catalogs("icefence-s3")
def test_clickhouse_writes_registers_and_reads(target, host, clickhouse):
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    url = target.inbox.replace("s3:/", target.catalog.storage.endpoint)
    clickhouse.query(
        f"INSERT INTO FUNCTION s3(lake, url = '{url}/b42/part.parquet', format = 'Parquet') "
        "SELECT toInt64(number) AS id, 'eu' AS region, toInt32(5) AS total FROM numbers(100)"
    )
    sql = f"SELECT {call(target, f'{target.inbox}/b42/*.parquet', 'b42')}"
    first, second = clickhouse.value(sql), clickhouse.value(sql)

    head = clickhouse.value(f"SELECT iceberg_head('{target.name}').snapshot_id")
    assert first == {
        "status": "committed",
        "snapshot_id": head,
        "added_files": 1,
        "added_records": 100,
    }
    assert (second["status"], second["snapshot_id"]) == ("already_committed", head)
    source = f"eval(iceberg_safe_attach('{target.name}'))"
    assert clickhouse.value(f"SELECT sum(total) FROM {source} WHERE id >= 90") == 50


def test_sql_reaches_only_the_staging_prefix(target, host, clickhouse, proxy):
    def refusal(files, batch="b"):
        return clickhouse.error(f"SELECT {call(target, files, batch)}")

    inside = target.stage([1], "in/a.parquet")
    beside = target.stage([2], "in2/a.parquet")
    assert "give it a staging-prefix" in refusal(inside)
    host.configure({"staging-prefix": f"{target.inbox}/in"}, f"table.{target.name}")
    for files in (beside, f"{target.inbox}/in*/a.parquet", f"{inside}\n{beside}"):
        assert "outside the table's staging-prefix" in refusal(files)
    assert "'..'" in refusal(f"{target.inbox}/in/../in2/a.parquet")
    assert "batch id is empty" in refusal(inside, "")
    host.configure({"sql.tables": "another.*"})
    assert "sql.tables" in refusal(inside)
    assert proxy.seen(*COMMIT) == []


def test_a_replay_from_sql_fences_out_no_writer(target, host, clickhouse):
    """Anyone can name a committed file, without write access to the prefix."""
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    file = target.stage([1])
    host.run("register", target.name, file, "--batch-id", "writer=w,batch=1")
    replay = clickhouse.value(f"SELECT {call(target, file, 'writer=w,batch=1,epoch=9')}")
    assert replay["status"] == "already_committed"
    host.run("register", target.name, target.stage([2]), "--batch-id", "writer=w,batch=2")

    clickhouse.query(f"SELECT {call(target, target.stage([3]), 'writer=w,batch=3,epoch=9')}")
    late = host.refusal("register", target.name, target.stage([4]), "--batch-id=writer=w,batch=4")
    assert "taken over" in late


def test_sql_commits_only_as_the_writers_that_the_table_allows(target, host, clickhouse):
    def commit(row, folder, batch):
        return f"SELECT {call(target, target.stage([row], f'{folder}/{row}.parquet'), batch)}"

    section = f"table.{target.name}"
    allowed = f"etl/* , ann = {target.inbox}/ann/"
    host.configure({"staging-prefix": target.inbox, "sql-writers": allowed}, section)
    for writer in ("kafka", "etl", "anne"):
        assert "SQL may not commit as" in clickhouse.error(
            commit(0, "ann", f"writer={writer},batch=1")
        )
    assert "outside the folder" in clickhouse.error(commit(0, "anne", "writer=ann,batch=1"))
    clickhouse.query(commit(1, "ann", "writer=ann,batch=1"))
    clickhouse.query(commit(2, "bob", "writer=etl/7,batch=1"))
    host.configure({"sql-writers": "None"}, section)
    assert "SQL may not commit as" in clickhouse.error(commit(0, "ann", "writer=ann,batch=2"))
    clickhouse.query(commit(3, "bob", "free-form"))
    host.run("register", target.name, target.stage([4]), "--batch-id", "writer=kafka,batch=1")
    assert target.ids() == [1, 2, 3, 4]
    host.configure({"sql-writers": "ann bob"}, section)
    assert "with commas between" in clickhouse.error(commit(0, "ann", "b"))


def test_explain_does_not_run_the_documented_form(target, host, clickhouse):
    host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
    file = target.stage([1])
    sql = f"SELECT iceberg_register('{target.name}', '{file}', arrayJoin(['writer=w,batch=1']))"
    for prefix in ("EXPLAIN", "EXPLAIN PIPELINE", "EXPLAIN SYNTAX", "CREATE VIEW v AS"):
        clickhouse.query(f"{prefix} {sql}")
    clickhouse.query(f"DESCRIBE ({sql})")
    assert target.snapshots() == []
    assert clickhouse.value(sql)["status"] == "committed"


def test_an_owned_prefix(target, host, proxy):
    section = f"table.default:{target.name}"
    host.configure({"staging-prefix": f"{target.inbox}/in", "staging-owned": "true"}, section)
    inside, outside = target.stage([1], "in/a.parquet"), target.stage([2])
    proxy.on(*COMMIT, Reply.error(403), times=None)
    host.refusal("register", target.name, inside)
    host.refusal("register", target.name, outside)
    assert (target.exists(inside), target.exists(outside)) == (False, True)

    host.configure({"staging-prefix": target.inbox}, "table.shop.other")
    assert "overlap" in host.refusal("register", target.name, outside)


def test_a_file_under_a_sweep_waits_and_is_examined_again(target, host, proxy):
    """The notices are written here as the stored form gives them."""
    old = target.stage([1], folder=f"{target.folder}/data")
    key, forever = "icefence.sweep.active.x", 2**62
    host.configure({"commit.retry.num-retries": 1})
    target.set({key: f"v1 {forever} {forever}"})
    assert "being deleted as orphans" in host.refusal("register", target.name, old)
    host.run("register", target.name, target.stage([2]))
    target.set({key: f"v1 0 {forever}"})
    host.run("register", target.name, target.stage([3], folder=f"{target.folder}/data"))

    def whole_sweep():
        target.catalog.storage.delete(old)
        target.set({"icefence.sweep.last": "y"})

    target.table.refresh().transaction().remove_properties(key).commit_transaction()
    proxy.on("GET", "/tables/", faults.before(whole_sweep), skip=1)
    assert old.rpartition("/")[2] in host.refusal("register", target.name, old)
    target.check([2, 3])
