"""What the library raises. Details are plain attributes, so that every error can be pickled."""

from __future__ import annotations


class Error(Exception):
    """The base of all of these."""


class Busy(Error):
    """Others held the lock for the whole wait."""

    owner: str = ""  #: the label of a holder
    ttl: float = 0.0  #: what remained of its lease
    waiters: int = 0


class Deadlock(Busy):
    """The wait could never end. Release what you hold, and try again."""

    cycle: str = ""  #: such as "a -> b -> a"


class Lost(Error):
    """The lease has ended, or can no longer be counted on."""

    reason: str = "unknown"  #: as in `Lease.loss`


class Cancelled(Error):
    """The wait was cancelled, or the client is closed."""


class Unavailable(Error):
    """No daemon served in time."""


class Denied(Error):
    """Wrong credentials, no permission, or a refused certificate."""


class Invalid(Error, ValueError):
    """A bad name, option, address or file, or daemons of different stores."""


class Conflict(Error):
    """The name is in use as another kind of lock."""


class LimitExceeded(Error):
    """Past one of the daemon's limits."""


def lost(name: str, reason: str) -> Lost:
    error = Lost(f"the lock {name!r} was lost: {reason}")
    error.reason = reason
    return error
