"""The short form of tests/soak. The program checks its own results, and exits on any EINTR."""

import random
import signal
import time
import unittest

import live


class Soak(live.TestCase):
    cycles, kills = 15, 10

    def setUp(self) -> None:
        super().setUp()
        self.build("service.c")
        self.service = self.start_service("./program", "busy", "forking", "ticking", stderr=None)
        self.before = live.code(self.service.pid)

    def check_unharmed(self) -> None:
        self.serve(self.service, 1)
        self.assert_restored(self.service.pid, self.before)
        self.assertNotIn("memfd:", live.proc(self.service.pid, "maps"))

    def test_attach_and_detach(self) -> None:
        for cycle in range(self.cycles):
            tracer = self.attach(self.service.pid, "--engine", "probe" if cycle % 5 else "trap")
            calls = random.randrange(1, 3000 if cycle % 5 else 30)
            self.serve(self.service, calls)
            self.detach(tracer)
            self.assertEqual(self.stacks("leaf"), {"main;serve;work;leaf": calls})
            self.check_unharmed()

    def test_kill_at_random_moments(self) -> None:
        for _ in range(self.kills):
            tracer = self.start(self.program, "-q", "--every", "0.05", "-p", str(self.service.pid))
            time.sleep(random.uniform(0, 0.15))
            tracer.kill()
            # The controller holds standard error until it has ended.
            errors = self.finish(tracer, -signal.SIGKILL)
            self.assertRegex(errors, r"\A(.*nothing was counted.*\n)?\Z")
            self.check_unharmed()


if __name__ == "__main__":
    unittest.main()
