"""Plants a commit that never landed, and reads the table with and without icefence."""

import sys
import tempfile
from pathlib import Path

from harness import tables
from harness.clickhouse import ClickHouse, literal
from harness.gateway import Gateway
from harness.host import Host
from harness.peers import start_icefence
from harness.storage import local_path


def show_ids(clickhouse: ClickHouse, source: str) -> list[int]:
    sql = f"SELECT groupArraySorted(100)(id) FROM {source}"
    ids: list[int] = clickhouse.value(sql)
    print(f"\n   {sql}\n   {ids}\n")
    return ids


def demonstrate(folder: Path) -> bool:
    catalog = start_icefence(folder / "catalog")
    with catalog.child, Host(folder / "host", catalog.settings()) as host:
        gateway = Gateway(host)
        # It has the gateway's key, but no storage key, and no profile that would turn eval on.
        clickhouse = host.clickhouse(config=gateway.collection, profile=False)
        version = clickhouse.value("SELECT version()")
        print(f"icefence-catalog is on {catalog.uri}; the engine is ClickHouse {version}.\n")

        catalog.client.create_namespace("shop")
        table = tables.create_orders(catalog, "shop.orders", [1, 2, 3], [4, 5, 6])
        print("1. PyIceberg commits orders 1 to 6.")
        planted = tables.plant_uncommitted(catalog, table, [666])
        print("2. A commit of order 666 never lands, but leaves its metadata file behind:")
        print(f"\n   {planted}\n")

        print("3. ClickHouse alone takes the highest-numbered file, and returns that order:")
        bare = show_ids(clickhouse, f"icebergLocal({literal(f'{local_path(table.location())}/')})")
        print("4. Through icefence's gateway it reads what the catalog has committed:")
        ours = show_ids(clickhouse, "iceberg(icefence, url = iceberg_url('shop.orders'))")

        sql = "SELECT iceberg_head('shop.orders') AS head"
        print(f"5. {sql}\n")
        for key, value in clickhouse.dicts(sql)[0]["head"].items():
            print(f"   {key:18} {value}")
    return 666 in bare and ours == [1, 2, 3, 4, 5, 6]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="icefence-") as temporary:
        if not demonstrate(Path(temporary)):
            sys.exit("The rows above are not the expected ones.")
