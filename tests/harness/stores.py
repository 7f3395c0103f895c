"""Starts more object stores on loopback: MinIO, a second S3, and Azurite, Azure's emulator."""

import base64
import ssl
import subprocess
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
    """The account `lake`, with the container `data`. Like Azure, it checks every signature.

    With `tokens` it also takes those of Entra ID, and then speaks only the HTTPS that `tls` trusts.
    """

    def __init__(self, folder: Path, tokens: bool = False) -> None:
        port = free_port()
        key = base64.b64encode(b"a key for the tests of icefence.").decode()
        url = f"{'https' if tokens else 'http'}://127.0.0.1:{port}"
        self.url, self.storage = url, AzureStorage(f"{url}/lake", "lake", key)
        folder.mkdir(parents=True)
        files = (folder / "cert.pem", folder / "key.pem")
        secure = ("--oauth", "basic", "--cert", files[0], "--key", files[1]) if tokens else ()
        if tokens:
            request = [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-subj",
                "/CN=azurite",
                "-addext",
            ]
            names = ("subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1])
            subprocess.run([*request, *map(str, names)], check=True, capture_output=True)
            self.tls = ssl.create_default_context(cafile=files[0])
        self.child = Child(
            [
                *(install.azurite(), "--blobHost", "127.0.0.1", "--blobPort", port, "--silent"),
                *("--location", folder, "--disableTelemetry", "--skipApiVersionCheck", *secure),
            ],
            folder / "azurite.log",
            {"AZURITE_ACCOUNTS": f"lake:{key}"},
        )
        self.child.wait_for(lambda: accepts(port), "Azurite listens")
        self.storage.client.create_container("data", connection_verify=str(files[0]))

    def close(self) -> None:
        self.child.kill()
