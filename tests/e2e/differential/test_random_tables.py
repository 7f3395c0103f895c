"""R8 on random tables: every read path gives Spark's rows, or refuses for a true cause."""

import re

import pytest

from harness import install
from harness.differential import CAUSES, PATHS, Lake


# Spark has no answer for a few seeds, so it takes 540 to get 500 tables.
@pytest.mark.parametrize(
    "seeds", [24, pytest.param(540, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])]
)
def test_no_answer_is_wrong(tmp_path, seeds):
    with Lake(tmp_path, range(seeds)) as lake:
        assert len(lake.tables) >= seeds * (0.8 if seeds < 100 else 500 / 540)
        verdict = lake.compare(lake.host.clickhouse(), PATHS)
    print(verdict)
    assert not verdict.faults
    for path, asked in verdict.asked.items():
        assert verdict.answered[path] >= 0.8 * asked, path


def test_the_manual_lists_the_causes_that_the_code_has():
    manual = (install.ROOT / "docs/faithful-reads.md").read_text()
    source = next(install.ROOT.glob("lib/**/faults.c")).read_text()
    listed = set(re.findall(r"^\| `([a-z0-9-]+)` \|", manual, re.MULTILINE))
    assert listed == set(re.findall(r'_[A-Z0-9]+\] =\s+\{"([a-z0-9-]+)"', source))
    assert set(CAUSES) <= listed
