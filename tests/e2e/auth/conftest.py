"""A cloud on loopback, and installations whose only credentials come from it."""

import uuid

import pytest

from harness import install, isolation
from harness.catalog import Catalog
from harness.clouds import Cloud, GuardedAzure, GuardedStore, start_moto
from harness.process import Child, accepts, free_port
from harness.scripted import ScriptedTable
from harness.stores import Azurite


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    child, url = start_moto(tmp_path_factory.mktemp("moto"))
    with child:
        yield url


@pytest.fixture
def cloud(tmp_path, cleanup):
    return cleanup.enter_context(Cloud(tmp_path / "cloud"))


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite") / "store", tokens=True) as started:
        yield started


@pytest.fixture
def scheme(request):
    """That of the cloud to which the test's parameter `source` belongs."""
    has_parameters = hasattr(request.node, "callspec")
    source = request.node.callspec.params.get("source", "") if has_parameters else ""
    return "abfss" if "azure" in source else "gs" if source in ("gce", "federation") else "s3"


@pytest.fixture
def guarded(request, cloud, scheme, cleanup):
    if scheme == "abfss":
        return cleanup.enter_context(GuardedAzure(cloud, request.getfixturevalue("azurite")))
    return cleanup.enter_context(GuardedStore(cloud, request.getfixturevalue("s3")))


@pytest.fixture
def keyless(scripted, reader, s3, guarded):
    """An installation without keys, whose shop.orders is in the guarded store."""
    table = ScriptedTable(f"s3://data/{uuid.uuid4().hex[:8]}", s3)
    scripted.publish("shop.orders", table.append(1))
    access = {"allowed-locations": "s3://data/", "clickhouse.named-collection": "lake"}
    reader.configure({"s3.endpoint": guarded.url, **access})
    return reader


@pytest.fixture
def new_site(scheme, guarded, new_host, tmp_path, cleanup):
    """Makes a catalog server and a host on the guarded store, which both have only `env`.

    The catalog's PyIceberg client has the store's own keys.
    """

    def make(env):
        endpoint = {"s3": "s3.endpoint", "gs": "gcs.service.host", "abfss": "adls.endpoint"}[scheme]
        folder, port, on_azure = f"data/{uuid.uuid4().hex[:8]}", free_port(), scheme == "abfss"
        root = guarded.store.location(folder) if on_azure else f"{scheme}://{folder}"
        env = env | isolation.NO_CLOUD_STORE
        argv = [
            *(install.binary("icefence-catalog"), "--listen", f"127.0.0.1:{port}"),
            *("--warehouse", root, "--db", tmp_path / "catalog.db"),
            *("--storage", f"{endpoint}={guarded.endpoint}"),
        ]
        child = cleanup.enter_context(Child(argv, tmp_path / "catalog.log", env))
        child.wait_for(lambda: accepts(port), "the catalog listens")
        uri = f"http://127.0.0.1:{port}"
        files = {} if on_azure else {"py-io-impl": "harness.clouds.GcsOnS3"}
        host = new_host({"uri": uri, endpoint: guarded.endpoint, "sql.tables": "*"})
        host.env |= env
        catalog = Catalog("icefence", uri, root, guarded.store, child, files)
        catalog.client.create_namespace("shop")
        return catalog, host

    return make
