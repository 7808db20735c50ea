"""Shape rules and kernels of TFLite's builtins, against LiteRT."""

import random

import numpy as np
import pytest

from tflite_models import SAME, VALID, Net, floats, op_names, optimized

X, IMAGE, POSITIVE = floats(2, 3, 4), floats(1, 7, 8, 4), abs(floats(2, 3))
INTS, TRUTHS = np.int32([[7, -7, 6], [-9, 0, 5]]), np.array([[True, False, True], [False, False, True]])
INT, BOOL, LONG = {"dtype": "int32"}, {"dtype": "bool"}, {"dtype": "int64"}
POOL = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 3}

UNARY = "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN"
COMPUTED = [
    *((op, [X * 5], {}) for op in f"{UNARY} SQUARE TANH ZEROS_LIKE".split()),
    *((op, [POSITIVE], {}) for op in ("LOG", "SQRT", "RSQRT")),
    *(
        (op, [X, floats(3, 1)], {})
        for op in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")
    ),
    *((op, [INTS, [2, 3, -4]], INT) for op in ("ADD", "DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")),
    *((op, [INTS, [7, 0, 5]], BOOL) for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")),
    *((op, [TRUTHS, TRUTHS[0]], BOOL) for op in ("LOGICAL_AND", "LOGICAL_OR")),
    *((op, [X, [0, -1, 2]], {"keepDims": False}) for op in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN")),
    *((op, [TRUTHS, 0], BOOL | {"keepDims": True}) for op in ("REDUCE_ANY", "REDUCE_ALL")),
    *((op, [X, -2], INT | {"outputType": 2}) for op in ("ARG_MAX", "ARG_MIN")),
    ("LOGICAL_NOT", [TRUTHS], BOOL),
    ("GELU", [X], {"approximate": True}),
    ("LEAKY_RELU", [X], {"alpha": 0.3}),
    ("POW", [POSITIVE, 1.5], {}),
    ("ADD_N", [X, X, X], {}),
    ("CAST", [X * 9], INT),
    ("SELECT", [TRUTHS[:, 0], X, -X], {}),
    ("SELECT_V2", [TRUTHS, POSITIVE, 0.0], {}),
    ("RESHAPE", [X, [4, -1]], {}),
    ("RESHAPE", [X], {"newShape": [6, 4]}),
    ("SQUEEZE", [floats(1, 3, 1)], {"squeezeDims": []}),
    ("SQUEEZE", [floats(1, 3, 1)], {"squeezeDims": [-1]}),
    ("EXPAND_DIMS", [X, -2], {}),
    ("SHAPE", [X], INT | {"outType": 2}),
    ("SHAPE", [X], LONG | {"outType": 4}),
    ("RANK", [X], INT),
    ("BROADCAST_ARGS", [[2, 1, 3], [4, 1]], INT),
    ("BROADCAST_TO", [floats(3, 1), [2, 3, 2]], {}),
    ("FILL", [[2, 3], 1.5], {}),
    ("RANGE", [9, 1, -3], INT),
    ("CONCATENATION", [X, floats(2, 1, 4)], {"axis": -2}),
    ("PACK", [X, -X], {"axis": -2, "valuesCount": 2}),
    ("SPLIT", [2, X], {"results": 2, "numSplits": 2}),
    ("SPLIT_V", [X, [-1, 1], 1], {"results": 2, "numSplits": 2}),
    ("UNPACK", [X], {"results": 3, "num": 3, "axis": -2}),
    ("SLICE", [X, [1, 0, 1], [1, 2, -1]], {}),
    ("REVERSE_V2", [X, [1]], {}),
    ("TRANSPOSE", [X, [2, 0, 1]], {}),
    ("TILE", [X, [1, 2, 1]], {}),
    ("GATHER", [X, [[2, 0]]], {"axis": 1}),
    ("GATHER_ND", [X, [[1, 2], [0, 1]]], {}),
    ("PAD", [X, [[0, 1], [2, 0], [0, 0]]], {}),
    ("PADV2", [X, [[0, 1], [2, 0], [0, 0]], 2.5], {}),
    ("MIRROR_PAD", [X, [[0, 1], [2, 0], [0, 0]]], {"mode": 0}),
]
SHAPED = [
    ("CONV_2D", [IMAGE, floats(5, 3, 2, 4), floats(5)], VALID | {"strideH": 2, "dilationWFactor": 3}),
    ("CONV_2D", [IMAGE, floats(5, 3, 2, 4), floats(5)], SAME | {"strideH": 2, "strideW": 3}),
    ("DEPTHWISE_CONV_2D", [IMAGE, floats(1, 3, 2, 8), floats(8)], VALID | {"dilationHFactor": 2, "depthMultiplier": 2}),
    ("CONV_3D", [floats(1, 4, 5, 6, 2), floats(2, 3, 1, 2, 3), None], VALID | {"strideD": 2}),
    ("TRANSPOSE_CONV", [[1, 7, 8, 2], floats(2, 3, 3, 4), IMAGE], SAME),
    ("FULLY_CONNECTED", [X, floats(5, 12), None], {}),
    ("FULLY_CONNECTED", [X, floats(5, 4), None], {"keepNumDims": True}),
    ("BATCH_MATMUL", [X, floats(5, 1, 6, 3)], {"adjX": True, "adjY": True}),
    *((op, [IMAGE], VALID | POOL) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")),
    *((op, [IMAGE, [3, 9]], {"alignCorners": False}) for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")),
    ("DEPTH_TO_SPACE", [IMAGE], {"blockSize": 2}),
    ("SPACE_TO_DEPTH", [floats(1, 4, 6, 2)], {"blockSize": 2}),
    ("SPACE_TO_BATCH_ND", [IMAGE, [2, 3], [[1, 0], [2, 2]]], {}),
    ("BATCH_TO_SPACE_ND", [floats(4, 3, 2), [2], [[1, 2]]], {}),
    ("SOFTMAX", [X], {"beta": 1.0}),
    ("GATHER", [X, [[2, 0], [1, 1]]], {"axis": 2, "batchDims": 1}),
    ("MIRROR_PAD", [X, [[0, 1], [2, 0], [0, 0]]], {"mode": 1}),
    ("EMBEDDING_LOOKUP", [[1, 0, 1], X], {}),
    ("UNSORTED_SEGMENT_SUM", [X, [1, 0], 5], {}),
    ("ONE_HOT", [abs(INTS), 4, 1.0, 0.0], {"axis": 1}),
    ("MATRIX_DIAG", [X], {}),
    ("BITCAST", [INTS], {"dtype": "int16"}),
    ("TOPK_V2", [X, 2], {"dtype": ["float32", "int32"]}),
    ("SCATTER_ND", [[[1], [3]], [1.0, 2.0], [5]], {}),
    ("RFFT2D", [X, [4, 8]], {"dtype": "complex64"}),
    ("NON_MAX_SUPPRESSION_V4", [abs(floats(5, 4)), floats(5), 3, 0.5, 0.0], {"dtype": ["int32", "int32"]}),
]


def left_of(folder, op, operands, settings, shape_only):
    """The ops that remain where only the results, or only their shapes, are added to an input."""
    net = Net()
    x = net.input(1)
    if shape_only:
        operands = [net.input(*a.shape) if getattr(a, "dtype", "") == np.float32 else a for a in operands]
    results = net.op(op, *operands, **settings)
    outputs = []
    for y in results if isinstance(results, list) else [results]:
        if shape_only:
            y = net.op("CONCATENATION", net.op("SHAPE", y, outType=2, **INT), [len(outputs)], **INT)
        outputs.append(net.op("ADD", x, y if net.dtype(y) == "float32" else net.op("CAST", y)))
    return set(op_names(optimized(net.save(folder / "in.tflite", *outputs), "--dim", "batch=1")[0]))


@pytest.mark.parametrize(("op", "operands", "settings"), COMPUTED, ids=[each[0] for each in COMPUTED])
def test_constants_fold(tmp_path, op, operands, settings):
    assert left_of(tmp_path, op, operands, settings, shape_only=False) == {"ADD"}


@pytest.mark.parametrize(("op", "operands", "settings"), COMPUTED + SHAPED, ids=[each[0] for each in COMPUTED + SHAPED])
def test_shapes_are_known(tmp_path, op, operands, settings):
    assert left_of(tmp_path, op, operands, settings, shape_only=True) == {"ADD"}


@pytest.mark.parametrize("seed", range(4))
def test_strided_slices(tmp_path, seed):
    rng, net = random.Random(seed), Net()
    x, outputs = net.input(1), []
    for index in range(60):
        kinds = rng.choices(["range", "range", "shrink", "new"], k=rng.randint(1, 3))
        if rng.random() < 0.3 and len(kinds) < 3:
            kinds.insert(rng.randint(0, len(kinds)), "ellipsis")
        begin, end = ([rng.randint(-2, 1) if k == "shrink" else rng.randint(-5, 5) for k in kinds] for _ in range(2))
        steps = [rng.choice([1, 1, 2, -1, -2]) if kind == "range" else 1 for kind in kinds]
        ranges, shrinks, news, dots = (
            sum(1 << i for i, k in enumerate(kinds) if k == kind) for kind in ("range", "shrink", "new", "ellipsis")
        )
        masks = {"beginMask": rng.getrandbits(3) & ranges, "endMask": rng.getrandbits(3) & ranges}
        masks |= {"shrinkAxisMask": shrinks, "newAxisMask": news, "ellipsisMask": dots}
        if news.bit_count() < 3:
            y = net.op("STRIDED_SLICE", X + index, begin, end, steps, **masks)
            outputs.append(net.op("MUL", x, y))
    result, _ = optimized(net.save(tmp_path / "in.tflite", *outputs))
    assert op_names(result).count("STRIDED_SLICE") < len(outputs) / 2
