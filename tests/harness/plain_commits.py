"""Commits as plain JSON, and a lean client to send them. No data files or manifests are written."""

import json
import random
import re
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from harness.process import Closing
from harness.web import Reply

SCHEMA = {
    "type": "struct",
    "schema-id": 0,
    "fields": [
        {"id": 1, "name": "id", "required": True, "type": "long"},
        {"id": 2, "name": "note", "required": False, "type": "string"},
    ],
}
_TOTALS = ["records", "files-size", "data-files"]
_DELETES = ["delete-files", "position-deletes", "equality-deletes"]


def snapshot(location: str, snapshot_id: int, parent: int | None, sequence: int) -> dict[str, Any]:
    """With a summary of the usual length."""
    summary = {"operation": "append"}
    summary |= {f"added-{name}": "1" for name in _TOTALS}
    summary |= {f"total-{name}": str(sequence) for name in _TOTALS}
    summary |= {f"total-{name}": "0" for name in _DELETES}
    return {
        "snapshot-id": snapshot_id,
        **({} if parent is None else {"parent-snapshot-id": parent}),
        "sequence-number": sequence,
        "timestamp-ms": int(time.time() * 1000),
        "manifest-list": f"{location}/metadata/snap-{snapshot_id}-1-{snapshot_id:036x}.avro",
        "summary": summary,
        "schema-id": 0,
    }


def add(added: Mapping[str, Any]) -> dict[str, Any]:
    return {"action": "add-snapshot", "snapshot": added}


def set_ref(snapshot_id: int, ref: str = "main", kind: str = "branch") -> dict[str, Any]:
    return {"action": "set-snapshot-ref", "ref-name": ref, "type": kind, "snapshot-id": snapshot_id}


def assert_ref(snapshot_id: int | None, ref: str = "main") -> dict[str, Any]:
    return {"type": "assert-ref-snapshot-id", "ref": ref, "snapshot-id": snapshot_id}


@dataclass(frozen=True)
class Head:
    """What a writer must know to append."""

    uuid: str
    location: str
    snapshot_id: int | None
    sequence: int

    @classmethod
    def of(cls, body: bytes) -> Self:
        """Picks it out of a reply, where parsing a long history would cost more than serving it."""

        def member(name: str) -> Any:
            found = re.search(rb'"%s" ?: ?("[^"]*"|-?\d+)' % name.encode(), body)
            return found and json.loads(found[1])

        head = member("current-snapshot-id")
        sequence = member("last-sequence-number")
        return cls(member("table-uuid"), member("location"), None if head == -1 else head, sequence)

    def after(self, snapshot_id: int) -> "Head":
        return Head(self.uuid, self.location, snapshot_id, self.sequence + 1)

    def append(self, *snapshot_ids: int) -> dict[str, Any]:
        """The body of a commit that adds these snapshots to main, one upon another."""
        updates, head = [], self
        for each in snapshot_ids:
            updates.append(add(snapshot(self.location, each, head.snapshot_id, head.sequence + 1)))
            head = head.after(each)
        uuid = {"type": "assert-table-uuid", "uuid": self.uuid}
        requirements = [uuid, assert_ref(self.snapshot_id)]
        return {"requirements": requirements, "updates": [*updates, set_ref(snapshot_ids[-1])]}


def new_id() -> int:
    return random.getrandbits(63)


def lineage(metadata: Mapping[str, Any]) -> list[int]:
    """The snapshots that main descends from, oldest first."""
    parents = {s["snapshot-id"]: s.get("parent-snapshot-id") for s in metadata.get("snapshots", [])}
    line, at = [], metadata.get("current-snapshot-id")
    while at in parents:
        line.append(at)
        at = parents.pop(at)
    return line[::-1]


class Connection(Closing):
    """One kept-alive connection. http.client takes longer per request than a fast server does."""

    def __init__(self, uri: str) -> None:
        url = urlsplit(uri)
        self._host = url.netloc
        self._socket = socket.create_connection((url.hostname, url.port), timeout=120)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")

    def send(
        self, method: str, target: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """Raises an OSError if the reply does not come whole."""
        content = b"" if body is None else json.dumps(body).encode()
        more = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        self._socket.sendall(
            f"{method} {target} HTTP/1.1\r\nHost: {self._host}\r\n{more}"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode()
            + content
        )
        status, received = int(self._line().split()[1]), {}
        while line := self._line():
            name, _, value = line.decode().partition(":")
            received[name.lower()] = value.strip()
        if status in (204, 304):
            return Reply(status, b"", received)
        if "content-length" in received:
            return Reply(status, self._exactly(int(received["content-length"])), received)
        chunks = []
        while size := int(self._line(), 16):
            chunks.append(self._exactly(size))
            self._line()
        self._line()
        return Reply(status, b"".join(chunks), received)

    def _line(self) -> bytes:
        line = self._input.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the server hung up")
        return line.rstrip()

    def _exactly(self, size: int) -> bytes:
        if len(content := self._input.read(size)) < size:
            raise ConnectionError("the server hung up")
        return content

    def close(self) -> None:
        self._input.close()
        self._socket.close()
