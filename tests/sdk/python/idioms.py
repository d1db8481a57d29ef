"""What only the Python library has. PICKET_SERVER names a daemon."""

import asyncio
import concurrent.futures
import gc
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
import unittest.mock
from datetime import timedelta

import picket


def wait_until(condition):
    give_up_at = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < give_up_at, "waited in vain"
        time.sleep(0.005)


class Idioms(unittest.TestCase):
    def setUp(self):
        self.client = picket.Client(timeout=20)
        self.addCleanup(self.client.close)
        self.name = self.id()

    def count(self, kind):
        return self.client.status(self.name)[f"{kind}_count"]

    def start_script(self, text):
        prelude = f"import os, sys, threading, time, picket\nname = {self.name!r}\n"
        script = subprocess.Popen(
            [sys.executable, "-W", "error", "-c", prelude + textwrap.dedent(text)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.addCleanup(script.__exit__, None, None, None)
        self.addCleanup(script.kill)
        return script

    def test_a_decorated_function_excludes_threads_and_tasks(self):
        lock = self.client.lock(self.name, ttl=timedelta(seconds=20))
        events = []

        @lock
        def work(result):
            events.append(picket.current().token)
            time.sleep(0.001)
            events.append(picket.current().token)
            return result

        @lock
        async def work_async(result):
            events.append(picket.current().token)
            await asyncio.sleep(0.001)
            events.append(picket.current().token)
            return result

        async def both():
            threads = [asyncio.to_thread(work, i) for i in range(20)]
            return await asyncio.gather(*threads, *map(work_async, range(20, 40)))

        for _ in range(2):
            self.assertEqual(asyncio.run(both()), list(range(40)))
        self.assertEqual(events, sorted(events))
        self.assertEqual(len(set(events)), 80)
        self.assertEqual(work.__name__, "work")
        self.assertRaises(picket.Invalid, picket.current)
        self.assertRaises(picket.Invalid, lock, lambda: (yield))

    def test_an_error_releases_and_a_loss_is_chained_to_it(self):
        with self.assertRaises(KeyError), self.client.lock(self.name):
            raise KeyError
        self.assertEqual(self.count("holder"), 0)

        for raised, expected in (KeyError, picket.Lost), (SystemExit, SystemExit):
            with self.assertRaises(expected) as caught, self.client.lock(self.name) as lock:
                self.client.release(self.name, lock.token)
                raise raised
            self.assertIsInstance(caught.exception.__context__ or caught.exception, raised)

    def test_a_signal_ends_a_wait(self):
        def interrupt():
            wait_until(lambda: self.count("waiter") == 1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with self.client.lock(self.name):
            threading.Thread(target=interrupt).start()
            self.assertRaises(KeyboardInterrupt, self.client.lock(self.name, holding=[]).acquire)
            self.assertEqual(self.count("waiter"), 0)

    def test_a_cancelled_lock_asks_for_nothing(self):
        lock = self.client.lock(self.name)
        lock.cancel()
        with unittest.mock.patch("logging.Logger.error") as complaint:
            self.assertRaises(picket.Cancelled, lock.acquire)
            self.assertEqual(self.count("holder"), 0)
        complaint.assert_not_called()

    def test_cancelling_at_any_moment_leaves_no_lock(self):
        async def hold():
            async with self.client.lock(self.name, ttl=60):
                await asyncio.sleep(0)

        async def cancel_all():
            for step in range(200):
                task = asyncio.ensure_future(hold())
                await asyncio.sleep(0)
                time.sleep(step * 0.00001)
                for _ in range(step % 5):
                    await asyncio.sleep(0)
                task.cancel()
                await asyncio.wait([task])

        asyncio.run(cancel_all())
        self.client.lock(self.name, wait=15).acquire()

    def test_a_blocked_event_loop_keeps_its_lock(self):
        async def block():
            async with self.client.lock(self.name, ttl=1.5):
                time.sleep(1.7)

        asyncio.run(block())

    def test_a_task_does_not_hold_its_parents_lock(self):
        async def main():
            async with self.client.lock(self.name):
                child = asyncio.ensure_future(self.client.lock(self.name).acquire_async())
                with self.assertRaises(picket.Deadlock):
                    await self.client.lock(self.name).acquire_async()
            await (await child).release_async()

        asyncio.run(main())

    def test_a_block_may_end_on_another_thread(self):
        lock = self.client.lock(self.name)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(lock.__enter__).result()
        lock.__exit__(None, None, None)
        self.assertEqual(self.count("holder"), 0)

    def lose(self, lease):
        self.client.release(self.name, lease.token)
        wait_until(lambda: not lease.held)

    def test_a_shared_lock_releases_only_the_threads_own_lease(self):
        lock = self.client.lock(self.name)
        self.lose(lock.acquire())
        with concurrent.futures.ThreadPoolExecutor(1) as other:
            theirs = other.submit(lock.acquire).result()
            self.assertRaises(picket.Lost, lock.release)
            self.assertRaisesRegex(picket.Invalid, "this thread or task", lock.release)
            theirs.renew()
            other.submit(lock.release).result()
        self.assertEqual(self.count("holder"), 0)

    def test_a_shared_lock_releases_only_the_tasks_own_lease(self):
        lock = self.client.lock(self.name)

        async def hold(taken, leave):
            with lock as lease:
                taken.set_result(lease)
                await leave

        async def main():
            taken, leave = asyncio.Future(), asyncio.Future()
            self.lose(await lock.acquire_async())
            other = asyncio.ensure_future(hold(taken, leave))
            theirs = await taken
            with self.assertRaises(picket.Lost):
                await lock.release_async()
            self.assertRaises(picket.Invalid, lock.release)
            await theirs.renew_async()
            leave.set_result(None)
            await other

        asyncio.run(main())

    def test_a_block_releases_its_own_lease_wherever_it_ends(self):
        lock = self.client.lock(self.name)

        def block():
            with lock as lease:
                yield lease

        async def async_block():
            async with lock as lease:
                yield lease

        async def interleave():
            first, second = async_block(), async_block()
            self.lose(await first.__anext__())
            theirs = await second.__anext__()
            with self.assertRaises(picket.Lost):
                await first.__anext__()
            await theirs.renew_async()
            await asyncio.ensure_future(second.aclose())

        first, second = block(), block()
        self.lose(next(first))
        with concurrent.futures.ThreadPoolExecutor(1) as other:
            theirs = other.submit(next, second).result()
            self.assertIsInstance(other.submit(next, first).exception(), picket.Lost)
        theirs.renew()
        second.close()
        asyncio.run(interleave())
        self.assertEqual(self.count("holder"), 0)

    def test_detaching_reports_a_loss(self):
        lease = self.client.lock(self.name, pin=600).acquire()
        self.lose(lease)
        self.assertRaises(picket.Lost, lease.detach)

    def test_a_coroutine_never_runs_behind_its_decorators_back(self):
        hidden = self.client.lock(self.name)(lambda: asyncio.sleep(0))
        self.assertRaisesRegex(picket.Invalid, "coroutine", hidden)
        self.assertEqual(self.count("holder"), 0)

    def test_a_block_that_is_open_at_the_exit_does_not_hang_it(self):
        script = self.start_script(
            """
            def rows(client, unused):
                with unused, client, client.lock(name):
                    yield
            unfinished = rows(picket.Client(timeout=20), picket.Client())
            next(unfinished)
            """
        )
        self.assertEqual(script.communicate(timeout=15)[0], "")

    def test_a_block_may_be_collected_on_the_clients_own_thread(self):
        script = self.start_script(
            """
            import gc
            client = picket.Client(timeout=20)
            def rows(cycle):
                with client.lock(name, ttl=60):
                    yield
            gc.disable()
            cycle = []
            cycle.append(rows(cycle))
            next(cycle[0])
            del cycle
            client._worker.post(lambda _: gc.collect())
            client.lock(name, wait=10, holding=[]).acquire()
            """
        )
        self.assertEqual(script.communicate(timeout=15)[0], "")

    def test_a_signal_handler_may_close_the_client_at_any_line(self):
        script = self.start_script(
            """
            import itertools, signal
            signal.signal(signal.SIGTERM, lambda *_: client.close())
            def trace(frame, event, arg):
                if event == "line" and next(lines) == target:
                    signal.raise_signal(signal.SIGTERM)
                return trace
            for target in itertools.count():
                client, lines = picket.Client(timeout=20), itertools.count()
                client.status(name)
                sys.settrace(trace)
                try:
                    client.status(name)
                except picket.Cancelled:
                    pass
                sys.settrace(None)
                if next(lines) <= target:
                    break
            """
        )
        self.assertEqual(script.communicate(timeout=25)[0], "")

    def test_a_forked_child_leaves_the_parents_lock_alone(self):
        script = self.start_script(
            """
            import warnings
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            with picket.Client(timeout=20) as client:
                try:
                    with client.lock(name, ttl=2) as lock:
                        if os.fork() == 0:
                            with client.lock(name + " child"):
                                owner = client.status(name + " child")["holders"][0]["owner"]
                            print(lock.held, owner.endswith(f":{os.getpid()}"))
                        else:
                            os.wait()
                            lock.renew()
                            print("parent", lock.held)
                except picket.Lost as error:
                    print(error.reason)
            """
        )
        self.assertEqual(script.communicate()[0], "False True\nforked\nparent True\n")

    def test_a_forked_child_does_not_keep_a_dead_parents_connection(self):
        script = self.start_script(
            """
            import warnings
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            picket.Client(timeout=20).lock(name, ttl=1, keep=600).acquire()
            if os.fork() == 0:
                print("forked", flush=True)
                sys.stdin.read()
            os._exit(0)
            """
        )
        self.assertEqual(script.stdout.readline(), "forked\n")
        self.client.lock(self.name, wait=15).acquire()

    def test_closing_ends_waits_and_watches_and_tells_holders(self):
        lock = self.client.lock(self.name).acquire()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            watch = pool.submit(list, self.client.watch(self.name + " idle"))
            wait = pool.submit(self.client.lock(self.name).acquire)
            wait_until(lambda: self.count("waiter") == 1)
            self.client.close()
            self.assertIsInstance(wait.exception(), picket.Cancelled)
            self.assertLessEqual(len(watch.result()), 1)
        self.assertRaises(picket.Lost, lock.release)
        self.assertRaises(picket.Cancelled, self.client.lock(self.name).acquire)
        with picket.Client(timeout=20) as other:
            other.lock(self.name, wait=15).acquire()

    def test_a_dropped_client_lasts_as_long_as_its_locks(self):
        wait_until(lambda: threading.active_count() == 1)
        picket.Client(timeout=20).status(self.name)
        wait_until(lambda: gc.collect() >= 0 and threading.active_count() == 1)
        lock = picket.Client(timeout=20).lock(self.name).acquire()
        gc.collect()
        lock.renew()
        lock.release()

    def test_errors_cross_processes(self):
        with self.client.lock(self.name, owner="ann"), self.assertRaises(picket.Busy) as caught:
            self.client.lock(self.name, wait=0).acquire()
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).owner, "ann")

    def test_bad_arguments_name_their_cause(self):
        for cause, options in [
            ("ttl", {"ttl": "10s"}),
            ("ttl", {"ttl": 0}),
            ("wait", {"wait": float("nan")}),
            ("wait", {"wait": True}),
            ("limit", {"limit": "2 shared=yes"}),
            ("owner", {"owner": 7}),
            ("on_loss", {"on_loss": asyncio.sleep}),
            ("on_loss", {"on_loss": threading.Event()}),
        ]:
            self.assertRaisesRegex(picket.Invalid, cause, self.client.lock, "a", **options)
        self.assertRaisesRegex(picket.Invalid, "bytes", self.client.lock, b"a")
        self.assertRaisesRegex(picket.Invalid, "host:port", picket.Client, "redis://a:1")
        with self.assertRaisesRegex(picket.Invalid, "host:port") as caught:
            picket.Client("redis://:hush,hush@a:1")
        self.assertNotIn("hush", str(caught.exception))


unittest.main()
