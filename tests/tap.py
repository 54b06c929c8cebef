"""tap.py MODULE [WORD...]: runs the module's tests whose names hold a word, and reports in TAP.

That is how GLib's test programs report, so tests/run reads both kinds alike.
"""

import sys
import unittest
from collections.abc import Iterator


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from tests_in(member) if isinstance(member, unittest.TestSuite) else [member]


class Result(unittest.TestResult):
    """Names each test as it starts, so that one that hangs is the last line."""

    def startTest(self, test: unittest.TestCase) -> None:
        print(f"# {test.id()}", flush=True)
        super().startTest(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        print(f"ok {test.id()}")

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        print(f"ok {test.id()} # SKIP {reason}")


def main(module: str, *words: str) -> int:
    tests = tests_in(unittest.defaultTestLoader.loadTestsFromModule(__import__(module)))
    chosen = [test for test in tests if not words or any(word in test.id() for word in words)]
    result = Result()
    unittest.TestSuite(chosen).run(result)
    for test, why in result.errors + result.failures + result.expectedFailures:
        print(f"not ok {test.id()}\n{why}")
    for test in result.unexpectedSuccesses:
        print(f"not ok {test.id()}\nIt was expected to fail.")
    return int(not result.wasSuccessful())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
