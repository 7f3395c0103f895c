"""The manual's examples run, its links resolve, and it leaves nothing out."""

import re
import shlex
import subprocess

import pyarrow.parquet as pq
import pytest

from harness import tables
from harness.gateway import Gateway
from harness.install import ROOT, binary
from harness.manual import FENCED, PAGES, blocks, page, statements
from harness.worker import XML_CONFIG


def quoted(*names):
    """What those pages have in backticks."""
    return set(re.findall(r"`([^`\n]+)`", FENCED.sub("", "".join(map(page, names)))))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def declared(pattern, expression):
    sources = "".join(path.read_text() for path in ROOT.glob(pattern))
    found = set(re.findall(expression, sources))
    assert found
    return found


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_resolve(path):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", path.read_text())):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    links = (f"({path.relative_to(ROOT)})" for path in PAGES[1:])
    assert [link for link in links if link not in page("README.md")] == []


def test_every_config_key_is_documented():
    keys = declared("lib/*/*_keys.c", r'\{"\w+\.?",\s*"([^"]+)",\s*CONFIG_')
    listed = quoted("docs/configuration.md", "docs/guides/export.md", "docs/guides/upkeep.md")
    assert keys - listed == set()
    first_cells = "".join(re.findall(r"(?m)^\| (`.*?) \|", page("docs/configuration.md")))
    assert set(re.findall(r"`(.*?)`", first_cells)) - keys == set()


def test_the_list_of_commands_is_the_programs(new_host):
    """If this fails, paste the output of `icefence --help` into the page."""
    assert blocks(page("docs/commands.md"), "text") == [new_host().run("--help").stdout]


def test_every_sql_function_is_declared_and_documented():
    functions = declared("udf/fn_*.c", r'\.name = "(\w+)"')
    assert functions == declared("xml_config/*_function.xml", r"<command>icefence-udf (\w+)")
    signatures = (re.fullmatch(r"(iceberg_\w+)\(.*\)", t) for t in quoted("docs/sql-functions.md"))
    assert functions == {found[1] for found in signatures if found}


def test_every_promise_is_named_in_the_code_and_has_a_test():
    promises = re.findall(r"(?m)^- \*\*([A-Z]\d) .*\((`.*`)\)$", page("docs/guarantees.md"))
    assert len(promises) == len(re.findall(r"(?m)^- \*\*", page("docs/guarantees.md"))) > 0
    named = declared("[lgs]*/**/*.[ch]", r"\b[A-Z]\d\b")
    for promise, tests in promises:
        assert promise in named
        for test in re.findall("`(.*?)`", tests):
            assert (ROOT / "tests/e2e" / test).exists() or (ROOT / test).exists(), test


def test_the_listed_metrics_exist():
    sources = "".join(path.read_text() for path in ROOT.glob("[lgc]*/**/*.[ch]"))
    cells = re.findall(r"(?m)^\| (`.*?) \|", page("docs/gateway.md").split("## Metrics")[1])
    names = re.findall(r"`(?:follow_)?(\w+)`", "".join(cells))
    assert names
    assert [name for name in names if not re.search(rf'["_]{name}\b', sources)] == []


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


def test_the_catalog_servers_examples_name_real_options():
    usage = subprocess.check_output([binary("icefence-catalog"), "--help"], text=True)
    options = re.findall(r"--[a-z-]+", "".join(blocks(page("docs/catalog-server.md"), "sh")))
    assert options
    assert [option for option in options if f"  {option} " not in usage] == []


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
    for name in ("README.md", "docs/sql-functions.md", "docs/ingestion.md"):
        for statement in statements(page(name)):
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
