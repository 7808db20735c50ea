"""The tables that bench/figures.py makes of rows that it has kept."""

import json
import subprocess
import sys

from command import ROOT


def row(model, tool, seconds, verdict="ok"):
    figures = {"seconds": seconds, "process_seconds": seconds, "rss_mb": 10, "nodes": 5, "mb": 200}
    return {"model": model, "tool": tool, "verdict": verdict} | figures


ROWS = [
    *(row("a", *cells) for cells in [("input", 0), ("optpipe", 1), ("cp", 0.5), ("ort", 2), ("onnxslim", 9)]),
    *(row("b", *cells) for cells in [("input", 0), ("optpipe", 1), ("cp", 2), ("ort", 8), ("onnxslim", 1, "FAIL")]),
    row("refused", "input", 0, "SKIPPED, the original does not run"),
]


def reprint(folder, rows):
    (folder / "zoo.json").write_text(json.dumps(rows))
    command = [sys.executable, ROOT / "bench/figures.py", folder, folder, "zoo", "--reprint", "--rows", folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_only_right_results_are_compared_and_a_skipped_model_is_named(tmp_path):
    done = reprint(tmp_path, ROWS)
    assert done.returncode == 0
    assert "| Time, over the fastest peer's whole process | 0.25 | 0.50 (`a`) | 2 of 2 |" in done.stdout
    assert "| Time over `cp`'s, on models over 100 MB | 1.00 | 2.00 (`a`) | 1 of 2 |" in done.stdout
    assert "the runtime refuses the original: `refused`." in done.stdout


def test_a_wrong_result_is_named_and_fails_the_run(tmp_path):
    done = reprint(tmp_path, [*ROWS, row("c", "input", 0), row("c", "optpipe", 1, "FAIL error 2")])
    assert done.returncode == 1
    assert "optpipe is not `ok` on `c`: FAIL error 2" in done.stdout
