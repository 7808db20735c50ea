"""What survives reading and writing ONNX, with and without passes, and what is refused."""

import random

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from command import optpipe, run_optpipe
from onnx_models import (
    NO_PASSES,
    ONE_PASS,
    assert_kept,
    assert_refused,
    converted,
    holding,
    model_of,
    parsed,
    ramp,
    run,
    value,
    written,
)

# Fields 1000 to 1003: a varint, a string, a group with a field in it, and a float.
UNKNOWN_FIELDS = b"\xc0\x3e\x07" + b"\xca\x3e\x02hi" + b"\xd3\x3e\x08\x01\xd4\x3e" + b"\xdd\x3e1234"
DTYPES = [dtype for dtype in TensorProto.DataType.values() if dtype not in (TensorProto.UNDEFINED, TensorProto.STRING)]


def field(number, payload):
    assert number < 16 and len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


def rich_model():
    """Something of every kind of message."""
    model = parsed("""
        g (float[N,?,-1] x, bool c, seq(map(int64, float[2])) s, optional(float[]) o, float[2] d = {1, 2})
            => (float[N,2] y, float[2] d) <float[2] w = {3, 4}, int64[2] k = {5, -6}, float[7] u> {
          y = my.F:fast <scale = 2.0> (v, "", w)
          v, "" = my.Op <i = 0, is = [1, -1], fs = [0.5], ss = ["", "b"], t = int8[2] {1, -2}, tp = seq(float[N])> (u)
          u = If (c) <then_branch = a () => (float[2] p) <float[2] q = {0, 1}> { p = Add (q, w) },
                      else_branch = b () => (float[2] p) { p = my.Op (x, k) }>
        }
        <domain: "my", opset_import: ["" : 21], overload: "fast">
        F <scale, shift: float = 1.5> (a, b, c) => (r) { r = LeakyRelu <alpha: float = @scale> (a) }""")
    sparse = helper.make_sparse_tensor(ramp("sparse", 2), numpy_helper.from_array(np.int64([1, 5])), [2, 4])
    model.graph.sparse_initializer.append(sparse)
    model.graph.value_info.extend([value("stale"), helper.make_empty_tensor_value_info("v")])
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    types = [helper.make_tensor_type_proto(TensorProto.INT8, [1])]
    lists = {"one": sparse, "sparses": [sparse], "tensors": [ramp("t", 1), ramp("", 0)], "types": types}
    model.graph.node[1].attribute.extend(helper.make_attribute(*item) for item in lists.items())
    return model


def messages_in(message):
    yield message
    for descriptor, content in message.ListFields():
        if descriptor.message_type:
            for child in [content] if hasattr(content, "ListFields") else content:
                yield from messages_in(child)


def test_every_kind_of_message_is_kept(tmp_path):
    assert_kept(rich_model(), tmp_path)


def test_unknown_fields_are_kept_in_every_message(tmp_path):
    model = rich_model()
    for message in list(messages_in(model)):
        message.MergeFromString(UNKNOWN_FIELDS)
    assert_kept(model, tmp_path)

    result = converted(model, tmp_path, *ONE_PASS)
    assert result.graph.input == model.graph.input
    assert result.graph.node[-1] == model.graph.node[0]


@pytest.mark.parametrize("dtype", DTYPES, ids=TensorProto.DataType.Name)
def test_typed_fields_are_kept_and_decode_to_the_same_numbers(dtype, tmp_path):
    numbers = np.resize(np.int8([1, 0, -1, 1, 1]), 8193).astype(helper.tensor_dtype_to_np_dtype(dtype))
    model = holding(helper.make_tensor("w", dtype, numbers.shape, numbers))
    assert not model.graph.initializer[0].HasField("raw_data")
    assert_kept(model, tmp_path)

    optpipe(tmp_path / "in.onnx", tmp_path / "raw.onnx", *NO_PASSES, "--external-data", "always")
    expected = numpy_helper.from_array(numpy_helper.to_array(model.graph.initializer[0]))
    assert (tmp_path / "raw.onnx.data").read_bytes() == expected.raw_data


def test_tensors_that_cannot_be_read_are_kept(tmp_path):
    future = TensorProto(name="future", data_type=99, dims=[3], raw_data=b"abcde", doc_string="new")
    part = TensorProto(name="part", data_type=TensorProto.FLOAT, dims=[9], float_data=[1], segment={"end": 1})
    assert_kept(holding(future, part, helper.make_tensor("text", TensorProto.STRING, [2], [b"a\0b", b""])), tmp_path)


