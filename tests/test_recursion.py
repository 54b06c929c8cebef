"""Deep and wide recursion: --fold-recursion, --depth and --max-contexts."""

import recording
from harness import OWN_FAILURE

DEPTH = 100000
DEEP = """
    #include <stdio.h>
    #include <stdlib.h>
    volatile long sum;
    void down(long left);
    __attribute__((noinline)) void leaf(void) { sum += 1; }
    __attribute__((noinline)) void onward(long left) { sum += 2; down(left - 1); }
    __attribute__((noinline)) void down(long left) { if (left) onward(left); else leaf(); sum++; }
    int main(int argc, char **argv) {
        down(atol(argv[1]));
        down(atol(argv[1]));
        printf("%ld\\n", sum);
    }
"""
WIDE = """
    #include <stdio.h>
    #include <stdlib.h>
    __attribute__((noinline)) long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    int main(int argc, char **argv) { printf("%ld\\n", fib(atol(argv[1]))); return 3; }
"""
CALLS_OF_FIB_25 = 242785


class Deep(recording.TestCase):
    def leaf_stack(self, *options: str, depth: int = DEPTH) -> dict[str, int]:
        self.compile(DEEP)
        self.record(list(options), "./program", str(depth))
        return self.stacks("leaf")

    def check_whole(self, *options: str, depth: int = DEPTH, round_: str = "onward;down;") -> None:
        [(stack, calls)] = self.leaf_stack(*options, depth=depth).items()
        self.assertEqual((stack.replace(round_, ""), stack.count(round_), calls),
                         ("main;down;leaf", depth, 2))

    def test_with_tail_jumps(self) -> None:
        self.check_whole()

    def test_trap(self) -> None:
        self.check_whole("--engine", "trap", depth=5000)

    def test_frames_that_are_not_counted(self) -> None:
        [(stack, calls)] = self.leaf_stack("--only", "leaf").items()
        self.assertEqual((stack.replace("down;", ""), stack.count("down;"), calls),
                         ("main;leaf", DEPTH + 1, 2))

    def test_folded(self) -> None:
        self.assertEqual(self.leaf_stack("--fold-recursion"), {"main;down;leaf": 2})
        self.assertEqual(self.stacks("down"), {"main;down": 2 * DEPTH + 2})

    def test_depth(self) -> None:
        self.assertEqual(self.leaf_stack("--depth", "3"), {"[...];onward;down;leaf": 2})


class Wide(recording.TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.compile(WIDE, "-O1")

    def contexts_of_fib(self, *options: str) -> int:
        self.record(list(options), "./program", "25", status=3)
        self.assertEqual(dict(self.query("SELECT caller, calls FROM edges WHERE callee = 'fib'")),
                         {"main": 1, "fib": CALLS_OF_FIB_25 - 1})
        self.assertEqual(self.value("SELECT calls FROM functions WHERE function = 'fib'"),
                         CALLS_OF_FIB_25)
        return self.value("SELECT contexts FROM functions WHERE function = 'fib'")

    def test_every_call_is_a_context(self) -> None:
        self.assertEqual(self.contexts_of_fib(), CALLS_OF_FIB_25)

    def test_folded(self) -> None:
        self.assertEqual(self.contexts_of_fib("--fold-recursion"), 1)

    def test_depth(self) -> None:
        self.contexts_of_fib("--depth", "2")
        self.assertEqual(self.stacks("fib", root="[...]"),
                         {"[...];main;fib": 1, "[...];fib;fib": CALLS_OF_FIB_25 - 1})

    def test_max_contexts(self) -> None:
        for engine in "probe", "trap":
            with self.subTest(engine):
                result = self.ptstack("-q", "--engine", engine, "--max-contexts", "5000",
                                      "./program", "25", status=OWN_FAILURE)
                self.assertEqual(result.stdout, "75025\n")
                self.assertRegex(result.stderr, "--fold-recursion.*--depth")
                self.assertEqual(self.value("SELECT complete FROM runs"), 0)
                self.assertIn(self.value("SELECT count(*) FROM contexts"), range(4500, 5001))
