"""What optpipe folds and infers for the numerical ops must be what ONNX Runtime computes."""

import os
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as state

from numerical_cases import COMPUTED, Dice, shaped_only

CASES_PER_OP = int(os.environ.get("OPTPIPE_CASES_PER_OP", "30"))
REFUSALS = (state.Fail, state.InvalidArgument, state.InvalidGraph, state.NotImplemented, state.RuntimeException)

onnxruntime.set_default_logger_severity(4)


def run(case):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = case.model(lambda array: False).SerializeToString()
    return onnxruntime.InferenceSession(model, options).run(None, case.feed)


def optimized(model, expected, folder):
    for output, array in zip(model.graph.output, expected, strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    onnx.save(model, folder / "in.onnx")
    command = [os.environ.get("OPTPIPE", "build/optpipe"), folder / "in.onnx", folder / "out.onnx", "-q"]
    subprocess.run(command, check=True, timeout=60)
    return onnx.load(folder / "out.onnx").graph


def folds(case, expected, folder):
    graph = optimized(case.model(lambda array: True), expected, folder)
    known = {tensor.name: tensor for tensor in graph.initializer}
    known |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for name, want in zip(case.node.output, expected, strict=True):
        if name in known:
            got = numpy_helper.to_array(known[name])
            tolerance = {"f2": 1e-2, "f4": 2e-4, "f8": 1e-9}.get(want.dtype.str[1:], 0) * np.abs(want).max(initial=1)
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, strict=True, err_msg=repr(case))
    return any(name in known for name in case.node.output)


def infers(case, expected, folder):
    graph = optimized(case.model(lambda array: array.ndim <= 1), expected, folder)
    complete = True
    for output, want in zip(graph.output, expected, strict=True):
        kind = output.type.tensor_type
        dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in kind.shape.dim]
        if kind.HasField("shape"):
            assert all(dim in (None, size) for dim, size in zip(dims, want.shape, strict=True)), (dims, case)
        complete &= kind.HasField("shape") and None not in dims
    return complete


@pytest.mark.parametrize("make_case", COMPUTED)
def test_kernel_and_shape_rule(make_case, tmp_path):
    folded = []
    for seed in range(CASES_PER_OP):
        case = make_case(Dice(seed))
        try:
            expected = run(case)
        except REFUSALS:
            continue
        infers(case, expected, tmp_path)
        folded.append(folds(case, expected, tmp_path))
    # A kernel leaves the cases on which runtimes differ.
    assert sum(folded) > len(folded) / 2 > CASES_PER_OP / 6


@pytest.mark.parametrize("case", shaped_only(Dice(0)), ids=lambda case: case.node.op_type)
def test_shape_rule(case, tmp_path):
    assert infers(case, run(case), tmp_path)
