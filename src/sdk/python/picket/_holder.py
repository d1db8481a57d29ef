"""The life of one lease: taking it, its deadline, renewals, reclaims, loss and release.

Only the client's own thread runs this. Others may read a holder's public attributes and `loss`.
The rules are those of picket-protocol(7).
"""

from __future__ import annotations

import asyncio
import itertools
import math
import secrets
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple, Optional

from ._errors import Cancelled, Error, Unavailable, lost
from ._protocol import is_grace, loss_reason, numbers, option, refusal
from ._session import Call, Session

Finish = Callable[[Optional[Error]], None]

_CLOCK_RATE = 0.999
_RENEWALS_PER_TTL = 6
_RENEWAL_INTERVAL_MIN = 0.01
_STALE_GRANTS_MAX = 3
_UNKNOWN_TTL = 60.0

# A younger lease costs no timer and no CHECK: its release tells of a loss soon enough.
_YOUTH = 0.04
_CHECK_RETRY_DELAY = 1.0

# A daemon bounds the waits of a connection. Further leases learn of a loss when they are renewed.
_CHECKS_MAX = 4096

# The program should hear of a loss now, and not once a daemon can be reached.
_LOST_RELEASE_TIMEOUT = 0.25


def _ignore(_: object) -> None:
    pass


class Terms(NamedTuple):
    """What was asked for. Durations are in seconds, and zero if not given."""

    name: str
    word: str  # the name, quoted
    kind: str  # the options for further names, readers and semaphores
    owner: str  # quoted; empty for the default
    ttl: float
    wait: float
    keep: float
    max_hold: float
    min_hold: float
    pin: float
    watchdog: bool


class Holders:
    """All the leases of one client, from their request until nothing is left to do for them."""

    def __init__(self, session: Session, owner: str) -> None:
        self.session = session
        self.owner = owner
        self.active: set[Holder] = set()
        self.checks = 0
        self.ids = map((secrets.token_urlsafe(15) + "{:x}").format, itertools.count())
        self.young: set[Holder] = set()
        self._sweep: asyncio.TimerHandle | None = None
        session.on_connect = self._bind_keeps

    def add_young(self, holder: Holder) -> None:
        self.young.add(holder)
        if self._sweep is None:
            self._sweep = self.session.loop.call_later(_YOUTH, self._tend_young)

    def _tend_young(self) -> None:
        self._sweep = None
        young, self.young = self.young, set()
        for holder in young:
            holder.tend()

    def _bind_keeps(self) -> None:
        for holder in list(self.active):
            holder.bind_keep()


