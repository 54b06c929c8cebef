"""The launched program's signals, terminal and inheritance are as they would be untraced."""

import ctypes
import os
import pty
import re
import select
import signal
import unittest

import live

LAST, QUEUED = 41, 40


class Signals(live.TestCase):
    def launch(self, *modes: str, options: tuple[str, ...] = ()) -> live.Process:
        front = self.start(self.program, "-q", *options, "./program", *modes)
        self.assertEqual(self.line(front.stdout), "ready")
        return front

    def check_each_arrives_once(self, front: live.Process) -> None:
        for send in os.kill, os.killpg, os.killpg, os.kill:
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1,
                           signal.SIGABRT, signal.SIGWINCH, QUEUED):
                # A second copy would come before this last one, which takes the same way.
                for each, sender in (number, send), (LAST, os.kill):
                    sender(front.pid, each)
                    self.assertEqual(self.line(front.stdout), f"{each:d} 0")

    def test_signals_for_ptstack_or_its_group_arrive_once(self) -> None:
        self.build("signals.c")
        for modes in ["handle"], ["await"], ["own_group", "handle"]:
            with self.subTest(modes):
                self.check_each_arrives_once(self.launch(*modes))

    def test_signals_still_arrive_after_the_recording(self) -> None:
        self.build("signals.c")
        front = self.launch("await", options=("--duration", "0.01"))
        self.until((self.folder / "contexts.db").exists)
        self.check_each_arrives_once(front)

    def test_a_stop_that_was_cancelled_is_not_passed_on(self) -> None:
        self.build("signals.c")
        # In a session of its own the group would be orphaned, and immune to SIGTSTP.
        self.user = {"start_new_session": False, "preexec_fn": os.setpgrp}
        front = self.launch("handle")
        witness = self.until(lambda: live.child_named(front.pid, "signal-witness"))
        for _ in range(20):
            # So it is asked about the stop only when SIGCONT has erased its copy.
            os.kill(witness, signal.SIGSTOP)
            self.until(lambda: live.field(witness, "State") == "T")
            os.killpg(front.pid, signal.SIGTSTP)
            self.until(lambda: live.field(front.pid, "State") == "T")
            os.killpg(front.pid, signal.SIGCONT)
            os.kill(front.pid, LAST)
            self.assertEqual(self.line(front.stdout), f"{LAST} 0")
            self.assertEqual(self.ask(front, ""), "alive")

    def test_queued_signals_keep_their_order_and_values(self) -> None:
        self.build("signals.c")
        front = self.launch("handle")
        for value in range(200):
            self.assertEqual(ctypes.CDLL(None).sigqueue(front.pid, QUEUED, value), 0)
        self.assertEqual([self.line(front.stdout) for _ in range(200)],
                         [f"{QUEUED} {value}" for value in range(200)])

    def test_a_signal_for_the_parent_goes_to_ptstacks_parent(self) -> None:
        self.build("signals.c")
        shell = self.start("sh", "-c", "trap 'echo parent' USR2; exec 3<&0; "
                           f"{self.program} -q ./program tell_parent handle <&3 & wait; wait")
        self.assertEqual({self.line(shell.stdout), self.line(shell.stdout)}, {"parent", "ready"})
        self.finish(shell)

    def test_ptstack_saves_and_then_dies_of_the_programs_signal(self) -> None:
        self.build("service.c")
        for number in signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE:
            front = self.start_service(self.program, "-q", "./program")
            self.serve(front, 5000 + number)
            os.kill(live.children(front.pid)[0], number)
            self.finish(front, -number)
            self.assertEqual(self.stacks("leaf"), {"main;serve;work;leaf": 5000 + number})
            self.assertEqual(self.query("SELECT exit_status, complete FROM runs"),
                             [(128 + number, 1)])

    def test_descriptors_environment_masks_and_limits_are_inherited(self) -> None:
        script = ("env | grep -v ^_=; ls /proc/$$/fd; ulimit -a; umask; "
                  "exec grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status")

        def unusual() -> None:
            for number in signal.SIGHUP, signal.SIGCHLD, signal.SIGTRAP, signal.SIGALRM:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGTRAP})
            os.dup2(1, 7)
            os.close(0)

        for setup in None, unusual:
            options = {"preexec_fn": setup, "close_fds": False}
            self.assertEqual(self.ptstack("-q", "bash", "-c", script, **options).stdout,
                             self.command("bash", "-c", script, **options).stdout)

    def test_no_standard_files_at_all(self) -> None:
        self.command("sh", "-c", f"{self.program} sh -c 'test ! -e /proc/$$/fd/2' <&- >&- 2>&-")
        self.assertEqual(self.value("SELECT complete FROM runs"), 1)

    def test_a_reader_sees_the_output_end_while_the_program_runs(self) -> None:
        front = self.start(self.program, "-q", "sh", "-c", "exec >&-; read line; exit 3")
        self.assertEqual(self.line(front.stdout), "")
        self.finish(front, 3)


class JobControl(live.TestCase):
    """Under an interactive shell on a terminal."""

    def setUp(self) -> None:
        super().setUp()
        self.terminal, far_end = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        self.shell = self.start("setsid", "--ctty", "bash", "--norc", "--noediting", "-ib",
                                stdin=far_end, stdout=far_end, stderr=far_end,
                                start_new_session=False,
                                env={**os.environ, "PS1": "", "LC_ALL": "C", "HISTFILE": ""})
        os.close(far_end)
        self.seen = ""
        self.build("service.c")
        self.type("stty -echo; echo $((6 * 7))\n", "42")

    def type(self, keys: str, answer: str = "") -> None:
        os.write(self.terminal, keys.encode())
        while not (found := re.search(answer, self.seen)):
            self.assertTrue(select.select([self.terminal], [], [], live.PATIENCE)[0], self.seen)
            self.seen += os.read(self.terminal, 4096).decode()
        self.seen = self.seen[found.end():]

    def stop_and_continue(self) -> None:
        self.type("\x1a", "Stopped")
        # In the background it is stopped again, for reading the terminal.
        self.type("bg\n", "Stopped")
        self.type("fg\n", r"\./program\r\n")
        self.type("200\n", "200")

    def interrupt(self) -> None:
        self.type("\x03")
        self.until(lambda: not live.children(self.shell.pid))
        self.type("echo status $?\n", "status 130")

    def test_ctrl_z_bg_fg_and_ctrl_c(self) -> None:
        self.type(f"{self.program} -q ./program\n100\n", "100")
        self.stop_and_continue()
        self.interrupt()
        self.assertEqual(self.stacks("leaf"), {"main;serve;work;leaf": 300})

    def test_the_same_after_the_recording(self) -> None:
        self.type(f"{self.program} -q --duration 0.01 ./program\n100\n", "100")
        self.until((self.folder / "contexts.db").exists)
        self.stop_and_continue()
        self.interrupt()

    def test_a_traced_shell_has_job_control_of_its_own(self) -> None:
        self.type(f"{self.program} -q bash --norc --noediting -ib\n./program\n100\n", "100")
        self.stop_and_continue()
        self.type("\x04exit 5\n", "exit")
        self.type("echo status $?\n", "status 5")
        self.assertEqual(self.stacks("leaf"), {"main;serve;work;leaf": 300})


if __name__ == "__main__":
    unittest.main()
