"""A cloud on loopback, and installations whose only credentials come from it."""

import uuid

import pytest

from harness import install
from harness.catalog import Catalog
from harness.clouds import Cloud, GuardedStore, start_moto
from harness.process import Child, accepts, free_port
from harness.scripted import ScriptedTable


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    child, url = start_moto(tmp_path_factory.mktemp("moto"))
    with child:
        yield url


@pytest.fixture
def cloud(tmp_path, cleanup):
    return cleanup.enter_context(Cloud(tmp_path / "cloud"))


@pytest.fixture
def guarded(cloud, s3, cleanup):
    return cleanup.enter_context(GuardedStore(cloud, s3))


@pytest.fixture
def keyless(scripted, reader, s3, guarded):
    """An installation without keys, whose shop.orders is in the guarded store."""
    table = ScriptedTable(f"s3://data/{uuid.uuid4().hex[:8]}", s3)
    scripted.publish("shop.orders", table.append(1))
    access = {"allowed-locations": "s3://data/", "clickhouse.named-collection": "lake"}
    reader.configure({"s3.endpoint": guarded.url, **access})
    return reader


@pytest.fixture
def new_site(s3, guarded, new_host, tmp_path, cleanup):
    """Makes a catalog server and a host on the guarded store, which both have only `env`.

    The catalog's PyIceberg client goes round the guard.
    """

    def make(env, scheme="s3"):
        endpoint = {"s3": "s3.endpoint", "gs": "gcs.service.host"}[scheme]
        root, port = f"{scheme}://data/{uuid.uuid4().hex[:8]}", free_port()
        argv = [
            *(install.binary("icefence-catalog"), "--listen", f"127.0.0.1:{port}"),
            *("--warehouse", root, "--db", tmp_path / "catalog.db"),
            *("--storage", f"{endpoint}={guarded.url}"),
        ]
        child = cleanup.enter_context(Child(argv, tmp_path / "catalog.log", env))
        child.wait_for(lambda: accepts(port), "the catalog listens")
        uri, files = f"http://127.0.0.1:{port}", {"py-io-impl": "harness.clouds.GcsOnS3"}
        host = new_host({"uri": uri, endpoint: guarded.url, "sql.tables": "*"})
        host.env |= env
        catalog = Catalog("icefence", uri, root, s3, child, files)
        catalog.client.create_namespace("shop")
        return catalog, host

    return make
