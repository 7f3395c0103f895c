"""R5: bad input fails one query with one line that names the cause, and the next query works."""

import gzip
import json

import pytest

from harness import faults
from harness.process import free_port
from harness.web import Reply
from harness.worker import WorkerFailed

pytestmark = pytest.mark.sanitize


def cut_off(request, serve):
    return Reply(200, serve(request).body[:200])


def closed_early(request, serve):
    body = serve(request).body
    return Reply(200, body[:200], {"Content-Length": str(len(body))})


HTML = b"<html>\n<body>Please log in</body>\n</html>"
BAD_REPLIES = {
    "html": (Reply(200, HTML, {"Content-Type": "text/html"}), "JSON"),
    "html error": (Reply(502, HTML, {"Content-Type": "text/html"}), "502"),
    "empty": (Reply(200), "JSON"),
    "cut off": (cut_off, "JSON"),
    "closed early": (closed_early, "catalog"),
    "wrong shape": (Reply.of([]), "metadata"),
    "no location": (faults.edit_json(lambda r: r.pop("metadata-location")), "metadata-location"),
    "version 4": (faults.edit_json(lambda r: r["metadata"].update({"format-version": 4})), "ion 4"),
    "too deep": (Reply(200, b'{"metadata":' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "deep"),
    "too large": (Reply(200, b"{", {"Content-Length": str(256 * 2**20 + 1)}), "limit"),
    "many lines": (Reply.error(400, "first\nsecond\r\n" + "x" * 100_000), "first"),
}


@pytest.mark.parametrize(("reply", "cause"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_a_bad_reply(scripted, reader, table, reply, cause):
    scripted.on("GET", "/tables/", reply, times=None)
    worker = reader.worker("iceberg_head_or_error")
    error = worker("shop.orders")["error"]
    assert "shop.orders" in error
    assert cause in error
    assert len(error.splitlines()) == 1
    scripted.rules.clear()
    assert worker("shop.orders")["snapshot_id"] == 1


@pytest.mark.parametrize(
    ("reply", "is_missing"),
    [
        (Reply.error(404, kind="NoSuchTableException"), True),
        (Reply.error(404, kind="NoSuchNamespaceException"), True),
        (Reply.error(404, "the metadata file is gone", "NotFoundException"), False),
        (Reply(404, HTML), False),
        (Reply(404, b"404 page not found"), False),
        (Reply(404), False),
    ],
)
def test_only_the_catalog_can_say_that_a_table_is_missing(scripted, reader, reply, is_missing):
    scripted.on("GET", "/tables/", reply, times=None)
    assert ("no such table" in reader.refusal("head", "shop.orders")) == is_missing


def test_the_size_limit_applies_after_decompression(scripted, reader, table):
    reader.configure({"max-reply-size": "1 MiB"})
    padded = json.dumps(scripted.tables["shop", "orders"]).encode() + b" " * 2**20
    scripted.on("GET", "/tables/", Reply(200, gzip.compress(padded), {"Content-Encoding": "gzip"}))
    assert "limit" in reader.refusal("head", "shop.orders")


BAD_REFERENCES = [
    *("", "orders", "shop.", ".orders", "shop..orders", "shop.orders@", "shop.`orders"),
    *("shop.``", "a:b:shop.orders", "shop.orders@a@b", "shop.`a\0b`", b"shop.\xff"),
    *("shop.`..`", "`.`.orders", "shop." + "x" * 100_000),
]


def test_a_bad_reference_never_reaches_the_catalog(scripted, reader, table):
    worker = reader.worker("iceberg_head_or_error")
    for reference in BAD_REFERENCES:
        assert worker(reference)["error"], reference
        assert not scripted.seen("GET", "/tables"), reference
    assert worker(" shop.orders ")["snapshot_id"] == 1


@pytest.mark.parametrize("reference", ["shop.nope", "shop.orders@nope", "shop.orders@42"])
def test_what_does_not_exist_is_named(reader, table, reference):
    assert reference in reader.refusal("head", reference)


def test_an_unreachable_catalog_is_named(reader):
    address = f"127.0.0.1:{free_port()}"
    reader.configure({"uri": f"http://{address}"})
    assert address in reader.refusal("head", "shop.orders")


def test_in_clickhouse_a_failure_costs_one_query(scripted, reader, table):
    reader.configure({"timeout-ms": 300}, "icefence")
    reader.configure({**scripted.settings(), "timeout-ms": 60_000}, "catalog.patient")
    clickhouse = reader.clickhouse()
    good = "SELECT iceberg_head('patient:shop.orders').snapshot_id"

    assert "shop.nope" in clickhouse.refusal("SELECT * FROM eval(iceberg_safe_attach('shop.nope'))")
    assert clickhouse.value(good) == 1

    scripted.on("GET", "", faults.silence, times=None)
    assert f"127.0.0.1:{scripted.port}" in clickhouse.refusal("SELECT iceberg_head('shop.orders')")
    scripted.rules.clear()
    assert clickhouse.value(good) == 1


@pytest.mark.slow
def test_the_default_deadline_fires_before_clickhouses(scripted, reader, table):
    scripted.on("GET", "", faults.silence, times=None)
    names = "arrayJoin(arrayMap(n -> 'shop.t' || toString(n), range(100)))"
    clickhouse = reader.clickhouse()
    for argument in ("'shop.orders'", names):
        assert f"127.0.0.1:{scripted.port}" in clickhouse.refusal(
            f"SELECT iceberg_head({argument})"
        )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"warehose": "lake"}, "warehose"),
        ({"verify": "maybe"}, "maybe"),
        ({"timeout-ms": "soon"}, "timeout-ms"),
        ({"uri": None}, "uri"),
        ({"uri": "ftp://127.0.0.1"}, "uri"),
        ({"token.file": "/no/such/token"}, "/no/such/token"),
    ],
)
def test_a_bad_setting_is_named(reader, table, setting, cause):
    reader.configure(setting)
    assert cause in reader.refusal("head", "shop.orders")
    with pytest.raises(WorkerFailed, match=cause):
        reader.worker()("shop.orders")


def test_a_config_file_as_people_save_it(reader, table):
    text = reader.config.read_text().replace("uri =", "  URI\t=  ").replace("[cat", "; note\n[Cat")
    other = reader.folder / "other.ini"
    other.write_bytes(text.replace("\n", " \r\n").encode("utf-8-sig"))
    reader.config.unlink()
    assert str(reader.config) in reader.refusal("head", "shop.orders")
    assert reader.json("--config", other, "head", "shop.orders")["snapshot_id"] == 1


@pytest.mark.parametrize("words", ["", "nonsense", "head", "head a.b c.d", "attach a.b --what"])
def test_a_usage_error_exits_with_2(reader, words):
    assert reader.run(*words.split(), status=2).stderr


@pytest.mark.parametrize("command", ["head", "attach", "fence"])
def test_help_needs_no_config(reader, command):
    reader.config.unlink()
    assert command in reader.run("--help").stdout
    assert "--json" in reader.run(command, "--help").stdout
