"""The manual's examples run, its links resolve, and it leaves nothing out."""

import re
import shlex

import pyarrow.parquet as pq
import pytest

from harness import tables
from harness.gateway import Gateway
from harness.install import ROOT
from harness.worker import XML_CONFIG

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name):
    return (ROOT / name).read_text()


def blocks(text, language):
    return [body for kind, body in FENCED.findall(text) if kind == language]


def anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def declared(pattern, expression):
    sources = "".join(path.read_text() for path in ROOT.glob(pattern))
    found = set(re.findall(expression, sources))
    assert found
    return found


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_resolve(path):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", path.read_text())):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in page("README.md")] == []


def test_every_config_key_is_documented():
    keys = declared("lib/*/*_keys.c", r'\{"\w+\.?",\s*"([^"]+)",\s*CONFIG_')
    assert keys - set(re.findall(r"`([^`\n]+)`", page("docs/configuration.md"))) == set()


def test_every_command_is_documented():
    commands = {path.stem.removeprefix("cmd_") for path in ROOT.glob("cli/cmd_*.c")}
    assert commands - anchors(page("docs/commands.md")) == set()


def test_every_sql_function_is_declared_and_documented():
    functions = declared("udf/fn_*.c", r'\.name = "(\w+)"')
    assert functions == declared("xml_config/*_function.xml", r"<command>icefence-udf (\w+)")
    assert functions - anchors(page("docs/sql-functions.md")) == set()


def test_every_c_function_is_documented():
    functions = declared("lib/include/icefence.h", r"ICEFENCE_API [^(\n]*?(icefence_\w+)\(")
    assert functions - set(re.findall(r"`(\w+)`", page("docs/c-api.md"))) == set()


def test_the_listed_errors_exist():
    sources = "".join(path.read_text() for path in ROOT.glob("lib/**/*.c"))
    sources = re.sub(r'"\s+"', "", sources)
    listed = re.findall(r"^\| `(.*?)` \|", page("docs/operations.md").split("## Errors")[1], re.M)
    assert listed
    assert [text for text in listed if text not in sources] == []


def test_config_examples_are_valid(new_host):
    host = new_host()
    examples = [block for path in PAGES for block in blocks(path.read_text(), "ini")]
    assert examples
    for example in examples:
        inline = re.sub(r"\.(file|env) *=", " =", example)
        host.config.write_text(f"{inline}\n[catalog.own]\nuri = http://127.0.0.1:1\n")
        host.run("fence", "own:shop.orders")  # reads the config, and contacts nothing


def test_every_page_names_real_commands_and_options(new_host):
    host = new_host()
    texts = (path.read_text() for path in PAGES)
    scripts = "".join(b for text in texts for kind in ("sh", "console") for b in blocks(text, kind))
    calls = re.findall(r"(?m)^(?:[^#\n]* )?icefence ([a-z].*)", scripts.replace("\\\n", ""))
    assert calls
    for call in calls:
        host.run(*shlex.split(call.split(" | ")[0], comments=True), "--help")


@pytest.fixture
def localize(catalog, namespace, host, tmp_path, monkeypatch):
    """Builds what the examples speak of, and gives a function that points them at it."""
    table = tables.create_orders(catalog, f"{namespace}.orders", [1, 2, 3])
    first = tables.head_id(table)
    table.manage_snapshots().create_tag(first, "audit").commit()
    table.append(tables.orders([4, 5, 6]))
    lake = f"{catalog.root}/{namespace}-staging"
    monkeypatch.chdir(tmp_path)
    pq.write_table(tables.orders([7]), "day1.parquet")
    catalog.storage.write(f"{lake}/in/b42/part.parquet", (tmp_path / "day1.parquet").read_bytes())
    host.configure({"staging-prefix": f"{lake}/in/"}, f"table.{namespace}.orders")
    names = {"shop.": f"{namespace}.", "s3://lake": lake, "5064848044178965973": str(first)}
    return lambda text: re.sub("|".join(map(re.escape, names)), lambda m: names[m[0]], text)


@pytest.mark.catalogs("icefence-s3")
def test_sql_examples_run(localize, host):
    host.configure({"plan": "gateway"}, "icefence")
    gateway = Gateway(host)
    clickhouse = host.clickhouse(config=gateway.collection)
    clickhouse.query(host.run("ddl", "--database", "lake").stdout)
    clickhouse.query((XML_CONFIG / "iceberg_table.sql").read_text())
    for name in ("README.md", "docs/sql-functions.md"):
        script = re.sub("--.*", "", "".join(blocks(page(name), "sql")))
        for statement in script.split(";")[:-1]:
            assert clickhouse.rows(localize(statement)), statement
    assert clickhouse.value(localize("SELECT iceberg_head('shop.orders').total_records")) == 7


@pytest.mark.catalogs("icefence")
def test_command_examples_run(localize, host):
    lines = "".join(blocks(page("docs/commands.md"), "sh")).splitlines()
    assert lines
    for line in lines:
        program, *arguments = shlex.split(localize(line))
        assert program == "icefence"
        if arguments[0] == "setup":
            arguments += ["--clickhouse-dir", "etc", "--scripts-dir", "scripts"]
        host.run(*arguments)
    assert host.json("head", localize("shop.orders"))["total_records"] == 7
