"""A small HTTP client, and a loopback server that records requests and obeys per-request rules."""

import contextlib
import gzip
import http.client
import json
import re
import socket
import ssl
import struct
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from harness.process import Closing

_HOP_BY_HOP = {"connection", "expect", "keep-alive", "transfer-encoding"}


@dataclass
class Reply:
    """A Content-Length in `headers` is sent as it is; if it overstates, the body is cut off."""

    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Self:
        body = json.dumps(document).encode()
        return cls(status, body, {"Content-Type": "application/json", **(headers or {})})

    @classmethod
    def error(cls, status: int, message: str = "injected", kind: str = "RESTException") -> Self:
        """An error in the REST specification's form."""
        return cls.of({"error": {"message": message, "type": kind, "code": status}}, status)

    def header(self, name: str) -> str | None:
        return next((v for k, v in self.headers.items() if k.lower() == name.lower()), None)

    def json(self) -> Any:
        zipped = self.header("Content-Encoding") == "gzip"
        return json.loads(gzip.decompress(self.body) if zipped else self.body)

    def ok(self) -> Self:
        if self.status >= 300:
            raise RuntimeError(f"HTTP {self.status}: {self.body[:1000]!r}")
        return self


@dataclass
class Request:
    """`target` is the path and query as sent. `status` is that of our reply, once there is one."""

    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    status: int | None = None

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)

    def matches(self, method: str, pattern: str) -> bool:
        return bool(re.fullmatch(method, self.method) and re.search(pattern, self.target))


def fetch(
    method: str,
    url: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    """One exchange on a new connection. A body other than bytes is sent as JSON."""
    sent = {k: v for k, v in (headers or {}).items() if k.lower() not in _HOP_BY_HOP}
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        sent.setdefault("Content-Type", "application/json")
    host = urlsplit(url).netloc
    connection = (
        http.client.HTTPSConnection(host, timeout=120, context=tls)
        if tls
        else http.client.HTTPConnection(host, timeout=120)
    )
    with contextlib.closing(connection):
        connection.request(method, url.split(host, 1)[1], body, sent)
        response = connection.getresponse()
        received = {k: v for k, v in response.getheaders() if k.lower() not in _HOP_BY_HOP}
        return Reply(response.status, response.read(), received)


class Hangup(Exception):
    """Raised by an action to end the connection without a reply: "close", "reset" or "silence"."""


Serve = Callable[[Request], Reply]
Action = Callable[[Request, Serve], Reply]
"""Handles a request in place of the server. Its second argument gives the normal answer."""


@dataclass
class Rule:
    method: str
    pattern: str
    action: Action
    times: int | None
    skip: int
    hits: int = 0


class Server(Closing):
    """Answers with `serve`, unless a rule applies. `requests` lists what arrived, in order."""

    def __init__(self, serve: Serve, tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[Request] = []
        self.rules: list[Rule] = []
        self._serve = serve
        self._lock = threading.Lock()
        self._listener = _Listener(self._answer, tls)
        self.port = self._listener.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def on(
        self,
        method: str,
        pattern: str,
        action: Action | Reply,
        times: int | None = 1,
        skip: int = 0,
    ) -> Rule:
        """Lets `skip` matching requests pass, then applies `action` to `times` (None: all).

        `method` and `pattern` are regular expressions; the latter is searched for in the target.
        Of several rules, the oldest one that is not used up applies.
        """
        act = (lambda *_: action) if isinstance(action, Reply) else action
        self.rules.append(rule := Rule(method, pattern, act, times, skip))
        return rule

    def seen(self, method: str = ".*", pattern: str = "") -> list[Request]:
        return [request for request in self.requests if request.matches(method, pattern)]

    def _action_for(self, request: Request) -> Action | None:
        for rule in self.rules:
            if rule.hits == rule.times or not request.matches(rule.method, rule.pattern):
                continue
            if rule.skip > 0:
                rule.skip -= 1
                continue
            rule.hits += 1
            return rule.action
        return None

    def _answer(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            action = self._action_for(request)
        reply = action(request, self._serve) if action else self._serve(request)
        request.status = reply.status
        return reply

    def close(self) -> None:
        """Stops listening and cuts the open connections."""
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._listener.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer: Serve, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.answer = answer
        self.connections: set[socket.socket] = set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # clients under test hang up and get killed
            super().handle()
        self.server.connections.discard(self.connection)

    def _exchange(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        chunked = self.headers.get("Transfer-Encoding") == "chunked"
        body = self._read_chunks() if chunked else self.rfile.read(length)
        if len(body) < length:
            return self._hang_up("close")
        try:
            self._send(self.server.answer(Request(self.command, self.path, self.headers, body)))
        except Hangup as hangup:
            self._hang_up(str(hangup))

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _exchange

    def _read_chunks(self) -> bytes:
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def _send(self, reply: Reply) -> None:
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        promised = reply.header("Content-Length")
        if promised is None and reply.status not in (204, 304):
            self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command != "HEAD" and reply.status not in (204, 304):
            self.wfile.write(reply.body)
            self.close_connection |= int(promised or 0) > len(reply.body)

    def _hang_up(self, how: str) -> None:
        self.close_connection = True
        if how == "silence":
            self.rfile.read()
        elif how == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()

    def log_message(self, *_: Any) -> None:
        pass
