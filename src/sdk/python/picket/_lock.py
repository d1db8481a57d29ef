"""Locks and leases, as a program's threads and coroutines see them."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeVar, cast

from ._errors import Cancelled, Invalid, Lost, lost
from ._holder import Holder, Terms
from ._protocol import OWNER_MAX, Duration, quote, seconds
from ._worker import Job, Worker

Function = TypeVar("Function", bound=Callable[..., Any])

_HOLDING_MAX = 256
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# The newest leases that were taken here. Those that have been given back are dropped lazily.
_taken: ContextVar[tuple[Lease, ...]] = ContextVar("picket_taken", default=())


def current() -> Lease:
    """The innermost lease that the calling code is under. For a decorated function's token."""
    for lease in reversed(_taken.get()):
        if not lease._given_back:
            return lease
    raise Invalid("no lock is held here")


def _caller() -> object:
    """The running task, or else the thread. Not its number, which a later thread may get."""
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


def _block(method: FrameType | None) -> object:
    """Identifies the generator or coroutine that called a method, if one did.

    Their blocks can overlap on one thread, and end on another. This holds no reference to the
    frame, or an abandoned generator might never be collected, and would keep its lock.
    """
    frame = method and method.f_back
    return (id(frame), frame.f_code) if frame and frame.f_code.co_flags & _RESUMABLE else None


class Lease:
    """A lock that was granted. Any thread or task may use it."""

    def __init__(self, worker: Worker, holder: Holder, lock: Lock) -> None:
        self._worker = worker
        self._holder = holder
        self._lock = lock
        self._taker = _caller()
        self._given_back = False

    def __repr__(self) -> str:
        return f"<picket.Lease {self.name!r} token={self.token} {self.loss or 'held'}>"

    @property
    def name(self) -> str:
        return self._holder.terms.name

    @property
    def token(self) -> int:
        """The fencing token, for the store to check."""
        return self._holder.token

    @property
    def slot(self) -> int | None:
        """On a semaphore, from 0 to its limit less one."""
        return self._holder.slot

    @property
    def deadline(self) -> float:
        """The `time.monotonic()` before which the lease cannot run out."""
        return self._holder.deadline

    @property
    def loss(self) -> str | None:
        """None while it is held. Then "deadline", "forked", "unknown" or the daemon's reason."""
        return self._holder.loss

    @property
    def held(self) -> bool:
        """Does no I/O. Once it is false, it stays so."""
        return self._holder.loss is None

    def check(self) -> None:
        """Raises Lost unless the lock is held. Does no I/O."""
        self._report(self.loss)

    def renew(
        self, ttl: Duration | None = None, *, owner: str | None = None, pin: Duration | None = None
    ) -> None:
        """Makes the lease last at least `ttl` from now. It can also change the label or the pin."""
        self._worker.call(self._renewal(ttl, owner, pin))

    async def renew_async(
        self, ttl: Duration | None = None, *, owner: str | None = None, pin: Duration | None = None
    ) -> None:
        await self._worker.call_async(self._renewal(ttl, owner, pin))

    def _renewal(self, ttl: Duration | None, owner: str | None, pin: Duration | None) -> Job:
        self.check()
        return functools.partial(
            self._holder.renew,
            None if ttl is None else seconds("ttl", ttl),
            "" if owner is None else quote("the owner", owner, OWNER_MAX),
            None if pin is None else seconds("pin", pin),
        )

    def release(self) -> None:
        """Raises Lost if the lock was lost. An outage raises nothing: the client goes on trying."""
        loss = self._give_back()
        with contextlib.suppress(Cancelled):
            self._worker.call(functools.partial(self._holder.release, loss))
        self._report(loss)

    async def release_async(self) -> None:
        loss = self._give_back()
        with contextlib.suppress(Cancelled):
            await self._worker.call_async(functools.partial(self._holder.release, loss))
        self._report(loss)

    def detach(self) -> None:
        """Stops renewing, and leaves the lease to its TTL or its pin, even when a block ends.

        Raises Lost if the lock was not held until now.
        """
        if not self._given_back:
            loss = self._give_back()
            self._worker.post(self._holder.detach)
            self._report(loss)

    def _give_back(self) -> str | None:
        self._given_back = True
        self._lock._leases.pop(self, None)
        return self.loss

    def _report(self, loss: str | None) -> None:
        if loss is not None:
            raise lost(self.name, loss)


