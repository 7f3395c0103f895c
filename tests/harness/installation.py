"""A whole installation (a bucket, the catalog server and a host), empty or as a release left it.

tests/e2e/compat/record.py fills one with a release's programs, and saves it. The tests beside that
script bring it back under the current programs. Both list the public names in the same way.
"""

import contextlib
import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from harness import commits, install, tables
from harness.bucket import Bucket
from harness.catalog import Catalog
from harness.clickhouse import ClickHouse
from harness.front import Front
from harness.host import Host
from harness.process import Child, Closing, accepts, free_port
from harness.server import Api
from harness.web import fetch

RELEASES = sorted((install.ROOT / "tests/e2e/compat/releases").glob("*"))
ROOT = "s3://lake"
DELETE_NOW = ("--delete", "--grace", "0", "--allow-short-grace")
JOBS = {
    "copy": {"type": "append", "table": "shop.orders", "target": "local.copy"},
    "cut": {"type": "append", "table": "shop.orders", "target": "local.cut"},
    "pinned": {"type": "attach", "table": "shop.orders", "target": "local.pinned"},
    "viewed": {"type": "attach", "table": "shop.orders", "target": "local.viewed", "as": "view"},
    "revenue": {"type": "refresh", "table": "shop.orders", "views": "local.revenue"},
}


class Installation(Closing):
    """`release` is a folder that record.py wrote. The catalog runs once `serve` is called."""

    def __init__(self, folder: Path, release: Path | None = None, behind: int = 0) -> None:
        self.folder, self.release = folder, release
        self.running = contextlib.ExitStack()
        self.bucket = self.running.enter_context(Bucket(behind))
        self.host = self.running.enter_context(Host(folder / "host"))
        if release:
            self.bucket.load(release / "bucket.tar.xz")
            # The copies are new, like the files of a release that was running a moment ago.
            shutil.copytree(
                release / "state",
                self.host.state_dir,
                copy_function=shutil.copy,
                dirs_exist_ok=True,
            )
            for name in ("catalog.db", "backup.db", "credentials"):
                shutil.copy(release / name, folder)

    def recorded(self, name: str) -> Any:
        """What the release's NAME.json holds."""
        return json.loads((self.release / f"{name}.json").read_text())

    def serve(self, db: str = "catalog.db", *flags: object) -> Api:
        """Starts a catalog server, on a file in our folder or a URI, and points the host at it."""
        port, storage = free_port(), self.bucket.storage
        argv = [install.binary("icefence-catalog"), "--listen", f"127.0.0.1:{port}", *flags]
        argv += [
            "--warehouse",
            f"{ROOT}/warehouse",
            "--db",
            db if "://" in db else self.folder / db,
        ]
        child = Child(argv, self.folder / f"catalog-{port}.log", storage.environment())
        self.running.enter_context(child)
        child.wait_for(lambda: accepts(port), "the catalog listens")
        self.catalog = Catalog("icefence-s3", f"http://127.0.0.1:{port}", ROOT, storage, child)
        self.api = Api(self.catalog)
        self.host.configure(self.catalog.settings())
        return self.api

    def stage(self, key: str, *ids: int) -> str:
        """The location of a new file of orders."""
        fetch("PUT", f"{self.bucket.url}/lake/{key}", commits.parquet(tables.orders(ids))).ok()
        return f"{ROOT}/{key}"

    def local(self, *ids: int) -> Path:
        path = self.folder / f"orders-{ids[0]}.parquet"
        path.write_bytes(commits.parquet(tables.orders(ids)))
        return path

    def holds(self, location: str) -> bool:
        return location.removeprefix(f"{ROOT}/") in self.bucket.files

    def ids(self, table: str) -> list[int]:
        """As PyIceberg reads them."""
        return [row["id"] for row in tables.rows(self.catalog.client.load_table(table))]

    def add_jobs(self, engine: ClickHouse) -> Front:
        front = self.running.enter_context(Front(engine))
        self.host.configure({"url": front.url}, "clickhouse.default")
        for name, keys in JOBS.items():
            self.host.configure(keys, f"job.{name}")
        return front

    def close(self) -> None:
        self.running.close()


def refresh_record(url: str) -> str:
    """Where release 0.1 notes the job `revenue`. The name depends on ClickHouse's address."""
    identity = f"'{url}''local''revenue''shop.orders'"
    return f"follow/{hashlib.sha256(identity.encode()).hexdigest()[:32]}.refreshed.json"


