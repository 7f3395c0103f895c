import json
import os
import time

import pytest

from harness import faults, tables
from harness.storage import local_path
from harness.web import Reply

pytestmark = pytest.mark.sanitize
on_ours = pytest.mark.catalogs("icefence")
on_java = pytest.mark.catalogs("java")
at_any_time = pytest.mark.parametrize("same_time", [False, True])
DAY_MS = 86_400_000


def make_old(location):
    then = time.time() - 30 * 86_400
    os.utime(local_path(location), (then, then))


def date_alike(orders):
    """Gives all files one time, as S3 does to those written within a second."""
    then = time.time() - 60
    for location in orders.catalog.storage.files(orders.folder):
        os.utime(local_path(location), (then, then))


def fork_of(orders):
    """Registers the table under a second name, and appends the rows 2 and 3 there."""
    name = f"{orders.name}_fork"
    fork = orders.catalog.client.register_table(name, orders.table.metadata_location)
    for ids in ([2], [3]):
        fork.append(tables.orders(ids))
    return fork


def states(report):
    return {each["path"]: each["state"] for each in report["orphans"]}


@pytest.mark.catalogs("java", "icefence-s3")
def test_the_leftovers_of_a_killed_writer_are_collected(catalog, new_orders):
    orders = new_orders([1])
    live = orders.files()
    name = tables.plant_uncommitted(catalog, orders.table, [7]).rpartition("/")[2]
    leftovers = orders.files() - live
    orders.table.refresh().append(tables.orders([2]))
    # A copy in another catalog would have left the same files with its first commit.
    assert orders.collect() == set()
    assert orders.collect("--no-copies") == {f"{orders.folder}/metadata/{name}", *leftovers}
    assert orders.files() == orders.reachable()
    assert orders.ids() == [1, 2]
    assert not [key for key in orders.table.properties if "sweep.active" in key]


def test_what_expire_left_is_collected_but_not_what_a_tag_holds(rewritten):
    orders = rewritten
    orders.set_ref("audit", orders.snapshots()[0])
    orders.expire("--keep-files")
    dead = orders.files() - orders.reachable()
    assert dead
    assert dead <= orders.collect()
    assert orders.files() == orders.reachable()
    assert (orders.ids("audit"), orders.ids()) == ([1], [2])


@on_ours
def test_it_takes_two_passes_a_grace_period_apart(host, new_orders):
    orders = new_orders([1])
    old, young, changed = (orders.plant(f"data/{name}.parquet") for name in "abc")
    make_old(old)
    make_old(changed)
    for _ in range(2):
        assert set(states(host.json("gc", orders.name, "--delete")).values()) == {"waiting"}

    orders.backdate_marks(4 * DAY_MS)
    orders.plant(changed, range(5))
    make_old(changed)
    expected = {old: "due", young: "waiting", changed: "waiting"}
    assert states(host.json("gc", orders.name)) == expected
    assert old in orders.files()
    assert f"deleted  {old}\n" in host.run("gc", orders.name, "--delete").stdout
    assert orders.files() - orders.reachable() == {young, changed}


@on_ours
def test_a_pass_that_finds_a_file_live_restarts_its_period(host, new_orders):
    orders = new_orders()
    file = orders.plant("data/a.parquet")
    host.run("gc", orders.name)
    orders.table.add_files([file])
    host.run("gc", orders.name)
    orders.table.delete()
    orders.expire("--keep-files")
    assert states(host.json(*orders.gc_now))[file] == "waiting"


@on_ours
def test_marks_that_are_damaged_or_of_another_version(host, new_orders):
    orders = new_orders()
    file = orders.plant("data/a.parquet")
    host.run("gc", orders.name)
    (marks,) = host.state_dir.glob("gc/*.json")
    marks.write_text(marks.read_text()[:-5])
    assert states(host.json(*orders.gc_now)) == {file: "waiting"}
    marks.write_text('{"version": 2}')
    assert "version 2" in host.refusal(*orders.gc_now)


@pytest.mark.catalogs("icefence-s3")
def test_a_file_under_another_scheme_is_live(new_orders):
    orders = new_orders()
    live, orphan = orders.plant("data/a + é.parquet"), orders.plant("data/b +%41 é.parquet")
    orders.table.add_files([live.replace("s3://", "s3a://")])
    assert orders.collect() == {orphan}
    assert orders.ids() == [99]


@on_ours
def test_a_file_committed_through_a_link_is_live(new_orders):
    orders = new_orders()
    orders.plant("data/real/a.parquet")
    orders.plant("data/real/b.parquet")
    links = [f"{orders.folder}-link", f"{orders.folder}/data/link"]
    for link in links:
        local_path(link).symlink_to(local_path(f"{orders.folder}/data/real"))
    orders.table.add_files([f"{links[0]}/a.parquet", f"{links[1]}/b.parquet"])
    assert orders.collect() == set()


