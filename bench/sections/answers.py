"""Whether the results are right: on the runtimes, on ONNX's operator tests, and on the built-in kernels."""

from collections.abc import Iterator

import check_kernels
import conformance
from command import ROOT, Mismatch
from judge import Row, isolated, right_rows
from sections.setup import Section, Setup, judged
from sections.tables import grouped, number, table

MODES = {"keep": "Written back equal", "fold": "Folded", "shapes": "Inferred"}


def measure_answers(setup: Setup) -> Iterator[Row]:
    folders = {
        "Traps": ROOT / "tests/traps",
        "Real ONNX files": setup.real / "onnx",
        "Real TFLite files": setup.real / "tflite",
        "The zoo": setup.zoo,
    }
    for group, folder in folders.items():
        yield from judged(setup.models(folder), "--twice", group=group)


def answer_tables(rows: list[Row]) -> Iterator[str]:
    yield table(
        ["Models", "Judged", "`ok`, and unchanged by a second run"],
        (
            [group, len(right_rows(own, ["input"])), len(right_rows(own, ["optpipe"]))]
            for group, own in grouped(rows, "group").items()
        ),
    )


def measure_conformance(setup: Setup) -> Iterator[Row]:
    for mode in filter(setup.wants, MODES):
        tally = conformance.tally_of(mode)
        verdict = f"FAIL {tally['WRONG']} cases are wrong" if tally["WRONG"] else "ok"
        yield {"model": mode, "tool": "optpipe", "verdict": verdict, "cases": tally.total(), "right": tally["right"]}


def conformance_tables(rows: list[Row]) -> Iterator[str]:
    yield table(
        ["Asked", "Cases", "Right", "The rest"],
        (
            [
                MODES[row["model"]],
                f"{row['cases']:,}",
                f"{row['right'] / row['cases']:.1%}",
                "None wrong" if row["verdict"] == "ok" else "Some wrong",
            ]
            for row in rows
        ),
    )


def measure_kernels(setup: Setup) -> Iterator[Row]:
    for path in setup.models(setup.zoo, under_mb=200):
        try:
            yield {"model": path.stem, "tool": "optpipe"} | isolated(check_kernels.measure, path)
        except Mismatch as error:
            yield {"model": path.stem, "tool": "input", "verdict": f"SKIPPED, {error}"}


def kernel_tables(rows: list[Row]) -> Iterator[str]:
    if good := right_rows(rows, ["optpipe"]):
        error, seconds = (max(row[key] for row in good) for key in ("error", "seconds"))
        yield table(
            ["Zoo models under 200 MB", "Largest error against ONNX Runtime", "Longest `--check`"],
            [[len(good), f"{error:.1e}", f"{number(seconds)} s"]],
        )


SECTIONS = [
    Section("answers", "Right answers", measure_answers, answer_tables),
    Section("conformance", "The operator tests of `onnx`", measure_conformance, conformance_tables),
    Section("kernels", "The built-in kernels", measure_kernels, kernel_tables),
]
