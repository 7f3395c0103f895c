"""The real ClickHouse engine (chDB) with our XML drop. It is a child, as its config is global."""

import json
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Mapping
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any

from harness import install
from harness.process import Child, Closing
from harness.storage import S3Storage
from harness.worker import XML_CONFIG

_CONFIG = """<clickhouse>
    <user_scripts_path>{scripts}/</user_scripts_path>
    <user_defined_executable_functions_config>{functions}</user_defined_executable_functions_config>
    <user_files_path>/</user_files_path>
    <users_config>{folder}/users.xml</users_config>
    {extra}
</clickhouse>
"""
_USERS = """<clickhouse>
    <profiles><default>{defaults}</default></profiles>
    <quotas><default/></quotas>
    <users><default>
        <password/>
        <profile>{profile}</profile>
        <access_management>1</access_management>
        <named_collection_control>1</named_collection_control>
    </default></users>
</clickhouse>
"""


class QueryError(Exception):
    """The engine refused or failed a query. The text is the engine's."""


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


class Session:
    """One connection, with settings of its own. It runs one query at a time."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def query(self, sql: str, output_format: str = "TSV") -> bytes:
        """Runs one or more statements. Raises ConnectionError if the engine dies meanwhile."""
        with self._lock:
            try:
                self._connection.send((sql, output_format))
                succeeded, answer = self._connection.recv()
            except (EOFError, OSError) as error:
                raise ConnectionError("the engine is gone") from error
        if not succeeded:
            raise QueryError(re.sub(r", Stack trace .*\n(\n|\d+\. .*)*", "", answer))
        return bytes(answer)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Rows of JSON values; 64-bit integers are exact numbers."""
        return [
            tuple(json.loads(row)) for row in self.query(sql, "JSONCompactEachRow").splitlines()
        ]

    def dicts(self, sql: str) -> list[dict[str, Any]]:
        return [json.loads(row) for row in self.query(sql, "JSONEachRow").splitlines()]

    def value(self, sql: str) -> Any:
        ((value,),) = self.rows(sql)
        return value

    def error(self, sql: str) -> str:
        """The message of a query that must fail."""
        try:
            answer = self.query(sql)
        except QueryError as error:
            return str(error)
        raise AssertionError(f"{sql} succeeded: {answer[:1000]!r}")

    def refusal(self, sql: str) -> str:
        """Our worker's line in that message. The rest echoes the query, and so proves nothing."""
        message = self.error(sql)
        if line := re.search(r"icefence: .*", message):
            return line[0]
        raise AssertionError(f"{sql} failed, but not in icefence: {message}")


class ClickHouse(Session, Closing):
    """An engine, and its first session. Its tables outlive `kill` and `restart`.

    s3       keys for the named collection `lake`
    profile  whether the user has our settings profile, which enables `eval` and forbids writing
             to Iceberg; an engine that does not know those settings needs False
    python   an interpreter with another chDB; see `install.python_with`
    config   more XML for the server's config
    default_profile  settings for the server's default profile, which every user inherits
    """

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        s3: S3Storage | None = None,
        profile: bool = True,
        python: Path | str = sys.executable,
        config: str = "",
        default_profile: Mapping[str, object] | None = None,
    ) -> None:
        self.folder = folder
        keys = write_config(folder, s3, profile, config, default_profile)
        # A socket's path must be short, which a test's folder is not.
        self._socket = Path(tempfile.mkdtemp(prefix="icefence-")) / "engine"
        database = f"{folder}/data?config-file={folder}/config.xml"
        argv = [python, "-P", Path(__file__).with_name("engine_main.py"), self._socket, database]
        self.child = Child(argv, folder / "engine.log", {**env, **keys}, cwd="/")
        super().__init__(self._connect())
        self._set_defaults(self)

    def _connect(self) -> Connection:
        def attempt() -> Connection | None:
            try:
                return Client(str(self._socket))
            except (FileNotFoundError, ConnectionRefusedError):
                return None

        return self.child.wait_for(attempt, "the engine listens")

    @staticmethod
    def _set_defaults(session: Session) -> Session:
        session.query("SET output_format_json_quote_64bit_integers = 0")
        return session

    def session(self) -> Session:
        """Another connection, for a query that runs beside this one's."""
        return self._set_defaults(Session(self._connect()))

    def kill(self) -> None:
        """SIGKILL for the engine."""
        self.child.kill()

    def restart(self) -> None:
        """Starts the engine again on its data, after stopping it if it still runs."""
        self.child.close()
        self._socket.unlink(missing_ok=True)
        self.child.start()
        self._connection = self._connect()
        self._set_defaults(self)

    def close(self) -> None:
        self.child.close()
        shutil.rmtree(self._socket.parent, ignore_errors=True)


def write_config(
    folder: Path,
    s3: S3Storage | None,
    profile: bool,
    extra: str,
    default_profile: Mapping[str, object] | None,
) -> dict[str, str]:
    """Lays out an engine's folder, and returns the environment that its files refer to."""
    for name in ("config.d", "users.d", "user_scripts"):
        (folder / name).mkdir(parents=True)
    (folder / "user_scripts/icefence-udf").symlink_to(install.build_dir() / "bin/icefence-udf")
    if s3:
        shutil.copy(XML_CONFIG / "config.d/icefence_collection.xml", folder / "config.d")
    if profile:
        shutil.copy(XML_CONFIG / "users.d/icefence_profile.xml", folder / "users.d")
    paths = {"scripts": folder / "user_scripts", "functions": XML_CONFIG / "*_function.xml"}
    (folder / "config.xml").write_text(_CONFIG.format(folder=folder, extra=extra, **paths))
    defaults = "".join(f"<{k}>{v}</{k}>" for k, v in (default_profile or {}).items())
    users = _USERS.format(profile="icefence" if profile else "default", defaults=defaults)
    (folder / "users.xml").write_text(users)
    if not s3:
        return {}
    return {"LAKE_ACCESS_KEY_ID": s3.access_key, "LAKE_SECRET_ACCESS_KEY": s3.secret_key}
