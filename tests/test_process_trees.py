"""Children of every kind are followed, or let go unharmed."""

import ctypes
import os
import shutil
import signal
import sys
import unittest

import harness
import live

EVERY_WAY = "./program", "parent", "fork", "vfork", "spawn", "parent"


class Trees(live.TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.build("family.c")

    def workers(self) -> dict[str, int]:
        """How often each function of family.c has made its thousand calls."""
        self.assertEqual(self.truncated_share(), 0)
        calls: dict[str, int] = {}
        for stack, count in self.stacks("leaf").items():
            calls[stack.split(";")[-3]] = calls.get(stack.split(";")[-3], 0) + count
        return {name: count / 1000 for name, count in calls.items()}

    def test_fork_vfork_and_spawn(self) -> None:
        self.record([], *EVERY_WAY)
        self.assertEqual(self.workers(), {"parent": 2, "forked": 1, "vforked": 1, "spawned": 2})

    def test_no_children(self) -> None:
        for engine in "probe", "trap":
            self.assertEqual(self.record(["--no-children", "--engine", engine], *EVERY_WAY), "")
            self.assertEqual(self.workers(), {"parent": 2})

    def test_from_several_threads_at_once(self) -> None:
        self.record([], "./program", "threads")
        self.assertEqual(self.workers(), {"forked": 20, "vforked": 20, "spawned": 20})
        self.record(["--no-children"], "./program", "threads")
        self.assertEqual(self.workers(), {})

    def test_children_of_a_thread_that_is_killed_in_fork(self) -> None:
        reaper = ("import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1)\n"  # CHILD_SUBREAPER
                  "for _ in range(8): os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:])\n"
                  "while True: print(os.wait()[1], file=sys.stderr)")
        errors = self.command(sys.executable, "-c", reaper, self.program, "-q", "./program",
                              "exit_while_forking", status=1).stderr
        self.assertRegex(errors, r"\A(0\n)*Traceback(.|\n)*ChildProcessError")

    def test_program_chooses_by_executable_through_a_script(self) -> None:
        shutil.copy(self.folder / "program", self.folder / "test_one")
        script = self.folder / "script"
        script.write_text("#!/bin/sh\n./program parent; ./test_one fork | cat; exit 4\n")
        script.chmod(0o755)
        self.record(["--program", "test_*"], "./script", status=4)
        self.assertEqual(self.workers(), {"forked": 1})
        self.assertEqual(self.query("SELECT * FROM modules WHERE module IN ('cat', 'program')"), [])
        self.refused("--program", "absent", "./script", saying="'absent' matched no executable")

    def test_a_daemon_is_waited_for(self) -> None:
        front = self.start(self.program, "-q", "./program", "daemon")
        self.assertEqual(self.line(front.stdout), "detached")
        self.assertIsNone(front.poll())
        self.finish(front)
        self.assertEqual(self.workers(), {"orphaned": 1})

    def test_ctrl_c_ends_the_wait_and_leaves_the_daemon(self) -> None:
        front = self.start(self.program, "-q", "./program", "daemon")
        self.assertEqual(self.line(front.stdout), "detached")
        self.until(lambda: len(live.children(front.pid)) == 2)
        front.send_signal(signal.SIGINT)
        self.assertEqual(front.wait(live.PATIENCE), 0)
        self.assertEqual(self.workers(), {"orphaned": 1})
        with self.assertRaises(BlockingIOError):
            assert front.stdout
            os.set_blocking(front.stdout.fileno(), False)
            os.read(front.stdout.fileno(), 1)

    def test_a_32_bit_child_is_let_go_and_listed(self) -> None:
        self.compile('__asm__(".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80");',
                     "-m32", "-nostdlib", "-static", name="small")
        if ctypes.CDLL(None).system(bytes(self.folder / "small")) != 7 << 8:
            self.skipTest("this kernel runs no 32-bit programs")
        self.record([], "sh", "-c", "./small; echo $?; ./program parent; exec ./small", status=7)
        self.assertEqual(self.workers(), {"parent": 1})
        self.assertIn("32-bit", self.value("SELECT reason FROM skipped WHERE module = 'small'"))

    @harness.needs("strace", "gdb")
    def test_a_child_that_another_tracer_wants_is_handed_over(self) -> None:
        for tracer in (["strace", "-o", "/dev/null"],
                       ["gdb", "-nx", "-batch-silent", "-return-child-result", "-ex", "run",
                        "--args"]):
            self.assertIn("another program is to trace it",
                          self.record([], *tracer, "sh", "-c", "echo ran; exit 6", status=6))


@unittest.skipUnless(live.IS_ROOT, "it takes two users")
class Setuid(live.TestCase):
    def setUp(self) -> None:
        super().setUp()
        if os.statvfs(self.folder).f_flag & os.ST_NOSUID or live.field(os.getpid(),
                                                                       "NoNewPrivs") != "0":
            self.skipTest("setuid has no effect here")
        self.compile("""
            #include <stdio.h>
            #include <stdlib.h>
            #include <unistd.h>
            int main(int argc, char **argv) {
                printf("%d %s %s\\n", geteuid(), argv[argc - 1], getenv("WORD"));
            }""", name="whoami")
        os.chown(self.folder / "whoami", 1, 1)
        (self.folder / "whoami").chmod(0o4755)

    def test_root_records_it_with_its_privileges(self) -> None:
        self.assertEqual(self.ptstack("./whoami", "x").stdout, "1 x (null)\n")
        self.assertEqual(self.stacks("printf"), {"main;printf": 1})

    def test_another_user_is_refused(self) -> None:
        self.drop_root()
        self.refused("./whoami", saying="setuid.*as root", status=126)

    def test_a_child_is_let_go_and_keeps_its_privileges(self) -> None:
        self.drop_root()
        for options in [], ["--no-children"], ["--program", "dash"]:
            result = self.ptstack(*options, "dash", "-c", "WORD=y ./whoami a x; (./whoami z); true")
            self.assertEqual(result.stdout, "1 x y\n1 z (null)\n")
            self.assertIn("setuid", self.value("SELECT reason FROM skipped WHERE module='whoami'"))

    def test_an_unreadable_child_is_not_run_without_them_in_silence(self) -> None:
        (self.folder / "whoami").chmod(0o4711)
        self.drop_root()
        self.assertIn("without its privileges", self.ptstack("-q", "sh", "-c", "./whoami").stderr)


if __name__ == "__main__":
    unittest.main()
