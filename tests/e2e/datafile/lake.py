"""Makes tables and data files, and registers the files."""

import io
import itertools

import pyarrow as pa
from pyarrow import orc, parquet
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import parse_transform

from harness.clickhouse import literal


def field(number, name, kind, required=False):
    return {"id": number, "name": name, "type": kind, "required": required}


def by_pyarrow(rows, file_format="parquet", **options):
    content = io.BytesIO()
    rows = rows if isinstance(rows, pa.Table) else pa.table(rows)
    {"parquet": parquet, "orc": orc}[file_format].write_table(rows, content, **options)
    return content.getvalue()


class Lake:
    def __init__(self, catalog, namespace, host, engine, folder):
        self.catalog = catalog
        self.namespace = namespace
        self.host = host
        self._engine = engine
        self._folder = folder
        self._serial = itertools.count()

    def create(self, columns, transforms=None, properties=None, required=()):
        """A table with `id` and `columns`, which map names to Iceberg types in JSON."""
        fields = [
            field(number, name, kind, name in required)
            for number, (name, kind) in enumerate({"id": "long", **columns}.items(), 1)
        ]
        schema = Schema.model_validate({"type": "struct", "fields": fields})
        spec = [
            PartitionField(schema.find_field(name).field_id, n, parse_transform(text), f"p{n}")
            for n, (name, text) in enumerate((transforms or {}).items(), 1000)
        ]
        return self.catalog.client.create_table(
            f"{self.namespace}.t{next(self._serial)}",
            schema,
            partition_spec=PartitionSpec(*spec),
            properties=properties or {},
        )

    def by_clickhouse(self, select, file_format="parquet", settings=""):
        path = self._folder / f"clickhouse-{next(self._serial)}.{file_format}"
        tuning = f" SETTINGS {settings}" if settings else ""
        self._engine.query(f"INSERT INTO FUNCTION file({literal(str(path))}){tuning} {select}")
        return path.read_bytes()

    def through_clickhouse(self, rows, file_format="parquet", settings=""):
        """An Arrow table's rows, as ClickHouse writes them."""
        source = self._folder / f"source-{next(self._serial)}.parquet"
        source.write_bytes(by_pyarrow(rows))
        select = f"SELECT * FROM file({literal(str(source))}) ORDER BY id"
        return self.by_clickhouse(select, file_format, settings)

    def store(self, folder, content):
        extension = "orc" if content.startswith(b"ORC") else "parquet"
        location = f"{folder}/data/part-{next(self._serial)}.{extension}"
        self.catalog.storage.write(location, content)
        return location

    def register(self, table, *contents):
        """Commits the files, refreshes `table`, and returns what icefence said on stderr."""
        files = [self.store(table.location(), content) for content in contents]
        done = self.host.run("register", ".".join(table.name()), *files)
        table.refresh()
        return done.stderr

    def refusal(self, table, *contents):
        """The error for a batch whose last file is bad. Checks that nothing was touched."""
        files = [self.store(table.location(), content) for content in contents]
        before = table.refresh().metadata_location, self.catalog.storage.files(table.location())
        message = self.host.refusal("register", ".".join(table.name()), *files)
        after = table.refresh().metadata_location, self.catalog.storage.files(table.location())
        assert after == before
        assert [self.catalog.storage.read(file) for file in files] == list(contents)
        assert files[-1].rpartition("/")[2] in message
        return message
