"""Quantize and Dequantize pairs, with grids that agree or nearly do."""

from dataclasses import dataclass

import numpy as np

from ..builder import Builder, Value
from ..dims import need, static
from ..operators import FLOAT, INT8, UINT8
from .elementwise import clip
from .forms import matmul, transpose
from .movement import RESHAPES, any_transpose
from .registry import chain, motif


@dataclass
class Grid:
    dtype: np.dtype
    scale: np.ndarray
    zero: np.ndarray | None
    axis: int | None = None

    def apply(self, g: Builder, op: str, x: Value) -> Value:
        need(self.axis is None or (g.opset >= 13 and x.shape[self.axis :][:1] == self.scale.shape))
        zero = None if self.zero is None else g.constant(self.zero, self.dtype)
        dtype = self.dtype if op == "QuantizeLinear" else FLOAT
        return g.op(op, x, g.constant(self.scale, FLOAT), zero, axis=self.axis, shape=x.shape, dtype=dtype)

    def snap(self, g: Builder, x: Value) -> Value:
        need(x.dtype == FLOAT)
        return self.apply(g, "DequantizeLinear", self.apply(g, "QuantizeLinear", x))


def any_grid(g: Builder, x: Value) -> Grid:
    dtype = g.pick(INT8, UINT8)
    axis = g.axis(x) if x.rank and g.chance(0.2) else None
    shape = () if axis is None else (static(x.shape[axis]),)
    zero = np.full(shape, g.pick(0, 0, 3, np.iinfo(dtype).min))
    scale = g.numbers.choice([0.0078125, 6 / 255, 0.1, 0.25], shape)
    return Grid(dtype, np.asarray(scale), None if dtype == UINT8 and g.chance(0.2) else zero, axis)


def quantize_and_back(g: Builder, x: Value) -> Value:
    return any_grid(g, x).snap(g, x)


@motif(floats=True, weight=3)
def repeated_pairs(g: Builder, x: Value) -> Value:
    grid = any_grid(g, x)
    y = grid.snap(g, chain(g, x, [clip], g.pick(0, 1)))
    y = chain(g, y, [clip, clip, any_transpose, *RESHAPES], g.pick(0, 0, 1))
    if g.chance(0.2):
        return g.op("Clip", y, min=g.pick(0.0, -50.0), max=g.pick(6.0, 99.0))
    return (grid if g.chance(0.7) else any_grid(g, y)).snap(g, y)


@motif((2, 3), floats=True, static=(-1,))
def quantized_weights(g: Builder, x: Value) -> Value:
    stored = g.weight(INT8, (3, x.shape[-1]))
    grid = any_grid(g, stored)
    need(grid.dtype == INT8)
    weights = transpose(g, grid.apply(g, "DequantizeLinear", stored), [1, 0])
    return g.op("Mul", matmul(g, quantize_and_back(g, x), weights), 0.5)
