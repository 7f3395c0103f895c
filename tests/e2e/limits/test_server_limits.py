"""The catalog server takes each limit of tests/limits/limits.md, and refuses one more."""

import json
import re
import subprocess
import time

import pytest

from harness import install
from harness.plain_commits import Connection, add, assert_ref, set_ref, snapshot
from harness.server import refusal
from harness.web import fetch

KIB, MIB = 2**10, 2**20


def create_namespace(api, levels, **members):
    for depth in range(1, len(levels)):
        api.send("POST", "namespaces", {"namespace": levels[:depth]})
    return api.send("POST", "namespaces", {"namespace": levels, **members})


def columns(count, first_id=1):
    fields = [
        {"id": first_id + n, "name": f"c{n}", "required": False, "type": "int"}
        for n in range(count)
    ]
    return {"type": "struct", "schema-id": 0, "fields": fields}


def body_bytes(api, size):
    return api.new_table().post(b'{"updates":[],"requirements":[]}'.ljust(size))


def name_bytes(api, size):
    return api.create(api.new_namespace(), "x" * size)


def level_bytes(api, size):
    return create_namespace(api, ["x" * size])


def namespace_levels(api, count):
    return create_namespace(api, ["n"] * count)


def namespace_bytes(api, size):
    return create_namespace(api, ["x" * 199] * 5 + ["x" * (size - 1000)])


def namespace_property_bytes(api, size):
    return create_namespace(api, [f"n{size}"], properties={"k": "v" * (size - len('{"k":""}'))})


def updates(api, count):
    return api.new_table().commit(*[{"action": "remove-properties", "removals": []}] * count)


def requirements(api, count):
    holds = {"type": "assert-current-schema-id", "current-schema-id": 0}
    return api.new_table().commit(*[holds] * count)


def transaction_tables(api, count):
    namespace = api.new_namespace()
    touch = {"requirements": [], "updates": [{"action": "set-properties", "updates": {"a": "1"}}]}
    tables = [api.new_table(namespace, f"t{n}").identifier for n in range(count)]
    changes = [{"identifier": table, **touch} for table in tables]
    return api.send("POST", "transactions/commit", {"table-changes": changes})


def properties(api, count):
    table = api.new_table()
    added = {f"k{n}": "" for n in range(count - len(table.metadata["properties"]) - 1)}
    last = {"action": "set-properties", "updates": {"last": ""}}
    return table.commit({"action": "set-properties", "updates": added}, last)


def removals(api, count):
    return api.new_table().commit({"action": "remove-properties", "removals": ["k"] * count})


def schema_fields(api, count):
    return api.new_table().commit({"action": "add-schema", "schema": columns(count)})


def field_id(api, number):
    return api.new_table().commit({"action": "add-schema", "schema": columns(1, number)})


def partition_fields(api, count):
    fields = [{"source-id": n + 1, "name": f"c{n}", "transform": "identity"} for n in range(count)]
    table = api.new_table(schema=columns(count))
    return table.commit({"action": "add-spec", "spec": {"fields": fields}})


def view_version(number=1, dialects=1):
    queries = [
        {"type": "sql", "sql": f"SELECT {number}", "dialect": f"d{n}"} for n in range(dialects)
    ]
    version = {"version-id": number, "timestamp-ms": number, "schema-id": 0, "summary": {}}
    return version | {"representations": queries, "default-namespace": []}


def create_view(api, namespace, version):
    body = {"name": "v", "schema": columns(1), "view-version": version, "properties": {}}
    return api.send("POST", f"namespaces/{namespace}/views", body)


def representations(api, count):
    return create_view(api, api.new_namespace(), view_version(dialects=count))


def idempotency_key_bytes(api, size):
    return api.new_table().commit(Idempotency_Key="k" * size)


def sequence_gap(api, gap):
    table = api.new_table()
    return table.commit(table.adding(1, None, gap))


def row_id_gap(api, gap):
    table = api.new_table(properties={"format-version": "3"})
    return table.commit(table.adding(1, None, 1, first_row_id=gap, added_rows=1))


