"""Reading and writing .tflite files."""

import json
import random
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import oracle
from command import optpipe, run_optpipe
from tflite_models import LAYOUTS, OPS, VALID, Net, floats, op_names, optimized


def small_net():
    """With a dead op first, so that a run changes every index."""
    net = Net()
    net.op("NEG", floats(2))
    x = net.input(-1, 5, 5, 2)
    y = net.op("RELU", net.op("CONV_2D", x, floats(4, 3, 3, 2), floats(4), **VALID))
    net.graph.outputs.append(y)
    net.model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)], "serve")]
    return net


def other_than_default(table):
    """The table with a value of its own in each scalar field."""
    for index, (name, value) in enumerate(vars(table).items()):
        if isinstance(value, bool):
            setattr(table, name, not value)
        elif value is not None:
            setattr(table, name, value + 1 + index)
    return table


def test_every_builtin_keeps_its_options(tmp_path):
    net = Net()
    x = net.input(2)
    for name in OPS:
        x = net.op(name, x, None, version=1 + OPS[name] % 3)
        wanted = LAYOUTS.split(f'{{"{name}", ')[1].split("}")[0].removeprefix("TABLE").replace("_", "")
        operator = net.graph.operators[-1]
        for union, field in ((schema.BuiltinOptions, "builtinOptions"), (schema.BuiltinOptions2, "builtinOptions2")):
            for table in (table for table in vars(union) if table.upper() == wanted):
                setattr(operator, f"{field}Type", getattr(union, table))
                setattr(operator, field, other_than_default(getattr(schema, f"{table}T")()))
    oracle.check_round_trip(net.save(tmp_path / "in.tflite", x), tmp_path)
    assert optpipe("print", tmp_path / "in.tflite").count(" = tfl.") == len(OPS)


def test_unknown_builtins_and_versions_stay(tmp_path):
    net = small_net()
    net.model.operatorCodes[0].builtinCode, net.model.operatorCodes[0].deprecatedBuiltinCode = 900, 127
    net.model.operatorCodes[1].version = 77
    optpipe(net.save(tmp_path / "in.tflite"), tmp_path / "out.tflite")
    codes = oracle.open_model(tmp_path / "out.tflite").model.operatorCodes
    assert [(code.builtinCode, code.version) for code in codes] == [(900, 1), (OPS["CONV_2D"], 77), (OPS["RELU"], 1)]


def test_signatures_and_associated_files_follow(tmp_path):
    source = small_net().save(tmp_path / "in.tflite")
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    result, _ = optimized(source)
    assert op_names(result) == ["CONV_2D"]
    data = result.path.read_bytes()
    directory = int.from_bytes(data[-6:-2], "little")
    first = int.from_bytes(data[directory + 42 : directory + 46], "little")
    assert (data[directory : directory + 4], data[first : first + 4]) == (b"PK\1\2", b"PK\3\4")


def test_a_cut_drops_the_signature_of_the_old_interface(tmp_path):
    net = small_net()
    net.graph.tensors[net.graph.operators[1].outputs[0]].name = "inner"
    optpipe(net.save(tmp_path / "in.tflite"), tmp_path / "out.tflite", "--outputs", "inner", "--passes", "")
    result = oracle.open_model(tmp_path / "out.tflite")
    assert op_names(result) == ["CONV_2D"]
    assert not result.model.signatureDefs


def test_buffers_after_the_flatbuffer_stay_there(tmp_path):
    net = small_net()
    buffer = max(net.model.buffers[1:], key=lambda each: len(each.data))
    weights, buffer.data, buffer.offset, buffer.size = buffer.data.tobytes(), None, 4096, len(buffer.data)
    source = net.save(tmp_path / "in.tflite")
    source.write_bytes(source.read_bytes().ljust(4096, b"\0") + weights)
    oracle.check_round_trip(source, tmp_path)
    data = optimized(source)[0].path.read_bytes()
    offsets = [each.offset for each in schema.ModelT.InitFromPackedBuf(data, 0).buffers]
    assert data.index(weights) in offsets and not any(offset % 16 for offset in offsets)


def test_scales_and_intermediates_are_uses(tmp_path):
    net = Net()
    net.op("NEG", floats(2))
    twin = net.constant(floats(4, 1).astype(np.float16))
    scales, intermediate = net.constant(floats(4, 1).astype(np.float16)), net.tensor([0])
    weights = net.constant(np.ones((4, 32), np.int8))
    details = schema.BlockwiseQuantizationT(scales, -1, 32)
    net.graph.tensors[weights].quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    y = net.op("FULLY_CONNECTED", net.input(1, 32), weights)
    net.graph.operators[-1].intermediates = [intermediate]
    optpipe(net.save(tmp_path / "in.tflite", y, net.op("DEQUANTIZE", twin)), tmp_path / "out.tflite")
    graph = oracle.open_model(tmp_path / "out.tflite").model.subgraphs[0]
    dense = graph.operators[0]
    named = [graph.tensors[dense.inputs[1]].quantization.details.scales, *dense.intermediates]
    assert len(dense.inputs) == 2
    assert [graph.tensors[index].name.decode() for index in named] == [f"t{scales}", f"t{intermediate}"]


