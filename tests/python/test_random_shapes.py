"""Random programs of shape arithmetic must give the same answers wherever the original runs."""

import itertools
import os
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from command import optpipe

PROGRAMS = int(os.environ.get("OPTPIPE_RANDOM_PROGRAMS", "40"))
INPUTS = {"p": ("N", "M", 4), "q": ("M", "K"), "r": ("N", 1)}
REFUSALS = (runtime.Fail, runtime.InvalidArgument, runtime.RuntimeException)


def feeds_for(lengths):
    shapes = {name: [lengths.get(dim, dim) for dim in dims] for name, dims in INPUTS.items()}
    return {name: np.arange(np.prod(shape), dtype=np.float32).reshape(shape) for name, shape in shapes.items()}


class Program:
    """Grows a graph, and works out its values for one set of lengths so that it runs on those."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.opset = self.rng.choice([13, 14, 18])
        self.lengths = {name: self.rng.choice([2, 2, 4, 6]) for name in "NMK"}
        self.values = feeds_for(self.lengths)
        self.tensors = list(INPUTS)
        self.nodes, self.weights = [], []

    def constant(self, value):
        name = f"k{len(self.values)}"
        self.values[name] = np.array(value, dtype=np.int64)
        self.weights.append(numpy_helper.from_array(self.values[name], name))
        return name

    def add(self, op, operands, compute, **attributes):
        result = np.asarray(compute(*(self.values[operand] for operand in operands)))
        name = f"v{len(self.values)}"
        self.values[name] = result
        self.nodes.append(helper.make_node(op, operands, [name], **attributes))
        return name

    def dim(self, tensor, axis):
        shape = self.add("Shape", [tensor], lambda x: np.array(x.shape, dtype=np.int64))
        if self.rng.random() < 0.5:
            return self.add("Gather", [shape, self.constant([axis])], np.take)
        scalar = self.add("Gather", [shape, self.constant(axis)], np.take)
        return self.add("Unsqueeze", [scalar, self.constant([0])], lambda x, _: x[None])

    def number(self, wanted):
        """A vector of one element that is `wanted` for these lengths, and perhaps not for others."""
        tensor = self.rng.choice(self.tensors)
        shape = self.values[tensor].shape
        axis = shape.index(wanted) if wanted in shape else self.rng.randrange(len(shape))
        have = shape[axis]
        if self.rng.random() < 0.25 or (have != wanted and self.rng.random() < 0.3):
            return self.constant([wanted])
        dim = self.dim(tensor, axis)
        if have == wanted:
            return dim
        if wanted > 0 and have and wanted % have == 0:
            return self.add("Mul", [dim, self.number(wanted // have)], np.multiply)
        if wanted > 0 and have >= 2 * wanted and have // (have // wanted) == wanted:
            return self.add("Div", [dim, self.constant([have // wanted])], np.floor_divide)
        return self.add("Sub", [dim, self.constant([have - wanted])], np.subtract)

    def vector(self, numbers):
        return self.add("Concat", [self.number(n) for n in numbers], lambda *parts: np.concatenate(parts), axis=0)

    def reshape(self, x, shape):
        target = list(shape)
        at = self.rng.randrange(len(shape))
        if at and self.rng.random() < 0.5:
            target[at - 1 : at + 1] = [shape[at - 1] * shape[at]]
        elif shape[at] % 2 == 0:
            target[at : at + 1] = self.rng.sample([2, shape[at] // 2], 2)
        else:
            self.rng.shuffle(target)
        parts = [self.number(n) for n in target]
        has_wildcard = self.rng.random() < 0.4
        if has_wildcard:
            parts[self.rng.randrange(len(parts))] = self.constant([-1])
        allows_zero = {"allowzero": 1} if self.opset >= 14 and not has_wildcard and self.rng.random() < 0.5 else {}
        vector = self.add("Concat", parts, lambda *parts: np.concatenate(parts), axis=0)
        return self.add("Reshape", [x, vector], np.reshape, **allows_zero)

    def expand(self, x, shape):
        other = self.values[self.rng.choice(self.tensors)].shape
        target = [self.rng.choice(other) if n == 1 else self.rng.choice([1, n]) for n in (1, *shape)]
        vector = self.vector(target[self.rng.randrange(2) :])
        return self.add("Expand", [x, vector], lambda x, shape: x * np.ones(shape, np.float32))

    def slice(self, x, shape):
        axis = self.rng.randrange(len(shape))
        start, end = self.rng.choice([0, 1, -1, shape[axis] - 1]), shape[axis] + self.rng.choice([-1, 0, 0, 1])
        operands = [x, self.number(start), self.number(end), self.constant([axis])]
        return self.add("Slice", operands, lambda x, *_: x[(slice(None),) * axis + (slice(start, end),)])

    def combine(self, x, shape):
        return self.add("Add", [x, self.rng.choice(self.tensors)], np.add)

    def join(self, x, shape):
        axis = self.rng.randrange(len(shape))
        return self.add("Concat", [x, self.rng.choice(self.tensors)], lambda *p: np.concatenate(p, axis), axis=axis)

    def transpose(self, x, shape):
        return self.add("Transpose", [x], np.transpose)

    def fill(self, x, shape):
        return self.add("ConstantOfShape", [self.vector(shape)], lambda shape: np.zeros(shape, np.float32))

    def grow(self):
        steps = [self.reshape, self.reshape, self.expand, self.slice, self.combine, self.combine, self.join]
        x = self.rng.choice(self.tensors[-4:])
        try:
            made = self.rng.choice([*steps, self.transpose, self.fill])(x, self.values[x].shape)
        except (ValueError, np.exceptions.AxisError):
            return
        if 0 < self.values[made].size < 500 and self.values[made].ndim <= 5:
            self.tensors.append(made)

    def model(self):
        while len(self.tensors) < len(INPUTS) + 6:
            self.grow()
        outputs = self.tensors[-3:]
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.insert(0, node)
        graph = helper.make_graph(
            nodes,
            "random",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in INPUTS.items()],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * self.values[name].ndim)
                for name in outputs
            ],
            [weight for weight in self.weights if weight.name in needed],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", self.opset)])


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(path, options)


def concat_probe(path):
    """A session that shows the operands of each Concat, and those nodes."""
    model = onnx.load(path)
    joins = [node for node in model.graph.node if node.op_type == "Concat"]
    shown = {name for node in joins for name in node.input} - {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(shown))
    return session_of(model.SerializeToString()), joins


def joins_unlike_shapes(probe, feeds):
    """The runtime lets an empty operand of any shape by, and may then return uninitialized memory."""
    session, joins = probe
    values = dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))
    return any(
        len({tuple(np.delete(values[name].shape, node.attribute[0].i)) for name in node.input}) > 1 for node in joins
    )


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_same_answers_and_true_shapes(seed, tmp_path):
    source, result, again = (tmp_path / f"{name}.onnx" for name in ("source", "result", "again"))
    onnx.save(Program(seed).model(), source)
    optpipe(source, result)
    optpipe(result, again)
    assert again.read_bytes() == result.read_bytes()

    before, after, probe = session_of(source), session_of(result), concat_probe(source)
    declared = [output.type.tensor_type.shape.dim for output in onnx.load(result).graph.output]
    runs = 0
    for numbers in itertools.product([0, 1, 2, 4, 6], repeat=3):
        lengths = dict(zip("NMK", numbers, strict=True))
        try:
            expected = before.run(None, feeds_for(lengths))
        except REFUSALS:
            continue
        if joins_unlike_shapes(probe, feeds_for(lengths)):
            continue
        runs += 1
        for want, got, dims in zip(expected, after.run(None, feeds_for(lengths)), declared, strict=True):
            np.testing.assert_array_equal(got, want, str(lengths), strict=True)
            for dim, length in zip(dims, want.shape, strict=True):
                stated = dim.dim_value if dim.HasField("dim_value") else lengths.get(dim.dim_param, length)
                assert stated == length, lengths
    assert runs
