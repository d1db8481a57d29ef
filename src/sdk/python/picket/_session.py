"""Gets each call answered by some daemon.

It connects, matches replies to calls by tag, probes a quiet daemon, and sends a call again wherever
it failed to get through. Sending twice is harmless, because ACQUIRE carries an id. Requests made in
one turn of the event loop leave in one write. Only the client's own thread runs this.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from time import monotonic

from ._connection import Connection
from ._errors import Error, Unavailable
from ._protocol import fields, is_grace, option, refusal
from ._servers import Servers, pause
from ._settings import Settings

# How long a daemon may be quiet before it gets a PING: after a request, and while all calls wait.
_PROBE_DELAY = 0.1
_IDLE_PROBE_DELAY = 1.0

# How long it then has to answer: if there is another address to try, and if there is none.
_PING_TIMEOUT = 1.0
_LONE_PING_TIMEOUT = 2.5


class Call:
    """A request. `done` gets the reply, or the Error that stands for the lack of one.

    A `request` that is a function is worded anew for each sending, and is not sent if empty.
    """

    wait_until = 0.0
    hears_of_grace = False  # rather than be sent again
    in_doubt = False  # a copy that was not answered may have taken effect
    tag = ""
    sent_at = 0.0
    begun_at = 0.0
    timeout = math.inf

    def __init__(self, request: str | Callable[[], str], done: Callable[[str | Error], None]):
        self.request = request
        self.done = done


class Session:
    def __init__(self, settings: Settings, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.timeout = settings.timeout
        self.connection: Connection | None = None
        self.on_connect: Callable[[], None] = lambda: None
        self._servers = Servers(settings, self._note_trouble)
        self._has_choice = len(settings.addresses) > 1
        self._signs_in = settings.login is not None
        self._connecting: asyncio.Task[None] | None = None
        self._failures = 0
        self._trouble = self._explanation = ""

        self._sent: dict[str, Call] = {}
        self._queued: dict[Call, None] = {}
        self._output: list[str] = []
        self._last_tag = 0
        self._resend_timer: asyncio.TimerHandle | None = None

        # One timer serves the probes and all timeouts, so that a call costs none of its own.
        self._timer: asyncio.TimerHandle | None = None
        self._check_at = math.inf
        self._heard_at = self._written_at = self._pinged_at = 0.0

    def submit(self, call: Call, timeout: float = math.inf) -> None:
        """Fails the call after `timeout`, plus its wait once any daemon has been heard."""
        call.begun_at = monotonic()
        call.timeout = timeout
        self._check_by(call.begun_at + timeout)
        self.resubmit(call)

    def resubmit(self, call: Call) -> None:
        if self.connection is not None:
            self._send(call)
            return
        self._queued[call] = None
        self._connect()

    def is_sent(self, call: Call) -> bool:
        return call.tag in self._sent

    def forget(self, call: Call) -> None:
        self._sent.pop(call.tag, None)
        self._queued.pop(call, None)

    def end_wait(self, call: Call) -> None:
        """The call's answer still comes."""
        if call.wait_until and self.is_sent(call):
            self._write(f"@0 CANCEL {call.tag[1:]}\n")
        call.wait_until = 0.0

    def withdraw(self, call: Call) -> None:
        self.end_wait(call)
        self.forget(call)

    def disconnect(self, cause: object) -> None:
        """The calls go on over a new connection."""
        if self.connection is None:
            return
        self._trouble = f"{self.connection.address.text}: {cause}"
        self._servers.demote(self.connection.address)
        self.connection.close()
        self.connection = None
        self._failures += 1
        self._output.clear()
        for call in self._sent.values():
            call.in_doubt = True
            self._queued[call] = None
        self._sent.clear()
        self._connect()

    def close(self, error: Error) -> None:
        calls = [*self._sent.values(), *self._queued]
        self._sent.clear()
        self._queued.clear()
        self.disconnect("closed")
        for call in calls:
            call.done(error)

    def _send(self, call: Call) -> None:
        request = call.request if isinstance(call.request, str) else call.request()
        if not request:
            return
        self._last_tag += 1
        call.tag = f"@{self._last_tag}"
        call.sent_at = now = monotonic()
        wait = option("wait", call.wait_until - now) if call.wait_until > now else ""
        self._sent[call.tag] = call
        self._write(f"{call.tag} {request}{wait}\n")

    def _write(self, line: str) -> None:
        if not self._output:
            self.loop.call_soon(self.flush)
        self._output.append(line)

    def flush(self) -> None:
        if self._output and self.connection is not None:
            text = "".join(self._output)
            self._output.clear()
            self._written_at = monotonic()
            self._check_by(self._written_at + _PROBE_DELAY)
            self.connection.write(text)

    def _send_queued(self) -> None:
        self._resend_timer = None
        if self.connection is not None:
            calls, self._queued = self._queued, {}
            for call in calls:
                self._send(call)

    def _connect(self) -> None:
        if self._queued and self._connecting is None:
            self._connecting = self.loop.create_task(self._keep_connecting())

    async def _keep_connecting(self) -> None:
        while self._queued and self.connection is None:
            if self._failures > 1:
                await asyncio.sleep(pause(self._failures))
            try:
                connection = await self._servers.choose(self._failures)
            except Error as conflict:
                self._failures += 1
                self._refuse_queued(conflict)
                continue
            if not connection.ended:
                self._adopt(connection)
        self._connecting = None

    def _adopt(self, connection: Connection) -> None:
        self.connection = connection
        self._heard_at = monotonic()
        self._trouble = ""
        problem = connection.stats.get("problem")
        self._explanation = f"{connection.address.text}: {problem}" if problem else ""
        connection.on_lines = self._take_lines
        connection.on_end = self.disconnect
        self._send_queued()
        self.on_connect()

    def _note_trouble(self, error: Error) -> None:
        self._trouble = str(error)
        if not isinstance(error, Unavailable):
            self._refuse_queued(error)
        if not self._queued and self._connecting is not None:
            self._connecting.cancel()
            self._connecting = None

    def _refuse_queued(self, error: Error) -> None:
        for call in list(self._queued):
            if call in self._queued:
                del self._queued[call]
                call.done(type(error)(*error.args))

    def _take_lines(self, lines: list[str]) -> None:
        self._heard_at = monotonic()
        cause = None
        for line in lines:
            tag, _, reply = line.partition(" ")
            call = self._sent.pop(tag, None)
            if call is None:
                continue
            if reply.startswith(("ERR UNAVAILABLE", "ERR NOTLEADER")):
                cause = self._postpone(call, reply) or cause
            elif self._signs_in and reply.startswith("ERR AUTH"):
                # A reload has signed this connection out. A new one shows whether that stands.
                self._queued[call] = None
                cause = str(refusal(reply))
            else:
                self._failures = 0
                self._explanation = ""
                call.done(reply)
        if cause is not None:
            self.disconnect(cause)

    def _postpone(self, call: Call, reply: str) -> str | None:
        """Returns a cause if another daemon should be tried."""
        self._explanation = cause = str(refusal(reply))
        if is_grace(reply):
            grace_ends = self._heard_at + int(fields(reply).get("retry_ms", 0)) / 1000
            hopeless = self._heard_at >= call.wait_until and grace_ends > self._expiry(call)
            if call.hears_of_grace or hopeless:
                call.done(reply)
                return None
        else:
            call.in_doubt = True
        self._queued[call] = None
        if self._resend_timer is None:
            self._failures += 1
            self._resend_timer = self.loop.call_later(pause(self._failures), self._send_queued)
        if reply.startswith("ERR NOTLEADER") and self.connection is not None:
            self._servers.suggest(cause.partition(" ")[0], self.connection.address)
            self._explanation = f"not the leader: {cause}"
            return self._explanation
        return cause if self._has_choice and not is_grace(reply) else None

    def _expiry(self, call: Call) -> float:
        reached = self._heard_at >= call.begun_at
        return (max(call.begun_at, call.wait_until) if reached else call.begun_at) + call.timeout

    def _check_by(self, when: float) -> None:
        if when < self._check_at:
            if self._timer is not None:
                self._timer.cancel()
            self._check_at = when
            self._timer = self.loop.call_at(when, self._check)

    def _check(self) -> None:
        self._check_at = math.inf
        now = monotonic()
        if self._sent:
            self._probe(now)
        next_expiry = math.inf
        for call in [*self._sent.values(), *self._queued]:
            expiry = self._expiry(call) if call.timeout < math.inf else math.inf
            if expiry > now:
                next_expiry = min(next_expiry, expiry)
            elif call in self._queued or self.is_sent(call):
                call.in_doubt |= self.is_sent(call)
                self.withdraw(call)
                call.done(Unavailable(self._explanation or self._trouble or "no answer in time"))
        self._check_by(next_expiry)

    def _probe(self, now: float) -> None:
        if self._pinged_at > self._heard_at:
            due = self._pinged_at + (_PING_TIMEOUT if self._has_choice else _LONE_PING_TIMEOUT)
            if now >= due:
                self.disconnect("no answer in time")
                return
        else:
            expects_reply = self._written_at > self._heard_at
            due = self._heard_at + (_PROBE_DELAY if expects_reply else _IDLE_PROBE_DELAY)
            if now >= due:
                self._pinged_at = now
                self._write("@0 PING\n")
                return
        self._check_by(due)
