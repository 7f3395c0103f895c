"""A catalog that says what a test tells it to, and table metadata to feed it.

Use them for what no real catalog will do. The tables have no rows.
"""

import copy
import gzip
import hashlib
import json
import re
import ssl
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from harness.storage import LocalStorage, Storage
from harness.web import Reply, Request, Server

_EPOCH_MS = 1_700_000_000_000


def _empty_manifest_list() -> bytes:
    """An Avro container with a header and no blocks."""

    def short(text: bytes) -> bytes:
        return bytes([2 * len(text)]) + text

    schema = b'{"type":"record","name":"manifest_file","fields":[]}'
    return b"Obj\x01\x02" + short(b"avro.schema") + short(schema) + b"\0" + bytes(16)


class ScriptedTable:
    """Edit `metadata`, directly or through the methods, then `save` it as the next file."""

    def __init__(self, location: str, storage: Storage | None = None, version: int = 2) -> None:
        self.location = location
        self.storage = storage or LocalStorage()
        self.metadata_location: str | None = None
        self._files = 0
        column = {"id": 1, "name": "id", "required": False, "type": "long"}
        self.metadata: dict[str, Any] = {
            "format-version": version,
            "table-uuid": str(uuid.uuid4()),
            "location": location,
            **({"last-sequence-number": 0} if version > 1 else {}),
            **({"next-row-id": 0} if version > 2 else {}),
            "last-updated-ms": _EPOCH_MS,
            "last-column-id": 1,
            "current-schema-id": 0,
            "schemas": [{"type": "struct", "schema-id": 0, "fields": [column]}],
            "default-spec-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": []}],
            "last-partition-id": 999,
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "properties": {},
            "refs": {},
            "snapshots": [],
            "snapshot-log": [],
            "metadata-log": [],
        }

    def add_snapshot(self, snapshot_id: int, branch: str = "main") -> dict[str, Any]:
        """Adds a snapshot on top of `branch`, with a manifest list, and returns it."""
        refs = self.metadata["refs"]
        snapshot = {
            "snapshot-id": snapshot_id,
            "timestamp-ms": _EPOCH_MS + len(self.metadata["snapshots"]),
            "manifest-list": f"{self.location}/metadata/snap-{snapshot_id}.avro",
            "summary": {"operation": "append", "total-records": "0"},
            "schema-id": self.metadata["current-schema-id"],
        }
        if parent := refs.get(branch, refs.get("main")):
            snapshot["parent-snapshot-id"] = parent["snapshot-id"]
        if self.metadata["format-version"] > 1:
            self.metadata["last-sequence-number"] += 1
            snapshot["sequence-number"] = self.metadata["last-sequence-number"]
        if self.metadata["format-version"] > 2:
            snapshot |= {"first-row-id": 0, "added-rows": 0}
        self.storage.write(snapshot["manifest-list"], _empty_manifest_list())
        self.metadata["snapshots"].append(snapshot)
        self.set_ref(branch, snapshot_id)
        return snapshot

    def set_ref(self, name: str, snapshot_id: int, kind: str = "branch") -> None:
        self.metadata["refs"][name] = {"snapshot-id": snapshot_id, "type": kind}
        if name == "main":
            self.metadata["current-snapshot-id"] = snapshot_id
            entry = {"snapshot-id": snapshot_id, "timestamp-ms": self.metadata["last-updated-ms"]}
            self.metadata["snapshot-log"].append(entry)

    def save(self, location: str | None = None, zipped: bool = False) -> dict[str, Any]:
        """Writes a metadata file that follows the last one, and returns its load result."""
        if self.metadata_location:
            when = self.metadata["last-updated-ms"]
            entry = {"metadata-file": self.metadata_location, "timestamp-ms": when}
            self.metadata["metadata-log"].append(entry)
        self.metadata["last-updated-ms"] += 1
        name = f"{self._files:05}-{uuid.uuid4()}{'.gz' if zipped else ''}.metadata.json"
        self.metadata_location = location or f"{self.location}/metadata/{name}"
        self._files += 1
        text = json.dumps(self.metadata).encode()
        self.storage.write(self.metadata_location, gzip.compress(text) if zipped else text)
        metadata = copy.deepcopy(self.metadata)
        return {"metadata-location": self.metadata_location, "metadata": metadata}

    def append(self, snapshot_id: int, branch: str = "main") -> dict[str, Any]:
        """`add_snapshot`, then `save`."""
        self.add_snapshot(snapshot_id, branch)
        return self.save()

    def fork(self) -> "ScriptedTable":
        """A copy whose history goes its own way from here."""
        twin = copy.copy(self)
        twin.metadata = copy.deepcopy(self.metadata)
        return twin


class ScriptedCatalog(Server):
    """Serves `config`, and the load results in `tables`, keyed by (*namespace, name).

    It answers under `prefix` only, and honours If-None-Match and snapshots=refs.
    """

    def __init__(self, folder: Path, tls: ssl.SSLContext | None = None) -> None:
        self.folder = folder
        self.config: dict[str, Any] = {"defaults": {}, "overrides": {}}
        self.tables: dict[tuple[str, ...], Any] = {}
        self.prefix = ""
        self.separator = "%1F"
        super().__init__(self.serve, tls)

    def settings(self) -> dict[str, str]:
        """A [catalog.NAME] section of icefence.ini that reaches every table here."""
        return {"uri": self.url, "allowed-locations": f"file://{self.folder}/", "sql.tables": "*"}

    def new_table(self, version: int = 2) -> ScriptedTable:
        """A table in a new folder. It is served once one of its states is `publish`ed."""
        return ScriptedTable(f"file://{self.folder}/{uuid.uuid4().hex[:8]}", version=version)

    def publish(self, name: str | tuple[str, ...], load_result: Any) -> None:
        self.tables[tuple(name.split(".")) if isinstance(name, str) else name] = load_result

    def serve(self, request: Request) -> Reply:
        if request.path == "/v1/config":
            return Reply.of(self.config)
        base = re.escape(f"/v1/{self.prefix}".rstrip("/"))
        route = re.fullmatch(f"{base}/namespaces/([^/]+)/tables/([^/]+)", request.path)
        if not route or request.method != "GET":
            return Reply.error(400, f"No route for {request.method} {request.path}")
        name = tuple(unquote(part) for part in [*route[1].split(self.separator), route[2]])
        if name not in self.tables:
            message = f"Table does not exist: {'.'.join(name)}"
            return Reply.error(404, message, "NoSuchTableException")
        return _load(self.tables[name], request)


def _load(result: Any, request: Request) -> Reply:
    metadata = result["metadata"]
    if request.query.get("snapshots") == "refs" and metadata.get("refs"):
        held = {ref["snapshot-id"] for ref in metadata["refs"].values()}
        snapshots = [each for each in metadata["snapshots"] if each["snapshot-id"] in held]
        result = {**result, "metadata": {**metadata, "snapshots": snapshots}}
    # As with real catalogs, new credentials do not change the tag.
    state = json.dumps([result.get("metadata-location"), result["metadata"]])
    etag = {"ETag": f'"{hashlib.sha256(state.encode()).hexdigest()[:16]}"'}
    if request.headers.get("If-None-Match") == etag["ETag"]:
        return Reply(304, headers=etag)
    return Reply.of(result, headers=etag)
