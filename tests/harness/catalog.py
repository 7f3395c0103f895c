"""A running REST catalog, as its clients see it."""

import functools
import uuid
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from pyiceberg.catalog.rest import RestCatalog

from harness.process import Child
from harness.storage import S3Storage, Storage
from harness.web import Reply, fetch


@dataclass
class Catalog:
    """`root` is the location that holds all its tables; `child` is its process."""

    kind: str
    uri: str
    root: str
    storage: Storage
    child: Child
    properties: dict[str, str] = field(default_factory=dict)

    @property
    def on_s3(self) -> bool:
        return isinstance(self.storage, S3Storage)

    @functools.cached_property
    def client(self) -> RestCatalog:
        """A PyIceberg client, shared by all users of this object."""
        return self.new_client()

    def new_client(self, **overrides: str) -> RestCatalog:
        return RestCatalog(self.kind, **{**self.client_properties(), **overrides})

    def client_properties(self) -> dict[str, str]:
        region = {"s3.region": self.storage.region} if isinstance(self.storage, S3Storage) else {}
        return {"uri": self.uri, **self.properties, **self.storage.properties(), **region}

    def settings(self) -> dict[str, str]:
        """A [catalog.NAME] section of icefence.ini that reaches every table here."""
        return {
            "uri": self.uri,
            **self.properties,
            **self.storage.properties(),
            **({"clickhouse.named-collection": "lake"} if self.on_s3 else {}),
            "allowed-locations": f"{self.root}/",
            "sql.tables": "*",
        }

    def new_namespace(self) -> str:
        name = f"n{uuid.uuid4().hex[:10]}"
        self.client.create_namespace(name)
        return name

    def table_path(self, name: str) -> str:
        """The URL path of the table `namespace.table`."""
        *levels, table = (quote(part, safe="") for part in name.split("."))
        prefix = self.client.properties.get("prefix")
        base = f"/v1/{prefix}" if prefix else "/v1"
        return f"{base}/namespaces/{'%1F'.join(levels)}/tables/{table}"

    def load(self, name: str) -> Any:
        """The catalog's load result, as JSON."""
        return fetch("GET", self.uri + self.table_path(name)).ok().json()

    def commit(self, name: str, updates: list[Any], requirements: list[Any] | None = None) -> Reply:
        """Sends a commit as it is given, for what PyIceberg will not write."""
        body = {"requirements": requirements or [], "updates": updates}
        return fetch("POST", self.uri + self.table_path(name), body)
