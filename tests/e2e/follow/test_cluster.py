"""The cluster functions, on two nodes."""

import pytest

from harness.listening import CLUSTER
from harness.tables import create_orders, head_id, plant_uncommitted, rows

pytestmark = pytest.mark.catalogs("icefence-s3")


@pytest.mark.parametrize("plan", ["pinned", "files"])
def test_two_nodes_share_a_read_of_the_verified_snapshot(catalog, namespace, host, plan):
    name = f"{namespace}.orders"
    table = create_orders(catalog, name, *([n] for n in range(8)))
    committed, first = rows(table), table.snapshots()[0].snapshot_id
    plant_uncommitted(catalog, table, [99])
    host.configure({"clickhouse.cluster": CLUSTER, "plan": plan})
    nodes = host.clickhouse_cluster(s3=catalog.storage)

    def read(source):
        return nodes[0].dicts(f"SELECT * FROM eval({source}) ORDER BY id")

    assert read(f"iceberg_safe_attach('{name}')") == committed
    events = dict(nodes[1].rows("SELECT event, value FROM system.events"))
    assert events["Query"] > events["InitialQuery"]  # the first node sent it work
    assert read(f"iceberg_safe_attach('{name}@{first}')") == committed[:1]
    assert read(f"iceberg_safe_attach('{name}@{head_id(table)}')") == committed
    assert read(f"iceberg_scan('{name}', 'id >= 6')") == committed[6:]
    changes = read(f"iceberg_changes('{name}', {first})")
    assert [row["id"] for row in changes] == [*range(1, 8)]

    host.configure({"url": nodes[0].url}, "clickhouse.default")
    for kind in ("attach", "append"):
        host.configure({"type": kind, "table": name, "target": f"shop.{kind}"}, f"job.{kind}")
    host.run("follow", "--once")
    for kind in ("attach", "append"):
        assert nodes[0].dicts(f"SELECT * FROM shop.{kind} ORDER BY id") == committed
