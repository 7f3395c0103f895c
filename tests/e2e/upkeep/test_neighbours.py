"""What gc and expire leave to other tables, and to the user."""

import os

import pytest

from harness import faults, tables
from harness.peers import start_icefence
from harness.spark import Spark
from harness.storage import local_path
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]
SHORT_LOG = {"write.metadata.previous-versions-max": "1"}


@pytest.fixture
def elsewhere(catalog, tmp_path, cleanup):
    """A second catalog that may use the first one's warehouse."""
    other = start_icefence(tmp_path / "elsewhere", None, "--allow-location", catalog.root)
    cleanup.enter_context(other.child)
    return other


def copy_of(orders, catalog, *batches):
    catalog.client.create_namespace_if_not_exists(orders.name.rpartition(".")[0])
    name = f"{orders.name}_copy"
    copy = catalog.client.register_table(name, orders.table.refresh().metadata_location)
    for ids in batches:
        copy.append(tables.orders(ids))
    return copy


def ids_of(table):
    return [row["id"] for row in tables.rows(table)]


def kept(orders):
    report = orders.host.json("gc", orders.name)
    return {each["path"]: each["reason"] for each in report["kept"]}


@pytest.mark.parametrize("commits", [1, 2])
@pytest.mark.parametrize("later_commits", [0, 1, 4])
def test_a_copy_in_an_unknown_catalog_keeps_its_files(
    new_orders, elsewhere, commits, later_commits
):
    """After four later commits, all the copy's files are older than the table's log."""
    orders = new_orders([1], properties=SHORT_LOG)
    copy = copy_of(orders, elsewhere, *[[2]] * commits)
    for _ in range(later_commits):
        orders.table.overwrite(tables.orders([5]))
    orders.expire("--keep-files")
    orphan = orders.plant("data/a.parquet")
    assert orphan in orders.collect()
    assert ids_of(copy) == [1, *[2] * commits]
    assert kept(orders) == {copy.metadata_location: "possible-copy"}


def test_a_copy_that_only_changed_a_property_keeps_its_metadata_file(new_orders, elsewhere):
    orders = new_orders([1])
    copy = copy_of(orders, elsewhere)
    copy.transaction().set_properties(owner="me").commit_transaction()
    orders.table.append(tables.orders([2]))
    assert orders.collect() == set()
    assert ids_of(copy) == [1]


def test_a_copy_without_a_commit_is_found_in_a_configured_catalog(host, new_orders, elsewhere):
    orders = new_orders([1], properties=SHORT_LOG)
    copy = copy_of(orders, elsewhere)
    host.configure(orders.catalog.settings() | {"uri": elsewhere.uri}, "catalog.other")
    orders.table.overwrite(tables.orders([2]))
    assert orders.expire()["data_files_deleted"] == 0
    assert copy.metadata_location not in orders.collect()
    assert ids_of(copy) == [1]


def test_a_configured_catalog_that_refuses_stops_deletions(host, new_proxy, rewritten):
    other = new_proxy(rewritten.catalog.uri)
    other.on("GET", "/tables", Reply.error(403), times=None)
    host.configure(rewritten.catalog.settings() | {"uri": other.url}, "catalog.other")
    before = rewritten.files()
    assert "[catalog.other]" in rewritten.expire()["files_left"]
    assert "[catalog.other]" in host.refusal(*rewritten.gc_now)
    assert rewritten.files() == before
    host.configure({"gc.neighbours": "none"}, "catalog.other")
    rewritten.collect()
    assert rewritten.files() == rewritten.reachable()


def test_expire_keeps_what_a_copy_in_an_unknown_catalog_needs(new_orders, elsewhere):
    orders = new_orders([1])
    copy = copy_of(orders, elsewhere, [2])
    orders.table.overwrite(tables.orders([3]))
    orders.table.overwrite(tables.orders([4]))
    report = orders.expire()
    assert report["data_files_deleted"] == 1
    assert copy.metadata_location in report["files_left"]
    assert (ids_of(copy), orders.ids()) == ([1, 2], [4])


def test_expire_waits_for_a_writer_that_lost_to_clean_up(catalog, proxy, rewritten):
    orders, live = rewritten, rewritten.files()
    tables.plant_uncommitted(catalog, orders.table, [7])
    attempt = orders.files() - live

    def clean_up():
        for file in attempt:
            catalog.storage.delete(file)

    # The first load opens the table, and each search of the folder makes another.
    proxy.on("GET", "/tables/", faults.before(clean_up), skip=2)
    trace = orders.host.run("expire", orders.name, "--older-than", "0", "--verbose").stderr
    assert "looking again" in trace
    assert orders.files() == orders.reachable()


def test_expire_keeps_the_manifest_list_that_a_copy_is_still_on(catalog, new_orders):
    orders = new_orders([1])
    copy = copy_of(orders, catalog)
    for ids in ([2], [3]):
        orders.table.append(tables.orders(ids))
    assert orders.expire()["metadata_files_deleted"] == 1
    assert ids_of(copy) == [1]


def test_a_copy_that_has_moved_is_known_by_its_uuid(catalog, new_orders):
    orders = new_orders([1])
    copy = copy_of(orders, catalog)
    moved = {"action": "set-location", "location": f"{orders.folder}-moved"}
    catalog.commit(f"{orders.name}_copy", [moved]).ok()
    orders.table.overwrite(tables.orders([2]))
    orders.expire("--keep-files")
    orders.collect()
    assert ids_of(copy) == [1]


