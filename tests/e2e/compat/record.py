"""Pins a release: has its programs write every stored format, and lists its public names.

Usage: scripts/python tests/e2e/compat/record.py CHECKOUT

CHECKOUT is the release's source, built in CHECKOUT/build. The result goes to releases/VERSION, and
is never edited. It needs Debian's libfaketime: the programs run a year behind, so that leases and
grace periods are as old in the first test run as in any later one.
"""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from harness import commits, faults, install, installation
from harness.clickhouse import literal
from harness.installation import DELETE_NOW, ROOT, Installation
from harness.plain_commits import SCHEMA
from harness.postgres import Postgres
from harness.web import Reply, fetch

YEAR = 365 * 24 * 3600
LOCKS = ("locks", "*.lock")  # empty files, which are made on demand
PROGRAMS = ("icefence", "icefence-catalog", "icefence-udf")


def save(path, document):
    path.write_text(json.dumps(document, indent=1) + "\n")


def use_programs(checkout, folder):
    """Makes the harness run the release's programs, with their clock set back."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    clock = f"LD_PRELOAD={library} FAKETIME=-{YEAR} FAKETIME_DONT_FAKE_MONOTONIC=1"
    (folder / "bin").mkdir(parents=True)
    for name in PROGRAMS:
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\n{clock} exec "{checkout}/build/bin/{name}" "$@"\n')
        script.chmod(0o755)
    os.environ["ICEFENCE_BUILD"] = str(folder)


def kill_at(site, server, method, pattern, *command, served=False):
    """Runs a command, and kills it at a request, which takes effect only if `served`."""
    server.on(method, pattern, hold := faults.Hold(then=faults.silence))
    child = site.host.spawn(*command)
    hold.wait()
    child.kill()
    if served:
        hold.deliver()


def set_properties(site, table, properties):
    site.catalog.commit(table, [{"action": "set-properties", "updates": properties}]).ok()


def fill_catalog(site, namespace):
    """A row of each kind in the running catalog. Returns what the tests need to know of them."""
    api, table = site.api, f"{namespace}.orders"
    api.send("POST", "namespaces", {"namespace": [namespace], "properties": {"team": "é"}}).ok()
    api.send("POST", "namespaces", {"namespace": [namespace, "eu"]}).ok()
    site.host.run("ingest", table, site.local(1, 2), "--create", "--batch-id", "first")
    version = {"version-id": 1, "schema-id": 0, "timestamp-ms": 1, "summary": {}}
    version["default-namespace"] = [namespace]
    version["representations"] = [{"type": "sql", "sql": "SELECT 1", "dialect": "spark"}]
    view = {"name": "recent", "schema": SCHEMA, "view-version": version, "properties": {}}
    api.send("POST", f"namespaces/{namespace}/views", view).ok()
    return {"namespace": namespace}


def crash_catalog(site, known):
    """Leaves the record of an idempotency key, and the file of a commit that did not finish."""
    api, namespace = site.api, known["namespace"]
    paths = ["namespaces", f"namespaces?parent={namespace}", f"namespaces/{namespace}"]
    paths += [f"namespaces/{namespace}/{part}" for part in ("tables/orders", "views/recent")]
    known["request"] = {"name": "keyed", "schema": SCHEMA}
    target = f"namespaces/{namespace}/tables"
    created = api.send("POST", target, known["request"], Idempotency_Key="key").ok()
    known["created"] = created.json()["metadata-location"]
    known["replies"] = {path: api.send("GET", path).ok().json() for path in [*paths, target]}
    before = set(site.bucket.files)
    site.bucket.on("PUT", "metadata.json", faults.after(site.catalog.child.kill))
    with contextlib.suppress(OSError):
        set_properties(site, f"{namespace}.keyed", {"lost": "yes"})
    (unfinished,) = set(site.bucket.files) - before
    return known | {"unfinished": f"{ROOT}/{unfinished}"}


def record_postgres(site, out):
    state_dir = site.host.state_dir
    site.host.configure({"state-dir": site.folder / "other-state"}, "icefence")
    with Postgres(site.folder / "postgres.log") as postgres:
        uri = postgres.new_database()
        site.serve(uri)
        save(out / "postgres.json", crash_catalog(site, fill_catalog(site, "depot")))
        (out / "postgres.sql").write_text(postgres.dump(uri))
    site.host.configure({"state-dir": state_dir}, "icefence")


def record_batches(site, out):
    host = site.host
    for number in (1, 2, 4):
        file = site.stage(f"in/numbered-{number}.parquet", number)
        batch = ("--writer", "kafka/0", "--epoch", 7, "--batch-id", number)
        host.run("register", "shop.numbered", file, "--create", *batch)
    # Only the table's property can now tell of these batches.
    host.run("ingest", "shop.numbered", site.local(5))
    host.run("expire", "shop.numbered", "--older-than", 0)

    file = site.stage("in/named.parquet", 1)
    host.run("register", "shop.named", file, "--create", "--batch-id", "registered")
    host.run("ingest", "shop.named", site.local(2), "--batch-id", "uploaded")
    host.run("ingest", "shop.named", site.local(3))
    set_properties(site, "shop.named", {"icefence.batch-id.window-ms": str(100 * YEAR * 1000)})
    shutil.copy(site.local(2), out / "uploaded.parquet")


def record_upkeep(site):
    host = site.host
    for name in ("littered", "swept"):
        host.run("ingest", f"shop.{name}", site.local(1), "--create")
        folder = site.catalog.load(f"shop.{name}")["metadata"]["location"]
        site.stage(f"{folder.removeprefix(f'{ROOT}/')}/data/orphan.parquet", 9)
        host.run("gc", f"shop.{name}")
    kill_at(site, site.bucket, "DELETE", "orphan", "gc", "shop.swept", *DELETE_NOW)

    host.configure({"staging-prefix": f"{ROOT}/owned/", "staging-owned": "true"}, "table.shop.fed")
    host.run("register", "shop.fed", site.stage("owned/live.parquet", 1), "--create")
    source, destination = ({"namespace": ["shop"], "name": name} for name in ("fed", "renamed"))
    site.api.send("POST", "tables/rename", {"source": source, "destination": destination}).ok()


def record_unfinished_commits(site):
    host, proxy = site.host, site.running.enter_context(faults.Proxy(site.catalog.uri))
    host.configure({"uri": proxy.url})
    for name in ("doomed", "unsent", "in_flight", "unanswered"):
        host.run("ingest", f"shop.{name}", site.local(1), "--create")
    proxy.on(*commits.COMMIT, Reply.error(403))
    file = site.stage("in/doomed.parquet", 2)
    kill_at(site, site.bucket, "DELETE", "in/doomed", "register", "shop.doomed", file, "--own")
    file = site.local(2)
    kill_at(site, site.bucket, "PUT", "avro", "ingest", "shop.unsent", file, served=True)
    kill_at(site, proxy, *commits.COMMIT, "ingest", "shop.in_flight", file)
    kill_at(site, proxy, *commits.COMMIT, "ingest", "shop.unanswered", file, served=True)
    host.configure({"uri": site.catalog.uri})


def dump_clickhouse(engine):
    """Statements that make each table again, with its uuid, its comment and its rows."""
    statements = ["CREATE DATABASE local", "CREATE DATABASE _icefence"]
    for name, kind, path in engine.rows(
        "SELECT database || '.' || name, engine, metadata_path FROM system.tables"
        " WHERE database IN ('local', '_icefence') ORDER BY engine LIKE '%View', name"
    ):
        # The file, since SHOW CREATE hides a table function's arguments.
        stored = " ".join((engine.folder / "data" / path).read_text().split())
        definition = re.sub(r"^ATTACH (.*?) _ ", rf"CREATE \1 {name} ", stored)
        # With columns, ClickHouse would try to create the Iceberg table.
        definition = re.sub(r" \( `.*\)(?= ENGINE = Iceberg)", "", definition)
        # Without EMPTY, making a refreshable view would refresh it.
        statements.append(definition.replace(" DEFINER =", " EMPTY DEFINER ="))
        if kind == "MergeTree":
            where = f"database || '.' || table = {literal(name)}"
            found = engine.rows(f"SELECT name FROM system.columns WHERE {where} ORDER BY position")
            columns = ", ".join(column for (column,) in found)
            if values := engine.query(f"SELECT {columns} FROM {name}", "Values").decode():
                statements.append(f"INSERT INTO {name} ({columns}) VALUES {values}")
    return statements


def record_follower(site, out):
    host = site.host
    engine = host.clickhouse(s3=site.bucket.storage)
    front = site.add_jobs(engine)
    host.run("follow", "--once", "copy", "cut")
    host.run("register", "shop.orders", site.stage("in/third.parquet", 3))
    host.run("follow", "--once", "copy", "pinned", "viewed")
    engine.query("CREATE TABLE local.totals (total Nullable(Int64)) ORDER BY tuple()")
    engine.query(
        "CREATE MATERIALIZED VIEW local.revenue REFRESH EVERY 1 YEAR APPEND TO local.totals"
        " EMPTY AS SELECT sum(total) AS total FROM local.copy"
    )
    host.run("follow", "--once", "revenue")

    # The job `cut` dies when its step is committed, and not yet published.
    hold = faults.Hold(then=faults.silence)
    front.on("POST", "", lambda r, serve: hold(r, serve) if b"MOVE" in r.body else serve(r), None)
    follower = host.spawn("follow", "--once", "cut")
    hold.wait()
    follower.kill()
    front.rules.clear()

    addresses = {"clickhouse": front.url, "store": site.bucket.url}
    save(out / "clickhouse.json", addresses | {"statements": dump_clickhouse(engine)})
    shutil.copytree(host.state_dir, out / "state", ignore=shutil.ignore_patterns(*LOCKS))
    return installation.follower_metrics(host)


def record_ddl(site, out):
    at = datetime(2025, 3, 31, 22, 0, 0, 123456)
    rows = {"id": [1], "at": [at], "at_utc": pa.array([at], pa.timestamp("us", "UTC"))}
    rows |= {"day": [at.date()], "visits": [[at]]}
    file = out / "events.parquet"
    file.write_bytes(commits.parquet(pa.table(rows)))
    site.host.run("ingest", "shop.events", file, "--create")
    (out / "ddl").mkdir()
    for name in ("orders", "events"):
        printed = site.host.run("ddl", f"shop.{name}").stdout
        (out / f"ddl/{name}.sql").write_text(printed)
    export = site.host.run("ddl", "shop.events", "--export", "shop.raw").stdout
    (out / "ddl/export.sql").write_text(export)


def record_drops(site, out):
    written = site.folder / "drops"
    (written / "user_scripts").mkdir(parents=True)
    shutil.copy(site.host.config, config := site.folder / "setup.ini")
    folders = ("--clickhouse-dir", written, "--scripts-dir", written / "user_scripts")
    site.host.run("setup", "--config", config, *folders, "--clickhouse-version", 26.11, "--writes")
    shutil.copytree(written, out / "xml", ignore=shutil.ignore_patterns("user_scripts"))
    for path in out.glob("xml/*_function.xml"):
        path.write_text(path.read_text().replace(str(config), "CONFIG-FILE"))


def record_credentials(out):
    program = [install.binary("icefence-catalog"), "add"]
    secrets = {}
    for kind, name, role in [("client", "etl", "read-write"), ("token", "board", "read-only")]:
        argv = [*program, kind, name, role, "--credentials", out / "credentials"]
        secrets[name] = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    save(out / "secrets.json", {name: text.split()[-1] for name, text in secrets.items()})


def copy_database(source, target):
    with contextlib.closing(sqlite3.connect(source)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(source, target)


def record_stored(site, out):
    """Returns the follower's metrics, which need its engine."""
    record_credentials(out)
    record_postgres(site, out)
    site.serve()
    known = fill_catalog(site, "shop")
    copy_database(site.folder / "catalog.db", out / "backup.db")
    record_batches(site, out)
    record_upkeep(site)
    record_ddl(site, out)
    record_drops(site, out)
    record_unfinished_commits(site)
    metrics = record_follower(site, out)
    save(out / "sqlite.json", crash_catalog(site, known))
    copy_database(site.folder / "catalog.db", out / "catalog.db")
    site.bucket.save(out / "bucket.tar.xz")
    return metrics


