"""What a newer opset and a runtime's own ops gain, in inference time and in nodes."""

from collections.abc import Iterator

from judge import Row, over_best, right_rows
from peers import PEERS
from sections.setup import Section, Setup, judged, recorded
from sections.tables import grouped, mean_and_worst, table

UNDER_MB = 1000
OPSET, TARGET = "--opset 23", "--target onnxruntime"
TRANSFORMERS = ("bert", "gpt2", "llama", "qwen2", "t5", "vit", "whisper")


def measure_latency(setup: Setup) -> Iterator[Row]:
    models = setup.models(setup.zoo, UNDER_MB)
    for options in ("", OPSET, TARGET):
        yield from judged(models, "--latency", "--retargets", f"--args={options}", options=options)


def latency_tables(rows: list[Row]) -> Iterator[str]:
    yield table(
        ["Options", "Models", "Inference time after over before", "Worst"],
        (
            [f"`{options}`" if options else "None", len(own), *mean_and_worst({r["model"]: r["latency"] for r in own})]
            for options, own in grouped(right_rows(rows, ["optpipe"]), "options").items()
        ),
    )


def measure_fusions(setup: Setup) -> Iterator[Row]:
    models = [path for path in setup.models(setup.zoo, UNDER_MB) if path.name.startswith(TRANSFORMERS)]
    for options, tools in {OPSET: "optpipe,onnxsim_at_23", TARGET: "optpipe"}.items():
        yield from judged(models, f"--tools={tools}", "--retargets", f"--args={options}", options=options)


def fusion_tables(rows: list[Row]) -> Iterator[str]:
    def lines() -> Iterator[list[object]]:
        for options, run in grouped(rows, "options").items():
            rivals = {
                "The best in `bench/recorded/`": right_rows(recorded("zoo"), PEERS),
                "onnxsim, at opset 23": right_rows(run, PEERS),
            }
            for name, theirs in rivals.items():
                if ratios := over_best(right_rows(run, ["optpipe"]), theirs, "nodes"):
                    yield [f"`{options}`", name, len(ratios), *mean_and_worst(ratios)]

    yield table(["Options", "Nodes, over those of", "Transformers where it is `ok`", "Mean", "Worst"], lines())


SECTIONS = [
    Section("latency", "Latency", measure_latency, latency_tables),
    Section("fusions", "Transformers, fused", measure_fusions, fusion_tables),
]
