import io
import json
import uuid

import pyarrow.parquet as pq
import pytest

from harness import tables


class Orders:
    """A PyIceberg table under upkeep. Each batch is the ids of one append."""

    def __init__(self, catalog, host, name, batches, options):
        self.catalog, self.host, self.name = catalog, host, name
        self.table = tables.create_orders(catalog, name, *batches, **options)
        self.folder = self.table.location()

    def files(self):
        """The stored files, but for table metadata, which catalogs treat in their own ways."""
        stored = self.catalog.storage.files(self.folder)
        return {file for file in stored if not file.endswith(".json")}

    def reachable(self):
        """What PyIceberg needs to read every snapshot."""
        table, found = self.table.refresh(), set()
        for snapshot in table.snapshots():
            found.add(snapshot.manifest_list)
            for manifest in snapshot.manifests(table.io):
                found.add(manifest.manifest_path)
                found |= {e.data_file.file_path for e in manifest.fetch_manifest_entry(table.io)}
        return found

    def snapshots(self):
        ordered = sorted(self.table.refresh().snapshots(), key=lambda each: each.sequence_number)
        return [each.snapshot_id for each in ordered]

    def ids(self, ref=None):
        return [row["id"] for row in tables.rows(self.table, ref)]

    def set_properties(self, properties):
        self.catalog.commit(self.name, [{"action": "set-properties", "updates": properties}]).ok()

    def set_ref(self, name, snapshot_id, kind="tag", **settings):
        update = {"action": "set-snapshot-ref", "ref-name": name, "snapshot-id": snapshot_id}
        update |= {"type": kind, **{key.replace("_", "-"): n for key, n in settings.items()}}
        held = self.table.refresh().refs().get(name)
        fence = {"type": "assert-ref-snapshot-id", "ref": name}
        self.catalog.commit(
            self.name, [update], [{**fence, "snapshot-id": held and held.snapshot_id}]
        ).ok()

    def plant(self, path, ids=(99,)):
        """Writes a data file that no snapshot holds. `path` is a URI, or is below the table."""
        location = path if "://" in path else f"{self.folder}/{path}"
        pq.write_table(tables.orders(ids), content := io.BytesIO())
        self.catalog.storage.write(location, content.getvalue())
        return location

    def expire(self, *options):
        return self.host.json("expire", self.name, "--older-than", "0", *options)

    @property
    def gc_now(self):
        """The arguments of a deleting pass with no grace period."""
        return ("gc", self.name, "--delete", "--grace", "0", "--allow-short-grace")

    def collect(self, *options):
        """Runs two such passes, and returns the files that were deleted."""
        assert self.host.json(*self.gc_now, *options)["deleted"] == 0
        orphans = self.host.json(*self.gc_now, *options)["orphans"]
        return {each["path"] for each in orphans if each["state"] == "deleted"}

    def backdate_marks(self, milliseconds):
        """Makes it look as if the last pass had run that much earlier."""
        (path,) = self.host.state_dir.glob("gc/*.json")
        marks = json.loads(path.read_text())
        for mark in marks["orphans"]:
            mark[3] -= milliseconds
        path.write_text(json.dumps(marks))


@pytest.fixture
def new_orders(catalog, namespace, host):
    # Other tests leave broken tables in the shared catalogs.
    host.configure({"gc.neighbours": "namespace"})

    def create(*batches, name=None, **options):
        name = name or f"{namespace}.t{uuid.uuid4().hex[:6]}"
        return Orders(catalog, host, name, batches, options)

    return create


@pytest.fixture
def rewritten(new_orders):
    """Three snapshots: the row 1, then no row, then the row 2."""
    orders = new_orders([1])
    orders.table.overwrite(tables.orders([2]))
    return orders
