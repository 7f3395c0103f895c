import itertools

import pytest

from harness.peers import start_icefence
from harness.postgres import Postgres
from harness.server import Api


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def api(tmp_path_factory, sanitizer_reports):
    """A server on SQLite and a folder, shared by all tests."""
    catalog = start_icefence(tmp_path_factory.mktemp("server"))
    with catalog.child:
        yield Api(catalog)


@pytest.fixture
def table(api):
    return api.new_table()


@pytest.fixture
def new_server(tmp_path, cleanup):
    """Starts a server with these flags. A test's servers have logs of their own, and one folder."""
    folders = (tmp_path / f"server-{n}" for n in itertools.count())

    def start(*flags, s3=None):
        shared = () if s3 else ("--warehouse", tmp_path / "warehouse")
        catalog = start_icefence(next(folders), s3, *shared, *flags)
        catalog.root = catalog.root if s3 else f"file://{tmp_path}/warehouse"
        cleanup.enter_context(catalog.child)
        return Api(catalog)

    return start


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The flags for an empty database of each kind."""
    if request.param == "sqlite":
        return "--db", tmp_path / "catalog.db"
    return "--db", request.getfixturevalue("postgres").new_database()
