"""A ClickHouse that listens on loopback: real HTTP, the native protocol, logins and grants.

It is the build of the engine that its makers publish on npm, run in a child process. Unlike a full
server it has no `ON CLUSTER` and no replicated tables.
"""

import base64
import contextlib
import re
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import install
from harness.clickhouse import QueryError, Session, write_config
from harness.process import Child, Closing, accepts, free_port
from harness.storage import S3Storage
from harness.web import fetch

PACKAGE = "@chdb/lib-linux-x64-gnu@26.7.3-stable.1"
CLUSTER = "nodes"
"""The name of the cluster that `cluster` starts."""

# Strings, quoted names and comments may hold a semicolon that ends no statement.
_TOKEN = r"""(?:'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|--[^\n]*|[^;])"""


def library() -> Path:
    def fill(folder: Path) -> None:
        npm = install.tool("A ClickHouse that listens", "npm")
        install.run_installer(npm, "install", "--prefix", folder, "--ignore-scripts", PACKAGE)

    return next(install.cached("libchdb", PACKAGE, fill).glob("node_modules/@chdb/*/libchdb.so"))


class HttpSession(Session):
    """One user's session over HTTP. It keeps what `SET` sets, and runs one query at a time."""

    def __init__(self, url: str, user: str = "default", password: str = "") -> None:
        self.url = url
        self._id = uuid.uuid4().hex
        self._login = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
        self._lock = threading.Lock()

    def query(self, sql: str, output_format: str = "TSV") -> bytes:
        """Runs one or more statements. Raises ConnectionError if the engine dies meanwhile."""
        pieces = re.findall(f"{_TOKEN}+", sql, re.DOTALL) if ";" in sql else [sql]
        statements = [piece for piece in pieces if re.sub("--.*", "", piece).strip()]
        with self._lock:
            return b"".join(self._send(statement, output_format) for statement in statements)

    def _send(self, sql: str, output_format: str) -> bytes:
        options = {"session_id": self._id, "session_timeout": 3600, "wait_end_of_query": 1}
        target = f"{self.url}/?{urlencode({**options, 'default_format': output_format})}"
        reply = fetch("POST", target, sql.encode(), {"Authorization": self._login})
        if reply.status != 200:
            raise QueryError(reply.body.decode(errors="replace"))
        return reply.body


class ListeningClickHouse(HttpSession, Closing):
    """An engine at `url`, and a session of its user `default`, who may do everything.

    s3, profile, config  as for `ClickHouse`
    default_profile      settings for the server's default profile, which every user inherits
    users                XML documents for users.d/
    """

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        s3: S3Storage | None = None,
        profile: bool = True,
        config: str = "",
        default_profile: Mapping[str, object] | None = None,
        users: Sequence[str] = (),
        tcp_port: int | None = None,
    ) -> None:
        self.folder = folder
        self.http_port, self.tcp_port = free_port(), tcp_port or free_port()
        super().__init__(f"http://127.0.0.1:{self.http_port}")
        keys = write_config(folder, s3, profile, config, default_profile)
        for number, document in enumerate(users):
            (folder / f"users.d/user_{number}.xml").write_text(document)
        argv = [
            *(sys.executable, "-P", Path(__file__).with_name("listening_main.py"), library()),
            *(f"--config-file={folder}/config.xml", f"--path={folder}/data"),
            "--listen_host=127.0.0.1",
            *(f"--http_port={self.http_port}", f"--tcp_port={self.tcp_port}"),
        ]
        self.child = Child(argv, folder / "engine.log", {**env, **keys}, cwd="/")
        self._await_ports()

    def _await_ports(self) -> None:
        self.child.wait_for(lambda: accepts(self.http_port), "the engine listens")

    def session(self, user: str = "default", password: str = "") -> HttpSession:
        """Another session, for another user or for a query that runs beside this one's."""
        return HttpSession(self.url, user, password)

    def kill(self) -> None:
        """SIGKILL for the engine."""
        self.child.kill()

    def restart(self) -> None:
        """Starts the engine again on its data and ports. It reads its config files anew."""
        self.child.kill()
        self.child.start()
        self._await_ports()

    def close(self) -> None:
        self.child.kill()


@contextlib.contextmanager
def cluster(
    folder: Path, env: Mapping[str, str], size: int = 2, config: str = "", **options: Any
) -> Iterator[list[ListeningClickHouse]]:
    """Engines that know each other as the shards of `CLUSTER`."""
    ports = [free_port() for _ in range(size)]
    shards = "".join(
        f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
        for port in ports
    )
    config += f"<remote_servers><{CLUSTER}>{shards}</{CLUSTER}></remote_servers>"
    with contextlib.ExitStack() as nodes:
        yield [
            nodes.enter_context(
                ListeningClickHouse(
                    folder / str(port), env, config=config, tcp_port=port, **options
                )
            )
            for port in ports
        ]
