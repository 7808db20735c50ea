"""Random chains of TFLite ops give the same answers after the default pipeline, resized or not."""

import math
import os
import random

import numpy as np
import pytest

from tflite_models import Net, floats, optimized

SEEDS = range(int(os.environ.get("OPTPIPE_SEEDS", "40")))


class Chain:
    """Each step takes the latest value, of shape `shape` at batch 1, and returns the next."""

    def __init__(self, seed):
        self.rng, self.net = random.Random(seed), Net()
        self.dtype = self.rng.choice(["float32", "float32", "int8", "uint8"])
        self.numbers = self.fresh_numbers()
        self.shape = [1, self.rng.randint(5, 9), self.rng.randint(5, 9), self.rng.choice([1, 2, 8])]
        self.x = self.net.input(*self.shape, **self.numbers)

    def fresh_numbers(self):
        zero = self.rng.randint(-30, 30) + 128 * (self.dtype == "uint8")
        return {
            "dtype": self.dtype,
            "quantized": None if self.dtype == "float32" else (self.rng.uniform(0.05, 0.2), zero),
        }

    def constant(self, *shape):
        if self.dtype == "float32":
            return floats(*shape)
        zero = 128 * (self.dtype == "uint8")
        return self.net.constant((floats(*shape) * 60 + zero).astype(self.dtype), quantized=(0.005, zero))

    def bias(self, count):
        if self.dtype == "float32":
            return floats(count)
        scale = self.numbers["quantized"][0] * 0.005
        return self.net.constant((floats(count) * 500).astype(np.int32), quantized=(scale, 0))

    def add(self, op, *operands, rescales=False, **options):
        if rescales:
            self.numbers = self.fresh_numbers()
        self.x = self.net.op(op, self.x, *operands, **self.numbers, **options)

    def convolution(self):
        size, stride, channels = self.rng.randint(1, 3), self.rng.choice([1, 1, 2]), self.shape[3]
        pads = self.rng.choice([[(size - 1) // 2, size // 2], [0, 1], [1, 1]])
        if min(self.shape[1:3]) + sum(pads) < size:
            return
        self.add("PAD", [[0, 0], pads, pads, [0, 0]])
        options = {"padding": 1, "strideH": stride, "strideW": stride, "rescales": True}
        if self.rng.random() < 0.5:
            self.add("CONV_2D", self.constant(channels, size, size, channels), self.bias(channels), **options)
        else:
            weights = self.constant(1, size, size, channels)
            self.add("DEPTHWISE_CONV_2D", weights, self.bias(channels), depthMultiplier=1, **options)
        self.shape[1:3] = [(length + sum(pads) - size) // stride + 1 for length in self.shape[1:3]]

    def dense(self):
        weights, bias = self.constant(8, self.shape[3]), self.bias(8)
        self.add("RESHAPE", [-1, self.shape[3]])
        self.add("FULLY_CONNECTED", weights, bias, rescales=True)
        self.shape[3] = 8
        self.add("RESHAPE", [-1, *self.shape[1:]])

    def pool(self):
        op = self.rng.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
        self.add(op, strideH=1, strideW=1, filterHeight=2, filterWidth=2)

    def arithmetic(self):
        shape = self.rng.choice([[], self.shape[3:], self.shape[2:], [self.shape[2], 1]])
        self.add(self.rng.choice(["ADD", "SUB", "MUL"]), self.constant(*shape), rescales=True)

    def activation(self):
        self.add(self.rng.choice(["RELU", "RELU6", "RELU_N1_TO_1"]), rescales=self.rng.random() < 0.2)

    def transpose(self):
        perm = [0, *self.rng.sample([1, 2, 3], 3)]
        self.add("TRANSPOSE", perm)
        self.shape = [self.shape[axis] for axis in perm]

    def reshape(self):
        self.shape = self.rng.choice([self.shape, [1, 1, math.prod(self.shape[1:3]), self.shape[3]]])
        self.add("RESHAPE", [-1, *self.shape[1:]])

    def add_and_drop_an_axis(self):
        axis = self.rng.randint(1, 4)
        self.add("EXPAND_DIMS", axis)
        self.add("SQUEEZE", squeezeDims=[axis])


@pytest.mark.parametrize("seed", SEEDS)
def test_chain(tmp_path, seed):
    chain = Chain(seed)
    resized = [[3, *chain.shape[1:]]]
    steps = [chain.convolution, chain.dense, chain.pool, chain.arithmetic, chain.activation]
    for step in chain.rng.choices([*steps, *steps, chain.transpose, chain.reshape, chain.add_and_drop_an_axis], k=10):
        step()
    source = chain.net.save(tmp_path / "in.tflite", chain.x)
    if seed % 2:
        optimized(source, resized=resized)
    else:
        optimized(source, "--dim", "batch=1")
