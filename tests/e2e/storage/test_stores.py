"""A table's whole life on each further store, with PyIceberg as the other writer and reader."""

import pytest

from harness import tables
from harness.gateway import Gateway

pytestmark = pytest.mark.catalogs(
    "icefence-minio", pytest.param("icefence-azure", marks=pytest.mark.slow)
)
NOW = ("--delete", "--grace", "0", "--allow-short-grace", "--no-copies")


def test_the_quickstart(catalog, host, name):
    gateway = Gateway(host)
    clickhouse = host.clickhouse(config=gateway.collection, profile=False)
    table = tables.create_orders(catalog, name, [1, 2, 3], [4, 5, 6])
    planted = tables.plant_uncommitted(catalog, table, [666])
    assert planted in catalog.storage.files(table.location())
    source = f"iceberg(icefence, url = iceberg_url('{name}'))"
    assert clickhouse.value(f"SELECT groupArraySorted(9)(id) FROM {source}") == [1, 2, 3, 4, 5, 6]
    head = clickhouse.dicts(f"SELECT iceberg_head('{name}') AS head")[0]["head"]
    assert int(head["snapshot_id"]) == tables.head_id(table)


@pytest.mark.sanitize
def test_commits_and_upkeep(catalog, host, target, tmp_path):
    host.configure({"gc.neighbours": "namespace"})
    target.rival([1])
    host.run("ingest", target.name, target.local([2], tmp_path))
    target.stage([3], "a b+%20é&=.parquet")
    host.run("register", target.name, f"{target.inbox}/*.parquet")
    target.check([1, 2, 3])

    orphan = f"{target.folder}/data/left over+&.parquet"
    catalog.storage.write(orphan, b"x")
    host.run("expire", target.name, "--older-than", "0")
    assert len(target.snapshots()) == 1
    assert target.orphans() == {orphan}
    for _ in range(2):
        host.run("gc", target.name, *NOW)
    target.check([1, 2, 3])
