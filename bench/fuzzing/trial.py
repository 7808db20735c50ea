"""Optimizes a generated model, and holds the result against the original on ONNX Runtime."""

import copy
import json
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, MutableSequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import oracle
from command import Mismatch, optpipe, rules_fired
from oracle_onnx import Onnx

from .builder import Value
from .generate import Case, Feed
from .operators import HALF

REFUSALS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)
EXACT, DEFAULT, AGGRESSIVE = (f"--pipeline {name}" for name in ("exact", "default", "aggressive"))
REFUSES_EMPTY = re.compile(b"Attention|RotaryEmbedding|GroupNormalization")  # in the runtime
Run = tuple[Feed, list[np.ndarray]]  # with the original's answers


class Invalid(Exception):
    """The checker or the runtime refuses the original."""


def accepted_runs(run: Callable[[Feed], list], feeds: list[Feed]) -> list[Run]:
    runs = []
    for feed in feeds:
        with suppress(*REFUSALS):
            runs.append((feed, run(feed)))
    # The runtime at times gives nothing for an empty result.
    return [(feed, answers) for feed, answers in runs if all(answer is not None for answer in answers)]


def are_close(answers: list[np.ndarray], others: list[np.ndarray]) -> bool:
    with suppress(Mismatch):
        for answer, other in zip(answers, others):
            oracle.compare(answer, other, oracle.usual_tolerance(answer.dtype) / 2)
        return True
    return False


def joins_unequal_parts(model: onnx.ModelProto, feed: Feed) -> bool:
    """The runtime lets a Concat of empty parts pass whatever their shapes are. The standard does not."""
    if all(array.size for array in feed.values()):
        return False
    try:
        ReferenceEvaluator(model).run(None, feed)
    except Exception as error:
        return "except for the concatenation axis must match" in f"{error} {error.__cause__}"
    return False


def truncates_floats(nodes: Iterable[onnx.NodeProto], values: dict[str, Value]) -> bool:
    """The standard does not say what integer a float out of range, or NaN, is cast to."""

    def kind(name: str) -> str:
        return values[name].dtype.kind if name in values else "?"

    return any(
        (node.op_type.startswith("Cast") and kind(node.input[0]) == "f" and kind(node.output[0]) in "iu")
        or any(truncates_floats(attribute.g.node, values) for attribute in node.attribute)
        for node in nodes
    )


def nudged(rng: np.random.Generator, array: np.ndarray) -> np.ndarray:
    """Floats move toward zero by a few units in their last place."""
    if array.dtype.kind != "f":
        return array
    return np.asarray(array * (1 - rng.integers(0, 5, array.shape) * np.finfo(array.dtype).eps), array.dtype)


def nudge_rounded_values(rng: np.random.Generator, nodes: MutableSequence[onnx.NodeProto], case: Case) -> None:
    originals = list(nodes)
    del nodes[:]
    for node in originals:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                nudge_rounded_values(rng, attribute.g.node, case)
        after = []
        for i, name in enumerate(node.output):
            if name in case.values and case.values[name].is_rounded:
                factor = onnx.numpy_helper.from_array(nudged(rng, np.ones((), case.values[name].dtype)))
                node.output[i] = f"{name}_clean"
                after.append(helper.make_node("Constant", [], [f"{name}_factor"], value=factor))
                after.append(helper.make_node("Mul", [f"{name}_clean", f"{name}_factor"], [name]))
        nodes.extend([node, *after])


