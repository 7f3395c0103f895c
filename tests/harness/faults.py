"""A proxy, and the faults that it or any other `web.Server` can inject.

proxy.on("POST", "/tables/", Reply.error(503))            # never reaches the catalog
proxy.on("POST", "/tables/", applied(Reply.error(503)))   # lands, but the client hears 503
proxy.on("POST", "/tables/", late := Hold(then=reset))    # lands on late.deliver()
"""

import http.client
import threading
import time
from collections.abc import Callable
from typing import Any

from harness.web import Action, Hangup, Reply, Request, Serve, Server, fetch


class Proxy(Server):
    """Forwards to `upstream`. It keeps the Host header, so S3 signatures stay valid."""

    def __init__(self, upstream: str) -> None:
        self.upstream = upstream
        super().__init__(self.forward)

    def forward(self, request: Request) -> Reply:
        url, headers = self.upstream + request.target, dict(request.headers.items())
        try:
            return fetch(request.method, url, request.body or None, headers)
        except (OSError, http.client.HTTPException) as error:
            raise Hangup("reset") from error


def drop(_request: Request, _serve: Serve) -> Reply:
    """Closes the connection without a reply."""
    raise Hangup("close")


def reset(_request: Request, _serve: Serve) -> Reply:
    """Resets the connection."""
    raise Hangup("reset")


def silence(_request: Request, _serve: Serve) -> Reply:
    """Says nothing until the client gives up."""
    raise Hangup("silence")


def _perform(action: Action | Reply, request: Request, serve: Serve) -> Reply:
    return action if isinstance(action, Reply) else action(request, serve)


def applied(then: Action | Reply) -> Action:
    """Lets the request take effect, loses its reply, and does `then` instead."""

    def act(request: Request, serve: Serve) -> Reply:
        serve(request)
        return _perform(then, request, serve)

    return act


def before(effect: Callable[[], object]) -> Action:
    """Runs `effect`, such as a rival's commit, and then serves the request."""

    def act(request: Request, serve: Serve) -> Reply:
        effect()
        return serve(request)

    return act


def after(effect: Callable[[], object]) -> Action:
    """Serves the request, and runs `effect` before the client gets the reply."""

    def act(request: Request, serve: Serve) -> Reply:
        reply = serve(request)
        effect()
        return reply

    return act


def delay(seconds: float) -> Action:
    return before(lambda: time.sleep(seconds))


def edit_json(edit: Callable[[Any], object]) -> Action:
    """Lets `edit` change the reply's JSON in place. A conditional request gets a full reply."""

    def act(request: Request, serve: Serve) -> Reply:
        del request.headers["If-None-Match"]
        reply = serve(request)
        edit(document := reply.json())
        return Reply.of(document, reply.status)

    return act


class Hold:
    """Keeps one request back until `deliver`.

    The client gets `then` at once, or without it waits for the real reply.
    """

    def __init__(self, then: Action | Reply | None = None) -> None:
        self._then = then
        self._arrived = threading.Event()
        self._delivered = threading.Event()

    def __call__(self, request: Request, serve: Serve) -> Reply:
        self._request, self._serve = request, serve
        self._arrived.set()
        if self._then is not None:
            return _perform(self._then, request, serve)
        self._delivered.wait()
        return self._reply

    def wait(self, timeout: float = 90) -> Request:
        """The request, once it has arrived."""
        if not self._arrived.wait(timeout):
            raise TimeoutError("the request to hold never came")
        return self._request

    def deliver(self) -> Reply:
        request = self.wait()
        self._reply = self._serve(request)
        self._delivered.set()
        return self._reply
