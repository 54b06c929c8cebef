"""Whatever happens to ptstack or its disk, the program and earlier results survive."""

import os
import resource
import signal
import unittest

import harness
import live
from live import limit


class Faults(live.TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.build("service.c")

    def test_an_attached_program_outlives_the_front(self) -> None:
        service = self.start_service("./program", "busy")
        before = live.code(service.pid)
        for number in signal.SIGKILL, signal.SIGSEGV:
            tracer = self.attach(service.pid)
            self.serve(service, 2000 + number)
            resource.prlimit(tracer.pid, resource.RLIMIT_CORE, (0, 0))
            os.killpg(tracer.pid, number)
            self.finish(tracer, -number)
            self.assert_restored(service.pid, before)
            self.assertEqual(self.stacks("leaf"), {"main;serve;work;leaf": 2000 + number})

    def test_a_launched_program_outlives_the_front(self) -> None:
        front = self.start_service(self.program, "-q", "./program", "busy")
        program = live.children(front.pid)[0]
        front.kill()
        self.until((self.folder / "contexts.db").exists)
        self.assertEqual(live.tracers(program), set())
        self.serve(front, 5)

    def test_the_controller_is_sent_sigsegv(self) -> None:
        service = self.start_service("./program", "busy", "forking")
        before = live.code(service.pid)
        tracer = self.attach(service.pid)
        os.kill(live.tracers(service.pid).pop(), signal.SIGSEGV)
        self.assertIn("crashed", self.finish(tracer, harness.OWN_FAILURE))
        self.assert_restored(service.pid, before)

    def test_the_controller_really_crashes(self) -> None:
        self.compile("""
            #define _GNU_SOURCE
            #include <sys/syscall.h>
            #include <unistd.h>
            /* The controller reads the program's memory all the time. */
            ssize_t pread(int fd, void *bytes, size_t size, off_t offset) {
                static int crashed;
                if (access("crash", F_OK) == 0 && !crashed++)
                    *(volatile char *)0 = 0;
                return syscall(SYS_pread64, fd, bytes, size, offset);
            }""", "-shared", "-fPIC", name="fault.so")
        service = self.start_service("./program", "busy")
        before = live.code(service.pid)
        for engine in "probe", "trap":
            tracer = self.start(self.program, "--engine", engine, "-p", str(service.pid),
                                env={"LD_PRELOAD": "./fault.so"}, **limit(resource.RLIMIT_CORE, 0))
            self.assertIn("attached", self.line(tracer.stderr))
            (self.folder / "crash").touch()
            self.serve(service, 5000)
            self.assertIn("crashed", self.finish(tracer, harness.OWN_FAILURE))
            (self.folder / "crash").unlink()
            self.assert_restored(service.pid, before)

    def test_a_full_disk_keeps_the_earlier_database(self) -> None:
        (self.folder / "disk").mkdir()
        result = self.command(*self.in_namespace(
            f"mount -t tmpfs -o size=4m none disk; cd disk; {self.program} -q true; "
            "cp contexts.db ../earlier; cat /dev/zero > filler || true",
            "sh", "-c", f"{self.program} echo ran; echo $?; cmp contexts.db ../earlier && ls -A"))
        self.assertEqual(result.stdout, "ran\n125\ncontexts.db\nfiller\n")
        self.assertRegex(result.stderr, "No space.*earlier database is kept")

    def test_two_recordings_to_one_path(self) -> None:
        fronts = [self.start_service(self.program, "-q", "--every", "0.01", "./program")
                  for _ in range(2)]
        for calls, front in enumerate(fronts, 1):
            self.serve(front, calls)
        for front in fronts:
            assert front.stdin
            front.stdin.close()
        for front in fronts:
            self.assertEqual(front.wait(live.PATIENCE), 0)
        self.assertEqual(self.value("PRAGMA integrity_check"), "ok")
        self.assertIn(self.stacks("leaf")["main;serve;work;leaf"], (1, 2))
        self.assertEqual(list(self.folder.glob(".*")), [])


if __name__ == "__main__":
    unittest.main()
