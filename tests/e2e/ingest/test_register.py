import json

import pyarrow as pa
import pytest

from harness import tables
from harness.commits import COMMIT, LOAD, Target, parquet
from harness.snapshots import delete_first_row

ours = pytest.mark.catalogs("icefence")
pytestmark = pytest.mark.sanitize


def test_files_land_in_place_in_one_snapshot(target, host, clickhouse):
    target.rival([1])
    files = [target.stage([2, 3]), target.stage([4])]
    result = host.json("register", target.name, *files)

    _, snapshot = target.snapshots()
    assert result == {
        "status": "committed",
        "batch_id": None,
        "snapshot_id": snapshot.snapshot_id,
        "added_files": 2,
        "added_records": 3,
    }
    assert snapshot.summary["total-records"] == "4"
    assert snapshot.summary["total-data-files"] == "3"
    assert set(files) <= target.reachable()
    target.check([1, 2, 3, 4])
    source = f"eval(iceberg_safe_attach('{target.name}'))"
    assert clickhouse.rows(f"SELECT id FROM {source} WHERE id > 2 ORDER BY id") == [(3,), (4,)]


@ours
def test_the_request_asserts_what_the_files_were_checked_against(target, host, proxy):
    first = host.json("register", target.name, target.stage([1]))["snapshot_id"]
    host.run("register", target.name, target.stage([2]))
    for request, head in zip(proxy.seen(*COMMIT), [None, first], strict=True):
        assert request.json()["requirements"] == [
            {"type": "assert-table-uuid", "uuid": str(target.table.metadata.table_uuid)},
            {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head},
            {"type": "assert-current-schema-id", "current-schema-id": 0},
            {"type": "assert-default-spec-id", "default-spec-id": 0},
        ]
    assert len(proxy.seen(*LOAD)) == 2


@pytest.mark.catalogs("icefence", "icefence-s3")
def test_patterns(target, host):
    names = ["b/1.parquet", "b/é.parquet", "b/.3.parquet", "b/c/4.parquet", "b/c/d/55.parquet"]
    for number, name in enumerate(names, 1):
        target.stage([number], name)
    host.run("register", target.name, f"{target.inbox}/b/?.parquet")
    assert target.ids() == [1, 2]
    host.run("register", target.name, f"{target.inbox}/b/c/**/*.parquet")
    assert target.ids() == [1, 2, 4, 5]
    assert "no file matches" in host.refusal("register", target.name, f"{target.inbox}/b/*.orc")


@ours
def test_a_bad_file_refuses_the_batch_and_touches_nothing(target, host):
    good = target.stage([1])
    wrong = pa.table({"id": ["one"]})
    for content in [b"id,region\n", parquet(tables.orders([2]))[:-9], parquet(wrong)]:
        bad = f"{target.inbox}/bad.parquet"
        target.catalog.storage.write(bad, content)
        assert "bad.parquet" in host.refusal("register", target.name, good, bad, "--own")
        assert target.exists(good)
        assert target.exists(bad)
    assert "named twice" in host.refusal("register", target.name, good, good)
    assert "gone.parquet" in host.refusal("register", target.name, f"{target.inbox}/gone.parquet")
    assert target.snapshots() == []


@pytest.mark.catalogs("icefence-s3")
def test_a_file_in_another_bucket_is_refused(target, host):
    host.configure({"allowed-locations": "s3://data/, s3://other/"})
    elsewhere = target.stage([1], folder=f"s3://other/{target.name}")
    assert "another bucket" in host.refusal("register", target.name, elsewhere)


@ours
def test_a_file_already_in_the_table_is_refused_in_any_spelling(target, host, new_host):
    first, foreign, fresh = (target.stage([n]) for n in (1, 2, 3))
    host.run("register", target.name, first)
    target.table.refresh().add_files([foreign.removeprefix("file://")])
    cold = new_host(target.catalog.settings())
    for each in (host, cold):
        for known in (first.replace("file://", "file:"), foreign):
            line = each.refusal("register", target.name, fresh, known, "--own")
            assert f"{known.rpartition('/')[2]} is already in the table" in line

    (index,) = (host.state_dir / "paths").glob("*.v1")
    content = index.read_bytes()
    for damaged in (content[:-3], content[:24] + bytes(8) + content[32:], b"\xff" * 99):
        index.write_bytes(damaged)
        assert "already in the table" in host.refusal("register", target.name, first)
    assert target.exists(first)
    target.check([1, 2])


@ours
def test_a_file_that_was_deleted_from_the_table_may_return(target, host):
    file = target.stage([1])
    host.run("register", target.name, file)
    target.table.refresh().delete("id = 1")
    host.run("register", target.name, file)
    target.check([1])


