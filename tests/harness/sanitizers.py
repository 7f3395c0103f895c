"""Collects the sanitizer reports of every descendant, including workers that ClickHouse starts."""

import os
from pathlib import Path


class Reports:
    """Makes sanitized programs started from now on write their reports to `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: set[Path] = set()
        log = f"log_path={folder}/report"
        # Beside ASan, GCC's UBSan ignores log_path. It aborts instead, and ASan logs that.
        os.environ["ASAN_OPTIONS"] = f"{log}:handle_abort=1:detect_leaks=1"
        os.environ["UBSAN_OPTIONS"] = f"{log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1"
        os.environ["TSAN_OPTIONS"] = log

    def take(self) -> str:
        """The text of the reports that have appeared since the last call."""
        new = set(self._folder.iterdir()) - self._seen
        self._seen |= new
        return "\n".join(path.read_text(errors="replace") for path in sorted(new))
