"""Small PyIceberg tables, and their rows in a form that compares with ClickHouse's."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyiceberg.table import Table

from harness.catalog import Catalog

ORDERS = pa.schema([("id", pa.int64()), ("region", pa.string()), ("total", pa.int32())])


def orders(ids: Iterable[int]) -> pa.Table:
    rows = [{"id": n, "region": ("eu", "us", "asia")[n % 3], "total": 10 * n} for n in ids]
    return pa.Table.from_pylist(rows, ORDERS)


def create_orders(catalog: Catalog, name: str, *batches: Iterable[int], **options: Any) -> Table:
    """A table with one append per batch of ids. `options` go to PyIceberg's create_table."""
    table = catalog.client.create_table(name, ORDERS, **options)
    for ids in batches:
        table.append(orders(ids))
    return table


def head_id(table: Table) -> int:
    """The current snapshot's id, as of the object's last commit or refresh."""
    snapshot = table.current_snapshot()
    assert snapshot
    return snapshot.snapshot_id


def rows(table: Table, ref: str | None = None, **scan: Any) -> list[dict[str, Any]]:
    """What PyIceberg reads after a refresh, ordered by the first column."""
    reader = table.refresh().scan(**scan)
    found = (reader.use_ref(ref) if ref else reader).to_arrow()
    return list(found.sort_by(found.column_names[0]).to_pylist())


def plant_uncommitted(catalog: Catalog, table: Table, ids: Iterable[int]) -> str:
    """Leaves the files of an append that never landed. Returns its metadata file's location.

    That file is numbered after the catalog's, as a writer that lost a race or died would leave it.
    """
    transaction = table.transaction()
    transaction.append(orders(ids))
    folder, _, name = table.metadata_location.rpartition("/")
    following = re.sub(r"\d+", lambda n: str(int(n[0]) + 1).zfill(len(n[0])), name, count=1)
    location = f"{folder}/{following}"
    catalog.storage.write(location, transaction.table_metadata.model_dump_json().encode())
    return location
