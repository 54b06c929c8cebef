"""--snapshot and --core, against eu-stack."""

import re
import subprocess
from pathlib import Path

import recording
from harness import OWN_FAILURE, Word, needs

Stacks = dict[int, list[tuple[str, str]]]
THREADS = 4
NULL_CALL = """
    void (*volatile hook)(void);
    __attribute__((noinline)) int notify(void) { hook(); return hook != 0; }
    int main(void) { return notify() + 1; }
"""
CALLBACK = "int calls; void relay(void (*function)(void)) { function(); calls++; }"
THROUGH_LIBRARY = """
    #include <unistd.h>
    void relay(void (*function)(void));
    static char *doomed;
    static void crash(void) { if (doomed) unlink(doomed); __builtin_trap(); }
    int main(int argc, char **argv) { doomed = argv[1]; relay(crash); return 1; }
"""
SPLIT = """
    volatile long sum;
    __attribute__((noinline)) void leaf(long x) { if (x == sum) __builtin_trap(); }
    void update(long needed) {
        if (__builtin_expect(!needed, 1)) return;
        leaf(0), sum ^= 5, sum += 6, leaf(2), sum ^= 8, sum += 9, sum ^= 10;
        leaf(3), sum ^= 11, sum += 12, sum ^= 13, leaf(4), sum ^= 14, sum += 15, sum ^= 16;
    }
    int main(int argc, char **argv) { update(argc); update(sum); return 1; }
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

    def test_output_that_cannot_be_written(self) -> None:
        self.start()
        with open("/dev/full", "w") as full:
            self.refused("--snapshot", self.pid, saying="No space left", stdout=full)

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

    def crash(self, *words: Word) -> None:
        self.command("gdb", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args", *words)

    def names_up_to_main(self) -> list[str]:
        names = re.findall(r"^#\d+ +(\S+)", self.ptstack("--core", "core").stdout, re.M)
        return names[:names.index("main")]

    def compile_with_library(self, *flags: str) -> Path:
        library = self.compile(CALLBACK, "-shared", "-fPIC", "-nostdlib", *flags, name="library")
        return self.compile(THROUGH_LIBRARY, str(library), *flags)

    @needs("ld.lld")
    def test_library_whose_data_is_in_its_first_page(self) -> None:
        for build_id in "sha1", "none":
            self.crash(self.compile_with_library("-fuse-ld=lld", f"-Wl,--build-id={build_id}"))
            self.assertEqual(self.names_up_to_main(), ["crash", "relay"])

    def test_deleted_file_that_is_put_back(self) -> None:
        program = self.compile_with_library()
        contents = program.read_bytes()
        self.crash(program, program)
        program.write_bytes(contents)
        self.assertEqual(self.names_up_to_main(), ["crash", "relay"])

    def test_rebuilt_without_a_build_id(self) -> None:
        flags = "-Wl,--build-id=none,-z,noseparate-code", "-fno-toplevel-reorder"
        self.crash(self.compile(SPLIT, *flags))
        self.compile(SPLIT.replace("sum += 6", "sum += 7"), *flags)
        self.assertIn("has changed", self.ptstack("--core", "core", status=OWN_FAILURE).stderr)

    def test_corrupt_list_of_files(self) -> None:
        self.crash(self.compile(NULL_CALL))
        core = bytearray((self.folder / "core").read_bytes())
        first_start = core.rindex(b"ELIFCORE") + 28
        core[first_start:first_start + 8] = b"\xff" * 8
        (self.folder / "core").write_bytes(core)
        self.refused("--core", "core", saying="no sound list of files")

    def test_split_function_is_one_frame(self) -> None:
        program = self.compile(SPLIT)
        self.assertIn("update.part.0", self.command("nm", program).stdout)
        self.crash(program)
        self.assertEqual(self.names_up_to_main(), ["leaf", "update"])

    def test_unreadable_debug_information_is_named(self) -> None:
        self.crash(self.compile(NULL_CALL, "-gsplit-dwarf"))
        (self.folder / "program.dwo").unlink()
        self.assertRegex(self.ptstack("--core", "core").stderr, "no lines .* program.dwo")

    def test_call_through_a_null_pointer(self) -> None:
        self.crash(self.compile(NULL_CALL))
        self.assertRegex(self.ptstack("--core", "core").stdout, r" notify at .*\n#\d +main at ")

    def test_not_a_core(self) -> None:
        self.refused("--core", "absent", saying="absent")
        self.refused("--core", "/bin/true", saying="not a core")
