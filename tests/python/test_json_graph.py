"""The .json graph form. onnx_models.assert_kept takes each odd ONNX model through it too."""

import json
import re

import jsonschema
import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx import TensorProto, helper, numpy_helper

from command import ROOT, optpipe
from onnx_models import NO_PASSES, assert_kept, assert_refused, holding, ramp, written
from test_onnx_format import rich_model

SCHEMA = json.loads((ROOT / "configs/graph.schema.json").read_text())
ONNX, TFLITE = (ROOT / f"tests/json/{dialect}-v1.json" for dialect in ("onnx", "tflite"))


def test_version_1_of_the_onnx_dialect_is_read(tmp_path):
    optpipe(ONNX, tmp_path / "out.onnx", *NO_PASSES)
    model = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(model)
    assert (model.ir_version, model.metadata_props[0].value) == (8, "café")
    w, limit, ends, mask = map(numpy_helper.to_array, model.graph.initializer)
    assert w.tolist() == [[1, 2], [3, 4.5]]
    assert limit.view(np.uint32).tolist() == [0x80000000, 0x7F800000, 0x7FC00000, 0x7F800001]
    assert (ends.tolist(), mask.tolist()) == ([2**63 - 1, -(2**53) - 1], [1, 255])
    found = {a.name: helper.get_attribute_value(a) for node in model.graph.node for a in node.attribute}
    assert numpy_helper.to_array(found.pop("table")).tolist() == [0.5]
    assert repr(list(found.values())) == repr([[1, 0], 1, 2.0, 1.0, 3, [1.0, 0.5], b"soft", b"\0\xff", []])


def test_a_graph_is_optimized_around_an_op_of_ones_own(tmp_path):
    optpipe(ONNX, tmp_path / "out.json")
    graph = json.loads((tmp_path / "out.json").read_text())["graph"]
    assert [node["op"] for node in graph["nodes"]] == ["MatMul", "Elu", "Blend"]
    assert [1, 3, 2, 4.5] in [weight["values"] for weight in graph["weights"]]
    assert graph["nodes"][2]["attributes"]["gain"] == {"float": 1}


def test_version_1_of_the_tflite_dialect_is_read_optimized_and_runs(tmp_path):
    optpipe(TFLITE, tmp_path / "out.json")
    [operator] = json.loads((tmp_path / "out.json").read_text())["subgraphs"][0]["operators"]
    assert operator["builtin_options"] == {"fused_activation_function": "RELU"}
    optpipe(tmp_path / "out.json", tmp_path / "out.tflite", *NO_PASSES)
    runner = Interpreter(str(tmp_path / "out.tflite"))
    runner.allocate_tensors()
    runner.set_tensor(runner.get_input_details()[0]["index"], np.float32([[1, 10]]))
    runner.invoke()
    assert runner.get_tensor(runner.get_output_details()[0]["index"]).tolist() == [[21, 0]]


def test_what_is_written_fits_the_schema_and_survives_another_tool(tmp_path):
    pages = re.findall(r"```json\n(.*?)```", (ROOT / "docs/json-graph.md").read_text(), re.DOTALL)
    sources = [ONNX, TFLITE, *(written(page.encode(), tmp_path / f"{i}.json") for i, page in enumerate(pages))]
    for source in sources:
        jsonschema.validate(json.loads(source.read_text()), SCHEMA)
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    for source in [*sources, written(rich_model(), tmp_path / "rich.onnx")]:
        optpipe(source, first, *NO_PASSES)
        jsonschema.validate(json.loads(first.read_text()), SCHEMA)
        second.write_text(json.dumps(json.loads(first.read_text(), parse_int=float)))
        second.write_text(re.sub(r"\.0\b", "", second.read_text()))
        optpipe(second, second, *NO_PASSES)
        assert second.read_text() == first.read_text()


def test_every_bit_of_every_dtype_is_kept(tmp_path):
    rng = np.random.default_rng(0)
    weights = []
    for dtype in set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}:
        for count in (0, 256, 1000, 1001, 1002):
            weight = numpy_helper.from_array(
                np.zeros(count, helper.tensor_dtype_to_np_dtype(dtype)), f"{dtype} {count}"
            )
            size = len(weight.raw_data)
            weight.raw_data = bytes(range(256)) if size == 256 else rng.bytes(size)
            weights.append(weight)
    assert_kept(holding(*weights), tmp_path)


def test_external_data_is_read_in(tmp_path):
    onnx.save(holding(ramp("w")), tmp_path / "in.onnx", save_as_external_data=True, location="data")
    optpipe(tmp_path / "in.onnx", tmp_path / "out.json", *NO_PASSES)
    (tmp_path / "data").unlink()
    optpipe(tmp_path / "out.json", tmp_path / "out.onnx", *NO_PASSES)
    assert onnx.load(tmp_path / "out.onnx").graph.initializer[0].raw_data == ramp("w").raw_data


@pytest.mark.parametrize(("source", "suffix"), [(ONNX, "tflite"), (TFLITE, "onnx"), (TFLITE, "onnxtxt")])
def test_dialects_are_not_converted(source, suffix, tmp_path):
    assert_refused(source, tmp_path / f"out.{suffix}", saying=f"cannot be converted to .{suffix}", status=2)


@pytest.mark.parametrize(
    ("sample", "old", "new", "saying"),
    [
        (ONNX, '"format_version": 1', '"format_version": 2', "$.format_version: this release reads versions up to 1"),
        (ONNX, '"nodes"', '"node"', "$.graph.node: unknown key 'node'; did you mean 'nodes'?"),
        (ONNX, "MatMul", "Matmul", "is no standard op; did you mean 'MatMul'?"),
        (ONNX, '"alpha"', '"alpah"', "attributes.alpah: Elu has no attribute 'alpah'; did you mean 'alpha'?"),
        (ONNX, '["x", "wt"]', '["x", "wtt"]', "nodes[1].inputs[1]: 'wtt' is not defined; did you mean 'wt'?"),
        (ONNX, '"uint8"', '"unit8"', "weights[3].dtype: unknown dtype 'unit8'; did you mean"),
        (ONNX, "[3, 4.5]", "[3]", "weights[0].values[1]: the shape calls for 2 items here, not 1"),
        (ONNX, "4.5", "1e60", "values[1][1]: this number is out of the range of float"),
        (ONNX, "775807", "775808", "values[0]: expected a whole number from -9223372036854775808 to"),
        (ONNX, '"perm": [1, 0]', '"perm": [1, 0.5]', "perm[1]: expected a whole number"),
        (ONNX, "Af8=", "A*8=", "values.base64: this is not base64"),
        (ONNX, "soft", r"so\u0000ft", "line 30, column 22: a string cannot hold"),
        (ONNX, "4.5", "-Infinity", 'a graph spells it "nan", "inf" or "-inf"'),
        (TFLITE, '"RELU"', '"RELUU"', "operators[1].op: unknown op 'RELUU'; did you mean 'RELU"),
        (TFLITE, '"w", null', '"ww", null', "inputs[1]: no tensor is named 'ww'; did you mean 'w'?"),
        (TFLITE, '"NONE"', '"NON"', "did you mean 'NONE'?"),
    ],
)
def test_a_mistake_is_named_with_its_place(sample, old, new, saying, tmp_path):
    source = written(sample.read_text().replace(old, new).encode(), tmp_path / "in.json")
    assert_refused(source, tmp_path / "out.json", saying=saying)
