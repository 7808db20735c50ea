#!/usr/bin/env python3
"""Run optimizers on models side by side, and judge each result on the format's own runtime.

Exits 1 when an optpipe result is not `ok`, or a model had to be skipped. docs/testing.md explains the columns.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import oracle
from command import OPTPIPE, Mismatch
from feeds import runs_of
from oracle import Baseline, Model
from peers import PEERS, USUAL_PEERS
from timing import timed

Row = dict[str, Any]
COLUMNS = {"nodes": "8d", "mb": "10.2f", "seconds": "10.4f", "rss_mb": "9.0f", "latency": "9.2f"}


def command_line(tool: str, source: Model, target: Path, options: argparse.Namespace) -> list[str | Path]:
    if tool == "optpipe":
        return [OPTPIPE, source.path, target, *options.args]
    if tool == "cp":
        return ["cp", "--reflink=never", *source.files(), target.parent]
    return [sys.executable, Path(__file__).with_name("peers.py"), tool, source.path, target]


def measure(tool: str, source: Model, target: Path, options: argparse.Namespace) -> Row:
    has_data = f"EXTERNAL_DATA={len(source.files()[1:2])}"
    argv = command_line(tool, source, target, options)
    return timed(["env", has_data, *argv] if tool in PEERS else argv, target.parent, options.repeat, options.timeout)


def latency_ratio(original: Model, result: Model, feed: Any) -> float:
    """Inference time after / before, in turns, with the runtime's own optimizations on."""
    runners = [model.runner(optimized=True) for model in (original, result)]
    times: list[list[float]] = [[], []]
    deadline = time.perf_counter() + 2
    while len(times[0]) < 5 or time.perf_counter() < deadline:
        for run, taken in zip(runners, times):
            start = time.perf_counter()
            run(feed)
            taken.append(time.perf_counter() - start)
    return min(times[1]) / min(times[0])


