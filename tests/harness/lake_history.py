"""Gives one table a random history, and notes what it did. A seed decides all of it."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

from harness.lake_model import arrow_type, arrow_value, kind, random_value

_PLAIN = ["string", "int", "long", "float", "double", "decimal(9, 2)", "date", "timestamp"]
_OTHER = ["timestamptz", "boolean", "binary", "decimal(38, 10)"]
_WIDER = {"int": "long", "float": "double", "decimal(9, 2)": "decimal(20, 2)"}
_TRANSFORMS = {
    "string": ["identity", "truncate", "bucket"],
    "int": ["identity", "bucket"],
    "long": ["identity", "bucket"],
    "boolean": ["identity"],
    "decimal": ["identity"],
    "date": ["identity", "year", "month"],
    "timestamp": ["identity", "day", "month"],
}


class History:
    """`send` takes a step to TableMaker.java. `features` is what the table really has."""

    def __init__(self, seed: int, name: str, folder: Path, send: Callable[[Any], Any]) -> None:
        self.rng = rng = random.Random(seed)
        self.folder, self._send = folder, send
        self.version = rng.choice([1, 2, 2, 2, 2, 3, 3, 3])
        self.formats = rng.choice([["parquet"]] * 6 + [["orc"], ["orc"], ["parquet", "orc"]])
        self.imports, self.extremes = rng.random() < 0.3, rng.random() < 0.4
        self.features: set[str] = set()
        self.log: list[str] = []
        self.rows: dict[int, Any] = {}  # those whose file is still in the table
        self.partitioning: list[dict[str, str]] = []
        self.fixed_columns = {1}  # ids of the key, and of whatever a spec has ever used
        self.old_names: list[str] = []
        self.refs: dict[str, Any] = {}
        self.cursor, self.since_cursor = 0, list[int]()  # only appends follow the cursor
        self._serial = 100
        schema = self._first_schema()
        if '"name": "y", "type": "int", "required": true' in json.dumps(schema):
            self.features.add("required field in optional struct")
        location = f"file://{folder}"
        self.do("create", name=name, schema=schema, version=self.version, location=location)

    def do(self, what: str, **step: Any) -> None:
        self.log.append(f"{what} {json.dumps(step)}")
        state = self._send({"do": what, **step})
        moved = state["head"] != getattr(self, "head", 0)
        self.head, self.schema = state["head"], json.loads(state["schema"])
        if what == "expire" or (moved and what not in ("append", "import", "rewrite manifests")):
            self.cursor, self.since_cursor = self.head, []

    def _next(self) -> int:
        self._serial += 1
        return self._serial

    def _field(self, name: str, of: Any, required: bool = False) -> Any:
        return {"id": self._next(), "name": name, "type": of, "required": required}

    def _struct(self) -> Any:
        fields = [self._field("x", self.rng.choice(_PLAIN))]
        fields.append(self._field("y", "int", self.rng.random() < 0.4))
        return {"type": "struct", "fields": fields}

    def _type(self) -> Any:
        chance, rng = self.rng.random(), self.rng
        inner = self._struct() if rng.random() < 0.3 else rng.choice(_PLAIN)
        if chance < 0.1:
            return self._struct()
        if chance < 0.16:
            element = {"element-id": self._next(), "element": inner, "element-required": False}
            return {"type": "list", **element}
        if chance < 0.2:
            value = {"value-id": self._next(), "value": inner, "value-required": False}
            return {"type": "map", "key-id": self._next(), "key": "string", **value}
        return rng.choice(_PLAIN * 2 + _OTHER + ([] if self.imports else ["uuid", "fixed[4]"]))

    def _first_schema(self) -> Any:
        fields = [self._field("id", "long", True)]
        for name in "abcde"[: self.rng.randint(3, 5)]:
            fields.append(self._field(name, self._type(), self.rng.random() < 0.15))
        return {"type": "struct", "fields": fields}

    def _columns(self, wanted: Callable[[Any], object]) -> list[Any]:
        return [field for field in self.schema["fields"] if wanted(field)]

    def _new_rows(self) -> list[Any]:
        rows = [
            random_value(self.rng, self.schema, True, self.extremes) | {"id": self._next()}
            for _ in range(self.rng.randint(2, 6))
        ]
        self.rows |= {row["id"]: row for row in rows}
        self.since_cursor += [row["id"] for row in rows]
        return rows

    def append(self) -> None:
        file_format = self.rng.choice(self.formats)
        self.features.add(file_format)
        if self.imports and self.rng.random() < 0.6:
            self._import(file_format)
        else:
            merge = self.rng.random() < 0.5
            self.do("append", rows=self._new_rows(), format=file_format, merge=merge)

    def _import(self, file_format: str) -> None:
        if "no field ids" not in self.features or self.rng.random() < 0.2:
            self.do("map names")
        self.features.add("no field ids")
        rows = self._new_rows()
        for row in rows:
            row |= {part["name"]: rows[0][part["name"]] for part in self.partitioning}
        columns = pa.array([arrow_value(self.schema, row) for row in rows], arrow_type(self.schema))
        table = pa.Table.from_struct_array(columns)
        for part in self.partitioning:
            if part["transform"] == "identity" and self.rng.random() < 0.5:
                table = table.drop_columns(part["name"])  # as Hive writes it
                self.features.add("partition column not stored")
        folder = self.folder / "data"
        if self.rng.random() < 0.15:
            folder = self.folder.parent / f"imported-{self.folder.name}"
            self.features.add("file outside the folder")
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self._next()}.{file_format}"
        # Iceberg's Java reader takes INT96 for a timestamptz, and overflows on far dates.
        zoneless = '"timestamp"' in json.dumps(self.schema)
        int96 = file_format == "parquet" and not (zoneless or self.extremes)
        self.features |= {"int96"} if int96 else set()
        if file_format == "orc":
            pyarrow.orc.write_table(table, path)
        else:
            pyarrow.parquet.write_table(table, path, use_deprecated_int96_timestamps=int96)
        metrics = file_format == "parquet" and not int96 and self.rng.random() < 0.7
        self.do("import", path=str(path), rows=rows, format=file_format, metrics=metrics)

    def delete_positions(self) -> None:
        ids = self.rng.sample(sorted(self.rows), min(len(self.rows), self.rng.randint(1, 3)))
        self.features.add("deletion vectors" if self.version == 3 else "position deletes")
        self.do("delete positions", ids=ids, format=self.rng.choice(self.formats))

    def delete_values(self) -> None:
        rng = self.rng
        keys = self._columns(lambda f: kind(f["type"]) in [*_TRANSFORMS, "double", "uuid"])
        columns = ["id"] if rng.random() < 0.4 else [f["name"] for f in rng.sample(keys, 1)]
        columns = sorted({*columns, *([rng.choice(keys)["name"]] if rng.random() < 0.3 else [])})
        rows = []
        for old in rng.sample(list(self.rows.values()), min(len(self.rows), 2)):
            fresh = random_value(rng, self.schema, True, self.extremes)
            same = old.keys() == fresh.keys() and "schema changes" not in self.features
            rows.append(old if same else fresh | {"id": old["id"]})
        self.features.add("equality deletes")
        options = {"global": rng.random() < 0.3, "whole rows": rng.random() < 0.2}
        file_format = rng.choice(self.formats)
        self.do("delete values", rows=rows, columns=columns, format=file_format, **options)

    def alter(self) -> None:
        rng = self.rng
        self.features.add("schema changes")
        structs = self._columns(lambda f: kind(f["type"]) == "struct")
        parent = rng.choice(structs) if structs and rng.random() < 0.5 else None
        siblings = parent["type"]["fields"] if parent else self.schema["fields"]
        free = [field for field in siblings if field["id"] not in self.fixed_columns]
        reusable = [name for name in self.old_names if all(f["name"] != name for f in siblings)]
        new = rng.choice(reusable) if reusable and rng.random() < 0.5 else f"n{self._next()}"
        how = rng.choice(["add", "add", "drop", "rename", "rename", "widen", "loosen", "move"])
        if how == "add" or not free:
            step = {"to": rng.choice(_PLAIN), "parent": parent and parent["name"]}
            # Java cannot read a default from an ORC file.
            if self.version == 3 and "orc" not in self.formats and rng.random() < 0.4:
                step |= {"to": "int", "default": 42}
                self.features.add("initial default")
            return self.do("alter", how="add", name=new, **step)
        field = rng.choice(free)
        path = f"{parent['name']}.{field['name']}" if parent else field["name"]
        if how == "widen" and str(field["type"]) in _WIDER:
            return self.do("alter", how=how, name=path, to=_WIDER[field["type"]])
        if how == "widen" or (how == "drop" and len(siblings) < 3):
            how = "rename"
        self.old_names += [field["name"]] if how in ("drop", "rename") else []
        return self.do("alter", how=how, name=path, to=new)

    def repartition(self) -> None:
        unused = self._columns(
            lambda f: kind(f["type"]) in _TRANSFORMS and f["id"] not in self.fixed_columns
        )
        if self.partitioning and (not unused or self.rng.random() < 0.4):
            self.do("unpartition", **self.partitioning.pop())
        elif unused:
            field = self.rng.choice(unused)
            transform = self.rng.choice(_TRANSFORMS[kind(field["type"])])
            self.partitioning.append({"name": field["name"], "transform": transform})
            self.fixed_columns.add(field["id"])
            self.features.add("partitions")
            self.do("partition", **self.partitioning[-1])

    def tidy(self) -> None:
        self.do(self.rng.choice(["rewrite manifests", "expire"]))

    def upgrade(self) -> None:
        if self.version < 3:
            self.version += 1
            self.features.add("upgraded")
            self.do("set", name="format-version", value=self.version)

    def play(self) -> None:
        rng = self.rng
        self.do("set", name="commit.manifest.min-count-to-merge", value=2)
        if rng.random() < 0.4:
            self.repartition()
        self.append()
        shares = {self.alter: 0.55, self.repartition: 0.25, self.tidy: 0.5, self.upgrade: 0.1}
        deletes = {self.delete_positions: 0.35, self.delete_values: 0.35}
        steps = [step for step, share in (shares | deletes).items() if rng.random() < share]
        steps += [self.alter] * (self.alter in steps) + [self.append] * (1 + len(steps) // 3)
        for turn in range(rng.randint(4, 12)):
            step = rng.choice(steps)
            if self.version > 1 or step not in deletes:
                step()
            if turn == 3 and rng.random() < 0.4:
                ref = rng.choice(["tag", "branch"])
                self.do(ref, name=f"old_{ref}")
                self.refs[f"old_{ref}"] = self.head
        if rng.random() < 0.6:
            self.append()
