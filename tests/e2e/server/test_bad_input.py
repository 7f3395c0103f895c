"""Bad requests get a 4xx in the protocol's form, and change nothing."""

import json
import socket

import pytest

from harness.plain_commits import set_ref
from harness.server import refusal

pytestmark = pytest.mark.sanitize
TOUCH = {"action": "set-properties", "updates": {"touched": "yes"}}


def column(**members):
    return {"id": 1, "name": "a", "required": False, "type": "int"} | members


def schema(*fields, **members):
    return {"action": "add-schema", "schema": {"type": "struct", "fields": fields, **members}}


def spec(*fields):
    usual = {"source-id": 1, "name": "p", "transform": "identity"}
    return {"action": "add-spec", "spec": {"fields": [usual | field for field in fields]}}


@pytest.fixture(scope="module")
def shared(api):
    table = api.new_table()
    table.append(1)
    return table


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"action": "fly"}, "'fly' is unknown"),
        ({"action": None}, "'action' is missing"),
        ({"action": "add-view-version"}, "does not apply to a table"),
        ({"type": "assert-luck"}, "'assert-luck' is unknown"),
        ({"type": "assert-view-uuid", "uuid": "x"}, "unknown for a table"),
        ({"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": "1"}, "64-bit"),
        ({"type": "assert-current-schema-id", "current-schema-id": 2**32}, "out of range"),
        ({"action": "set-current-schema", "schema-id": 7}, "no schema 7"),
        ({"action": "set-default-spec", "spec-id": -1}, "none has been added"),
        ({"action": "set-default-sort-order", "sort-order-id": 2**31}, "out of range"),
        ({"action": "remove-schemas", "schema-ids": [0]}, "current schema"),
        ({"action": "remove-partition-specs", "spec-ids": ["0"]}, "other than ids"),
        ({"action": "assign-uuid", "uuid": "0" * 8 + "-0000" * 3 + "-" + "0" * 12}, "reassign"),
        ({"action": "upgrade-format-version", "format-version": 4}, "unknown"),
        ({"action": "set-properties", "updates": {"a": 1}}, "not plain text"),
        ({"action": "set-location", "location": "ftp://x/y"}, "'ftp' is not supported"),
        ({"action": "set-statistics", "statistics": {}}, "is missing"),
        (set_ref(99, "side"), "unknown snapshot"),
        (set_ref(1, "main", "tag"), "no ref 'main' of type 'tag'"),
        (set_ref(1, "t", "tag") | {"min-snapshots-to-keep": 1}, "a tag cannot"),
        (set_ref(1, "b") | {"max-ref-age-ms": 0}, "positive"),
        (schema(column(), column(name="b")), "id 1 is used twice"),
        (schema(column(), column(id=2)), "'a' is used twice"),
        (schema(column(id=-3)), "out of range"),
        (schema(column(id=2**31 - 2)), "out of range"),
        (schema(column(type="decimal(99,1)")), "not an Iceberg type"),
        (schema(column(type="timestamp_ns")), "not supported until v3"),
        (schema(column(**{"initial-default": 1})), "not supported until v3"),
        (schema(column(**{"write-default": "x"})), "default is not"),
        (schema(column(), **{"identifier-field-ids": [1]}), "must be a required"),
        (spec({"source-id": 9}), "source column 9"),
        (spec({"transform": "day"}), "cannot be applied"),
        (spec({"transform": "bucket[0]"}), "unknown"),
        (spec({"name": "note"}), "another column"),
        (spec({}, {"transform": "bucket[4]"}), "repeats"),
        ({"action": "add-sort-order", "sort-order": spec({})["spec"]}, "'direction'"),
    ],
)
def test_invalid_changes(shared, change, words):
    assert words in shared.refuses(400, TOUCH, change)


