"""Following a lock's holders."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ._errors import Cancelled, Error
from ._protocol import NAME_MAX, quote, quote_name, refusal, report
from ._session import Call
from ._worker import Worker


def report_or_error(reply: str | Error) -> dict[str, Any] | Error:
    if isinstance(reply, Error):
        return reply
    return report(reply) if reply.startswith("OK") else refusal(reply)


class Watch:
    """For `for` and `async for`: a lock's status now, and after each change of its holders.

    Each item is STATUS's object in picket-protocol(7). A slow reader gets the latest, not each one.
    It ends with `cancel`, or when the client is closed.
    """

    def __init__(self, start_worker: Callable[[], Worker], name: str) -> None:
        self._start_worker = start_worker
        self._request = f"WATCH {quote_name(name)}"
        self._version = ""
        self._call: Call | None = None
        self._cancelled = False

    def cancel(self) -> None:
        """Ends the iteration, from any thread."""
        self._cancelled = True
        self._start_worker().post(self._withdraw)

    def _ask(self, finish: Callable[[Any], None]) -> None:
        if self._cancelled:
            finish(Cancelled())
            return

        def take(reply: str | Error) -> None:
            self._call = None
            finish(report_or_error(reply))

        session = self._start_worker().session
        self._call = Call(self._request + self._version, take)
        self._call.wait_until = math.inf if self._version else 0
        session.submit(self._call, math.inf if self._version else session.timeout)

    def _withdraw(self, _: object) -> None:
        if self._call is not None:
            self._start_worker().session.withdraw(self._call)
            self._call.done(Cancelled())

    def _note(self, status: dict[str, Any]) -> dict[str, Any]:
        self._version = " version=" + quote("the version", status["version"], NAME_MAX)
        return status

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> dict[str, Any]:
        worker = self._start_worker()
        try:
            return self._note(worker.call(self._ask))
        except Cancelled:
            raise StopIteration from None
        except BaseException:
            worker.post(self._withdraw)
            raise

    def __aiter__(self) -> Watch:
        return self

    async def __anext__(self) -> dict[str, Any]:
        worker = self._start_worker()
        try:
            return self._note(await worker.call_async(self._ask))
        except Cancelled:
            raise StopAsyncIteration from None
        except BaseException:
            worker.post(self._withdraw)
            raise
