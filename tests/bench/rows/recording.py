"""Recording with default settings, against the native run."""

import statistics
from pathlib import Path

import workloads
from bench import DATABASE, Bench, counted_calls, counted_contexts, statistic
from measure import Command, Cost
from rows.peers import callgrind

MAIN = {"lua": workloads.lua, "sqlite": workloads.sqlite, "xz": workloads.xz}
OTHERS = {"perl": workloads.perl, "python": workloads.python, "jq": workloads.jq,
          "xmllint": workloads.xmllint, "x264": workloads.x264}
COMPILER_DATABASE = Path("cc1plus.db")


def int3_share(bench: Bench, recorded: Cost) -> None:
    trapped = statistic(recorded, "calls counted by int3")
    bench.table.add("  int3 calls in 100,000", 1e5 * trapped / counted_calls(), "",
                    f"{trapped:,} calls; {statistic(recorded, 'stops'):,} stops in all", at_most=1)


def slowdown(bench: Bench, name: str, command: Command, at_most: float | None = None,
             megabytes: float | None = None, added_megabytes: float | None = None) -> None:
    native, recorded = bench.native_and_recorded(command)
    bench.slowdowns[name] = recorded.seconds / native.seconds
    bench.table.ratio(name, recorded.seconds, native.seconds, at_most,
                      f"{counted_calls():,} calls, {counted_contexts():,} contexts")
    if added_megabytes:
        megabytes = native.megabytes + added_megabytes
    bench.table.add("  memory", recorded.megabytes, " MB", f"natively {native.megabytes:.0f} MB",
                    at_most=megabytes)
    int3_share(bench, recorded)


def mean_when_all_ran(bench: Bench, names: list[str], at_most: float) -> None:
    if all(name in bench.slowdowns for name in names):
        mean = statistics.geometric_mean(bench.slowdowns[name] for name in names)
        bench.table.add("geometric mean", mean, "x", ", ".join(names), at_most)


def main_workload(name: str, bench: Bench) -> None:
    slowdown(bench, name, MAIN[name](), at_most=4, added_megabytes=200)
    mean_when_all_ran(bench, list(MAIN), at_most=1.5)


def other_workload(name: str, bench: Bench) -> None:
    slowdown(bench, name, OTHERS[name]())
    mean_when_all_ran(bench, list(OTHERS), at_most=1.8)


def cc1plus(bench: Bench) -> None:
    slowdown(bench, "cc1plus", workloads.cc1plus(), at_most=5, megabytes=1200)
    DATABASE.replace(COMPILER_DATABASE)


def node(bench: Bench) -> None:
    slowdown(bench, "node", workloads.node(), at_most=25)


def true(bench: Bench) -> None:
    command = ["/bin/true"]
    peer, recorded = bench.compare(callgrind(command), bench.recording(command),
                                   runs=3 * bench.runs)
    bench.table.ratio("/bin/true, against callgrind", recorded.seconds, peer.seconds, at_most=0.5)


def threads(bench: Bench) -> None:
    """Each thread does the same work. "The same cost" is the native ratio, give or take 10%."""
    one, two = (bench.native_and_recorded(workloads.calls(count, 500, 400_000)) for count in (1, 2))
    native = two[0].seconds / one[0].seconds
    bench.table.ratio("two busy threads, against one", two[1].seconds, one[1].seconds,
                      at_most=1.1 * max(native, 1), detail=f"natively {native:.2f}x")


def trap(bench: Bench) -> None:
    """A short run is taken from a long one, which leaves only the hits."""
    bare = workloads.compiled(workloads.PROGRAMS / "bare_int3.c")
    size, rounds = 500, 200
    hits = rounds * size
    bare_idle, bare_busy, idle, busy = (cost.seconds for cost in bench.compare(
        [bare, "0"], [bare, str(hits)],
        *(bench.recording(workloads.calls(1, size, n), "--engine", "trap") for n in (0, rounds))))
    hit, round_trip = (busy - idle) / hits * 1e6, (bare_busy - bare_idle) / hits * 1e6
    bench.table.add("trap engine, against a bare int3", hit / round_trip, "x",
                    f"{hit:.1f} us / {round_trip:.1f} us a hit", at_most=1.5)
