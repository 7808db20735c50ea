"""The passes on TFLite models. Each case states the ops that must be left, and the rules that fire."""

import numpy as np
import pytest

from tflite_models import SAME, VALID, Net, floats, op_names, optimized

CASES = []
FIXED = ("--dim", "batch=1")
COARSE, FINE = {"dtype": "int8", "quantized": (0.1, -20)}, {"dtype": "int8", "quantized": (0.05, 3)}


def case(ops, fires="", arguments=(), resized=(), versions=None, **settings):
    def add(build):
        wanted = {"ops": ops.split(), "fires": set(fires.split()), "versions": versions or {}}
        CASES.append(pytest.param(build, settings, arguments, resized, wanted, id=f"{build.__name__}-{len(CASES)}"))
        return build

    return add


def rules_that_fire():
    return {rule for each in CASES for rule in each.values[-1]["fires"]}


def conv(net, x, size=(3, 3), **options):
    return net.op("CONV_2D", x, floats(4, *size, 2), floats(4), **VALID | options)


def depthwise(net, x, size=(3, 3), **options):
    return net.op("DEPTHWISE_CONV_2D", x, floats(1, *size, 4), floats(4), depthMultiplier=2, **VALID | options)


def transposed(net, x):
    return net.op("TRANSPOSE_CONV", [1, 6, 6, 4], floats(4, 3, 3, 2), x, **SAME)


def dense(net, x):
    return net.op("FULLY_CONNECTED", x, floats(4, 2), None)


def int8_conv(net, x, **result):
    weights = net.constant((floats(4, 3, 3, 2) * 20).astype(np.int8), quantized=(0.01, 0))
    bias = net.constant([5, -90, 300, 0], quantized=(0.001, 0))
    return net.op("CONV_2D", x, weights, bias, version=3, **VALID, **result)


# Activations


@case("CONV_2D", "fuse_activation", layer=conv, kind="RELU")
@case("DEPTHWISE_CONV_2D", "fuse_activation", layer=depthwise, kind="RELU6")
@case("FULLY_CONNECTED", "fuse_activation", layer=dense, kind="RELU_N1_TO_1")
@case("TRANSPOSE_CONV", "fuse_activation", versions={"TRANSPOSE_CONV": (4, "2.13.0")}, layer=transposed, kind="RELU")
@case("SUB", "fuse_activation", layer=lambda net, x: net.op("SUB", floats(2), x), kind="RELU")
@case("DIV", "fuse_activation", layer=lambda net, x: net.op("DIV", x, floats(2)), kind="RELU")
@case("CONV_2D TANH", layer=conv, kind="TANH")
@case("CONV_2D RELU", layer=lambda net, x: conv(net, x, fusedActivationFunction=2), kind="RELU")
@case("CONCATENATION RELU", layer=lambda net, x: net.op("CONCATENATION", x, x), kind="RELU")
def activation(net, layer, kind):
    return net.op(kind, layer(net, net.input(1, 6, 6, 2)))


@case("CONV_2D RELU")
def activation_of_an_output(net):
    y = conv(net, net.input(1, 6, 6, 2))
    return y, net.op("RELU", y)


@case("CONV_2D RESHAPE", "fuse_activation", result=COARSE)
@case("CONV_2D RESHAPE RELU6", result=FINE)
def quantized_activation(net, result):
    y = int8_conv(net, net.input(1, 6, 6, 2, **COARSE), **COARSE)
    return net.op("RELU6", net.op("RESHAPE", y, [-1], **COARSE), **result)


# Pads


@case("CONV_2D", "pad_to_same_padding", resized=[(2, 7, 5, 2)], pads=(1, 1))
@case("DEPTHWISE_CONV_2D", "pad_to_same_padding", pads=(1, 1), layer=depthwise)
@case("CONV_2D", "pad_to_same_padding", pads=(2, 2), dilationHFactor=2, dilationWFactor=2)
@case("CONV_2D", "pad_to_same_padding", pads=(0, 1), size=(2, 2))
@case("PAD CONV_2D", pads=(1, 0), size=(2, 2))
@case("PAD CONV_2D", pads=(1, 1), dilationHFactor=2)
@case("PAD CONV_2D", resized=[(1, 7, 7, 2)], pads=(0, 1), strideH=2, strideW=2)
@case("CONV_2D", "pad_to_same_padding", FIXED, pads=(0, 1), strideH=2, strideW=2)
@case("PAD CONV_2D", arguments=FIXED, pads=(1, 1), strideH=2, strideW=2)
def padding(net, pads, layer=conv, **options):
    return layer(net, net.op("PAD", net.input(1, 6, 6, 2), [[0, 0], pads, pads, [0, 0]]), **options)


@case("CONV_2D", "pad_to_same_padding")
def quantized_padding(net):
    padded = net.op("PAD", net.input(1, 6, 6, 2, **COARSE), [[0, 0], [1, 1], [1, 1], [0, 0]], **COARSE)
    return int8_conv(net, padded, **FINE)


