"""What is counted and what it is called: --only, --skip, --module, names and the views."""

import recording
from harness import OWN_FAILURE, needs

LIBRARY = """
    volatile int visits;
    int __visit(void (*callback)(void)) { callback(); return ++visits; }
    int visit(void (*)(void)) __attribute__((weak, alias("__visit")));
"""
PROGRAM = """
    #include <string.h>
    int visit(void (*)(void));
    volatile long sum;
    char *volatile word = "word";
    __attribute__((noinline)) void leaf(void) { sum += strlen(word); }
    __attribute__((noinline)) void onward(void) { sum += 1; leaf(); }
    __attribute__((noinline)) void never(void) { sum += 2; }
    static void vanished(void) { leaf(); sum += 3; }
    void copied(void) { sum += 4; }
    int main(void) {
        for (int i = 0; i < 3000; i++) {
            visit(onward);
            vanished();
            copied();
        }
    }
"""
CXX = """
    volatile int sum;
    namespace ns { template <class T> struct Box { __attribute__((noinline)) T get() {
        return sum; } }; }
    int main() { return ns::Box<int>().get() + ns::Box<char>().get(); }
"""
RUST = """
    mod shapes { #[inline(never)] pub fn area(side: usize) -> usize { side * side } }
    fn main() { println!("{}", shapes::area(std::env::args().count())); }
"""


class Filters(recording.TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.compile(LIBRARY, "-shared", "-fPIC", name="libvisit.so")
        self.compile(PROGRAM, "./libvisit.so")

    def counted(self, *options: str) -> dict[str, int]:
        self.record(list(options), "./program")
        return dict(self.query("SELECT function, calls FROM functions WHERE calls > 0"))

    def test_only_keeps_stacks_whole(self) -> None:
        self.assertEqual(self.counted("--only", "lea?"), {"leaf": 6000})
        self.assertEqual(self.stacks("leaf"), {"main;visit;leaf": 3000, "main;vanished;leaf": 3000})
        self.assertEqual(self.query("SELECT DISTINCT calls FROM contexts WHERE function != 'leaf'"),
                         [(0,)])

    def test_filters_repeat_and_combine(self) -> None:
        self.assertEqual(self.counted("--only", "leaf", "--only", "*i*", "--skip", "_*",
                                      "--skip", "*clones", "--module", "program"),
                         {"leaf": 6000, "main": 1})

    def test_module(self) -> None:
        self.assertEqual(self.counted("--module", "libvisit*")["visit"], 3000)
        self.assertEqual(self.query("SELECT DISTINCT module FROM functions WHERE calls > 0"),
                         [("libvisit.so",)])

    def test_any_name_matches_and_the_public_one_is_shown(self) -> None:
        self.assertEqual(self.counted("--only", "__visit"), {"visit": 3000})

    def test_ifunc_matches_its_implementation(self) -> None:
        self.counted("--only", "strlen")
        self.assertEqual(self.value("SELECT sum(calls) FROM edges WHERE caller = 'leaf'"), 6000)

    def test_loader_vdso_and_plt_are_not_counted(self) -> None:
        self.record([], "date", "+%C")
        self.assertEqual(self.query("SELECT function FROM functions WHERE calls > 0 AND (module "
                                    "GLOB 'ld-*' OR module GLOB '*vdso*' OR function GLOB '*@*')"),
                         [])
        self.assertGreater(self.value("SELECT sum(calls) FROM functions"), 100)

    def test_filter_that_never_matched(self) -> None:
        self.refused("-q", "--only", "absent", "./program", saying="'absent' matched no")
        self.refused("-q", "--module", "absent", "./program", saying="'absent' matched no")
        self.refused("-q", "--skip", "*", "./program", saying="no function was watched")
        self.assertFalse((self.folder / "contexts.db").exists())
        self.ptstack("-q", "--only", "leaf", "--only", "absent", "./program", status=OWN_FAILURE)

    def test_only_says_what_was_inlined(self) -> None:
        self.refused("-q", "--only", "vanished", "./program", saying="inlined")
        self.assertRegex(self.ptstack("--only", "copied", "./program").stderr, "inlined copies")

    def test_unreached(self) -> None:
        self.counted()
        self.assertEqual(self.query("SELECT function, inlined FROM unreached WHERE file GLOB "
                                    "'*program.c' ORDER BY 1"), [("copied", 1), ("never", 0)])

    @needs("addr2line")
    def test_frames(self) -> None:
        self.counted()
        context = self.value("SELECT id FROM contexts WHERE function = 'leaf' AND call_line = 7")
        frames = self.query("SELECT function, module, line, inlined, tail, address FROM frames "
                            "WHERE context = ? AND depth < 4 ORDER BY depth", context)
        self.assertEqual([frame[:-1] for frame in frames],
                         [("leaf", "program", 6, 0, 0), ("onward", "program", 7, 0, 1),
                          ("visit", "libvisit.so", 3, 0, 0), ("main", "program", 13, 0, 0)])
        for function, module, *_, address in frames:
            inside = hex(address - (function in ("visit", "main")))
            self.assertRegex(self.command("addr2line", "-fe", module, inside).stdout,
                             rf"^_*{function}\n")


class Names(recording.TestCase):
    def test_cxx(self) -> None:
        self.compile(CXX, compiler="g++", suffix=".cc")
        self.record(["--only", "ns::Box<int>::*"], "./program")
        [(function, symbol)] = self.query("SELECT function, symbol FROM functions WHERE calls > 0")
        self.assertEqual(function, "ns::Box<int>::get")
        self.assertRegex(symbol, "^_ZN2ns3BoxIiE3getEv")

    @needs("rustc")
    def test_rust(self) -> None:
        (self.folder / "program.rs").write_text(RUST)
        for scheme in [], ["-C", "symbol-mangling-version=v0"]:
            self.command("rustc", *scheme, "program.rs")
            self.record(["--only", "program::shapes::area"], "./program")
            self.assertEqual(self.stacks("program::shapes::area", root="program::main"),
                             {"program::main;program::shapes::area": 1})

    def test_no_symbol(self) -> None:
        self.compile(CXX, compiler="g++", suffix=".cc")
        symbols = self.command("nm", "program").stdout.splitlines()
        starts = [int(line.split()[0], 16) for line in symbols if "3get" in line]
        self.command("strip", "program")
        self.record([], "./program")
        self.assertEqual([self.value("SELECT calls FROM functions WHERE function = ?",
                                     f"program+{start:#x}") for start in starts], [1, 1])
