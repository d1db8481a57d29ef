"""The four libraries beside libpicket, and beside what their users would pick instead.

Usage: bench.py BUILD [CONTESTANT...]

Every store syncs each write. One cycle takes a lock and releases it. The contestants take turns,
round after round, and a ratio is the median of those of each round. Where there are several ways
to use one, its fastest counts. BENCH_ROUNDS and BENCH_RUN_MS set the length, and ETCD the server.

A worker reads lines of "CALLERS HOT MILLISECONDS". Each caller then starts cycles until that time
is up, and the answer is how many each has started.
"""

import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request

HERE = os.path.dirname(os.path.abspath(__file__))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))
RUN_MS = int(os.environ.get("BENCH_RUN_MS", 400))
SHAPES = {"1 caller": (1, 0), "64 callers": (64, 0), "64 on one lock": (64, 1)}
COMPARISONS = [
    ("java", "libpicket"),
    ("go", "libpicket"),
    ("go", "etcd"),
    ("python", "redis-py"),
    ("node", "redlock"),
]

# In runs: a compiler that works at run time needs some before it is done.
WARM_UP = {"java": 12, "node": 2, "redlock": 2}


def contestants(build):
    """Gives each one's server, and its command for each way to use it."""
    workers = f"{build}/tests/sdk/bench"

    def python(*ways):
        return {way: [sys.executable, "-B", f"{HERE}/worker.py", way] for way in ways}

    def node(way):
        return ["node", f"{HERE}/worker.js", way]

    java = ["java", "-cp", f"{build}/sdk/picket.jar:{workers}/worker.jar", "Worker"]
    return {
        "libpicket": ("picket", {"": [f"{workers}/worker-c"]}),
        "java": ("picket", {"": java}),
        "go": ("picket", {"": [f"{workers}/worker-go"]}),
        "etcd": ("etcd", {"": [f"{workers}/worker-etcd"]}),
        "python": ("picket", python("threads", "asyncio")),
        "redis-py": ("redis", python("threads:0.1", "threads:0.01", "asyncio:0.01")),
        "node": ("picket", {"": node("picket")}),
        "redlock": ("redis", {way: node(way) for way in ("4", "4-piped", "5", "5-piped")}),
    }


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def answers(address, request, reply):
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=5) as connection:
        connection.sendall(request)
        return reply in connection.recv(4096)


class Bench(contextlib.ExitStack):
    """Starts processes, and ends them."""

    def __init__(self, build):
        super().__init__()
        self.build = build
        self.directory = self.enter_context(tempfile.TemporaryDirectory(prefix="picket-bench-"))
        self.addresses = {}

    def start(self, command, **options):
        environment = {key: value for key, value in os.environ.items() if "PICKET" not in key}
        environment["PYTHONPATH"] = f"{HERE}/../../../src/sdk/python"
        process = subprocess.Popen(command, env=environment, text=True, **options)
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def serve(self, command, is_ready, **options):
        log = self.enter_context(tempfile.TemporaryFile("w+"))
        process = self.start(command, stdout=log, stderr=log, cwd=self.directory, **options)
        deadline = time.monotonic() + 30
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if is_ready():
                    return
            time.sleep(0.02)
        log.seek(0)
        sys.exit(f"{command[0]} did not start:\n{log.read()}")

    def address(self, server):
        if server not in self.addresses:
            self.addresses[server] = getattr(self, f"start_{server}")(free_address())
        return self.addresses[server]

    def start_redis(self, address):
        settings = ["--bind", "127.0.0.1", "--port", address.split(":")[1], "--save", ""]
        self.serve(
            ["redis-server", *settings, "--appendonly", "yes", "--appendfsync", "always"],
            lambda: answers(address, b"PING\r\n", b"PONG"),
            executable=shutil.which("redis-server") or "redis-check-rdb",
        )
        return address

    def start_picket(self, address):
        settings = ["--redis", f"redis://{self.address('redis')}", "--state-dir", "picket"]
        self.serve(
            [f"{self.build}/picketd", "--listen", address, *settings],
            lambda: answers(address, b"INIT\n", b"OK"),
        )
        return address

    def start_etcd(self, address):
        url, peer = f"http://{address}", f"http://{free_address()}"
        clients = ["--listen-client-urls", url, "--advertise-client-urls", url]
        peers = ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.serve(
            [os.environ.get("ETCD", "etcd"), *clients, *peers, f"--initial-cluster=default={peer}"],
            lambda: b"true" in direct.open(f"{url}/health", timeout=5).read(),
        )
        return address


def processor_seconds(process):
    with open(f"/proc/{process.pid}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(worker, shape, millis):
    """Gives cycles a second, the worker's microseconds for each, and Jain's index of fairness."""
    before = processor_seconds(worker)
    print(*shape, millis, file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        sys.exit(f"{' '.join(worker.args)} failed")
    # Each caller's last cycle ends late. Timing those too would count against the ones that poll.
    counts = [max(int(word) - 1, 0) for word in answer.split()]
    cycles = max(sum(counts), 1)
    fairness = cycles**2 / max(len(counts) * sum(count**2 for count in counts), 1)
    return cycles / millis * 1000, (processor_seconds(worker) - before) / cycles * 1e6, fairness


def compare(title, workers):
    runs = {key: [] for key in workers}
    for _ in range(ROUNDS):
        for key, worker in workers.items():
            runs[key].append(run(worker, SHAPES[title], RUN_MS))

    print(f"\n{title:22}{'cycles/s':>10}{'client us':>11}{'fairness':>10}")
    best = {}
    for (name, way), results in runs.items():
        rate, micros, fairness = map(statistics.median, zip(*results))
        print(f"{name + ' ' + way:22}{rate:10.0f}{micros:11.1f}{fairness:10.2f}")
        best[name] = max(best.get(name, (0, [])), (rate, [result[0] for result in results]))
    for ours, theirs in COMPARISONS:
        if ours in best and theirs in best:
            ratios = sorted(a / b for a, b in zip(best[ours][1], best[theirs][1]))
            spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
            print(f"  {ours} / {theirs}: {statistics.median(ratios):.2f}x ({spread})", flush=True)


def main(build, *chosen):
    build = os.path.abspath(build)
    known = contestants(build)
    if not set(chosen) <= set(known):
        sys.exit(f"the contestants are: {' '.join(known)}")
    with Bench(build) as bench:
        workers = {}
        for name in chosen or known:
            server, ways = known[name]
            for way, command in ways.items():
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                workers[name, way] = bench.start([*command, bench.address(server)], **pipes)
                run(workers[name, way], SHAPES["64 callers"], RUN_MS * WARM_UP.get(name, 1))
        for title in SHAPES:
            compare(title, workers)


if __name__ == "__main__":
    main(*sys.argv[1:])
