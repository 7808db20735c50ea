"""What a section is, and what it measures with."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from command import ROOT, Mismatch
from judge import Row, failure, models_in
from timing import timed

TIMEOUT = 60


@dataclass
class Setup:
    zoo: Path
    real: Path
    graphs: Path
    only: re.Pattern[str]
    repeat: int

    def wants(self, name: str) -> bool:
        return bool(self.only.search(name))

    def models(self, folder: Path, under_mb: float = float("inf")) -> list[Path]:
        def megabytes(path: Path) -> float:
            return sum(file.stat().st_size for file in folder.glob(f"{path.name}*")) / 1e6

        return [path for path in models_in([folder]) if self.wants(path.stem) and megabytes(path) < under_mb]

    def big_graph(self, kind: str, count: int) -> Path:
        path = self.graphs / f"{kind}{count}.onnx"
        if not path.exists():
            self.graphs.mkdir(parents=True, exist_ok=True)
            subprocess.run([sys.executable, ROOT / "bench/big_graph.py", kind, str(count), path], check=True)
        return path

    def time(self, labels: Row, argv: Sequence[str | Path], folder: Path, linked: Iterable[Path] = ()) -> Row:
        """The row of a command that writes into `folder`. Its result is not judged."""
        try:
            figures: Row = {**timed(argv, folder, self.repeat, TIMEOUT, linked), "verdict": "ok"}
        except Mismatch as error:
            figures = {"verdict": failure(error)}
        print(*labels.values(), figures, flush=True)
        return {"tool": "optpipe"} | labels | figures


@dataclass
class Section:
    name: str
    title: str
    measure: Callable[[Setup], Iterable[Row]]
    tables: Callable[[list[Row]], Iterable[str]]


def judged(models: Sequence[Path], *arguments: str, **labels: str) -> list[Row]:
    """The rows of one run of judge.py. Its status says no more than they do."""
    if not models:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        rows = Path(scratch, "rows.json")
        subprocess.run(
            [sys.executable, ROOT / "bench/judge.py", *models, *arguments, "--json", rows], stdout=sys.stderr
        )
        return [labels | row for row in json.loads(rows.read_text())]


def recorded(name: str) -> list[Row]:
    return json.loads((ROOT / f"bench/recorded/{name}.json").read_text())
