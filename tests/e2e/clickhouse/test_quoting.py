"""Seeded random names, quoted by us and read back by the real engine."""

import random

import pyarrow as pa
import pytest

from harness.clickhouse import literal

PIECES = [*"'\"`\\ \t\n;#%&<>$(),=é漢😀", "--", "/*", "\\x41", "\\'", "${x}", "]]>", "a", "0"]


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 6)))


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence")
@pytest.mark.parametrize("plan", ["pinned", "files"])
def test_names_and_values_stay_text_in_sql(catalog, namespace, host, clickhouse, plan):
    host.configure({"plan": plan})
    rng = random.Random(plan)
    for number in range(8):
        name = f"t{number}{random_text(rng)}"
        columns = [f"c{n}{random_text(rng)}" for n in range(5)]
        row = {column: random_text(rng) for column in columns}
        rows = pa.Table.from_pylist([row])
        catalog.client.create_table((namespace, name), rows.schema).append(rows)

        reference = literal(f"{namespace}.{quoted(name)}")
        assert clickhouse.dicts(f"SELECT * FROM eval(iceberg_safe_attach({reference}))") == [row]
        wanted = literal(f"{quoted(columns[0])} = {literal(row[columns[0]])}")
        assert clickhouse.dicts(f"SELECT * FROM eval(iceberg_scan({reference}, {wanted}))") == [row]


def quoted(name):
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
