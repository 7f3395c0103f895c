"""A thin HTTP front for the builds of the engine that cannot listen, and a client for any URL."""

import contextlib
import json
import os
import queue
import re
import threading
from typing import Any
from urllib.parse import urlencode

from harness.clickhouse import ClickHouse, QueryError, Session, literal
from harness.web import Reply, Request, Server, fetch

OLD_CHDB = "chdb==3.7.2"
"""It holds ClickHouse 25.8, which has no eval."""

_NOT_SETTINGS = {"wait_end_of_query", "default_format", "query_id"}


class Front(Server):
    """Runs each POST on `engine`. Like a server, it finishes a query whose client has died.

    An old chDB has one session only; say so with `parallel=False`.
    """

    def __init__(self, engine: ClickHouse, parallel: bool = True) -> None:
        self._engine, self._parallel = engine, parallel
        self._idle: queue.LifoQueue[Session] = queue.LifoQueue()
        self._running: set[str] = set()
        self._ids = threading.Lock()
        if not parallel:
            self._idle.put(engine)
        super().__init__(self.run)

    def run(self, request: Request) -> Reply:
        assert "filter" not in request.query, "a server would not take it for the setting"
        query_id = request.query.get("query_id")
        with self._ids:
            if query_id in self._running:
                return _exception(f"Code: 216. Query with id = {query_id} is already running")
            self._running.update([query_id] if query_id else [])
        try:
            return Reply(200, self._execute(request))
        except QueryError as error:
            return _exception(str(error))
        except (ConnectionError, FileNotFoundError):
            return Reply(503, b"the engine is gone")
        finally:
            self._running.discard(query_id or "")

    def restart(self) -> None:
        """Kills the engine, and starts it again."""
        self._engine.kill()
        self._engine.restart()
        self._idle = queue.LifoQueue()

    def _execute(self, request: Request) -> bytes:
        idle = self._idle  # a restart replaces it
        try:
            session = idle.get(block=not self._parallel)
        except queue.Empty:
            session = self._engine.session()
        settings = {k: v for k, v in request.query.items() if k not in _NOT_SETTINGS}
        try:
            if settings:
                session.query("SET " + ", ".join(f"{k} = {literal(settings[k])}" for k in settings))
            return session.query(request.body.decode(), request.query["default_format"])
        finally:
            if settings:
                with contextlib.suppress(QueryError):
                    session.query("SET " + ", ".join(f"{k} = DEFAULT" for k in settings))
            idle.put(session)


def _exception(text: str) -> Reply:
    code = re.search(r"Code: (\d+)", text)
    return Reply(500, text.encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})


class Remote:
    """Queries whatever serves ClickHouse's HTTP interface at `url`."""

    def __init__(self, url: str) -> None:
        self.url = url

    def query(self, sql: str, output_format: str = "TSV") -> bytes:
        target = f"{self.url}/?{urlencode({'default_format': output_format})}"
        reply = fetch("POST", target, sql.encode())
        if reply.status != 200:
            raise QueryError(reply.body.decode(errors="replace"))
        return reply.body

    def dicts(self, sql: str) -> list[dict[str, Any]]:
        exact = f"SELECT * FROM ({sql}) SETTINGS output_format_json_quote_64bit_integers = 0"
        return [json.loads(row) for row in self.query(exact, "JSONEachRow").splitlines()]

    def column(self, sql: str) -> list[Any]:
        return [next(iter(row.values())) for row in self.dicts(sql)]


def given_server() -> str | None:
    """A real server on this machine to test in place of the newest engine; see docs/views.md."""
    return os.environ.get("ICEFENCE_TEST_CLICKHOUSE_URL", "").rstrip("/") or None
