"""Invariants C2 and C5, the extensions, and idempotency keys."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.plain_commits import SCHEMA, assert_ref, lineage, set_ref
from harness.server import refusal

pytestmark = pytest.mark.sanitize
DROP_MAIN = {"action": "remove-snapshot-ref", "ref-name": "main"}
TOUCH = {"action": "set-properties", "updates": {"touched": "yes"}}


@pytest.fixture
def two(table):
    """Main is at 2, whose parent is 1."""
    table.append(1)
    table.append(2)
    return table


def assert_uuid(table):
    return {"type": "assert-table-uuid", "uuid": table.head.uuid.upper()}


@pytest.mark.parametrize(
    ("kind", "member", "value"),
    [
        ("current-schema-id", "current-schema-id", 0),
        ("default-spec-id", "default-spec-id", 0),
        ("default-sort-order-id", "default-sort-order-id", 0),
        ("last-assigned-field-id", "last-assigned-field-id", 2),
        ("last-assigned-partition-id", "last-assigned-partition-id", 999),
        ("last-assigned-sequence-number", "last-assigned-sequence-number", 2),
    ],
)
def test_numeric_requirements(two, kind, member, value):
    message = two.refuses(409, {"type": f"assert-{kind}", member: value + 1}, TOUCH)
    assert message.startswith("Requirement failed: ")
    two.commit({"type": f"assert-{kind}", member: value}, TOUCH).ok()


def test_ref_and_uuid_requirements(two):
    assert "has changed" in two.refuses(409, assert_ref(1), TOUCH)
    assert "created concurrently" in two.refuses(409, assert_ref(None), TOUCH)
    assert "is missing" in two.refuses(409, assert_ref(-1, "other"), TOUCH)
    assert "UUID" in two.refuses(409, {"type": "assert-table-uuid", "uuid": str(uuid.uuid4())})
    assert "already exists" in two.refuses(409, {"type": "assert-create"}, TOUCH)
    two.commit(assert_uuid(two), assert_ref(2), assert_ref(None, "other"), TOUCH).ok()


@pytest.mark.parametrize("parent", [2, None])
def test_a_stale_sequence_number_is_a_conflict(two, parent):
    assert "sequence number 2" in two.refuses(409, two.adding(3, parent, 2), set_ref(3, "side"))
    two.commit(two.adding(3, parent, 12), set_ref(3, "side")).ok()
    assert two.head.sequence == 12


@pytest.mark.parametrize("parent", [1, None])
def test_row_id_ranges_never_overlap(api, parent):
    table = api.new_table(properties={"format-version": "3"})
    table.refuses(400, table.adding(1, None, 1, first_row_id=0, added_rows=2**63 - 1))
    table.commit(table.adding(1, None, 1, first_row_id=5, added_rows=10)).ok()
    assert table.metadata["next-row-id"] == 15
    assert "behind" in table.refuses(409, table.adding(2, parent, 2, first_row_id=14, added_rows=1))
    table.refuses(400, table.adding(2, parent, 2))
    table.refuses(400, table.adding(2, parent, 2, first_row_id=15, added_rows=2**63 - 1))


def test_a_ref_moves_only_under_an_assertion_on_it(two):
    two.commit(set_ref(1, "tag", "tag"), set_ref(1, "side")).ok()
    for move in (set_ref(1), set_ref(2, "tag", "tag"), set_ref(2, "side")):
        assert "needs assert-ref" in two.refuses(409, assert_ref(None, "unrelated"), move)
    drop = {"action": "remove-snapshot-ref", "ref-name": "side"}
    assert "needs assert-ref" in two.refuses(409, drop, set_ref(2, "side"))
    assert "needs assert-ref" in two.refuses(409, DROP_MAIN, set_ref(1))
    assert "needs assert-ref" in two.refuses(409, DROP_MAIN, two.adding(3, 1, 3), set_ref(3))
    two.commit(assert_ref(2), set_ref(1), drop).ok()
    assert [entry["snapshot-id"] for entry in two.metadata["snapshot-log"]] == [1, 2, 1]


def test_a_branch_moves_to_a_new_snapshot_only_if_that_descends_from_its_head(two):
    for parent in (1, None, 99):
        assert "not descend" in two.refuses(
            409, assert_ref(2), two.adding(3, parent, 3), set_ref(3)
        )
    loop = two.adding(3, 4, 3), two.adding(4, 3, 4)
    assert "not descend" in two.refuses(409, assert_ref(2), *loop, set_ref(4))
    two.commit(two.adding(3, 2, 3)).ok()
    two.commit(assert_ref(2), two.adding(4, 3, 4), two.adding(5, 4, 5), set_ref(5)).ok()
    assert lineage(two.metadata) == [1, 2, 3, 4, 5]


def test_a_snapshot_that_a_ref_holds_is_not_removed(two):
    two.commit(set_ref(1, "audit", "tag")).ok()
    remove = {"action": "remove-snapshots", "snapshot-ids": [1]}
    assert "audit holds it" in two.refuses(409, remove)
    assert "main holds it" in two.refuses(409, assert_ref(2), remove | {"snapshot-ids": [2]})
    two.commit(remove, {"action": "remove-snapshot-ref", "ref-name": "audit"}).ok()
    assert lineage(two.metadata) == [2]


def test_a_replace_commit_is_exempt_but_no_counter_falls(two):
    two.commit(set_ref(1, "side")).ok()
    replace = DROP_MAIN, two.adding(3, None, 1), set_ref(3)
    two.refuses(409, *replace, set_ref(3, "side"))
    two.refuses(409, *replace, two.adding(4, 3, 1), set_ref(4))
    two.commit(*replace).ok()
    assert (two.head.snapshot_id, two.head.sequence) == (3, 2)


def test_an_unknown_operation_is_refused(table):
    assert "'merge'" in table.refuses(400, table.adding(1, None, 1, summary={"operation": "merge"}))


def test_strict_mode(new_server):
    table = new_server("--strict").new_table()
    table.append(1)
    assert "assert-table-uuid" in table.refuses(400, TOUCH)
    table.refuses(409, assert_uuid(table), DROP_MAIN)
    table.refuses(409, assert_uuid(table), DROP_MAIN, table.adding(2, None, 2), set_ref(2))
    table.refuses(409, assert_uuid(table), assert_ref(1), DROP_MAIN, table.adding(2, None, 1))
    table.commit(assert_uuid(table), assert_ref(1), DROP_MAIN).ok()


def test_if_match_pins_the_base(table):
    for pin in (lambda: table.file, lambda: f'"{table.file}"', lambda: table.load().header("ETag")):
        base = pin()
        table.post(table.head.append(table.head.sequence + 1), If_Match=base).ok()
        assert "location changed" in table.refuses(409, TOUCH, If_Match=base)


def test_an_idempotency_key_outlives_a_crash_and_binds_its_body(new_server, db):
    api = new_server(*db)
    table = api.new_table()
    body, stale = table.head.append(1), table.head.append(2)
    first = table.post(body, Idempotency_Key="a").ok()
    lost = table.post(stale, Idempotency_Key="b")
    api.catalog.child.kill()

    table.api = new_server(*db)
    table.append(3)
    assert table.post(body, Idempotency_Key="a").json() == first.json()
    assert "different request" in refusal(
        table.post(table.head.append(4), Idempotency_Key="a"), 400
    )
    table.commit(
        assert_ref(3), DROP_MAIN, {"action": "remove-snapshots", "snapshot-ids": [1, 3]}
    ).ok()
    assert refusal(table.post(stale, Idempotency_Key="b"), 409) == refusal(lost, 409)
    assert table.metadata["snapshots"] == []


def test_keys_cover_the_other_changes_too(api):
    name = f"n{uuid.uuid4().hex}"
    for method, path, body in [
        ("POST", "namespaces", {"namespace": [name]}),
        ("POST", f"namespaces/{name}/tables", {"name": "t", "schema": SCHEMA}),
        ("DELETE", f"namespaces/{name}/tables/t", None),
        ("DELETE", f"namespaces/{name}", None),
    ]:
        key = str(uuid.uuid4())
        first, again = (api.send(method, path, body, Idempotency_Key=key).ok() for _ in range(2))
        assert (again.status, again.body) == (first.status, first.body)
        assert api.send(method, path, body).status in (404, 409)


def test_copies_of_a_request_racing_on_two_servers_all_succeed_once(new_server, db):
    servers = [new_server(*db), new_server(*db)]
    table = servers[0].new_table()
    with ThreadPoolExecutor(6) as pool:
        for number in range(1, 11):
            body, key = table.head.append(number), f"key-{number}"
            sends = [
                pool.submit(api.send, "POST", table.path, body, Idempotency_Key=key)
                for api in servers * 3
            ]
            assert {send.result().ok().json()["metadata-location"] for send in sends} == {
                table.file
            }
    assert len(table.files()) == 11


def test_a_namespace_is_not_dropped_from_under_a_new_table(new_server, db):
    one, other = new_server(*db), new_server(*db)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(25):
            namespace = one.new_namespace()
            create = pool.submit(one.create, namespace)
            drop = pool.submit(other.send, "DELETE", f"namespaces/{namespace}")
            outcome = create.result().status, drop.result().status
            assert outcome in [(200, 409), (404, 204)]
            files = one.catalog.storage.files(f"{one.catalog.root}/{namespace}")
            assert len(files) == (outcome[0] == 200)
