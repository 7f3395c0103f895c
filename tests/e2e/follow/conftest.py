"""Engines are slow to start, so these tests share them and keep apart by database."""

import contextlib
import functools
import re

import pytest

from harness import install
from harness.faults import Proxy
from harness.front import OLD_CHDB, Front, Remote, given_server
from harness.host import Host
from harness.tables import create_orders


@pytest.fixture(scope="package")
def engine_url(tmp_path_factory, peers):
    """Gives the URL of the "listening", "new" or "old" engine, with a catalog's store keys."""

    @functools.cache
    def url_of(age, kind):
        if age == "listening" and given_server():
            return given_server()
        catalog = peers.catalog(kind)
        host = stack.enter_context(Host(tmp_path_factory.mktemp(age), catalog.settings()))
        if age == "listening":
            return host.listening_clickhouse(s3=catalog.storage if catalog.on_s3 else None).url
        old = {"python": install.python_with(OLD_CHDB), "profile": False} if age == "old" else {}
        host.env |= catalog.storage.environment() if old else {}
        engine = host.clickhouse(s3=catalog.storage if catalog.on_s3 else None, **old)
        stack.callback(engine.kill)
        return stack.enter_context(Front(engine, parallel=not old)).url

    with contextlib.ExitStack() as stack:
        yield url_of


class Scene:
    """One job on one host. `wire` is a proxy between its follower and ClickHouse."""

    def __init__(self, host, catalog, namespace, url, wire):
        self.host, self.catalog, self.wire = host, catalog, wire
        self.db, self.name, self.sql = namespace, f"{namespace}.orders", Remote(url)
        self.work = f"{namespace}_work"
        host.configure({"url": wire.url}, "clickhouse.default")

    def create(self, *batches, **options):
        return create_orders(self.catalog, self.name, *batches, **options)

    def job(self, kind, host=None, **keys):
        keys = {key.replace("_", "-"): value for key, value in keys.items()}
        work = {"work-database": self.work} if kind in ("append", "mirror") else {}
        job = {"type": kind, "table": self.name, "target": self.name, "poll-ms": 20, **work}
        (host or self.host).configure({**job, "max-backoff-ms": 100, **keys}, "job.orders")

    def once(self, *options):
        return self.host.run("follow", "--once", *options).stdout

    def refusal(self):
        return self.host.run("follow", "--once", status=1).stderr

    def rows(self, name=None):
        return self.sql.dicts(f"SELECT * FROM {name or self.name} ORDER BY id")

    def ids(self, name=None):
        return self.sql.column(f"SELECT id FROM {name or self.name} ORDER BY id")

    def changes(self):
        """The statements sent so far that are neither queries nor probes."""
        sent = (request.body.decode() for request in self.wire.requests)
        return [sql for sql in sent if not sql.startswith("SELECT") and "_probe " not in sql]

    def on_statement(self, pattern, action, skip=0):
        """Applies a fault to one statement that matches, after `skip` others."""
        matches = []

        def act(request, serve):
            if re.search(pattern, request.body.decode()):
                matches.append(request)
                if len(matches) == skip + 1:
                    return action(request, serve)
            return serve(request)

        self.wire.rules.clear()
        self.wire.on("POST", "", act, times=None)


@pytest.fixture
def scene(request, host, catalog, namespace, engine_url, cleanup):
    age = getattr(request, "param", "listening")
    if age == "old":  # that chDB has no named collections, so its keys are in its environment
        host.configure({"clickhouse.named-collection": None})
    url = engine_url(age, catalog.kind)
    return Scene(host, catalog, namespace, url, cleanup.enter_context(Proxy(url)))


@pytest.fixture
def scene_at(host, catalog, namespace, cleanup):
    """Makes a `Scene` on a server of the test's own."""
    return lambda url: Scene(host, catalog, namespace, url, cleanup.enter_context(Proxy(url)))


@pytest.fixture
def rival(scene, new_host):
    """Another host, with a lock and a mark of its own, that reaches ClickHouse directly."""
    host = new_host(scene.catalog.settings())
    host.configure({"url": scene.sql.url}, "clickhouse.default")
    return host
