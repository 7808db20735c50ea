"""The largest inputs: gigabytes of weights that stay where they are, and graphs of up to a million nodes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from big_graph import KINDS
from command import OPTPIPE
from judge import Row, over_best, right_rows
from peers import PEERS
from sections.setup import Section, Setup, judged
from sections.tables import cost, grouped, number, table

BESIDE_PEERS, LARGE, LARGEST = COUNTS = 10_000, 100_000, 1_000_000
PEER_TIMEOUT = 20


def measure_reuse(setup: Setup) -> Iterator[Row]:
    """OUT must be in the model's folder, so that is one of hard links, beside the zoo."""
    for model in setup.models(setup.zoo):
        files = [model, model.with_name(f"{model.name}.data")]
        if not files[1].exists():
            continue
        with tempfile.TemporaryDirectory(dir=setup.zoo.resolve().parent) as scratch:
            folder = Path(scratch, "out")
            yield setup.time({"model": model.stem, "tool": "cp"}, ["cp", "--reflink=never", *files, folder], folder)
            reuse: list[str | Path] = [OPTPIPE, folder / model.name, folder / "out.onnx", "--external-data=reuse"]
            yield setup.time({"model": model.stem}, reuse, folder, linked=files)


def reuse_tables(rows: list[Row]) -> Iterator[str]:
    own, copies = right_rows(rows, ["optpipe"]), right_rows(rows, ["cp"])
    ratios = over_best(own, copies, "seconds")
    yield table(
        ["Model", "`--external-data reuse`", "`cp`", "Time over `cp`'s"],
        (
            [f"`{row['model']}`", cost(row), f"{number(row['seconds'] / ratio)} s", number(ratio)]
            for row in own
            if (ratio := ratios.get(row["model"]))
        ),
    )


def measure_graphs(setup: Setup) -> Iterator[Row]:
    for kind, count in ((kind, count) for kind in KINDS for count in COUNTS if setup.wants(f"{kind}{count}")):
        path, labels = setup.big_graph(kind, count), {"kind": kind, "count": count}
        if count == BESIDE_PEERS:
            rows = judged([path], "--tools=optpipe,peers", f"--repeat={setup.repeat}", f"--timeout={PEER_TIMEOUT}")
            yield from (labels | row for row in rows)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "out")
            yield setup.time(labels | {"model": path.stem}, [OPTPIPE, path, folder / "out.onnx"], folder)


def graph_line(kind: str, rows: list[Row]) -> list[str]:
    own = {row["count"]: row for row in right_rows(rows, ["optpipe"])}
    peer = min(right_rows(rows, PEERS), key=lambda row: row["seconds"], default=None)

    def ratio(row: Row | None, other: Row | None) -> str:
        return number(row["seconds"] / other["seconds"]) if row and other else ""

    return [
        f"`{kind}`",
        cost(own.get(BESIDE_PEERS)),
        f"{number(peer['seconds'])} s, {peer['tool']}" if peer else "None",
        ratio(own.get(BESIDE_PEERS), peer),
        cost(own.get(LARGE)),
        cost(own.get(LARGEST)),
        ratio(own.get(LARGEST), own.get(LARGE)),
    ]


def graph_tables(rows: list[Row]) -> Iterator[str]:
    small, large, largest = (f"{count:,}" for count in COUNTS)
    yield table(
        [
            "Kind",
            f"{small} nodes",
            f"Fastest peer that is `ok` in {PEER_TIMEOUT} s",
            "Time over its",
            large,
            largest,
            f"Time over {large}'s",
        ],
        (graph_line(kind, own) for kind, own in grouped(rows, "kind").items()),
    )


SECTIONS = [
    Section("reuse", "Reusing external data", measure_reuse, reuse_tables),
    Section("graphs", "Large graphs", measure_graphs, graph_tables),
]
