"""Folded results and inferred shapes against ONNX Runtime, on the opsets, dtypes and corner cases that onnx's own
operator tests lack."""

import functools
import itertools
import os
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from command import optpipe

OPSETS = range(7, 24)
DTYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
FAR = 2**63 - 1

EXACT_UNARY = "Abs Neg Sign Relu Not BitwiseNot Ceil Floor Round Sqrt Reciprocal IsNaN IsInf ThresholdedRelu NonZero"
ROUNDED_UNARY = """Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Softplus Softsign
    Mish HardSwish HardSigmoid LeakyRelu Elu Selu Celu Shrink Gelu"""
EXACT_BINARY = """Add Sub Mul Div Min Max PRelu And Or Xor BitwiseAnd BitwiseOr BitwiseXor Equal Less Greater
    LessOrEqual GreaterOrEqual"""
ROUNDED_REDUCTIONS = """ReduceSum ReduceProd ReduceMean ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum
    ReduceLogSumExp"""
ROUNDED = {*f"{ROUNDED_UNARY} {ROUNDED_REDUCTIONS} Sum Mean Pow CumSum ScatterElements ScatterND".split()}


def ints(*items):
    return np.array(items, np.int64)


class Draw(random.Random):
    """Random operands of one dtype."""

    dtype = np.dtype("float32")

    def tensor(self, *shape, extremes=False):
        pool = [0, 1, 2, 3, 5, 7]
        if self.dtype.kind in "if":
            pool += [-1, -2, -5]
        if self.dtype.kind == "f":
            pool += [0.5, -2.5, 0.3, 1.7] + [np.inf, -np.inf, np.nan, -0.0] * extremes
        elif self.dtype.kind != "b" and extremes:
            pool += [np.iinfo(self.dtype).max, np.iinfo(self.dtype).max - 2, np.iinfo(self.dtype).min + 1]
        return np.array(self.choices(pool, k=int(np.prod(shape))), self.dtype).reshape(shape)

    def extreme(self, *shape):
        return self.tensor(*shape, extremes=self.flag())

    def indices(self, low, high, *shape):
        return ints(*self.choices(range(low, high), k=int(np.prod(shape)))).reshape(shape)

    def flag(self):
        return self.randrange(2)

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def bound(self):
        return self.choice([*range(-7, 8), FAR, -FAR, 2**31 - 1, -(2**31)])


def nonzero(array):
    return np.where(array == 0, np.ones_like(array), array)


def slice_arguments(r):
    steps = ints(r.choice([1, 1, 2, 3, -1, -1, -2]))
    return {"starts": ints(r.bound()), "ends": ints(r.bound()), "axes": ints(0), "steps": steps}


def pad_arguments(r):
    return {"pads": r.indices(-1, 3, 4), "mode": r.choice(["constant", "edge", "reflect", "wrap"])}


def reduction(r):
    axes = r.choice([None, ints(1), ints(0, -1), ints()])
    data = r.tensor(2, r.choice([0, 3, 3, 3]), 2)
    return [data], {"axes": axes, "keepdims": r.flag(), "noop_with_empty_axes": r.flag()}


def scatter_elements(r):
    operands = [r.tensor(3, 4), r.indices(-3, 3, 1, 3), r.tensor(1, 3)]
    return operands, {"axis": r.axis(2), "reduction": r.choice(["none", "add", "mul", "min", "max"])}


def cast(r):
    data = r.choice([r.extreme(6), abs(r.tensor(6))])
    return [data], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(r.choice(DTYPES)))}


def blocks(r):
    return [r.tensor(2, 8, 2, 4)], {"blocksize": 2, "mode": r.choice(["DCR", "CRD"])}


def arg_extreme(r):
    return [r.extreme(3, 4)], {"axis": r.axis(2), "keepdims": r.flag(), "select_last_index": r.flag()}


def for_each(names, make):
    return dict.fromkeys(names.split(), make)


