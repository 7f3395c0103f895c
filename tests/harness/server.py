"""icefence-catalog through raw requests, for the tests of the server itself."""

import json
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from harness.catalog import Catalog
from harness.plain_commits import SCHEMA, Head, add, new_id, snapshot
from harness.web import Reply, fetch


def refusal(reply: Reply, status: int, kind: str | None = None) -> str:
    """The message of an error, which must have this status and the protocol's form."""
    assert reply.status == status, reply.body[:1000]
    error = reply.json()["error"]
    assert error["code"] == status
    assert error["type"] == (kind or error["type"])
    return error["message"]


class Api:
    """`headers` go with every request."""

    def __init__(self, catalog: Catalog, headers: Mapping[str, str] | None = None) -> None:
        self.catalog = catalog
        self.headers = dict(headers or {})

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        """`path` follows /v1/. In the name of a header, _ stands for -."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return fetch(method, f"{self.catalog.uri}/v1/{path}", body, self.headers | named)

    def new_namespace(self) -> str:
        name = f"n{uuid.uuid4().hex[:10]}"
        self.send("POST", "namespaces", {"namespace": [name]}).ok()
        return name

    def create(self, namespace: str, name: str = "t", **members: Any) -> Reply:
        body = {"name": name, "schema": SCHEMA, **members}
        return self.send("POST", f"namespaces/{namespace}/tables", body)

    def new_table(self, namespace: str | None = None, name: str = "t", **members: Any) -> "Table":
        namespace = namespace or self.new_namespace()
        self.create(namespace, name, **members).ok()
        return Table(self, namespace, name)

    def log(self) -> list[Any]:
        return [json.loads(line) for line in self.catalog.child.output().splitlines()]


class Table:
    def __init__(self, api: Api, namespace: str, name: str) -> None:
        self.api = api
        self.namespace = namespace
        self.identifier = {"namespace": [namespace], "name": name}
        self.path = f"namespaces/{namespace}/tables/{quote(name, safe='')}"

    def load(self) -> Reply:
        return self.api.send("GET", self.path)

    @property
    def metadata(self) -> Any:
        return self.load().ok().json()["metadata"]

    @property
    def file(self) -> str:
        return self.load().ok().json()["metadata-location"]

    @property
    def head(self) -> Head:
        return Head.of(self.load().ok().body)

    def files(self) -> list[str]:
        return self.api.catalog.storage.files(self.head.location)

    def post(self, body: Any, **headers: str) -> Reply:
        return self.api.send("POST", self.path, body, **headers)

    def commit(self, *changes: Mapping[str, Any], **headers: str) -> Reply:
        """Sorts `changes` into updates and requirements."""
        updates = [change for change in changes if "action" in change]
        requirements = [change for change in changes if "action" not in change]
        return self.post({"requirements": requirements, "updates": updates}, **headers)

    def refuses(self, status: int, *changes: Mapping[str, Any], **headers: str) -> str:
        """The message for a commit that must fail and leave no trace."""
        before = self.load().body, self.files()
        message = refusal(self.commit(*changes, **headers), status)
        assert (self.load().body, self.files()) == before
        return message

    def adding(self, snapshot_id: int, parent: int | None, sequence: int, **more: Any) -> Any:
        """An add-snapshot update. In the name of a member, _ stands for -."""
        members = {name.replace("_", "-"): value for name, value in more.items()}
        return add(snapshot(self.head.location, snapshot_id, parent, sequence) | members)

    def append(self, snapshot_id: int | None = None) -> int:
        snapshot_id = snapshot_id or new_id()
        self.post(self.head.append(snapshot_id)).ok()
        return snapshot_id
