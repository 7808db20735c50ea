"""What each part that `partition` writes holds: all that its nodes need, and nothing of the others."""

import numpy as np
import onnx

from command import optpipe
from oracle import open_model
from test_analysis import partition_and_run, run, save
from tflite_models import Net

X = {"x": np.float32([-1, 2])}


def written(model, parts):
    return [onnx.load(model.with_name("parts") / part["file"]) for part in parts]


def test_shared_constants_go_to_each_part_that_reads_them(tmp_path):
    model = save(
        tmp_path,
        """g (float[2] x, bool c) => (float[2] y) <float[1] w = {2}, float[1] u = {3}> {
          k = Constant <value = float[1] {0.5}> ()
          a = Add (x, w)  a2 = Add (a, k)
          b = If (c) <then_branch = t () => (float[2] p) <float[1] own = {7}> { m = Mul (a2, k)  p = Mul (m, own) },
                      else_branch = e () => (float[2] q) { q = Mul (x, w) }>
          y = Add (b, u)
        }""",
    )
    for condition in (False, True):
        parts = partition_and_run(model, ["Add"], X | {"c": np.array(condition)})
    graphs = [part.graph for part in written(model, parts)]
    assert [[weight.name for weight in graph.initializer] for graph in graphs] == [["w"], ["w"], ["u"]]
    assert [sum(node.op_type == "Constant" for node in graph.node) for graph in graphs] == [1, 1, 0]


def test_an_input_with_a_default_stays_one(tmp_path):
    model = save(
        tmp_path, "g (float[2] x, float[1] w = {2}) => (float[2] y) { a = Add (x, w)  b = Neg (a)  y = Add (b, w) }"
    )
    graphs = [part.graph for part in written(model, partition_and_run(model, ["Add"], X))]
    assert [[port.name for port in graph.input] for graph in graphs] == [["x", "w"], ["a"], ["b", "w"]]


def test_each_part_can_call_a_function(tmp_path):
    path = tmp_path / "model.onnx"
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[2] x) => (float[2] y) { a = local.Twice (x)  b = Relu (a)  y = local.Twice (b) }
        <domain: "local", opset_import: ["" : 17]>
        Twice (v) => (r) { two = Constant <value = float {2}> ()  r = Mul (v, two) }"""
    onnx.save(onnx.parser.parse_model(text), path)
    target = tmp_path / "target.json"
    target.write_text('{"format_version": 1, "name": "chip", "ops": {"Mul": true}}')
    optpipe("partition", path, tmp_path, "--target", target)
    values = dict(X)
    for index in range(3):
        values |= run(tmp_path / f"part-{index}.onnx", values)
    assert values["y"].tolist() == [0, 8]


def test_an_annotation_follows_its_value_with_the_weights_that_it_names(tmp_path):
    model = save(
        tmp_path,
        """g (float[2] x) => (float[2] y) <float scale = {2}, float zero = {3}> {
          a = Relu (x)  b = Relu (a)  c = Neg (b)  y = Add (c, zero)
        }""",
    )
    proto = onnx.load(model)
    annotation = proto.graph.quantization_annotation.add(tensor_name="a")
    for key, name in {"SCALE_TENSOR": "scale", "ZERO_POINT_TENSOR": "zero"}.items():
        annotation.quant_parameter_tensor_names.add(key=key, value=name)
    onnx.save(proto, model)
    first, second = (part.graph for part in written(model, partition_and_run(model, ["Relu"], X)))
    assert list(first.quantization_annotation) == [annotation]
    assert [weight.name for weight in first.initializer] == ["scale", "zero"]
    assert not second.quantization_annotation
    assert [weight.name for weight in second.initializer] == ["zero"]


def test_each_part_of_a_tflite_model_has_its_weights_and_the_metadata(tmp_path):
    net = Net()
    y = net.op("MUL", net.op("TANH", net.op("MUL", net.input(2), [2.0, 3.0])), [4.0, 5.0])
    net.metadata("note", b"kept")
    model, target = net.save(tmp_path / "model.tflite", y), tmp_path / "target.json"
    target.write_text('{"format_version": 1, "name": "chip", "ops": {"tfl.MUL": true}}')
    optpipe("partition", model, tmp_path, "--target", target)
    original, values = open_model(model), [X["x"]]
    for index in range(3):
        part = open_model(tmp_path / f"part-{index}.tflite")
        assert part.keepsakes() == original.keepsakes()
        values = part.runner()(values)
    np.testing.assert_array_equal(values, original.runner()([X["x"]]))