def added_rows(api, count):
    table = api.new_table(properties={"format-version": "3"})
    return table.commit(table.adding(1, None, 1, first_row_id=0, added_rows=count))


def unknown_members(api, count):
    table = api.new_table()
    file = f"{table.head.location}/other.metadata.json"
    unknown = {f"x{n}": n for n in range(count)}
    api.catalog.storage.write(file, json.dumps(table.metadata | unknown).encode())
    body = {"name": "other", "metadata-location": file}
    return api.send("POST", f"namespaces/{table.namespace}/register", body)


def ancestors(api, count):
    """Moves branches from the first snapshot of a line, by `count` snapshots in all."""
    table, length = api.new_table(), 5000
    moves = [length] * (count // length) + [count % length]
    folder = table.head.location
    table.commit(table.adding(1, None, 1), *[set_ref(1, f"b{n}") for n in range(len(moves))]).ok()
    return table.commit(
        *[add(snapshot(folder, n + 1, n, n + 1)) for n in range(1, length + 1)],
        *[assert_ref(1, f"b{n}") for n in range(len(moves))],
        *[set_ref(1 + move, f"b{n}") for n, move in enumerate(moves)],
    )


LIMITS = [
    (body_bytes, 16 * MIB, 413, "size limit"),
    (name_bytes, 255, 400, "over 255 bytes"),
    (level_bytes, 255, 400, "over 255 bytes"),
    (namespace_levels, 16, 400, "16 levels"),
    (namespace_bytes, 1024, 400, "1024 bytes"),
    (namespace_property_bytes, MIB, 400, "size limit"),
    (updates, 100_000, 400, "100000 updates"),
    (requirements, 10_000, 400, "10000 requirements"),
    (transaction_tables, 100, 400, "100 tables"),
    (properties, 10_000, 400, "10000 properties"),
    (removals, 10_000, 400, "10000 removals"),
    (schema_fields, 100_000, 400, "100000 fields"),
    (field_id, 2**31 - 201, 400, "out of range"),
    (partition_fields, 1000, 400, "1000 fields"),
    (representations, 100, 400, "100 representations"),
    (idempotency_key_bytes, 128, 400, "128 bytes"),
    (sequence_gap, 2**40, 400, "out of range"),
    (row_id_gap, 2**40, 400, "out of range"),
    (added_rows, 2**50, 400, "out of range"),
    (unknown_members, 100, 400, "100 unknown members"),
    (ancestors, 10_000_000, 400, "10000000 snapshots"),
]


@pytest.mark.parametrize(
    ("attempt", "most", "status", "words"), LIMITS, ids=[row[0].__name__ for row in LIMITS]
)
def test_both_sides(new_server, attempt, most, status, words):
    api = new_server()
    attempt(api, most).ok()
    assert words in refusal(attempt(api, most + 1), status)


def test_header_bytes(new_server):
    """The same memory holds the parsed headers, so the last KiB is not promised."""
    api = new_server()
    api.send("GET", "config", X_Padding="x" * 31 * KIB).ok()
    assert api.send("GET", "config", X_Padding="x" * 32 * KIB).status == 431


def test_snapshot_time(new_server):
    table = new_server().new_table()

    def ahead(snapshot_id, milliseconds):
        update = table.adding(snapshot_id, None, snapshot_id)
        sent = update["snapshot"]["timestamp-ms"] = int(time.time() * 1000) + milliseconds
        return table.commit(update), sent - time.time() * 1000

    ahead(1, 60_000)[0].ok()
    for snapshot_id in range(2, 100):
        reply, still_ahead = ahead(snapshot_id, 62_000)
        if still_ahead > 60_001:  # else the machine was too slow to tell
            break
    assert "over a minute ahead" in refusal(reply, 400)


def test_view_versions(new_server):
    api = new_server()
    namespace = api.new_namespace()
    create_view(api, namespace, view_version()).ok()
    for number in range(2, 12):
        added = {"action": "add-view-version", "view-version": view_version(number)}
        body = {"updates": [added, {"action": "set-current-view-version", "view-version-id": -1}]}
        view = api.send("POST", f"namespaces/{namespace}/views/v", body).ok().json()["metadata"]
        kept = sorted(version["version-id"] for version in view["versions"])
        assert kept == list(range(1, number + 1))[-10:]


def test_folder_names(new_server):
    api = new_server()
    for size in (48, 49):
        folder = api.new_table(name="x" * size).head.location.rpartition("/")[2]
        assert folder.count("x") == 48


def add_token(file, name):
    argv = [install.binary("icefence-catalog"), "add", "token", name, "read-write"]
    return subprocess.run([*argv, "--credentials", file], capture_output=True, text=True)


def test_credentials(tmp_path):
    file = tmp_path / "credentials"
    assert "up to 128" in add_token(file, "x" * 129).stderr
    assert add_token(file, "x" * 128).returncode == 0
    file.write_text("\n" * MIB)
    assert add_token(file, "a").returncode == 0
    file.write_text("\n" * (MIB + 1))
    assert "size limit" in add_token(file, "a").stderr


def test_a_body_without_a_token(new_server, tmp_path):
    add_token(tmp_path / "credentials", "etl").check_returncode()
    url = new_server("--credentials", tmp_path / "credentials").catalog.uri + "/v1/oauth/tokens"
    form = b"grant_type=client_credentials&client_id=a&client_secret=b&padding="
    assert fetch("POST", url, form.ljust(16 * KIB, b"x")).json()["error"] == "invalid_client"
    assert "size limit" in refusal(fetch("POST", url, form.ljust(16 * KIB + 1, b"x")), 413)


def test_a_number_in_a_flag(new_server):
    new_server("--idle-timeout", 10**6).send("GET", "config").ok()
    argv = [install.binary("icefence-catalog"), "--idle-timeout", str(10**6 + 1)]
    assert "from 1 to 1000000" in subprocess.run(argv, capture_output=True, text=True).stderr


@pytest.mark.slow
def test_page_size(new_server):
    api = new_server()
    with Connection(api.catalog.uri) as link:
        for n in range(10_001):
            link.send("POST", "/v1/namespaces", {"namespace": [f"n{n}"]}).ok()
    for asked in (10_000, 10_001):
        page = api.send("GET", f"namespaces?pageToken=&pageSize={asked}").ok().json()
        assert len(page["namespaces"]) == 10_000
        assert page["next-page-token"]


@pytest.mark.parametrize("large", ["cert", "key"])
def test_pem_bytes(new_server, tmp_path, large):
    files = {"cert": tmp_path / "cert.pem", "key": tmp_path / "key.pem"}
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-keyout", files["key"], "-out", files["cert"]]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    flags = ["--tls-cert", files["cert"], "--tls-key", files["key"]]
    contents = files[large].read_bytes()
    files[large].write_bytes(contents.ljust(MIB, b"\n"))
    new_server(*flags)
    files[large].write_bytes(contents.ljust(MIB + 1, b"\n"))
    argv = [install.binary("icefence-catalog"), "--listen", "127.0.0.1:0", *flags]
    argv += ["--warehouse", tmp_path / "lake", "--db", tmp_path / "db"]
    assert "size limit" in subprocess.run(argv, capture_output=True, text=True, timeout=60).stderr


def test_cached_metadata(new_server):
    """A version is held as text and as a tree, so it takes a few times its size."""
    api = new_server("--cache-mib", 8)

    def misses_in_a_round(tables):
        def misses():
            metrics = fetch("GET", f"{api.catalog.uri}/metrics").ok().body.decode()
            return int(re.search(r"^icefence_catalog_cache_misses_total (\d+)", metrics, re.M)[1])

        before = misses()
        for table in tables:
            table.load().ok()
        return misses() - before

    tables = [api.new_table(properties={"k": "v" * MIB}) for _ in range(8)]
    assert misses_in_a_round(tables[-1:]) == 0
    assert misses_in_a_round(tables[:1]) == 1
