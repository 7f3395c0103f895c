import pytest

from e2e.datafile.lake import Lake
from harness.duckdb import DuckDB
from harness.host import Host
from harness.readers import ClickHouseReader, DuckDBReader, JavaReader, PyIcebergReader


@pytest.fixture(scope="package")
def engine(peers, tmp_path_factory):
    """One ClickHouse for all these tests, which use it only to write and read files."""
    with Host(tmp_path_factory.mktemp("engine")) as host:
        yield host.clickhouse(s3=peers.seaweedfs.storage)


@pytest.fixture(scope="package")
def duck(tmp_path_factory):
    with DuckDB(tmp_path_factory.mktemp("duckdb")) as session:
        yield session


@pytest.fixture(scope="package")
def readers(engine, tmp_path_factory):
    with JavaReader(tmp_path_factory.mktemp("java-reader")) as java:
        yield {
            "pyiceberg": PyIcebergReader(),
            "java": java,
            "clickhouse": ClickHouseReader(engine),
        }


@pytest.fixture(scope="package")
def duck_reader(duck):
    """Apart from `readers`, because DuckDB reads no ORC."""
    return DuckDBReader(duck)


@pytest.fixture
def lake(catalog, namespace, host, engine, tmp_path):
    return Lake(catalog, namespace, host, engine, tmp_path)
