"""Runs every benchmark, and writes the tables and the plot of docs/performance.md.

The page's prose is kept: only the text between its <!-- NAME --> and <!-- end --> lines changes.
"""

import json
import re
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
PAGE = install.ROOT / "docs/performance.md"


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


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    """Time against history, for the one-partition query on an idle table of each size."""
    rows = [r for r in rows if r["Through"] == "iceberg_scan" and r["Commits"] == "idle"]
    sizes = sorted({row["Files"] for row in rows})
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for panel, files in zip(panels, sizes, strict=True):
        line = [row for row in rows if row["Files"] == files]
        for side in ("DataLakeCatalog", "icefence"):
            times = [row[f"{side} ms"] for row in line]
            panel.loglog([row["Snapshots"] for row in line], times, marker="o", label=side)
        panel.set(title=f"{files:,} files", xlabel="snapshots")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("one-partition query, ms")
    panels[0].legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "icefence"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write_page(names: list[str]) -> None:
    text = PAGE.read_text()
    for name in names:
        if not (found := results(name)):
            continue
        section = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not section:
            sys.exit(f"{PAGE} has no section <!-- {name} -->")
        text = f"{text[: section.start(1)]}{markdown(found['tables'])}\n{text[section.end(1) :]}"
        if name == "scan":
            plot(next(iter(found["tables"].values())), PAGE.with_suffix(".svg"))
    PAGE.write_text(text)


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
        write_page([*chosen.only, "against"])


if __name__ == "__main__":
    main()
