"""`icefence ref`, `rollback`, and TABLE@TIME."""

import datetime

import pytest

from harness import faults, tables
from harness.commits import COMMIT, Target
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


@pytest.fixture
def ids(target):
    """The snapshots of the rows 1, 2 and 3."""
    for n in (1, 2, 3):
        target.rival([n])
    return [snapshot.snapshot_id for snapshot in target.snapshots()]


def iso(ms, zone=datetime.UTC):
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(
        milliseconds=ms
    )
    return moment.astimezone(zone).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence", "java")
def test_each_change_of_a_ref_can_be_undone(target, host, ids, undo):
    branch = f"{target.name}@it's"
    steps = [
        ("--branch", "--to", ids[0], "--max-age", "7d", "--retain-last", 5),
        ("--to", "main", "--older-than", "1h"),
        ("--max-age", "default"),
        ("--drop",),
    ]
    for options in steps:
        before = host.json("ref", target.name)
        assert not host.json("ref", branch, *options, "--dry-run")["changed"]
        undo(host.json("ref", branch, *options))
        assert sorted(map(str, host.json("ref", target.name))) == sorted(map(str, before))
        host.run("ref", branch, *options)
        if options == steps[1]:
            ref = target.table.refresh().refs()["it's"]
            retention = (ref.max_ref_age_ms, ref.max_snapshot_age_ms, ref.min_snapshots_to_keep)
            assert (ref.snapshot_id, *retention) == (ids[2], 7 * 86_400_000, 3_600_000, 5)
    assert list(target.table.refresh().refs()) == ["main"]


def test_expiry_keeps_a_tag_until_it_is_too_old(target, host, ids):
    host.run("ref", f"{target.name}@kept", "--tag", "--to", ids[0])
    host.run("ref", f"{target.name}@brief", "--tag", "--to", ids[1], "--max-age", "1ms")
    assert not host.json("ref", f"{target.name}@kept", "--tag", "--to", ids[0])["changed"]
    host.run("expire", target.name, "--older-than", 0)
    assert sorted(target.table.refresh().refs()) == ["kept", "main"]
    assert target.ids("kept") == [1]


def test_refusals(target, host, ids, proxy):
    host.run("ref", f"{target.name}@v1", "--tag", "--to", ids[0])
    host.run("ref", f"{target.name}@old", "--branch", "--to", ids[0])
    sent = len(proxy.seen(*COMMIT))
    for command, ref, options, words in [
        ("ref", "@v1", ("--tag",), "already a tag 'v1'"),
        ("ref", "@v1", ("--retain-last", 2), "only --max-age"),
        ("ref", "@v1", ("--drop", "--if-head", ids[1]), f"is at snapshot {ids[0]}"),
        ("ref", "@v2", ("--drop",), "no branch or tag 'v2'"),
        ("ref", "@v2", ("--tag", "--to", 5), "unknown snapshot 5"),
        ("ref", "@main", ("--drop",), "never dropped"),
        ("ref", "@7", ("--tag",), "name of a branch or tag"),
        ("ref", "@2026-03-01T12:00:00Z", ("--tag",), "name of a branch or tag"),
        ("rollback", "@v1", ("--to", ids[1]), "is a tag"),
        ("rollback", "@old", ("--to", ids[1]), "not among the retained ancestors"),
        ("rollback", "", ("--to", ids[0], "--if-head", ids[1]), "look at it again"),
    ]:
        assert words in host.refusal(command, target.name + ref, *options)
    host.run("ref", f"{target.name}@v2", "--tag", "--max-age", 0, status=2)
    assert len(proxy.seen(*COMMIT)) == sent


