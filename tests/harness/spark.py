"""Runs Spark SQL against a catalog, in a process and a Python environment of its own.

Starting takes about 20 s and the first use downloads 450 MB, so mark such tests `slow`.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness import install
from harness.catalog import Catalog
from harness.process import Child, Closing

PYSPARK = "pyspark==4.1.1"
_HERE = Path(__file__).parent


class SparkError(Exception):
    pass


def iceberg_jars() -> Path:
    """The folder of what Spark needs for Iceberg."""
    return Path(install.java_classpath(_HERE / "spark_jars").split(":")[1]).parent


class Spark(Closing):
    """A local session whose default catalog is `catalog`. `properties` go to its Iceberg client.

    The default `jvm` flags favour a quick start.
    """

    def __init__(
        self,
        catalog: Catalog,
        folder: Path,
        jvm: str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
        **properties: str,
    ) -> None:
        client = {"type": "rest", "cache-enabled": "false", **catalog.client_properties()}
        if catalog.on_s3:
            client |= {"io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}
            client |= {"s3.path-style-access": "true"}
        self._client = client
        settings = {
            "spark.master": "local[2]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraClassPath": f"{iceberg_jars()}/*",
            "spark.driver.extraJavaOptions": jvm,
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.extensions": (
                "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
            ),
            "spark.sql.defaultCatalog": "lake",
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
            **{f"spark.sql.catalog.lake.{k}": v for k, v in (client | properties).items()},
        }
        python = install.python_with(PYSPARK)
        self.child = Child(
            [python, "-P", _HERE / "spark_main.py", json.dumps(settings)],
            folder / "spark.log",
            {
                **catalog.storage.environment(),
                "AWS_EC2_METADATA_DISABLED": "true",
                "SPARK_LOCAL_IP": "127.0.0.1",
                "PYSPARK_PYTHON": str(python),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
        )

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        """The rows of one statement. Values that JSON lacks come as text."""
        process = self.child.process
        print(json.dumps(statement), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line:
            raise RuntimeError(f"Spark ended:\n{self.child.output()[-4000:]}")
        answer = json.loads(line)
        if "error" in answer:
            raise SparkError(answer["error"])
        return [tuple(row) for row in answer["rows"]]

    def add_catalog(self, name: str, **properties: str) -> None:
        """The same catalog under another name, with other properties."""
        self.sql(f"SET spark.sql.catalog.{name}=org.apache.iceberg.spark.SparkCatalog")
        for key, value in (self._client | properties).items():
            self.sql(f"SET `spark.sql.catalog.{name}.{key}`=`{value}`")

    def close(self) -> None:
        self.child.kill()
        self.child.process.stdin.close()
        self.child.process.stdout.close()
