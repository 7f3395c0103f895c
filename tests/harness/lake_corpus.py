"""Random tables, with the rows that Spark reads in them. They are made once, and cached."""

import fcntl
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import install
from harness.lake_history import History
from harness.peers import start_icefence
from harness.process import Child, Closing
from harness.spark import PYSPARK, SparkError, iceberg_jars

_HERE = Path(__file__).parent
_JAVA = sorted((_HERE / "table_maker").glob("*.java"))
_SPARK = {
    "master": "local[1]",
    "driver.host": "127.0.0.1",
    "driver.bindAddress": "127.0.0.1",
    "ui.enabled": "false",
    "log.level": "ERROR",
    "sql.adaptive.enabled": "false",
    "sql.codegen.wholeStage": "false",
    "sql.codegen.factoryMode": "NO_CODEGEN",
    "sql.session.timeZone": "UTC",
    "sql.iceberg.vectorization.enabled": "false",
    "sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "sql.catalog.lake.type": "rest",
    "sql.catalog.lake.cache-enabled": "false",
}
_OPENED = ["java.lang", "java.nio", "java.util", "sun.nio.ch", "sun.util.calendar"]


class TableMaker(Closing):
    """TableMaker.java, on the catalog at `uri`."""

    def __init__(self, uri: str, folder: Path) -> None:
        spark = next(install.python_with(PYSPARK).parents[1].glob("lib/*/*/pyspark/jars"))
        jars = f"{iceberg_jars()}/*:{spark}/*"

        def compile_to(classes: Path) -> None:
            javac = install.tool("Spark", "javac")
            install.run_installer(javac, "-proc:none", "-cp", jars, "-d", classes, *_JAVA)

        classes = install.cached("table-maker", "".join(map(Path.read_text, _JAVA)), compile_to)
        argv = [
            *(install.tool("Spark", "java"), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
            *(f"-Dspark.{key}={value}" for key, value in _SPARK.items()),
            *("-cp", f"{classes}:{jars}", "TableMaker", uri),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        env = {"SPARK_LOCAL_IP": "127.0.0.1", "TZ": "UTC"}
        self.child = Child(argv, folder / "table-maker.log", env, cwd=folder, **pipes)

    def send(self, step: Any) -> Any:
        print(json.dumps(step), file=self.child.process.stdin, flush=True)
        if not (line := self.child.process.stdout.readline()):
            raise RuntimeError(f"Spark ended:\n{self.child.output()[-4000:]}")
        if "error" in (answer := json.loads(line)):
            raise SparkError(answer["error"])
        return answer["result"]

    def close(self) -> None:
        self.child.kill()
        self.child.process.stdin.close()
        self.child.process.stdout.close()


def _make(seed: int, maker: TableMaker, catalog: Any, folder: Path) -> Any:
    """Java refuses some histories, and Spark fails on others. Those have no answer to compare."""
    name = f"lake.t{seed}"
    for leftover in (f"t{seed}", f"imported-t{seed}"):
        shutil.rmtree(folder / "warehouse" / leftover, ignore_errors=True)
    history = History(seed, name, folder / f"warehouse/t{seed}", maker.send)
    try:
        history.play()
        rows = {
            ref: maker.send({"do": "read", "sql": f"SELECT * FROM lake.{name}{suffix}"})
            for ref, suffix in [("main", ""), *((r, f".{r[4:]}_{r}") for r in history.refs)]
        }
    except SparkError as failure:
        return {"seed": seed, "failure": str(failure), "log": history.log}
    loaded = catalog.load(name)
    return {
        "seed": seed,
        "file": loaded["metadata-location"],
        "metadata": loaded["metadata"],
        "rows": rows,
        "cursor": history.cursor,
        "since cursor": history.since_cursor,
        "features": sorted(history.features),
        "log": history.log,
    }


def corpus(seeds: Iterable[int]) -> tuple[Path, list[Any]]:
    """The warehouse, and a record of each seed's table."""
    sources = [*_JAVA, *sorted(_HERE.glob("lake_*.py"))]
    folder = install.cached("corpus", "".join(map(Path.read_text, sources)), Path.mkdir)
    records = {seed: folder / f"{seed}.json" for seed in seeds}
    with open(folder / "lock", "w") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if missing := [seed for seed, record in records.items() if not record.exists()]:
            catalog = start_icefence(folder, None, "--db", f"{scratch}/catalog.db")
            with catalog.child, TableMaker(catalog.uri, folder) as maker:
                catalog.client.create_namespace("lake")
                for seed in missing:
                    records[seed].write_text(json.dumps(_make(seed, maker, catalog, folder)))
    return folder / "warehouse", [json.loads(record.read_text()) for record in records.values()]