def test_a_rollback_reaches_readers_and_leaves_writers_records(site, tmp_path):
    target = Target(site.catalog, site.new_name()).create()
    files = [target.local([n], tmp_path) for n in range(3)]

    def send(n):
        return site.host.json("ingest", target.name, files[n], "--writer", "w", "--batch-id", n)

    def check(expected):
        for source in (f"lake.`{target.name}`", f"eval(iceberg_safe_attach('{target.name}'))"):
            assert site.engine.value(f"SELECT groupArraySorted(9)(id) FROM {source}") == expected

    batch = f"iceberg_last_batch('{target.name}', 'w')"
    last = f"SELECT tuple(b.batch, b.rolled_back) FROM (SELECT {batch} AS b)"
    assert site.engine.value(last) == [None, None]
    first = send(0)["snapshot_id"]
    send(1)
    check([0, 1])
    site.host.run("rollback", target.name, "--to", first)
    check([0])
    assert site.engine.value(last) == [1, True]
    assert (send(1)["status"], send(1)["rolled_back"]) == ("already_committed", True)
    send(2)
    check([0, 2])
    assert site.engine.value(last) == [2, False]


def test_repeating_a_rollback_does_not_drop_newer_commits(target, host, ids, undo):
    undo(host.json("rollback", target.name, "--to", ids[1]))
    assert target.ids() == [1, 2, 3]
    host.run("rollback", target.name, "--to", ids[0])
    assert not host.json("rollback", target.name, "--to", ids[0])["changed"]
    target.rival([4])
    head = tables.head_id(target.table)
    assert f"--if-head {head}" in host.refusal("rollback", target.name, "--to", ids[0])
    assert target.ids() == [1, 4]
    host.run("rollback", target.name, "--to", ids[0], "--if-head", head)
    assert target.ids() == [1]


@pytest.mark.parametrize("code", [409, 503])
def test_a_commit_after_a_rollback_survives_its_lost_reply(target, host, ids, proxy, code):
    def land_then_append(request, serve):
        serve(request)
        target.rival([4])
        return Reply.error(code)

    proxy.on(*COMMIT, land_then_append)
    assert host.json("rollback", target.name, "--to", ids[0])["changed"]
    assert target.ids() == [1, 4]


def test_a_rollback_that_loses_a_race_says_what_it_dropped(target, host, ids, proxy, undo):
    proxy.on(*COMMIT, faults.before(lambda: target.rival([4])))
    report = host.json("rollback", target.name, "--to", ids[0])
    assert target.ids() == [1]
    undo(report)
    assert target.ids() == [1, 2, 3, 4]


def test_a_time_works_wherever_a_reference_does(site):
    host, engine = site.host, site.engine
    table = tables.create_orders(site.catalog, name := site.new_name(), [1], [2], [3])
    first, second, third = (entry.timestamp_ms for entry in table.history())
    host.run("alter", name, "--rename", "total TO amount")
    host.run("rollback", name, "--to", iso(first))
    rolled_back = table.refresh().history()[-1].timestamp_ms
    india = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    for time, total in [
        (iso(second - 1), 10),
        (iso(second, india), 30),
        (iso(third), 60),
        (iso(rolled_back), 10),
    ]:
        for source in (
            f"lake.`{name}@{time}`",
            f"iceberg(icefence, url = iceberg_url('{name}@{time}'))",
            f"eval(iceberg_safe_attach('{name}@{time}'))",
        ):
            assert engine.value(f"SELECT sum(total) FROM {source}") == total, source
    assert len(host.json("files", f"{name}@{iso(second)}")) == 2
    assert host.json("head", f"{name}@{iso(third)}")["total_records"] == 3
    early = f"SELECT * FROM iceberg(icefence, url = iceberg_url('{name}@{iso(first - 1)}'))"
    assert f"goes back only to {iso(first)}" in engine.error(early)


def test_times_that_are_refused(target, host, ids, tmp_path):
    first = iso(target.snapshots()[0].timestamp_ms)
    for vague in ("2026-03-01", "2026-03-01T12:00:00", "2026-02-30T12:00:00Z"):
        assert "with its zone" in host.refusal("head", f"{target.name}@{vague}")
    file = target.local([9], tmp_path)
    assert "not to a time" in host.refusal("ingest", f"{target.name}@{first}", file)
    host.run("expire", target.name, "--older-than", 0)
    assert "goes back only to" in host.refusal("head", f"{target.name}@{first}")
    target.table.refresh().manage_snapshots().create_tag(ids[2], first).commit()
    assert host.json("head", f"{target.name}@{first}")["ref"] == first
