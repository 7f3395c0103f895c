"""Gives the marker `quick` to the tests that quick.txt lists."""

from fnmatch import fnmatchcase
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def _listed():
    """Each line's pattern, and the catalogs that it takes."""
    for line in (HERE / "quick.txt").read_text().splitlines():
        if words := line.partition("#")[0].split():
            yield words[0], {None, "icefence", *words[1:]}


# Before pytest's own hook, which selects by marker.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    listed, unused = list(_listed()), {pattern for pattern, _ in _listed()}
    for item in items:
        file = str(item.path.relative_to(HERE))
        catalog = item.callspec.params.get("catalog") if hasattr(item, "callspec") else None
        for pattern, catalogs in listed:
            named = fnmatchcase(file, pattern) or fnmatchcase(f"{file}::{item.name}", pattern)
            if named and catalog in catalogs:
                item.add_marker("quick")
                unused.discard(pattern)
    if unused and config.args_source == pytest.Config.ArgsSource.TESTPATHS:
        raise pytest.UsageError(f"{HERE}/quick.txt: no test matches {', '.join(sorted(unused))}")
