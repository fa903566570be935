"""What the server and the review page share: who may ask, how much they may send, and running until told to stop."""

import asyncio
import ipaddress
import json
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fieldguide.base.errors import InputError

LOOPBACK = "127.0.0.1"
SECONDS_FOR_HEADERS = 30
SECONDS_FOR_A_BODY = 30
SECONDS_TO_FINISH = 30
SAFETY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def as_json(content: Any, status: int = 200, headers: Any = None) -> Response:
    """In ASCII, which also carries the surrogates of undecodable file names."""
    headers = {"cache-control": "no-store", **(headers or {})}
    return Response(json.dumps(content, allow_nan=False), status, headers, "application/json")


def application(routes: Sequence[BaseRoute], *, any_host: bool = False, lifespan: Any = None) -> ASGIApp:
    """An application that refuses other hosts and origins, and gives every refusal as ``{"error": ...}``."""

    async def refusal(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return as_json({"error": error.detail}, error.status_code, error.headers)
        return as_json({"error": str(error)}, 400)

    handlers: Any = dict.fromkeys((HTTPException, InputError, ClientDisconnect), refusal)
    inner = Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SAFETY_HEADERS]
            await send(message)

        objection = _objection(Headers(scope=scope), any_host) if scope["type"] == "http" else None
        await (objection or inner)(scope, receive, send_safely)

    return guarded


def _objection(headers: Headers, any_host: bool) -> Response | None:
    """A web page can point its own name at this machine, or post to it from elsewhere. The headers show both."""
    host = headers.get("host", "").lower()
    name, colon, port = host.rpartition(":")
    if not any_host and not is_loopback((name if colon and port.isdigit() else host).strip("[]")):
        return as_json({"error": "The Host header must be localhost or a loopback address."}, 400)
    if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
        return as_json({"error": "Requests from other origins are refused."}, 403)
    return None


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


async def body_of(request: Request, limit: int, make_room: Callable[[int], None] = lambda _: None) -> bytes:
    """The request's body, if it is within the limit and arrives in time. ``make_room`` is given each piece's size."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                if len(body) + len(chunk) > limit:
                    raise _too_large(limit)
                make_room(len(chunk))
                body += chunk
    except TimeoutError:
        message = f"The body did not arrive within {SECONDS_FOR_A_BODY} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body has more than {limit:,} bytes. Send fewer inputs at a time.")


def json_object(body: bytes) -> dict[str, Any]:
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON ({error}).") from None
    if not isinstance(content, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return content


def bound_socket(host: str, port: int) -> socket.socket:
    """Claim a port before the slow work of starting. Connections are refused until :func:`run`."""
    if not 0 <= port < 2**16:
        raise InputError(f"The port must lie between 0 and 65535, not {port}.")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with ExitStack() as unless_bound:
            bound = unless_bound.enter_context(socket.socket(family, kind, protocol))
            if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # on Windows this would share the port
                bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind(address)
            unless_bound.pop_all()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error.strerror}). Choose another.") from None
    return bound


class ImpatientProtocol(HttpToolsProtocol):
    """Closes a connection that brings no request in time.

    Uvicorn's own timer starts only after a first response, and any byte stops it for good.
    """

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(SECONDS_FOR_HEADERS, self._close_if_idle)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._timer.cancel()
        self._timer = self.loop.call_later(SECONDS_FOR_HEADERS, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def run(app: ASGIApp, bound: socket.socket, when_ready: Callable[[str], object]) -> None:
    """Give ``when_ready`` the address, and answer until SIGINT or SIGTERM. Requests under way are finished."""
    options: dict[str, Any] = {"access_log": False, "log_config": None, "server_header": False, "proxy_headers": False}
    options |= {"http": ImpatientProtocol, "ws": "none", "timeout_graceful_shutdown": SECONDS_TO_FINISH}
    server = uvicorn.Server(uvicorn.Config(app, **options))
    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            # Uvicorn passes the signal on once it has stopped, which would end the process before it has tidied up.
            for number in (signal.SIGINT, signal.SIGTERM):
                restoring.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        bound.listen()
        host, port = bound.getsockname()[:2]
        when_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        server.run([bound])