# Weights

BOTH = "fold_factor_into_layer fold_term_into_layer"


@case("CONV_2D", BOTH, layer=conv)
@case("DEPTHWISE_CONV_2D", BOTH, layer=depthwise)
@case("FULLY_CONNECTED", BOTH, layer=dense)
@case("TRANSPOSE_CONV", BOTH, versions={"TRANSPOSE_CONV": (4, "2.13.0")}, layer=transposed)
@case("CONV_2D", BOTH, layer=conv, shape=())
@case("CONV_2D MUL SUB", layer=conv, shape=(4, 1))
@case("CONV_2D MUL SUB", layer=conv, shape=(1, 1, 1, 1, 4))
@case("CONV_2D MUL SUB", layer=lambda net, x: conv(net, x, fusedActivationFunction=1))
def scale_and_shift(net, layer, shape=(4,)):
    scaled = net.op("MUL", floats(*shape), layer(net, net.input(1, 6, 6, 2)))
    return net.op("SUB", scaled, floats(*shape), fusedActivationFunction=3)


@case("TRANSPOSE_CONV", "fold_term_into_layer", versions={"TRANSPOSE_CONV": (3, "2.3.0")})
def new_bias(net):
    return net.op("ADD", transposed(net, net.input(1, 6, 6, 2)), floats(4))


@case("FULLY_CONNECTED SUB")
def subtraction_from_a_constant(net):
    return net.op("SUB", floats(4), dense(net, net.input(3, 2)))


@case("FULLY_CONNECTED RESHAPE", "fold_term_into_layer", resized=[(5, 2)], target=[-1, 2, 2], shape=(2, 2))
@case("FULLY_CONNECTED RESHAPE ADD", target=[-1, 2, 2], shape=(2,))
@case("FULLY_CONNECTED RESHAPE ADD", target=[4, -1], shape=(4, 1))
def bias_across_a_reshape(net, target, shape):
    return net.op("ADD", net.op("RESHAPE", dense(net, net.input(3, 2)), target), floats(*shape))


# Dilation


@case("CONV_2D", "dilate_convolution", layer=conv)
@case("DEPTHWISE_CONV_2D", "dilate_convolution", versions={"DEPTHWISE_CONV_2D": (2, "1.12.0")}, layer=depthwise)
@case("CONV_2D", "dilate_convolution pad_to_same_padding", pads=[[2, 2], [3, 6]], crops=[[0, 0], [0, 3]])
@case("PAD CONV_2D", "dilate_convolution", pads=[[4, 0], [3, 0]], crops=[[1, 0], [0, 0]])
@case("SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND", crops=[[1, 0], [0, 0]])
@case("SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND", back=[3, 2])
@case("SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND", strideH=2)
def blocks(net, layer=conv, pads=((0, 0), (0, 0)), crops=((0, 0), (0, 0)), back=(2, 3), **options):
    batched = net.op("SPACE_TO_BATCH_ND", net.input(2, 12, 12, 2), [2, 3], pads)
    return net.op("BATCH_TO_SPACE_ND", layer(net, batched, **options), back, crops)


@case("RESHAPE CONV_2D RESHAPE", "dilate_convolution_1d merge_tflite_reshapes", FIXED, image=[2, 1, 6, 2], size=(1, 3))
@case("RESHAPE CONV_2D RESHAPE", "dilate_convolution_1d merge_tflite_reshapes", FIXED, image=[2, 6, 1, 2], size=(3, 1))
@case("SPACE_TO_BATCH_ND RESHAPE CONV_2D RESHAPE BATCH_TO_SPACE_ND", "", FIXED, image=[1, 2, 6, 2], size=(1, 3))
def blocks_on_one_axis(net, image, size):
    batched = net.op("SPACE_TO_BATCH_ND", net.input(1, 12, 2), [2], [[0, 0]])
    line = net.op("RESHAPE", conv(net, net.op("RESHAPE", batched, image), size), [2, 4, 4])
    return net.op("BATCH_TO_SPACE_ND", line, [2], [[0, 0]])


# Reshapes


@case("RESHAPE", "merge_tflite_reshapes", FIXED)
@case("PACK TRANSPOSE STRIDED_SLICE RESHAPE", "merge_tflite_reshapes", resized=[(2, 5)])
def run_of_reshapes(net):
    y = net.op("TRANSPOSE", net.op("PACK", net.input(1, 6), valuesCount=1), [2, 0, 1])
    y = net.op("STRIDED_SLICE", y, [0, 0, 0], [6, 1, 1], [1, 1, 1], shrinkAxisMask=4)
    return net.op("SQUEEZE", y, squeezeDims=[1])


@case("STRIDED_SLICE NEG", arguments=FIXED)
def reversal(net):
    return net.op("NEG", net.op("STRIDED_SLICE", net.input(6), [0], [0], [-1], beginMask=1, endMask=1))