@pytest.mark.parametrize(
    "members",
    [
        {"snapshot-id": 1},
        {"snapshot-id": -1},
        {"snapshot-id": 2**63},
        {"snapshot-id": 2.0},
        {"sequence-number": 2**63 - 1},
        {"sequence-number": -1},
        {"timestamp-ms": 2**62},
        {"schema-id": 9},
        {"manifest-list": None},
        {"summary": {"operation": 1}},
    ],
)
def test_invalid_snapshots(shared, members):
    update = shared.adding(2, 1, 2)
    update["snapshot"] |= members
    shared.refuses(400, update)


def test_a_column_that_the_spec_needs_cannot_be_dropped(table):
    table.commit(spec({}), {"action": "set-default-spec", "spec-id": -1}).ok()
    changes = schema(column(id=2)), {"action": "set-current-schema", "schema-id": -1}
    assert "does not fit" in table.refuses(400, *changes)


def test_what_is_unknown_is_refused_before_what_is_stale(shared):
    stale = {"type": "assert-current-schema-id", "current-schema-id": 5}
    shared.refuses(400, stale, {"action": "fly"})
    shared.refuses(400, stale, {"type": "assert-create"})


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"[]", b"null", b"{", b'{"updates":[}', b'{"updates":[]}}', b"{}"),
        *(b'{"updates":{}}', b'{"updates":[1]}', b'{"updates":[],"x":"\xff"}'),
        pytest.param(b'{"updates":[],"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", id="deep"),
    ],
)
def test_malformed_json(shared, body):
    refusal(shared.post(body), 400, "BadRequestException")


def test_every_member_of_every_action_may_be_wrong(api):
    """Each member in turn is left out or given another type; the table must stay loadable."""
    table = api.new_table()
    table.append(1)
    key = {"source-id": 1, "transform": "identity", "direction": "asc", "null-order": "nulls-last"}
    valid = [
        schema(column(type="long", required=True), **{"identifier-field-ids": [1]}),
        spec({"field-id": 1000}),
        {"action": "add-sort-order", "sort-order": {"order-id": 1, "fields": [key]}},
        set_ref(1, "side") | {"max-ref-age-ms": 5},
        table.adding(2, 1, 2, summary={"operation": "append"}),
    ]

    def variants(node):
        yield from (None, True, -7, "x", [], {}, [[]])
        for name in node if isinstance(node, dict) else ():
            yield from (node | {name: other} for other in variants(node[name]))
        for item in node[:1] if isinstance(node, list) else ():
            yield from ([other] for other in variants(item))

    for update in json.loads(json.dumps(valid)):
        for each in variants(update):
            assert table.post({"updates": [each]}).status in (200, 400, 409), each
    assert api.catalog.new_client().load_table((table.namespace, "t")).current_snapshot()


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "nowhere", 404),
        ("PUT", "namespaces", 405),
        ("GET", "namespaces/%zz", 400),
        ("GET", "namespaces/a%00b", 400),
        ("GET", "namespaces/%FF", 400),
        ("GET", "namespaces/a%1F", 400),
        ("GET", "namespaces/" + "%1F".join("a" * 17), 400),
        ("GET", "namespaces/a/tables/" + "x" * 256, 400),
        ("GET", "namespaces/a/tables/t?snapshots=some", 400),
        ("GET", "namespaces?pageToken=&pageSize=0", 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_urls(api, method, path, status):
    refusal(api.send(method, path), status)


@pytest.mark.parametrize("contents", [None, b"", b"{}", b"PAR1", b"\x1f\x8b\x08"])
def test_registering_what_is_not_metadata(api, shared, contents):
    file = f"{api.catalog.root}/{shared.namespace}/{contents and contents.hex()}.metadata.json"
    if contents is not None:
        api.catalog.storage.write(file, contents)
    body = {"name": "other", "metadata-location": file}
    assert file in refusal(api.send("POST", f"namespaces/{shared.namespace}/register", body), 400)


def test_a_body_past_the_limit(api, shared):
    assert "size limit" in refusal(shared.post(b" " * (16 * 2**20 + 1)), 413)
    with socket.create_connection(("127.0.0.1", int(api.catalog.uri.rpartition(":")[2]))) as link:
        link.sendall(
            b"POST /v1/namespaces HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert b" 413 " in link.recv(100)
