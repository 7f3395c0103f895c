"""DuckDB in this process, with its Iceberg extension.

The extensions come from Python packages, so DuckDB downloads nothing. It still checks their
signatures when it loads them.
"""

from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from harness.catalog import Catalog
from harness.process import Closing
from harness.storage import S3Storage


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class DuckDB(Closing):
    def __init__(self, folder: Path) -> None:
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "extension_directory": str(folder / "extensions"),
                "secret_directory": str(folder / "secrets"),
                "temp_directory": str(folder / "spill"),
                "threads": 1,
            }
        )
        for name in ("httpfs", "avro", "iceberg"):
            package = resources.files(f"duckdb_extension_{name}")
            path = package / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
            self.sql(f"LOAD {literal(str(path))}")
        self.sql("SET TimeZone = 'UTC'; SET arrow_lossless_conversion = true")

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement).fetchall()

    def arrow(self, statement: str) -> pa.Table:
        return self._connection.execute(statement).to_arrow_table()

    def put(self, name: str, rows: pa.Table) -> None:
        """Makes `rows` readable as the view `name`."""
        self._connection.register(name, rows)

    def use_storage(self, catalog: Catalog) -> None:
        store = catalog.storage
        if isinstance(store, S3Storage):
            self.sql(
                f"CREATE OR REPLACE SECRET store (TYPE s3, KEY_ID {literal(store.access_key)},"
                f" SECRET {literal(store.secret_key)}, REGION {literal(store.region)},"
                f" ENDPOINT {literal(store.endpoint.removeprefix('http://'))},"
                " URL_STYLE 'path', USE_SSL false)"
            )

    def attach(self, catalog: Catalog) -> None:
        """Makes `catalog` the database `lake`."""
        self.use_storage(catalog)
        self.sql(
            f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT {literal(catalog.uri)},"
            " AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"
        )

    def close(self) -> None:
        self._connection.close()
