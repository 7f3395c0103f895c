"""Fixtures for the end-to-end tests.

`catalog` is by default each of seaweedfs, java and icefence. The last two keep tables in a folder,
or on S3 with the suffix -s3; ours also takes -minio and -azure. On `proxy` and `scripted`, `.on()`
injects a fault and `.seen()` lists requests. A sanitizer's report from any process fails the test.
"""

import contextlib
import itertools
import os

import pytest

from harness import hosted
from harness.behind import Behind
from harness.faults import Proxy
from harness.host import Host
from harness.install import Missing
from harness.peers import CATALOGS, Peers
from harness.sanitizers import Reports
from harness.scripted import ScriptedCatalog


def pytest_addoption(parser):
    parser.addoption(
        "--behind",
        choices=sorted(hosted.PROXIES),
        help="run the tests that use our own catalog behind a proxy that acts like this one",
    )


def pytest_configure(config):
    if name := config.getoption("behind"):
        config.pluginmanager.register(Behind(name))


def pytest_generate_tests(metafunc):
    if "catalog" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("catalogs")
        metafunc.parametrize("catalog", marker.args if marker else CATALOGS, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """Turns a missing peer into a skip, except in CI."""
    try:
        return (yield)
    except Missing as missing:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(missing))


pytest_runtest_call = pytest_runtest_setup


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory):
    reports = Reports(tmp_path_factory.mktemp("sanitizers"))
    yield reports
    _fail_on_reports(reports)


@pytest.fixture(autouse=True)
def _no_sanitizer_report(sanitizer_reports):
    yield
    _fail_on_reports(sanitizer_reports)


def _fail_on_reports(reports):
    if text := reports.take():
        pytest.fail(text, pytrace=False)


@pytest.fixture
def cleanup():
    """An ExitStack that closes after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def peers(request, tmp_path_factory, sanitizer_reports):
    with Peers(tmp_path_factory.mktemp("peers"), behind=request.config.option.behind) as peers:
        yield peers


@pytest.fixture
def s3(peers):
    """An S3 store with the buckets `data` and `other`, shared by all tests."""
    return peers.seaweedfs.storage


@pytest.fixture
def catalog(request, peers):
    """Each real catalog in turn, or those of the `catalogs` marker. All tests share them."""
    return peers.catalog(request.param)


@pytest.fixture
def namespace(catalog):
    """A new, empty namespace in `catalog`."""
    return catalog.new_namespace()


@pytest.fixture
def new_host(tmp_path, cleanup):
    """Makes a `Host` from the settings of its default catalog."""
    folders = (tmp_path / f"host-{n}" for n in itertools.count())
    return lambda settings=None: cleanup.enter_context(Host(next(folders), settings))


@pytest.fixture
def host(new_host, catalog):
    """An icefence installation for `catalog`, with an empty state folder."""
    return new_host(catalog.settings())


@pytest.fixture
def clickhouse(host, catalog):
    """A new engine on `host`, with our XML drop and the keys of the catalog's store."""
    return host.clickhouse(s3=catalog.storage if catalog.on_s3 else None)


@pytest.fixture
def listening_clickhouse(host, catalog):
    """The same, but one that serves HTTP at its `url`."""
    return host.listening_clickhouse(s3=catalog.storage if catalog.on_s3 else None)


@pytest.fixture
def new_proxy(cleanup):
    """Makes a `Proxy` before a URL."""
    return lambda upstream: cleanup.enter_context(Proxy(upstream))


@pytest.fixture
def proxy(new_proxy, catalog, host):
    """A `Proxy` through which `host` reaches `catalog`."""
    proxy = new_proxy(catalog.uri)
    host.configure({"uri": proxy.url})
    return proxy


@pytest.fixture
def scripted(tmp_path, cleanup):
    return cleanup.enter_context(ScriptedCatalog(tmp_path / "warehouse"))
