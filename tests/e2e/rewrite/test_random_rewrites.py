"""On random tables, Spark's rows are the same after `compact`, and lack only the filter's after
`delete`. The corpus is shared, so each command gets a copy of a table's metadata in a new folder.
ICEFENCE_SEEDS names other seeds, as FIRST-LAST.
"""

import collections
import json
import os
import re

import pytest

from harness.differential import Table, _has_answer, _mended
from harness.front import Front
from harness.lake_corpus import TableMaker, corpus
from harness.lake_model import as_clickhouse_shows
from harness.storage import local_path
from harness.web import fetch

pytestmark = [pytest.mark.slow, pytest.mark.catalogs("icefence"), pytest.mark.timeout(3600)]

REFUSALS = {
    "ORC files": "orc",
    "required fields optional": "required field in optional struct",
    "no name singles out its column": "no field ids",
}
"""The words of each refusal in the manual, and the feature that a table must have for it."""


def texts(rows):
    """Text tells -0.0 from 0.0, and takes a NaN for equal to itself."""
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


class Copy:
    def __init__(self, catalog, maker, table, name):
        self.maker, self.table, self.name = maker, table, name
        folder = local_path(f"{catalog.root}/{name}")  # TableMaker reads only bare paths
        metadata = {**table.record["metadata"], "location": str(folder)}
        file = f"file://{folder}/metadata/00000-copy.metadata.json"
        catalog.storage.write(file, json.dumps(metadata).encode())
        namespace, own_name = name.split(".")
        body = {"name": own_name, "metadata-location": file}
        fetch("POST", f"{catalog.uri}/v1/namespaces/{namespace}/register", body).ok()
        if metadata["format-version"] == 1:
            catalog.commit(name, [{"action": "upgrade-format-version", "format-version": 2}]).ok()
        self.has_lineage = metadata["format-version"] == 3

    def read(self, columns="*"):
        rows = self.maker.send({"do": "read", "sql": f"SELECT {columns} FROM lake.{self.name}"})
        return _mended({"rows": rows, "log": []})["rows"]

    def lineage(self):
        rows = self.read("id, _row_id, _last_updated_sequence_number") if self.has_lineage else []
        return {row["id"]: row for row in rows if row["_row_id"] is not None}

    def run(self, host, command, expected):
        """The outcome of a command, whose result Spark must read as `expected`."""
        before, command = self.lineage(), [command[0], self.name, *command[1:], "--json"]
        done, outcome, shown = host.run(*command, status=None), None, lambda rows: rows
        if re.search(r"\[null-(collection|tuple)\]", done.stderr):
            done = host.run(*command, "--accept-null-loss", status=None)
            outcome, schema = "refused without accept-null-loss", self.table.schema()

            def shown(rows):
                return [as_clickhouse_shows(schema, row) for row in rows]

        if done.returncode != 0:
            for words, feature in REFUSALS.items():
                if words in done.stderr and feature in self.table.record["features"]:
                    return f"refused for {feature}"
            return f"FAULT {self.name}: {done.stderr.strip()}"
        found = texts(shown(self.read()))
        if wrong := set(found) ^ set(texts(shown(expected))) or len(found) - len(expected):
            return f"FAULT {self.name}: {command}: {wrong}"
        if any(before.get(key, row) != row for key, row in self.lineage().items()):
            return f"FAULT {self.name}: its row lineage changed"
        return outcome or json.loads(done.stdout)["status"]


def test_no_row_changes(catalog, namespace, host, cleanup, tmp_path):
    first, last = map(int, os.environ.get("ICEFENCE_SEEDS", "0-43").split("-"))
    warehouse, records = corpus(seeds := range(first, last + 1))
    tables = [Table("", _mended(record)) for record in records if _has_answer(record)]
    assert len(tables) >= len(seeds) * 0.8
    host.configure({"allowed-locations": f"{catalog.root}, file://{warehouse}"})
    host.configure(
        {"url": cleanup.enter_context(Front(host.clickhouse())).url}, "clickhouse.default"
    )
    maker = cleanup.enter_context(TableMaker(catalog.uri, tmp_path))
    outcomes = collections.Counter()
    for table in tables:
        name, rows = f"{namespace}.t{table.record['seed']}", table.record["rows"]["main"]
        where, gone = max(table.filters(6), key=lambda each: 0 < len(each[1]) < len(rows))
        kept = [row for row in rows if row["id"] not in {each["id"] for each in gone}]
        for command, expected in ((["compact"], rows), (["delete", "--where", where], kept)):
            copy = Copy(catalog, maker, table, f"{name}_{command[0]}")
            outcomes[command[0], copy.run(host, command, expected)] += 1
    print(*(f"{n} {' '.join(key)}" for key, n in sorted(outcomes.items())), sep="\n")
    assert not [outcome for _, outcome in outcomes if outcome.startswith("FAULT")]
    for command in ("compact", "delete"):
        assert outcomes[command, "committed"] >= len(tables) / 3
