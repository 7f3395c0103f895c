import pytest

from harness import faults, tables
from harness.web import Reply

pytestmark = pytest.mark.sanitize
on_ours = pytest.mark.catalogs("icefence")
on_java = pytest.mark.catalogs("java")


def test_files_go_with_the_last_snapshot_that_holds_them(rewritten):
    orders = rewritten
    orders.table.append(tables.orders([3]))
    before, snapshots = orders.files(), orders.snapshots()
    assert orders.host.json("expire", orders.name)["snapshots_expired"] == 0
    assert orders.expire("--dry-run")["snapshots_expired"] == 3
    assert (orders.files(), orders.snapshots()) == (before, snapshots)

    report = orders.expire()
    assert (report["snapshots_expired"], report["data_files_deleted"]) == (3, 1)
    assert orders.snapshots() == snapshots[-1:]
    assert orders.files() == orders.reachable()
    assert len(before - orders.files()) == 1 + report["metadata_files_deleted"]
    assert orders.ids() == [2, 3]


@on_java
def test_refs_and_retention_properties_are_honoured(new_orders):
    orders = new_orders([1], [2], [3], [4], [5])
    orders.table.overwrite(tables.orders([6]))
    first, second, third, fourth, _, *newest = orders.snapshots()
    orders.set_ref("kept", first)
    orders.set_ref("stale", second, max_ref_age_ms=1)
    orders.set_ref("side", fourth, "branch", min_snapshots_to_keep=2)
    orders.set_properties({"history.expire.max-snapshot-age-ms": "1"})
    orders.host.run("expire", orders.name, "--retain-last", 2)
    assert set(orders.snapshots()) == {first, third, fourth, *newest}
    assert set(orders.table.refs()) == {"main", "kept", "side"}
    assert (orders.ids("kept"), orders.ids("side"), orders.ids()) == ([1], [1, 2, 3, 4], [6])
    assert orders.files() == orders.reachable()


@on_ours
def test_a_table_that_only_grows_has_no_manifest_read(new_orders):
    orders = new_orders([1], [2], [3])
    for file in orders.files():
        if file.endswith("-m0.avro"):
            orders.catalog.storage.write(file, b"unreadable")
    report = orders.expire()
    assert (report["metadata_files_deleted"], "files_left" in report) == (2, False)


@on_ours
@pytest.mark.parametrize(
    ("key", "value"),
    [("gc.enabled", "false"), ("gc.enabled", "no"), ("history.expire.min-snapshots-to-keep", "x")],
)
def test_properties_that_forbid_it(new_orders, key, value):
    orders = new_orders([1], [2], properties={key: value})
    assert key in orders.host.refusal("expire", orders.name, "--older-than", "0")
    assert len(orders.snapshots()) == 2


@on_ours
def test_files_outside_the_tables_folders_or_added_again_are_kept(new_orders):
    orders = new_orders()
    staging = f"{orders.folder}/data/in"
    orders.host.configure({"staging-prefix": staging}, f"table.{orders.name}")
    places = (f"{orders.folder}-user/a.parquet", f"{staging}/b.parquet", "data/again.parquet")
    planted = [orders.plant(place) for place in places]
    orders.table.add_files(planted)
    orders.table.delete()
    orders.table.add_files([planted[2].replace("file://", "file:")])
    assert orders.expire()["data_files_deleted"] == 0
    assert all(orders.catalog.storage.read(file) for file in planted)


@on_java
def test_a_rollback_before_the_commit_is_seen(proxy, rewritten):
    orders, first = rewritten, rewritten.snapshots()[0]
    proxy.on("POST", "/tables/", faults.before(lambda: orders.set_ref("main", first, "branch")))
    assert orders.expire()["attempts"] == 2
    assert (orders.snapshots(), orders.ids()) == ([first], [1])
    assert orders.files() == orders.reachable()


@on_java
def test_every_ref_is_asserted(proxy, rewritten):
    orders = rewritten
    first, _, head = orders.snapshots()
    orders.set_ref("audit", head)
    proxy.on("POST", "/tables/", faults.before(lambda: orders.set_ref("audit", first)))
    orders.expire()
    assert (orders.snapshots(), orders.ids("audit")) == ([first, head], [1])