class Trial:
    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder = case, folder
        self.counts: Counter[str] = Counter()
        self.original = self.save(case.model, "original")
        if complaint := self.original.complaint():
            raise Invalid(complaint)
        try:
            run = self.original.runner()
        except Exception as error:
            raise Invalid(str(error)) from None
        feeds = case.feeds()
        self.runs = accepted_runs(run, feeds)
        if not self.runs:
            raise Invalid("no feed is accepted")
        # What MaxPool makes of NaN is not specified, and differs between the runtime's kernels.
        takes_nan = b"MaxPool" not in self.original.path.read_bytes()
        self.extreme_runs = accepted_runs(run, [case.with_extremes(feeds[0])] * takes_nan)
        self.rounded_dtypes = {value.dtype for value in case.values.values() if value.is_rounded}
        self.exact_result = b""

    def save(self, model: onnx.ModelProto, name: str) -> Onnx:
        path = self.folder / f"{name}.onnx"
        path.write_bytes(model.SerializeToString())
        return Onnx(path)

    def steady_runs(self) -> list[Run]:
        """Leaves out those on which rounding alone moves the original by half the tolerance."""
        rng, runs = np.random.default_rng(0), self.runs
        for _ in range(8):
            noisy = copy.deepcopy(self.case.model)
            for nodes in (noisy.graph.node, *(function.node for function in noisy.functions)):
                nudge_rounded_values(rng, nodes, self.case)
            run = self.save(noisy, "noisy").runner()
            runs = [
                (feed, answers)
                for feed, answers in runs
                if are_close(answers, run({name: nudged(rng, array) for name, array in feed.items()}))
            ]
        return runs

    def drop_undefined_runs(self) -> None:
        model, count = self.case.model, len(self.runs + self.extreme_runs)
        self.runs = [run for run in self.runs if not joins_unequal_parts(model, run[0])]
        nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
        if truncates_floats(nodes, self.case.values):
            self.extreme_runs = []
        self.counts["runs that the standard leaves undefined"] += count - len(self.runs + self.extreme_runs)

    def compare(self, result: Onnx, runs: list[Run], tolerance: float | None, retargets: bool) -> None:
        if REFUSES_EMPTY.search(result.path.read_bytes()):
            runs = [(feed, answers) for feed, answers in runs if all(array.size for array in feed.values())]
        baseline = oracle.Baseline(self.original, True, [feed for feed, _ in runs], [answers for _, answers in runs])
        try:
            baseline.check(result, retargets, tolerance)
        except REFUSALS as error:
            raise Mismatch(f"the runtime refuses it: {error}") from None

    def check_answers(self, result: Onnx, is_exact: bool, retargets: bool) -> None:
        # The runtime computes float16 in float, and where it rounds in between depends on the neighbours.
        if not self.rounded_dtypes or (is_exact and HALF not in self.rounded_dtypes):
            # Its Tanh of doubles rounds by the buffer's alignment, and a Scan hands out odd ones.
            is_unaligned = np.dtype(np.float64) in self.rounded_dtypes and b"Scan" in self.original.path.read_bytes()
            self.compare(result, self.runs + self.extreme_runs, 1e-14 if is_unaligned else 0, retargets)
            self.exact_result = result.path.read_bytes()
            return
        try:
            self.compare(result, self.runs, None, retargets)
        except Mismatch:
            steady = self.steady_runs()
            self.compare(result, steady, None, retargets)
            self.counts["ill-conditioned runs"] += len(self.runs) - len(steady)

    def run(self, options: str) -> Counter[str]:
        """Raises Mismatch, or says which rules fired."""
        target, report = self.folder / "result.onnx", self.folder / "report.json"
        retargets = not options.startswith("--pipeline")
        try:
            optpipe(self.original.path, target, *options.split(), "--quiet", "--verify-each", "--report", report)
        except Mismatch as error:
            if "--opset" in options and "cannot move" in str(error):
                return Counter()
            raise
        result = Onnx(target)
        if target.read_bytes() != self.exact_result:
            try:
                self.check_answers(result, options == EXACT, retargets)
            except Mismatch:
                self.drop_undefined_runs()
                self.check_answers(result, options == EXACT, retargets)
            oracle.check_nothing_lost(self.original, result, retargets=retargets)
        # `aggressive` takes apart what its first steps put together, and so gives new names each time.
        if options not in (EXACT, AGGRESSIVE):
            shutil.rmtree(self.folder / "again", ignore_errors=True)
            oracle.check_settled(result, [*options.split(), "--quiet"])
        return rules_fired(json.loads(report.read_text()))
