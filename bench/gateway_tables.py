"""Builds the tables that only the gateway's benchmark needs, each in seconds."""

import copy
import io
import random
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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
)
from pyiceberg.typedef import Record

from harness.catalog import Catalog
from harness.storage import local_path
from history import grow_history
from synthetic import SCHEMA, SPEC, Part, SyntheticTable

LARGE_FILES = 16


class StreamedTable(SyntheticTable):
    """As a stream leaves it: a snapshot and a manifest for each file.

    Only the first and the last manifest lists are written, as no query reads the others.
    """

    def __init__(self, catalog: Catalog, name: str, parts: Sequence[Part]) -> None:
        super().__init__(catalog, name, parts[:1])
        grow_history(catalog, name, len(parts) - 1)
        self.refresh()
        last = {"snapshot-id": random.getrandbits(63), "sequence-number": len(parts)}
        snapshots = catalog.load(name)["metadata"]["snapshots"]
        snapshots = [*sorted(snapshots, key=lambda each: each["sequence-number"]), last]

        def write(snapshot: Any, part: Part) -> ManifestFile:
            manifest = self._write_manifest(snapshot["snapshot-id"], [part])
            manifest.sequence_number = manifest.min_sequence_number = snapshot["sequence-number"]
            return manifest

        with ThreadPoolExecutor(4) as pool:
            self._manifests += pool.map(write, snapshots[1:], parts[1:])
        self.files, self._last = len(parts), [parts[-1]]
        self._commit(last["snapshot-id"])


class WideTable(SyntheticTable):
    """A local table of `files` distinct paths, which reach `parts` through symbolic links."""

    def __init__(self, catalog: Catalog, name: str, parts: Sequence[Part], files: int) -> None:
        super().__init__(catalog, name, parts)
        snapshot_id, folder = random.getrandbits(63), local_path(parts[0].location).parents[2]
        output = self._io.new_output(f"{self._folder}/{uuid.uuid4()}-m0.avro")
        added: Any = {"status": ManifestEntryStatus.ADDED, "snapshot_id": snapshot_id}
        with write_manifest(2, SPEC, SCHEMA, output, snapshot_id, "null") as writer:
            for part in parts:
                writer.add(ManifestEntry.from_args(**added, data_file=part.describe()))
        model, content = writer.to_manifest_file(), catalog.storage.read(output.location)
        while self.files < files:
            link = folder.with_name(uuid.uuid4().hex[: len(folder.name)])
            link.symlink_to(folder)
            twin = copy.deepcopy(model)
            twin[0] = f"{self._folder}/{uuid.uuid4()}-m0.avro"
            renamed = content.replace(folder.name.encode(), link.name.encode())
            catalog.storage.write(twin.manifest_path, renamed)
            self._manifests.append(twin)
            self.files += len(parts)
        self._commit(snapshot_id)


def large_table(catalog: Catalog, mib: int) -> str:
    """About `mib` of numbers that do not compress, in one file for each of 16 partitions."""
    name = f"{catalog.new_namespace()}.large"
    table = catalog.client.create_table(name, SCHEMA, partition_spec=SPEC)
    rows = (mib << 20) // LARGE_FILES // 16
    ids, totals = (
        pa.Array.from_buffers(pa.int64(), rows, [None, pa.py_buffer(random.randbytes(8 * rows))])
        for _ in range(2)
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        for part in range(LARGE_FILES):
            content, location = io.BytesIO(), f"{table.location()}/data/{uuid.uuid4()}.parquet"
            columns = pa.table(
                [ids, pa.repeat(part, rows), totals], schema=schema_to_pyarrow(SCHEMA)
            )
            pq.write_table(columns, content, compression="none", use_dictionary=["part"])
            catalog.storage.write(location, content.getvalue())
            described = DataFile.from_args(
                content=DataFileContent.DATA,
                file_path=location,
                file_format=FileFormat.PARQUET,
                partition=Record(part),
                record_count=rows,
                file_size_in_bytes=content.tell(),
            )
            described.spec_id = SPEC.spec_id
            append.append_data_file(described)
    return name
