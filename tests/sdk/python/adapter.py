"""Usage: adapter.py threads|tasks. Drives the Python library as ../README.md describes."""

import asyncio
import collections
import contextlib
import os
import queue
import sys
import threading

import picket

RESULTS = {
    picket.Busy: "busy",
    picket.Deadlock: "deadlock",
    picket.Lost: "lost",
    picket.Cancelled: "cancelled",
    picket.Unavailable: "unavailable",
    picket.Denied: "denied",
    picket.Invalid: "invalid",
    picket.Conflict: "conflict",
    picket.LimitExceeded: "limit",
}
Command = collections.namedtuple("Command", "id verb subject options more_names inside")


def parse(line):
    id, verb, *words = (w.replace("~", " ").replace("^", "\n") for w in line[:-1].split(" "))
    subject = None if verb in ("open", "close") else words.pop(0)
    options, more_names = {}, []
    for key, _, value in (word.partition("=") for word in words):
        if key == "and":
            more_names.append(value)
        elif key.endswith("_ms"):
            options[key[:-3]] = None if value == "forever" else int(value) / 1000
        elif key == "limit":
            options[key] = int(value)
        else:
            options[key] = value == "yes" if key in ("tls", "shared", "watchdog") else value
    inside = options.pop("inside", None)
    return Command(id, verb, subject, options, more_names, inside)


def answer(id, result="ok", **details):
    words = [f"{key}={value}" for key, value in details.items() if value is not None]
    line = " ".join(word.replace(" ", "~").replace("\n", "^") for word in [id, result, *words])
    os.write(1, (line + "\n").encode())


@contextlib.contextmanager
def reporting(id):
    try:
        yield
    except asyncio.CancelledError:
        answer(id, "cancelled")
    except picket.Error as error:
        details = {key: getattr(error, key, None) for key in "owner waiters cycle reason".split()}
        answer(id, RESULTS[type(error)], **details, message=error)


def report_status(id, status):
    answer(id, owners=",".join(holder["owner"] for holder in status["holders"]))


class Adapter:
    """A lock's block waits on its inbox, for a nested acquire or for the release."""

    def __init__(self):
        self.client = None
        self.leases, self.inboxes, self.cancellers = {}, {}, {}
        self.losses = collections.defaultdict(self.Event)

    def dispatch(self, command):
        if command.inside is not None:
            self.inboxes[command.inside].put_nowait(command)
        elif command.verb == "release":
            self.inboxes[command.subject].put_nowait(command)
        elif hasattr(self, f"run_{command.verb}"):
            self.start(getattr(self, f"run_{command.verb}"), command)
        else:
            with reporting(command.id):
                getattr(self, command.verb)(command)
                answer(command.id)

    def open(self, command):
        self.client = picket.Client(**command.options)

    def held(self, command):
        self.leases[command.subject].check()

    def detach(self, command):
        self.leases[command.subject].detach()

    def cancel(self, command):
        self.cancellers[command.subject].cancel()

    def lock(self, command):
        event = self.losses[command.id]
        options = {"wait": 0, "on_loss": lambda _: event.set(), **command.options}
        return self.client.lock(command.subject, *command.more_names, **options)

    def granted(self, command, lease):
        self.leases[command.id] = lease
        self.inboxes[command.id] = inbox = self.Queue()
        answer(command.id, token=lease.token, slot=lease.slot)
        return inbox


class Threads(Adapter):
    Event, Queue = threading.Event, queue.Queue

    def main(self):
        for line in sys.stdin:
            self.dispatch(parse(line))
        if self.client:
            self.client.close()

    def start(self, function, command):
        threading.Thread(target=function, args=[command], daemon=True).start()

    def run_acquire(self, command):
        with contextlib.ExitStack() as stack:
            stack.enter_context(reporting(command.id))
            self.cancellers[command.id] = lock = self.lock(command)
            with lock as lease:
                inbox = self.granted(command, lease)
                while (command := inbox.get()).verb == "acquire":
                    self.run_acquire(command)
                stack.enter_context(reporting(command.id))
            answer(command.id)

    def run_await(self, command):
        self.losses[command.subject].wait()
        answer(command.id, "lost", reason=self.leases[command.subject].loss)

    def run_renew(self, command):
        with reporting(command.id):
            self.leases[command.subject].renew(**command.options)
            answer(command.id)

    def run_watch(self, command):
        with reporting(command.id):
            self.cancellers[command.id] = watch = self.client.watch(command.subject)
            for status in watch:
                report_status(command.id, status)
            answer(command.id, "cancelled")

    def run_close(self, command):
        self.client.close()
        answer(command.id)


class Tasks(Adapter):
    Event, Queue = asyncio.Event, asyncio.Queue

    def main(self):
        asyncio.run(self.serve())

    async def serve(self):
        while line := await asyncio.to_thread(sys.stdin.readline):
            self.dispatch(parse(line))
        if self.client:
            await self.client.close_async()
        os._exit(0)  # asyncio.run would wait for the blocks that are still open

    def start(self, function, command):
        self.cancellers[command.id] = asyncio.create_task(function(command))

    async def run_acquire(self, command):
        self.cancellers[command.id] = asyncio.current_task()
        with contextlib.ExitStack() as stack:
            stack.enter_context(reporting(command.id))
            async with self.lock(command) as lease:
                inbox = self.granted(command, lease)
                while (command := await inbox.get()).verb == "acquire":
                    await self.run_acquire(command)
                stack.enter_context(reporting(command.id))
            answer(command.id)

    async def run_await(self, command):
        await self.losses[command.subject].wait()
        answer(command.id, "lost", reason=self.leases[command.subject].loss)

    async def run_renew(self, command):
        with reporting(command.id):
            await self.leases[command.subject].renew_async(**command.options)
            answer(command.id)

    async def run_watch(self, command):
        with reporting(command.id):
            async for status in self.client.watch(command.subject):
                report_status(command.id, status)

    async def run_close(self, command):
        await self.client.close_async()
        answer(command.id)


sys.stdin.reconfigure(encoding="utf-8")
{"threads": Threads, "tasks": Tasks}[sys.argv[1]]().main()
