"""A bad file refuses its whole batch, by name and cause, and nothing is touched."""

import base64
import datetime as dt

import pyarrow as pa
import pytest
from pyarrow.parquet import encryption

from e2e.datafile.lake import by_pyarrow, field

pytestmark = [pytest.mark.catalogs("java"), pytest.mark.sanitize]

GOOD = by_pyarrow({"id": [1, 2]})


class KeysInTheClear(encryption.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return base64.b64encode(key_bytes)


def encrypted(**options):
    factory = encryption.CryptoFactory(lambda _: KeysInTheClear())
    settings = encryption.EncryptionConfiguration("footer", column_keys={"k": ["id"]}, **options)
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    return by_pyarrow({"id": [1]}, encryption_properties=properties)


def test_damaged_encrypted_and_foreign_files(lake):
    table = lake.create({})
    large = by_pyarrow({"id": range(5000)})
    large_orc = by_pyarrow({"id": [n**3 for n in range(5000)]}, "orc")
    for content, cause in [
        (b"", "the file is empty"),
        (b"id,total\n1,2\n", "in another format"),
        (large[:-1], "truncated"),
        (large[: len(large) // 2], "truncated"),
        (large[:1000] + large[-1000:], "truncated"),
        (large[:-308] + b"\xff" * 300 + large[-8:], "the footer is damaged"),
        (large_orc[:-1], "truncated"),
        (large_orc[:1000] + large_orc[-1000:], "truncated"),
        (encrypted(), "encrypted"),
        (encrypted(plaintext_footer=True), "encrypted"),
    ]:
        assert cause in lake.refusal(table, GOOD, content)


def test_a_pattern_that_matches_nothing(lake):
    table = lake.create({})
    good, pattern = lake.store(table.location(), GOOD), f"{table.location()}/none/*.parquet"
    assert "none/*.parquet" in lake.host.refusal("register", ".".join(table.name()), good, pattern)
    assert table.refresh().current_snapshot() is None


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_columns_that_do_not_fit(lake, file_format):
    table = lake.create({"n": "int", "price": "decimal(9, 2)", "day": "date"})
    for column, cause in [
        (
            "1::Int64 AS n",
            "but int in the table; write it as the table's type (in ClickHouse, x::Int32)",
        ),
        ("'1' AS n", "column 'n': it is string in the file"),
        ("[1] AS n", "column 'n': it is list in the file"),
        ("1::Decimal(9, 3) AS price", "x::Decimal(9, 2)"),
        ("now() AS day", "x::Date32"),
        ("1 AS prices", "did you mean 'price'?"),
    ]:
        content = lake.by_clickhouse(f"SELECT 1::Int64 AS id, {column}", file_format)
        assert cause in lake.refusal(table, GOOD, content)


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_nulls_in_required_columns(lake, file_format):
    point = {"type": "struct", "fields": [field(10, "x", "long", True)]}
    numbers = {"type": "list", "element-id": 11, "element": "long", "element-required": True}
    table = lake.create({"point": point, "numbers": numbers}, required={"id"})
    good = {"id": [1, 2, 3], "point": [{"x": 1}, None, None], "numbers": [[1], [], None]}
    for change, cause in [
        ({"id": [1, None, None]}, "column 'id': the table requires it, but it has 2 nulls"),
        (
            {"point": [{"x": 1}, {"x": None}, None]},
            "'point.x': the table requires it, but it has 1",
        ),
        ({"numbers": [[1, None], [], None]}, "'numbers.element': the table requires it"),
    ]:
        assert cause in lake.refusal(table, GOOD, by_pyarrow(good | change, file_format))
    assert "the file lacks it" in lake.refusal(table, by_pyarrow({"numbers": [[1]]}, file_format))
    nullable = lake.by_clickhouse("SELECT NULL::Nullable(Int64) AS id", file_format)
    assert "it has 1 null" in lake.refusal(table, nullable)

    lake.register(table, by_pyarrow(good, file_format))
    assert table.scan().to_arrow().to_pydict() == good


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_files_that_span_partitions(lake, file_format):
    table = lake.create({"at": "timestamp", "key": "long"}, {"at": "day", "key": "bucket[4]"})
    midnight = dt.datetime(2024, 3, 1)
    for column, cause in [
        ({"at": [midnight - dt.timedelta(microseconds=1), midnight]}, "(day): the file spans"),
        ({"at": [midnight, None]}, "has both nulls and values"),
        ({"key": [1, 1000]}, "(bucket[4]): the footer cannot prove"),
    ]:
        assert cause in lake.refusal(table, GOOD, by_pyarrow({"id": [1, 2], **column}, file_format))


def test_arrow_types_that_pyiceberg_refuses(lake):
    table = lake.create({"c": "timestamptz"})
    rows = {"id": [1], "c": pa.array([0], pa.timestamp("us", "Europe/Paris"))}
    assert "column 'c' is marked as a timestamp in a zone" in lake.refusal(table, by_pyarrow(rows))
    lake.register(table, by_pyarrow(rows, store_schema=False))
    assert table.scan().to_arrow().num_rows == 1
