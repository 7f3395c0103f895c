"""The pages of the manual, and the examples in them."""

import hashlib
import re

from harness.install import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name: str) -> str:
    return (ROOT / name).read_text()


def with_passwords(users: str, *passwords: str) -> str:
    """An example's XML, with the hashes of these in the places that it leaves for them."""
    for password in passwords:
        users = users.replace("0" * 64, hashlib.sha256(password.encode()).hexdigest(), 1)
    return users


def blocks(text: str, language: str) -> list[str]:
    return [body for kind, body in FENCED.findall(text) if kind == language]


def statements(text: str) -> list[str]:
    """Those of every SQL block."""
    return re.sub("--.*", "", "".join(blocks(text, "sql"))).split(";")[:-1]