def config_keys(checkout):
    """Each key in the source's tables, with a value of each form that it takes."""
    samples = {"TEXT": "a.b", "URL": "{url}", "PATH": "a-file", "NUMBER": "5000", "BOOL": "false"}
    samples |= {"SIZE": "1MiB", "SECRET": "id:secret"}
    special = {"state-dir": "../host/state", "allowed-locations": f"{ROOT}/"}
    row = r'\{"([a-z.]+)", "([^"]+)", CONFIG_(\w+), (?:"(.*)"|NULL)\}'
    for path in sorted(checkout.glob("lib/**/*.c")):
        for kind, key, form, choices in re.findall(row, path.read_text()):
            section = {"catalog.": "catalog.default", "table.": "table.a.b"}.get(kind, kind)
            section, key = re.sub(r"\.$", ".other", section), key.replace("*", "name")
            for value in choices.split("|") if choices else [special.get(key, samples[form])]:
                yield section, key, value
            if form == "SECRET":
                yield section, f"{key}.file", "a-file"
                yield section, f"{key}.env", "A_SECRET"


def record_names(site, checkout, out):
    api, host = site.serve(), site.host
    commands = sorted(path.stem.removeprefix("cmd_") for path in checkout.glob("cli/cmd_*.c"))
    keys = list(config_keys(checkout))
    refused = [key for key in keys if not installation.accepts_key(site, *key)]
    assert not refused, refused
    shutil.copy(checkout / "lib/include/icefence.h", out)
    shutil.copy(checkout / "xml_config/iceberg_table.sql", out / "ddl")
    routes = api.send("GET", "config").json()["endpoints"]
    routes += ["GET /v1/config", "POST /v1/oauth/tokens", "GET /health", "GET /ready"]
    return {
        "c-symbols": installation.c_symbols(checkout / "build/lib/libicefence.so"),
        "options": {command: installation.options("icefence", command) for command in commands},
        "catalog-options": installation.options("icefence-catalog"),
        "config-keys": [" ".join(key) for key in keys],
        "answers": {name: host.json(name, "shop.orders") for name in ("head", "history")},
        "json-fields": installation.command_fields(site),
        "routes": installation.route_statuses(api, routes),
        "catalog-metrics": installation.metric_names(
            fetch("GET", f"{site.catalog.uri}/metrics").ok().body.decode()
        ),
    }


def main(checkout, work):
    use_programs(checkout, work / "build")
    version = subprocess.check_output([install.binary("icefence"), "--version"], text=True)
    out = Path(__file__).parent / "releases" / version.split()[-1]
    out.mkdir(parents=True)
    with Installation(work / "stored", behind=YEAR) as site:
        metrics = record_stored(site, out)
    with Installation(work / "names", out, behind=YEAR) as site:
        names = record_names(site, checkout, out)
    save(out / "names.json", names | {"follower-metrics": metrics})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
