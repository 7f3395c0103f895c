"""Puts a loopback server at a distance: a relay that holds each request back for a round trip.

Replies are spliced from socket to socket inside the kernel, so the relay limits no throughput.
It adds nothing for a connection's handshake, and does not model TCP's slow start.
"""

import contextlib
import fcntl
import os
import socket
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

from harness.process import Child, accepts, free_port

_CHUNK = 1 << 20


def at_distance(stack: contextlib.ExitStack, folder: Path, url: str, delay_ms: int) -> str:
    """A URL that reaches `url` after `delay_ms`, for as long as `stack` lasts."""
    if not delay_ms:
        return url
    port = free_port()
    argv = [sys.executable, __file__, port, urlsplit(url).port, delay_ms]
    child = stack.enter_context(Child(argv, folder / f"relay-{port}.log"))
    child.wait_for(lambda: accepts(port), "the relay listens")
    return f"http://127.0.0.1:{port}"


def _delay_requests(client: socket.socket, server: socket.socket, seconds: float) -> None:
    with contextlib.suppress(OSError):
        while client.recv(1, socket.MSG_PEEK):
            time.sleep(seconds)
            server.sendall(client.recv(_CHUNK))  # with all that came meanwhile
    with contextlib.suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)


def _pass_replies(server: socket.socket, client: socket.socket) -> None:
    source, sink = os.pipe()
    with contextlib.suppress(OSError):
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _CHUNK)
    with contextlib.suppress(OSError):
        while size := os.splice(server.fileno(), sink, _CHUNK):
            while size:
                size -= os.splice(source, client.fileno(), size)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
    os.close(source)
    os.close(sink)


def _relay(client: socket.socket, target: int, seconds: float) -> None:
    with client, socket.create_connection(("127.0.0.1", target)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=_delay_requests, args=(client, server, seconds))
        requests.start()
        _pass_replies(server, client)
        requests.join()


def main() -> None:
    port, target, delay_ms = map(int, sys.argv[1:])
    with socket.create_server(("127.0.0.1", port), backlog=1024) as listener:
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_relay, args=(client, target, delay_ms / 1000)).start()


if __name__ == "__main__":
    main()