class Holder:
    token = 0
    slot: int | None = None
    deadline = 0.0
    on_loss: Callable[[], None] | None = None

    _call: Call | None = None  # the ACQUIRE, until it is answered
    _loss: str | None = None
    _done = False  # released, abandoned or detached
    _stale_grants = 0
    _timer: asyncio.TimerHandle | None = None
    _renewals: tuple[Call, ...] = ()
    _check: Call | None = None
    _reclaimed_on: object = None  # the connection of the latest RECLAIM

    def __init__(self, holders: Holders, terms: Terms, source: object) -> None:
        self.terms = terms
        self.source = source
        self._holders = holders
        self._session = holders.session
        self._owner = terms.owner or holders.owner

    @property
    def loss(self) -> str | None:
        if self._loss is not None:
            return self._loss
        if self._done:
            return "released"
        return None if monotonic() < self.deadline else self._lapse_reason()

    def _lapse_reason(self) -> str:
        limit = self.terms.max_hold
        is_near = limit and self.deadline >= self._granted_at + limit * 0.99 - self._ttl / 10
        return "max_hold" if is_near else "deadline"

    def acquire(self, holding: str, finish: Finish) -> None:
        terms = self.terms
        self._identity = f"{terms.kind} id={next(self._holders.ids)}"
        request = f"ACQUIRE {terms.word}{self._identity} owner={self._owner}{holding}"
        for key in "ttl", "keep", "max_hold", "min_hold", "pin":
            if duration := getattr(terms, key):
                request += option(key, duration)
        self._finish = finish
        self._call = Call(request, self._take_grant)
        self._call.wait_until = terms.wait and monotonic() + terms.wait
        self._holders.active.add(self)
        self._session.submit(self._call, self._session.timeout)

    def _take_grant(self, reply: str | Error) -> None:
        call = self._call
        assert call is not None
        if isinstance(reply, Error):
            self.give_up(reply)
        elif reply.startswith("OK"):
            token, ttl, waited, self.slot = numbers(reply)
            self.deadline = call.sent_at + (waited + ttl) * _CLOCK_RATE
            if self.deadline - monotonic() > (0 if self._stale_grants else ttl / 2):
                self._begin(token, ttl, call.sent_at + waited)
                return
            # The grant was slow to arrive. The same id tells how much of it is really left.
            call.in_doubt = True
            self._stale_grants += 1
            if self._stale_grants < _STALE_GRANTS_MAX:
                self._session.resubmit(call)
            else:
                self.give_up(Unavailable("each grant ran out before it arrived: raise the TTL"))
        elif reply.startswith("BUSY") and " reason=cancelled" in reply.rpartition('"')[2]:
            # A delayed copy, from an earlier connection, has taken this request's place.
            call.in_doubt = True
            self._session.resubmit(call)
        else:
            call.in_doubt &= not reply.startswith("BUSY")
            self.give_up(refusal(reply, self.terms.name))

    def _begin(self, token: int, ttl: float, granted_at: float) -> None:
        self.token = token
        self._call = None
        self._ttl = self.terms.ttl or ttl
        self._granted_at = self._renewed_at = granted_at
        self._pinned_until = granted_at + self.terms.pin
        self._renew_at = granted_at + ttl / _RENEWALS_PER_TTL
        self._check_at = granted_at + _YOUTH
        if ttl > _RENEWALS_PER_TTL * _YOUTH:
            self._holders.add_young(self)
        else:
            self.tend()
        finish, self._finish = self._finish, _ignore
        finish(None)

    def give_up(self, error: Error) -> None:
        """Ends the request unless it is granted, and leaves no lease behind."""
        call = self._call
        if call is None or self._done:
            return
        self._done = True
        self._finish(error)
        is_sent = self._session.is_sent(call)
        if not is_sent and not call.in_doubt:
            self._session.forget(call)
            self._holders.active.discard(self)
            return
        # Sent again, this returns any lease that the id has, and else takes a harmless one.
        call.request = f"ACQUIRE {self.terms.word}{self._identity} owner={self._owner}"
        call.done = self._take_unwanted_grant
        self._session.end_wait(call)
        self._ttl = self.terms.ttl or _UNKNOWN_TTL
        self._pinned_until = monotonic() + self.terms.pin
        if is_sent:
            call.begun_at, call.timeout = monotonic(), self._longest_life()
        else:
            self._session.forget(call)
            self._session.submit(call, self._longest_life())

    def _take_unwanted_grant(self, reply: str | Error) -> None:
        self._call = None
        if isinstance(reply, str) and reply.startswith("OK"):
            self.token = numbers(reply)[0]
            self._release_in_background()
        else:
            self._holders.active.discard(self)

    def _longest_life(self) -> float:
        promised = max(self.deadline, self._pinned_until) - monotonic()
        return max(promised, 0) + self._ttl + self.terms.keep + self._session.timeout

    def tend(self) -> None:
        """Does what is due, and sets the timer for the rest."""
        if self._done or self._loss is not None:
            return
        now = monotonic()
        if now >= self.deadline:
            self._lose(self._lapse_reason())
            # In grace, a daemon takes a RENEW on that connection for the word of a timely holder.
            if self._reclaimed_on is self._session.connection:
                self._session.disconnect("a lock was not reclaimed in time")
            return
        due = self.deadline
        if self.terms.watchdog and not self._renewals:
            if now >= self._renew_at:
                self._renew("", _ignore, math.inf)
            else:
                due = min(due, self._renew_at)
        if self._check is None and now >= self._check_at:
            self._start_check(now)
        if self._check is None:
            due = min(due, self._check_at)
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._session.loop.call_at(due, self.tend)

    def _start_check(self, now: float) -> None:
        self._check_at = now + _CHECK_RETRY_DELAY
        if self._holders.checks < _CHECKS_MAX:
            self._holders.checks += 1
            self._check = Call(f"CHECK {self.terms.word} {self.token}", self._take_check)
            self._check.wait_until = math.inf
            self._check.hears_of_grace = True
            self._session.submit(self._check)

    def _take_check(self, reply: str | Error) -> None:
        self._check = None
        self._holders.checks -= 1
        self._check_at = monotonic() + _CHECK_RETRY_DELAY
        if isinstance(reply, str) and reply.startswith("LOST"):
            self._lose(loss_reason(reply))
        elif isinstance(reply, str) and is_grace(reply) and self.terms.watchdog:
            # The renewal will be told the same, and reclaim. A grace period outlasts a fixed lease.
            self._renew_at = 0
        self.tend()

    def bind_keep(self) -> None:
        if self.terms.keep and self.token and self.loss is None and not self._renewals:
            self._renew("", _ignore, math.inf)

    def renew(self, ttl: float | None, owner: str, pin: float | None, finish: Finish) -> None:
        self.tend()
        if (loss := self.loss) is not None:
            finish(lost(self.terms.name, loss))
            return
        options = "" if ttl is None else option("ttl", ttl)
        options += "" if pin is None else option("pin", pin)
        options += owner and f" owner={owner}"

        def take_terms(error: Error | None) -> None:
            if error is None:
                self._owner = owner or self._owner
                self._pinned_until = self._pinned_until if pin is None else monotonic() + pin
            finish(error)

        self._renew(options, take_terms, self._session.timeout)

    def _renew(self, options: str, finish: Finish, timeout: float) -> None:
        """Sends RENEW. If that is told of grace, sends RECLAIM, and then RENEW for `options`."""
        renewal = f"RENEW {self.terms.word} {self.token}{options}"
        renewal += option("keep", self.terms.keep) if self.terms.keep else ""

        def take(reply: str | Error) -> None:
            if isinstance(reply, str) and self.loss is None:
                is_reclaim = call.request != renewal
                if reply.startswith("OK"):
                    self._extend(call.sent_at, numbers(reply)[1])
                if (reply.startswith("OK") and options) if is_reclaim else is_grace(reply):
                    call.request = renewal if is_reclaim else self._reclaim
                    self._session.resubmit(call)
                    return
            self._renewals = tuple(other for other in self._renewals if other is not call)
            finish(self._judge_renewal(reply))

        call = Call(renewal, take)
        call.hears_of_grace = True
        self._renewals += (call,)
        self._session.submit(call, timeout)

    def _judge_renewal(self, reply: str | Error) -> Error | None:
        error = reply if isinstance(reply, Error) else None
        if isinstance(reply, str) and reply.startswith("LOST"):
            self._lose(loss_reason(reply))
        elif isinstance(reply, str) and not reply.startswith("OK"):
            error = refusal(reply)
        if error is not None:
            self._renew_at = max(self._renew_at, monotonic() + min(self._ttl / 10, 1))
        self.tend()
        return error if (loss := self.loss) is None else lost(self.terms.name, loss)

    def _extend(self, sent_at: float, ttl: float) -> None:
        deadline = sent_at + ttl * _CLOCK_RATE
        # A daemon counts what remained of `max_hold` from when it got round to the RECLAIM.
        if self._reclaimed_on is not None and self.terms.max_hold:
            deadline = min(deadline, self._granted_at + self.terms.max_hold)
        self.deadline = max(self.deadline, deadline)
        self._renewed_at = sent_at
        self._renew_at = sent_at + max(
            min(ttl, self._ttl) / _RENEWALS_PER_TTL, _RENEWAL_INTERVAL_MIN
        )

    def _reclaim(self) -> str:
        now, terms = monotonic(), self.terms
        if now >= self.deadline:
            return ""
        self._reclaimed_on = self._session.connection
        request = f"RECLAIM {terms.word} {self.token}{self._identity} owner={self._owner}"
        request += option("ttl", self._ttl) + ("" if self.slot is None else f" slot={self.slot}")
        if terms.max_hold:
            request += option("max_hold", max(self._granted_at + terms.max_hold - now, 0.001))
        for key, end in (
            ("keep", self._renewed_at + terms.keep),
            ("min_hold", self._granted_at + terms.min_hold),
            ("pin", self._pinned_until),
        ):
            if end > now + 0.001:
                request += option(key, end - now)
        return request

    def _lose(self, reason: str) -> None:
        if self._loss is None and not self._done:
            self._loss = reason
            self._stop(cancel_check=True)
            if self.on_loss is not None:
                self.on_loss()

    def _stop(self, cancel_check: bool) -> None:
        self._holders.young.discard(self)
        if self._timer is not None:
            self._timer.cancel()
        if self._check is not None:
            (self._session.withdraw if cancel_check else self._session.forget)(self._check)
            self._check = None
            self._holders.checks -= 1
        for call in self._renewals:
            self._session.forget(call)
            call.done(Cancelled("the lease has ended"))

    def release(self, loss: str | None, finish: Finish) -> None:
        """`loss` is how things stood when the program was done with the lock."""
        if loss is not None and not self._done:
            self.tend()
        error = None if loss is None else lost(self.terms.name, loss)
        if self._done:
            finish(error or lost(self.terms.name, self._loss or "released"))
            return
        self._done = True
        self._stop(cancel_check=False)  # it ends with the lease

        def take(reply: str | Error) -> None:
            if isinstance(reply, Unavailable):
                self._release_in_background()
                finish(error)
            else:
                self._holders.active.discard(self)
                finish(error or judge_release(self.terms.name, reply, call.in_doubt))
            call.done = _ignore  # or each cycle would leave work for the garbage collector

        timeout = self._session.timeout
        call = Call(f"RELEASE {self.terms.word} {self.token}", take)
        self._session.submit(call, min(timeout, _LOST_RELEASE_TIMEOUT) if loss else timeout)

    def _release_in_background(self) -> None:
        request = f"RELEASE {self.terms.word} {self.token}"
        call = Call(request, lambda _: self._holders.active.discard(self))
        self._session.submit(call, self._longest_life())

    def abandon(self, error: Error) -> None:
        """The program wants the lease no more, whether or not it has been granted."""
        if self._call is not None:
            self.give_up(error)
        elif self.token and not self._done:
            self._lose("released")
            self._done = True
            self._release_in_background()

    def detach(self, finish: Finish) -> None:
        if not self._done:
            self._done = True
            self._stop(cancel_check=True)
            self._holders.active.discard(self)
            if self.terms.keep:
                unbind = Call(f"RENEW {self.terms.word} {self.token} keep=0", _ignore)
                self._session.submit(unbind, self._session.timeout)
        finish(None)

    def mark_forked(self) -> None:
        self._loss = "forked"


def judge_release(name: str, reply: str | Error, in_doubt: bool) -> Error | None:
    if isinstance(reply, Error):
        return reply
    if reply.startswith("OK"):
        return None
    if in_doubt and reply.startswith("LOST") and loss_reason(reply) not in ("revoked", "displaced"):
        return None
    return refusal(reply, name)
