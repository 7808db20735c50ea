"""Raising opsets, lowering and float16, on the operator tests that ship with onnx."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from command import ROOT, run_optpipe
from conformance import RANDOM, all_cases, as_array

NEWEST_THAT_LOADS = 28
DROPPED_BY_THE_RUNTIME = {
    "DequantizeLinear",
    "GlobalLpPool",
    "OptionalGetElement",
    "OptionalHasElement",
    "QuantizeLinear",
    "RoiAlign",
}
COMPOSITES = """
    Attention BatchNormalization Celu DepthToSpace Elu Gelu GroupNormalization HardSigmoid HardSwish
    InstanceNormalization LayerNormalization LeakyRelu LogSoftmax LpNormalization Mish PRelu RMSNormalization
    RotaryEmbedding Selu Softmax Softplus Softsign SpaceToDepth SwiGLU Swish ThresholdedRelu
"""
LOWERED = set(COMPOSITES.split())


def single_op_cases():
    for case in all_cases():
        graph = case.model.graph
        plain = all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output])
        if plain and len(graph.node) == 1 and not graph.node[0].domain and graph.node[0].op_type not in RANDOM:
            yield case, graph.node[0].op_type


def at_opset(case, opset):
    model = onnx.load_from_string(case.model.SerializeToString())
    model.opset_import[0].version = opset
    model.ir_version = min(model.ir_version, 13)
    return model


def outputs_of(model, case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    feeds = {value.name: as_array(data) for value, data in zip(model.graph.input, case.data_sets[0][0])}
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def optimized(model, folder, *arguments):
    """None for a refusal."""
    onnx.save(model, folder / "in.onnx")
    done = run_optpipe(folder / "in.onnx", folder / "out.onnx", "--verify-each", *arguments)
    assert done.returncode in (0, 3), done.stderr
    if done.returncode:
        return None
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return onnx.load(folder / "out.onnx")


def agree(got, wanted):
    def close(a, b):
        if a.shape != b.shape or a.dtype.kind != "f":
            return np.array_equal(a, b)
        tolerance = 4e-3 if a.itemsize == 2 else 1e-4
        # Some kernels mask a score with the lowest number, and others with -inf.
        a, b = (np.maximum(each, np.finfo(a.dtype).min) for each in (a, b))
        return np.allclose(a, b, tolerance, tolerance, equal_nan=True)

    return all(close(a, as_array(b)) for a, b in zip(got, wanted, strict=True))


def older_forms():
    """Each test once more at each earlier version of its op, wherever it is still valid and runs."""
    versions = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        versions.setdefault(schema.name, set()).add(max(schema.since_version, 7))
    for case, op in single_op_cases():
        for opset in sorted(versions[op] - {max(versions[op])}):
            model = at_opset(case, opset)
            try:
                onnx.checker.check_model(model, full_check=True)
                yield case, model, outputs_of(model, case)
            except Exception:
                continue


def test_raising_keeps_results(tmp_path):
    wrong, moved, refused = [], 0, set()
    for index, (case, model, wanted) in enumerate(older_forms()):
        old = model.opset_import[0].version
        opset = 23 if index % 2 and old < 23 else NEWEST_THAT_LOADS
        result = optimized(model, tmp_path, "--passes", "", "--opset", str(opset))
        if not result:
            refused.add(model.graph.node[0].op_type)
        elif result.opset_import[0].version != opset or not agree(outputs_of(result, case), wanted):
            wrong.append(f"{case.name} from {old} to {opset}")
        moved += bool(result)
    assert wrong == []
    assert moved > 1000
    assert refused <= {"Scan", *DROPPED_BY_THE_RUNTIME}


@pytest.mark.parametrize("fixed_shapes", [True, False])
def test_lowering_keeps_results(tmp_path, fixed_shapes):
    profile = tmp_path / "basic.json"
    profile.write_text(json.dumps({"extends": "onnx", "ops": dict.fromkeys(LOWERED, False)}))
    wrong, left = [], []
    for case, op in single_op_cases():
        if op not in LOWERED or "training" in case.name or "bf16" in case.name or "bfloat16" in case.name:
            continue
        model = at_opset(case, min(case.model.opset_import[0].version, NEWEST_THAT_LOADS))
        for value in [] if fixed_shapes else model.graph.input:
            dims = value.type.tensor_type.shape.dim
            for axis in {3: [0, 1], 4: [0, 2]}.get(len(dims), []):
                dims[axis].dim_param = f"{value.name}_{axis}"
        result = optimized(model, tmp_path, "--target", profile)
        if LOWERED & {node.op_type for node in result.graph.node}:
            left.append(case.name)
        elif not agree(outputs_of(result, case), case.data_sets[0][1]):
            wrong.append(case.name)
    assert (wrong, left) == ([], [])


def test_what_remains_is_one_notice(tmp_path):
    (tmp_path / "in.onnxtxt").write_text(
        """<ir_version: 8, opset_import: ["" : 17]> g (float[2] x, double[2] d) => (float[2] y, double[2] e) {
        s = Sin (x)  y = Sin (s)  e = Sqrt (d) }"""
    )
    done = run_optpipe(tmp_path / "in.onnxtxt", tmp_path / "out.onnx", "--target", "embedded")
    assert done.returncode == 0
    assert done.stderr == "the target 'embedded' lacks what remains of: Sin (2), Sqrt for double (1)\n"


def test_a_profile_extends_the_one_beside_it(tmp_path):
    (tmp_path / "base.json").write_text('{"extends": "embedded", "ops": {"Conv": false}}')
    (tmp_path / "mine.json").write_text('{"extends": "base.json", "ops": {}}')
    done = run_optpipe(ROOT / "examples/classifier.onnxtxt", tmp_path / "out.onnx", "--target", tmp_path / "mine.json")
    assert "the target 'mine.json' lacks what remains of: Conv (" in done.stderr

    (tmp_path / "base.json").write_text('{"extends": "mine.json", "ops": {}}')
    done = run_optpipe(ROOT / "examples/classifier.onnxtxt", tmp_path / "out.onnx", "--target", tmp_path / "mine.json")
    assert done.returncode == 2 and "does one extend itself?" in done.stderr
