"""Chooses a daemon, and makes sure that all the listed ones share one store.

Every address is tried at once, since each must be asked for its store anyway. So one that is silent
costs a failover only a moment.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

from ._connection import Connection, connect
from ._errors import Denied, Error, Invalid, Unavailable
from ._settings import Address, Settings, parse_address

_STRAGGLER_WAIT = 0.1
_SECOND_LOOK_DELAY = 1.0


def pause(failures: int) -> float:
    return min(0.01 * 2.0 ** min(failures, 5), 0.25) * random.uniform(0.5, 1)


class _Store(NamedTuple):
    place: str
    id: object


class Servers:
    """`on_trouble` hears of each failed attempt, and gets Denied once all addresses refuse."""

    def __init__(self, settings: Settings, on_trouble: Callable[[Error], None]) -> None:
        self._settings = settings
        self._on_trouble = on_trouble
        self._order = list(settings.addresses)
        self._leader: Address | None = None
        self._stores: dict[Address, _Store] = {}
        self._apart: set[frozenset[tuple[Address, _Store]]] = set()

    def demote(self, address: Address) -> None:
        if address in self._order:
            self._order.remove(address)
            self._order.append(address)

    def suggest(self, leader: str, named_by: Address) -> None:
        """A unix socket has no TLS, and its path means nothing on another host."""
        with contextlib.suppress(Invalid):
            address = parse_address(leader)
            self._leader = address if address.port or not named_by.port else None

    async def choose(self, failures: int) -> Connection:
        """Goes on until a daemon answers. Raises Invalid for daemons of different stores."""
        suspects: set[frozenset[tuple[Address, _Store]]] = set()
        while True:
            chosen, answered = await self._look(_STRAGGLER_WAIT * min(failures or 1, 10))
            differing = {
                frozenset({(a, self._stores[a]), (b, self._stores[b])})
                for a, b in itertools.combinations(answered, 2)
                if self._stores[a].id != self._stores[b].id
            }
            # One look is not enough: daemons learn of a new store one after the other.
            self._apart |= differing & suspects
            suspects = differing
            conflict = self._conflict()
            if conflict is None and not suspects:
                self._leader = None
                return chosen
            chosen.close()
            if conflict is not None:
                raise Invalid(conflict)
            await asyncio.sleep(_SECOND_LOOK_DELAY)

    def _conflict(self) -> str | None:
        for a, b in itertools.combinations(self._stores.items(), 2):
            if a[1].place != b[1].place or frozenset({a, b}) in self._apart:
                aside = ", on another Redis" if a[1].place == b[1].place else ""
                return (
                    f"{a[0].text} ({a[1].place}) and {b[0].text} ({b[1].place}{aside}) belong to "
                    "different stores, so each could grant the same lock: list only daemons that "
                    "share one Redis database and namespace"
                )
        return None

    async def _look(self, straggler_wait: float) -> tuple[Connection, list[Address]]:
        """Returns the first choice among those that answer, and all that told their store's id."""
        addresses = list(dict.fromkeys(filter(None, [self._leader, *self._order])))
        troubles: dict[Address, Error] = {}
        opened: dict[Address, Connection] = {}

        async def keep_trying(address: Address) -> None:
            for failures in itertools.count():
                try:
                    opened[address] = await connect(address, self._settings)
                    return
                except Error as error:
                    troubles[address] = error
                denied = all(isinstance(troubles.get(each), Denied) for each in addresses)
                message = "; ".join(map(str, troubles.values()))
                if not opened:
                    self._on_trouble(Denied(message) if denied else Unavailable(message))
                await asyncio.sleep(pause(failures))

        attempts = [asyncio.create_task(keep_trying(address)) for address in addresses]
        try:
            await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait(attempts, timeout=straggler_wait)
            answered = [each for each in addresses if each in opened and self._note(opened[each])]
            return opened.pop(next(each for each in addresses if each in opened)), answered
        finally:
            for attempt in attempts:
                attempt.cancel()
            for spare in opened.values():
                spare.close()

    def _note(self, connection: Connection) -> bool:
        address, stats = connection.address, connection.stats
        if address not in self._order or "namespace" not in stats:
            return False
        place = f"namespace {stats['namespace']}, database {stats.get('database')}"
        earlier = self._stores.get(address, _Store(place, None))
        self._stores[address] = _Store(place, stats.get("store_id", earlier.id))
        return "store_id" in stats
