"""Gives a real table a long history in seconds, where committing it would take hours."""

import json
import random
import time
import uuid
from typing import Any

from pyiceberg.table import Table

from harness.catalog import Catalog
from harness.web import fetch

_METADATA_LOG_LENGTH = 100
_ADDED_NOTHING = {"added-data-files": "0", "added-records": "0", "added-files-size": "0"}


def grow_history(catalog: Catalog, name: str, snapshots: int) -> Table:
    """Extends `main` of a format v2 table that has rows, until the table has `snapshots`.

    The new snapshots are appends of nothing and share the head's manifest list, so the rows stay
    the same. Summaries and both logs are as long as those of a table with that many commits,
    except on SeaweedFS, whose logs stay short.
    """
    loaded = catalog.load(name)
    added = _empty_appends(loaded["metadata"], snapshots)
    if added and catalog.kind == "seaweedfs":  # it has no register route
        _commit(catalog, name, added)
    elif added:
        _register(catalog, name, loaded, added)
    table: Table = catalog.client.load_table(name)
    return table


def _empty_appends(metadata: Any, total: int) -> list[Any]:
    head_id = metadata["current-snapshot-id"]
    parent = next(each for each in metadata["snapshots"] if each["snapshot-id"] == head_id)
    summary = {key: value for key, value in parent["summary"].items() if key.startswith("total-")}
    summary |= {"operation": "append", **_ADDED_NOTHING}
    now = int(time.time() * 1000)
    added = []
    for step in range(1, total - len(metadata["snapshots"]) + 1):
        parent = {
            **parent,
            "snapshot-id": random.getrandbits(63),
            "parent-snapshot-id": parent["snapshot-id"],
            "sequence-number": metadata["last-sequence-number"] + step,
            "timestamp-ms": now,
            "summary": summary,
        }
        added.append(parent)
    return added


def _commit(catalog: Catalog, name: str, added: list[Any]) -> None:
    updates = []
    for snapshot in added:
        ref = {"ref-name": "main", "type": "branch", "snapshot-id": snapshot["snapshot-id"]}
        updates.append({"action": "add-snapshot", "snapshot": snapshot})
        updates.append({"action": "set-snapshot-ref", **ref})
    catalog.commit(name, updates).ok()


def _register(catalog: Catalog, name: str, loaded: Any, added: list[Any]) -> None:
    """Writes the metadata itself, since one commit would log only its last snapshot."""
    metadata, head = loaded["metadata"], added[-1]
    now = head["timestamp-ms"]
    metadata["snapshots"] += added
    metadata["snapshot-log"] += [
        {"snapshot-id": each["snapshot-id"], "timestamp-ms": now} for each in added
    ]
    metadata["refs"]["main"]["snapshot-id"] = metadata["current-snapshot-id"] = head["snapshot-id"]
    metadata["last-sequence-number"] = head["sequence-number"]
    metadata["last-updated-ms"] = now

    folder = loaded["metadata-location"].rpartition("/")[0]
    *older, newest = (
        f"{folder}/{each['sequence-number']:05}-{uuid.uuid4()}.metadata.json"
        for each in added[-_METADATA_LOG_LENGTH:]
    )
    log = metadata.get("metadata-log", []) + [
        {"metadata-file": file, "timestamp-ms": now}
        for file in [loaded["metadata-location"], *older]
    ]
    metadata["metadata-log"] = log[-_METADATA_LOG_LENGTH:]
    catalog.storage.write(newest, json.dumps(metadata, separators=(",", ":")).encode())

    table_url = catalog.uri + catalog.table_path(name)
    fetch("DELETE", table_url).ok()
    request = {"name": name.rpartition(".")[2], "metadata-location": newest}
    fetch("POST", table_url.rpartition("/tables/")[0] + "/register", request).ok()
