"""The benchmark's worker for the Python library and for redis-py's Lock. See bench.py.

Usage: worker.py threads|asyncio[:POLL] ADDRESS

With POLL it is redis-py, which sleeps for so many seconds while a lock is busy.
"""

import asyncio
import concurrent.futures
import sys
import time


def lock_maker(style, poll, address):
    if not poll:
        import picket

        client = picket.Client(address)
        return lambda name: client.lock(name, ttl=30)
    import redis
    import redis.asyncio

    store = (redis.asyncio if style == "asyncio" else redis).from_url(f"redis://{address}")
    return lambda name: store.lock(name, timeout=30, sleep=float(poll))


def names(caller, hot, end):
    count = 0
    while time.monotonic() < end:
        yield "hot" if hot else f"job:{caller}:{count}"
        count += 1


def call(lock, wanted):
    count = 0
    for name in wanted:
        with lock(name):
            count += 1
    return count


async def call_async(lock, wanted):
    count = 0
    for name in wanted:
        async with lock(name):
            count += 1
    return count


async def main(way, address):
    style, _, poll = way.partition(":")
    lock = lock_maker(style, poll, address)
    for line in sys.stdin:
        callers, hot, millis = map(int, line.split())
        began = time.monotonic()
        work = [names(caller, hot, began + millis / 1000) for caller in range(callers)]
        if style == "asyncio":
            counts = await asyncio.gather(*(call_async(lock, wanted) for wanted in work))
        else:
            with concurrent.futures.ThreadPoolExecutor(callers) as pool:
                counts = list(pool.map(call, [lock] * callers, work))
        print(*counts, flush=True)


asyncio.run(main(*sys.argv[1:]))
