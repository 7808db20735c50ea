"""Random graphs that are full of Transposes must give the same answers, with no more nodes."""

import os
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from command import optpipe

PROGRAMS = int(os.environ.get("OPTPIPE_RANDOM_PROGRAMS", "60"))
KINDS = 5 * ["Transpose"] + 2 * ["Sub", "Reshape"] + ["Concat", "Split", "Pad", "Reduce", "Unary"]


class Graph:
    """Grows a graph, keeping a tensor of zeros for each value to know its shape by."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.inputs = {name: self.rng.choices([1, 2, 2, 3, 4], k=self.rng.choice([3, 4])) for name in "xy"}
        self.values = {name: np.zeros(shape) for name, shape in self.inputs.items()}
        self.nodes, self.weights = [], []

    def constant(self, value, dtype=np.int64):
        self.weights.append(numpy_helper.from_array(np.array(value, dtype), f"k{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, op, operands, *results, **attributes):
        names = [f"v{len(self.values) + i}" for i in range(len(results))]
        self.nodes.append(helper.make_node(op, operands, names, **attributes))
        self.values.update(zip(names, results, strict=True))
        return names[0]

    def transpose(self, x, perm):
        return self.add("Transpose", [x], self.values[x].transpose(perm), perm=perm)

    def partner(self, shape):
        """A value of this shape, transposed into it if need be, or else a constant."""
        alike = [name for name, value in self.values.items() if sorted(value.shape) == sorted(shape)]
        if not alike or self.rng.random() < 0.2:
            return self.constant(np.arange(np.prod(shape)).reshape(shape) % 5 - 2, np.float32)
        name = self.rng.choice(alike)
        perm = np.argsort(self.values[name].shape)[np.argsort(np.argsort(shape))].tolist()
        return name if self.values[name].shape == tuple(shape) else self.transpose(name, perm)

    def grow(self):
        rng = self.rng
        x = rng.choice([name for name, value in self.values.items() if value.ndim > 1 and value.size < 2000][-3:])
        v = self.values[x]
        axis = rng.randrange(-v.ndim, v.ndim)
        match rng.choice(KINDS):
            case "Transpose":
                self.transpose(x, rng.sample(range(v.ndim), v.ndim))
            case "Sub":
                shape = [rng.choice([1, n, n, n]) for n in v.shape[rng.choice([0, 0, 0, 1]) :]]
                self.add("Sub", rng.sample([x, self.partner(shape)], 2), v)
            case "Reshape":
                lengths = [p for n in v.shape for p in ([2, n // 2] if n % 2 == 0 and n > 2 else [n])]
                lengths = rng.choice([[n for n in lengths if n > 1] + [1, 1], lengths, [1, *lengths]])
                while len(lengths) > rng.randint(2, 5):
                    at = rng.randrange(len(lengths) - 1)
                    lengths[at : at + 2] = [lengths[at] * lengths[at + 1]]
                self.add("Reshape", [x, self.constant(lengths)], v.reshape(lengths))
            case "Concat":
                self.add("Concat", [x, self.partner(v.shape)], np.concatenate([v, v], axis), axis=axis)
            case "Split" if v.shape[axis] > 1:
                self.add("Split", [x, self.constant([1, v.shape[axis] - 1])], *np.split(v, [1], axis), axis=axis)
            case "Pad":
                pads = np.array(rng.choices([0, 0, 1], k=2 * v.ndim))
                self.add("Pad", [x, self.constant(pads)], np.pad(v, pads.reshape(2, -1).T), mode="edge")
            case "Reduce":
                keeps = rng.randrange(2)
                self.add("ReduceSum", [x, self.constant([axis])], v.sum(axis, keepdims=keeps), keepdims=keeps)
            case _:
                self.add(*rng.choice([("Tanh", [x]), ("Softmax", [x])]), v)

    def model(self):
        for _ in range(self.rng.randint(4, 16)):
            self.grow()
        read = {name for node in self.nodes for name in node.input}
        made = [name for node in self.nodes for name in node.output]
        shapes = {
            name: [None] * self.values[name].ndim for name in made if name not in read or self.rng.random() < 0.05
        }
        inputs, outputs = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in side.items()]
            for side in (self.inputs, shapes)
        )
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def outputs_of(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_same_answers_and_no_more_nodes(seed, tmp_path):
    source, result, again = (tmp_path / f"{name}.onnx" for name in ("source", "result", "again"))
    graph = Graph(seed)
    onnx.save(graph.model(), source)
    optpipe(source, result, "--verify-each")
    optpipe(result, again)
    assert again.read_bytes() == result.read_bytes()
    assert sum(node.op_type != "Identity" for node in onnx.load(result).graph.node) <= len(graph.nodes)

    numbers = np.random.default_rng(seed)
    feeds = {name: numbers.standard_normal(shape, np.float32) for name, shape in graph.inputs.items()}
    for want, got in zip(outputs_of(source, feeds), outputs_of(result, feeds), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
