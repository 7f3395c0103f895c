"""Drives one icefence-udf process over its pipes, as ClickHouse does."""

import contextlib
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import install, rowbinary
from harness.process import Child

XML_CONFIG = install.ROOT / "xml_config"


class WorkerFailed(Exception):
    """The worker ended instead of answering. The text is its stderr."""

    def __init__(self, stderr: str, status: int) -> None:
        super().__init__(stderr)
        self.status = status


def declaration(function: str) -> ElementTree.Element:
    """The <function> element that we ship for a SQL function."""
    for path in XML_CONFIG.glob("*_function.xml"):
        for element in ElementTree.parse(path).iter("function"):
            if element.findtext("name") == function:
                return element
    raise KeyError(f"xml_config/ does not declare {function}")


class Worker(Child):
    """The command and the types come from the shipped XML. `output()` is the worker's stderr."""

    def __init__(self, function: str, env: dict[str, str], log: Path) -> None:
        element = declaration(function)
        self._types = [node.text or "" for node in element.findall("argument/type")]
        self._decode = rowbinary.decoder(element.findtext("return_type", ""))
        program, *arguments = element.findtext("command", "").split()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__([install.binary(program), *arguments], log, env, **pipes)

    def __call__(self, *arguments: Any) -> Any:
        """The result for one row."""
        return self.block([arguments])[0]

    def block(self, rows: Sequence[Sequence[Any]]) -> list[Any]:
        self.send(self.encode(rows))
        return [self._decode(self.read) for _ in rows]

    def raw_answer(self, *arguments: Any) -> bytes:
        """The bytes of the result for one row."""
        pieces = []

        def read(size: int) -> bytes:
            pieces.append(self.read(size))
            return pieces[-1]

        self.send(self.encode([arguments]))
        self._decode(read)
        return b"".join(pieces)

    def encode(self, rows: Sequence[Sequence[Any]]) -> bytes:
        cells = (cell for row in rows for cell in zip(self._types, row, strict=True))
        return b"%d\n" % len(rows) + b"".join(rowbinary.encode(*cell) for cell in cells)

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the next read reports why
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def read(self, size: int) -> bytes:
        assert self.process.stdout
        data: bytes = self.process.stdout.read(size)
        if len(data) < size:
            status = self.process.wait()
            raise WorkerFailed(self.output(), status)
        return data

    def close(self) -> None:
        """Ends the input, on which a worker exits."""
        assert self.process.stdin
        assert self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.kill()
        self.process.stdout.close()
