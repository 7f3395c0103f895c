"""Starting, stopping, watching, and failures of the disk, the store and S3."""

import contextlib
import dataclasses
import re
import resource
import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import install
from harness.faults import Hold, applied
from harness.plain_commits import Connection, lineage
from harness.process import accepts, wait_until
from harness.server import refusal
from harness.web import Reply, fetch

pytestmark = pytest.mark.sanitize


def port_of(api):
    return int(api.catalog.uri.rpartition(":")[2])


def failed_start(tmp_path, *flags):
    argv = [install.binary("icefence-catalog"), "--listen", "127.0.0.1:0", "--warehouse", tmp_path]
    run = subprocess.run([*argv, *flags], capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    return run.stderr


def test_the_log_and_the_metrics(new_server):
    api = new_server()
    table = api.new_table()
    old, body = table.file, table.head.append(1)
    table.post(body).ok()
    refusal(table.post(body), 409)
    won, lost = (line for line in api.log() if line["event"] == "commit")
    expected = {"who": "anonymous", "table": f"{table.namespace}.t", "old": old, "new": table.file}
    assert won.items() >= (expected | {"outcome": "committed", "status": 200}).items()
    assert (lost["outcome"], lost["old"], "new" in lost) == ("conflict", table.file, False)

    text = fetch("GET", f"{api.catalog.uri}/metrics").ok().body.decode()
    samples = dict(re.findall(r"^icefence_catalog_(\S+) ([\d.]+)$", text, re.M))
    assert len(samples) == sum(not line.startswith("#") for line in text.splitlines())
    assert samples['requests_total{route="commit",code="409"}'] == "1"
    assert samples['request_seconds_bucket{route="commit",le="+Inf"}'] == "2"
    assert samples["cache_misses_total"] == "0"


def test_a_database_from_the_future_or_of_another_program_is_refused(new_server, tmp_path):
    new_server("--db", tmp_path / "ours.db").catalog.child.close()
    for name, statement, words in [
        ("ours.db", "PRAGMA user_version = 2", "has version 2"),
        ("theirs.db", "CREATE TABLE t (a)", "another program"),
    ]:
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
        assert words in failed_start(tmp_path, "--db", tmp_path / name)


def test_postgres_has_a_versioned_schema_and_its_password_is_not_shown(
    new_server, postgres, tmp_path
):
    uri = postgres.new_database()
    new_server("--db", uri).catalog.child.close()
    postgres.sql(uri, "UPDATE icefence_schema SET version = 2")
    assert "has version 2" in failed_start(tmp_path, "--db", uri)
    assert "hunter2" not in failed_start(tmp_path, "--db", uri.replace("@", ":hunter2%zz@"))


def test_a_failed_store_is_a_5xx_and_the_server_recovers(new_server, postgres):
    api = new_server("--db", postgres.new_database())
    table = api.new_table()
    table.append(1)
    body = table.head.append(2)
    postgres.crash()
    try:
        refusal(table.load(), 503)
        refusal(table.post(body), 503)
        assert [fetch("GET", f"{api.catalog.uri}/{p}").status for p in ("health", "ready")] == [
            200,
            503,
        ]
    finally:
        postgres.start()
    table.post(body).ok()
    assert lineage(table.metadata) == [1, 2]


@pytest.mark.parametrize(
    ("limit", "kind"), [(100, "ServiceFailureException"), (20_000, "CommitStateUnknownException")]
)
def test_a_full_disk_is_a_5xx(new_server, limit, kind):
    """A limit on file sizes stops the metadata file, or lets that through and stops the swap."""
    api = new_server("--sweep-after", 600)
    table = api.new_table()
    table.append(1)
    table.append(2)
    files = table.files()
    resource.prlimit(api.catalog.child.pid, resource.RLIMIT_FSIZE, (limit, -1))
    refusal(table.post(table.head.append(3)), 500, kind)
    assert table.head.snapshot_id == 2
    api.catalog.child.kill()
    api.catalog.child.start()
    wait_until(lambda: accepts(port_of(api)) and table.files() == files, "the sweep")
    table.append(3)


@pytest.fixture
def behind_proxy(new_server, new_proxy, s3):
    """A proxy before S3, and a table on a server that uses it."""
    proxy = new_proxy(s3.endpoint)
    api = new_server(s3=dataclasses.replace(s3, endpoint=proxy.url))
    api.catalog.storage = s3
    return proxy, api.new_table()


def test_a_refusal_by_s3_is_a_5xx_and_leaves_no_file(behind_proxy):
    proxy, table = behind_proxy
    for action in (Reply(403), Reply(404), applied(Reply(400))):
        proxy.on("PUT", "", action)
        table.refuses(500, table.adding(1, None, 1))
    table.append(1)


def test_shutdown_finishes_the_commit_under_way(behind_proxy):
    proxy, table = behind_proxy
    child = table.api.catalog.child
    proxy.on("PUT", "", held := Hold())
    with ThreadPoolExecutor(1) as pool:
        commit = pool.submit(table.post, table.head.append(1))
        held.wait()
        child.send_signal(signal.SIGTERM)
        wait_until(lambda: not accepts(port_of(table.api)), "new connections are refused")
        held.deliver()
        commit.result().ok()
    assert child.process.wait(60) == 0


def test_the_file_of_a_commit_cut_short_by_a_crash_is_swept(behind_proxy):
    proxy, table = behind_proxy
    child, files = table.api.catalog.child, table.files()
    proxy.on("PUT", "", applied(lambda *_: child.kill() or Reply()))
    with pytest.raises(ConnectionError):
        table.append(1)
    assert len(table.api.catalog.storage.files(files[0].rpartition("/")[0])) == 2
    child.start()
    wait_until(lambda: accepts(port_of(table.api)) and table.files() == files, "the sweep")


def test_limits_on_connections_and_idle_time(new_server):
    api = new_server("--idle-timeout", 1)
    with socket.create_connection(("127.0.0.1", port_of(api)), timeout=60) as idle:
        assert idle.recv(1) == b""

    api = new_server("--max-connections", 1)
    with socket.create_connection(("127.0.0.1", port_of(api)), timeout=60) as idle:

        def served():
            with contextlib.suppress(ConnectionError), Connection(api.catalog.uri) as link:
                return link.send("GET", "/health").ok()

        wait_until(served, "the idle connection has made room")
        assert idle.recv(1) == b""
