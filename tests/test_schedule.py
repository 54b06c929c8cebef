"""--after, --duration, --every, --per-thread and --max-contexts, on programs that run on."""

import unittest

import harness
import live

SERVED = "main;serve;work;leaf"


class Schedule(live.TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.build("service.c")

    def saved(self, database: str = "contexts.db") -> bool:
        return (self.folder / database).exists()

    def test_after_a_function(self) -> None:
        self.build("service.c", "-static")  # The dynamic loader takes long to step through.
        for engine in "probe", "trap", "step":
            self.ptstack("--engine", engine, "--after", "printf", "./program", input="5\n7\n")
            self.assertEqual(self.stacks("leaf"), {SERVED: 7})
            self.assertEqual(self.stacks("printf"), {"main;serve;printf": 2})

    def test_after_a_function_among_threads_and_children(self) -> None:
        self.ptstack("--after", "printf", "./program", "busy", "forking", "ticking",
                     input="5\n7000\n")
        self.assertEqual(self.stacks("leaf"), {SERVED: 7000})
        self.assertEqual(self.truncated_share(), 0)

    def test_after_a_time(self) -> None:
        front = self.start(self.program, "-q", "--after", "0.3", "--every", "0.01", "./program")
        self.until(self.saved)
        self.serve(front, 2000)
        self.finish(front)
        self.assertEqual(self.stacks("leaf"), {SERVED: 2000})
        self.assertGreaterEqual(self.value("SELECT min(seconds) FROM growth"), 0.3)

    def test_a_start_that_never_comes(self) -> None:
        self.assertIn("before --after", self.ptstack("--after", "1h", "./program").stderr)
        self.assertEqual(self.query("SELECT * FROM stacks"), [])
        self.refused("-q", "--after", "absent", "./program", saying="'absent' matched no function")

    def test_duration_saves_and_lets_the_program_run_on(self) -> None:
        front = self.start_service(self.program, "-q", "--duration", "0.05", "sh", "-c",
                                   "./program busy; exit 3")
        self.until(self.saved)
        [program] = live.children(live.children(front.pid)[0])
        self.assertEqual(live.tracers(program), set())
        self.serve(front, 9)
        self.finish(front, 3)
        self.assertEqual(self.stacks("leaf"), {})

    def test_every_can_be_queried_meanwhile(self) -> None:
        self.ptstack("/bin/true")
        front = self.start_service(self.program, "-q", "--every", "0.02", "./program")
        for total in 1500, 3000:
            self.serve(front, 1500)
            self.until(lambda: self.saved("contexts.db.old") and self.saved() and
                       self.stacks("leaf") == {SERVED: total})
        self.assertEqual(self.value("SELECT complete FROM runs"), 0)
        self.finish(front)
        self.assertEqual(self.stacks("leaf"), {SERVED: 3000})
        self.assertEqual(self.value("SELECT complete FROM runs"), 1)
        self.assertEqual(self.value("SELECT command FROM runs", database="contexts.db.old"),
                         "/bin/true")
        growth = self.query("SELECT calls, contexts FROM growth ORDER BY seconds")
        self.assertGreaterEqual(len(growth), 3)
        self.assertEqual(growth, sorted(growth))
        self.assertEqual(growth[-1][0], self.value("SELECT sum(calls) FROM contexts"))

    def test_per_thread(self) -> None:
        front = self.start_service(self.program, "-q", "--per-thread", "./program", "busy", "named")
        self.serve(front, 1234)
        pid = live.children(front.pid)[0]
        self.finish(front)
        self.assertEqual(self.query("SELECT pid, tid, name, calls FROM thread_stacks "
                                    "WHERE stack LIKE '%;leaf'"), [(pid, pid, "front desk", 1234)])
        self.assertEqual(self.query("SELECT stack, sum(calls) FROM thread_stacks GROUP BY 1"),
                         self.query("SELECT stack, calls FROM stacks ORDER BY 1"))

    def test_max_contexts_ends_the_recording_and_not_the_program(self) -> None:
        result = self.ptstack("--max-contexts", "100", "./program", "busy", "forking",
                              input="5\n7000\n", status=harness.OWN_FAILURE)
        self.assertEqual(result.stdout, "5\n7000\n")
        self.assertRegex(result.stderr, "--fold-recursion.*--depth")
        self.assertEqual(self.value("SELECT complete FROM runs"), 0)


if __name__ == "__main__":
    unittest.main()
