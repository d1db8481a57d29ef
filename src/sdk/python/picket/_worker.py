"""The client's own thread, and how callers hand it work and wait for the outcome.

All protocol logic runs there, on a private event loop. So threads and coroutines share one client,
and renewals go on while the program's own loop is blocked. Work crosses between threads in batches,
since each wake-up costs far more than a request.
"""

from __future__ import annotations

import asyncio
import contextlib
import selectors
import sys
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from ._errors import Cancelled, Error
from ._holder import Holders
from ._protocol import OWNER_MAX, quote
from ._session import Session
from ._settings import Settings, default_owner

# Starts something on the client's thread, which passes its result or its Error to the argument.
Job = Callable[[Callable[[Any], None]], None]
_Batch = list[tuple["asyncio.Future[Any]", Any]]

_CLOSE_TIMEOUT = 1.0


def closed() -> Error:
    return Cancelled("the client is closed")


class Worker:
    def __init__(self, settings: Settings) -> None:
        # Unlike epoll and kqueue, poll keeps nothing in the kernel that a forked child would share.
        selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._loop = asyncio.SelectorEventLoop(selector)
        self._loop.set_debug(False)  # under `python -X dev`, it would slow every renewal
        self.session = Session(settings, self._loop)
        self.holders = Holders(self.session, quote("the owner", default_owner(), OWNER_MAX))
        self.forked = False
        self._inbox: deque[tuple[Job, Callable[[Any], None]]] = deque()
        self._woken_by: int | None = None  # a thread
        self._outbox: dict[asyncio.AbstractEventLoop, _Batch] = {}
        self._closing = False
        self._closers: list[Callable[[Any], None]] = []
        # Once Python is finalizing, as when it closes a forgotten generator, no other thread runs.
        self._ended = sys.is_finalizing()
        self._thread = threading.Thread(target=self._run, name="picket", daemon=True)
        if not self._ended:
            self._thread.start()

    def post(self, job: Job, finish: Callable[[Any], None] = lambda _: None) -> bool:
        """Returns False if the thread is gone.

        It takes no mutex, since a signal handler or a finalizer may use the client at any line.
        """
        if self.forked or self._ended or sys.is_finalizing():
            return False
        self._inbox.append((job, finish))
        if self._woken_by is None:
            self._wake()
        return not self._ended  # it takes the last jobs after setting this

    def _wake(self) -> None:
        try:
            self._woken_by = threading.get_ident()
            self._loop.call_soon_threadsafe(self._take_jobs)
        except RuntimeError:
            pass  # the thread has ended
        except BaseException:  # such as KeyboardInterrupt
            self._woken_by = None
            raise

    def call(self, job: Job) -> Any:
        outcome: list[Any] = []
        done = threading.Lock()
        done.acquire()

        def finish(result: Any) -> None:
            outcome.append(result)
            done.release()

        if not self.post(job, finish):
            raise closed()
        caller = threading.get_ident()
        if caller == self._woken_by:
            self._wake()  # this may be a signal handler, which has interrupted that very waking
        if caller == self._thread.ident:
            raise Cancelled("a finalizer that runs on the client's own thread cannot wait for it")
        done.acquire()
        if isinstance(outcome[0], Error):
            raise outcome.pop()
        return outcome[0]

    def call_async(self, job: Job) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        future = loop.create_future()

        def finish(result: Any) -> None:
            if not self._outbox:
                self._loop.call_soon(self._deliver)
            self._outbox.setdefault(loop, []).append((future, result))

        if not self.post(job, finish):
            raise closed()
        return future

    def _take_jobs(self) -> None:
        self._woken_by = None
        while self._inbox:
            job, finish = self._inbox.popleft()
            if self._closing and job != self.close:
                finish(closed())
            else:
                job(finish)
        if not self._ended:
            self.session.flush()

    def _deliver(self) -> None:
        outbox, self._outbox = self._outbox, {}
        for loop, batch in outbox.items():
            with contextlib.suppress(RuntimeError):  # that loop is closed
                loop.call_soon_threadsafe(_settle, batch)

    def close(self, finish: Callable[[Any], None]) -> None:
        """A job. It releases every lock, and gives that a moment."""
        self._closers.append(finish)
        if not self._closing:
            self._closing = True
            for holder in list(self.holders.active):
                holder.abandon(closed())
            self._stop_when_idle(monotonic() + _CLOSE_TIMEOUT)

    def _stop_when_idle(self, until: float) -> None:
        if self.holders.active and monotonic() < until:
            self._loop.call_later(0.002, self._stop_when_idle, until)
        else:
            self._loop.stop()

    def _run(self) -> None:
        self._loop.run_forever()
        self._ended = True
        self._take_jobs()
        self.session.close(closed())
        self._loop.run_until_complete(_cancel_other_tasks())
        for finish in self._closers:
            finish(None)
        self._deliver()
        self._loop.close()


async def _cancel_other_tasks() -> None:
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.01)


def _settle(batch: _Batch) -> None:
    for future, result in batch:
        if future.done():
            continue
        if isinstance(result, Error):
            future.set_exception(result)
        else:
            future.set_result(result)
