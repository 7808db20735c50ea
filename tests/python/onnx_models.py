"""Small ONNX models, and checks on the command's answer to them, for the tests of the format."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from command import optpipe, run_optpipe
from oracle_onnx import normalized

NO_PASSES = ("--passes", "")
ONE_PASS = ("--passes", "eliminate-dead-code")


def value(name, shape=(2,), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def model_of(nodes, weights=(), inputs=("x",), outputs=("y",), ir_version=10, opset=21, **more):
    inputs, outputs = ([value(v) if isinstance(v, str) else v for v in values] for values in (inputs, outputs))
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights, **more)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("my", 1)]
    return helper.make_model(graph, ir_version=ir_version, opset_imports=imports)


def parsed(graph, ir_version=10):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : 21, "my" : 1]> {graph}')


def holding(*weights):
    """A model in which an unknown op reads the weights."""
    return model_of([helper.make_node("Op", ["x", *(w.name for w in weights)], ["y"], domain="my")], weights)


def ramp(name, count=1024, start=0):
    return numpy_helper.from_array(np.arange(start, start + count, dtype=np.float32), name)


def written(model, path):
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def converted(model, folder, *options):
    """The command's output, which a second run must leave as it is."""
    first, second = folder / "first.onnx", folder / "second.onnx"
    optpipe(written(model, folder / "in.onnx"), first, *options)
    optpipe(first, second, *options)
    assert first.read_bytes() == second.read_bytes()
    return onnx.load(first)


def assert_kept(model, folder):
    original = onnx.load_from_string(model if isinstance(model, bytes) else model.SerializeToString())
    assert normalized(converted(model, folder, *NO_PASSES)) == normalized(original)

    optpipe(folder / "in.onnx", folder / "kept.json", *NO_PASSES)
    optpipe(folder / "kept.json", folder / "kept.onnx", *NO_PASSES)
    assert normalized(onnx.load(folder / "kept.onnx")) == normalized(original)


def assert_refused(source, target, *options, saying, status=1):
    """One line that names the cause, and nothing changed in the output's folder."""
    before = listing(target.parent)
    done = run_optpipe(source, target, *NO_PASSES, *options)
    assert done.returncode == status, done.stderr
    [line] = done.stderr.splitlines()
    assert saying in line
    assert source.name in line or target.name in line
    assert listing(target.parent) == before


def listing(folder):
    return {path.name: (path.lstat().st_ino, path.lstat().st_mtime_ns) for path in folder.glob("*")}


def run(model, **feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return [out.tolist() for out in onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)]
