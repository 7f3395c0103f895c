"""The marker `quick`, for the tests that quick.txt lists, and fixtures that folders share."""

import base64
import contextlib
import random
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import tables
from harness.commits import Target
from harness.host import Host
from harness.scripted import ScriptedTable

HERE = Path(__file__).parent


def _listed():
    """Each line's pattern, and the catalogs that it takes."""
    for line in (HERE / "quick.txt").read_text().splitlines():
        if words := line.partition("#")[0].split():
            yield words[0], {None, "icefence", *words[1:]}


# Before pytest's own hook, which selects by marker.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    listed, unused = list(_listed()), {pattern for pattern, _ in _listed()}
    for item in items:
        file = str(item.path.relative_to(HERE))
        catalog = item.callspec.params.get("catalog") if hasattr(item, "callspec") else None
        for pattern, catalogs in listed:
            named = fnmatchcase(file, pattern) or fnmatchcase(f"{file}::{item.name}", pattern)
            if named and catalog in catalogs:
                item.add_marker("quick")
                unused.discard(pattern)
    if unused and config.args_source == pytest.Config.ArgsSource.TESTPATHS:
        raise pytest.UsageError(f"{HERE}/quick.txt: no test matches {', '.join(sorted(unused))}")


@pytest.fixture(scope="module")
def engines():
    with contextlib.ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def engine(engines, catalog, peers, tmp_path_factory):
    """An engine with read-only keys, shared by a module's tests, so its workers are warm.

    It plans as by default, except on SeaweedFS, where it always takes the pinned reader.
    """
    stack, started = engines
    if catalog.kind not in started:
        settings = {**catalog.settings(), "plan": "pinned" if catalog.kind == "seaweedfs" else None}
        host = stack.enter_context(Host(tmp_path_factory.mktemp("engine"), settings))
        keys = peers.seaweedfs.reader if catalog.on_s3 else None
        started[catalog.kind] = host.clickhouse(s3=keys)
    return started[catalog.kind]


@pytest.fixture
def name(namespace):
    return f"{namespace}.orders"


@pytest.fixture
def reader(new_host, scripted):
    """An icefence installation for the scripted catalog, whose tables have no files to list."""
    return new_host({**scripted.settings(), "plan": "pinned"})


@pytest.fixture
def table(scripted):
    """shop.orders in the scripted catalog, with snapshot 1 as its head."""
    table = scripted.new_table()
    scripted.publish("shop.orders", table.append(1))
    return table


@pytest.fixture
def store(new_proxy, s3):
    """A proxy before the S3 store."""
    return new_proxy(s3.endpoint)


@pytest.fixture
def s3_table(scripted, reader, s3, store, tmp_path):
    """Like `table`, but on S3, which `reader` reaches through `store`."""
    table = ScriptedTable(f"s3://data/{scripted.port}-{tmp_path.name}", s3)
    scripted.publish("shop.orders", table.append(1))
    access = {"allowed-locations": "s3://data/", "clickhouse.named-collection": "lake"}
    reader.configure({**s3.properties(), "s3.endpoint": store.url, **access})
    return table


@pytest.fixture
def target(catalog, namespace, host):
    """An empty orders table, with waits short enough for tests."""
    host.configure({"commit.retry.max-wait-ms": 50})
    return Target(catalog, f"{namespace}.orders").create()


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A file of three parts, with the row 1."""
    text = base64.b64encode(random.Random(0).randbytes(25 << 20)).decode()
    path = tmp_path_factory.mktemp("large") / "large.parquet"
    rows = pa.table({"id": [1], "region": [text], "total": [0]}, tables.ORDERS)
    pq.write_table(rows, path, compression="none", use_dictionary=False, write_statistics=False)
    return path
