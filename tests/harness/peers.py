"""Starts real servers on loopback: SeaweedFS, Iceberg's Java reference and icefence-catalog."""

import contextlib
import functools
import subprocess
import uuid
from collections.abc import Sequence
from pathlib import Path

from harness import hosted, install, isolation
from harness.catalog import Catalog
from harness.process import Child, Closing, accepts, free_port
from harness.storage import AzureStorage, LocalStorage, S3Storage, Storage
from harness.stores import Azurite, MinIO

CATALOGS = ("seaweedfs", "java", "icefence")
"""The default kinds. "java" and "icefence" keep tables in a folder; add "-s3" for S3.

"icefence-minio" and "icefence-azure" keep them on those stores.
"""


class SeaweedFS(Closing):
    """An S3 store and a REST catalog in one process. The catalog's commits are not atomic.

    The buckets `data` and `other` take any file; `lake` takes only the catalog's tables.
    `reader` has keys that can read and list, but not write.
    """

    def __init__(self, folder: Path) -> None:
        names = ["master", "volume", "filer", "s3"]
        flags = [f"{name}.port{grpc}" for name in names for grpc in ("", ".grpc")]
        self._ports = ports = {flag: free_port() for flag in [*flags, "s3.port.iceberg"]}
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.storage = S3Storage(endpoint, "writer-key", "writer-secret-7f3a9c")
        self.reader = S3Storage(endpoint, "reader-key", "reader-secret-2b8e41")
        self._master = f"127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        (folder / "data").mkdir(parents=True)
        # Not `weed mini`: its admin service ignores -ip.bind and listens on every interface.
        self.child = Child(
            [
                *(install.weed(), "server", "-s3", f"-dir={folder}/data"),
                *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
                *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=200"),
                *(f"-{flag}={port}" for flag, port in ports.items()),
            ],
            folder / "weed.log",
            # One volume per bucket, not seven.
            {**self.storage.environment(), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
            cwd=folder,
        )
        for flag in ("s3.port", "s3.port.iceberg"):
            self.child.wait_for(functools.partial(accepts, ports[flag]), "SeaweedFS listens")
        self._shell(
            "s3tables.bucket -create -name lake -account 000000000000",
            "s3.bucket.create -name data",
            "s3.bucket.create -name other",
            f"s3.configure -apply -user reader -actions Read,List"
            f" -access_key {self.reader.access_key} -secret_key {self.reader.secret_key}",
        )
        # Version 4.18 stalls every write after the first until it is 15 s old. Sit that out here,
        # where no test's deadline is running.
        for _ in range(2):
            self.storage.write("s3://data/warm-up", b"warm-up")
        uri = f"http://127.0.0.1:{ports['s3.port.iceberg']}"
        properties = {"warehouse": "s3://lake", "prefix": "lake"}
        self.catalog = Catalog("seaweedfs", uri, "s3://lake", self.storage, self.child, properties)

    def _shell(self, *commands: str) -> None:
        argv = [str(install.weed()), "shell", f"-master={self._master}"]
        script = "\n".join(commands).encode() + b"\n"
        with self.child.log.open("ab") as log:
            subprocess.run(argv, input=script, stdout=log, stderr=log, check=True, timeout=90)

    def close(self) -> None:
        self.child.kill()
        for port in self._ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()


def _warehouse(folder: Path, s3: S3Storage | AzureStorage | None) -> tuple[str, Storage]:
    (folder / "warehouse").mkdir(parents=True, exist_ok=True)
    if isinstance(s3, AzureStorage):
        return s3.location(f"data/{uuid.uuid4().hex[:8]}"), s3
    if s3:
        return f"s3://data/{uuid.uuid4().hex[:8]}", s3
    return f"file://{folder}/warehouse", LocalStorage()


def start_java(
    folder: Path,
    s3: S3Storage | None = None,
    jvm: Sequence[str] = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
) -> Catalog:
    """Apache Iceberg's reference server on SQLite. The default `jvm` flags favour a quick start."""
    root, storage = _warehouse(folder, s3)
    properties = {
        "catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog",
        "uri": f"jdbc:sqlite:{folder}/catalog.db?journal_mode=WAL&busy_timeout=30000",
        "jdbc.schema-version": "V1",
        "warehouse": root,
    }
    if s3:
        properties |= s3.properties()
        properties["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
        properties["s3.path-style-access"] = "true"
    port = free_port()
    classpath = install.java_classpath(Path(__file__).parent / "java")
    argv = [
        *(install.tool("The Java reference catalog", "java"), *jvm, "-cp", classpath),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *("org.apache.iceberg.rest.LoopbackCatalog", port),
        *(f"{key}={value}" for key, value in properties.items()),
    ]
    return _serve("java", argv, port, folder, root, storage)


def start_icefence(
    folder: Path, s3: S3Storage | AzureStorage | None = None, *flags: object
) -> Catalog:
    """Our own server, on SQLite unless `flags` hold a --db."""
    root, storage = _warehouse(folder, s3)
    port = free_port()
    argv = [
        *(install.binary("icefence-catalog"), "--listen", f"127.0.0.1:{port}"),
        *("--warehouse", root.removeprefix("file://")),
        *(() if "--db" in flags else ("--db", folder / "catalog.db")),
        *flags,
    ]
    return _serve("icefence", argv, port, folder, root, storage)


def _serve(
    kind: str, argv: Sequence[object], port: int, folder: Path, root: str, storage: Storage
) -> Catalog:
    child = Child(argv, folder / "server.log", storage.environment() | isolation.NO_CLOUD_STORE)
    child.wait_for(lambda: accepts(port), "the catalog listens")
    suffix = "-s3" if isinstance(storage, S3Storage) else ""
    return Catalog(kind + suffix, f"http://127.0.0.1:{port}", root, storage, child)


class Peers(Closing):
    """Starts each peer under `folder` when it is first asked for, and ends them all on close.

    `behind` names one of `hosted.PROXIES`, which then stands before each catalog.
    """

    def __init__(
        self, folder: Path, jvm: Sequence[str] | None = None, behind: str | None = None
    ) -> None:
        self._folder = folder
        self._behind = behind
        self._hosted: dict[str, Catalog] = {}
        self._java = start_java if jvm is None else functools.partial(start_java, jvm=jvm)
        self._running = contextlib.ExitStack()
        self._catalogs: dict[str, Catalog] = {}

    @functools.cached_property
    def seaweedfs(self) -> SeaweedFS:
        install.weed()
        return self._running.enter_context(SeaweedFS(self._folder / "seaweedfs"))

    @functools.cached_property
    def minio(self) -> MinIO:
        install.from_conda(install.MINIO)
        return self._running.enter_context(MinIO(self._folder / "minio"))

    @functools.cached_property
    def azurite(self) -> Azurite:
        install.azurite()
        return self._running.enter_context(Azurite(self._folder / "azurite"))

    def catalog(self, kind: str) -> Catalog:
        if not self._behind:
            return self._catalog(kind)
        if kind not in self._hosted:
            proxy = hosted.PROXIES[self._behind](self._catalog(kind))
            self._hosted[kind] = self._running.enter_context(proxy).catalog
        return self._hosted[kind]

    def _catalog(self, kind: str) -> Catalog:
        if kind == "seaweedfs":
            return self.seaweedfs.catalog
        if kind not in self._catalogs and kind in ("icefence-minio", "icefence-azure"):
            store = self.minio if kind == "icefence-minio" else self.azurite
            self._catalogs[kind] = start_icefence(self._folder / kind, store.storage)
            self._running.enter_context(self._catalogs[kind].child)
        if kind not in self._catalogs:
            start = {"java": self._java, "icefence": start_icefence}[kind.removesuffix("-s3")]
            s3 = self.seaweedfs.storage if kind.endswith("-s3") else None
            self._catalogs[kind] = start(self._folder / kind, s3)
            self._running.enter_context(self._catalogs[kind].child)
        return self._catalogs[kind]

    def close(self) -> None:
        self._running.close()
