"""--snapshot and --core, against eu-stack."""

import re
import subprocess
from pathlib import Path

import recording
from harness import OWN_FAILURE, needs

Stacks = dict[int, list[tuple[str, str]]]
THREADS = 4
NULL_CALL = """
    void (*volatile hook)(void);
    __attribute__((noinline)) int notify(void) { hook(); return hook != 0; }
    int main(void) { return notify() + 1; }
"""


def parse(text: str, thread: str, frame: str) -> Stacks:
    """The file and line of each frame of each thread."""
    parts = re.split(thread, text, flags=re.MULTILINE)[1:]
    return {int(tid): [(Path(file).name, line) for file, line in re.findall(frame, body, re.M)]
            for tid, body in zip(parts[::2], parts[1::2])}


def our_frames(text: str) -> Stacks:
    return parse(text, r"^Thread (\d+).*", r"^#\d+ (?:.* at (\S+):(\d+))?")


def their_frames(text: str) -> Stacks:
    return parse(text, r"^TID (\d+):", r"^#\d+ .*\n(?: {4}(\S+?):(\d+))?")


class Waiting(recording.TestCase):
    def start(self) -> None:
        self.build("waiting.cc", "-pthread")
        self.process = subprocess.Popen("./program", cwd=self.folder, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(self.process.communicate)
        self.addCleanup(self.process.kill)
        self.assertEqual(self.process.stdout.readline(), "ready\n")
        self.pid = str(self.process.pid)
        self.wait_until_blocked()

    def wait_until_blocked(self) -> None:
        tasks = list(Path(f"/proc/{self.pid}/task").iterdir())
        while not all("\nState:\tS" in (task / "status").read_text() for task in tasks):
            self.assertIsNone(self.process.poll())

    def eu_stack(self, *words: str) -> Stacks:
        return their_frames(self.command("eu-stack", "-i", "-s", *words).stdout)

    def assert_same_frames(self, ours: Stacks, theirs: Stacks) -> None:
        """glibc's frames aside, where a function inlined into itself is one frame for us."""
        def own(stacks: Stacks) -> Stacks:
            return {tid: [frame for frame in frames if not frame[0].endswith((".c", ".S"))]
                    for tid, frames in stacks.items()}

        self.assertEqual(len(ours), THREADS)
        self.assertEqual(own(ours), own(theirs))

    def make_core(self) -> Path:
        self.start()
        self.command("gdb", "-nx", "-batch", "-p", self.pid, "-ex", "gcore core")
        return self.folder / "core"


class Snapshot(Waiting):
    @needs("eu-stack")
    def test_frames_of_eu_stack(self) -> None:
        self.start()
        ours = our_frames(self.ptstack("--snapshot", self.pid).stdout)
        self.wait_until_blocked()
        self.assert_same_frames(ours, self.eu_stack("-p", self.pid))
        self.assertFalse((self.folder / "contexts.db").exists())

    def test_stores_the_stacks_and_leaves_the_process_running(self) -> None:
        self.start()
        text = self.ptstack("--snapshot", self.pid, "-o", "contexts.db").stdout
        self.assertRegex(text, r"std::mutex::lock at \S+ \(inlined\)\n(#\d+ +descend at .*\n){4}")
        stacks = "\n".join(stack for stack, in self.query(
            "SELECT stack FROM stacks WHERE samples = 1"))
        self.assertEqual(len(stacks.splitlines()), THREADS)
        self.assertRegex(stacks, r";\[signal\];wait_in_handler;pause")
        self.assertNotIn("[truncated]", stacks)
        self.process.stdin.write("x")
        self.process.stdin.flush()
        self.assertEqual(self.process.stdout.readline(), "x\n")

    def test_process_that_has_gone(self) -> None:
        with subprocess.Popen("true") as process:
            process.wait()
        self.refused("--snapshot", str(process.pid), saying="no such process")


@needs("gdb")
class Core(Waiting):
    @needs("eu-stack")
    def test_frames_of_eu_stack(self) -> None:
        self.make_core()
        ours = our_frames(self.ptstack("--core", "core", "-o", "contexts.db").stdout)
        self.assert_same_frames(ours, self.eu_stack("--core", "core", "-e", "program"))
        self.assertEqual(self.value("SELECT sum(samples) FROM stacks"), THREADS)

    def test_damage_is_named_and_no_name_is_wrong(self) -> None:
        core = self.make_core()
        self.process.kill()
        self.process.wait()
        whole = set(re.findall(r"^#\d+ +(.*)", self.ptstack("--core", core).stdout, re.M))

        def check(path: Path, saying: str) -> None:
            result = self.ptstack("--core", path, status=OWN_FAILURE)
            self.assertRegex(result.stderr, saying)
            frames = set(re.findall(r"^#\d+ +(.*)", result.stdout, re.M))
            self.assertEqual([frame for frame in frames - whole
                              if not re.match(r"\[truncated\]|program\+0x", frame)], [])

        with core.open("rb") as file:
            (self.folder / "short").write_bytes(file.read(core.stat().st_size // 50))
        check(self.folder / "short", "truncated")
        (self.folder / "program").unlink()
        check(core, "program has changed or gone")
        self.build("variety.c", "-lm")
        check(core, "program has changed or gone")

    def test_call_through_a_null_pointer(self) -> None:
        self.command("gdb", "-nx", "-batch", "-ex", "run", "-ex", "gcore core",
                     self.compile(NULL_CALL))
        self.assertRegex(self.ptstack("--core", "core").stdout, r" notify at .*\n#\d +main at ")

    def test_not_a_core(self) -> None:
        self.refused("--core", "absent", saying="absent")
        self.refused("--core", "/bin/true", saying="not a core")
