"""Locks with fencing tokens, from a Picket server.

with picket.Client("127.0.0.1:7440") as client, client.lock("stock:1", ttl=10, wait=2) as lock:
    sell(lock.token)
"""

from ._client import Client
from ._errors import (
    Busy,
    Cancelled,
    Conflict,
    Deadlock,
    Denied,
    Error,
    Invalid,
    LimitExceeded,
    Lost,
    Unavailable,
)
from ._lock import Lease, Lock, current
from ._watch import Watch

__all__ = [
    "Busy",
    "Cancelled",
    "Client",
    "Conflict",
    "Deadlock",
    "Denied",
    "Error",
    "Invalid",
    "Lease",
    "LimitExceeded",
    "Lock",
    "Lost",
    "Unavailable",
    "Watch",
    "current",
]