@on_ours
def test_only_known_kinds_of_file_in_the_tables_own_folders_go(catalog, host, new_orders):
    orders = new_orders([1])
    owned, shared = f"{orders.folder}-owned", f"{orders.folder}-shared"
    host.configure({"staging-prefix": owned, "staging-owned": "true"}, f"table.{orders.name}")
    host.configure({"staging-prefix": f"{orders.folder}/data/in"}, "table.some.other")
    orders.set_properties({"write.data.path": shared})
    for path in ("a.parquet", "data/in/a.parquet", "data/_a.parquet", "metadata/version-hint.text"):
        orders.plant(path)
    statistics = {"snapshot-id": tables.head_id(orders.table), "blob-metadata": []}
    statistics |= {"statistics-path": orders.plant("metadata/a.stats"), "file-size-in-bytes": 1}
    statistics |= {"file-footer-size-in-bytes": 1}
    catalog.commit(orders.name, [{"action": "set-statistics", "statistics": statistics}]).ok()
    outside = orders.plant(f"{shared}/a.parquet")
    orphans = {orders.plant(f"{owned}/b1/part"), orders.plant("data/deep/er/b.parquet")}
    assert orders.collect() == orphans
    assert shared in host.run("gc", orders.name).stderr
    host.configure({"gc.outside-folders": "true"})
    assert orders.collect() == {outside}


@on_java
@at_any_time
def test_metadata_files_that_left_the_log_are_collected(catalog, new_orders, same_time):
    orders = new_orders([1], [2], [3], properties={"write.metadata.previous-versions-max": "1"})
    if same_time:
        date_alike(orders)
    stored = [file for file in catalog.storage.files(orders.folder) if file.endswith(".json")]
    assert orders.collect() == set(stored[:2])


@on_java
def test_a_dropped_table_in_the_same_folder_keeps_its_files(catalog, new_orders):
    orders = new_orders([1])
    other = new_orders([2], [3], location=orders.folder)
    catalog.client.drop_table(other.name)
    orphan = orders.plant("data/a.parquet")
    assert orders.collect() == {orphan}


@on_java
@pytest.mark.parametrize(("same_time", "log_length"), [(False, "100"), (True, "100"), (True, "1")])
def test_a_fork_in_another_catalog_keeps_its_files(catalog, new_orders, same_time, log_length):
    orders = new_orders([1], properties={"write.metadata.previous-versions-max": log_length})
    catalog.client.drop_table(fork_of(orders).name())
    if same_time:
        date_alike(orders)
    assert orders.collect() == set()


@on_ours
def test_a_dead_metadata_file_does_not_stop_collection(catalog, new_orders):
    orders = new_orders([1])
    fork = fork_of(orders)
    catalog.client.drop_table(fork.name())
    os.unlink(local_path(fork.current_snapshot().manifest_list))
    orphan = orders.plant("data/a.parquet")
    assert orphan in orders.collect()
    assert orders.ids() == [1]


@pytest.mark.catalogs("icefence-s3")
def test_a_fork_that_moves_on_after_the_listing_keeps_its_files(
    catalog, host, new_proxy, new_orders
):
    orders = new_orders([1])
    fork = fork_of(orders)
    expired = fork.current_snapshot().manifest_list
    host.configure({"gc.neighbours": "none"})
    late = orders.plant("data/late.parquet", [4])
    assert states(host.json(*orders.gc_now)) == {late: "waiting"}

    def move_on(request, serve):
        fork.add_files([late])
        fork.io.delete(expired)
        return serve(request)

    store = new_proxy(catalog.storage.endpoint)
    store.on("GET", expired.rpartition("/")[2], move_on)
    host.configure({"s3.endpoint": store.url})
    assert late not in states(host.json(*orders.gc_now))
    assert [row["id"] for row in tables.rows(fork)] == [1, 2, 3, 4]


@pytest.mark.catalogs("icefence-s3")
@pytest.mark.parametrize("gone", ["metadata files", "a branch's head"])
def test_a_busy_neighbour_keeps_its_files(catalog, host, proxy, new_orders, gone):
    """It commits between the listing and the reading, and deletes what it no longer needs."""
    orders = new_orders()
    short_log = {"write.metadata.previous-versions-max": "1"}
    short_log |= {"write.metadata.delete-after-commit.enabled": str(gone == "metadata files")}
    other = new_orders([1], location=orders.folder, properties=short_log)
    other.set_ref("work", tables.head_id(other.table), "branch")
    other.table.refresh().append(tables.orders([2]), branch="work")
    host.configure({"gc.neighbours": "none"})

    def move_on():
        head = other.table.snapshot_by_name("work")
        for ids in ([3], [4]):
            other.table.append(tables.orders(ids), branch="work")
        other.table.maintenance.expire_snapshots().by_id(head.snapshot_id).commit()
        catalog.storage.delete(head.manifest_list)

    proxy.on("GET", "/tables/", faults.before(move_on), skip=1)
    orphans = set(states(host.json("gc", orders.name)))
    assert other.ids("work") == [1, 2, 3, 4]
    assert orphans & other.reachable() == set()

    def move_on_unreadably():
        move_on()
        catalog.storage.delete(other.table.current_snapshot().manifest_list)

    proxy.on("GET", "/tables/", faults.before(move_on_unreadably), skip=1)
    assert "a table that shares its folders" in host.refusal("gc", orders.name)


