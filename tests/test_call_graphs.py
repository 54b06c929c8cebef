"""Random programs store the stacks that a model of the contract gives, under every option."""

import random
from collections import Counter

import recording
from call_graph import DRIVER, CallGraph

ROUNDS = {"probe": 400, "trap": 2, "step": 1}


class CallGraphs(recording.TestCase):
    def run_graph(self, graph: CallGraph, *options: str, engine: str = "probe",
                  in_library: bool = False, cfi: bool = True, threads: int = 1) -> int:
        """Gives the number of times that the graph was played."""
        if not (self.folder / "driver.o").exists():
            self.compile(DRIVER, "-c", name="driver.o")
        (self.folder / "graph.s").write_text(graph.assembly(in_library, cfi))
        if in_library:
            self.command("gcc", "-shared", "graph.s", "-o", "graph.so")
        self.command("gcc", "driver.o", "./graph.so" if in_library else "graph.s", "-o", "program",
                     *["-static"] * (engine == "step"))
        self.record(["--engine", engine, *options], "./program", str(ROUNDS[engine]), str(threads))
        return ROUNDS[engine] * threads

    def check_stacks(self, expected: Counter[str], rounds: int) -> None:
        self.assert_same_counts(self.all_stacks("f[0-9]*", "play"),
                                Counter({key: rounds * n for key, n in expected.items()}))

    def check_totals(self, graph: CallGraph, rounds: int) -> None:
        edges, calls = Counter(), Counter()
        for (caller, callee), count in graph.edges().items():
            edges[caller, callee] += rounds * count
            calls[callee] += rounds * count
        self.assert_same_counts(Counter({(caller, callee): n for caller, callee, n in self.query(
            "SELECT caller, callee, calls FROM edges WHERE callee GLOB 'f[0-9]*'")}), edges)
        self.assert_same_counts(Counter(dict(self.query(
            "SELECT function, calls FROM functions WHERE function GLOB 'f[0-9]*'"))), calls)

    def check(self, seeds: range, *options: str, **how: str | int) -> None:
        for seed in seeds:
            with self.subTest(seed=seed):
                graph = CallGraph(seed)
                rounds = self.run_graph(graph, *options, **how)
                self.check_stacks(graph.expected(fold="--fold-recursion" in options), rounds)
                self.check_totals(graph, rounds)

    def test_probe(self) -> None:
        self.check(range(0, 4))

    def test_trap(self) -> None:
        self.check(range(4, 8), engine="trap")

    def test_step(self) -> None:
        self.check(range(8, 10), engine="step")

    def test_through_the_plt(self) -> None:
        self.check(range(10, 13), in_library=True)

    def test_without_cfi(self) -> None:
        self.check(range(13, 16), cfi=False)

    def test_threads_and_signals_while_code_is_patched(self) -> None:
        self.check(range(28, 31), threads=4)

    def test_fold_recursion(self) -> None:
        self.check(range(16, 19), "--fold-recursion")

    def test_blocks_and_samples_change_no_count(self) -> None:
        self.check(range(19, 21), "--blocks", "f1[0-9]", "--sample", "2000")

    def test_skip(self) -> None:
        for seed in range(21, 25):
            with self.subTest(seed=seed):
                graph = CallGraph(seed)
                skipped = frozenset(random.Random(seed).sample(graph.names, 10))
                rounds = self.run_graph(graph, *(f"--skip={name}" for name in skipped))
                self.check_stacks(graph.expected(skipped), rounds)

    def test_folding_and_depth_keep_the_edges_of_skipped_functions(self) -> None:
        for seed in 100, 113, 122:
            graph, edges = CallGraph(seed), []
            skips = [f"--skip={name}" for name in random.Random(seed).sample(graph.names, 10)]
            for options in [], ["--fold-recursion"], ["--depth", "1"]:
                self.run_graph(graph, *skips, *options, engine="trap")
                edges.append(Counter({(caller, callee): n for caller, callee, n in self.query(
                    "SELECT caller, callee, calls FROM edges WHERE callee GLOB 'f[0-9]*'")}))
                with self.subTest(seed=seed, options=options):
                    self.assert_same_counts(edges[-1], edges[0])

    def test_depth(self) -> None:
        for seed, depth in (25, 1), (26, 2), (27, 3):
            with self.subTest(seed=seed):
                graph, expected = CallGraph(seed), Counter()
                rounds = self.run_graph(graph, "--depth", str(depth))
                for stack, calls in graph.expected().items():
                    kept = f"main;repeat;{stack}".split(";")[-depth:]
                    expected[";".join(["[...]", *kept])] += calls
                self.check_stacks(expected, rounds)
                self.check_totals(graph, rounds)
