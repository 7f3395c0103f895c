"""`icefence doctor` finds each fault, names a remedy, and leaves a healthy host alone."""

import email.utils
import json
import os
import re
import subprocess
import time

import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType, StringType

from harness import faults, install, tables
from harness.clickhouse import literal
from harness.process import free_port
from harness.storage import local_path
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]


def examine(host, *arguments):
    """The findings. Each complaint has a remedy, and only a failure sets the exit status."""
    done = host.run("doctor", "--json", *arguments, status=None)
    findings = json.loads(done.stdout)
    assert all(("remedy" in each) == (each["level"] != "ok") for each in findings)
    assert done.returncode == any(each["level"] == "failure" for each in findings)
    return findings


def complaints(host, check, *arguments):
    found = (each for each in examine(host, *arguments) if each["check"] == check)
    return "\n".join(
        f"{each['level']}: {each['message']}; {each['remedy']}"
        for each in found
        if "remedy" in each
    )


def healthy(host, *arguments):
    """The checks that passed, of which none failed. Root is also told about another user."""
    findings = examine(host, *arguments)
    assert not [f for f in findings if "remedy" in f and "ClickHouse's user" not in f["message"]]
    return {each["check"] for each in findings}


@pytest.fixture
def name(namespace):
    return f"{namespace}.orders"


@pytest.fixture
def table(catalog, name, host):
    host.config.chmod(0o600)
    return tables.create_orders(catalog, name, [1, 2], [3])


@pytest.mark.catalogs("icefence", "seaweedfs")
def test_a_file_that_was_never_committed_is_shown(catalog, host, name, table):
    checks = {
        "config",
        "state",
        "catalog",
        "features",
        "login",
        "clock",
        "storage",
        "path",
        "metadata",
    }
    checks |= {"credentials"} if catalog.on_s3 else set()
    assert healthy(host, name) == checks
    planted = tables.plant_uncommitted(catalog, table, [666])
    assert planted.rpartition("/")[2] in complaints(host, "path", name)
    assert "remedy:" in host.run("doctor", name, "--strict", status=1).stdout


def test_a_table_that_keeps_every_metadata_file_is_shown(host, name, table):
    key = "write.metadata.delete-after-commit.enabled"
    assert key in host.run("doctor", name, "--strict").stdout
    short_log = {"write.metadata.previous-versions-max": "1"}
    table.transaction().set_properties(short_log).commit_transaction()
    assert key in host.run("doctor", name, "--strict", status=1).stdout
    table.transaction().set_properties({key: "true"}).commit_transaction()
    assert key not in host.run("doctor", name, "--strict").stdout


def test_a_host_that_only_runs_jobs_needs_no_sql_tables(host, name, table):
    host.configure({"sql.tables": None})
    assert "SQL may not name it" in complaints(host, "table", name)
    host.configure({"type": "append", "table": name, "target": "a.b"}, "job.orders")
    assert not complaints(host, "table", name)


def test_a_job_that_the_follower_would_refuse_is_shown(host, name, table):
    host.configure({"type": "append", "table": name}, "job.orders")
    assert "[job.orders]: the key 'target' is missing" in complaints(host, "config")


def test_a_commit_after_the_listing_is_no_alarm(host, proxy, name, table):
    proxy.on("GET", "/tables/", faults.before(lambda: table.append(tables.orders([4]))), times=2)
    assert "path" in healthy(host, name)


@pytest.mark.catalogs("icefence-s3")
def test_wrong_storage_keys_are_found_without_naming_a_table(host, table):
    host.configure({"s3.secret-access-key": "mistaken-secret"})
    found = complaints(host, "table")
    assert "failure" in found
    assert "403" in found
    assert "mistaken-secret" not in found


@pytest.mark.parametrize(
    ("settings", "check", "expected"),
    [
        ({"warehose": "x"}, "config", "did you mean 'warehouse'?"),
        ({"sql.tables": None}, "config", "warning: SQL may name no table"),
        ({"sql.tables": "other.*"}, "table", "SQL may not name it; add it to sql.tables"),
        ({"allowed-locations": None}, "table", "outside the allowed locations"),
        ({"verify": "catalog"}, "storage", "warning: not checked"),
    ],
)
def test_a_wrong_setting(host, name, table, settings, check, expected):
    host.configure(settings)
    assert expected in complaints(host, check, name)


def test_an_open_secret_a_bad_state_folder_and_no_catalog_are_all_reported(new_host):
    host = new_host({"uri": f"http://127.0.0.1:{free_port()}", "token": "t", "timeout-ms": 200})
    host.config.chmod(0o644)
    host.configure({"state-dir": host.config}, "icefence")
    assert "open to every user" in complaints(host, "config")
    assert "failure" in complaints(host, "state")
    assert "failure" in complaints(host, "catalog")


def test_a_file_that_the_config_names_is_missing(host, name, table):
    host.configure({"ssl.cabundle": "gone.pem"})
    assert f"cannot read {host.folder}/gone.pem" in complaints(host, "config", name)