# Each gives leading operands, and arguments by name; those that a version lacks are left out.
CASES = {
    **for_each(EXACT_UNARY, lambda r: ([r.extreme(3, 5)], {})),
    **for_each(ROUNDED_UNARY, lambda r: ([r.tensor(3, 5)], {"alpha": 0.7, "lambd": 1.5, "bias": 0.25})),
    **for_each(EXACT_BINARY, lambda r: ([r.extreme(2, 3, 4), nonzero(r.extreme(3, 1))], {})),
    **for_each("Sum Mean", lambda r: ([r.tensor(2, 3), r.tensor(2, 3), r.tensor(2, 3)], {})),
    **for_each(f"{ROUNDED_REDUCTIONS} ReduceMin ReduceMax", reduction),
    **for_each("ArgMax ArgMin", arg_extreme),
    **for_each("Scatter ScatterElements", scatter_elements),
    **for_each("DepthToSpace SpaceToDepth", blocks),
    "Pow": lambda r: ([r.tensor(2, 3), abs(r.tensor(3))], {}),
    "Mod": lambda r: ([r.extreme(2, 4), nonzero(r.extreme(4))], {"fmod": r.flag()}),
    "BitShift": lambda r: ([r.extreme(2, 4), r.tensor(4)], {"direction": r.choice(["LEFT", "RIGHT"])}),
    "Cast": cast,
    "Clip": lambda r: ([r.extreme(9)], {"min": r.choice([None, r.tensor()]), "max": r.choice([None, r.tensor()])}),
    "Where": lambda r: ([r.indices(0, 2, 2, 1, 3).astype(bool), r.tensor(4, 1), r.tensor(3)], {}),
    "Transpose": lambda r: ([r.tensor(35, 2, 37)], {"perm": r.choice([None, ints(*r.sample(range(3), 3))])}),
    "Concat": lambda r: ([r.tensor(2, n, 3) for n in (1, 0, 2)], {"axis": 1}),
    "Split": lambda r: ([r.tensor(2, 6)], {"axis": 1, **r.choice([{"split": ints(1, 5)}, {"num_outputs": 2}])}),
    "Slice": lambda r: ([r.tensor(r.randrange(6), 2)], slice_arguments(r)),
    "Pad": lambda r: ([r.tensor(3, 4)], {**pad_arguments(r), "value": 1.5, "constant_value": r.tensor()}),
    "Tile": lambda r: ([r.tensor(2, 3), r.indices(0, 3, 2)], {}),
    "Trilu": lambda r: ([r.tensor(2, 3, 4), r.indices(-5, 6)], {"upper": r.flag()}),
    "EyeLike": lambda r: ([r.tensor(3, 4)], {"k": r.randrange(-4, 5)}),
    "OneHot": lambda r: ([r.indices(r.choice([0, -5]), 5, 2, 3), ints(4), r.tensor(2)], {"axis": r.axis(3)}),
    "Gather": lambda r: ([r.tensor(3, 4), r.indices(-3, 3, *r.choice([(), (2, 2), (0,)]))], {"axis": r.axis(2)}),
    "GatherElements": lambda r: ([r.tensor(3, 4), r.indices(-3, 3, 2, 3)], {"axis": r.axis(2)}),
    "GatherND": lambda r: ([r.tensor(2, 3, 4), r.indices(-2, 2, 2, 3, 1 + r.flag())], {"batch_dims": r.flag()}),
    "ScatterND": lambda r: ([r.tensor(4, 3), r.indices(-4, 4, 2, 1), r.tensor(2, 3)], scatter_elements(r)[1]),
    "ReverseSequence": lambda r: ([r.tensor(3, 3, 2), r.indices(0, 4, 3)], {"batch_axis": 0, "time_axis": 1}),
    "Compress": lambda r: ([r.tensor(3, 4), r.indices(0, 2, 3).astype(bool)], {"axis": r.choice([None, 0, 1])}),
    "CumSum": lambda r: ([r.tensor(3, 4), r.indices(-2, 2)], {"exclusive": r.flag(), "reverse": r.flag()}),
    "TopK": lambda r: ([r.tensor(4, 5)], {"k": 3, "K": ints(3), "axis": r.axis(2), "largest": r.flag()}),
    "Unique": lambda r: ([r.tensor(6, 1)], {"axis": r.choice([None, 0, 1]), "sorted": r.flag()}),
    "CenterCropPad": lambda r: ([r.tensor(4, 5), r.indices(1, 8, 2)], {}),
}


@functools.cache
def schemas_of(op):
    """The op's versions, each with an opset that selects it."""
    found = {}
    for opset in OPSETS:
        if onnx.defs.has(op, opset) and not (schema := onnx.defs.get_schema(op, opset)).deprecated:
            found.setdefault(schema.since_version, (schema, opset))
    return list(found.values())


