#!/usr/bin/env python3
"""Measure the figures of docs/performance.md, and print them as Markdown.

Tables go to standard output, and progress to standard error. A model that fails or is skipped is named
under its table. Exits 1 if a result of optpipe's is not `ok`.
"""

import argparse
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

from command import ROOT
from judge import write_rows
from sections import answers, interfaces, side_by_side, sizes, targets
from sections.setup import Setup
from sections.tables import faults, remarks

SECTIONS = {
    section.name: section
    for module in (answers, side_by_side, targets, sizes, interfaces)
    for section in module.SECTIONS
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder that export_zoo.py filled")
    parser.add_argument("real", type=Path, help="the folder of real models, which holds onnx/ and tflite/")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rows", type=Path, default=ROOT / "build/figures", help="where to keep SECTION.json")
    parser.add_argument("--reprint", action="store_true", help="measure nothing, and print the rows that were kept")
    parser.add_argument("--graphs", type=Path, default=ROOT / "build/graphs", help="where to keep the big graphs")
    parser.add_argument("--only", type=re.compile, default="", help="measure just the names with this pattern in them")
    parser.add_argument("--repeat", type=int, default=3, help="a time is the best of this many runs")
    options = parser.parse_intermixed_args()
    for name in set(options.sections) - SECTIONS.keys():
        parser.error(f"no section '{name}'")
    return options


def main() -> int:
    options = parse_options()
    setup = Setup(options.zoo, options.real, options.graphs, options.only, options.repeat)
    options.rows.mkdir(parents=True, exist_ok=True)
    failed = False
    for section in (SECTIONS[name] for name in options.sections or SECTIONS):
        kept = options.rows / f"{section.name}.json"
        if not options.reprint:
            with redirect_stdout(sys.stderr):
                write_rows(kept, section.measure(setup))
        rows = json.loads(kept.read_text()) if kept.exists() else []
        parts = [*section.tables(rows), *remarks(rows)] if rows else ["Not measured."]
        print(f"## {section.title}", *parts, sep="\n\n", end="\n\n", flush=True)
        failed |= bool(faults(rows))
    return failed


if __name__ == "__main__":
    sys.exit(main())
