"""One connection to one daemon: opening it, signing in, and lines in both directions."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import ssl
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, cast

from ._errors import Denied, Error, LimitExceeded, Unavailable
from ._protocol import refusal, report
from ._settings import Address, Settings

_STEP_TIMEOUT = 2.5
_REPLY_MAX = 1 << 24

_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def close_inherited_sockets() -> None:
    """After a fork. A child's copy would keep the parent's waits and `keep` alive after it."""
    for inherited in list(_sockets):
        inherited.close()


class Connection(asyncio.Protocol):
    """Whoever takes it over from `connect` sets `on_lines` and `on_end`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.stats: dict[str, Any] = {}
        self.ended = False
        self._greeting: asyncio.Queue[str | Exception] = asyncio.Queue()
        self.on_lines: Callable[[list[str]], None] = lambda new: self._greeting.put_nowait(new[0])
        self.on_end: Callable[[Exception], None] = self._greeting.put_nowait
        self._partial = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        lines, newline, self._partial = (self._partial + data).rpartition(b"\n")
        if newline and not self.ended:
            self.on_lines(lines.decode(errors="replace").split("\n"))
        if len(self._partial) > _REPLY_MAX:
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended:
            self.ended = True
            self.on_end(exc or ConnectionError("the connection was closed"))

    def write(self, text: str) -> None:
        self._transport.write(text.encode())

    def close(self) -> None:
        if not self.ended:
            self.ended = True
            self._transport.abort()

    async def ask(self, request: str) -> str:
        self.write(f"@0 {request}\n")
        reply = await asyncio.wait_for(self._greeting.get(), _STEP_TIMEOUT)
        if isinstance(reply, Exception):
            raise reply
        if reply.startswith("ERR "):
            raise refusal(reply)
        if not reply.startswith("@0 "):
            raise Unavailable("what answers there is not a Picket server")
        return reply[3:]


def _dial(address: Address, result: Future[socket.socket]) -> None:
    """On a thread of its own: asyncio's resolver refuses work once the main thread has ended."""
    if not result.set_running_or_notify_cancel():
        return
    try:
        if address.port:
            result.set_result(socket.create_connection((address.host, address.port), _STEP_TIMEOUT))
            return
        with contextlib.ExitStack() as on_failure:
            local = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            local.settimeout(_STEP_TIMEOUT)
            local.connect(address.host)
            on_failure.pop_all()
        result.set_result(local)
    except (OSError, ValueError) as error:
        result.set_exception(error)


def _hang_up(dialled: Future[socket.socket]) -> None:
    if not dialled.cancelled() and dialled.exception() is None:
        dialled.result().close()


async def _open(address: Address, settings: Settings) -> Connection:
    dialled: Future[socket.socket] = Future()
    threading.Thread(target=_dial, args=(address, dialled), name="picket-dial", daemon=True).start()
    try:
        sock = await asyncio.wrap_future(dialled)
    except asyncio.CancelledError:
        dialled.add_done_callback(_hang_up)
        raise
    _sockets.add(sock)
    tls = settings.tls if address.port else None
    _, connection = await asyncio.get_running_loop().create_connection(
        lambda: Connection(address),
        sock=sock,
        ssl=tls,
        server_hostname=address.host if tls else None,
        ssl_handshake_timeout=_STEP_TIMEOUT if tls else None,
    )
    return connection


async def _greet(connection: Connection, login: str | None) -> None:
    if login is not None and (reply := await connection.ask(login)) != "OK":
        error = refusal(reply)
        raise error if isinstance(error, (Unavailable, LimitExceeded)) else Denied(str(error))
    # If this is refused, the requests that follow will be told why.
    if (reply := await connection.ask("STATS")).startswith("OK "):
        connection.stats = report(reply)


async def connect(address: Address, settings: Settings) -> Connection:
    """Raises Denied if trying again will not help, and else Unavailable."""
    try:
        with contextlib.ExitStack() as on_failure:
            connection = await _open(address, settings)
            on_failure.callback(connection.close)
            await _greet(connection, settings.login)
            on_failure.pop_all()
        return connection
    except (Error, OSError, ValueError, TypeError, RuntimeError, asyncio.TimeoutError) as error:
        refused = isinstance(error, (Denied, ssl.SSLError))
        kind = Denied if refused and not isinstance(error, ssl.SSLEOFError) else Unavailable
        raise kind(f"{address.text}: {str(error) or 'no answer in time'}") from None
