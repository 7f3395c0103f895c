"""One S3 bucket in memory, which can be saved to an archive and brought back from it.

Iceberg's files name each other by absolute location, so stored tables can only be kept under an
s3:// name. A real store would not do, since it cannot be given back the files' times, which gc's
records hold. Signatures are not checked.
"""

import hashlib
import io
import re
import tarfile
import time
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.sax.saxutils import escape

from harness.storage import S3Storage
from harness.web import Reply, Request, Server


class Stored(NamedTuple):
    content: bytes
    modified: int


class Bucket(Server):
    """Answers for any bucket's name. Its clock is `behind` seconds slow."""

    def __init__(self, behind: int = 0) -> None:
        self.files: dict[str, Stored] = {}
        self._behind = behind
        super().__init__(self._respond)
        self.storage = S3Storage(self.url, "test-key", "test-secret")

    def save(self, archive: Path) -> None:
        with tarfile.open(archive, "w:xz") as tar:
            for key, file in sorted(self.files.items()):
                entry = tarfile.TarInfo(key)
                entry.size, entry.mtime = len(file.content), file.modified
                tar.addfile(entry, io.BytesIO(file.content))

    def load(self, archive: Path) -> None:
        with tarfile.open(archive) as tar:
            for entry in tar:
                self.files[entry.name] = Stored(tar.extractfile(entry).read(), int(entry.mtime))

    def _respond(self, request: Request) -> Reply:
        key = unquote(request.path[1:].partition("/")[2])
        match request.method:
            case "GET" if not key:
                return self._list(request.query.get("prefix", ""))
            case "GET" | "HEAD":
                return self._read(key, request.headers.get("Range", ""))
            case "PUT":
                self.files[key] = Stored(request.body, int(time.time()) - self._behind)
                return Reply(200, headers={"ETag": _etag(self.files[key])})
            case "DELETE":
                self.files.pop(key, None)
                return Reply(204)
        return Reply(501, b"<Error><Code>NotImplemented</Code></Error>")

    def _read(self, key: str, byte_range: str) -> Reply:
        if not (file := self.files.get(key)):
            return Reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        headers = {"ETag": _etag(file), "Last-Modified": formatdate(file.modified, usegmt=True)}
        if not (ends := re.fullmatch(r"bytes=(\d*)-(\d*)", byte_range)):
            return Reply(200, file.content, headers)
        size = len(file.content)
        first = int(ends[1]) if ends[1] else max(0, size - int(ends[2]))
        last = min(int(ends[2]), size - 1) if ends[1] and ends[2] else size - 1
        headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        return Reply(206, file.content[first : last + 1], headers)

    def _list(self, prefix: str) -> Reply:
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(file.content)}</Size><LastModified>"
            f"{time.strftime('%FT%T.000Z', time.gmtime(file.modified))}</LastModified>"
            f"<ETag>{_etag(file)}</ETag></Contents>"
            for key, file in sorted(self.files.items())
            if key.startswith(prefix)
        )
        listing = f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>"
        return Reply(200, listing.encode())


def _etag(file: Stored) -> str:
    return f'"{hashlib.md5(file.content).hexdigest()}"'