@on_ours
def test_a_renamed_table_keeps_its_files_in_the_staging_prefix(catalog, host, new_orders):
    old = new_orders()
    prefix = f"{old.folder}-in"
    host.configure({"staging-prefix": prefix, "staging-owned": "true"}, f"table.{old.name}")
    host.run("register", old.name, old.plant(f"{prefix}/b1/part.parquet", [1]))
    renamed = catalog.client.rename_table(old.name, f"{old.name}_old")
    new = new_orders(name=old.name)
    orphan = new.plant(f"{prefix}/b2/part.parquet")
    assert new.collect() == {orphan}
    assert [row["id"] for row in tables.rows(renamed)] == [1]


@pytest.mark.catalogs("icefence-s3")
def test_a_table_of_another_namespace_that_writes_here_keeps_its_files(
    catalog, host, proxy, new_orders
):
    orders = new_orders([1])
    catalog.client.create_namespace(elsewhere := f"{catalog.new_namespace()}.inner")
    shared = {"write.data.path": f"{orders.folder}/data"}
    other = new_orders([2], name=f"{elsewhere}.t", properties=shared)
    orphan = orders.plant("data/a.parquet")
    host.configure({"gc.neighbours": None})
    # Hides the namespaces of other tests.
    top = [[elsewhere.partition(".")[0]]]
    only_ours = faults.edit_json(lambda reply: reply.update(namespaces=top))
    proxy.on("GET", "/namespaces(\\?(?!.*parent=)|$)", only_ours, times=None)
    assert orders.collect() == {orphan}
    assert other.ids() == [2]

    # A proxy's 404 does not mean that the table or its namespace was dropped.
    for route, reply in [("/t", Reply.error(403)), ("/t", Reply(404)), (r"\?", Reply(404))]:
        proxy.on("GET", f"inner/tables{route}", reply)
        assert "gc.neighbours" in host.refusal(*orders.gc_now)


@on_ours
def test_a_file_committed_at_the_last_moment_is_kept(host, proxy, new_orders):
    orders = new_orders()
    late, orphan = orders.plant("data/a.parquet"), orders.plant("data/b.parquet")
    host.run("gc", orders.name)
    proxy.on("POST", "/tables/", faults.before(lambda: orders.table.add_files([late])))
    assert states(host.json(*orders.gc_now)) == {late: "due", orphan: "deleted"}
    assert orders.ids() == [99]


@on_ours
def test_a_file_written_again_at_the_last_moment_is_kept(host, proxy, new_orders):
    orders = new_orders()
    make_old(file := orders.plant("data/a.parquet"))
    host.run("gc", orders.name)
    proxy.on("POST", "/tables/", faults.before(lambda: orders.plant(file)))
    assert states(host.json(*orders.gc_now)) == {file: "due"}
    assert file in orders.files()


@on_ours
def test_a_concurrent_expiry_is_waited_out(proxy, new_host, rewritten):
    orders, other = rewritten, new_host(rewritten.catalog.settings())
    expire = faults.after(lambda: other.run("expire", orders.name, "--older-than", "0"))
    proxy.on("GET", "/tables/", expire)
    assert orders.host.json("gc", orders.name)["orphans"] == []


@on_ours
@pytest.mark.parametrize(("method", "skip"), [("GET", 0), ("GET", 1), ("GET", 3), ("POST", 0)])
def test_nothing_is_deleted_once_the_catalog_is_down(host, proxy, new_orders, method, skip):
    orders = new_orders()
    orphan = orders.plant("data/a.parquet")
    host.run("gc", orders.name)
    proxy.on(method, "/tables/", Reply.error(403), times=None, skip=skip)
    assert orders.name in host.refusal(*orders.gc_now)
    assert orphan in orders.files()


@on_ours
@pytest.mark.parametrize("damage", ["missing", "header-only", "disabled", "unreadable-neighbour"])
def test_nothing_is_deleted_in_doubt(catalog, host, rewritten, damage):
    orders = rewritten
    orders.plant("data/a.parquet")
    host.run("gc", orders.name)
    cause = orders.table.snapshot_by_id(orders.snapshots()[0]).manifest_list
    if damage == "missing":
        catalog.storage.delete(cause)
    elif damage == "header-only":
        content = catalog.storage.read(cause)
        catalog.storage.write(cause, content[: content.index(content[-16:]) + 16])
    elif damage == "disabled":
        cause = "gc.enabled"
        orders.set_properties({cause: "false"})
    else:
        cause = f"{orders.folder}/metadata/v9.metadata.json"
        catalog.storage.write(cause, json.dumps({"format-version": 9}).encode())
    before = orders.files()
    assert cause.removeprefix("file://") in host.refusal(*orders.gc_now)
    assert orders.files() == before


@on_ours
def test_a_short_grace_period_must_be_meant(host, new_orders):
    refusal = host.refusal("gc", new_orders().name, "--delete", "--grace", "59m")
    assert "--allow-short-grace" in refusal