@pytest.mark.catalogs("icefence-s3")
def test_a_commit_reads_no_manifest_that_the_host_has_seen(target, host, new_proxy):
    target.rival([0])
    for number in range(1, 4):
        host.run("register", target.name, target.stage([number]))
    store = new_proxy(target.catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    host.run("register", target.name, target.stage([4]))
    assert store.seen("GET", r"-m\d+\.avro") == []
    assert len(store.seen("PUT")) == 2
    target.check(range(5))


@pytest.mark.catalogs("icefence", "java")
def test_branches(target, host):
    target.rival([1])
    head = tables.head_id(target.table)
    refs = target.table.manage_snapshots()
    refs.create_branch(head, "kept", min_snapshots_to_keep=7).create_tag(head, "v1").commit()
    host.run("register", f"{target.name}@kept", target.stage([2]))
    host.run("register", f"{target.name}@fresh", target.stage([3]))

    assert [target.ids(ref) for ref in (None, "kept", "fresh")] == [[1], [1, 2], [1, 3]]
    assert target.table.refs()["kept"].min_snapshots_to_keep == 7
    assert "is a tag" in host.refusal("register", f"{target.name}@v1", target.stage([4]))
    assert "to a branch" in host.refusal("register", f"{target.name}@{head}", target.stage([4]))


@pytest.mark.catalogs("icefence", "java")
def test_a_new_branch_does_not_start_at_a_snapshot_that_main_has_left(catalog, target, host, proxy):
    target.rival([1])
    kept = tables.head_id(target.table)
    target.rival([2])
    left = tables.head_id(target.table)

    def roll_back_first(request, serve):
        move = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch"}
        fence = {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": left}
        catalog.commit(target.name, [{**move, "snapshot-id": kept}], [fence]).ok()
        return serve(request)

    proxy.on("POST", "/tables/", roll_back_first)
    host.run("register", f"{target.name}@fresh", target.stage([3]))
    assert target.ids("fresh") == [1, 3]


@pytest.mark.catalogs("java")
def test_format_v1_is_refused_until_it_is_upgraded(catalog, namespace, host):
    target = Target(catalog, f"{namespace}.old").create(**{"format-version": "1"})
    target.rival([1])
    assert "format version 1" in host.refusal("register", target.name, target.stage([2]))
    catalog.commit(target.name, [{"action": "upgrade-format-version", "format-version": 2}]).ok()
    host.run("register", target.name, target.stage([2]))
    target.check([1, 2])


@pytest.mark.catalogs("icefence", "java")
def test_row_ids_cover_the_rows_from_before_an_upgrade(target, host):
    target.rival([1, 2, 3])
    upgrade = {"action": "upgrade-format-version", "format-version": 3}
    target.catalog.commit(target.name, [upgrade]).ok()
    host.run("register", target.name, target.stage([4, 5]))
    host.run("register", target.name, target.stage([6]))

    metadata = target.catalog.load(target.name)["metadata"]
    snapshots = sorted(metadata["snapshots"], key=lambda each: each["sequence-number"])[1:]
    assert [(each["first-row-id"], each["added-rows"]) for each in snapshots] == [(0, 5), (5, 1)]
    assert metadata["next-row-id"] == 6
    assert target.ids() == [1, 2, 3, 4, 5, 6]


@ours
@pytest.mark.parametrize("version", ["2", "3"])
def test_small_manifests_are_merged(catalog, namespace, host, clickhouse, version):
    properties = {"format-version": version, "commit.manifest.min-count-to-merge": "6"}
    target = Target(catalog, f"{namespace}.orders").create(**properties)
    files = [target.stage([number]) for number in range(25)]
    for file in files:
        host.run("register", target.name, file)

    snapshots = target.snapshots()
    lists = [each.manifests(target.table.io) for each in snapshots]
    assert max(map(len, lists)) <= 6
    entries = [e for each in lists[-1] for e in each.fetch_manifest_entry(target.table.io)]
    assert {e.data_file.file_path: (e.snapshot_id, e.sequence_number) for e in entries} == {
        file: (each.snapshot_id, each.sequence_number)
        for file, each in zip(files, snapshots, strict=True)
    }
    target.check(range(25))
    source = f"eval(iceberg_safe_attach('{target.name}'))"
    assert clickhouse.rows(f"SELECT count(), sum(id) FROM {source} WHERE id >= 3") == [(22, 297)]
    assert "already in the table" in host.refusal("register", target.name, files[0])

    target.catalog.commit(
        target.name,
        [{"action": "set-properties", "updates": {"commit.manifest-merge.enabled": "false"}}],
    ).ok()
    for number in range(6):
        host.run("register", target.name, target.stage([number]))
    assert len(target.snapshots()[-1].manifests(target.table.io)) == len(lists[-1]) + 6


@ours
def test_merged_manifests_keep_their_specs_and_schemas(target, host, clickhouse):
    target.set({"commit.manifest.min-count-to-merge": "4"})
    for number in range(12):
        if number == 4:
            with target.table.refresh().update_spec() as update:
                update.add_identity("region")
        host.run("register", target.name, target.stage([number]))
    with target.table.refresh().update_schema() as update:
        update.rename_column("total", "amount")
    for number in range(12, 16):
        file = f"{target.inbox}/{number}.parquet"
        rows = tables.orders([number]).rename_columns(["id", "region", "amount"])
        target.catalog.storage.write(file, parquet(rows))
        host.run("register", target.name, file)

    assert len(target.snapshots()[-1].manifests(target.table.io)) < 8
    assert target.ids(row_filter="region = 'eu' and amount > 0") == [3, 6, 9, 12, 15]
    source = f"eval(iceberg_safe_attach('{target.name}'))"
    assert clickhouse.value(f"SELECT sum(amount) FROM {source} WHERE region = 'eu'") == 450


@ours
def test_merges_keep_the_deletes_and_schemas_of_other_writers(target, host, clickhouse):
    """The delete file brings in ClickHouse's own reader. Once a snapshot has expired, that takes
    the column names of its files from their manifest."""
    target.set({"commit.manifest.min-count-to-merge": "4"})
    target.table.add_files([target.stage([1, 2])])
    (task,) = target.table.scan().plan_files()
    target.table.add_files([target.stage([3])])
    delete_first_row(target.catalog, target.name, task.file)
    with target.table.refresh().update_schema() as update:
        update.rename_column("total", "amount")
    for number in (4, 5, 6):
        file = f"{target.inbox}/{number}.parquet"
        rows = tables.orders([number]).rename_columns(["id", "region", "amount"])
        target.catalog.storage.write(file, parquet(rows))
        host.run("register", target.name, file)
    host.run("expire", target.name, "--older-than", "0")

    (head,) = target.snapshots()
    assert sum(each.existing_files_count for each in head.manifests(target.table.io)) >= 2
    assert target.ids() == [2, 3, 4, 5, 6]
    source = f"eval(iceberg_safe_attach('{target.name}'))"
    assert clickhouse.value(f"SELECT sum(amount) FROM {source}") == 200


@ours
@pytest.mark.parametrize("command", ["register", "ingest"])
def test_a_column_that_only_a_folder_has_is_refused(target, host, tmp_path, command):
    with target.table.update_spec() as update:
        update.add_identity("region")

    def run(folder, rows, check=host.run):
        file = f"{target.inbox if command == 'register' else tmp_path}/{folder}/part.parquet"
        target.catalog.storage.write(file, parquet(rows))
        return check(command, target.name, file)

    bare = tables.orders([3]).drop_columns("region")
    assert "column 'region': only a folder's name" in run("region=eu/x", bare, host.refusal)
    run("region=__HIVE_DEFAULT_PARTITION__", bare)
    run("region=eu", tables.orders([6]))
    assert [row["region"] for row in tables.rows(target.table)] == [None, "eu"]


@ours
def test_a_path_that_pyiceberg_cuts_short(target, host, tmp_path):
    file = target.stage([1], "run#1.parquet")
    target.set({"icefence.register.readers": "all"})
    assert "# or ?" in host.refusal("register", target.name, file)
    local = tmp_path / "run#2.parquet"
    local.write_bytes(parquet(tables.orders([2])))
    host.run("ingest", target.name, local)
    assert target.ids() == [2]

    target.set({"icefence.register.readers": "default"})
    lines = f"{file}\n{target.stage([3], 'run#3.parquet')}\n"
    assert host.run("ingest", target.name, stdin=lines).stderr.count("# or ?") == 1
    with pytest.raises(FileNotFoundError):
        target.ids()


@ours
def test_files_without_rows(target, host, clickhouse):
    empty = target.stage([])
    assert host.json("register", target.name, empty)["status"] == "empty"
    assert target.snapshots() == []
    assert host.json("register", target.name, empty, "--batch-id", "b")["added_files"] == 0
    assert clickhouse.value(f"SELECT count() FROM eval(iceberg_safe_attach('{target.name}'))") == 0
    host.run("register", target.name, empty, target.stage([1]))
    target.check([1])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.catalogs("icefence", "java", "java-s3")
def test_create(catalog, host, proxy, version):
    target = Target(catalog, f"new{version}{proxy.port}.orders")
    file = target.stage([1, 2])
    assert "no such table" in host.refusal("register", target.name, file)
    host.run("register", target.name, file, "--create", "--format-version", version)
    host.run("register", target.name, target.stage([3]), "--create")

    assert proxy.seen(*COMMIT)[0].json()["requirements"] == [{"type": "assert-create"}]
    target.table = catalog.client.load_table(target.name)
    assert target.table.format_version == version
    assert tables.rows(target.table) == tables.orders([1, 2, 3]).to_pylist()
    assert json.loads(target.table.properties["schema.name-mapping.default"])
    assert target.table.properties["write.metadata.delete-after-commit.enabled"] == "true"


@ours
def test_create_makes_no_table_for_a_bad_file(catalog, namespace, host):
    bad = f"{catalog.root}/{namespace}.parquet"
    catalog.storage.write(bad, b"PAR1")
    assert bad in host.refusal("register", f"{namespace}.orders", bad, "--create")
    assert catalog.client.list_tables(namespace) == []


@ours
@pytest.mark.parametrize(
    "options",
    [["--epoch", "1"], ["--writer", "a"], ["--batch-id", ""], ["--format-version", "3"]],
)
def test_usage(target, host, options):
    host.run("register", target.name, target.stage([1]), *options, status=2)
