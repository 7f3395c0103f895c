"""Commits row-level changes without a JVM, in the forms that Spark and Flink give them.

PyIceberg writes the manifests. The table is unpartitioned or partitioned by identity.
"""

import random
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc
from pyiceberg import manifest as m
from pyiceberg.conversions import to_bytes
from pyiceberg.typedef import Record

from harness.catalog import Catalog
from harness.commits import parquet
from harness.plain_commits import assert_ref, set_ref
from harness.snapshots import DeleteManifestWriter, commit_snapshot

_ADDED = m.ManifestEntryStatus.ADDED
_POSITIONS = pa.schema(
    [
        pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
        pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
)


def _orc(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.orc.write_table(rows, sink)
    return bytes(sink.getvalue())


class RowWriter:
    """The only writer of the table `name`. Call `refresh` after another has changed it."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog, self.name = catalog, name
        self.refresh()

    def refresh(self) -> None:
        self.table = self.catalog.client.load_table(self.name)
        head = self.table.current_snapshot()
        self.head = head.snapshot_id if head else None
        self._sequence = self.table.metadata.last_sequence_number
        self._manifests = list(head.manifests(self.table.io)) if head else []
        self._entries: dict[str, list[m.ManifestEntry]] = {}

    def _path(self, folder: str, extension: str) -> str:
        return f"{self.table.location()}/{folder}/{uuid.uuid4()}.{extension}"

    def _write(self, rows: pa.Table, partition: Sequence[Any], **more: Any) -> m.DataFile:
        file_format = more.setdefault("file_format", m.FileFormat.PARQUET)
        path = self._path("data", file_format.name.lower())
        content = (_orc if file_format == m.FileFormat.ORC else parquet)(rows)
        self.catalog.storage.write(path, content)
        lower, upper, nulls = {}, {}, {}
        for field, column in zip(rows.schema, rows.columns, strict=True):
            number, ends = int(field.metadata[b"PARQUET:field_id"]), pc.min_max(column).as_py()
            nulls[number] = column.null_count
            if ends["min"] is not None and field.name != "pos":
                for bounds, end in ((lower, ends["min"]), (upper, ends["max"])):
                    bounds[number] = (
                        end.encode()
                        if isinstance(end, str)
                        else to_bytes(self.table.schema().find_type(number), end)
                    )
        return m.DataFile.from_args(
            file_path=path,
            partition=Record(*partition),
            record_count=len(rows),
            file_size_in_bytes=len(content),
            lower_bounds=lower,
            upper_bounds=upper,
            null_value_counts=nulls,
            **more,
        )

    def _typed(self, rows: Any, names: Sequence[str]) -> pa.Table:
        schema = pa.schema([self.table.schema().as_arrow().field(name) for name in names])
        if isinstance(rows, pa.Table):
            return rows.cast(schema)
        return pa.Table.from_pylist(rows, schema)

    def data(self, rows: Any, *partition: Any, **more: Any) -> m.DataFile:
        """A data file of dicts or of an Arrow table."""
        typed = self._typed(rows, [field.name for field in self.table.schema().fields])
        return self._write(typed, partition, content=m.DataFileContent.DATA, **more)

    def key_deletes(self, column: str, values: Iterable[Any], *partition: Any) -> m.DataFile:
        return self._write(
            self._typed([{column: value} for value in values], [column]),
            partition,
            content=m.DataFileContent.EQUALITY_DELETES,
            equality_ids=[self.table.schema().find_field(column).field_id],
        )

    def position_deletes(self, file: m.DataFile, positions: Iterable[int]) -> m.DataFile:
        rows = [{"file_path": file.file_path, "pos": place} for place in sorted(positions)]
        partition = [file.partition[i] for i in range(len(file.partition))]
        deletes = pa.Table.from_pylist(rows, _POSITIONS)
        return self._write(deletes, partition, content=m.DataFileContent.POSITION_DELETES)

    def _live(self, manifest: m.ManifestFile) -> list[m.ManifestEntry]:
        if manifest.manifest_path not in self._entries:
            self._entries[manifest.manifest_path] = manifest.fetch_manifest_entry(self.table.io)
        return self._entries[manifest.manifest_path]

    def files(self) -> list[m.DataFile]:
        """The head's data files and delete files."""
        return [entry.data_file for each in self._manifests for entry in self._live(each)]

    def _manifest(self, snapshot_id: int, entries: list[m.ManifestEntry]) -> m.ManifestFile:
        is_data = entries[0].data_file.content == m.DataFileContent.DATA
        writer = m.ManifestWriterV2 if is_data else DeleteManifestWriter
        output = self.table.io.new_output(self._path("metadata", "avro"))
        with writer(self.table.spec(), self.table.schema(), output, snapshot_id, "deflate") as one:
            for entry in entries:
                (one.existing if entry.sequence_number else one.add)(entry)
        made = one.to_manifest_file()
        made.sequence_number = self._sequence
        made.min_sequence_number = min(e.sequence_number or self._sequence for e in entries)
        return made

    def commit(
        self, added: Sequence[m.DataFile], removed: Sequence[m.DataFile] = (), operation: str = ""
    ) -> int:
        """Gives the new snapshot's id."""
        snapshot_id, gone = random.getrandbits(63), {file.file_path for file in removed}
        self._sequence += 1
        manifests = []
        for old in self._manifests:
            kept = [e for e in self._live(old) if e.data_file.file_path not in gone]
            if len(kept) == len(self._live(old)):
                manifests.append(old)
            elif kept:
                manifests.append(self._manifest(snapshot_id, kept))
        for is_data in (True, False):
            if new := [f for f in added if (f.content == m.DataFileContent.DATA) == is_data]:
                entries = [m.ManifestEntry.from_args(status=_ADDED, data_file=f) for f in new]
                manifests.append(self._manifest(snapshot_id, entries))
        path = self._path("metadata", "avro")
        with m.write_manifest_list(
            2, self.table.io.new_output(path), snapshot_id, self.head, self._sequence, "deflate"
        ) as whole:
            whole.add_manifests(manifests)
        self._manifests = manifests
        only_adds = not removed and all(f.content == m.DataFileContent.DATA for f in added)
        snapshot = {
            "snapshot-id": snapshot_id,
            **({"parent-snapshot-id": self.head} if self.head else {}),
            "sequence-number": self._sequence,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": path,
            "schema-id": self.table.schema().schema_id,
            "summary": {"operation": operation or ("append" if only_adds else "overwrite")}
            | self._totals(),
        }
        commit_snapshot(self.catalog, self.name, snapshot)
        self.head = snapshot_id
        return snapshot_id

    def _totals(self) -> dict[str, str]:
        files, kinds = self.files(), m.DataFileContent
        rows = {kind: sum(f.record_count for f in files if f.content == kind) for kind in kinds}
        data_files = sum(file.content == kinds.DATA for file in files)
        return {
            "total-records": str(rows[kinds.DATA]),
            "total-data-files": str(data_files),
            "total-delete-files": str(len(files) - data_files),
            "total-position-deletes": str(rows[kinds.POSITION_DELETES]),
            "total-equality-deletes": str(rows[kinds.EQUALITY_DELETES]),
        }

    def roll_back(self, snapshot_id: int) -> None:
        self.catalog.commit(self.name, [set_ref(snapshot_id)], [assert_ref(self.head)]).ok()
        self.refresh()
