"""The change feed on random tables: one snapshot's rows plus the signed rows are another's."""

import collections
import itertools
import json
import random
import re

import pytest

from harness.clickhouse import QueryError
from harness.differential import CAUSES, Lake
from harness.gateway import Gateway


def feed(lake, engine, name, after, until, *options):
    """How often each row came, less how often it went, over all the steps."""
    total, step = collections.Counter(), {"snapshot_id": after, "more": True}
    while step["more"]:
        span = ("--after", step["snapshot_id"], "--until", until)
        done = lake.host.run(
            "changes", name, *span, "--with-deletes", *options, "--json", status=None
        )
        if done.returncode != 0:
            raise QueryError(done.stderr)
        step = json.loads(done.stdout)
        columns = "_iceberg_sign, * EXCEPT ('^_iceberg_')"
        for line in engine.query(f"SELECT {columns} FROM ({step['sql']})").splitlines():
            sign, _, row = line.partition(b"\t")
            total[row] += int(sign)
    return total


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("plan", ["auto", "gateway"])
def test_the_identity_holds_or_the_feed_is_refused(tmp_path, plan):
    outcomes = collections.Counter()
    with Lake(tmp_path, range(24)) as lake:
        lake.host.configure({"plan": plan})
        engine = lake.host.clickhouse(config=Gateway(lake.host).collection)
        for table in lake.tables:
            metadata, chance = table.record["metadata"], random.Random(table.record["seed"])
            ids = [snapshot["snapshot-id"] for snapshot in metadata["snapshots"]]
            spans = list(itertools.permutations(ids, 2)) if metadata["format-version"] > 1 else []
            for old, new in chance.sample(spans, min(2, len(spans))):
                options = chance.choice([[], [], ["--net"], ["--max-files", 1]])
                try:
                    rows = feed(lake, engine, table.name, 0, old)
                    expected = feed(lake, engine, table.name, 0, new)
                    rows.update(feed(lake, engine, table.name, old, new, *options))
                except QueryError as error:
                    cause = re.search(r"icefence: .*?\[([a-z0-9-]+)\]", str(error))
                    if not cause or not CAUSES[cause[1]] & set(table.record["features"]):
                        raise
                    outcomes[cause[1]] += 1
                else:
                    assert rows == expected, (table.name, old, new, options)
                    outcomes["answered"] += 1
    print(outcomes)
    assert outcomes["answered"] >= 0.75 * outcomes.total() > 0
