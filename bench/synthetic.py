"""Builds real tables of many small files in seconds, by writing their manifests directly."""

import copy
import io
import random
import struct
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField

from harness.catalog import Catalog
from harness.snapshots import commit_snapshot

SCHEMA = Schema(
    NestedField(1, "id", LongType()),
    NestedField(2, "part", LongType()),
    NestedField(3, "total", LongType()),
)
SPEC = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "part"))
ROWS_PER_FILE = 100
FILES_PER_PARTITION = 10
_FILES_PER_MANIFEST = 100
_ARROW_SCHEMA = schema_to_pyarrow(SCHEMA)


@dataclass
class Part:
    """A stored data file. Its ids start at `number * ROWS_PER_FILE`."""

    number: int
    location: str
    size: int

    @property
    def partition(self) -> int:
        return self.number // FILES_PER_PARTITION

    def describe(self) -> DataFile:
        first, last = self.number * ROWS_PER_FILE, (self.number + 1) * ROWS_PER_FILE - 1
        ranges = {1: (first, last), 2: (self.partition, self.partition), 3: (0, ROWS_PER_FILE - 1)}
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=self.location,
            file_format=FileFormat.PARQUET,
            partition=Record(self.partition),
            record_count=ROWS_PER_FILE,
            file_size_in_bytes=self.size,
            value_counts=dict.fromkeys(ranges, ROWS_PER_FILE),
            null_value_counts=dict.fromkeys(ranges, 0),
            lower_bounds={column: struct.pack("<q", low) for column, (low, _) in ranges.items()},
            upper_bounds={column: struct.pack("<q", high) for column, (_, high) in ranges.items()},
        )


def write_parts(catalog: Catalog, count: int) -> list[Part]:
    """Data files, named as Iceberg's writers name them, that any number of tables may share."""
    folder = f"{catalog.root}/parts-{uuid.uuid4().hex[:8]}/data"

    def write(number: int) -> Part:
        first, partition = number * ROWS_PER_FILE, number // FILES_PER_PARTITION
        columns = [range(first, first + ROWS_PER_FILE), [partition] * ROWS_PER_FILE]
        content = io.BytesIO()
        pq.write_table(pa.table([*columns, range(ROWS_PER_FILE)], schema=_ARROW_SCHEMA), content)
        location = f"{folder}/part={partition}/00000-0-{uuid.uuid4()}.parquet"
        catalog.storage.write(location, content.getvalue())
        return Part(number, location, content.tell())

    first = write(0)  # makes the store's client before the threads need it
    with ThreadPoolExecutor(4) as pool:
        return [first, *pool.map(write, range(1, count))]


class SyntheticTable:
    """A table of `parts`, all added by its first snapshot."""

    def __init__(self, catalog: Catalog, name: str, parts: Sequence[Part]) -> None:
        self.catalog, self.name, self.files = catalog, name, len(parts)
        table = catalog.client.create_table(name, SCHEMA, partition_spec=SPEC)
        self._io, self._folder = table.io, f"{table.location()}/metadata"
        self._head: Any = None
        self._added_by: dict[str, int] = {}
        self._last = list(parts[(len(parts) - 1) // _FILES_PER_MANIFEST * _FILES_PER_MANIFEST :])
        snapshot_id = random.getrandbits(63)
        chunks = range(0, len(parts), _FILES_PER_MANIFEST)
        self._manifests = [
            self._write_manifest(snapshot_id, parts[at : at + _FILES_PER_MANIFEST]) for at in chunks
        ]
        self._commit(snapshot_id)

    def _write_manifest(self, snapshot_id: int, parts: Sequence[Part]) -> ManifestFile:
        output = self._io.new_output(f"{self._folder}/{uuid.uuid4()}-m0.avro")
        with write_manifest(2, SPEC, SCHEMA, output, snapshot_id, "deflate") as writer:
            for part in parts:
                # As writers do, a file that stays keeps the id of the snapshot that added it.
                added_by = self._added_by.setdefault(part.location, snapshot_id)
                is_new = added_by == snapshot_id
                writer.add_entry(
                    ManifestEntry.from_args(
                        status=ManifestEntryStatus["ADDED" if is_new else "EXISTING"],
                        snapshot_id=added_by,
                        sequence_number=None if is_new else 1,
                        file_sequence_number=None if is_new else 1,
                        data_file=part.describe(),
                    )
                )
        manifest = writer.to_manifest_file()
        manifest.sequence_number = manifest.min_sequence_number = 1
        return manifest

    def refresh(self) -> None:
        """Takes note of commits that others made."""
        metadata = self.catalog.load(self.name)["metadata"]
        head_id = metadata["current-snapshot-id"]
        self._head = next(each for each in metadata["snapshots"] if each["snapshot-id"] == head_id)

    def commit(self) -> None:
        """Rewrites one data file: a new file, manifest and manifest list, but the same rows."""
        storage, old, snapshot_id = self.catalog.storage, self._last[-1], random.getrandbits(63)
        location = f"{old.location.rpartition('/')[0]}/00000-0-{uuid.uuid4()}.parquet"
        storage.write(location, storage.read(old.location))
        self._last[-1] = replace(old, location=location)
        self._manifests[-1] = self._write_manifest(snapshot_id, self._last)
        self._commit(snapshot_id)

    def multiply(self, files: int) -> None:
        """Copies the first manifest up to `files` entries. Only for planning: paths repeat."""
        first = self._manifests[0]
        content = self.catalog.storage.read(first.manifest_path)
        while self.files < files:
            twin = copy.deepcopy(first)
            twin[0] = f"{self._folder}/{uuid.uuid4()}-m0.avro"
            self.catalog.storage.write(twin.manifest_path, content)
            self._manifests.append(twin)
            self.files += _FILES_PER_MANIFEST
        self._commit(random.getrandbits(63))

    def _commit(self, snapshot_id: int) -> None:
        parent = self._head["snapshot-id"] if self._head else None
        sequence = self._head["sequence-number"] + 1 if self._head else 1
        location = f"{self._folder}/snap-{snapshot_id}-0-{uuid.uuid4()}.avro"
        output = self._io.new_output(location)
        with write_manifest_list(2, output, snapshot_id, parent, sequence, "deflate") as writer:
            writer.add_manifests(self._manifests)
        totals = {"total-records": self.files * ROWS_PER_FILE, "total-data-files": self.files}
        totals |= {"total-files-size": 0, "total-delete-files": 0}
        totals |= {"total-position-deletes": 0, "total-equality-deletes": 0}
        self._head = {
            "snapshot-id": snapshot_id,
            **({"parent-snapshot-id": parent} if parent else {}),
            "sequence-number": sequence,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": location,
            "schema-id": 0,
            "summary": {"operation": "append"} | {key: str(n) for key, n in totals.items()},
        }
        commit_snapshot(self.catalog, self.name, self._head)