@on_java
def test_it_outlasts_a_busy_writer_without_loading_the_history_again(proxy, new_orders):
    orders = new_orders([1], [2])
    append = faults.before(lambda: orders.table.append(tables.orders([3])))
    proxy.on("POST", "/tables/", append, times=3)
    report = orders.expire("--keep-files")
    assert (report["attempts"], report["snapshots_expired"], report["snapshots_kept"]) == (4, 1, 4)
    assert [load.query.get("snapshots") for load in proxy.seen("GET", "/tables/")[1:]] == [
        "refs"
    ] * 3


@on_ours
@pytest.mark.parametrize(
    "fault",
    [
        *(Reply.error(503), faults.reset, Reply.error(400, "only one id, please")),
        *(faults.applied(Reply.error(500)), faults.applied(faults.reset)),
        faults.applied(Reply(200, b"<html>")),
    ],
    ids=["503", "reset", "400", "applied-500", "applied-reset", "applied-garbled"],
)
def test_a_lost_reply_is_settled(proxy, rewritten, fault):
    rule = proxy.on("POST", "/tables/", fault)
    assert rewritten.expire()["snapshots_expired"] == 2
    assert rule.hits == 1
    assert rewritten.files() == rewritten.reachable()
    assert rewritten.ids() == [2]


@on_ours
@pytest.mark.parametrize(("code", "status"), [(503, 3), (409, 1), (403, 1)])
def test_nothing_is_deleted_without_a_commit(proxy, rewritten, code, status):
    before = rewritten.files()
    rewritten.host.configure({"expire.timeout-ms": 500})
    proxy.on("POST", "/tables/", Reply.error(code), times=None)
    rewritten.host.run("expire", rewritten.name, "--older-than", "0", status=status)
    assert rewritten.files() == before


@on_ours
def test_a_commit_that_is_acknowledged_but_lost_deletes_nothing(proxy, rewritten):
    def lie(_request, _serve):
        reply = rewritten.catalog.load(rewritten.name)
        head = reply["metadata"]["current-snapshot-id"]
        kept = [each for each in reply["metadata"]["snapshots"] if each["snapshot-id"] == head]
        reply["metadata"]["snapshots"] = kept
        return Reply.of(reply)

    before = rewritten.files()
    proxy.on("POST", "/tables/", lie)
    assert rewritten.expire()["data_files_deleted"] == 0
    assert rewritten.files() == before


@on_ours
def test_a_trimmed_reply_deletes_nothing(proxy, rewritten):
    def trim(reply):
        del reply["metadata"]["snapshots"][:-1]

    before = rewritten.files()
    proxy.on("POST", "/tables/", faults.edit_json(trim))
    assert "was to stay" in rewritten.expire("--retain-last", 2)["files_left"]
    assert rewritten.files() == before


@on_ours
def test_an_unreadable_live_manifest_deletes_nothing(rewritten):
    before = rewritten.files()
    (manifest,) = rewritten.table.current_snapshot().manifests(rewritten.table.io)
    rewritten.catalog.storage.write(manifest.manifest_path, b"Obj\1")
    assert manifest.manifest_path in rewritten.expire()["files_left"]
    assert rewritten.files() == before


@on_ours
def test_it_repeats_through_an_outage(proxy, new_orders):
    orders = new_orders([1], [2])
    child = orders.host.spawn("expire", orders.name, "--older-than", "0", "--every", "50ms")
    child.wait_for(lambda: len(orders.snapshots()) == 1, "the first round ends")
    outage = proxy.on("GET", "/tables/", Reply.error(500), times=8)
    child.wait_for(lambda: outage.hits == 8, "the outage ends")
    orders.table.append(tables.orders([3]))
    child.wait_for(lambda: len(orders.snapshots()) == 1, "a later round ends")


@on_ours
def test_usage(catalog, host):
    for options in (["--older-than", "5"], ["--older-than", "1w"], ["--retain-last", "0"]):
        assert options[0] in host.run("expire", "a.b", *options, status=2).stderr
    assert "whole table" in host.refusal("expire", "a.b@audit")
