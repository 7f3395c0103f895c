"""Starts more object stores on loopback: MinIO, a second S3, and Azurite, Azure's emulator."""

import base64
from collections.abc import Mapping
from pathlib import Path

from harness import install
from harness.process import Child, Closing, accepts, free_port
from harness.storage import AzureStorage, S3Storage
from harness.web import fetch


class MinIO(Closing):
    """It has the bucket `data`, and a key for server-side encryption that is named `KMS_KEY`."""

    KMS_KEY = "lake-key"

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        port = free_port()
        self.storage = S3Storage(f"http://127.0.0.1:{port}", "minio-key", "minio-secret-5d1c7e")
        self.data = folder / "data"
        self.data.mkdir(parents=True)
        self.child = Child(
            [
                *(install.from_conda(install.MINIO) / "minio", "server", self.data, "--quiet"),
                *("--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"),
            ],
            folder / "minio.log",
            {
                "MINIO_ROOT_USER": self.storage.access_key,
                "MINIO_ROOT_PASSWORD": self.storage.secret_key,
                "MINIO_KMS_SECRET_KEY": f"{self.KMS_KEY}:{base64.b64encode(bytes(32)).decode()}",
                "MINIO_BROWSER": "off",
                "MINIO_UPDATE": "off",
                **(env or {}),
            },
        )
        health = f"{self.storage.endpoint}/minio/health/cluster"
        self.child.wait_for(lambda: accepts(port) and fetch("GET", health).status == 200, "MinIO")
        self.storage.region = (env or {}).get("MINIO_SITE_REGION", self.storage.region)
        self.storage.client.create_bucket(Bucket="data")

    def close(self) -> None:
        self.child.kill()


class Azurite(Closing):
    """The account `lake`, with the container `data`. Like Azure, it checks every signature."""

    def __init__(self, folder: Path) -> None:
        port = free_port()
        key = base64.b64encode(b"a key for the tests of icefence.").decode()
        self.storage = AzureStorage(f"http://127.0.0.1:{port}/lake", "lake", key)
        folder.mkdir(parents=True)
        self.child = Child(
            [
                *(install.azurite(), "--blobHost", "127.0.0.1", "--blobPort", port, "--silent"),
                *("--location", folder, "--disableTelemetry", "--skipApiVersionCheck"),
            ],
            folder / "azurite.log",
            {"AZURITE_ACCOUNTS": f"lake:{key}"},
        )
        self.child.wait_for(lambda: accepts(port), "Azurite listens")
        self.storage.client.create_container("data")

    def close(self) -> None:
        self.child.kill()
