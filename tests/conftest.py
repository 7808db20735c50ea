"""Makes a test of each case of a golden file."""

import difflib
import tempfile
from pathlib import Path

import pytest

from golden import GoldenFile


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="rewrite the expected part of golden cases")


def pytest_collect_file(parent, file_path):
    return GoldenCollector.from_parent(parent, path=file_path) if file_path.suffix == ".golden" else None


class GoldenCollector(pytest.File):
    def collect(self):
        self.golden = GoldenFile(self.path)
        for case in self.golden.cases:
            yield GoldenTest.from_parent(self, name=case.sentence, case=case)


class GoldenTest(pytest.Item):
    def __init__(self, *, case, **arguments):
        super().__init__(**arguments)
        self.case = case

    def runtest(self):
        with tempfile.TemporaryDirectory() as folder:
            actual = self.case.run(Path(folder))
        if actual == self.case.expected:
            return
        if self.config.getoption("rewrite"):
            self.case.expected = actual
            self.parent.golden.save()
            return
        lines = difflib.ndiff(self.case.expected.splitlines(True), actual.splitlines(True))
        pytest.fail(f"{''.join(lines)}If the + lines are right, run again with --rewrite.")

    def repr_failure(self, excinfo):
        return excinfo.exconly()

    def reportinfo(self):
        return self.path, None, f"{self.path.name}: {self.name}"
