"""Ops between two Transposes that may cancel."""

import numpy as np

from ..builder import Builder, Value
from ..dims import in_each_run, need, product, sizes_of
from ..operators import FLOAT
from . import movement
from .elementwise import any_cast, binary, clip, unary, with_constant
from .forms import concat, shape_vector, transpose
from .quantized import quantize_and_back
from .registry import chain, motif


@motif(movement.RANKED, floats=True)
def softmax(g: Builder, x: Value) -> Value:
    if not x.is_rounded and g.chance(0.1):
        return g.op("Hardmax", x, axis=g.spell(g.axis(x), x.rank))
    y = g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.spell(g.pick(-1, g.axis(x)), x.rank))
    # A rounded operand may be large, and then Log meets an underflow.
    return g.op("Log", y) if not x.is_rounded and g.chance(0.3) else y


def resize(g: Builder, x: Value) -> Value:
    need(x.rank == 4 and x.is_float)
    factor = g.pick(2, 2, 1.5, 0.75)
    scales = [
        factor if is_scaled else 1 for is_scaled in g.pick([0, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 1, 0])
    ]
    shape = [in_each_run(lambda size, axis: int(size * scales[axis]), *pair) for pair in zip(x.shape, range(4))]
    need(min(sizes_of(product(shape[1:]))))
    mode = g.pick("nearest", "linear") if scales[1] == 1 else "nearest"
    if g.opset < 11:
        return g.op("Resize", x, g.constant(scales, FLOAT), mode=mode, shape=shape)
    roi = g.constant([], FLOAT) if g.opset < 13 else None
    extent = [None, shape_vector(g, shape)] if g.opset >= 13 and g.chance(0.4) else [g.constant(scales, FLOAT)]
    sampling = g.pick(None, "asymmetric", "align_corners", "pytorch_half_pixel")
    return g.op("Resize", x, roi, *extent, mode=mode, coordinate_transformation_mode=sampling, shape=shape)


@motif((4,), floats=True)
def upsample(g: Builder, x: Value) -> Value:
    return resize(g, x)


@motif((2, 3, 3, 4, 4), weight=8)
def between_transposes(g: Builder, x: Value) -> Value:
    perm = g.rng.sample(range(x.rank), x.rank)
    back = [int(axis) for axis in np.argsort(perm)]

    def transposed_like(g: Builder, y: Value) -> Value:
        need(y.rank == x.rank)
        return transpose(g, g.variable(y.dtype, [y.shape[axis] for axis in back]), perm)

    def join(g: Builder, y: Value) -> Value:
        other = transposed_like(g, y)
        return concat(g, [y, other], g.axis(y)) if g.chance() else g.op(g.pick("Add", "Mul", "Sub"), y, other)

    steps = [unary, binary, with_constant, clip, any_cast, join, join, softmax, resize, quantize_and_back]
    y = chain(g, transpose(g, x, perm), steps + movement.MOVES[1:] + [movement.any_unsqueeze], g.pick(0, 1, 1, 2, 3))
    return transpose(g, y, back) if y.rank == x.rank and g.chance(0.85) else movement.any_transpose(g, y)
