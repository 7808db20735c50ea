"""Time, memory and nodes beside cp and the peers, all from one run of the judge."""

from collections.abc import Iterator
from pathlib import Path

from judge import Row, over_best, right_rows
from peers import PEERS
from sections.setup import Section, Setup, judged, recorded
from sections.tables import cost, grouped, mean_and_worst, number, table

LARGE_MB = 100


def measure(setup: Setup, folder: Path) -> list[Row]:
    """The peers freeze weights by default."""
    return judged(
        setup.models(folder), "--tools=optpipe,cp,peers", f"--repeat={setup.repeat}", "--args=--freeze-weights"
    )


def cost_table(rows: list[Row]) -> str:
    own, peers = right_rows(rows, ["optpipe"]), right_rows(rows, PEERS)
    large = {row["model"] for row in right_rows(rows, ["input"]) if row["mb"] > LARGE_MB}
    copies = [row for row in right_rows(rows, ["cp"]) if row["model"] in large]
    ratios = {
        "Time, over the fastest peer's without its start-up": over_best(own, peers, "seconds"),
        "Time, over the fastest peer's whole process": over_best(own, peers, "process_seconds"),
        "Peak memory, over the leanest peer's": over_best(own, peers, "rss_mb"),
        f"Time over `cp`'s, on models over {LARGE_MB} MB": over_best(own, copies, "seconds"),
    }
    return table(
        ["Measure", "Mean", "Worst", "Models where optpipe's is lower"],
        (
            [measure, *mean_and_worst(each), f"{sum(ratio < 1 for ratio in each.values())} of {len(each)}"]
            for measure, each in ratios.items()
            if each
        ),
    )


def node_table(rows: list[Row], record: str) -> str:
    own = right_rows(rows, ["optpipe"])
    rivals = {
        "The best of these peers": right_rows(rows, PEERS),
        **grouped(right_rows(rows, PEERS), "tool"),
        "The best in `bench/recorded/`": right_rows(recorded(record), PEERS),
    }
    ratios = {name: over_best(own, theirs, "nodes") for name, theirs in rivals.items()}
    return table(
        ["Nodes, over those of", "Models where it is `ok`", "Mean", "Worst"],
        ([name, len(each), *mean_and_worst(each)] for name, each in ratios.items()),
    )


def model_line(model: str, rows: list[Row]) -> list[str]:
    tools = {row["tool"]: row for row in rows if row["verdict"] == "ok"}
    peers = right_rows(rows, PEERS)
    fastest = min(peers, key=lambda row: row["seconds"], default=None)
    return [
        f"`{model}`",
        number(tools["input"]["mb"]),
        f"{tools['input']['nodes']:,} to {tools['optpipe']['nodes']:,}",
        cost(tools["optpipe"]),
        number(over_best([tools["optpipe"]], right_rows(rows, ["cp"]), "seconds").get(model)),
        f"{number(fastest['seconds'])} s, {fastest['tool']}" if fastest else "",
        f"{min(row['rss_mb'] for row in peers):,.0f} MB" if peers else "",
    ]


def zoo_tables(rows: list[Row]) -> Iterator[str]:
    yield cost_table(rows)
    yield node_table(rows, "zoo")
    yield table(
        ["Model", "MB", "Nodes", "optpipe", "Over `cp`", "Fastest peer", "Leanest peer"],
        (model_line(model, own) for model, own in grouped(rows, "model").items() if right_rows(own, ["optpipe"])),
    )


def real_tables(rows: list[Row]) -> Iterator[str]:
    yield cost_table(rows)
    yield node_table(rows, "onnx")


SECTIONS = [
    Section("zoo", "The zoo", lambda setup: measure(setup, setup.zoo), zoo_tables),
    Section("real", "Real ONNX files", lambda setup: measure(setup, setup.real / "onnx"), real_tables),
]
