"""Files that are written over after they have run, while the recording goes on."""

import harness

# Too many to be named before the next command starts.
FUNCTIONS = 60_000


class Overwritten(harness.TestCase):
    def build_with_prefix(self, prefix: str) -> None:
        names = [f"{prefix}{number}" for number in range(FUNCTIONS)]
        source = "".join(f".type {name}, @function; {name}: ret; .size {name}, 1\n"
                         for name in names)
        source += ".globl main; main: xor %eax, %eax; ret; .section .note.GNU-stack\n"
        self.compile(source, name=prefix, suffix=".s")

    def unreached_after(self, command: str) -> list[tuple[str, int]]:
        self.build_with_prefix("alpha")
        self.ptstack("sh", "-c", f"cp alpha program && ./program && {command}")
        return self.query("SELECT substr(function, 1, 5), count(*) FROM unreached WHERE "
                          "module = 'program' AND function GLOB '?????[0-9]*' GROUP BY 1")

    def test_by_another_program(self) -> None:
        self.build_with_prefix("omega")
        self.assertEqual(self.unreached_after("cp omega program"), [("alpha", FUNCTIONS)])

    def test_by_nothing(self) -> None:
        self.assertEqual(self.unreached_after(": >program"), [("alpha", FUNCTIONS)])
