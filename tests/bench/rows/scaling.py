"""Ten times the work may cost ten times the time and memory, and no more."""

from collections.abc import Callable

import workloads
from bench import Bench
from measure import Command

FACTOR = 10
DIMENSIONS: dict[str, Callable[[int], Command]] = {
    "calls": lambda scale: workloads.calls(1, 500, 60_000 * scale),
    "contexts": lambda scale: workloads.calls(1, 500_000 * scale, 1),
    "threads": lambda scale: workloads.calls(50 * scale, 500, 400),
    "functions": lambda scale: workloads.functions(3_000 * scale),
}


def tenfold(bench: Bench) -> None:
    for name, command in DIMENSIONS.items():
        small, large = bench.compare(bench.recording(command(1)), bench.recording(command(FACTOR)))
        bench.table.ratio(f"{FACTOR} times the {name}", large.seconds, small.seconds, FACTOR)
        bench.table.add("  memory", large.megabytes / small.megabytes, "x",
                        f"{large.megabytes:.0f} MB / {small.megabytes:.0f} MB", at_most=FACTOR)
