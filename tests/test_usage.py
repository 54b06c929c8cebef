"""docs/usage.md runs as written, and the manual and the completion know every option."""

import os
import re
import unittest
from pathlib import Path

import test_manual
from harness import PTSTACK, ROOT, TestCase, needs

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
COMPLETE = r"""
    source /usr/share/bash-completion/bash_completion
    source "$0"
    complete -W 'its-own-word' other
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*" COMP_POINT=${#COMP_LINE}
    _ptstack "$1" 2>/dev/null
    printf '%s\n' "${COMPREPLY[@]}"
"""


class Usage(TestCase):
    run_page = test_manual.Manual.run_page

    def options(self) -> set[str]:
        listed = set(re.findall(r"--[a-z-]+", self.ptstack("--help").stdout))
        self.assertIn("--fold-recursion", listed)
        return listed

    def completions(self, *words: str) -> set[str]:
        script = ROOT / "docs/packaging/completion.bash"
        return set(self.command("bash", "-c", COMPLETE, script, PTSTACK, *words).stdout.split())

    @needs("sqlite3", "gcore")
    @unittest.skipIf(os.geteuid() != 0 and YAMA.exists() and int(YAMA.read_text()) > 0,
                     "Yama lets only root attach")
    def test_commands_run_as_written(self) -> None:
        self.assertRegex(self.run_page("usage.md"), r"\n#\d+ +main at \S*example.c:\d+")
        self.assertEqual(len(list(self.folder.glob("example.*.*.db"))), 1)

    def test_the_pages_name_every_option(self) -> None:
        pages = (ROOT / "docs/usage.md").read_text() + (ROOT / "docs/answers.md").read_text()
        self.assertEqual(self.options() - set(re.findall(r"--[a-z-]+", pages)),
                         {"--help", "--version", "--output", "--quiet"})

    @needs("groff")
    def test_the_manual_page_has_an_entry_for_each_option(self) -> None:
        page = self.command("groff", "-ww", "-man", "-Tascii", "-P-cbou", ROOT / "docs/ptstack.1")
        self.assertEqual(page.stderr, "")
        entries = re.findall(r"\n\n +(?:-., )?(--[a-z-]+)", re.sub(r"(?m)^\w.*", "", page.stdout))
        self.assertEqual(set(entries), self.options())

    @unittest.skipUnless(Path("/usr/share/bash-completion/bash_completion").exists(),
                         "needs bash-completion")
    def test_completion(self) -> None:
        (self.folder / "run.db").touch()
        self.assertEqual(self.completions("--"), self.options())
        self.assertEqual(self.completions("-q", "--engine", ""), {"probe", "trap", "step"})
        self.assertEqual(self.completions("--only", "f", "--fol"), {"--fold-recursion"})
        self.assertEqual(self.completions("--report", "ru"), {"run.db"})
        self.assertEqual(self.completions("--diff", "a", "b", "--fail"), {"--fail-on"})
        self.assertIn("uname", self.completions("-o", "x.db", "unam"))
        self.assertEqual(self.completions("--depth", "3", "other", "its"), {"its-own-word"})


if __name__ == "__main__":
    unittest.main()