def test_no_config_file_leads_to_setup(host):
    host.config.unlink()
    assert "run icefence setup" in complaints(host, "config")


@pytest.mark.parametrize(("status", "level"), [(401, "failure"), (403, "warning")])
def test_a_refused_login(host, proxy, status, level):
    proxy.on("GET", "/namespaces$", Reply.error(status, "who?"))
    assert complaints(host, "login").startswith(
        f"{level}: catalog 'default' answered HTTP {status}"
    )


@pytest.mark.parametrize(
    ("skew", "expected"), [(400, "warning.*behind"), (-2000, "failure.*ahead")]
)
def test_clock_skew(host, proxy, skew, expected):
    date = email.utils.formatdate(time.time() + skew, usegmt=True)
    proxy.on("GET", "/namespaces$", Reply.of({"namespaces": []}, headers={"Date": date}))
    assert re.match(expected, complaints(host, "clock"))


def test_an_unsettled_commit(host, proxy, name, table):
    file = local_path(table.location()) / "more.parquet"
    pq.write_table(tables.orders([4]), file)
    host.configure({"commit.retry.total-timeout-ms": 1})
    proxy.on("POST", "/tables/", Reply.error(503), times=None)
    host.run("register", name, file, status=3)
    assert "unsettled commits: 1; run icefence recover" in complaints(host, "state", name)


def test_a_server_with_drifting_views(host, name, table):
    clickhouse = host.listening_clickhouse()
    arguments = (name, "--clickhouse", clickhouse.url)
    source = f"eval(iceberg_safe_attach('{name}'))"
    clickhouse.query(f"""
        CREATE VIEW `every column` AS SELECT * FROM {source};
        CREATE VIEW only_ids AS SELECT tuple(id)::Tuple(n Nullable(Int64)) AS t FROM {source};
        CREATE VIEW regions AS SELECT region FROM {source};
        CREATE VIEW any_table AS SELECT * FROM eval(iceberg_safe_attach({{name:String}}))""")
    assert healthy(host, *arguments) >= {"functions", "read", "profile", "tables", "views"}

    with table.update_schema() as schema:
        schema.update_column("total", LongType()).add_column("note", StringType())
        schema.rename_column("region", "area")
    first, second = complaints(host, "views", *arguments).splitlines()
    assert "default.every column" in first
    assert (
        "total is Nullable(Int32) and not Nullable(Int64), it lacks note, region is gone" in first
    )
    assert "default.regions" in second

    (clickhouse.folder / "user_scripts/icefence-udf").unlink()
    clickhouse.restart()
    assert "run icefence setup" in complaints(host, "functions", "--clickhouse", clickhouse.url)


def test_a_server_without_the_profile(host, table):
    clickhouse = host.listening_clickhouse(profile=False)
    host.configure({"url": clickhouse.url}, "clickhouse.main")
    folder = literal(f"{local_path(table.location())}/")
    pin = f"iceberg_metadata_file_path = 'metadata/{table.metadata_location.rpartition('/')[2]}'"
    clickhouse.query(f"""
        CREATE TABLE bare ENGINE = IcebergLocal({folder});
        CREATE TABLE pinned ENGINE = IcebergLocal({folder}) SETTINGS {pin};
        CREATE VIEW bare_view AS SELECT * FROM icebergLocal({folder});
        CREATE VIEW pinned_view AS SELECT * FROM icebergLocal({folder}, SETTINGS {pin})""")
    assert re.findall(r"default\.(\w+ is [\w ]+)", complaints(host, "tables")) == [
        *("bare is not pinned", "bare is writable", "bare_view is not pinned", "pinned is writable")
    ]
    profile = complaints(host, "profile")
    assert "eval() is off" in profile
    assert "may turn on allow_insert_into_iceberg" in profile


def test_a_server_that_only_the_follower_uses(host, name, table):
    clickhouse = host.listening_clickhouse()
    config = clickhouse.folder / "config.xml"
    config.write_text(config.read_text().replace("*_function.xml", "none.xml"))
    clickhouse.restart()
    host.configure({"url": clickhouse.url}, "clickhouse.default")
    assert "failure: the server lacks iceberg_head" in complaints(host, "functions")
    host.configure({"sql.tables": None})
    host.configure({"type": "attach", "table": name, "target": name, "as": "view"}, "job.orders")
    host.run("follow", "--once")
    assert healthy(host) >= {"functions", "tables"}


def test_a_full_state_disk(host, table):
    """A limit on the size of files stands in for it: both take an empty file, but no bytes."""
    argv = ["prlimit", "--fsize=0", install.binary("icefence"), "doctor"]
    env = os.environ | host.env
    done = subprocess.run(argv, env=env, capture_output=True, text=True, restore_signals=False)
    assert done.returncode == 1
    assert re.search(r"failure +state .*\n.*free space", done.stdout)
    assert not list(host.state_dir.glob("doctor-*"))


def test_something_else_than_clickhouse(host, catalog):
    assert "failure" in complaints(host, "clickhouse", "--clickhouse", catalog.uri)
