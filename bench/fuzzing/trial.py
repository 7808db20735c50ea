"""Optimizes a generated model, and holds the result against the original on ONNX Runtime."""

import json
import shutil
from collections import Counter
from collections.abc import MutableSequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

import oracle
from command import Mismatch, optpipe, rules_fired
from oracle_onnx import Onnx

from .generate import Case
from .operators import HALF


class Invalid(Exception):
    """The checker or the runtime refuses the original."""


def add_noise(nodes: MutableSequence[onnx.NodeProto], case: Case) -> None:
    """Moves each rounded value by a few units in its last place."""
    originals = list(nodes)
    del nodes[:]
    for node in originals:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                add_noise(attribute.g.node, case)
        after = []
        for i, name in enumerate(node.output):
            if name in case.values and case.values[name].is_rounded:
                step = 2 * float(np.finfo(case.values[name].dtype).eps)
                node.output[i] = clean = f"{name}_clean"
                after.append(
                    helper.make_node("RandomUniformLike", [clean], [f"{name}_by"], low=1 - step, high=1 + step)
                )
                after.append(helper.make_node("Mul", [clean, f"{name}_by"], [name]))
        nodes.extend([node, *after])


class Trial:
    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder = case, folder
        self.counts: Counter[str] = Counter()
        original = self.save(case.model, "original")
        if complaint := original.complaint():
            raise Invalid(complaint)
        self.baseline = oracle.Baseline(original, True, [], [])
        refusal = ""
        try:
            run = original.runner()
        except Exception as error:
            raise Invalid(str(error)) from None
        for feed in case.feeds():
            try:
                self.baseline.answers.append(run(feed))
                self.baseline.feeds.append(feed)
            except Exception as error:
                refusal = refusal or str(error)
        if not self.baseline.feeds:
            raise Invalid(refusal)

    def save(self, model: onnx.ModelProto, name: str) -> Onnx:
        path = self.folder / f"{name}.onnx"
        path.write_bytes(model.SerializeToString())
        return Onnx(path)

    def drop_ill_conditioned_runs(self) -> bool:
        """Forgets the feeds on which rounding alone moves the original by a good part of the tolerance."""
        noisy = onnx.ModelProto()
        noisy.CopyFrom(self.case.model)
        for body in (noisy.graph, *noisy.functions):
            add_noise(body.node, self.case)
        run, baseline = self.save(noisy, "noisy").runner(), self.baseline

        def is_steady(feed: dict, answers: list) -> bool:
            try:
                for _ in range(8):
                    for wanted, got in zip(answers, run(feed)):
                        oracle.compare(wanted, got, oracle.usual_tolerance(wanted.dtype) / 2)
            except Mismatch:
                return False
            return True

        kept = [pair for pair in zip(baseline.feeds, baseline.answers) if is_steady(*pair)]
        dropped = len(baseline.feeds) - len(kept)
        baseline.feeds, baseline.answers = [feed for feed, _ in kept], [answers for _, answers in kept]
        self.counts["ill-conditioned runs"] += dropped
        return dropped > 0

    def check_answers(self, result: Onnx, is_exact: bool) -> None:
        # The runtime computes float16 in float, and where it rounds in between depends on the neighbours.
        is_exact = is_exact and not any(v.dtype == HALF and v.is_rounded for v in self.case.values.values())
        try:
            self.baseline.check(result, tolerance=0 if is_exact else None)
        except Mismatch:
            if is_exact or not self.drop_ill_conditioned_runs():
                raise
            self.baseline.check(result)

    def run(self, pipeline: str) -> Counter[str]:
        """Raises Mismatch, or says which rules fired."""
        original, target, report = self.baseline.model, self.folder / "result.onnx", self.folder / "report.json"
        arguments = ["--pipeline", pipeline, "--quiet"]
        optpipe(original.path, target, *arguments, "--verify-each", "--report", report)
        result = Onnx(target)
        try:
            self.check_answers(result, pipeline == "exact")
        except Mismatch:
            raise
        except Exception as error:
            raise Mismatch(f"the runtime refuses it: {error}") from None
        oracle.check_nothing_lost(original, result)
        shutil.rmtree(self.folder / "again", ignore_errors=True)
        oracle.check_settled(result, arguments)
        return rules_fired(json.loads(report.read_text()))
