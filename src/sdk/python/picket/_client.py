"""The client, and what becomes of it after a fork."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
import ssl
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _settings as settings
from ._connection import close_inherited_sockets
from ._errors import Cancelled, Error, Invalid
from ._holder import Terms, judge_release
from ._lock import Lease, Lock
from ._protocol import OWNER_MAX, Duration, quote, quote_name, seconds, whole
from ._session import Call
from ._watch import Watch, report_or_error
from ._worker import Job, Worker

_NAMES_MAX = 32

_clients: weakref.WeakSet[Client] = weakref.WeakSet()

# In a forked child: the parent's workers, which must never be tidied up.
_inherited: list[Worker] = []


class Client:
    """One connection, which any number of threads, tasks and event loops may share.

    What is not given comes from PICKET_SERVER and the other variables of picket(1). Durations are
    seconds or timedeltas. `timeout` is how long a call tries for an answer, apart from its wait.
    The first request connects.
    """

    def __init__(
        self,
        servers: str | Sequence[str] | None = None,
        *,
        timeout: Duration | None = None,
        user: str | None = None,
        secret: str | None = None,
        secret_file: settings.File = None,
        tls: bool | ssl.SSLContext | None = None,
        ca_file: settings.File = None,
        cert_file: settings.File = None,
        key_file: settings.File = None,
    ) -> None:
        self._settings = settings.Settings(
            settings.read_addresses(servers),
            settings.read_timeout(timeout),
            settings.read_login(user, secret, secret_file),
            settings.read_tls(tls, ca_file, cert_file, key_file),
        )
        self._worker: Worker | None = None
        self._starting = threading.Lock()
        _clients.add(self)

    def lock(
        self,
        name: str,
        *more_names: str,
        ttl: Duration | None = None,
        wait: Duration | None = None,
        owner: str | None = None,
        shared: bool = False,
        limit: int | None = None,
        watchdog: bool = True,
        keep: Duration = 0,
        max_hold: Duration = 0,
        min_hold: Duration = 0,
        pin: Duration = 0,
        on_loss: Callable[[Lease], object] | None = None,
        holding: Iterable[Lease] | None = None,
    ) -> Lock:
        """A lock for `with`, `async with`, a decorator or `acquire`. Several names are one lock.

        ttl: the length of the lease; by default, the daemon's.
        wait: how long to queue; by default, for ever.
        owner: a label for people; by default, PROGRAM@HOST:PID.
        shared: a read lock.
        limit: a semaphore with this many slots.
        watchdog: renew until the release. Without it, the lease is a fixed one.
        keep, max_hold, min_hold, pin: as in picket-protocol(7).
        on_loss: called once, on a new thread, or on the event loop that took the lock.
        holding: the leases that stay held while this waits; by default, this thread's or task's.
        """
        if len(more_names) >= _NAMES_MAX:
            raise Invalid(f"a lock can have at most {_NAMES_MAX} names")
        if ttl is not None and not (ttl := seconds("ttl", ttl)):
            raise Invalid("ttl must be above 0")
        if on_loss is not None and (not callable(on_loss) or inspect.iscoroutinefunction(on_loss)):
            raise Invalid("on_loss must be a plain function: it is called, and never awaited")
        kind = " shared=yes" if shared else ""
        if limit is not None:
            kind += f" limit={whole('limit', limit)}"
        for other in more_names:
            kind += f" and={quote_name(other)}"
        terms = Terms(
            name,
            quote_name(name),
            kind,
            "" if owner is None else quote("the owner", owner, OWNER_MAX),
            ttl or 0,
            math.inf if wait is None or wait == math.inf else seconds("wait", wait),
            0 if keep == 0 else seconds("keep", keep),
            0 if max_hold == 0 else seconds("max_hold", max_hold),
            0 if min_hold == 0 else seconds("min_hold", min_hold),
            0 if pin == 0 else seconds("pin", pin),
            watchdog,
        )
        return Lock(self._start_worker, terms, on_loss, holding)

    def watch(self, name: str) -> Watch:
        """Follows who holds a lock, without taking it."""
        return Watch(self._start_worker, name)

    def status(self, name: str) -> dict[str, Any]:
        """A lock's holders and waiters: STATUS's object in picket-protocol(7)."""
        return dict(self._start_worker().call(self._status(name)))

    async def status_async(self, name: str) -> dict[str, Any]:
        return dict(await self._start_worker().call_async(self._status(name)))

    def release(self, name: str, token: int) -> None:
        """Releases a lease that was detached, here or elsewhere. Raises Lost if it has ended."""
        self._start_worker().call(self._release(name, token))

    async def release_async(self, name: str, token: int) -> None:
        await self._start_worker().call_async(self._release(name, token))

    def _status(self, name: str) -> Job:
        return self._job(f"STATUS {quote_name(name)}", lambda reply, _: report_or_error(reply))

    def _release(self, name: str, token: int) -> Job:
        request = f"RELEASE {quote_name(name)} {whole('the token', token)}"
        return self._job(request, functools.partial(judge_release, name))

    def _job(self, request: str, judge: Callable[[str | Error, bool], object]) -> Job:
        session = self._start_worker().session

        def job(finish: Callable[[Any], None]) -> None:
            call: Call = Call(request, lambda reply: finish(judge(reply, call.in_doubt)))
            session.submit(call, session.timeout)

        return job

    def close(self) -> None:
        """Ends waits, releases the locks that remain, and gives that up to a second."""
        worker = self._start_worker()
        with contextlib.suppress(Cancelled):
            worker.call(worker.close)

    async def close_async(self) -> None:
        worker = self._start_worker()
        with contextlib.suppress(Cancelled):
            await worker.call_async(worker.close)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()

    def _start_worker(self) -> Worker:
        if self._worker is not None:
            return self._worker
        with self._starting:
            if self._worker is None:
                self._worker = worker = Worker(self._settings)
                # Each lease refers to its client, so only an idle one is ever collected.
                weakref.finalize(self, worker.post, worker.close).atexit = False
            return self._worker

    def _leave_to_parent(self) -> None:
        worker, self._worker = self._worker, None
        self._starting = threading.Lock()
        if worker is not None:
            worker.forked = True
            _inherited.append(worker)
            for holder in worker.holders.active:
                holder.mark_forked()


def _after_fork() -> None:
    close_inherited_sockets()
    for client in list(_clients):
        client._leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
