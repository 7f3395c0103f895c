"""Tables that Flink upserts into by a required key are read rightly, and never refused."""

import pytest

from harness.clickhouse import literal
from harness.flink import Flink

pytestmark = [pytest.mark.slow, pytest.mark.catalogs("icefence")]

EQUALITY_DELETES, POSITION_DELETES = "total-equality-deletes", "total-position-deletes"

# The same id is in two regions. A key that comes twice in one commit makes a position delete.
COMMITS = [
    [(1, "eu", "new"), (2, "eu", "new"), (1, "us", "new"), (3, "us", None)],
    [(1, "eu", "paid"), (4, "asia", "new"), (4, "asia", "paid")],
    [(1, "eu", None), (3, "us", "sent"), (2, "us", "new")],
]


@pytest.fixture(scope="module")
def flink(peers, tmp_path_factory):
    with Flink(peers.catalog("icefence"), tmp_path_factory.mktemp("flink")) as flink:
        yield flink


def upsert(flink, name, rows):
    """From one text, since Flink may take the rows of VALUES in any order."""
    text = ";".join(f"{number},{region},{state or '-'}" for number, region, state in rows)
    number, region, state = (f"SPLIT_INDEX(line, ',', {place})" for place in range(3))
    flink.sql(
        f"INSERT INTO {name} SELECT CAST({number} AS BIGINT), {region}, NULLIF({state}, '-')"
        f" FROM UNNEST(SPLIT('{text}', ';')) AS given (line)"
    )


@pytest.mark.parametrize("partitioning", ["", "PARTITIONED BY (region)"], ids=["flat", "by-region"])
def test_the_last_row_of_each_key_is_read(flink, catalog, host, engine, name, partitioning):
    key = "id, region" if partitioning else "id"
    flink.sql(
        f"CREATE TABLE {name} (id BIGINT NOT NULL, region STRING NOT NULL, state STRING,"
        f" PRIMARY KEY ({key}) NOT ENFORCED) {partitioning}"
        " WITH ('format-version' = '2', 'write.upsert.enabled' = 'true')"
    )

    def read(call):
        return engine.rows(f"SELECT id, region, state FROM eval({call}) ORDER BY id, region")

    newest, states = {}, {}
    for rows in COMMITS:
        upsert(flink, name, rows)
        newest |= {row[:2] if partitioning else row[0]: row for row in rows}
        states[host.json("head", name)["snapshot_id"]] = expected = sorted(newest.values())
        as_text = [tuple("null" if cell is None else str(cell) for cell in row) for row in expected]
        assert sorted(flink.sql(f"SELECT * FROM {name}")) == as_text
        assert read(f"iceberg_safe_attach('{name}')") == expected

    summary = catalog.client.load_table(name).current_snapshot().summary
    assert int(summary[EQUALITY_DELETES]) > 0
    assert int(summary[POSITION_DELETES]) > 0

    assert engine.value(f"SELECT count() FROM eval(iceberg_safe_attach('{name}'))") == len(expected)
    assert read(f"iceberg_changes('{name}', 0)") == expected
    for plan in ("pinned", "files"):
        assert read(literal(host.json("attach", name, "--plan", plan)["sql"])) == expected
    for column, value in [(0, 1), (1, "us"), (2, "new")]:
        where = literal(f"{('id', 'region', 'state')[column]} = {value!r}")
        assert read(f"iceberg_scan('{name}', {where})") == [
            row for row in expected if row[column] == value
        ]
    for snapshot, rows in states.items():
        assert read(f"iceberg_safe_attach('{name}@{snapshot}')") == rows