def test_odd_attributes_are_kept(tmp_path):
    node = helper.make_node("Op", ["x"], ["y"], domain="my")
    node.attribute.extend(
        [
            AttributeProto(name="untyped", ints=[1, 2]),
            AttributeProto(name="zero", type=AttributeProto.INT),
            AttributeProto(name="empty", type=AttributeProto.STRING),
            AttributeProto(name="no_graph", type=AttributeProto.GRAPH),
            AttributeProto(name="two", type=AttributeProto.FLOAT, f=1, i=2),
            AttributeProto(name="bare"),
        ]
    )
    assert_kept(model_of([node]), tmp_path)


def test_packed_and_unpacked_fields_may_be_mixed(tmp_path):
    ints = field(1, b"a") + field(8, b"\x01\x02") + b"\x40\x03" + b"\xa0\x01\x07"
    node = field(2, b"y") + field(4, b"Op") + field(5, ints)
    weight = field(1, b"\x03") + b"\x10\x01" + b"\x25AAAA" + field(8, b"w") + field(4, b"BBBBCCCC")
    assert_kept(b"\x08\x08" + field(7, field(1, node) + field(5, weight)), tmp_path)


@pytest.mark.parametrize("options", [NO_PASSES, ONE_PASS])
def test_names_may_hold_any_bytes(options, tmp_path):
    nodes = [helper.make_node("Neg", ["a\0b"], ["y\0"], "n\0"), helper.make_node("Neg", ["a\0c"], ["y"], "n")]
    model = model_of(nodes, inputs=["a\0b", "a\0c", value("a", ["d\0d"])], outputs=["y\0", "y"])
    assert converted(model, tmp_path, *options).graph == model.graph


@pytest.mark.parametrize("imports", [[("ai.onnx", 21)], [("", 11), ("", 21)], []])
def test_odd_imports_are_kept(imports, tmp_path):
    model = model_of([helper.make_node("Relu", ["x"], ["y"], domain="ai.onnx")])
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*item) for item in imports)
    assert_kept(model, tmp_path)


def test_a_newer_opset_gets_one_notice(tmp_path):
    source = written(model_of([helper.make_node("Relu", ["x"], ["y"])], opset=999), tmp_path / "in.onnx")
    done = run_optpipe(source, tmp_path / "out.onnx", *NO_PASSES)
    assert done.returncode == 0
    assert done.stderr.count("--assume-opset") == 1


def test_passes_get_sorted_nodes_and_unique_names(tmp_path):
    model = parsed("""g (float[2] x, bool c) => (float[2] y, float[2] y, float[2] x) {
        [n] y = If (c) <then_branch = a () => (float[2] t) { [n] t = Add (t_1, x) },
                        else_branch = b () => (float[2] t) { [n] t = Sub (t_1, x) }>
        [n_1] t_1 = Neg (x)
    }""")
    result = converted(model, tmp_path, *ONE_PASS)
    nodes = [message for message in messages_in(result) if isinstance(message, onnx.NodeProto)]
    assert [(node.name, *node.output) for node in nodes] == [("n_1", "t_1"), ("n", "y"), ("n_2", "t"), ("n_3", "t_2")]
    assert [output.name for output in result.graph.output] == ["y", "y", "x"]


