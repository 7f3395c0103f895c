"""Runs Flink SQL against a catalog whose tables are in a folder, in one process on loopback.

The first use downloads Flink and each statement starts a job, so mark such tests `slow`.
"""

import subprocess
from pathlib import Path

from harness import install
from harness.catalog import Catalog
from harness.process import Child, Closing

_HOSTS = [
    *("jobmanager.bind-host", "jobmanager.rpc.address", "rest.address", "rest.bind-address"),
    *("taskmanager.bind-host", "taskmanager.host"),
]


class Flink(Closing):
    """A streaming session whose current catalog is `catalog`."""

    def __init__(self, catalog: Catalog, folder: Path) -> None:
        classpath = install.java_classpath(Path(__file__).parent / "flink_sql")
        argv = [
            *(install.tool("Flink", "java"), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            *(f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("util", "lang", "nio")),
            *(f"-Djava.io.tmpdir={folder}", "-cp", classpath, "FlinkSql"),
            *(f"{key}=127.0.0.1" for key in _HOSTS),
            "parallelism.default=1",  # so that rows arrive in the order given
            "table.dml-sync=true",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.child = Child(
            argv, folder / "flink.log", {"AWS_EC2_METADATA_DISABLED": "true"}, **pipes
        )
        client = {"type": "iceberg", "catalog-type": "rest", "cache-enabled": "false"}
        listed = (f"'{k}' = '{v}'" for k, v in (client | catalog.client_properties()).items())
        self.sql(f"CREATE CATALOG lake WITH ({', '.join(listed)})")
        self.sql("USE CATALOG lake")

    def sql(self, statement: str) -> list[tuple[str, ...]]:
        """Runs one statement of one line to its end. The rows hold text; a failure ends Flink."""
        process, rows = self.child.process, []
        print(statement, file=process.stdin, flush=True)
        while (line := process.stdout.readline()) != "\n":
            if not line:
                raise RuntimeError(f"Flink ended:\n{self.child.output()[-4000:]}")
            rows.append(tuple(line.removesuffix("\n").split("\t")))
        return rows

    def close(self) -> None:
        self.child.kill()
        self.child.process.stdin.close()
        self.child.process.stdout.close()
