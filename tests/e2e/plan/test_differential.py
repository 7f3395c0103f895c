"""On random tables, the file list, the pinned reader and PyIceberg agree.

ICEFENCE_SEEDS=100-199 runs other seeds.
"""

import os

import pytest

from harness.clickhouse import literal
from harness.random_tables import RandomTable, comparable, engine_rows
from harness.tables import head_id

FIRST, _, LAST = os.environ.get("ICEFENCE_SEEDS", "0-5").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
pytestmark = [pytest.mark.catalogs("java"), pytest.mark.parametrize("seed", SEEDS)]


def planned(host, reference, plan):
    found = host.json("attach", reference, "--plan", plan, "--explain")
    assert found["plan"] == plan, found["reason"]
    return f"eval({literal(found['sql'])})"


def columns(engine, source):
    return [column[:2] for column in engine.rows(f"DESCRIBE {source}")]


def test_whole_and_filtered_reads(catalog, host, engine, name, seed):
    subject = RandomTable(catalog, name, seed)
    table = subject.table
    for step in range(10):
        subject.step()
        if step == 4:
            head = head_id(table)
            table.manage_snapshots().create_tag(head, "old").create_branch(head, "side").commit()
            subject.append(branch="side")

    for ref in ("old", "side", "main"):
        files, pinned = (planned(host, f"{name}@{ref}", plan) for plan in ("files", "pinned"))
        assert columns(engine, files) == columns(engine, pinned)
        rows = engine_rows(engine, files)
        assert rows == engine_rows(engine, pinned)
        expected = comparable(
            (table.scan() if ref == "main" else table.scan().use_ref(ref)).to_arrow()
        )
        if ref == "side":  # PyIceberg reads a branch with its snapshot's schema
            rows, expected = ([row["id"] for row in each] for each in (rows, expected))
        assert rows == expected

    # A table in memory applies each filter to every row, and skips nothing.
    engine.query(
        f"CREATE OR REPLACE TEMPORARY TABLE whole ENGINE = Memory AS SELECT * FROM {files}"
    )
    for _ in range(15):
        ours, reference = subject.filter()
        scan = f"eval(iceberg_scan('{name}', {literal(ours)}))"
        assert engine_rows(engine, scan) == engine_rows(engine, "whole", reference), ours


def test_changes_from_every_cursor(catalog, engine, name, seed):
    subject = RandomTable(catalog, name, -1 - seed)
    added_by = {}
    for _ in range(8):
        for row in subject.table.scan(selected_fields=("id",)).to_arrow()["id"].to_pylist():
            added_by.setdefault(row, subject.table.current_snapshot())
        subject.step()
    expected = comparable(subject.table.scan().to_arrow())
    for row in expected:
        snapshot = added_by.get(row["id"]) or subject.table.current_snapshot()
        row["_iceberg_snapshot_id"] = snapshot.snapshot_id
        row["_iceberg_sequence_number"] = snapshot.sequence_number
    for cursor in subject.table.snapshots():
        later = [r for r in expected if r["_iceberg_sequence_number"] > cursor.sequence_number]
        source = f"eval(iceberg_changes('{name}', {cursor.snapshot_id}))"
        assert engine_rows(engine, source) == later
