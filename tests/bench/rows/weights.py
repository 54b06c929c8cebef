"""What bytes and samples add to a run."""

import workloads
from bench import Bench


def alloc(bench: Bench) -> None:
    command = workloads.sqlite()
    plain, weighed = bench.compare(bench.recording(command), bench.recording(command, "--alloc"))
    bench.table.ratio("sqlite --alloc, against without", weighed.seconds, plain.seconds, 1.2)


def sample(bench: Bench) -> None:
    # The whole cost is about as large as the noise of three runs.
    native, sampled = bench.native_and_recorded(workloads.lua(), "--sample", "1000", "--skip", "*",
                                                runs=3 * bench.runs)
    bench.table.ratio("lua --sample 1000 --skip '*'", sampled.seconds, native.seconds, 1.05)
