"""tests/limits/limits.md agrees with the constants in the code, and names tests that exist. The
manual's shorter list agrees with it."""

import math
import re

from harness.install import ROOT

UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "s": 1000, "min": 60_000, "h": 3_600_000}
UNITS |= {"days": 86_400_000, "TiB": 2**40}
# These size tables inside the programs. No input is refused or cut short by them.
NOT_LIMITS = {
    *("LZ4_MOST_RATIO", "METRICS_MOST_ROUTES", "MOST_BUCKETS", "MOST_IDLE_HANDLES"),
    *("MOST_PARAMETERS", "MOST_SHOWN", "PARQUET_MOST_LEVELS", "SERVER_MOST_REPLY_PARTS"),
    *("TURN_MOST_FILES", "MOST_CHUNK_BYTES", "MOST_FETCHES", "MOST_FOLDER_BYTES"),
    *("MOST_TEXT_BYTES", "MOST_OUTWEIGHING", "MOST_WAITING_BYTES"),
}
DEFINITION = re.compile(
    r"^(?: *static const \w+ |#define | +(?=[A-Z_]+ =))(\w+)(?: =)? ([^,;/\n]+)", re.M
)
DEFINITIONS = [
    found
    for folder in ("lib", "udf", "cli", "server", "httpd", "gateway")
    for path in sorted((ROOT / folder).rglob("*.[ch]"))
    for found in DEFINITION.findall(path.read_text())
]


def evaluate(expression):
    """Products, shifts and differences of numbers and other constants."""
    expression = re.sub(r"INT64_C|size_t|[()]", "", expression).strip()
    for operator, combine in (("<<", int.__lshift__), (" - ", int.__sub__)):
        if operator in expression:
            return combine(*map(evaluate, expression.split(operator)))
    if "*" in expression:
        return math.prod(map(evaluate, expression.split("*")))
    known = dict(DEFINITIONS) | {"INT32_MAX": str(2**31 - 1)}
    return int(expression) if expression.isdigit() else evaluate(known[expression])


def stated(cell):
    number, power, unit = re.match(r"([\d,]+)(?:\^(\d+))? ?(\w*)", cell).groups()
    return int(number.replace(",", "")) ** int(power or 1) * UNITS.get(unit, 1)


def rows():
    lines = (ROOT / "tests/limits/limits.md").read_text().partition("\n## ")[0].splitlines()
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]
    return [dict(zip(table[0], cells, strict=True)) for cells in table[2:]]


def documented():
    return {
        (name, stated(row["Value"]))
        for row in rows()
        for name in re.findall(r"`(\w+)`", row["Constant"])
    }


def defined(wanted):
    return {(name, evaluate(text)) for name, text in DEFINITIONS if wanted(name)}


def test_every_limit_in_the_code_is_in_the_table():
    limits = defined(lambda name: "MOST_" in name and name not in NOT_LIMITS)
    assert ("JSON_MOST_DEPTH", 128) in limits
    assert limits - documented() == set()


def test_every_constant_in_the_table_has_that_value_in_the_code():
    names = {name for name, _ in documented()}
    assert documented() - defined(names.__contains__) == set()


def test_every_test_in_the_table_exists():
    known = set()
    for path in [*(ROOT / "tests").rglob("*_test.c"), *(ROOT / "tests/e2e").rglob("test_*.py")]:
        text = path.read_text()
        known |= {"/".join(name) for name in re.findall(r"^Test\((\w+), (\w+)", text, re.M)}
        known |= set(re.findall(r"^def (test_\w+)", text, re.M))
        known |= {f"test_both_sides[{name}]" for name in re.findall(r"^    \((\w+),", text, re.M)}
    named = {name for row in rows() for name in re.findall(r"`([^`]+)`", row["Test"])}
    assert named - known == set()


def test_the_manual_quotes_the_table():
    quoted = re.findall(r"(?m)^\| (.*) \| (\d.*) \|$", (ROOT / "docs/limits.md").read_text())
    assert quoted
    for what, value in quoted:
        assert any(row["What"].startswith(what) and row["Value"] == value for row in rows()), what
