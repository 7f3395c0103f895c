"""A PostgreSQL cluster of its own, on loopback."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from harness import install
from harness.process import Child, Closing, free_port


def _program(name: str) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else install.tool("PostgreSQL", name)


class Postgres(Closing):
    def __init__(self, log: Path) -> None:
        # PostgreSQL will not run as root, and another user cannot enter a test's folder.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        initdb = [_program("initdb"), "--no-sync", "-U", "test", "-A", "trust", "-E", "UTF8"]
        self._folder = Path(tempfile.mkdtemp(prefix="icefence-postgres-"))
        if user:
            shutil.chown(self._folder, user["user"])
        subprocess.run(
            [*initdb, "--no-locale", self._folder], check=True, capture_output=True, cwd="/", **user
        )
        self.port = free_port()
        argv = [_program("postgres"), "-D", self._folder, "-p", self.port, "-h", "127.0.0.1"]
        self.child = Child([*argv, "-k", ""], log, cwd="/", **user)
        self._wait()

    def _wait(self) -> None:
        ready = [_program("pg_isready"), "-q", "-d", self._uri("postgres")]
        self.child.wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL is ready")

    def _uri(self, database: str) -> str:
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def sql(self, uri: str, statement: str) -> str:
        argv = [_program("psql"), "-XAtq", "-d", uri, "-c", statement]
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()

    def dump(self, uri: str) -> str:
        """A script for `sql` that fills an empty database with this one's contents."""
        argv = [_program("pg_dump"), "--no-owner", "--inserts", "-d", uri]
        script = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
        return re.sub(r"^(--|\\).*\n+", "", script, flags=re.M)

    def new_database(self) -> str:
        """Its URI."""
        name = f"d{uuid.uuid4().hex[:10]}"
        self.sql(self._uri("postgres"), f"CREATE DATABASE {name}")
        return self._uri(name)

    def crash(self) -> None:
        """Stops at once and without a checkpoint."""
        self.child.send_signal(signal.SIGQUIT)
        self.child.process.wait()

    def start(self) -> None:
        self.child.start()
        self._wait()

    def close(self) -> None:
        self.crash()
        shutil.rmtree(self._folder, ignore_errors=True)
