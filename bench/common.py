"""What the benchmarks share: options, peers, interleaved timing and the report.

Run one with `scripts/python bench/NAME.py [--quick]`, after a build.
"""

import argparse
import contextlib
import json
import math
import os
import platform
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import install
from harness.peers import Peers

Cell = str | int | float | None


def options(description: str | None) -> argparse.ArgumentParser:
    """A parser that has --quick; add the benchmark's own options to it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    return parser


@contextlib.contextmanager
def workspace() -> Iterator[tuple[Path, Peers]]:
    """A temporary folder, and peers in it. Unlike in the tests, the JVM has its full compiler."""
    with (
        tempfile.TemporaryDirectory(prefix="icefence-bench-") as folder,
        Peers(Path(folder) / "peers", jvm=["-Xmx2g"]) as peers,
    ):
        yield Path(folder), peers


@dataclass
class Timing:
    """Durations in milliseconds."""

    samples: list[float] = field(default_factory=list)

    def measure(self, action: Callable[[], object]) -> None:
        start = time.perf_counter()
        action()
        self.samples.append((time.perf_counter() - start) * 1000)

    def percentile(self, percent: float) -> float:
        """By nearest rank, so it is always a duration that was measured."""
        rank = math.ceil(len(self.samples) * percent / 100)
        return sorted(self.samples)[max(rank, 1) - 1]

    @property
    def p50(self) -> float:
        return self.percentile(50)

    @property
    def p99(self) -> float:
        return self.percentile(99)


def interleave(
    sides: Mapping[str, Callable[[], object]],
    rounds: int,
    warmup: int = 1,
    seconds: float = math.inf,
    before_each: Callable[[], object] | None = None,
) -> dict[str, Timing]:
    """Times every side once per round, in shuffled order, so that drift hits all sides alike.

    It stops early after `seconds`, but not before five rounds. `before_each` runs, untimed,
    before every call.
    """
    names, shuffler = list(sides), random.Random(0)
    timings = {name: Timing() for name in names}
    deadline = math.inf
    for number in range(-warmup, rounds):
        if number == 0:
            deadline = time.monotonic() + seconds
        if number >= 5 and time.monotonic() > deadline:
            break
        shuffler.shuffle(names)
        for name in names:
            if before_each:
                before_each()
            (timings[name] if number >= 0 else Timing()).measure(sides[name])
    return timings


def machine() -> dict[str, Cell]:
    info = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":", 1)[1].strip() for line in info if line.startswith("model name"))
    return {
        "cpu": next(models, platform.machine()),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "load_at_start": round(os.getloadavg()[0], 2),
    }


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


class Report:
    """Prints Markdown tables as their rows come, and keeps build/bench/NAME.json up to date."""

    def __init__(self, name: str, quick: bool) -> None:
        self.path = install.build_dir() / "bench" / f"{name}{'-quick' if quick else ''}.json"
        self.tables: dict[str, list[Mapping[str, Cell]]] = {}
        self._machine = machine()
        self._title: str | None = None

    def row(self, title: str, cells: Mapping[str, Cell]) -> None:
        """Adds a row to the table `title`. The keys are its column headings."""
        if title != self._title:
            self._title = title
            print(f"\n### {title}\n")
            self._print(list(cells))
            self._print(["---"] * len(cells))
        self._print([cell_text(cell) for cell in cells.values()])
        self.tables.setdefault(title, []).append(cells)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        results = {"version": 1, "machine": self._machine, "tables": self.tables}
        self.path.write_text(json.dumps(results, indent=1) + "\n")

    @staticmethod
    def _print(cells: Sequence[str]) -> None:
        print("|", " | ".join(cells), "|", flush=True)
