"""Usage: cycles.py URL. Takes and releases locks through redis-py, and never retries.

It answers each line of input once every worker has finished some more cycles, and stops at the end
of its input. Any error ends it with status 1.
"""

import os
import sys
import threading
import time

import redis

LOCKS = [
    ["hot", "wait=60s"],
    ["hot", "wait=60s"],
    ["readers", "shared=yes"],
    ["pool", "limit=100"],
    [f"own:{os.getpid()}"],
]
cycles = [0] * len(LOCKS)
stopping = threading.Event()


def work(index):
    client = redis.from_url(sys.argv[1])
    while not stopping.is_set():
        token = client.execute_command("ACQUIRE", *LOCKS[index])[1]
        client.execute_command("RELEASE", LOCKS[index][0], token)
        cycles[index] += 1


def fail(failure):
    print(f"failed: {failure.exc_value!r}", flush=True)
    os._exit(1)


threading.excepthook = fail
for index in range(len(LOCKS)):
    threading.Thread(target=work, args=[index]).start()
for _ in sys.stdin:
    goals = [count + 20 for count in cycles]
    while any(count < goal for count, goal in zip(cycles, goals)):
        time.sleep(0.01)
    print("working", flush=True)
stopping.set()
