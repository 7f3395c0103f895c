"""The pages of the manual, and the examples in them."""

import re

from harness.install import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name: str) -> str:
    return (ROOT / name).read_text()


def blocks(text: str, language: str) -> list[str]:
    return [body for kind, body in FENCED.findall(text) if kind == language]


def statements(text: str) -> list[str]:
    """Those of every SQL block."""
    return re.sub("--.*", "", "".join(blocks(text, "sql"))).split(";")[:-1]