def make_node(schema, operands, arguments):
    """A node, and the constants that it reads."""
    arguments = {name: value for name, value in arguments.items() if value is not None}
    operands = [*operands, *(arguments.get(port.name) for port in schema.inputs[len(operands) :])]
    while operands[-1] is None:
        operands.pop()
    names = ["" if operand is None else f"in{i}" for i, operand in enumerate(operands)]
    count = 2 if schema.name == "Split" else len(schema.outputs)
    node = helper.make_node(schema.name, names, [f"out{i}" for i in range(count)])
    for name in sorted(arguments.keys() & schema.attributes.keys()):
        value, kind = np.asarray(arguments[name]).tolist(), int(schema.attributes[name].type)
        value = float(value) if kind == onnx.AttributeProto.FLOAT else value
        node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    return node, [numpy_helper.from_array(np.asarray(data), name) for name, data in zip(names, operands) if name]


def make_model(nodes, inputs, outputs, constants, opset):
    graph = helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def run(model, feeds=None):
    """The outputs on ONNX Runtime, or None if it refuses."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds or {})
    except Exception:
        return None


def optimize(model, folder):
    source, target = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    optpipe(source, target)
    return onnx.load(target)


def folded_outputs(model, folder):
    """The outputs, if they all became constants."""
    graph = optimize(model, folder).graph
    known = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            known[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity":
            known[node.output[0]] = known[node.input[0]]
        else:
            return None
    return [numpy_helper.to_array(known[value.name]) for value in graph.output]


def assert_same(got, want, is_rounded, context):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), context
    if is_rounded and want.dtype.kind == "f":
        tolerance = 1e-2 if want.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=context)
    else:
        np.testing.assert_array_equal(got, want, err_msg=context)


@pytest.mark.parametrize("op", CASES)
def test_folds_as_the_runtime_computes(op, tmp_path):
    draw, ran, folded = Draw(op), 0, 0
    rounds = int(os.environ.get("OPTPIPE_TEST_ROUNDS", "1"))
    for (schema, opset), dtype, _ in itertools.product(schemas_of(op), DTYPES, range(rounds)):
        draw.dtype = np.dtype(dtype)
        node, constants = make_node(schema, *CASES[op](draw))
        model = make_model([node], [], node.output, constants, opset)
        if (wanted := run(model)) is None:
            continue
        outputs = folded_outputs(model, tmp_path)
        ran, folded = ran + 1, folded + (outputs is not None)
        for got, want in zip(outputs or [], wanted):
            context = f"opset {opset}: {node}{[numpy_helper.to_array(constant) for constant in constants]}"
            assert_same(got, want, op in ROUNDED, context)
    assert folded > 0 and folded >= ran / 2


SYMBOLIC_CASES = {
    "Slice": slice_arguments,
    "Pad": pad_arguments,
    "Split": lambda r: {"num_outputs": 2},
    "Tile": lambda r: {"repeats": r.indices(0, 3, 2)},
}


@pytest.mark.parametrize("op", SYMBOLIC_CASES)
def test_lengths_hold_for_every_size_of_input(op, tmp_path):
    """Comparing a length with each small number shows whatever the optimizer believes about it."""
    draw = Draw(op)
    for _ in range(40 if op == "Slice" else 6):
        node, constants = make_node(onnx.defs.get_schema(op, 18), [np.zeros(())], SYMBOLIC_CASES[op](draw))
        constants[0] = numpy_helper.from_array(np.arange(8).reshape(8, 1), "numbers")
        nodes = [
            node,
            helper.make_node("Shape", [node.output[-1]], ["shape"]),
            helper.make_node("Less", ["shape", "numbers"], ["less"]),
        ]
        given = helper.make_tensor_value_info("in0", onnx.TensorProto.FLOAT, ["N", 3])
        model = make_model(nodes, [given], ["shape", "less"], constants, 18)
        optimized = optimize(model, tmp_path)
        for length in (0, 1, 2, 5, 9):
            feeds = {"in0": np.zeros((length, 3), np.float32)}
            if (wanted := run(model, feeds)) is not None:
                for got, want in zip(run(optimized, feeds), wanted):
                    assert_same(got, want, False, f"N={length}: {onnx.printer.to_text(model)}")


# Graphs whose outputs must all become constants.
CONSTANT_GRAPHS = {
    "scan-backwards-along-other-axes": """g () => (float[2] total, float[2,3] rows)
        <float[2] zero = {0,0}, float[2,3] x = {1,2,3,4,5,6}> {
        total, rows = Scan (zero, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1], body = b (float[2] s, float[2] c)
            => (float[2] t, float[2] r) { t = Add (s, c)  r = Mul (t, c) }> }""",
    "loop-grows-and-stops": """g () => (int64[?] all, int64[?] trips) <int64 n = {9}, bool go = {1}, int64[1] x = {7}> {
        all, trips = Loop (n, go, x) <body = b (int64 i, bool c, int64[?] s) => (bool more, int64[?] t, int64 j)
            <int64 two = {2}> { more = Less (i, two)  t = Concat <axis = 0> (s, s)  j = Identity (i) }> }""",
    "sequence-edited-and-mapped": """g () => (float[?,?] y, int64 n)
        <float[5,1] x = {1,2,3,4,5}, int64 two = {2}, int64 back = {-1}, int64 front = {0}> {
        a = SplitToSequence (x, two)  b = SequenceInsert (a, x, back)  c = SequenceErase (b, front)
        d = SequenceMap (c) <body = b (float[?,1] item) => (float[?,1] negated) { negated = Neg (item) }>
        y = ConcatFromSequence <axis = 0> (d)  n = SequenceLength (d) }""",
    "optional-sequence": """g () => (bool has, float[2] y) <float[2] x = {1,2}, int64 front = {0}> {
        s = SequenceConstruct (x, x)  o = Optional (s)  has = OptionalHasElement (o)
        t = OptionalGetElement (o)  y = SequenceAt (t, front) }""",
    "numbers-through-strings": """g () => (int64[2] y, float[2] z)
        <int64[2] x = {-9007199254740993, 4}, string[2] s = {"-1.5e2", "INF"}> {
        t = Cast <to = 8> (x)  y = Cast <to = 7> (t)  z = Cast <to = 1> (s) }""",
    "large-integer-to-float": """g () => (float[1] y) <int64[1] x = {1152921573326323713}> { y = Cast <to = 1> (x) }""",
    "both-branches-agree": """g (bool c, float[N,3] x) => (int64[1] width) {
        y = If (c) <then_branch = t () => (float[?,?] a) { a = Concat <axis = 0> (x, x) },
                    else_branch = e () => (float[?,?] b) { b = Neg (x) }>
        width = Shape <start = 1> (y) }""",
    "loop-runs-to-its-limit": """g (bool c, float[N,3] x) => (int64[1] trips, int64[1] width) <int64 n = {4}> {
        y, rows = Loop (n, "", x) <body = b (int64 i, bool go, float[?,?] s) => (bool more, float[?,?] t, int64 j) {
            more = Identity (go)  t = Concat <axis = 0> (s, x)  j = Identity (i) }>
        trips = Shape (rows)  width = Shape <start = 1> (y) }""",
}

# Nodes that fail at run time, or on which runtimes differ.
UNFOLDABLE_GRAPHS = {
    "division-by-zero": "g () => (int32 y) <int32 a = {1}, int32 b = {0}> { y = Div (a, b) }",
    "quotient-overflows": "g () => (int32[2] y) <int32[2] a = {-2147483648, 4}, int32[2] b = {-1, 2}>"
    "{ y = Div (a, b) }",
    "bad-index": "g () => (float y) <float[2] x = {1,2}, int64 i = {2}> { y = Gather (x, i) }",
    "cast-out-of-range": "g () => (uint8 y) <float x = {256}> { y = Cast <to = 2> (x) }",
    "float-to-string": "g () => (string y) <float x = {0.1}> { y = Cast <to = 8> (x) }",
    "shift-by-width": 'g () => (uint8 y) <uint8 a = {1}, uint8 b = {8}> { y = BitShift <direction = "LEFT"> (a, b) }',
    "endless-loop": """g () => (float y) <bool go = {1}, float x = {1}> { y = Loop ("", go, x)
        <body = b (int64 i, bool c, float s) => (bool more, float t) { more = Identity (c)  t = Neg (s) }> }""",
}


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')


@pytest.mark.parametrize("name", CONSTANT_GRAPHS)
def test_graph_folds(name, tmp_path):
    model = parse(CONSTANT_GRAPHS[name])
    feeds = {"c": np.array(True), "x": np.zeros((2, 3), np.float32)} if model.graph.input else {}
    outputs = folded_outputs(model, tmp_path)
    assert outputs is not None
    for got, want in zip(outputs, run(model, feeds)):
        assert_same(got, want, False, name)


@pytest.mark.parametrize("name", UNFOLDABLE_GRAPHS)
def test_graph_is_left_alone(name, tmp_path):
    assert folded_outputs(parse(UNFOLDABLE_GRAPHS[name]), tmp_path) is None