def test_an_output_from_an_outer_region_is_copied(tmp_path):
    model = parsed("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
        y = If (c) <then_branch = a () => (float[2] x) {}, else_branch = b () => (float[2] w) {}>
    }""")
    result = converted(model, tmp_path, *ONE_PASS)
    onnx.checker.check_model(result, full_check=True)
    assert [run(result, x=np.float32([3, 4]), c=np.array(c)) for c in (True, False)] == [[[3, 4]], [[1, 2]]]


def test_the_regions_of_a_vendor_op_keep_their_interface(tmp_path):
    model = parsed("""g (float[2] x) => (float[2] y) {
        logits = Neg (x)
        y = my.Search (x) <encoder = a (float[2] x) => (float[2] logits) { logits = Neg (x) },
                           decoder = b (float[2] x) => (float[2] out) { out = Add (x, logits) }>
    }""")
    outer, search = converted(model, tmp_path, *ONE_PASS).graph.node
    assert [(a.g.input[0].name, a.g.output[0].name) for a in search.attribute] == [("x", "logits"), ("x", "out")]
    assert search.attribute[1].g.node[0].input[1] == outer.output[0] != "logits"


def test_ir_3_lists_all_weights_as_inputs_of_the_main_graph(tmp_path):
    graph = """g (float[2] w = {1, 2}, bool c) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] t) <float[2] k = {3, 4}> { t = Add (k, w) },
                    else_branch = b () => (float[2] e) { e = Neg (w) }>
    }"""
    assert_kept(parsed(graph, ir_version=3), tmp_path)
    result = converted(parsed(graph, ir_version=3), tmp_path, *ONE_PASS)
    onnx.checker.check_model(result, full_check=True)
    assert [v.name for v in result.graph.input] == ["c", "w", "k"]
    assert run(result, c=np.array(True)) == [[4, 6]]


def test_annotations_keep_their_weights_or_go_with_their_values(tmp_path):
    model = parsed("""g (float[2] x) => (float[2] y) <float scale = {0.5}, float other = {2}> {
        y = Neg (x)
        dead = Neg (x)
    }""")
    for subject, weight in ("y", "scale"), ("dead", "other"):
        note = model.graph.quantization_annotation.add(tensor_name=subject)
        note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=weight)
    assert_kept(model, tmp_path)

    result = converted(model, tmp_path, *ONE_PASS)
    assert result.graph.quantization_annotation == model.graph.quantization_annotation[:1]
    assert [weight.name for weight in result.graph.initializer] == ["scale"]
    assert "annotations" in run_optpipe(tmp_path / "in.onnx", tmp_path / "out.onnx", *ONE_PASS).stderr


def test_sharding_specs_follow_a_renamed_value(tmp_path):
    model = parsed("""g (float[2] x, bool c) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] t) { t = Abs (x) },
                    else_branch = b () => (float[2] t) { t = Neg (x) }>
    }""")
    model.graph.node[0].attribute[1].g.node[0].device_configurations.add().sharding_spec.add(
        tensor_name="t", device=[1]
    )
    node = converted(model, tmp_path, *ONE_PASS).graph.node[0].attribute[1].g.node[0]
    [spec] = node.device_configurations[0].sharding_spec
    assert (spec.tensor_name, spec.device) == (node.output[0], [1]) != ("t", [1])


def test_training_info_is_not_dropped_in_silence(tmp_path):
    model = holding(ramp("w"))
    model.training_info.add().update_binding.add(key="w", value="new_w")
    assert_kept(model, tmp_path)
    assert "training_info" in run_optpipe(tmp_path / "in.onnx", tmp_path / "out.onnx", *ONE_PASS).stderr
    assert not onnx.load(tmp_path / "out.onnx").training_info


def short_tensor(**fields):
    return holding(TensorProto(name="w", data_type=TensorProto.INT32, **{"dims": [3], **fields}))


def nested(depth):
    """Graphs in attributes, as bytes: protobuf's own classes refuse to go this deep."""
    graph = b""
    for _ in range(depth):
        for number, head in (6, b""), (5, b""), (1, field(4, b"Op")):
            graph = bytes([number << 3 | 2, len(head + graph) & 127 | 128, len(head + graph) >> 7]) + head + graph
    return b"\x08\x08\x3a" + bytes([len(graph) & 127 | 128, len(graph) >> 7]) + graph


BAD_FILES = {
    "is empty": b"",
    "is not an ONNX model": b"<!DOCTYPE html><html>Not found</html>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "cut off": holding(ramp("w")).SerializeToString()[:2000],
    "has no graph": b"\x08\x08",
    "is damaged": b"\x08\x08" + field(7, b"\x0a\x7f"),
    "wrong type": b"\x08\x08" + field(7, b"\x08\x01"),
    "cycle": parsed("g (float x) => (float y) { a = Add (x, y)  y = Neg (a) }"),
    "reads 'z', which is not defined": parsed("g (float x) => (float y) { y = Add (x, z) }"),
    "the output 'y' is not defined": parsed("g (float x) => (float y) { z = Neg (x) }"),
    "'y' is defined twice": parsed("g (float x) => (float y) { y = Neg (x)  y = Abs (x) }"),
    "'w' is defined twice": holding(ramp("w"), ramp("w")),
    "holds 8 bytes, but its shape needs 12": short_tensor(raw_data=bytes(8)),
    "holds 2 items, but its shape needs 3": short_tensor(int32_data=[1, 300]),
    "negative dim": short_tensor(dims=[-1]),
    "overflows": short_tensor(dims=[1 << 40, 1 << 40]),
    "nest more than": nested(100),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused(cause, tmp_path):
    target = written(b"old", tmp_path / "out.onnx")
    assert_refused(written(BAD_FILES[cause], tmp_path / "in.onnx"), target, saying=cause)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    assert_refused(tmp_path / "in.onnx", tmp_path / "out.onnx", saying="No such file")
    (tmp_path / "in.onnx").mkdir()
    assert_refused(tmp_path / "in.onnx", tmp_path / "out.onnx", saying="Is a directory")


def test_damage_gives_a_readable_model_or_one_line(tmp_path):
    whole, chance = rich_model().SerializeToString(), random.Random(0)
    source, target, statuses = tmp_path / "in.onnx", tmp_path / "out.onnx", set()
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        done = run_optpipe(written(bytes(damaged), source), target, *NO_PASSES, "-q")
        statuses.add(done.returncode)
        if done.returncode:
            assert len(done.stderr.splitlines()) == 1
        else:
            optpipe(target, tmp_path / "again.onnx", *NO_PASSES)
    assert statuses == {0, 1}