def isolated(function: Callable[..., Any], *args: Any) -> Any:
    """Call in a forked child: a bad model can crash the runtime that loads it."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            sender.send(function(*args))
        except Exception as error:
            sender.send(Mismatch(str(error)))
        os._exit(0)
    sender.close()
    try:
        answer = receiver.recv()
    except EOFError:
        answer = Mismatch("the runtime crashed on it")
    os.waitpid(child, 0)
    if isinstance(answer, Mismatch):
        raise answer
    return answer


def failure(error: Exception) -> str:
    return "FAIL " + " ".join(str(error).split())[:140]


def round_trip(path: Path, scratch: Path) -> Iterator[Row]:
    try:
        oracle.check_round_trip(path, scratch)
        yield {"tool": "optpipe", "verdict": "ok"}
    except Exception as error:
        yield {"tool": "optpipe", "verdict": failure(error)}


def verify(tool: str, baseline: Baseline, target: Path, options: argparse.Namespace) -> Row:
    result = oracle.open_model(target)
    baseline.check(result, options.retargets, 0 if options.exact else None)
    if tool == "optpipe":
        oracle.check_nothing_lost(baseline.model, result, options.args, options.retargets)
        if options.twice:
            oracle.check_settled(result, options.args)
    figures = {"nodes": result.node_count(), "mb": oracle.megabytes(result)}
    if options.latency:
        figures["latency"] = latency_ratio(baseline.model, result, baseline.feeds[0])
    return figures


def run_apart(original: Model, path: Path) -> Baseline:
    def answers() -> tuple[bool, list[Any], list[Any]]:
        baseline = Baseline.of(original, runs_of(path))
        return baseline.is_valid, baseline.feeds, baseline.answers

    return Baseline(original, *isolated(answers))


def judge_model(path: Path, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    original = oracle.open_model(oracle.in_binary(path, scratch))
    size = oracle.megabytes(original)
    try:
        baseline = run_apart(original, path)
    except Mismatch as error:
        yield {"tool": "input", "verdict": f"SKIPPED, the original does not run: {error}"[:140]}
        return
    yield {"tool": "input", "verdict": "ok", "nodes": original.node_count(), "mb": size}

    target = scratch / "out" / original.path.name
    for tool in options.tools:
        if tool in PEERS and target.suffix != ".onnx":
            continue
        row: Row = {"tool": tool}
        try:
            row |= measure(tool, original, target, options)
            if tool != "cp":
                row |= isolated(verify, tool, baseline, target, options)
            row["verdict"] = "grew" if oracle.has_grown(size, row.get("mb", 0)) else "ok"
        except Mismatch as error:
            row["verdict"] = failure(error)
        yield row


def right_rows(rows: Iterable[Row], tools: Container[str]) -> list[Row]:
    return [row for row in rows if row["tool"] in tools and row["verdict"] == "ok"]


def over_best(own: Iterable[Row], rivals: Sequence[Row], key: str) -> dict[str, float]:
    """For each model that a rival has too, a figure over the lowest of theirs."""
    return {
        row["model"]: max(row[key], 1e-9) / max(min(figures), 1e-9)
        for row in own
        if (figures := [rival[key] for rival in rivals if rival["model"] == row["model"]])
    }


def summarize(rows: list[Row]) -> None:
    """Each tool against the best of the peers whose result is right, model by model."""
    for tool in dict.fromkeys(row["tool"] for row in rows if row["tool"] not in ("input", "cp")):
        good = right_rows(rows, [tool])
        print(f"{tool:14}{len(good)}/{sum(row['tool'] == tool for row in rows)} ok")
        for key in ("nodes", "seconds", "process_seconds", "rss_mb"):
            if ratios := over_best(good, right_rows(rows, PEERS), key).values():
                print(
                    f"  {key:16}/ best peer: geomean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}"
                )


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    path.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


def models_in(places: Iterable[Path]) -> list[Path]:
    paths = (path for place in places for path in (sorted(place.iterdir()) if place.is_dir() else [place]))
    return [path for path in paths if path.suffix in oracle.SUFFIXES]


def installed_peers() -> list[str]:
    return [name for name in USUAL_PEERS if importlib.util.find_spec({"ort": "onnxruntime"}.get(name, name))]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="model files, or folders of them")
    parser.add_argument("--tools", default="optpipe", help=f"any of optpipe,cp,peers,{','.join(PEERS)}")
    parser.add_argument("--args", type=shlex.split, default="", help="further arguments for optpipe")
    parser.add_argument("--retargets", action="store_true", help="allow another opset or operator domain")
    parser.add_argument("--exact", action="store_true", help="allow no rounding")
    parser.add_argument("--twice", action="store_true", help="a second run must change no byte")
    parser.add_argument("--round-trip", action="store_true", help="only check that an empty pipeline loses nothing")
    parser.add_argument("--latency", action="store_true", help="also time inference before and after")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--timeout", type=int, default=300, help="seconds for one optimizer run")
    parser.add_argument("--json", type=Path, help="write the rows to this file")
    options = parser.parse_args()
    options.tools = options.tools.replace("peers", ",".join(installed_peers())).split(",")
    return options


def main() -> int:
    options = parse_options()
    rows = []
    print(f"{'model':44}{'tool':14}{'nodes':>8}{'MB':>10}{'seconds':>10}{'RSS MB':>9}{'latency':>9}  verdict")
    for path in models_in(options.models):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for row in round_trip(path, folder) if options.round_trip else judge_model(path, options, folder):
                rows.append({"model": path.stem, **row})
                cells = (format(row[k], f) if k in row else " " * len(format(0, f)) for k, f in COLUMNS.items())
                print(f"{path.stem[:43]:44}{row['tool']:14}{''.join(cells)}  {row['verdict']}", flush=True)
    if options.json:
        write_rows(options.json, rows)
    summarize(rows)
    return 1 if not rows or any(r["tool"] in ("input", "optpipe") and r["verdict"] != "ok" for r in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
