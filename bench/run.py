"""Runs every benchmark, writes all their tables to build/bench/tables.md, and draws the plot of
docs/performance.md. That page quotes the main figures from those tables.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from common import cell_text, options
from harness import install

BENCHMARKS = {
    "head": ["head.py"],
    "scan": ["scan.py"],
    "gateway": ["gateway.py"],
    "catalog": ["catalog.py"],
    "commit": ["commit.py"],
    "ingest": ["commit.py", "--ingest"],
    "contention": ["contention.py"],
    "endurance": ["endurance.py"],
    "upload": ["upload.py"],
    "follow": ["follow.py"],
    "mirror": ["mirror.py"],
    "compact": ["compact.py"],
    "many_tables": ["many_tables.py"],
    "export": ["export.py"],
}
PLOT = install.ROOT / "docs/performance.svg"
PLOTTED = "Warm, on the catalog icefence-s3 (medians)"


def results(name: str) -> Any:
    path = install.build_dir() / "bench" / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


def markdown(tables: dict[str, list[dict[str, Any]]]) -> str:
    lines = []
    for title, rows in tables.items():
        headings = list(rows[0])
        cells = [[cell_text(row.get(heading)) for heading in headings] for row in rows]
        lines += ["", f"**{title}**", ""]
        lines += [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *cells)]
    return "\n".join([*lines, ""])


def plot(rows: list[dict[str, Any]]) -> None:
    """Warm queries through the gateway and through DataLakeCatalog, with the store far away."""
    rows = [row for row in rows if row["Away ms"]]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panel = figure.subplots()
    sides = {"DataLakeCatalog": "DataLakeCatalog", "URL": "iceberg_url", "Database": "the database"}
    for number, (side, label) in enumerate(sides.items()):
        places = [place + 0.27 * (number - 1) for place in range(len(rows))]
        bars = panel.bar(places, [row[f"{side} ms"] for row in rows], 0.27, label=label)
        panel.bar_label(bars, fmt="{:,.0f}", fontsize=8)
    names = [f"{r['Query']}\n{r['Snapshots']:,} snapshots\n{r['Files']:,} files" for r in rows]
    panel.set_xticks(range(len(rows)), names)
    panel.set(ylabel="ms; less is better", title="Warm queries, the store and catalog 20 ms away")
    panel.margins(y=0.12)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "icefence"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def write_tables() -> None:
    found = {name: run["tables"] for name in [*BENCHMARKS, "against"] if (run := results(name))}
    text = "\n".join(f"## {name}\n{markdown(tables)}" for name, tables in found.items())
    (install.build_dir() / "bench/tables.md").write_text(text)
    if rows := found.get("gateway", {}).get(PLOTTED):
        plot(rows)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--render", action="store_true", help="use the results in build/bench")
    chosen = parser.parse_args()
    for name in [] if chosen.render else chosen.only:
        script, *arguments = BENCHMARKS[name]
        argv = [sys.executable, str(Path(__file__).with_name(script)), *arguments]
        subprocess.run(argv + ["--quick"] * chosen.quick, check=True)
    if not chosen.quick:
        write_tables()


if __name__ == "__main__":
    main()
