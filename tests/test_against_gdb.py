"""Inlined frames and lines, against gdb's backtraces at each call."""

import json
import re
from collections import Counter
from pathlib import Path

import recording
from harness import needs

# Breaks at the very entry. The frames that gdb infers for tail calls are guesses, and are left out.
SCRIPT = """
import json
class Backtrace(gdb.Breakpoint):
    def stop(self):
        frame, frames = gdb.newest_frame().older(), []
        while frame:
            place = frame.find_sal()
            if frame.type() != gdb.TAILCALL_FRAME and place.symtab:
                frames.append([frame.name(), place.symtab.filename, place.line,
                               frame.type() == gdb.INLINE_FRAME])
            frame = frame.older()
        print("backtrace", json.dumps([self.function, frames]))
gdb.execute("tbreak main")
gdb.execute("run")
for function in "probe", "hypot":
    Backtrace("*" + function).function = function
gdb.execute("continue")
"""


def bare_name(name: str) -> str:
    """gdb keeps parameter lists, and spells template arguments and lambdas in its own way."""
    name = name.replace("operator()", "call")
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)( const)?|\{[^{}]*\}", "", name)) != name:
        name = shorter
    return re.split("::| ", name.strip())[-1]


def comparable(frames: list) -> tuple:
    """Where a header's code is interleaved with another's, gdb passes over rows of the line table.
    So the lines that come from such rows are left to addr2line."""
    keys, is_from_table = [], True
    for name, file, line, inlined in frames:
        place = None if is_from_table and "/c++/" in file else f"{Path(file).name}:{line}"
        keys.append((bare_name(name), place, bool(inlined)))
        is_from_table = not inlined
    return tuple(keys)


@needs("gdb", "addr2line")
class Gdb(recording.TestCase):
    def compare(self, compiler: str, *flags: str) -> None:
        self.build("inlining.cc", *flags, compiler=compiler)
        (self.folder / "script.py").write_text(SCRIPT)
        output = self.command("gdb", "-nx", "-batch", "-x", "script.py", "./program").stdout
        expected, found = Counter(), Counter()
        for function, frames in map(json.loads, re.findall("^backtrace (.+)", output, re.M)):
            expected[function, comparable([f for f in frames if f[0] != "__cabs"])] += 1

        self.record([], "./program")
        for context, function, calls in self.query(
                "SELECT id, function, calls FROM contexts WHERE function IN ('probe', 'hypot')"):
            frames = self.query("SELECT function, file, line, inlined FROM frames WHERE context = ?"
                                " AND depth > 0 AND module = 'program' AND NOT tail AND line > 0 "
                                "ORDER BY depth", context)
            found[function, comparable(frames)] += calls
        self.assert_same_counts(found, expected)
        [(stack, calls)] = self.stacks("hypot").items()
        self.assertRegex(stack, r"^main;geometry::Path<double>::length;std::abs<double>;.*hypot$")
        self.assertEqual(calls, 2)

        sites = self.query("SELECT DISTINCT c.return_address, c.call_file, c.call_line "
                           "FROM contexts c JOIN contexts caller ON caller.id = c.parent "
                           "WHERE caller.module = 'program' AND c.call_line > 0")
        lines = self.command("addr2line", "-se", "program",
                             *(hex(address - 1) for address, _, _ in sites)).stdout
        self.assertEqual([f"{Path(file).name}:{line}" for _, file, line in sites],
                         [line.split()[0] for line in lines.splitlines()])

    def test_gcc(self) -> None:
        self.compare("g++")

    @needs("clang++")
    def test_clang(self) -> None:
        self.compare("clang++")
