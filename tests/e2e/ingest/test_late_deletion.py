"""A DELETE that got no answer may still take effect, so its file must not enter the table."""

import os
import time

import pytest

from harness import faults
from harness.commits import COMMIT, Target
from harness.web import Reply


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence-s3")
def test_a_file_under_an_unanswered_deletion_is_not_registered(
    catalog, namespace, host, proxy, new_proxy
):
    target = Target(catalog, f"{namespace}.orders").create()
    store = new_proxy(catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    file = target.stage([1])
    proxy.on(*COMMIT, Reply.error(403))
    store.on("DELETE", r"\.parquet", faults.reset, times=None)
    assert "are kept" in host.refusal("register", target.name, file, "--own")

    assert f"may still delete {file}" in host.refusal("register", target.name, file)
    host.run("register", target.name, target.stage([2]))
    assert target.ids() == [2]

    (listed,) = (host.state_dir / "doomed").iterdir()
    os.utime(listed, (time.time() - 16 * 60,) * 2)
    host.run("register", target.name, file)
    assert target.ids() == [1, 2]
    assert not listed.exists()
