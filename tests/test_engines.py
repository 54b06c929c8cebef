"""The engines agree with each other, and the walk with the calls and returns that were made."""

import re

import recording
from harness import needs
from recording import ENGINES, workload

THROWS = """
    struct Guard { ~Guard() { asm volatile(""); } };
    __attribute__((noinline)) void raise_one(int value) { if (value) throw value; }
    __attribute__((noinline)) void pass_on(int value) { Guard guard; raise_one(value); }
    int main(int argc, char **) { try { pass_on(argc); } catch (int) { return 0; } return 1; }
"""
RELOADS = """
    #include <dlfcn.h>
    static void use(const char *file) {
        void *library = dlopen(file, RTLD_NOW);
        ((void (*)(void))dlsym(library, "f"))();
        dlclose(library);
    }
    int main(void) { use("./400.so"); use("./800.so"); }
"""


class SameContexts(recording.TestCase):
    def compare(self, engines: tuple[str, ...], options: list[str], *command: str) -> None:
        results = []
        for engine in engines:
            self.record(["--engine", engine, *options], *command)
            self.assertEqual(self.value("SELECT engine FROM runs"), engine)
            results.append(self.contexts())
        for other in results[1:]:
            self.assert_same_counts(other, results[0])

    def test_sqlite(self) -> None:
        """With one row, as a trap takes microseconds. The random programs cover hot code."""
        self.compare(("probe", "trap"), [], str(workload("sqlite")), "0")

    def test_exceptions(self) -> None:
        """The unwinder overwrites its own return address, and then makes one more call."""
        self.compile(THROWS, compiler="g++", suffix=".cc")
        self.compare(("probe", "trap"), [], "./program")

    def test_all_three(self) -> None:
        self.build("variety.c", "-static", "-lm")
        self.compare(ENGINES, [], "./program")


class Oracle(recording.TestCase):
    def verify(self, source: str) -> tuple[int, int]:
        errors = self.record(["--engine", "step", "--verify", source], "./program")
        [counts] = re.findall(r"right at (\d+) .* wrong at (\d+) .* know at (\d+)", errors)
        right, wrong, unknown = map(int, counts)
        self.assertEqual(wrong, 0)
        self.assertGreater(right, 20000)
        return right, unknown

    def test_cfi_at_every_instruction(self) -> None:
        self.build("variety.c", "-static", "-lm")
        right, unknown = self.verify("cfi")
        # The compiler's start files have no CFI, and run some 250 instructions.
        self.assertLess(unknown, right / 50)

    def test_a_library_in_the_place_of_another(self) -> None:
        for size in 400, 800:
            self.compile(f"void f(void) {{ volatile char frame[{size}]; frame[0] = 1; }}",
                         "-shared", "-fPIC", name=f"{size}.so")
        self.compile(RELOADS, "-ldl")
        self.verify("cfi")

    def test_classifier_at_every_instruction(self) -> None:
        self.build("variety.c", "-static", "-lm", "-fstack-clash-protection", "-fcf-protection")
        right, unknown = self.verify("classifier")
        self.assertLess(unknown, right / 200)

    @needs("clang")
    def test_classifier_with_frame_pointers(self) -> None:
        self.build("variety.c", "-static", "-lm", "-fno-omit-frame-pointer", compiler="clang")
        right, unknown = self.verify("classifier")
        self.assertLess(unknown, right / 200)
