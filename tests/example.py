"""The example database, whose contents tests/unit/store_views.c gives, and changed copies of it."""

import shutil
import sqlite3
from contextlib import closing

from harness import ROOT, TestCase

FIXTURE = ROOT / "tests/fixtures/format-1.sqlite"
TOTALS = {"calls": 5_000_000_054, "bytes": 6_000_000_000, "samples": 100}
# The function whose name is markup, a terminal's command, two lines and no UTF-8, as it is printed.
ODD = r"""</script><b>"x',\x0a\x1b[31m\xff"""


class ExampleCase(TestCase):
    """The example is the folder's contexts.db."""

    def setUp(self) -> None:
        super().setUp()
        shutil.copyfile(FIXTURE, self.folder / "contexts.db")

    def variant(self, name: str, script: str) -> str:
        shutil.copyfile(FIXTURE, self.folder / name)
        with closing(sqlite3.connect(self.folder / name)) as connection:
            connection.executescript(script)
        return name

    def folded(self, *words: str) -> dict[str, int]:
        lines = self.ptstack("--export", "folded", *words).stdout.splitlines()
        stacks = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
        self.assertEqual(len(stacks), len(lines))
        return stacks
