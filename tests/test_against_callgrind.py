"""Calls, whole stacks and blocks of SQLite, against what callgrind counts."""

import itertools
import re
from collections import Counter

import recording
from harness import needs
from recording import workload


def plain(symbol: str) -> str:
    return symbol.partition(".")[0]


def plain_stack(frames: list[str], jumps: set[tuple[str, str]]) -> str:
    """From main on. Callgrind folds direct recursion, and we fold cycles of tail jumps."""
    stack: list[str] = []
    run = 0
    for name, _ in itertools.groupby(map(plain, frames[frames.index("main"):])):
        if not stack or (stack[-1], name) not in jumps:
            run = len(stack)
        elif name in stack[run:]:
            del stack[stack.index(name, run):]
        stack.append(name)
    return ";".join(stack)


@needs("valgrind", "objdump")
class Callgrind(recording.TestCase):
    def callgrind(self, *options: str) -> str:
        self.command("valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no",
                     "--callgrind-out-file=out", *options, workload("sqlite"), "1")
        return (self.folder / "out").read_text()

    def read_code(self) -> tuple[set[str], set[tuple[str, str]]]:
        """Gives the functions to compare, and the tail jumps.

        Callgrind sees a call in a jump to a function's part, cold part or own entry.
        """
        code = self.command("objdump", "-d", "--no-show-raw-insn", workload("sqlite")).stdout
        names, others, jumps = set(), set(), set()
        for symbol, body in re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", code, re.MULTILINE):
            targets = re.findall(r"\tj\w+ +\w+ <([\w.]+)>", body)
            differs = symbol in targets or re.search(r"\.(cold|part)|@plt", symbol)
            (others if differs else names).add(plain(symbol))
            jumps |= {(plain(symbol), plain(target)) for target in targets}
        return names - others, jumps

    def test_calls_and_whole_stacks(self) -> None:
        (compared, jumps), stacks, calls = self.read_code(), Counter(), Counter()
        for callee, count in re.findall(r"^cfn=(.+)\ncalls=(\d+)",
                                        self.callgrind("--separate-callers=500"), re.MULTILINE):
            frames = [frame for frame in reversed(callee.split("'")) if not frame.isdigit()]
            if "main" in frames and (name := plain(frames[-1])) in compared:
                stacks[plain_stack(frames, jumps)] += int(count)
                calls[name] += int(count)
        self.assertGreater(len(calls), 600)

        self.record([], workload("sqlite"), "1")
        found = Counter()
        for name, count in self.query("SELECT function, calls FROM functions "
                                      "WHERE module = 'sqlite'"):
            found[name] += count * (name in calls)
        self.assert_same_counts(found, calls)
        found = Counter()
        for stack, name, count in self.query("SELECT stack, function, calls FROM stacks"):
            if name in compared and "main" in stack.split(";"):
                found[plain_stack(stack.split(";"), jumps)] += count
        self.assert_same_counts(found, stacks)

    def test_blocks(self) -> None:
        """Each instruction ran as often as the last block that starts at or before it."""
        functions = ["sqlite3VdbeExec", "sqlite3BtreeInsert", "sqlite3VdbeRecordCompareWithSkip",
                     "sqlite3_str_vappendf", "sqlite3GetVarint"]
        profile = self.callgrind("--dump-instr=yes", "--skip-plt=no", "--separate-recs=1")
        executed = {name: Counter() for name in functions}
        for name, body in re.findall(r"^fn=(.+)\n((?:.+\n)+)", profile, re.MULTILINE):
            own_costs = re.sub(r"^calls=.*\n.*\n", "", body, flags=re.MULTILINE)
            for address, count in re.findall(r"^(0x\w+) \d+ (\d+)", own_costs, re.MULTILINE):
                executed.get(name, Counter())[int(address, 16)] += int(count)

        self.record([word for name in functions for word in ("--blocks", name)],
                    workload("sqlite"), "1")
        for name, counts in executed.items():
            start = self.value("SELECT address FROM functions WHERE symbol = ?", name)
            blocks = {start + int(point.partition("+")[2], 16): hits for point, hits in self.query(
                "SELECT point, sum(hits) FROM points WHERE point GLOB ? GROUP BY 1", f"{name}+*")}
            code = self.command("objdump", "-d", "--no-show-raw-insn", f"--disassemble={name}",
                                workload("sqlite")).stdout
            # Callgrind counts each round of a repeated string instruction.
            repeated = {int(address, 16) for address in re.findall(r"(\w+):\trep", code)}
            found, hits = Counter(), 0
            for address in sorted({*counts, *blocks}):
                hits = blocks.get(address, hits)
                found[address] = counts[address] if address in repeated else hits
            with self.subTest(name):
                self.assert_same_counts(found, counts)
