"""Real programs print what they do untraced, and their stacks are whole."""

import re
from collections import Counter

import recording
from harness import ROOT, Word, needs
from recording import workload

PYTHON = """
import hashlib, json, re, threading
text = json.dumps([{"n": n, "root": n ** 0.5} for n in range(3000)])
thread = threading.Thread(target=lambda: print(len(re.findall(r"\\d+", text))))
thread.start(), thread.join(), print(hashlib.sha256(text.encode()).hexdigest())
"""
PERL = r"""
my %seen; $seen{$_ * 7 % 1000} .= $_ for 1 .. 20000;
eval { die "no\n" } for 1 .. 3000;
print join(",", map { s/1+/x/gr } sort values %seen), $@;
"""
# The loop runs long enough to pass from the interpreter through both compilers.
NODE = "let n = 0; for (let i = 0; i < 3e5; i++) n += JSON.stringify({i}).length; console.log(n)"


class RealPrograms(recording.TestCase):
    def check(self, *command: Word, module: str, most_truncated: float = 0.0001) -> None:
        self.assertEqual(self.record([], *command).count("ptstack"), 0)
        self.assertGreater(self.value("SELECT total(calls) FROM functions WHERE module GLOB ?",
                                      module), 1000)
        self.assertLessEqual(self.truncated_share(), most_truncated)
        self.assertEqual(self.query("SELECT * FROM skipped"), [])

    def test_lua(self) -> None:
        self.check(workload("lua"), workload("mix.lua"), "10", module="lua", most_truncated=0)

    def test_sqlite(self) -> None:
        self.check(workload("sqlite"), "10", module="sqlite", most_truncated=0)

    def test_xz(self) -> None:
        self.check(workload("xz"), "5", module="xz", most_truncated=0)

    @needs("/usr/bin/python3")
    def test_python(self) -> None:
        self.check("/usr/bin/python3", "-c", PYTHON, module="*python*")

    @needs("perl")
    def test_perl(self) -> None:
        self.check("perl", "-e", PERL, module="*perl*")

    @needs("git")
    def test_git(self) -> None:
        self.command("git", "init", "-q")
        self.command("git", "--work-tree", ROOT / "sql", "add", ".")
        self.check("git", "--no-pager", "diff", "--cached", "--stat", "--patch", module="git")

    @needs("gdb")
    def test_gdb(self) -> None:
        """The unknown name makes it throw an exception."""
        self.check("gdb", "-nx", "-batch", "-ex", "print unknown", "-ex", "disassemble /s main",
                   self.build("variety.c", "-lm"), module="gdb")

    @needs("node")
    def test_node(self) -> None:
        self.check("node", "-e", NODE, module="*node*", most_truncated=0.01)

    def test_gcc(self) -> None:
        self.check("gcc", "-O2", "-S", "-o", "-", recording.PROGRAMS / "variety.c", module="cc1")

    def test_pipeline(self) -> None:
        self.check("bash", "-c", "seq 5000 | sort -r | sed s/0/x/ | (read -r a; echo $a; cksum)",
                   module="sed")


class Stripped(recording.TestCase):
    """SQLite, with less and less for ptstack to go by."""

    def record_sqlite(self, *removals: str) -> None:
        self.command("objcopy", *removals, workload("sqlite"), "sqlite")
        self.record(["--module", "sqlite"], "./sqlite", "2")
        self.assertEqual(self.truncated_share(), 0)

    def test_same_contexts_without_cfi(self) -> None:
        self.record_sqlite()
        expected = self.contexts()
        self.record_sqlite("--strip-debug", "-R", ".eh_frame", "-R", ".eh_frame_hdr")
        self.assert_same_counts(self.contexts(), expected)

    def test_same_calls_without_symbols(self) -> None:
        """With no names, a part is a function of its own. The C start-up files have no CFI."""
        self.record_sqlite()
        symbols = self.command("nm", "sqlite").stdout
        query = "SELECT address, calls, function FROM functions WHERE module = 'sqlite'"
        expected = Counter({address: calls for address, calls, name in self.query(query)
                            if f" {name}.part" not in symbols
                            and not re.search("tm_clones|frame_dummy|dtors|^_init|^_fini", name)})
        self.record_sqlite("--strip-all")
        self.assert_same_counts(Counter({address: calls for address, calls, _ in self.query(query)
                                         if address in expected}), expected)
