"""Commits snapshots that PyIceberg will not write itself."""

import random
import time
import uuid
from typing import Any

import pyarrow as pa
from pyiceberg import manifest as m

from harness.catalog import Catalog
from harness.commits import parquet


def commit_snapshot(catalog: Catalog, name: str, snapshot: dict[str, Any]) -> None:
    """Moves `main` from the snapshot's parent to it."""
    ref = {"ref-name": "main", "type": "branch", "snapshot-id": snapshot["snapshot-id"]}
    updates = [
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "set-snapshot-ref", **ref},
    ]
    parent = snapshot.get("parent-snapshot-id")
    assertion = {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}
    catalog.commit(name, updates, [assertion]).ok()


class DeleteManifestWriter(m.ManifestWriterV2):
    def content(self) -> m.ManifestContent:
        return m.ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


def delete_first_row(catalog: Catalog, name: str, file: m.DataFile) -> None:
    """Commits a position delete for one of the table's data files."""
    table, snapshot_id = catalog.client.load_table(name), random.getrandbits(63)
    head, sequence = table.current_snapshot(), table.metadata.next_sequence_number()
    assert head
    stem = f"{table.location()}/metadata/{uuid.uuid4()}"
    columns = [
        pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
        pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
    content = parquet(pa.table([[file.file_path], [0]], schema=pa.schema(columns)))
    catalog.storage.write(f"{stem}.parquet", content)
    deletes = m.DataFile.from_args(
        content=m.DataFileContent.POSITION_DELETES,
        file_path=f"{stem}.parquet",
        file_format=m.FileFormat.PARQUET,
        partition=file.partition,
        record_count=1,
        file_size_in_bytes=len(content),
    )
    output = table.io.new_output(f"{stem}-m0.avro")
    with DeleteManifestWriter(table.spec(), table.schema(), output, snapshot_id, "deflate") as one:
        one.add(m.ManifestEntry.from_args(status=m.ManifestEntryStatus.ADDED, data_file=deletes))
    output = table.io.new_output(f"{stem}.avro")
    with m.write_manifest_list(
        2, output, snapshot_id, head.snapshot_id, sequence, "deflate"
    ) as all_:
        all_.add_manifests([one.to_manifest_file(), *head.manifests(table.io)])
    summary = head.summary.additional_properties if head.summary else {}
    totals = {key: value for key, value in summary.items() if key.startswith("total-")}
    snapshot = {
        "snapshot-id": snapshot_id,
        "parent-snapshot-id": head.snapshot_id,
        "sequence-number": sequence,
        "timestamp-ms": int(time.time() * 1000),
        "manifest-list": f"{stem}.avro",
        "schema-id": table.schema().schema_id,
        "summary": {"operation": "delete", **totals}
        | {"total-delete-files": "1", "total-position-deletes": "1"},
    }
    commit_snapshot(catalog, name, snapshot)
