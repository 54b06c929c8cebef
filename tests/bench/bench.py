"""What every row works with: the program under test, and commands timed against each other."""

import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from measure import Command, Cost, Failure, run
from table import Table

# Emptied before each run, so that none pays for removing what the last one wrote.
SCRATCH = Path("scratch")
DATABASE = SCRATCH / "contexts.db"


def value(database: Path, sql: str) -> int:
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return int(connection.execute(sql).fetchone()[0] or 0)


def counted_calls() -> int:
    return value(DATABASE, "SELECT sum(calls) FROM functions")


def counted_contexts(database: Path = DATABASE) -> int:
    return value(database, "SELECT count(*) FROM contexts")


def statistic(cost: Cost, name: str) -> int:
    """One of the numbers that --stats printed."""
    match = re.search(rf"(\d+) {name}", cost.errors)
    if not match:
        raise Failure(f"--stats did not print '{name}': {cost.errors}")
    return int(match[1])


@dataclass
class Bench:
    ptstack: Path
    runs: int
    table: Table = field(default_factory=Table)
    slowdowns: dict[str, float] = field(default_factory=dict)

    def recording(self, command: Command, *options: str) -> Command:
        return [self.ptstack, "--stats", "-o", DATABASE, *options, "--", *command]

    def compare(self, *commands: Command, runs: int | None = None,
                highest_status: int = 0) -> list[Cost]:
        """Each command's best time, and its memory in the first run.

        The commands take turns, so that a noisy moment hits them all. What the last one wrote
        stays in SCRATCH.
        """
        best: list[Cost] = []
        for turn in range(runs or self.runs):
            for index, command in enumerate(commands):
                shutil.rmtree(SCRATCH, ignore_errors=True)
                SCRATCH.mkdir()
                cost = run(command, turn == 0, highest_status)
                if turn == 0:
                    best.append(cost)
                best[index].seconds = min(best[index].seconds, cost.seconds)
        return best

    def native_and_recorded(self, command: Command, *options: str,
                            runs: int | None = None) -> tuple[Cost, Cost]:
        native, recorded = self.compare(command, self.recording(command, *options), runs=runs)
        if recorded.output_digest != native.output_digest:
            raise Failure(f"{command[0]} prints something else when it is recorded")
        return native, recorded
