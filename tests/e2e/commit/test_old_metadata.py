"""A table that we create loses its old metadata files, and no reader or proof goes wrong."""

import pytest

from harness import faults
from harness.commits import COMMIT, Target

pytestmark = pytest.mark.catalogs("icefence")


def test_readers_and_recovery_outlive_deleted_metadata_files(
    catalog, namespace, host, new_host, proxy, clickhouse
):
    target, other = Target(catalog, f"{namespace}.orders"), new_host(catalog.settings())
    host.configure({"plan": "pinned"})
    host.run("register", target.name, target.stage([0]), "--create")
    target.table = catalog.client.load_table(target.name)
    target.set({"write.metadata.previous-versions-max": "1"})
    saved = clickhouse.value(f"SELECT iceberg_safe_attach('{target.name}')")
    assert "iceberg_metadata_file_path" in saved

    proxy.on(*COMMIT, held := faults.Hold(then=faults.silence))
    killed = host.spawn("register", target.name, target.stage([1]))
    held.deliver().ok()
    killed.kill()
    for row in (2, 3, 4):
        other.run("register", target.name, target.stage([row]))

    files = catalog.storage.files(target.folder)
    assert sum(name.endswith(".metadata.json") for name in files) == 2
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    assert clickhouse.value(f"SELECT count() FROM eval(iceberg_safe_attach('{target.name}'))") == 5
    assert ".metadata.json" in clickhouse.error(saved)