class Lock:
    """A lock to take, from `Client.lock`. Any number of threads and tasks may share one."""

    def __init__(
        self,
        start_worker: Callable[[], Worker],
        terms: Terms,
        on_loss: Callable[[Lease], object] | None,
        holding: Iterable[Lease] | None,
    ) -> None:
        self._start_worker = start_worker
        self._terms = terms
        self._on_loss = on_loss
        self._holding = None if holding is None else tuple(holding)
        self._leases: dict[Lease, None] = {}  # until they are given back, oldest first
        self._entered: dict[Lease, object] = {}  # with their blocks, until those end
        self._cancelled = False

    def acquire(self) -> Lease:
        """Raises Busy if the wait ends first. An exception such as KeyboardInterrupt cancels it."""
        lease, job = self._prepare(None)
        try:
            lease._worker.call(job)
        except BaseException:
            self._abandon(lease)
            raise
        return self._note(lease)

    async def acquire_async(self) -> Lease:
        """Cancelling the task leaves no lock behind."""
        lease, job = self._prepare(asyncio.current_task())
        try:
            await lease._worker.call_async(job)
        except BaseException:
            self._abandon(lease)
            raise
        return self._note(lease)

    def release(self) -> None:
        """Releases the lease that this thread or task took through this Lock, and no other."""
        self._own_lease().release()

    async def release_async(self) -> None:
        await self._own_lease().release_async()

    def _own_lease(self) -> Lease:
        caller = _caller()
        for lease in reversed(self._leases.copy()):
            if lease._taker is caller:
                return lease
        raise Invalid(
            f"this thread or task does not hold {self._terms.name!r} through this Lock: "
            "to release it from another, pass on the Lease that acquire returns"
        )

    def cancel(self) -> None:
        """Ends every wait for this Lock with Cancelled, now or later. Held leases stay."""
        self._cancelled = True
        worker = self._start_worker()

        def end_waits(_: object) -> None:
            for holder in list(worker.holders.active):
                if holder.source is self:
                    holder.give_up(self._cancellation())

        worker.post(end_waits)

    def _cancellation(self) -> Cancelled:
        return Cancelled(f"the wait for {self._terms.name!r} was cancelled")

    def _prepare(self, task: asyncio.Task[Any] | None) -> tuple[Lease, Job]:
        worker = self._start_worker()
        holder = Holder(worker.holders, self._terms, self)
        lease = Lease(worker, holder, self)
        takers = (lease._taker, threading.current_thread())
        holding = self._list_holding(worker, takers) if self._terms.wait else ""
        if self._on_loss is not None:
            holder.on_loss = functools.partial(_tell_of_loss, self._on_loss, lease, task)

        def job(finish: Callable[[Any], None]) -> None:
            if self._cancelled:
                finish(self._cancellation())
            else:
                holder.acquire(holding, finish)

        return lease, job

    def _list_holding(self, worker: Worker, takers: tuple[object, ...]) -> str:
        leases = self._holding
        if leases is None:
            # A task inherits its parent's context, but the parent need not be waiting for it.
            leases = tuple(lease for lease in _taken.get() if lease._taker in takers)
        tokens = [
            str(lease.token)
            for lease in leases
            if not lease._given_back and lease._worker is worker and lease._holder.terms.watchdog
        ]
        return " holding=" + ",".join(tokens[-_HOLDING_MAX:]) if tokens else ""

    def _abandon(self, lease: Lease) -> None:
        lease._holder.on_loss = None
        lease._worker.post(lambda _: lease._holder.abandon(self._cancellation()))

    def _note(self, lease: Lease) -> Lease:
        self._leases[lease] = None
        kept = [other for other in _taken.get() if not other._given_back]
        _taken.set((*kept[-_HOLDING_MAX:], lease))
        return lease

    def _leave(self, block: object) -> Lease:
        """Some frameworks leave a block on another thread or task than the one that entered it."""
        entered, caller = self._entered.copy(), _caller()
        alike = [lease for lease in entered if entered[lease] == block]
        own = (
            (alike if block else [lease for lease in alike if lease._taker is caller])
            or [lease for lease in entered if lease._taker is caller]
            or (list(entered) if len(entered) == 1 else [])
        )
        if not own:
            raise Invalid("a shared Lock must be left by the thread or task that entered it")
        del self._entered[own[-1]]
        return own[-1]

    def __enter__(self) -> Lease:
        lease = self.acquire()
        self._entered[lease] = _block(inspect.currentframe())
        return lease

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        lease = self._leave(_block(inspect.currentframe()))
        try:
            if not lease._given_back:
                lease.release()
        except Lost:
            if _yields_to_loss(error):
                raise

    async def __aenter__(self) -> Lease:
        lease = await self.acquire_async()
        self._entered[lease] = _block(inspect.currentframe())
        return lease

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        lease = self._leave(_block(inspect.currentframe()))
        try:
            if not lease._given_back:
                await lease.release_async()
        except Lost:
            if _yields_to_loss(error):
                raise

    def __call__(self, function: Function) -> Function:
        """As a decorator: each call runs under the lock. `current()` gives its lease."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise Invalid("a generator runs after its call has returned: take the lock inside it")

        def locked(*args: Any, **kwargs: Any) -> Any:
            with self:
                result = function(*args, **kwargs)
            if inspect.iscoroutine(result):
                result.close()
                raise Invalid(
                    "the function returned a coroutine, which would run without the lock: "
                    "decorate the `async def` itself"
                )
            return result

        async def locked_async(*args: Any, **kwargs: Any) -> Any:
            async with self:
                return await function(*args, **kwargs)

        wrapper = locked_async if inspect.iscoroutinefunction(function) else locked
        return cast(Function, functools.wraps(function)(wrapper))


def _yields_to_loss(error: BaseException | None) -> bool:
    """An interrupt, an exit or a cancellation must reach its target."""
    return error is None or (isinstance(error, Exception) and not isinstance(error, Lost))


def _tell_of_loss(
    callback: Callable[[Lease], object], lease: Lease, task: asyncio.Task[Any] | None
) -> None:
    """Never on the client's thread, where a slow callback would cost the other locks."""
    with contextlib.suppress(RuntimeError):  # the loop is closed, or Python is exiting
        if task is None:
            threading.Thread(target=callback, args=(lease,), name="picket-loss").start()
        else:
            task.get_loop().call_soon_threadsafe(callback, lease)