@pytest.mark.parametrize("reason", ["OfflineMemoryAllocation", "not understood", "written after"])
def test_what_cannot_be_changed_is_left(tmp_path, reason):
    net = small_net()
    if reason == "OfflineMemoryAllocation":
        net.metadata(reason, b"\1\2\3\4")
    if reason == "written after":
        net.graph.operators[-1].outputs = net.graph.outputs = net.graph.operators[-1].inputs
    source, target = net.save(tmp_path / "in.tflite"), tmp_path / "out.tflite"
    if reason == "not understood":
        source.write_bytes(source.read_bytes() + b"compiled code")
    done = run_optpipe(source, target)
    assert done.returncode == 0 and reason in done.stderr
    assert oracle.open_model(source).content() == oracle.open_model(target).content()
    assert reason != "not understood" or source.read_bytes() == target.read_bytes()
    assert run_optpipe(source, target, "--dim", "batch=1").returncode == 2


@pytest.mark.parametrize(("arguments", "shape", "signature"), [((), 1, [-1, 3, 4]), (("--dim", "batch=5"), 5, None)])
def test_new_tensors_get_shapes(tmp_path, arguments, shape, signature):
    net = Net()
    y = net.op("FULLY_CONNECTED", net.input(-1, 3, 2), floats(4, 2), None, keepNumDims=True)
    y = net.op("RELU", net.op("RESHAPE", y, [-1]))
    optpipe(net.save(tmp_path / "in.tflite", y), tmp_path / "out.tflite", *arguments)
    graph = oracle.open_model(tmp_path / "out.tflite").model.subgraphs[0]
    new = graph.tensors[graph.operators[0].outputs[0]]
    assert len(graph.operators) == 2 and list(new.shape) == [shape, 3, 4]
    assert (new.shapeSignature if signature is None else list(new.shapeSignature)) == signature


@pytest.mark.parametrize(("is_called", "batch"), [(False, 5), (True, 1)])
def test_batch_is_fixed_in_every_signature(tmp_path, is_called, batch):
    net, other = small_net(), Net()
    other.model = net.model
    other.graph.outputs.append(other.op("NEG", other.input(-1, 2)))
    net.model.subgraphs.append(other.graph)
    net.model.signatureDefs.append(schema.SignatureDefT([schema.TensorMapT("x", 0)], [], "other", 1))
    if is_called:
        net.op("IF", True, floats(7, 2), thenSubgraphIndex=1, elseSubgraphIndex=1)
    optpipe(net.save(tmp_path / "in.tflite"), tmp_path / "out.tflite", "--dim", "batch=5")
    graphs = oracle.open_model(tmp_path / "out.tflite").model.subgraphs
    assert [graph.tensors[graph.inputs[0]].shape[0] for graph in graphs] == [5, batch]


def test_version_constraints_apply(tmp_path):
    step = {"pass": "tflite-fuse-activations", "ops": {"tfl.CONV_2D": ">=2"}}
    (tmp_path / "p.json").write_text(json.dumps({"on_version_mismatch": "error", "passes": [step]}))
    source = small_net().save(tmp_path / "in.tflite")
    done = run_optpipe(source, tmp_path / "out.tflite", "--pipeline", tmp_path / "p.json")
    assert done.returncode == 3 and "tfl.CONV_2D 1" in done.stderr
    assert "dilation_h_factor" in optpipe("ops", "tfl.CONV_2D")


def test_print_shows_names_as_text(tmp_path):
    net = small_net()
    net.graph.tensors[net.graph.inputs[0]].name = "x\x1b[2J"
    text = optpipe("print", net.save(tmp_path / "in.tflite"))
    assert '(float[?,5,5,2] %1 "x\\x1b[2J")' in text and 'tfl.CONV_2D <padding = "VALID"' in text


def test_there_is_no_conversion(tmp_path):
    done = run_optpipe(small_net().save(tmp_path / "in.tflite"), tmp_path / "out.onnx")
    assert done.returncode == 2 and "cannot be converted" in done.stderr


def test_unknown_options_are_refused_by_name(tmp_path):
    net = small_net()
    net.graph.operators[1].builtinOptionsType = 250
    done = run_optpipe(net.save(tmp_path / "in.tflite"), tmp_path / "out.tflite")
    assert done.returncode == 1 and "builtin_options" in done.stderr and "250" in done.stderr


def test_damage_gives_one_line(tmp_path):
    whole, rng = small_net().save(tmp_path / "in.tflite").read_bytes(), random.Random(0)
    cuts = [whole[:size] for size in range(1, len(whole) - 8, 23)]
    flips = [whole[:at] + rng.randbytes(1) + whole[at + 1 :] for at in rng.choices(range(len(whole)), k=150)]
    for index, data in enumerate(cuts + flips):
        source, target = tmp_path / "in.tflite", tmp_path / f"{index}.tflite"
        source.write_bytes(data)
        done = run_optpipe(source, target)
        assert done.returncode in ((1,) if index < len(cuts) else (0, 1))
        assert not done.returncode or (done.stderr.count("\n") == 1 and not target.exists())
