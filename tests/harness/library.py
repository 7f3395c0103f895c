"""The shared object's commit functions, through ctypes."""

import ctypes
from pathlib import Path
from typing import Any

from harness import install
from harness.process import Closing

UPLOAD, OWN, CREATE = 1, 2, 4


class _Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 1024))


class _CommitInfo(ctypes.Structure):
    _fields_ = (
        ("outcome", ctypes.c_int),
        ("snapshot_id", ctypes.c_int64),
        ("added_files", ctypes.c_int64),
        ("added_records", ctypes.c_int64),
        ("rolled_back", ctypes.c_int32),
        ("warning", ctypes.c_char_p),
    )


class LibraryError(Exception):
    """Its arguments are the status and the message."""


class Library(Closing):
    def __init__(self, config: Path) -> None:
        self._library = ctypes.CDLL(str(install.build_dir() / "lib/libicefence.so"))
        self._handle = ctypes.c_void_p()
        self._call("icefence_open", bytes(config), ctypes.byref(self._handle))

    def _call(self, function: str, *arguments: object) -> None:
        error = _Error()
        if getattr(self._library, function)(*arguments, ctypes.byref(error)):
            raise LibraryError(error.status, error.message.decode())

    def send(self, table: str, files: list[str]) -> None:
        """Commits without reading the result, whose members differ between releases."""
        self._library.icefence_free(self._commit(table, files, None, 0))

    def _commit(self, table: str, files: list[str], batch_id: str | None, flags: int) -> Any:
        names = (ctypes.c_char_p * len(files))(*(file.encode() for file in files))
        info = ctypes.POINTER(_CommitInfo)()
        batch = None if batch_id is None else batch_id.encode()
        arguments = (table.encode(), names, ctypes.c_size_t(len(files)), batch, flags)
        self._call("icefence_commit", self._handle, *arguments, ctypes.byref(info))
        return info

    def commit(
        self, table: str, files: list[str], batch_id: str | None = None, flags: int = 0
    ) -> dict[str, Any]:
        info = self._commit(table, files, batch_id, flags)
        result = {field[0]: getattr(info.contents, field[0]) for field in _CommitInfo._fields_}
        self._library.icefence_free(info)
        return result | {"warning": result["warning"].decode()}

    def recover(self) -> None:
        self._call("icefence_recover", self._handle, None)

    def close(self) -> None:
        self._library.icefence_close(self._handle)
