"""Proxies that make one of our test catalogs answer like a catalog that cannot be run here.

Each copies the ways in which its original differs from the reference server, and names where they
were read. The test's own PyIceberg client goes round the proxy, so it sees the whole history.
"""

import dataclasses
import itertools
import json
import re
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from harness.catalog import Catalog
from harness.faults import Proxy
from harness.storage import S3Storage
from harness.web import Reply, Request

_TABLE = r"/namespaces/[^/]+/tables/[^/?]+(\?|$)"
_TABLES = r"/namespaces/[^/]+/tables$"


@dataclasses.dataclass
class _Fronted(Catalog):
    """icefence reaches it at `uri`, and the test itself at `real`."""

    real: Any = None
    extra: dict[str, str] = dataclasses.field(default_factory=dict)

    def client_properties(self) -> dict[str, str]:
        return dict(self.real.client_properties())

    def settings(self) -> dict[str, str]:
        return {**super().settings(), **self.extra}

    def load(self, name: str) -> Any:
        return self.real.load(name)

    def commit(self, name: str, updates: list[Any], requirements: list[Any] | None = None) -> Reply:
        reply: Reply = self.real.commit(name, updates, requirements)
        return reply


class Hosted(Proxy):
    """`catalog` is the real one as seen through the proxy. It offers no idempotency keys."""

    overrides: dict[str, str] = {}  # noqa: RUF012
    has_etags = False

    def __init__(self, real: Catalog) -> None:
        super().__init__(real.uri)
        self.real = real
        self.catalog = _Fronted(
            real.kind, self.url, real.root, real.storage, real.child, real.properties, real
        )

    def forward(self, request: Request) -> Reply:
        # A copy, so that `requests` keeps what the client sent.
        headers = type(request.headers)()
        for name, value in request.headers.items():
            unsupported = ("idempotency-key", *(() if self.has_etags else ("if-none-match",)))
            if name.lower() not in unsupported:
                headers[name] = value
        reply = self.answer(dataclasses.replace(request, headers=headers))
        if request.path.endswith("/v1/config") and reply.status == 200:
            config = reply.json()
            config.pop("idempotency-key-lifetime", None)
            config["overrides"] |= self.overrides
            return Reply.of(config)
        if not self.has_etags:
            reply.headers = {k: v for k, v in reply.headers.items() if k.lower() != "etag"}
        return reply

    def answer(self, request: Request) -> Reply:
        return self.ask_real(request)

    def ask_real(self, request: Request, body: Any = None) -> Reply:
        if body is not None:
            request.body = json.dumps(body).encode()
            del request.headers["Content-Length"]
        return super().forward(request)


class Polaris(Hosted):
    """Polaris 1.0 to 1.6, after `filterResponseToSnapshots` in its IcebergCatalogHandler.

    Trimming the snapshots loses the metadata location, and with it the ETag.
    """

    has_etags = True

    def answer(self, request: Request) -> Reply:
        reply = self.ask_real(request)
        if reply.status != 200 or request.query.get("snapshots") != "refs":
            return reply
        result = reply.json()
        del result["metadata-location"]
        return Reply.of(result)


class BigLake(Hosted):
    """BigLake when it vends credentials, after the error in duckdb-iceberg's pull request 1412."""

    def __init__(self, real: Catalog) -> None:
        super().__init__(real)
        self.catalog.extra = {"vended-credentials": "true"}

    def answer(self, request: Request) -> Reply:
        asked = "vended-credentials" in request.headers.get("X-Iceberg-Access-Delegation", "")
        if asked or request.path.endswith("/v1/config"):
            return self.ask_real(request)
        return Reply.error(400, "X-Iceberg-Access-Delegation header must be present")


class Glue(Hosted):
    """AWS Glue, after "AWS Glue REST APIs for Apache Iceberg" and Iceberg's issue 11921.

    It stages no table, and chooses no location. Each namespace here has one, unless `locations` is
    turned off. Of a signature it checks only the service.
    """

    service = "glue"
    locations = True

    def __init__(self, real: Catalog) -> None:
        super().__init__(real)
        self.catalog.extra = {
            "rest.auth.type": "sigv4",
            "rest.signing-name": self.service,
            "rest.signing-region": "us-east-1",
            "rest.access-key-id": "catalog-key",
            "rest.secret-access-key": "catalog-secret-5d1e07",
        }

    def answer(self, request: Request) -> Reply:
        if f"/{self.service}/aws4_request" not in request.headers.get("Authorization", ""):
            return Reply.of({"message": "Missing Authentication Token"}, 403)
        del request.headers["Authorization"]
        if request.matches("POST", _TABLES):
            wanted = request.json()
            if wanted.get("stage-create"):
                return Reply.error(400, "Stage create is not supported", "BadRequestException")
            if self.service == "glue" and "location" not in wanted:
                return Reply.error(400, "Location information cannot be null")
        if request.matches("POST", _TABLE) and b'"assert-create"' in request.body:
            return Reply.error(404, "no such table", "NoSuchTableException")
        reply = self.ask_real(request)
        if self.locations and reply.status == 200 and request.matches("GET", "/namespaces/[^/]+$"):
            namespace = reply.json()
            folder = "/".join((self.real.root, *namespace["namespace"]))
            return Reply.of(namespace | {"properties": {"location": folder}})
        return reply


