"""Random single-node cases for the numerical ops, over the opsets and dtypes that onnx's own suite lacks."""

import random

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Case:
    """One node with its operands; None leaves an operand or attribute out."""

    def __init__(self, op, opset, operands, results=1, **attributes):
        domain, _, name = op.rpartition(".")
        names = [f"x{i}" if operand is not None else "" for i, operand in enumerate(operands)]
        self.feed = {name: np.asarray(operand) for name, operand in zip(names, operands, strict=True) if name}
        self.node = helper.make_node(name, names, [f"y{i}" for i in range(results)], domain=domain, **attributes)
        self.opsets = {"": 17} | {domain: opset}

    def model(self, is_constant):
        inputs, weights = [], []
        for name, array in self.feed.items():
            tensor = numpy_helper.from_array(array, name)
            if is_constant(array):
                weights.append(tensor)
            else:
                inputs.append(helper.make_tensor_value_info(name, tensor.data_type, array.shape))
        outputs = [onnx.ValueInfoProto(name=name) for name in self.node.output]
        graph = helper.make_graph([self.node], "case", inputs, outputs, weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid(*o) for o in self.opsets.items()], ir_version=10
        )

    def __repr__(self):
        operands = {name: a.tolist() if a.size <= 8 else f"{a.dtype}{a.shape}" for name, a in self.feed.items()}
        return f"{helper.printable_node(self.node)} at {self.opsets} on {operands}"


