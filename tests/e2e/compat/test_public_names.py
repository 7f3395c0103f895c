"""Every name that a release made public still exists, and is accepted. New ones may join them."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import install, installation
from harness.web import fetch


@pytest.fixture
def names(stopped):
    return stopped.recorded("names")


def missing(released, current):
    return sorted(set(released) - set(current))


def test_commands_take_their_options(stopped, names):
    for command, released in names["options"].items():
        assert missing(released, installation.options("icefence", command)) == []
        words = [option + "1" if option.endswith("=") else option for option in released]
        stopped.host.run(command, *(word for word in words if word != "--help"), "--help")


def test_the_server_takes_its_options(stopped, names):
    assert missing(names["catalog-options"], installation.options("icefence-catalog")) == []
    numbers = ["cache-mib", "max-connections", "idle-timeout", "token-lifetime", "sweep-after"]
    api = stopped.serve(
        "catalog.db",
        *("--strict", "--allow-location", "s3://other/", "--storage", "s3.region=us-east-1"),
        *("--client-default", "a=b", *(word for name in numbers for word in (f"--{name}", 50))),
    )
    assert api.send("GET", "config").ok().json()["defaults"]["a"] == "b"


def test_config_keys_are_read(site, names):
    keys = [line.split() for line in names["config-keys"]]
    assert [key for key in keys if not installation.accepts_key(site, *key)] == []
    assert not installation.accepts_key(site, "job.other", "no-such-key", "1")


def test_json_has_the_same_fields(site, names):
    assert site.host.json("head", "shop.orders").items() >= names["answers"]["head"].items()
    history = site.host.json("history", "shop.orders")
    for now, then in zip(history, names["answers"]["history"], strict=True):
        assert now.items() >= then.items()
    current = installation.command_fields(site)
    lost = {line: missing(fields, current[line]) for line, fields in names["json-fields"].items()}
    assert {line: fields for line, fields in lost.items() if fields} == {}


def test_routes_answer_alike_and_are_counted(site, names):
    advertised = site.api.send("GET", "config").json()["endpoints"]
    assert missing([route for route in names["routes"] if "{prefix}" in route], advertised) == []
    assert installation.route_statuses(site.api, list(names["routes"])) == names["routes"]
    metrics = fetch("GET", f"{site.catalog.uri}/metrics").ok().body.decode()
    assert missing(names["catalog-metrics"], installation.metric_names(metrics)) == []


def test_the_library_exports_its_symbols(names):
    library = install.build_dir() / "lib/libicefence.so"
    assert missing(names["c-symbols"], installation.c_symbols(library)) == []


def current_header():
    return next(install.ROOT.glob("lib/**/icefence.h"))


def test_constants_keep_their_values(stopped):
    def constants(header):
        return re.findall(r"ICEFENCE_\w+ = \d+", header.read_text())

    assert missing(constants(stopped.release / "icefence.h"), constants(current_header())) == []


@pytest.mark.parametrize("header", ["released", "current"])
def test_a_c_program_runs_on_the_current_library(site, names, header):
    include = site.release if header == "released" else current_header().parent
    program, library = site.folder / "program", install.build_dir() / "lib"
    source = Path(__file__).with_name("program.c")
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-licefence"]
    subprocess.run(["cc", "-std=c99", f"-I{include}", source, "-o", program, *linking], check=True)
    argv = [program, site.host.config, site.local(4, 5)]
    lines = subprocess.run(argv, check=True, capture_output=True, text=True).stdout.splitlines()

    head = names["answers"]["head"]
    table = site.catalog.client.load_table("shop.orders")
    committed_at = table.snapshot_by_id(head["snapshot_id"]).timestamp_ms
    new = table.current_snapshot().snapshot_id
    assert lines == [
        f"head {head['metadata_location']} {head['table_uuid']} main storage",
        f"v2 1 {head['snapshot_id']} 2 {committed_at} 3",
        "attach 1",
        f"commit 1 {new} 1 2",
        f"commit 2 {new} 0 0",
        "missing 3 3 1",
    ]
    assert site.ids("shop.orders") == [1, 2, 3, 4, 5]
    assert site.ids("shop.in_flight") == [1, 2]