class S3Tables(Glue):
    """Amazon S3 Tables: no staged create, and a `store` that answers a listing with 405.

    The latter is from Trino's issue 25481.
    """

    service = "s3tables"
    locations = False
    store: Proxy | None = None

    def __init__(self, real: Catalog) -> None:
        super().__init__(real)
        if isinstance(real.storage, S3Storage):
            self.store = Proxy(real.storage.endpoint)
            refusal = Reply(405, b"<Error><Code>MethodNotAllowed</Code></Error>")
            self.store.on("GET", "[?&]list-type=", refusal, times=None)
            self.catalog.extra["s3.endpoint"] = self.store.url

    def close(self) -> None:
        super().close()
        if self.store:
            self.store.close()


class Nessie(Hosted):
    """Nessie 0.108, after its NessieModelIceberg, IcebergMetadataUpdate and IcebergConfigurer.

    It serves the head snapshot alone, without its parent's id or a metadata log. It has no ref but
    main, removes no snapshot, and numbers a new table's fields depth first. With `own_files` the
    metadata files that it names are cut down too, and all are numbered 00000.
    """

    overrides = {"nessie.is-nessie-catalog": "true"}  # noqa: RUF012

    def __init__(self, real: Catalog, own_files: bool = False) -> None:
        super().__init__(real)
        self._own_files = own_files
        self._written: set[str] = set()
        self._writing = threading.Lock()

    def answer(self, request: Request) -> Reply:
        if not request.matches("GET|POST", _TABLE) and not request.matches("POST", _TABLES):
            return self.ask_real(request)
        body = request.json() if request.method == "POST" else None
        if body and request.matches("POST", _TABLES):
            body.setdefault("properties", {})["format-version"] = "2"
        elif body and (refusal := _refuse_as_nessie(body)):
            return refusal
        elif body and {"type": "assert-create"} in body["requirements"]:
            _renumber(body["updates"])
        reply = self.ask_real(request, body)
        if reply.status != 200:
            return reply
        result = reply.json()
        _keep_only_the_head(metadata := result["metadata"])
        if self._own_files and result.get("metadata-location"):
            result["metadata-location"] = self._store(result["metadata-location"], metadata)
        metadata.setdefault("properties", {}).setdefault("gc.enabled", "false")
        return Reply.of(result)

    def _store(self, original: str, metadata: Any) -> str:
        name = uuid.uuid5(uuid.NAMESPACE_URL, original)
        location = re.sub("[^/]+$", f"00000-{name}.metadata.json", original)
        with self._writing:
            if location not in self._written:
                self.real.storage.write(location, json.dumps(metadata).encode())
                self._written.add(location)
        return location


def _refuse_as_nessie(commit: Any) -> Reply | None:
    if any(each.get("ref", "main") != "main" for each in commit["requirements"]):
        return Reply.error(409, "Requirement failed: ref must be 'main'", "CommitFailedException")
    creates = {"type": "assert-create"} in commit["requirements"]
    added = {u["snapshot"]["snapshot-id"] for u in commit["updates"] if "snapshot" in u}
    for update in commit["updates"]:
        action = update["action"]
        if action == "remove-snapshots" or (action == "upgrade-format-version" and not creates):
            return Reply.error(500, f"cannot {action}", "UnsupportedOperationException")
        if action == "set-snapshot-ref" and update["snapshot-id"] not in added:
            return Reply.error(500, "Snapshot ID mismatch", "IllegalStateException")
    return None


def _keep_only_the_head(metadata: Any) -> None:
    head_id = metadata.get("current-snapshot-id")
    heads = [each for each in metadata.get("snapshots", []) if each["snapshot-id"] == head_id]
    for head in heads:
        head.pop("parent-snapshot-id", None)
    metadata["snapshots"] = heads
    metadata["refs"] = {"main": {"snapshot-id": head_id, "type": "branch"}} if heads else {}
    metadata["snapshot-log"] = [{k: h[k] for k in ("snapshot-id", "timestamp-ms")} for h in heads]
    metadata["metadata-log"] = []


def _id_members(of: Any) -> Iterator[tuple[Any, str]]:
    """Each place in a type that holds a field id, depth first."""
    if not isinstance(of, dict):
        return
    for field in of.get("fields", []):
        yield field, "id"
        yield from _id_members(field["type"])
    for part in ("element", "key", "value"):
        if part in of:
            yield of, f"{part}-id"
            yield from _id_members(of[part])


def _renumber(updates: list[Any]) -> None:
    new_ids, counter = {}, itertools.count(1)
    for update in updates:
        for holder, member in _id_members(update.get("schema")):
            new_ids[holder[member]] = new_id = next(counter)
            holder[member] = new_id
        for field in (update.get("spec") or update.get("sort-order") or {}).get("fields", []):
            field["source-id"] = new_ids[field["source-id"]]


PROXIES: dict[str, type[Hosted]] = {
    "polaris": Polaris,
    "nessie": Nessie,
    "biglake": BigLake,
    "glue": Glue,
    "s3tables": S3Tables,
}
