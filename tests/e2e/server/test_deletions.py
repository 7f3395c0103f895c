"""The server's own deletions, beside other tables and after lost replies."""

import contextlib
import sqlite3

import pyarrow as pa
import pytest

from harness.process import wait_until
from harness.server import Table

pytestmark = pytest.mark.sanitize
ROWS = pa.table({"a": [1, 2]})


@pytest.fixture
def api(new_server):
    """A purge reads every table, so these tests do not share a server."""
    return new_server()


@pytest.fixture
def lender(api):
    api.catalog.client.create_namespace("n")
    table = api.catalog.client.create_table("n.lender", ROWS.schema)
    table.append(ROWS)
    return table


def data_files(table):
    return [task.file.file_path for task in table.scan().plan_files()]


def row_count(table):
    return table.refresh().scan().to_arrow().num_rows


def test_purge_keeps_what_a_table_elsewhere_has_added(api, lender):
    client = api.catalog.client
    borrower = client.create_table("n.borrower", ROWS.schema)
    borrower.add_files(borrowed := data_files(lender))
    lender.append(ROWS)
    client.purge_table("n.lender")
    assert api.catalog.storage.files(lender.location()) == borrowed
    assert row_count(borrower) == 2


def test_purge_keeps_what_a_table_that_writes_here_shares(api, lender):
    client = api.catalog.client
    shared = {"write.data.path": f"{lender.location()}/data"}
    other = client.create_table("n.other", ROWS.schema, properties=shared)
    with other.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(next(iter(lender.scan().plan_files())).file)
    client.purge_table("n.lender")
    assert row_count(other) == 2


def test_purge_keeps_the_files_of_a_copy_that_has_moved(api, lender):
    copy = api.catalog.client.register_table("n.copy", lender.metadata_location)
    moved = {"action": "set-location", "location": f"{lender.location()}-moved"}
    api.catalog.commit("n.copy", [moved]).ok()
    api.catalog.client.purge_table("n.lender")
    assert row_count(copy) == 2


@pytest.mark.parametrize("later_commits", [0, 1])
def test_purge_keeps_the_files_of_a_copy_in_another_catalog(api, new_server, lender, later_commits):
    elsewhere = new_server().catalog.client
    elsewhere.create_namespace("n")
    copy = elsewhere.register_table("n.copy", lender.metadata_location)
    copy.append(ROWS)
    before = api.catalog.storage.files(lender.location())
    for _ in range(later_commits):
        lender.append(ROWS)
    api.catalog.client.purge_table("n.lender")
    assert api.catalog.storage.files(lender.location()) == before
    assert row_count(copy) == 4
    assert copy.metadata_location in api.catalog.child.output()


@pytest.mark.parametrize("is_neighbour", [False, True])
def test_only_an_unreadable_neighbour_stops_a_purge(api, lender, is_neighbour):
    client, storage = api.catalog.client, api.catalog.storage
    shared = {"write.data.path": f"{lender.location()}/data"} if is_neighbour else {}
    broken = client.create_table("n.broken", ROWS.schema, properties=shared)
    broken.append(ROWS)
    storage.delete(broken.current_snapshot().manifest_list)
    storage.delete(client.create_table("n.lost", ROWS.schema).metadata_location)
    before = storage.files(lender.location())
    client.purge_table("n.lender")
    assert storage.files(lender.location()) == (before if is_neighbour else [])
    assert ("n.broken may share its files" in api.catalog.child.output()) == is_neighbour


def test_purge_deletes_what_it_can_of_a_damaged_table(api, lender):
    (unreachable,) = data_files(lender)
    (manifest,) = lender.current_snapshot().manifests(lender.io)
    lender.append(ROWS)
    api.catalog.storage.write(manifest.manifest_path, b"Obj\1")
    api.catalog.client.purge_table("n.lender")
    assert api.catalog.storage.files(lender.location()) == [unreachable]


def test_a_purge_that_is_sent_again_spares_the_next_table_of_that_name(api):
    table = api.new_table()
    purge = ("DELETE", f"{table.path}?purgeRequested=true")
    api.send(*purge, Idempotency_Key="once").ok()
    successor = api.new_table(table.namespace)
    api.send(*purge, Idempotency_Key="once").ok()
    assert successor.files() == [successor.file]


@pytest.mark.parametrize("busy", ["t", "copy"])
def test_delete_after_commit_keeps_the_file_that_a_copy_was_registered_from(api, busy):
    properties = {"write.metadata.previous-versions-max": "1"}
    properties |= {"write.metadata.delete-after-commit.enabled": "true"}
    table = api.new_table(properties=properties)
    shared = table.file
    body = {"name": "copy", "metadata-location": shared}
    api.send("POST", f"namespaces/{table.namespace}/register", body).ok()
    writer, files = Table(api, table.namespace, busy), []
    for _ in range(4):
        writer.append()
        files.append(writer.file)
    assert writer.files() == [shared, *files[2:]]
    assert Table(api, table.namespace, "copy" if busy == "t" else "t").file == shared


def test_a_server_on_a_backup_deletes_nothing_that_was_committed_since(
    new_server, db, request, tmp_path
):
    postgres = request.getfixturevalue("postgres") if isinstance(db[1], str) else None

    def sql(database, statement):
        if postgres:
            return postgres.sql(database, statement)
        with contextlib.closing(sqlite3.connect(database)) as link:
            return "\n".join(row[0] for row in link.execute(statement, ()))

    table = new_server(*db).new_table()
    table.append()
    if postgres:
        postgres.sql(backup := postgres.new_database(), postgres.dump(db[1]))
        postgres.sql(backup, "UPDATE icefence_rows SET due_ms = 1 WHERE folder = 'pending'")
    else:
        sql(db[1], f"VACUUM INTO '{(backup := tmp_path / 'backup.db')}'")
    table.append()
    files = table.files()
    reserved = "SELECT value FROM icefence_rows WHERE value LIKE 'reserved %'"
    assert sql(backup, reserved) == f"reserved {table.file}"

    restored = new_server("--db", backup)
    wait_until(lambda: not sql(backup, reserved), "the sweep")
    restored.catalog.child.close()
    assert table.files() == files