class Dice(random.Random):
    def pick(self, *choices):
        return self.choice(choices)

    def maybe(self, value):
        return self.pick(value, None)

    def flag(self):
        return self.pick(0, 1)

    def sizes(self, count, low=1, high=4):
        return [self.randint(low, high) for _ in range(count)]

    def floats(self, *shape, dtype=np.float32):
        return np.random.default_rng(self.getrandbits(32)).standard_normal(shape).astype(dtype)

    def ints(self, low, high, *shape, dtype=np.int64):
        return np.random.default_rng(self.getrandbits(32)).integers(low, high, shape).astype(dtype)

    def scales(self, *shape):
        return np.abs(self.floats(*shape)) / 50 + np.float32(0.01)

    def window(self, rank):
        padding = self.pick("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        pads = self.sizes(2 * rank, 0, 1) if padding == "NOTSET" else None
        return {"auto_pad": padding, "pads": pads, "strides": self.sizes(rank, 1, 3)}


def matmul(d):
    m, n, k = (d.pick(0, 1, 1, 3, 4, 7, 13, 130, 250) for _ in range(3))
    a, b = d.pick((k,), (m, k), (2, m, k), (3, 1, m, k)), d.pick((k,), (k, n), (2, k, n), (1, k, n))
    dtype = d.pick(np.float32, np.float64, np.int32, np.int64)
    return Case("MatMul", 13, [d.ints(-9, 9, *a, dtype=dtype), d.ints(-9, 9, *b, dtype=dtype)])


def gemm(d):
    (m, n, k), ta, tb = d.sizes(3, 1, 9), d.flag(), d.flag()
    dtype = d.pick(np.float32, np.float64, np.float16)
    shapes = [(k, m) if ta else (m, k), (n, k) if tb else (k, n), d.pick((), (n,), (m, 1), (m, n))]
    operands = [d.floats(*shape, dtype=dtype) for shape in shapes]
    return Case("Gemm", d.pick(7, 9, 11, 13), operands, alpha=0.5, beta=d.pick(0.0, 2.0), transA=ta, transB=tb)


def fused_matmul(d):
    flags = {name: d.flag() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    return Case("com.microsoft.FusedMatMul", 1, [d.floats(3, 3, 3, 3), d.floats(3, 3, 3, 3)], alpha=0.5, **flags)


def einsum(d):
    lengths = dict(zip("ijkl", d.sizes(4), strict=True))
    terms = ["".join(d.choices("ijkl", k=d.randint(0, 3))) for _ in range(d.randint(1, 3))]
    letters = sorted(set("".join(terms)))
    dots, batch = d.pick(("", []), ("...", [2]))
    result = d.pick("", f"->{dots}" + "".join(d.sample(letters, d.randint(0, len(letters)))))
    operands = [d.floats(*batch, *(lengths[letter] for letter in term)) for term in terms]
    return Case("Einsum", 12, operands, equation=",".join(dots + term for term in terms) + result)


def determinant(d):
    return Case("Det", 11, [d.floats(*d.sizes(d.flag()), *d.sizes(1) * 2)])


def convolution(d):
    rank, (groups, depth, maps) = d.randint(1, 3), d.sizes(3, 1, 3)
    x, kernel = d.floats(2, groups * depth, *d.sizes(rank, 3, 8)), d.sizes(rank, 1, 3)
    bias = d.maybe(d.floats(groups * maps))
    settings = d.window(rank) | {"group": groups, "dilations": d.maybe(d.sizes(rank, 1, 2))}
    if d.flag():
        settings |= d.pick({}, {"output_padding": [s - 1 for s in settings["strides"]]})
        return Case("ConvTranspose", d.pick(7, 11), [x, d.floats(groups * depth, maps, *kernel), bias], **settings)
    operands = [x, d.floats(groups * maps, depth, *kernel), bias]
    if d.flag():
        return Case("Conv", d.pick(7, 11, 22), operands, **settings)
    return Case("com.microsoft.FusedConv", 1, operands, activation="Clip", activation_params=[-1.0, 2.0], **settings)


def transposed_to_shape(d):
    (length, size), stride = d.sizes(2, 2, 4), d.randint(1, 3)
    wanted = [stride * (length - 1) + size - d.randint(-1, 2)]
    padding = d.pick("NOTSET", "SAME_UPPER", "SAME_LOWER")
    operands = [d.floats(1, 2, length), d.floats(2, 3, size)]
    return Case("ConvTranspose", 11, operands, strides=[stride], output_shape=wanted, auto_pad=padding)


def pool(d):
    rank, opset, op = d.randint(1, 3), d.pick(8, 10, 12, 19, 22), d.pick("MaxPool", "AveragePool", "LpPool")
    settings = d.window(rank) | {"kernel_shape": d.sizes(rank, 2, 3)}
    if opset >= (18 if op == "LpPool" else 10):
        settings["ceil_mode"] = d.flag()
    if opset >= (10 if op == "MaxPool" else 19):
        settings["dilations"] = d.maybe(d.sizes(rank, 1, 2))
    own = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op]
    settings[own] = d.flag() + (op == "LpPool")
    return Case(op, opset, [d.floats(2, 2, *d.sizes(rank, 2, 9))], 1 + (op == "MaxPool"), **settings)


def old_resize(d):
    x, mode = d.floats(1, 2, *d.sizes(2, 2, 7)), d.pick("nearest", "linear")
    op, opset = d.pick(("Upsample", 7), ("Upsample", 9), ("Resize", 10))
    scales = [1.0, 1.0, *d.choices([1.0, 1.5, 2.0, 2.3, 3.0] + [0.5, 0.6] * (opset == 10), k=2)]
    if opset == 7:
        return Case(op, opset, [x], mode=mode, scales=scales)
    return Case(op, opset, [x, np.float32(scales)], mode=mode)


def resize(d):
    opset, mode = d.pick(11, 13, 18, 19), d.pick("nearest", "linear", "cubic")
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    transforms += {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}.get(opset, [])
    settings = {
        "coordinate_transformation_mode": d.choice(transforms),
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "exclude_outside": d.flag() if mode == "cubic" else None,
        "antialias": d.flag() if opset >= 18 and mode != "nearest" else None,
    }
    x = d.floats(1, 2, *d.sizes(2, 2, 14))
    if mode == "nearest":
        x = (abs(x) * 40).astype(d.pick(np.float32, np.uint8, np.int32))
    scales = np.float32([1, 1, *d.choices([0.5, 0.6, 0.75, 1, 1.1, 1.5, 2, 2.3, 3], k=2)])
    target = d.pick([scales], [np.float32([]), np.int64([1, 2, *d.sizes(2, 1, 20)])])
    return Case("Resize", opset, [x, np.float32([0, 0, 0.1, 0.25, 1, 1, 0.8, 1.2]), *target], mode=mode, **settings)


def grid_sample(d):
    opset = d.pick(16, 20)
    rank = 2 + (opset == 20 and d.flag())
    mode = d.pick("nearest", "bilinear", "bicubic").removeprefix("bi" * (opset == 20))
    operands = [d.floats(2, 2, *d.sizes(rank, 2, 5)), d.floats(2, *d.sizes(rank, 1, 2), rank)]
    padding = d.pick("zeros", "border", "reflection")
    return Case("GridSample", opset, operands, mode=mode, padding_mode=padding, align_corners=d.flag())


def affine_grid(d):
    rank = d.randint(2, 3)
    return Case("AffineGrid", 20, [d.floats(2, rank, rank + 1), [2, 1, *d.sizes(rank, 1, 6)]], align_corners=d.flag())


def regions(d):
    x, corners = d.floats(2, 2, 8, 9), np.sort(d.floats(3, 2, 2) * 4 + 4, axis=1).reshape(3, 4)
    batches, scale = d.ints(0, 2, 3), d.pick(0.5, 1.0)
    if d.flag():
        rois = np.float32(np.column_stack([batches, corners]))
        return Case("MaxRoiPool", 9, [x, rois], pooled_shape=d.sizes(2), spatial_scale=scale)
    settings = {"mode": d.pick("avg", "max"), "sampling_ratio": d.pick(0, 2), "output_height": 2, "output_width": 3}
    return Case("RoiAlign", d.pick(10, 16), [x, corners, batches], spatial_scale=scale, **settings)


def suppression(d):
    limits = [np.int64([d.randint(0, 9)]), np.float32([d.random() / 2]), d.maybe(np.float32([0]))]
    operands = [abs(d.floats(2, 12, 4)), d.floats(2, 3, 12).round(), *limits]
    return Case("NonMaxSuppression", d.pick(10, 11), operands, center_point_box=d.flag())


def softmax(d):
    x = d.floats(*d.sizes(3), dtype=d.pick(np.float32, np.float64))
    return Case(d.pick("Softmax", "LogSoftmax", "Hardmax"), d.pick(7, 11, 13), [x], axis=d.maybe(d.randint(0, 2)))


def normalization(d):
    x, channel, last = d.floats(2, 4, 3, 5), lambda: abs(d.floats(4)), lambda: d.floats(5)
    return d.pick(
        Case("BatchNormalization", d.pick(7, 9, 15), [x, channel(), channel(), channel(), channel()], epsilon=0.1),
        Case("BatchNormalization", 7, [x, *abs(d.floats(4, 4, 3, 5))], spatial=0),
        Case("BatchNormalization", 15, [x, channel(), channel(), channel(), channel()], 3, training_mode=1),
        Case("InstanceNormalization", 7, [x, channel(), channel()]),
        Case("GroupNormalization", 18, [x, d.floats(2), d.floats(2)], num_groups=2),
        Case("LayerNormalization", 17, [x, last(), d.maybe(last())], 3),
        Case("LpNormalization", 7, [x], axis=d.randint(-1, 2), p=d.pick(1, 2)),
        Case("MeanVarianceNormalization", d.pick(9, 13), [x], axes=d.maybe([0, 1, 2, 3])),
        Case("LRN", 7, [x], size=d.pick(1, 3, 5), alpha=0.5),
        Case("SimplifiedLayerNormalization", 17, [x, last()]),
        Case("com.microsoft.SkipLayerNormalization", 1, [x[0], x[1], last(), last(), d.maybe(last())]),
        Case("com.microsoft.SkipSimplifiedLayerNormalization", 1, [x[0], x[1], last(), d.maybe(last())]),
    )


def recurrent(d):
    op, gates, functions = d.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction, (steps, batch, depth, size) = d.pick("forward", "reverse", "bidirectional"), d.sizes(4)
    ways, width = 1 + (direction == "bidirectional"), gates * size
    operands = [d.floats(steps, batch, depth), d.floats(ways, width, depth), d.floats(ways, width, size)]
    optional = [d.floats(ways, 2 * width), d.ints(1, steps + 1, batch, dtype=np.int32), d.floats(ways, batch, size)]
    settings = {"direction": direction, "hidden_size": size, "clip": d.pick(None, None, 1.5)}
    if op == "LSTM":
        optional += [d.floats(ways, batch, size), d.floats(ways, 3 * size)]
        settings["input_forget"] = d.flag()
    if op == "GRU":
        settings["linear_before_reset"] = d.flag()
    if d.flag():
        names = d.choices(["Relu", "Tanh", "Softsign", "HardSigmoid", "LeakyRelu"], k=ways * functions)
        settings |= {"activations": names, "activation_alpha": d.scales(6) * 9, "activation_beta": d.scales(6) * 9}
    return Case(op, d.pick(7, 14), operands + [d.maybe(x) for x in optional], 2 + (op == "LSTM"), **settings)


def attention(d):
    (queries, keys, past), heads = d.sizes(3, 2, 4), d.pick(2, 4)
    mask = d.pick(None, d.floats(queries, past + keys), d.floats(2, 1, queries, past + keys) > 0)
    operands = [d.floats(2, heads, queries, 4), d.floats(2, 2, keys, 4), d.floats(2, 2, keys, 3), mask]
    operands += [d.floats(2, 2, past, 4), d.floats(2, 2, past, 3)]
    return Case("Attention", d.pick(23, 24), operands, 3, is_causal=d.flag(), softcap=d.pick(0.0, 2.0))


def fourier(d):
    x = d.floats(2, d.randint(6, 12), d.pick(1, 2))
    if d.flag():
        return Case("STFT", 17, [x, d.randint(1, 3), d.maybe(d.floats(5)), 5], onesided=d.flag())
    return Case("DFT", d.pick(17, 20), [x, d.maybe(d.randint(3, 14))], inverse=d.flag(), onesided=d.flag())


def filters(d):
    if d.flag():
        bands = [d.randint(2, 20), d.pick(16, 64, 400), 16000, np.float32(d.randint(0, 99)), np.float32(7600)]
        return Case("MelWeightMatrix", 17, bands)
    return Case(d.pick("HannWindow", "HammingWindow", "BlackmanWindow"), 17, [d.randint(2, 9)], periodic=d.flag())


def quantize(d):
    dtype, opset = d.pick(np.uint8, np.int8), d.pick(10, 13, 19, 21)
    shape, settings = d.choice(
        [((), {}), ((3,), {"axis": 0}), ((3, 3), {"block_size": 2})][: {10: 1, 21: 3}.get(opset, 2)]
    )
    scale, zero = d.scales(*shape), d.maybe(d.ints(0, 99, *shape, dtype=dtype))
    ties = (d.ints(-300, 300, 3, 5) / 2 * scale.flat[0]).astype(np.float32)
    return d.pick(
        Case("QuantizeLinear", opset, [ties, scale, zero], **settings),
        Case("DequantizeLinear", opset, [d.ints(0, 127, 3, 5, dtype=dtype), scale, zero], **settings),
        Case("DynamicQuantizeLinear", 11, [ties], 3),
    )


def quantized_product(d):
    def codes(*shape):
        return d.ints(0, 99, *shape, dtype=np.uint8)

    a, b, x, w, each = codes(2, 3, 4), codes(4, 3), codes(1, 2, 5, 5), codes(3, 2, 2, 2), d.pick((), (3,))
    first, second = [d.scales(), codes()], [d.scales(*each), np.full(each, 50, np.uint8)]
    result = [d.scales(), codes()]
    return d.pick(
        Case("MatMulInteger", 10, [a, b, d.maybe(codes()), d.maybe(codes(*each))]),
        Case("ConvInteger", 10, [x, w, d.maybe(codes())], **d.window(2)),
        Case("QLinearMatMul", 10, [a, *first, b, *second, *result]),
        Case("QLinearConv", 10, [x, *first, w, *second, *result, d.ints(0, 99, 3, dtype=np.int32)], **d.window(2)),
    )


def vendor_activation(d):
    op, operands = d.pick(("Gelu", 1), ("QuickGelu", 1), ("FastGelu", 1), ("FastGelu", 2), ("BiasGelu", 2))
    return Case(f"com.microsoft.{op}", 1, [d.floats(2, 3, 4), d.floats(4)][:operands])


COMPUTED = [
    *(matmul, gemm, fused_matmul, einsum, determinant, convolution, transposed_to_shape, pool, old_resize, resize),
    *(grid_sample, affine_grid, regions, suppression, softmax, normalization, recurrent, attention, fourier, filters),
    *(quantize, quantized_product, vendor_activation),
]


def shaped_only(d):
    """Ops that have a shape rule and no kernel."""

    def vendor(op, *args, **settings):
        return Case(f"com.microsoft.{op}", 1, *args, **settings)

    def classical(op, *args, **settings):
        return Case(f"ai.onnx.ml.{op}", 1, *args, **settings)

    def coded(*shape):
        return [d.ints(0, 99, *shape, dtype=np.uint8), d.scales(), np.uint8(3)]

    x, cache, rows, result = d.floats(2, 3, 16), d.floats(2, 2, 5, 8), d.floats(5, 3), coded()[1:]
    ids, gamma = d.ints(0, 4, 2, 3, dtype=np.int32), d.floats(16)
    return [
        vendor("Attention", [x, d.floats(16, 48), d.floats(48), None, np.stack([cache, cache])], 2, num_heads=2),
        vendor("Attention", [x, d.floats(16, 40), d.floats(40)], num_heads=2, qkv_hidden_sizes=[16, 16, 8]),
        vendor("MultiHeadAttention", [x, x, x, None, None, None, cache, cache], 3, num_heads=2),
        vendor("MultiHeadAttention", [x, cache, cache], num_heads=2),
        vendor(
            "GroupQueryAttention",
            [d.floats(2, 1, 64), None, None, cache, cache, np.int32([5, 5]), np.int32(6)],
            num_heads=4,
            kv_num_heads=2,
        ),
        vendor("RotaryEmbedding", [x, [0], d.floats(9, 4), d.floats(9, 4)]),
        vendor(
            "EmbedLayerNormalization", [ids, None, d.floats(4, 16), d.floats(4, 16), None, gamma, gamma, ids * 0 + 1], 3
        ),
        vendor("MatMulNBits", [x, coded(5, 1, 8)[0], d.scales(5)], K=16, N=5, block_size=16),
        vendor("GatherBlockQuantized", [coded(4, 8)[0], ids, d.scales(4, 1)], block_size=16),
        vendor("DynamicQuantizeMatMul", [x, *coded(16, 5)]),
        vendor("MatMulIntegerToFloat", [coded(2, 16)[0], coded(16, 5)[0], d.scales(), d.scales()]),
        vendor("QGemm", [*coded(2, 16), *coded(5, 16), None, *result], transB=1),
        vendor("QLinearAdd", [*coded(2, 1), *coded(3), *result]),
        vendor("QLinearWhere", [rows > 0, *coded(3), *coded(2, 1, 1), *result]),
        vendor("QLinearConcat", [*result, *coded(2, 3), *coded(2, 4)], axis=-1),
        vendor("QLinearAveragePool", [*coded(1, 6, 7, 2), *result], kernel_shape=[2, 2], channels_last=1),
        vendor("QLinearGlobalAveragePool", [*coded(1, 6, 7, 2), *result], channels_last=1),
        vendor("QLinearConv", [*coded(1, 6, 7, 2), *coded(4, 2, 3, 3), *result], channels_last=1),
        classical(
            "LinearClassifier", [rows], 2, coefficients=rows[0], intercepts=[1.0], classlabels_strings=["a", "b"]
        ),
        classical("LinearRegressor", [rows], coefficients=rows[:2].ravel(), intercepts=[1.0, 2.0], targets=2),
        classical("SVMRegressor", [rows], coefficients=rows[0], rho=[1.0], kernel_params=[1.0, 0.0, 1.0]),
        classical("OneHotEncoder", [d.ints(0, 4, 2, 3)], cats_int64s=[0, 1, 2, 3]),
        classical("CategoryMapper", [d.ints(0, 2, 4)], cats_int64s=[0, 1], cats_strings=["a", "b"]),
        classical("FeatureVectorizer", [rows, rows], inputdimensions=[3, 3]),
        classical("Scaler", [rows], offset=[1.0], scale=[2.0]),
    ]
