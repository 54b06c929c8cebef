"""Restartable sequences keep the kernel's protection. The program checks that itself."""

import unittest

import live
from harness import needs


class Sequences(live.TestCase):
    def check_preempted(self, *flags: str) -> None:
        self.build("sequences.c", *flags)
        for engine, calls in ("probe", 3_000_000), ("trap", 3000):
            self.ptstack("-q", "--engine", engine, "./program", "preempted", "serve",
                         input=f"{calls}\n")
            self.assertEqual(self.stacks("attempt", "count_to"), {"count_to;attempt": calls})
            self.assertEqual(self.stacks("aborted"), {})

    def test_none_is_moved_into_a_stub(self) -> None:
        self.check_preempted()

    @needs("ld.lld")
    def test_where_only_relocations_say_where_they_are(self) -> None:
        self.check_preempted("-fuse-ld=lld")

    def test_the_step_engine_lets_the_program_go(self) -> None:
        self.build("sequences.c", "-static")
        result = self.ptstack("-q", "--engine", "step", "./program", "serve", input="10\n")
        self.assertEqual(result.stdout, "10\n")
        self.assertRegex(self.value("SELECT reason FROM skipped"), "restartable sequence")

    def test_attaching_and_detaching_in_the_middle_of_one(self) -> None:
        self.build("sequences.c")
        program = self.start("./program", "for_ever")
        self.assertEqual(self.line(program.stdout), "ready")
        for _ in range(10):
            self.detach(self.attach(program.pid, "--only", "count_to"))
        self.assertIsNone(program.poll())


if __name__ == "__main__":
    unittest.main()
