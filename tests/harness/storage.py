"""Reads and writes files by Iceberg location, on local disk, in an S3 store or on Azure."""

import datetime
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def local_path(location: str) -> Path:
    return Path(re.sub(r"^file:(//)?", "", location))


def bucket_and_key(location: str) -> tuple[str, str]:
    bucket, _, key = location.split("://", 1)[1].partition("/")
    return bucket, key


class LocalStorage:
    """Local disk. Locations are paths or file: URIs."""

    def properties(self) -> dict[str, str]:
        """Iceberg's properties for this store, which PyIceberg, Java and icefence all read."""
        return {}

    def environment(self) -> dict[str, str]:
        """The same as environment variables."""
        return {}

    def read(self, location: str) -> bytes:
        return local_path(location).read_bytes()

    def write(self, location: str, content: bytes) -> None:
        local_path(location).parent.mkdir(parents=True, exist_ok=True)
        local_path(location).write_bytes(content)

    def delete(self, location: str) -> None:
        local_path(location).unlink()

    def files(self, folder: str) -> list[str]:
        """The locations below `folder`, spelled like it, without Hadoop's checksum files."""
        root = local_path(folder)
        found = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".crc")
        return sorted(f"{folder.rstrip('/')}/{path.relative_to(root)}" for path in found)


@dataclass
class S3Storage:
    """An S3 store, with the methods of `LocalStorage`. Locations are s3://bucket/key."""

    endpoint: str
    access_key: str
    secret_key: str
    region: str = "us-east-1"

    def properties(self) -> dict[str, str]:
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
        }

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": self.region,
        }

    @functools.cached_property
    def client(self) -> Any:
        import boto3  # slow to import, and many runs need no S3

        session = boto3.Session(self.access_key, self.secret_key, region_name=self.region)
        return session.client("s3", endpoint_url=self.endpoint)

    def read(self, location: str) -> bytes:
        bucket, key = bucket_and_key(location)
        return bytes(self.client.get_object(Bucket=bucket, Key=key)["Body"].read())

    def write(self, location: str, content: bytes) -> None:
        bucket, key = bucket_and_key(location)
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def delete(self, location: str) -> None:
        bucket, key = bucket_and_key(location)
        self.client.delete_object(Bucket=bucket, Key=key)

    def files(self, folder: str) -> list[str]:
        bucket, prefix = bucket_and_key(folder.rstrip("/") + "/")
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        keys = (item["Key"] for page in pages for item in page.get("Contents", []))
        return sorted(f"s3://{bucket}/{key}" for key in keys if not key.endswith("/"))


@dataclass
class AzureStorage:
    """An Azure account, likewise. Locations are abfss://container@host/key, or wasbs://."""

    endpoint: str
    account: str
    key: str

    def location(self, path: str, scheme: str = "abfss") -> str:
        """`path` is container/key."""
        container, _, key = path.partition("/")
        service = "dfs" if scheme.startswith("abfs") else "blob"
        return f"{scheme}://{container}@{self.account}.{service}.core.windows.net/{key}"

    @property
    def connection_string(self) -> str:
        keys = f"AccountName={self.account};AccountKey={self.key}"
        return f"DefaultEndpointsProtocol=http;{keys};BlobEndpoint={self.endpoint};"

    def properties(self) -> dict[str, str]:
        return {"adls.connection-string": self.connection_string}

    def environment(self) -> dict[str, str]:
        return {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string}

    def sas(self, container: str, permission: str = "rwdl", seconds: float = 3600) -> str:
        from azure.storage.blob import generate_container_sas

        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
        return generate_container_sas(
            self.account, container, self.key, permission=permission, expiry=expiry
        )

    @functools.cached_property
    def client(self) -> Any:
        from azure.storage.blob import BlobServiceClient

        return BlobServiceClient.from_connection_string(self.connection_string)

    def _open(self, location: str) -> tuple[Any, str]:
        bucket, key = bucket_and_key(location)
        return self.client.get_container_client(bucket.partition("@")[0]), key

    def read(self, location: str) -> bytes:
        container, key = self._open(location)
        return bytes(container.download_blob(key).readall())

    def write(self, location: str, content: bytes, **options: Any) -> None:
        container, key = self._open(location)
        container.upload_blob(key, content, overwrite=True, **options)

    def delete(self, location: str) -> None:
        container, key = self._open(location)
        container.delete_blob(key)

    def files(self, folder: str) -> list[str]:
        folder = folder.rstrip("/") + "/"
        container, prefix = self._open(folder)
        blobs = container.list_blobs(prefix)
        return sorted(folder + blob.name.removeprefix(prefix) for blob in blobs)


Storage = LocalStorage | S3Storage | AzureStorage
