"""The files of examples/, and the shipped parameterized view, run as they are."""

import subprocess
from collections import Counter

import pytest
from pyiceberg.types import StringType

from harness import tables
from harness.install import ROOT
from harness.web import Reply


@pytest.fixture
def orders(catalog):
    """shop.orders, the table that the examples name."""
    catalog.client.create_namespace_if_not_exists("shop")
    yield tables.create_orders(catalog, "shop.orders", range(5))
    catalog.client.drop_table("shop.orders")


FILES = ("examples/view.sql", "examples/refreshable_view.sql", "xml_config/iceberg_table.sql")
REFRESH = "SYSTEM REFRESH VIEW revenue; SYSTEM WAIT VIEW revenue"


def create_views(clickhouse, ref=None):
    """Creates the views in a new database, and returns a check of what they hold."""
    reference = f"'shop.orders@{ref}'" if ref else "'shop.orders'"
    database = ref or "examples"
    clickhouse.query(f"CREATE DATABASE {database} ENGINE = Atomic; USE {database}")
    for file in FILES:
        clickhouse.query((ROOT / file).read_text().replace("'shop.orders'", reference))

    def check(rows):
        clickhouse.query(f"USE {database}; {REFRESH}")
        by_name = f"SELECT * FROM iceberg_table(name = {reference}) ORDER BY id"
        assert clickhouse.dicts(by_name) == rows
        first_columns = [(row["id"], row["region"], row["total"]) for row in rows]
        assert clickhouse.rows("SELECT * FROM orders ORDER BY id") == first_columns
        assert dict(clickhouse.rows("SELECT * FROM revenue")) == revenue(rows)

    return check


def revenue(rows):
    totals = Counter()
    for row in rows:
        totals[row["region"]] += row["total"]
    return totals


def test_views_follow_the_catalog(catalog, orders, proxy, clickhouse):
    check = create_views(clickhouse)
    check(tables.rows(orders))
    first = tables.head_id(orders)
    orders.append(tables.orders([5, 6]))
    check(tables.rows(orders))
    orders.manage_snapshots().rollback_to_snapshot(first).commit()
    tables.plant_uncommitted(catalog, orders, [666])
    check(tables.rows(orders))

    catalog.client.drop_table("shop.orders")
    orders = tables.create_orders(catalog, "shop.orders")
    check([])
    orders.update_spec().add_identity("region").commit()
    orders.append(tables.orders(range(7, 12)))
    check(tables.rows(orders))
    orders.update_schema().add_column("note", StringType()).commit()
    check(tables.rows(orders))

    proxy.on("GET", "/tables/", Reply.error(403, "locked out"), times=None)
    assert "locked out" in clickhouse.refusal("SELECT * FROM orders")
    assert "locked out" in clickhouse.refusal(REFRESH)
    assert dict(clickhouse.rows("SELECT * FROM revenue")) == revenue(tables.rows(orders))


def test_views_of_a_branch_and_of_a_tag_older_than_the_schema(orders, clickhouse):
    first = tables.head_id(orders)
    orders.manage_snapshots().create_tag(first, "v1").create_branch(first, "audit").commit()
    checks = {ref: create_views(clickhouse, ref) for ref in ("v1", "audit")}
    orders.update_schema().add_column("note", StringType()).commit()
    orders.append(tables.orders([20]))
    orders.append(tables.orders([30]), branch="audit")
    for ref, check in checks.items():
        check(tables.rows(orders, ref))


def test_quickstart():
    argv = [ROOT / "scripts/python", ROOT / "examples/quickstart.py"]
    output = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout
    results = [line.strip() for line in output.splitlines() if line.strip().startswith("[")]
    assert results == ["[1, 2, 3, 4, 5, 6, 666]", "[1, 2, 3, 4, 5, 6]"]
