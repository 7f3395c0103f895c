"""The pytest option --behind, which runs existing tests behind one of the proxies in `hosted`.

Only the cases on our own catalog run. tests/e2e/hosted/ruled_out.txt lists those that need what
that catalog lacks; they are skipped, with its reason.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

E2E = Path(__file__).parents[1] / "e2e"


def _ruled_out(name: str) -> Iterator[tuple[str, str]]:
    """Each pattern that applies to the catalog, and the reason."""
    catalogs, reason = "", ""
    for line in (E2E / "hosted/ruled_out.txt").read_text().splitlines():
        if line.startswith("["):
            catalogs, _, reason = line[1:].partition("] ")
        elif line and not line.startswith("#") and name in catalogs.split():
            yield line, reason


class Behind:
    def __init__(self, name: str) -> None:
        self._name = name

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        def is_ours(item: pytest.Item) -> bool:
            callspec = getattr(item, "callspec", None)
            return bool(callspec) and callspec.params.get("catalog") in ("icefence", "icefence-s3")

        config.hook.pytest_deselected(items=[item for item in items if not is_ours(item)])
        items[:] = filter(is_ours, items)
        for pattern, reason in _ruled_out(self._name):
            for item in items:
                if fnmatchcase(f"{item.path.relative_to(E2E)}::{item.name}", f"{pattern}*"):
                    item.add_marker(pytest.mark.skip(reason=f"{self._name}: {reason}"))
