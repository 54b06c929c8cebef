"""How long ptstack takes over a process that is already running."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

from bench import DATABASE, Bench
from measure import Failure, running

REDIS_SOCKET = "redis.socket"
ATTACHED_SECONDS = 2


def snapshot(bench: Bench) -> None:
    with running(["node", "-e", "console.log('ready'); process.stdin.resume()"], "ready") as pid:
        # eu-stack exits with 1 when it could not finish some stack.
        peer, own = bench.compare(["eu-stack", "-i", "-s", "-p", str(pid)],
                                  [bench.ptstack, "--snapshot", str(pid)],
                                  runs=3 * bench.runs, highest_status=1)
    bench.table.ratio("--snapshot, against eu-stack", own.seconds, peer.seconds, 0.5, "node")


def longest_pauses(bench: Bench, pid: int, client: socket.socket) -> tuple[float, float]:
    """The slowest replies in the first half of the recording, and from then to ptstack's end."""
    pauses = [0.0, 0.0]
    middle = time.perf_counter() + ATTACHED_SECONDS / 2
    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(bench.compare, [bench.ptstack, "-o", DATABASE, "-p", str(pid),
                                                "--duration", str(ATTACHED_SECONDS)], runs=1)
        while not recording.done():
            sent = time.perf_counter()
            client.sendall(b"PING\r\n")
            if client.recv(64) != b"+PONG\r\n":
                raise Failure("redis did not answer")
            pauses[sent > middle] = max(pauses[sent > middle], time.perf_counter() - sent)
        recording.result()
    return pauses[0], pauses[1]


def attach(bench: Bench) -> None:
    server = ["redis-server", "--port", "0", "--unixsocket", REDIS_SOCKET, "--save", ""]
    with running(server, "ready to accept") as pid, socket.socket(socket.AF_UNIX) as client:
        client.connect(REDIS_SOCKET)
        runs = [longest_pauses(bench, pid, client) for _ in range(bench.runs)]
    for name, pauses in zip(["attach", "detach"], zip(*runs)):
        bench.table.add(f"pause at {name}", min(pauses) * 1000, " ms", "redis's slowest reply",
                        at_most=100)
