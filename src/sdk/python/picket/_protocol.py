"""The words of requests and replies, as picket-protocol(7) defines them."""

from __future__ import annotations

import json
import math
import re
from datetime import timedelta
from typing import Any, Union

from . import _errors as errors

Duration = Union[float, timedelta]

NAME_MAX = 512
OWNER_MAX = 128

UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_FIELD = re.compile(r' (\w+)=(?:"((?:[^"\\]|\\.)*)"|([^ ]*))')
_ESCAPE = re.compile(r"\\(.)")
_ERRORS = {
    "AUTH": errors.Denied,
    "CONFLICT": errors.Conflict,
    "DENIED": errors.Denied,
    "LIMIT": errors.LimitExceeded,
    "SYNTAX": errors.Invalid,
}


def quote(what: str, text: str, limit: int) -> str:
    """The limit is checked here, because a daemon ends the connection at an over-long request."""
    if not isinstance(text, str):
        raise errors.Invalid(f"{what} must be a string, not {type(text).__name__}")
    if UNPRINTABLE.search(text):
        raise errors.Invalid(f"{what} holds a control character, or is not Unicode")
    if len(text.encode()) > limit:
        raise errors.Invalid(f"{what} is longer than {limit} bytes")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def quote_name(name: str) -> str:
    return quote("the lock's name", name, NAME_MAX)


def seconds(what: str, duration: Duration) -> float:
    value = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if type(value) is bool or not isinstance(value, (int, float)) or not 0 <= value <= 365 * 86400:
        raise errors.Invalid(f"{what} must be from 0 seconds to 365 days, not {duration!r}")
    return value


def whole(what: str, number: int) -> int:
    if type(number) is not int or not 0 < number < 2**53:
        raise errors.Invalid(f"{what} must be a whole number above 0, not {number!r}")
    return number


def option(key: str, duration: float) -> str:
    """Rounds up to a millisecond, but not for the error in a float such as 1.1."""
    if duration == math.inf:
        return f" {key}=forever"
    return f" {key}={math.ceil(duration * 1000 - 1e-6)}ms"


def fields(reply: str) -> dict[str, str]:
    return {key: bare or _ESCAPE.sub(r"\1", quoted) for key, quoted, bare in _FIELD.findall(reply)}


def numbers(reply: str) -> tuple[int, float, float, int | None]:
    """The token, TTL, time waited and slot in an OK about a lease."""
    words = reply.split(" ")
    ttl = waited = 0.0
    slot = None
    for word in words[2:]:
        key, _, value = word.partition("=")
        if key == "ttl_ms":
            ttl = int(value) / 1000
        elif key == "waited_ms":
            waited = int(value) / 1000
        elif key == "slot":
            slot = int(value)
    return int(words[1]), ttl, waited, slot


def report(reply: str) -> dict[str, Any]:
    return dict(json.loads(reply[3:]))


def is_grace(reply: str) -> bool:
    return reply.startswith("ERR UNAVAILABLE reason=grace")


def loss_reason(reply: str) -> str:
    return fields(reply).get("reason", "unknown")


def refusal(reply: str, name: str = "") -> errors.Error:
    """The error for any reply but OK."""
    if reply.startswith("LOST"):
        return errors.lost(name, loss_reason(reply))
    if reply.startswith("BUSY"):
        return _busy(fields(reply), name)
    code, _, message = reply.removeprefix("ERR ").partition(" ")
    return _ERRORS.get(code, errors.Unavailable)(UNPRINTABLE.sub("?", message))


def _busy(found: dict[str, str], name: str) -> errors.Busy:
    owner = found.get("owner", "")
    error = errors.Busy(f"the lock {name!r} is held" + (f" by {owner!r}" if owner else ""))
    if found.get("reason") == "deadlock":
        error = errors.Deadlock(f"waiting for {name!r} is a deadlock: {found['cycle']}")
        error.cycle = found["cycle"]
    error.owner = owner
    error.ttl = int(found["ttl_ms"]) / 1000
    error.waiters = int(found["waiters"])
    return error
