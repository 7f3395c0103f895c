"""A catalog that serves only the head snapshot: what stays exact, and what is refused by name."""

import pytest

from harness import faults, hosted
from harness.commits import COMMIT
from harness.gateway import Gateway
from harness.tables import head_id
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")
RULES_OUT = "serves only the head snapshot, which rules out "
RECENT = "icefence.recent-commits"


@pytest.fixture(autouse=True)
def nessie(behind):
    return behind(hosted.Nessie, own_files=True)


def test_what_needs_history_is_refused_and_changes_nothing(target, host, nessie, limits, tmp_path):
    name, file = target.name, target.stage([9])
    target.rival([1])
    first = head_id(target.table)
    target.table.delete("id = 1")
    target.rival([2])
    target.set({"gc.enabled": "true"})  # Nessie's default would stop gc by itself
    said = limits()
    host.configure({"url": nessie.url}, "clickhouse.default")  # no query may be sent
    refused = {
        "free-form batch ids": [
            ("register", name, file, "--batch-id", "x"),
            ("ingest", f"{name}_new", target.local([9], tmp_path), "--create", "--batch-id", "x"),
            ("export", name, "SELECT 9 AS id", "--batch-id", "x"),
        ],
        "expire, gc": [("expire", name, "--older-than", "0s"), ("gc", name, "--delete")],
        "branches, tags, publish and rollback": [
            ("register", f"{name}@audit", file),
            ("ref", f"{name}@v1", "--tag"),
            ("publish", f"{name}@audit"),
            ("rollback", name, "--to", first),
        ],
        "incremental reads": [("changes", name, "--after", first)],
        "reading a snapshot that": [
            ("head", f"{name}@{at}") for at in (first, "2020-01-01T00:00:00Z")
        ],
        "a change of format version": [("alter", name, "--format-version", 3)],
    }
    files = set(target.catalog.storage.files(target.folder))
    for feature, commands in refused.items():
        assert RULES_OUT + feature in said
        for command in commands:
            assert RULES_OUT + feature in host.refusal(*command)
    assert nessie.seen("POST") == []
    assert files <= set(target.catalog.storage.files(target.folder))


def test_jobs_and_rewrites(target, host, nessie):
    name, engine = target.name, host.listening_clickhouse()
    host.configure({"url": engine.url}, "clickhouse.default")
    target.rival([1, 2])
    target.rival([3])
    target.set({"gc.enabled": "true"})
    engine.query("CREATE TABLE default.source (id Int64) ENGINE = MergeTree ORDER BY id")
    jobs = {
        "append": ("incremental reads, append jobs", {"target": "default.copy"}),
        "mirror": ("incremental reads, append jobs and mirror jobs", {"target": "default.copy"}),
        "export": ("export jobs", {"source": "default.source", "cursor": "id"}),
        "maintain": ("expire, gc", {}),
    }
    for kind, (feature, keys) in jobs.items():
        host.sections.pop("job.a", None)
        host.configure({"type": kind, "table": name, **keys}, "job.a")
        assert RULES_OUT + feature in host.run("follow", "--once", status=1).stderr
    assert engine.value("EXISTS default.copy") == 0

    # The first rival's row matches, and the catalog shows only the second's commit.
    nessie.on(*COMMIT, faults.before(lambda: [target.rival([n]) for n in (0, 4)]))
    assert RULES_OUT + "compact, delete" in host.refusal("delete", name, "--where", "id < 2")
    target.check([0, 1, 2, 3, 4])
    assert "rollback" not in host.run("delete", name, "--where", "id < 2").stdout
    host.run("compact", name)
    host.run("export", name, "SELECT toInt64(5) AS id", "--writer", "a", "--batch-id", 1)
    target.check([2, 3, 4, 5])


def test_an_overwrite_of_an_empty_table_drops_no_hidden_commit(target, host, nessie):
    def rivals():
        target.rival([1])
        command = ["register", target.name, "--writer", "b", "--batch-id", 1]
        host.run(*command, target.stage([]))  # a head that changes no row

    nessie.on(*COMMIT, faults.before(rivals))
    refusal = host.refusal("register", target.name, target.stage([2]), "--replace-partitions")
    assert RULES_OUT + "compact, delete and --replace-partitions" in refusal
    target.check([1])


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("batch", [(), ("--writer", "a", "--batch-id", 7)])
def test_an_outcome_is_proven_without_history(target, host, new_host, nessie, lands, batch):
    other = new_host(nessie.catalog.settings())
    host.run("register", target.name, target.stage([1]))

    def overtake(request, serve):
        if lands:
            serve(request)
        target.table.refresh().delete("id = 2")  # so its files prove nothing either
        for n in (3, 4):
            other.run("register", target.name, target.stage([n]))
        target.rival([5])
        return Reply.error(504) if lands else serve(request)

    nessie.on(*COMMIT, overtake)
    assert host.json("register", target.name, target.stage([2]), *batch)["status"] == "committed"
    target.check([1, 3, 4, 5] if lands else [1, 2, 3, 4, 5])
    assert host.json("recover") == []


def test_a_commit_that_has_left_the_list_is_unknown(target, host, new_host, nessie):
    other = new_host(nessie.catalog.settings())

    def overtake(request, serve):
        serve(request)
        target.table.refresh().delete("id = 1")
        oldest = target.table.properties[RECENT]
        target.set({RECENT: oldest + "".join(f" 2:{n}" for n in range(99))})
        other.run("register", target.name, target.stage([2]))
        return Reply.error(504)

    nessie.on(*COMMIT, overtake)
    host.run("register", target.name, target.stage([1]), status=3)
    assert target.ids() == [2]
    assert len(target.table.properties[RECENT].split()) == 2 + 100
    assert "icefence's own" in host.refusal("alter", target.name, "--unset", RECENT)


def test_a_handed_over_file_is_kept(target, host, nessie):
    """A hidden snapshot may hold it."""
    file = target.stage([1])
    host.run("register", target.name, file)
    target.table.refresh().delete("id = 1")
    target.rival([2])
    nessie.on(*COMMIT, Reply.error(403))
    assert "are kept" in host.refusal("register", target.name, file, "--own")
    target.check([2])


def test_a_gateway_url_ends_with_its_snapshot(target, host):
    target.rival([1])
    gateway = Gateway(host, {"recheck-ms": 1})
    engine = host.clickhouse(config=gateway.collection)
    total = "SELECT sum(id) FROM iceberg(icefence, url = '{}')".format
    old = gateway.table_url(target.name)
    assert engine.value(total(old)) == 1
    target.rival([2])
    assert engine.value(total(gateway.table_url(target.name))) == 3
    assert RULES_OUT + "reading a snapshot" in engine.error(total(old))