@case("NEG", "merge_tflite_reshapes", FIXED)
@case("RESHAPE NEG", resized=[(3, 2)])
def reshape_to_the_declared_shape(net):
    return net.op("NEG", net.op("RESHAPE", net.input(2, 3), [2, 3]))


@case("RESHAPE", arguments=FIXED)
def reshape_from_an_input_to_an_output(net):
    return net.op("RESHAPE", net.input(2, 3), [2, 3])


@case(
    "FULLY_CONNECTED",
    "drop_reshape_before_dense drop_reshape_after_dense",
    FIXED,
    versions={"FULLY_CONNECTED": (5, "2.0.0")},
)
@case("FULLY_CONNECTED RESHAPE", "drop_reshape_before_dense", FIXED, target=[3, 1, 4])
@case("RESHAPE FULLY_CONNECTED RESHAPE", arguments=FIXED, shape=(1, 2, 3))
def reshapes_around_a_dense_layer(net, shape=(1, 3, 2), target=(1, 3, 4)):
    return net.op("RESHAPE", dense(net, net.op("RESHAPE", net.input(*shape), [-1, 2])), target)


# The generic passes


@case("RESHAPE", "known_integers", ("--dim", "batch=3"), resized=[(3, 2, 3)])
@case("SHAPE STRIDED_SLICE PACK RESHAPE", resized=[(4, 2, 3), (2, 5, 1)])
def shape_chain(net):
    x = net.input(-1, 2, 3)
    net.graph.tensors[x].shape[0] = 3
    batch = net.op(
        "STRIDED_SLICE", net.op("SHAPE", x, dtype="int32", outType=2), [0], [1], [1], dtype="int32", shrinkAxisMask=1
    )
    return net.op("RESHAPE", x, net.op("PACK", batch, -1, dtype="int32", valuesCount=2))


@case("TRANSPOSE", "merge_transposes")
def transposes(net):
    y = net.op("TRANSPOSE", net.input(2, 3, 4, **FINE), [1, 0, 2], version=2, **FINE)
    return net.op("TRANSPOSE", y, [0, 2, 1], version=2, **FINE)


@case("QUANTIZE DEQUANTIZE ADD", second=COARSE)
@case("QUANTIZE DEQUANTIZE QUANTIZE DEQUANTIZE ADD", second=FINE)
def twin_quantizers(net, second):
    x = net.input(8)
    return net.op("ADD", *(net.op("DEQUANTIZE", net.op("QUANTIZE", x, **each)) for each in (COARSE, second)))


@case("ADD ADD")
def equal_bytes_at_two_scales(net):
    y = net.input(4, **COARSE)
    for each in (COARSE, FINE):
        y = net.op("ADD", y, net.constant(np.int8([1, 2, 3, 4]), quantized=each["quantized"]), **COARSE)
    return y


@case("CAST CAST CAST CAST ADD")
def casts_without_options(net):
    x = net.input(8)
    return net.op("ADD", *(net.op("CAST", net.op("CAST", x, dtype=each)) for each in ("int32", "bool")))


@case("NEG NEG")
def twin_outputs(net):
    x = net.input(3)
    return net.op("NEG", x), net.op("NEG", x)


@case("DEQUANTIZE ADD")
def half_precision_weight(net):
    return net.op("ADD", net.input(4), net.op("DEQUANTIZE", floats(4).astype(np.float16), version=3))


@case("ADD MUL")
def constant_with_a_fused_activation(net):
    return net.op("MUL", net.op("ADD", floats(4), -1.0, fusedActivationFunction=1), net.input(4))


@case("NEG RNN NEG SUB")
def variable_read_before_and_after(net):
    state = net.tensor([1, 4], isVariable=True)
    before = net.op("NEG", state)
    net.op("RNN", net.input(1, 2), floats(4, 2), floats(4, 4), floats(4), state, fusedActivationFunction=0)
    return net.op("SUB", net.op("NEG", state), before)


@pytest.mark.parametrize(("build", "settings", "arguments", "resized", "wanted"), CASES)
def test_case(tmp_path, build, settings, arguments, resized, wanted):
    net = Net()
    outputs = build(net, **settings)
    source = net.save(tmp_path / "in.tflite", *(outputs if isinstance(outputs, tuple) else [outputs]))
    result, fired = optimized(source, *arguments, resized=resized)
    assert (op_names(result), fired) == (wanted["ops"], wanted["fires"])
    model = result.model
    runtime = model.buffers[model.metadata[0].buffer].data.tobytes().rstrip(b"\0").decode()
    versions = dict(
        zip(op_names(result), (model.operatorCodes[op.opcodeIndex].version for op in model.subgraphs[0].operators))
    )
    for op, (version, needed) in wanted["versions"].items():
        assert (versions[op], runtime) == (version, needed)
    assert wanted["versions"] or runtime == "1.5.0"
