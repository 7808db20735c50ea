#!/usr/bin/env python3
"""Hold optpipe against the operator tests that ship with the onnx package.

usage: conformance.py MODE [NAME_PART]

  keep    an empty pipeline must write back an equal ModelProto
  fold    every input becomes a constant; what is folded must equal the test's outputs
  shapes  output shapes are erased; what is inferred must equal the outputs' shapes

Each case is `right`, `left` (not folded, or not fully inferred) or `WRONG`.
Exits 1 on any WRONG, or when too few of the whole suite are right.
"""

import functools
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from command import Mismatch, optpipe
from oracle_onnx import normalized

ENOUGH = {"keep": 1.0, "fold": 0.80, "shapes": 0.92}
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


def as_array(value: Any) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def optimize(model: onnx.ModelProto, *arguments: str) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in.onnx"), Path(scratch, "out.onnx")
        onnx.save(model, source)
        optpipe(source, target, *arguments)
        return onnx.load(target)


def freeze(model: onnx.ModelProto, inputs: Sequence[Any], wanted: Callable[[np.ndarray], bool]) -> None:
    """Turn the inputs that `wanted` picks into Constant nodes."""
    graph = model.graph
    for value, data in list(zip(graph.input, map(as_array, inputs))):
        if wanted(data):
            tensor = numpy_helper.from_array(data)
            graph.node.insert(0, onnx.helper.make_node("Constant", [], [value.name], value=tensor))
            graph.input.remove(value)


def keep(model: onnx.ModelProto, case: Any) -> bool:
    result = optimize(model, "--passes", "")
    assert normalized(result) == normalized(model), "the model changed"
    return True


def fold(model: onnx.ModelProto, case: Any) -> bool:
    inputs, outputs = case.data_sets[0]
    freeze(model, inputs, lambda data: True)
    graph = optimize(model).graph
    known = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            known[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]]
    for value, want in zip(graph.output, map(as_array, outputs)):
        if value.name in known:
            assert not RANDOM & {node.op_type for node in model.graph.node}, "folded a random draw"
            got = as_array(known[value.name])
            assert got.shape == want.shape, f"shape {got.shape}, not {want.shape}"
            if want.dtype.kind in "OUS":
                assert got.tolist() == want.tolist(), "strings differ"
                continue
            assert got.dtype == want.dtype, f"dtype {got.dtype}, not {want.dtype}"
            if want.dtype.kind in "iub":
                assert np.array_equal(got, want), "integers differ"
            else:
                rtol = {"float16": 4e-3, "bfloat16": 2e-2}.get(want.dtype.name, case.rtol)
                atol = max(case.atol, 1e-6, rtol / 4 if want.itemsize == 2 else 0)
                close = np.allclose(got.astype(np.float64), want.astype(np.float64), rtol, atol, equal_nan=True)
                assert close, "values differ"
    return all(value.name in known for value in graph.output)


def shapes(model: onnx.ModelProto, case: Any) -> bool:
    inputs, outputs = case.data_sets[0]
    freeze(model, inputs, lambda data: data.ndim <= 1 and data.size <= 8)
    del model.graph.value_info[:]
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    complete = True
    for value, want in zip(optimize(model).graph.output, map(as_array, outputs)):
        kind = value.type.tensor_type
        dims = [d.dim_value if d.HasField("dim_value") else None for d in kind.shape.dim]
        if kind.HasField("shape"):
            agrees = len(dims) == want.ndim and all(d in (None, n) for d, n in zip(dims, want.shape))
            assert agrees, f"inferred {dims}, not {list(want.shape)}"
        complete &= kind.HasField("shape") and None not in dims
    return complete


@functools.cache
def all_cases() -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases()


def tally_of(mode: str, name_part: str = "") -> Counter[str]:
    """How many cases got each verdict. Prints what is wrong or left."""
    check = {"keep": keep, "fold": fold, "shapes": shapes}[mode]
    tally: Counter[str] = Counter()
    left: Counter[str] = Counter()
    for case in all_cases():
        values = [*case.model.graph.input, *case.model.graph.output]
        if name_part not in case.name or (mode != "keep" and not all(v.type.HasField("tensor_type") for v in values)):
            continue
        try:
            verdict = "right" if check(onnx.load_from_string(case.model.SerializeToString()), case) else "left"
        except (AssertionError, Mismatch) as error:
            verdict = "WRONG"
            print("WRONG", case.name, error)
        tally[verdict] += 1
        if verdict == "left":
            nodes = case.model.graph.node
            left[nodes[0].op_type if len(nodes) == 1 else "(several nodes)"] += 1
    print("left:", ", ".join(f"{op} {n}" for op, n in left.most_common(25)))
    return tally


def conforms(mode: str, name_part: str = "") -> bool:
    tally = tally_of(mode, name_part)
    share = tally["right"] / tally.total()
    print(f"{mode}: {share:.1%} of {tally.total()} right, {tally['left']} left, {tally['WRONG']} WRONG")
    return not tally["WRONG"] and (bool(name_part) or share >= ENOUGH[mode])


if __name__ == "__main__":
    sys.exit(not conforms(*sys.argv[1:]))
