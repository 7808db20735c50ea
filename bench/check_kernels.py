"""Times --check on models, and holds the built-in kernels against ONNX Runtime on each.

Exits 1 if a check fails, or the kernels disagree with the runtime.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from command import run_optpipe
from feeds import runs_of
from oracle_onnx import Onnx


def against_runtime(path: Path, folder: Path) -> tuple[bool, float]:
    """Checks the model against one whose outputs are the runtime's answers, as constants."""
    model = Onnx(path)
    feed = model.feeds(runs_of(path))[0]
    graph = model.model.graph
    answers = [onnx.numpy_helper.from_array(a, v.name) for a, v in zip(model.runner()(feed), graph.output)]
    inputs = [value for value in graph.input if value.name in feed]
    constants = onnx.helper.make_graph([], "answers", inputs, graph.output, answers)
    onnx.save(onnx.helper.make_model(constants), folder / "answers.onnx")
    arguments = []
    for index, (name, array) in enumerate(feed.items()):
        np.save(folder / f"{index}.npy", array)
        arguments += ["--input", f"{name}={folder}/{index}.npy"]
    done = run_optpipe("check", path, folder / "answers.onnx", *arguments)
    return not done.returncode, max(map(float, re.findall(r"error (\S+)", done.stdout)), default=float("nan"))


def measure(path: Path) -> dict[str, Any]:
    """Prints the model's row too."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        status = run_optpipe(path, Path(folder, "out.onnx"), "--check").returncode
        seconds = time.perf_counter() - start
        agrees, error = against_runtime(path, Path(folder))
    print(f"{path.stem:28} --check: status {status} in {seconds:4.1f} s; error {error:.1e} against the runtime")
    return {"seconds": seconds, "error": error, "verdict": "ok" if agrees and not status else "FAIL"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    verdicts = {measure(path)["verdict"] for path in parser.parse_args().models}
    return verdicts != {"ok"}


if __name__ == "__main__":
    sys.exit(main())
