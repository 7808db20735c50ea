"""Random attention blocks and look-alikes, whose axes are easy to confuse, held against a runtime."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import optpipe
from test_random_layouts import outputs_of

PROGRAMS = int(os.environ.get("OPTPIPE_RANDOM_PROGRAMS", "40"))
LOWEST = np.finfo(np.float32).min


class Block:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.weights, self.feeds, self.outputs = [], [], {}, []
        self.size = {axis: self.rng.choice([1, 2, 2, 2, 3]) for axis in "bgrstd"}

    def add(self, op, *operands, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, operands, [name], **attributes))
        return name

    def constant(self, numbers, dtype=np.int64):
        self.weights.append(numpy_helper.from_array(np.array(numbers, dtype), f"c{len(self.weights)}"))
        return self.weights[-1].name

    def feed(self, shape, boolean=False):
        name, numbers = f"x{len(self.feeds)}", self.numbers.standard_normal(shape, np.float32)
        self.feeds[name] = numbers > 0 if boolean else numbers
        return name

    def reshaped(self, x, shape):
        return self.add("Reshape", x, self.constant(shape))

    def scaled(self, x):
        op = self.rng.choice(["Mul", "Div", None])
        return self.add(op, x, self.constant(self.rng.choice([0.5, 3]), np.float32)) if op else x

    def order(self):
        return self.rng.choice([[0, 2, 1, 3], [0, 2, 1, 3], self.rng.sample(range(4), 4)])

    def heads(self, shape):
        order = self.order()
        stored = [shape[axis] for axis in order]
        x = self.reshaped(self.feed([*stored[:2], stored[2] * stored[3]]), stored)
        return self.add("Transpose", x, perm=np.argsort(order).tolist())

    def keys(self, cached):
        b, g, r, _, t, d = self.size.values()
        x = self.heads([b, g, t - cached, d])
        if cached:
            x = self.add("Concat", self.feed([b, g, 1, d]), x, axis=2)
            self.outputs.append(x)
        axis = self.rng.choice([2, 2, 2, 1])  # 1 tiles the heads, where 2 repeats each
        copies = self.constant([r if i == axis else 1 for i in range(5)])
        x = self.add("Expand", self.add("Unsqueeze", x, self.constant([axis])), copies)
        return self.reshaped(x, [b, g * r, t, d])

    def masked(self, scores, shape, fill):
        shape = [self.rng.choice([1, length]) for length in shape[self.rng.randrange(4) :]]
        keep, fill = self.feed(shape, boolean=True), self.constant(fill, np.float32)
        match self.rng.randrange(3):
            case 0:
                return self.add("Where", keep, scores, fill)
            case 1:
                return self.add("Add", self.add("Where", keep, self.constant(0, np.float32), fill), scores)
            case _:
                return self.add("Add", scores, self.feed(shape))

    def model(self):
        rng, (b, g, r, s, t, d) = self.rng, self.size.values()
        cached = t > 1 and rng.random() < 0.3
        keys = self.add("Transpose", self.keys(cached), perm=[0, 1, 3, 2])
        scores = self.scaled(self.add("MatMul", self.scaled(self.heads([b, g * r, s, d])), self.scaled(keys)))
        for fill in rng.sample([LOWEST, -np.inf, -3], rng.randrange(3)):
            scores = self.masked(scores, [b, g * r, s, t], fill)
        weights = self.add("Softmax", scores, axis=rng.choice([-1] * 9 + [2]))
        if rng.random() < 0.4:
            weights = self.add("Where", self.add("IsNaN", weights), self.constant(0, np.float32), weights)
        order = self.order()
        merged = self.add("Transpose", self.add("MatMul", weights, self.keys(cached)), perm=order)
        result = self.reshaped(merged, [0, 0, -1])

        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        ranks = {result: 3} | dict.fromkeys(self.outputs, 4)
        outputs = [helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, [None] * n) for y, n in ranks.items()]
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.weights)
        return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", 23)])


@pytest.mark.parametrize("options", ["", "--target onnxruntime", "--passes fuse-attention"])
def test_same_answers(options, tmp_path):
    source, result = tmp_path / "source.onnx", tmp_path / "result.onnx"
    fused = 0
    for seed in range(PROGRAMS):
        block = Block(seed)
        onnx.save(block.model(), source)
        optpipe(source, result, "--verify-each", *options.split())
        fused += any("Attention" in node.op_type for node in onnx.load(result).graph.node)
        for want, got in zip(outputs_of(source, block.feeds), outputs_of(result, block.feeds), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True, err_msg=f"seed {seed}")
    assert fused > PROGRAMS / 4
