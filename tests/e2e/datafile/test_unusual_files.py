"""Files that the formats allow but few writers make today, and refusals that name a way out."""

import re

import pyarrow as pa
import pytest

from e2e.datafile.footer_edits import with_old_list, without_orc_magic
from e2e.datafile.lake import by_pyarrow, field
from harness.readers import Condition

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]

PROPERTY = "icefence.register.readers"


def list_of(element):
    return {"type": "list", "element-id": 30, "element": element, "element-required": False}


def struct_of(names):
    return {"type": "struct", "fields": [field(40 + n, x, "long") for n, x in enumerate(names)]}


def old_list(element, values, name, bare):
    column = pa.field("c", pa.list_(pa.field("element", element, False)), not bare)
    rows = pa.table([[1, 2], [values, []]], pa.schema([("id", pa.int64()), column]))
    return with_old_list(by_pyarrow(rows, store_schema=False), name, bare)


def readers_that_fail(lake, readers, table, expected):
    """A reader may fail, but must not give other values."""
    failed = set()
    for name, reader in readers.items():
        try:
            rows = reader.rows(lake.catalog, table)
        except Exception:
            failed.add(name)
        else:
            assert [row["c"] for row in rows] == expected, name
    return failed


@pytest.fixture
def all_readers(readers, duck_reader):
    return readers | {"duckdb": duck_reader}


@pytest.mark.parametrize(
    ("fields", "name"),
    [("", "element"), ("", "array"), ("ab", "c_tuple"), ("", "c"), ("ab", "c")],
)
def test_older_list_layouts(lake, all_readers, fields, name):
    element = pa.struct(dict.fromkeys(fields, pa.int64())) if fields else pa.int64()
    values = [tuple(range(len(fields)))] if fields else [1, 2]
    content = old_list(element, values, name, bare=name == "c")
    table = lake.create({"c": list_of(struct_of(fields) if fields else "long")})
    assert "older layout" in lake.register(table, content)
    expected = [[list(value) for value in values] if fields else values, []]
    assert readers_that_fail(lake, all_readers, table, expected) == {"java"}

    table.transaction().set_properties({PROPERTY: "all"}).commit_transaction()
    assert "older layout" in lake.refusal(table, content)


@pytest.mark.parametrize("name", ["array", "c"])
def test_older_lists_of_structs_with_one_field_are_refused(lake, name):
    content = old_list(pa.struct({"a": pa.int64()}), [(1,)], name, bare=name == "c")
    assert "would misread" in lake.refusal(lake.create({"c": list_of(struct_of("a"))}), content)


def test_a_list_element_under_another_name(lake, all_readers):
    table = lake.create({"c": list_of("long")})
    lake.register(table, by_pyarrow({"id": [1], "c": [[5]]}, use_compliant_nested_type=False))
    assert readers_that_fail(lake, all_readers, table, [[5]]) == set()


@pytest.mark.parametrize(
    ("kind", "values"), [(list_of("string"), [[None], []]), ("date", [None] * 2)]
)
def test_null_typed_columns(lake, all_readers, kind, values):
    table = lake.create({"c": kind})
    assert "null type" in lake.register(table, by_pyarrow({"id": [1, 2], "c": values}))
    assert readers_that_fail(lake, all_readers, table, values) == {"java", "pyiceberg"}


def test_our_own_functions_read_a_mix_of_layouts(lake, clickhouse):
    table = lake.create({"c": list_of("long")})
    lake.register(
        table,
        old_list(pa.int64(), [1], "array", bare=False),
        old_list(pa.int64(), [2], "c", bare=True),
        by_pyarrow({"id": [1, 2], "c": [[3], []]}),
        by_pyarrow({"id": [1, 2], "c": [[None], []]}),
    )
    name = ".".join(table.name())
    for source in (f"iceberg_safe_attach('{name}')", f"iceberg_scan('{name}', 'id = 1')"):
        found = clickhouse.rows(f"SELECT c[1] AS x FROM eval({source}) WHERE id = 1 ORDER BY x")
        assert found == [(1,), (2,), (3,), (None,)], source


def stored(lake, *contents):
    return [lake.store(f"{lake.catalog.root}/{lake.namespace}", content) for content in contents]


def test_create_takes_the_type_of_a_null_typed_column_from_the_other_files(lake):
    blank, typed = {"id": [1], "a": [[]], "b": [[]]}, {"id": [2], "a": [["x"]]}
    files = stored(lake, *map(by_pyarrow, (blank, typed, blank)))
    lake.host.run("register", f"{lake.namespace}.new", *files, "--create")
    schema = lake.catalog.client.load_table(f"{lake.namespace}.new").schema()
    assert [str(schema.find_type(name)) for name in "ab"] == ["list<string>", "list<int>"]


def test_orc_without_the_magic_word_in_its_tail(lake, readers):
    table = lake.create({"c": "long"})
    lake.register(table, without_orc_magic(by_pyarrow({"id": [1], "c": [5]}, "orc")))
    assert readers_that_fail(lake, readers, table, [5]) == set()


def test_nanoseconds_with_create_name_the_flag_that_works(lake, readers):
    files = stored(lake, by_pyarrow({"id": [1], "c": pa.array([123], pa.timestamp("ns"))}))
    command = ("register", f"{lake.namespace}.new", *files, "--create")
    flags = re.search(r"run the same command with ([^;]+);", lake.host.refusal(*command))[1]
    lake.host.run(*command, *flags.split())
    table = lake.catalog.client.load_table(f"{lake.namespace}.new")
    assert readers_that_fail(lake, readers, table, [123]) == set()


@pytest.mark.parametrize(("buckets", "keys"), [(16, [1, 2]), (1, [1, 10**12])])
def test_bounds_that_prove_one_bucket(lake, all_readers, buckets, keys):
    table = lake.create({"c": "long"}, {"c": f"bucket[{buckets}]"})
    lake.register(table, by_pyarrow({"id": [1, 2], "c": keys}))
    for name, reader in all_readers.items():
        found = reader.rows(lake.catalog, table, [Condition("c", "eq", pa.scalar(keys[1]))])
        assert found == [{"id": 2, "c": keys[1]}], name


def test_bounds_that_prove_no_bucket_name_a_statement_that_works(lake, engine, tmp_path):
    table = lake.create({"odd` name": "string"}, {"odd` name": "bucket[4]"})
    rows = {"id": [1, 2, 3], "odd` name": ["a/b", "c", "c"]}
    source = tmp_path / "source.parquet"
    source.write_bytes(by_pyarrow(rows))
    statement = re.search("INSERT INTO .*", lake.refusal(table, source.read_bytes()))[0]
    engine.query(statement.replace("FILE", str(source)).replace("FOLDER", str(tmp_path / "split")))
    lake.register(table, *(path.read_bytes() for path in (tmp_path / "split").iterdir()))
    assert table.scan().to_arrow().sort_by("id").to_pydict() == rows