def test_a_long_history_is_no_copy_and_is_not_read_whole(new_orders):
    orders = new_orders([1], properties={"write.metadata.previous-versions-max": "3"})
    files = [orders.table.metadata_location]
    for number in range(9):
        orders.set_properties({"n": str(number)})
        files.append(orders.table.refresh().metadata_location)
    orders.catalog.storage.write(files[4], b'{"format-version": 9}')
    assert set(files[:6]) <= orders.collect()
    assert kept(orders) == {}


def test_a_failed_commit_whose_manifest_list_is_gone_is_collected(catalog, new_orders):
    orders = new_orders([1])
    live = orders.files()
    failed = tables.plant_uncommitted(catalog, orders.table, [7])
    (gone,) = (file for file in orders.files() - live if "/snap-" in file)
    catalog.storage.delete(gone)
    assert failed in orders.collect()
    assert orders.files() == live


def test_a_catalog_that_stays_behind_costs_no_newer_file(catalog, host, proxy, new_orders):
    orders = new_orders([1])
    stale = Reply.of(catalog.load(orders.name))
    orders.table.append(tables.orders([2]))
    proxy.on("GET", "/tables/", stale, times=None)
    assert orders.collect("--no-copies") == set()
    assert orders.ids() == [1, 2]


def test_a_stale_last_load_deletes_nothing(catalog, host, proxy, new_orders):
    orders = new_orders()
    late = orders.plant("data/a.parquet")
    host.run("gc", orders.name)
    stale = Reply.of(catalog.load(orders.name))

    def commit_and_fall_behind():
        orders.table.add_files([late])
        # Hides the manifest from the search for commits in flight, as another engine's name would.
        (manifest,) = orders.table.current_snapshot().manifests(orders.table.io)
        os.rename(local_path(manifest.manifest_path), local_path(f"{orders.folder}/aside"))
        proxy.on("GET", "/tables/", stale, times=None)

    proxy.on("POST", "/tables/", faults.before(commit_and_fall_behind))
    assert orders.name in host.refusal(*orders.gc_now)
    assert late in orders.files()
    assert not [key for key in orders.table.refresh().properties if "sweep.active" in key]


def test_a_file_that_a_neighbour_adds_at_the_last_moment_is_kept(host, proxy, new_orders):
    orders = new_orders()
    other = new_orders(properties={"write.data.path": f"{orders.folder}/data"})
    late, orphan = orders.plant("data/a.parquet"), orders.plant("data/b.parquet")
    host.run("gc", orders.name)
    proxy.on("POST", "/tables/", faults.before(lambda: other.table.add_files([late])))
    host.run(*orders.gc_now)
    assert (other.ids(), orphan in orders.files()) == ([99], False)


@pytest.mark.parametrize("owned", [False, True])
def test_a_staged_file_whose_rows_were_deleted_is_deleted_or_listed(host, new_orders, owned):
    orders = new_orders()
    prefix = f"{orders.folder}-in"
    staging = {"staging-prefix": prefix, "staging-owned": str(owned).lower()}
    host.configure(staging, f"table.{orders.name}")
    erased, live = (orders.plant(f"{prefix}/b{n}/part.parquet", [n]) for n in (1, 2))
    for file in (erased, live):
        host.run("register", orders.name, file)
    orders.table.refresh().delete("id = 1")
    said = host.run("expire", orders.name, "--older-than", "0").stderr
    assert orders.collect() == set()
    stays = local_path(erased).exists()
    assert (stays, erased in said) == (not owned, not owned)
    assert kept(orders) == ({} if owned else {erased: "not-owned"})
    assert owned or f"kept     {erased} (not-owned)\n" in host.run("gc", orders.name).stdout
    assert orders.ids() == [2]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_staged_file_that_spark_rewrote_is_listed(catalog, host, new_orders, tmp_path):
    orders = new_orders()
    prefix = f"{orders.folder}-in"
    host.configure({"staging-prefix": prefix}, f"table.{orders.name}")
    host.run("register", orders.name, staged := orders.plant(f"{prefix}/part.parquet", [1, 2]))
    with Spark(catalog, tmp_path) as spark:
        spark.sql(f"DELETE FROM {orders.name} WHERE id = 1")
    assert orders.expire()["data_files_not_owned"] == 1
    assert (kept(orders), orders.ids()) == ({staged: "not-owned"}, [2])


def test_a_file_that_is_kept_for_its_name_is_listed(new_orders):
    orders = new_orders()
    orders.table.add_files([orders.plant(f"{orders.folder}-user/part.parquet")])
    namesake = orders.plant("data/part.parquet")
    assert orders.collect() == set()
    assert kept(orders) == {namesake: "same-name"}


def test_a_staging_prefix_that_cannot_be_listed_is_only_a_warning(host, new_orders):
    orders = new_orders()
    host.configure({"staging-prefix": "file:///not/allowed"}, f"table.{orders.name}")
    orphan = orders.plant("data/a.parquet")
    assert "cannot list the staging prefix" in host.run("gc", orders.name).stderr
    assert f"deleted  {orphan}" in host.run(*orders.gc_now).stdout
