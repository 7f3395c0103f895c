"""A commit's work does not grow with its updates times what they change. Each case takes a small
part of its cap on CPU time; a search for each update would exceed the cap."""

import pytest

from harness.plain_commits import add, assert_ref, set_ref

MANY = 50_000


@pytest.fixture
def api(new_server):
    return new_server(seconds=5)


@pytest.fixture
def table(api):
    return api.new_table()


def update(action, **members):
    return {"action": action} | {name.replace("_", "-"): value for name, value in members.items()}


def committed(table, *changes):
    return table.commit(*changes).ok().json()["metadata"]


def schema(*names):
    fields = [
        {"id": n, "name": name, "required": False, "type": "int"} for n, name in enumerate(names, 1)
    ]
    return {"type": "struct", "fields": fields}


def ids(metadata, member, key):
    return [each[key] for each in metadata[member]]


def test_schemas(table):
    """Also that an equal schema is reused, and that the highest id is free again once removed."""
    added = [update("add-schema", schema=schema(f"c{n}")) for n in range(1, 20_001)]
    table.commit(*added).ok()
    result = committed(
        table,
        update("remove-schemas", schema_ids=[*range(20_000, 10_000, -1), 2, *[10**6] * MANY]),
        added[1],
        added[2],
        update("set-current-schema", schema_id=-1),
    )
    assert ids(result, "schemas", "schema-id") == [0, 1, *range(3, 10_002)]
    assert result["current-schema-id"] == 3


def test_specs_and_sort_orders_of_a_wide_schema(api):
    count = 10_000
    table = api.new_table(schema=schema(*[f"c{n}" for n in range(count)]))
    keys = [{"source-id": n + 1, "transform": "identity"} for n in range(count)]
    order = {"direction": "asc", "null-order": "nulls-first"}
    result = committed(
        table,
        *[update("add-spec", spec={"fields": [key | {"name": "p"}]}) for key in keys],
        *[update("add-sort-order", sort_order={"fields": [key | order]}) for key in keys],
        update("add-spec", spec={"fields": [keys[7] | {"name": "renamed"}]}),
        update("add-sort-order", sort_order={"fields": [order | keys[7]]}),
        update("set-default-sort-order", sort_order_id=-1),
        update("remove-partition-specs", spec_ids=[*range(count, 0, -1)]),
    )
    assert ids(result, "partition-specs", "spec-id") == [0, count + 1]
    assert result["partition-specs"][1]["fields"][0]["field-id"] == 1007
    assert (len(result["sort-orders"]), result["default-sort-order-id"]) == (count + 1, 8)


def test_properties(table):
    properties = {f"k{n:04}": "" for n in range(9000)}
    others = [f"x{n:04}" for n in range(10_000)]
    result = committed(
        table,
        *[update("set-properties", updates=properties)] * 20,
        *[update("remove-properties", removals=others)] * 20,
        update("remove-properties", removals=list(properties)[1:]),
    )
    assert [key for key in result["properties"] if key in properties] == ["k0000"]


def test_refs(table):
    table.append(1)
    names = [f"r{n:05}" for n in range(MANY)]
    table.commit(*[set_ref(1, name, "tag") for name in names]).ok()
    moved, dropped = names[-10_000:], names[:-10_000]
    result = committed(
        table,
        table.adding(2, 1, 2),
        *[assert_ref(1, name) for name in moved],
        *[set_ref(2, name, "tag") for name in moved],
        *[update("remove-snapshot-ref", ref_name=name) for name in dropped],
    )
    assert list(result["refs"]) == ["main", *moved]


def test_snapshots_and_their_statistics(table):
    count, file = 25_000, f"{table.head.location}/f"
    plain = {"timestamp-ms": 1, "manifest-list": file}
    sized = {"statistics-path": file, "file-size-in-bytes": 1}
    numbers = range(1, count + 1)
    result = committed(
        table,
        *[add({"snapshot-id": n, "sequence-number": n, **plain}) for n in numbers],
        *[
            update("set-partition-statistics", partition_statistics={"snapshot-id": n, **sized})
            for n in numbers
        ],
        update("remove-partition-statistics", snapshot_id=1),
        update("remove-snapshots", snapshot_ids=[*range(count, 2, -1)]),
    )
    assert ids(result, "snapshots", "snapshot-id") == [1, 2]
    assert ids(result, "partition-statistics", "snapshot-id") == [2]


def test_encryption_keys(table):
    keys = [{"key-id": f"k{n}", "encrypted-key-metadata": ""} for n in range(30_000)]
    result = committed(
        table,
        *[update("add-encryption-key", encryption_key=key) for key in [*keys, keys[0]]],
        *[update("remove-encryption-key", key_id=key["key-id"]) for key in keys[:0:-1]],
    )
    assert result["encryption-keys"] == keys[:1]


def test_many_view_versions(api):
    def version(number):
        sql = {"type": "sql", "sql": str(number), "dialect": "d"}
        plain = {"timestamp-ms": 1, "schema-id": 0, "summary": {}, "default-namespace": []}
        return plain | {"representations": [sql]}

    views = f"namespaces/{api.new_namespace()}/views"
    api.send("POST", views, {"name": "v", "schema": schema("c"), "view-version": version(1)}).ok()
    updates = [update("add-view-version", view_version=version(n)) for n in [*range(1, 15_001), 7]]
    updates.append(update("set-current-view-version", view_version_id=-1))
    result = api.send("POST", f"{views}/v", {"updates": updates}).ok().json()["metadata"]
    assert (len(result["versions"]), result["current-version-id"]) == (15_000, 7)


def test_members_in_another_order_are_no_change(table):
    file = {"snapshot-id": 1, "statistics-path": f"{table.head.location}/f"}
    file |= {"file-size-in-bytes": 1} | {f"x{n:05}": n for n in range(100_000)}
    table.commit(update("set-partition-statistics", partition_statistics=file)).ok()
    before, turned = table.file, dict(reversed(file.items()))
    table.commit(update("set-partition-statistics", partition_statistics=turned)).ok()
    assert table.file == before