def _output(*argv: object) -> str:
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True).stdout


def c_symbols(library: Path) -> list[str]:
    listed = _output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    return listed + re.findall(r"SONAME\s+(\S+)", _output("objdump", "-p", library))


def options(program: str, *command: str) -> list[str]:
    """Each as --flag, or as --option= if it takes a value."""
    usage = _output(install.binary(program), *command, "--help")
    found = re.findall(r"^ +(--[\w-]+)( [A-Z])?", usage, re.M)
    return [name + ("=" if value else "") for name, value in found]


def metric_names(text: str) -> list[str]:
    """Each metric with its type, and each sample's name with each of its labels."""
    names = set(re.findall(r"^# TYPE (.*)", text, re.M))
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.M):
        names |= {name, *(f"{name}{{{label}}}" for label in re.findall(r'(\w+)="', labels))}
    return sorted(names)


def follower_metrics(host: Host) -> list[str]:
    port = free_port()
    with host.spawn("follow", "copy", "--metrics-listen", f"127.0.0.1:{port}") as follower:
        follower.wait_for(lambda: accepts(port), "the follower listens")
        return metric_names(fetch("GET", f"http://127.0.0.1:{port}/metrics").ok().body.decode())


def route_statuses(api: Api, routes: list[str]) -> dict[str, int]:
    """The status of a request to each "METHOD PATH", with an empty object for a body."""
    names = {"prefix": "", "namespace": "shop", "table": "orders", "view": "recent"}
    statuses = {}
    for route in sorted(routes, key=lambda route: route.startswith("DELETE")):
        method, path = route.format(**names).replace("//", "/").split()
        body = {} if method == "POST" else None
        statuses[route] = fetch(method, api.catalog.uri + path, body).status
    return statuses


def _fields(value: Any, path: str = "") -> set[str]:
    if isinstance(value, dict):
        return {each for key in value for each in _fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {each for item in value for each in _fields(item, f"{path}[]")}
    return {path} if value is None else {path, f"{path}: {type(value).__name__}"}


def json_fields(printed: str) -> list[str]:
    """The path of each field in one document or several, alone and with its value's type."""
    found: set[str] = set()
    while printed := printed.lstrip():
        document, end = json.JSONDecoder().raw_decode(printed)
        found, printed = found | _fields(document), printed[end:]
    return sorted(found)


def command_fields(site: Installation) -> dict[str, list[str]]:
    """Runs every command that prints JSON, on a saved installation, which they change."""
    places = {
        "FILE": site.local(70),
        "STAGED": site.stage("in/fields.parquet", 71),
        "FOLDER": site.folder / "setup",
        "URI": site.catalog.uri,
    }
    lines = [
        "head shop.orders",
        "history shop.orders",
        "fence shop.orders",
        "attach shop.orders",
        "attach shop.orders --explain --plan files --filter id=1",
        "changes shop.orders --after 0",
        "ddl shop.orders",
        "ddl shop.orders --export local.raw",
        "doctor shop.orders",
        "recover",
        "register shop.orders {STAGED} --batch-id fields",
        "ingest shop.orders {FILE}",
        "ingest shop.orders",
        "expire shop.orders --older-than 0 --dry-run",
        "expire shop.orders --older-than 0",
        "gc shop.littered",
        "gc shop.littered --delete",
        "fence shop.orders --reset",
        "setup --uri {URI} --config {FOLDER}/ini --state-dir {FOLDER}/state"
        " --clickhouse-dir {FOLDER} --scripts-dir {FOLDER} --clickhouse-version 26.7 --dry-run",
    ]
    places["FOLDER"].mkdir()
    stream = f"streamed\t{site.local(72)}\n"
    found = {}
    for line in lines:
        words = [word.format(**places) for word in line.split()]
        found[line] = json_fields(site.host.run(*words, "--json", stdin=stream).stdout)
    return found


def accepts_key(site: Installation, section: str, key: str, value: str) -> bool:
    """Whether a config with this one more key is read. `fence` reads it, and calls no server."""
    host = Host(site.folder / "keys", site.catalog.settings())
    host.configure({"state-dir": site.host.state_dir}, "icefence")
    host.env["A_SECRET"] = "id:secret"
    (host.folder / "a-file").write_text("id:secret")
    host.configure({key.removesuffix(".file").removesuffix(".env"): None}, section)
    host.configure({key: value.format(url=site.catalog.uri)}, section)
    return host.run("fence", "default:shop.orders", status=None).returncode == 0
