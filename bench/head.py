"""A warm iceberg_head, timed at the worker's pipe, against a bare GET and PyIceberg's load_table.

It also counts the requests of a warm lookup, and watches a worker's memory over many calls.
"""

import contextlib
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from common import Report, interleave, options, workspace
from harness import tables
from harness.catalog import Catalog
from harness.faults import Proxy
from harness.host import Host
from harness.peers import CATALOGS
from harness.process import Child, Closing
from harness.storage import S3Storage
from harness.web import Request
from history import grow_history


class BareGet(Closing):
    """Repeats a request on one connection and reads the reply's bytes, without decoding them."""

    def __init__(self, uri: str, request: Request) -> None:
        address = urlsplit(uri)
        headers = {**dict(request.headers.items()), "Host": address.netloc}
        lines = [f"GET {request.target} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
        self._request = "\r\n".join([*lines, "", ""]).encode()
        self._status = b"HTTP/1.1 %d" % (request.status or 0)
        self._socket = socket.create_connection((address.hostname, address.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = bytearray(1 << 20)
        self.reply_size = 0
        self._measure_reply()

    def _measure_reply(self) -> None:
        """Learns how a reply ends, so that a timed call need not parse its head."""
        self._socket.sendall(self._request)
        with self._socket.makefile("rb") as stream:
            head = b"".join(iter(stream.readline, b"\r\n")).lower()
            self._chunked = b"transfer-encoding: chunked" in head
            self.reply_size = len(head) + 2
            if self._chunked:
                while size := int(stream.readline(), 16):
                    self.reply_size += len(stream.read(size + 2)) - 2
                stream.readline()
            elif b"content-length:" in head and not self._status.endswith(b"304"):
                length = int(head.split(b"content-length:")[1].split()[0])
                self.reply_size += len(stream.read(length))

    def __call__(self) -> None:
        self._socket.sendall(self._request)
        total = size = self._socket.recv_into(self._buffer)
        if not self._buffer.startswith(self._status):
            raise RuntimeError(f"unexpected reply: {self._buffer[:100]!r}")
        tail = self._buffer[max(size - 7, 0) : size]
        while tail != b"\r\n0\r\n\r\n" if self._chunked else total < self.reply_size:
            if not (size := self._socket.recv_into(self._buffer)):
                raise ConnectionError("the catalog hung up")
            total += size
            tail = (tail + self._buffer[max(size - 7, 0) : size])[-7:]

    def close(self) -> None:
        self._socket.close()


class Echo(Child):
    """A round trip through `cat`: the least that any worker adds to a request."""

    def __init__(self, log: Path) -> None:
        super().__init__(["cat"], log, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def __call__(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(b"?")
        self.process.stdout.read(1)


def warm_requests(folder: Path, catalog: Catalog, name: str) -> tuple[list[Request], int | None]:
    """What a warm lookup asks the catalog, and how often it asks S3 (None on local disk)."""
    with contextlib.ExitStack() as stack:
        front = stack.enter_context(Proxy(catalog.uri))
        host = stack.enter_context(Host(folder, {**catalog.settings(), "uri": front.url}))
        store = None
        if isinstance(catalog.storage, S3Storage):
            store = stack.enter_context(Proxy(catalog.storage.endpoint))
            host.configure({"s3.endpoint": store.url})
        worker = host.worker()
        worker(name)
        front.requests.clear()
        cold = len(store.requests) if store else 0
        if store and not cold:
            raise RuntimeError("the worker's storage requests bypass the counting proxy")
        worker(name)
        return front.requests, len(store.requests) - cold if store else None


def compare(report: Report, folder: Path, catalog: Catalog, snapshots: int, seconds: float) -> None:
    name = f"{catalog.new_namespace()}.orders"
    tables.create_orders(catalog, name, range(10))
    head = tables.head_id(grow_history(catalog, name, snapshots))
    requests, storage_requests = warm_requests(folder / "counted", catalog, name)

    with (
        Host(folder, catalog.settings()) as host,
        BareGet(catalog.uri, requests[-1]) as bare,
        Echo(folder / "cat.log") as echo,
    ):
        worker = host.worker()
        block, answer = worker.encode([[name]]), worker.raw_answer(name)
        if worker(name)["snapshot_id"] != head:
            raise RuntimeError("icefence and PyIceberg disagree on the head")

        def ours() -> None:
            worker.send(block)
            if worker.read(len(answer)) != answer:
                raise RuntimeError("the answer changed")

        sides: dict[str, Callable[[], object]] = {"ours": ours, "bare": bare, "pipe": echo}
        interleave(sides, 5000, seconds=seconds)  # lets a JIT compiler settle
        timings = interleave(sides, 5000, seconds=seconds)
        # Timed apart, or the next call would find cold caches and a catalog collecting garbage.
        load = {"load": lambda: catalog.client.load_table(name)}
        timings |= interleave(load, 200, seconds=seconds)

    report.row(
        "Warm iceberg_head (ms)",
        {
            "Catalog": catalog.kind,
            "Snapshots": snapshots,
            "Reply": f"{requests[-1].status}, {bare.reply_size:,} B",
            "iceberg_head p50": timings["ours"].p50,
            "iceberg_head p99": timings["ours"].p99,
            "Bare GET p50": timings["bare"].p50,
            "Pipe alone p50": timings["pipe"].p50,
            "load_table p50": timings["load"].p50,
            "Ours / bare GET": timings["ours"].p50 / timings["bare"].p50,
            "load_table / ours": timings["load"].p50 / timings["ours"].p50,
            "Catalog requests": len(requests),
            "S3 requests": storage_requests,
        },
    )


def memory(report: Report, folder: Path, catalog: Catalog, calls: int) -> None:
    name = f"{catalog.new_namespace()}.orders"
    tables.create_orders(catalog, name, range(10))
    grow_history(catalog, name, 10)
    resident = {}
    with Host(folder, catalog.settings()) as host:
        worker = host.worker()
        for done in range(1, calls + 1):
            worker(name)
            if done in (calls // 100, calls // 10, calls):
                resident[f"After {done:,} calls"] = worker.memory_kib() / 1024
        resident["Peak"] = worker.memory_kib("VmHWM") / 1024
    report.row("A worker's resident memory (MiB)", {"Catalog": catalog.kind, **resident})


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--catalogs", nargs="+", default=CATALOGS, help="the last also for memory")
    args = parser.parse_args()
    sizes, seconds = ((10, 1000), 0.5) if args.quick else ((10, 1000, 10_000), 3)
    report = Report("head", args.quick)
    with workspace() as (folder, peers):
        for kind in args.catalogs:
            for snapshots in sizes:
                catalog = peers.catalog(kind)
                compare(report, folder / f"{kind}-{snapshots}", catalog, snapshots, seconds)
        memory(report, folder / "memory", catalog, 2000 if args.quick else 100_000)


if __name__ == "__main__":
    main()
