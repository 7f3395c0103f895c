"""The worker and the commands take each limit of tests/limits/limits.md, and refuse one more."""

import gzip
import json
import select
import socket
import subprocess
from collections import Counter

import pyarrow as pa
import pytest

from harness import tables
from harness.commits import Target, parquet
from harness.process import accepts, free_port
from harness.web import Reply
from harness.worker import WorkerFailed

KIB, MIB = 2**10, 2**20
LOAD = ("GET", "/tables/")


@pytest.fixture
def table(scripted):
    table = scripted.new_table()
    scripted.publish("shop.orders", table.append(1))
    return table


@pytest.fixture
def reader(new_host, scripted, table):
    return new_host({**scripted.settings(), "plan": "pinned", "timeout-ms": 120_000})


@pytest.fixture
def failure(reader, capped):
    """The error of a lookup in a new worker, or None."""

    def look_up(**caps):
        answer = capped(reader.worker("iceberg_head_or_error"), **caps)("shop.orders")
        assert answer["error"] or answer["snapshot_id"] == 1
        return answer["error"] or None

    return look_up


def padded(document, size):
    return json.dumps(document).encode().ljust(size)


def zipped(body):
    return Reply(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"})


@pytest.mark.parametrize("encode", [lambda body: Reply(200, body), zipped], ids=["plain", "gzip"])
def test_reply_bytes(scripted, reader, failure, encode):
    reader.configure({"max-reply-size": "1 MiB"})
    scripted.on(*LOAD, encode(padded(scripted.tables["shop", "orders"], MIB)))
    assert not failure()
    scripted.on(*LOAD, encode(padded(scripted.tables["shop", "orders"], MIB + 1)))
    assert "max-reply-size" in failure()


@pytest.mark.slow
def test_default_reply_bytes(scripted, failure):
    scripted.on(*LOAD, zipped(padded(scripted.tables["shop", "orders"], 256 * MIB)))
    assert not failure(mebibytes=3072)
    scripted.on(*LOAD, zipped(padded(scripted.tables["shop", "orders"], 256 * MIB + 1)))
    assert "max-reply-size" in failure()


def test_config_reply_bytes(scripted, failure):
    scripted.on("GET", "/config", Reply(200, padded(scripted.config, 256 * KIB + 1)))
    assert "size limit of 262144" in failure()
    scripted.on("GET", "/config", Reply(200, padded(scripted.config, 256 * KIB)))
    assert not failure()


def test_token_reply_bytes(scripted, reader, failure):
    reader.configure({"credential": "id:secret"})
    token = {"access_token": "t", "token_type": "Bearer"}
    scripted.on("POST", "/oauth/tokens", Reply(200, padded(token, MIB + 1)))
    assert "size limit of 1048576" in failure()
    scripted.on("POST", "/oauth/tokens", Reply(200, padded(token, MIB)))
    assert not failure()


def test_reply_header_bytes(scripted, failure):
    def with_headers(kibibytes):
        headers = {f"X-{n:03}": "x" * (KIB - len("X-000: \r\n")) for n in range(kibibytes)}
        return Reply.of(scripted.tables["shop", "orders"], headers=headers)

    scripted.on(*LOAD, with_headers(255))
    assert not failure()
    scripted.on(*LOAD, with_headers(256))
    assert "headers are over" in failure()


def test_redirects(scripted, failure):
    def again(request, _serve):
        return Reply(307, headers={"Location": request.target})

    scripted.on(*LOAD, again, times=5)
    assert not failure()
    scripted.on(*LOAD, again, times=6)
    assert "more than 5 times" in failure()


def test_tries(scripted, failure):
    scripted.on(*LOAD, Reply.error(503), times=5)
    assert not failure()
    scripted.on(*LOAD, Reply.error(503), times=6)
    assert "503" in failure()


@pytest.mark.parametrize("size", [MIB, MIB + 1])
def test_a_larger_metadata_file_is_not_read(table, failure, size):
    table.storage.write(table.metadata_location, b"damaged".ljust(size))
    assert bool(failure()) == (size == MIB)


def test_query_bytes(reader, capped):
    def attach(limit):
        reader.configure({"clickhouse.max-query-size": limit})
        return capped(reader.worker("iceberg_safe_attach"))("shop.orders")

    sql = attach(None)
    least = next(limit for limit in range(MIB) if limit - limit // 16 >= len(sql.encode()))
    assert attach(least) == sql
    with pytest.raises(WorkerFailed, match="limit"):
        attach(least - 1)


def test_a_duration(reader):
    assert "takes a time" in reader.run("gc", "shop.no", "--grace", "100001d", status=2).stderr
    assert "shop.no" in reader.refusal("gc", "shop.no", "--grace", "100000d")


@pytest.fixture
def target(catalog, namespace):
    return Target(catalog, f"{namespace}.orders").create()


@pytest.mark.catalogs("icefence")
def test_line_bytes(target, host, capped):
    def ingest(size):
        child = capped(host.spawn("ingest", target.name, stdin=subprocess.PIPE))
        child.process.communicate(b" " * size + b"\n")
        return child

    assert ingest(MIB).process.returncode == 0
    assert "over the limit" in ingest(MIB + 1).output()


@pytest.mark.catalogs("icefence")
def test_too_large_an_upload_is_not_read(target, host, capped, tmp_path):
    small = target.local([1], tmp_path)
    with open(small, "rb") as source, open(tmp_path / "large.parquet", "wb") as large:
        contents = source.read()
        large.write(contents[:4])
        large.seek(5 * MIB * MIB + 1 - len(contents))
        large.write(contents)
    child = capped(host.spawn("ingest", target.name, stdin=subprocess.PIPE))
    child.process.communicate(f"{large.name}\n".encode())
    assert "over the upload limit" in child.output()


@pytest.mark.slow
@pytest.mark.catalogs("icefence")
def test_a_thousand_batches_and_files(target, host, catalog, capped, tmp_path):
    contents = catalog.storage.read(first := target.stage([1]))
    files = [f"{first.rpartition('/')[0]}/{n}.parquet" for n in range(1001)]
    for file in files:
        catalog.storage.write(file, contents)
    (tmp_path / "lines").write_text("".join(f"{file}\n" for file in files))
    with open(tmp_path / "lines") as lines:
        child = capped(host.spawn("ingest", target.name, "--json", stdin=lines))
        assert child.process.wait() == 0
    landed = Counter(json.loads(line)["snapshot_id"] for line in child.output().splitlines())
    assert list(landed.values()) == [1000, 1]

    host.configure({"plan": "files", "timeout-ms": 120_000})
    selects = [host.run("attach", f"{target.name}@{snapshot}").stdout for snapshot in landed]
    assert [select.count("FROM file(") for select in selects] == [1, 2]


def test_mark_bytes(reader, failure):
    assert not failure()
    (mark,) = reader.state_dir.glob("marks/*.json")
    contents = mark.read_bytes()
    mark.write_bytes(contents.ljust(MIB))
    assert not failure()
    mark.write_bytes(contents.ljust(MIB + 1))
    assert "size limit of 1048576" in failure()


def test_google_credentials_bytes(scripted, reader, failure, tmp_path):
    file = tmp_path / "google.json"
    user = {"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r"}
    user["token_uri"] = f"{scripted.url}/token"
    reader.configure({"rest.auth.type": "google", "gcp.auth.credentials-path": file})
    scripted.on("POST", "/token", Reply.of({"access_token": "t", "expires_in": 3599}))
    file.write_bytes(padded(user, MIB))
    assert not failure()
    file.write_bytes(padded(user, MIB + 1))
    assert "size limit of 1048576" in failure()


@pytest.mark.parametrize("position", [20, 21])
def test_namespaces_that_doctor_searches(scripted, reader, position):
    names = [[f"empty{n}"] for n in range(position - 1)] + [["shop"]]

    def listing(request, serve):
        if request.path == "/v1/namespaces":
            return Reply.of({"namespaces": names})
        if not request.path.endswith("/tables"):
            return serve(request)
        orders = [{"namespace": ["shop"], "name": "orders"}]
        return Reply.of({"identifiers": orders if "/shop/" in request.path else []})

    scripted.on("GET", "/namespaces", listing, times=None)
    said = reader.run("doctor", status=None).stdout
    assert ("shop.orders" in said, "no table was found" in said) == (position == 20, position == 21)


def test_filter_bytes_as_sql(scripted, reader, table):
    table.metadata["schemas"][0]["fields"][0]["type"] = "string"
    scripted.publish("shop.orders", table.save())

    def attach(letters, status=0):
        text = "\n" * 30_000 + "x" * letters  # a line break takes four bytes in SQL
        return reader.run("attach", "shop.orders", "--filter", f"id = '{text}'", status=status)

    def size(done):
        return len(done.stdout.rstrip()) - done.stdout.rindex(") WHERE ")

    room = 120 * KIB - size(attach(0))
    assert size(attach(room)) == 120 * KIB
    assert "the filter, written as SQL" in attach(room + 1, status=1).stderr


def test_connections_to_metrics(scripted, reader, capped, cleanup):
    reader.configure({"url": scripted.url}, "clickhouse.default")
    reader.configure({"type": "attach", "table": "shop.orders", "target": "a.b"}, "job.orders")
    port = free_port()
    child = capped(reader.spawn("follow", "--metrics-listen", f"127.0.0.1:{port}"))
    child.wait_for(lambda: accepts(port), "the metrics are served")

    def connect():
        return cleanup.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))

    def asking():
        link = connect()
        link.sendall(b"GET /metrics HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
        return link

    idle = [connect() for _ in range(63)]
    assert asking().recv(100).startswith(b"HTTP/1.1 200")
    assert select.select(idle, [], [], 0)[0] == []  # none had to give way for that
    idle.append(connect())
    waiting = asking()
    assert idle[0].recv(1) == b""
    assert waiting.recv(100).startswith(b"HTTP/1.1 200")


def register(host, target, name, files):
    """Commits Parquet files with these contents, and gives the snapshot's id."""
    for number, contents in enumerate(files):
        target.catalog.storage.write(f"{target.inbox}/{name}/{number}.parquet", contents)
    return host.json("register", target.name, f"{target.inbox}/{name}/*.parquet")["snapshot_id"]


@pytest.mark.catalogs("icefence")
def test_reader_calls(catalog, namespace, host):
    """Files with different columns cannot share a call."""
    columns = pa.table({f"c{n}": [n] for n in range(7)})
    catalog.client.create_table(f"{namespace}.wide", columns.schema)
    target = Target(catalog, f"{namespace}.wide")
    files = [parquet(columns.select([n for n in range(7) if k >> n & 1])) for k in range(1, 102)]
    host.configure({"plan": "files", "timeout-ms": 120_000})
    register(host, target, "most", files[:100])
    assert host.run("attach", target.name).stdout.count("FROM file(") == 100
    register(host, target, "more", files[100:])
    assert "FROM icebergLocal(" in host.run("attach", target.name).stdout


@pytest.mark.slow
@pytest.mark.catalogs("icefence")
def test_files_in_a_step_of_changes(target, host):
    def step(after):
        return host.json("changes", target.name, "--after", after)

    file = parquet(tables.orders([1]))
    host.configure({"timeout-ms": 120_000})
    first = register(host, target, "first", [file])
    register(host, target, "most", [file] * 1999)
    assert "FROM file(" in step(0)["sql"]
    one_more = register(host, target, "one-more", [file])
    assert "FROM file(" not in step(0)["sql"]
    assert step(first)["snapshot_id"] == one_more
    register(host, target, "last", [file])
    assert (step(first)["snapshot_id"], step(first)["more"]) == (one_more, True)


@pytest.mark.slow
def test_answer_bytes(scripted, reader, table, capped):
    def history(letters):
        reply = scripted.tables["shop", "orders"]
        reply["metadata"]["snapshots"][0]["summary"]["operation"] = "x" * letters
        scripted.on(*LOAD, Reply.of(reply))
        return capped(reader.worker("iceberg_history"), 3072, 60).raw_answer("shop.orders")

    reader.configure({"max-reply-size": "512 MiB", "verify": "catalog"})
    room = 256 * MIB - len(history(0)) - 3  # the text's length takes four bytes, not one
    assert len(history(room)) == 256 * MIB
    with pytest.raises(WorkerFailed, match="the answer is over the size limit of 268435456"):
        history(room + 1)


@pytest.mark.slow
def test_ddl_bytes(scripted, reader, table):
    def ddl(more, status=0):
        """The script has the column's name six times, and the table's once."""
        table.metadata["schemas"][0]["fields"][0]["name"] = "c" * (1 + more // 6)
        name = "shop.t" + "t" * (more % 6)
        scripted.publish(name, table.save())
        return reader.run("ddl", name, "--view", "a.b", status=status)

    room = 64 * MIB - len(ddl(0).stdout.rstrip())
    assert len(ddl(room).stdout.rstrip()) == 64 * MIB
    assert "the output is over the size limit of 67108864" in ddl(room + 1, status=1).stderr
