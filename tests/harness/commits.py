"""A table to commit to, files for it, and an audit of its storage by PyIceberg."""

import io
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.table.snapshots import Snapshot

from harness import tables
from harness.catalog import Catalog
from harness.storage import bucket_and_key, local_path

COMMIT = ("POST", "/tables/")
LOAD = ("GET", "/tables/")


def parquet(rows: pa.Table) -> bytes:
    sink = io.BytesIO()
    pq.write_table(rows, sink)
    return sink.getvalue()


def normal(location):
    if location.startswith("s3"):
        return "s3://{}/{}".format(*bucket_and_key(location))
    if location.startswith(("abfss:", "wasbs:")):
        return location
    return f"file://{local_path(location)}"


class Target:
    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog = catalog
        self.name = name
        self.staged: set[str] = set()

    def create(self, **properties: str) -> Self:
        self.table = tables.create_orders(self.catalog, self.name, properties=properties)
        return self

    def set(self, properties):
        self.table.refresh().transaction().set_properties(properties).commit_transaction()

    @property
    def folder(self):
        return normal(self.table.location())

    @property
    def inbox(self):
        """Outside the table's folder, except on SeaweedFS, which takes no file there."""
        if self.catalog.kind == "seaweedfs":
            return f"{self.folder}/data/inbox"
        return f"{self.catalog.root}/inbox/{self.name}"

    def stage(self, ids: Iterable[int], name: str | None = None, folder: str | None = None) -> str:
        location = f"{folder or self.inbox}/{name or f'{uuid.uuid4()}.parquet'}"
        self.catalog.storage.write(location, parquet(tables.orders(ids)))
        self.staged.add(location)
        return location

    def local(self, ids: Iterable[int], folder: Path) -> str:
        """The path of a new local file."""
        path = folder / f"{uuid.uuid4()}.parquet"
        path.write_bytes(parquet(tables.orders(ids)))
        return str(path)

    def exists(self, location):
        return location in self.catalog.storage.files(location.rpartition("/")[0])

    def ids(self, ref: str | None = None, **scan: Any) -> list[int]:
        return [row["id"] for row in tables.rows(self.table, ref, **scan)]

    def snapshots(self) -> list[Snapshot]:
        return sorted(self.table.refresh().snapshots(), key=lambda each: each.sequence_number or 0)

    def rival(self, ids, **options):
        self.table.refresh().append(tables.orders(ids), **options)

    def expire(self, *snapshot_ids):
        updates = [{"action": "remove-snapshots", "snapshot-ids": [each]} for each in snapshot_ids]
        self.catalog.commit(self.name, updates).ok()

    def reachable(self):
        manifests, found = {}, set()
        for snapshot in self.snapshots():
            found.add(snapshot.manifest_list)
            manifests |= {each.manifest_path: each for each in snapshot.manifests(self.table.io)}
        for path, manifest in manifests.items():
            entries = manifest.fetch_manifest_entry(self.table.io)
            found |= {path, *(entry.data_file.file_path for entry in entries)}
        return {normal(location) for location in found}

    def orphans(self):
        """Files in the table's folder that no snapshot names. Fails if a named one is missing."""
        files = self.catalog.storage.files
        stored = {*files(self.folder), *files(self.inbox)}
        reachable = self.reachable()
        assert reachable <= stored
        ours = {name for name in stored if name.endswith((".avro", ".parquet"))}
        return ours - reachable - self.staged

    def check(self, ids):
        assert self.ids() == list(ids)
        assert self.orphans() == set()
