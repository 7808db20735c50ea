"""Activations, norms and rearrangements that are spelled out, with a constant or an axis wrong at times."""

import math

import numpy as np

from ..builder import Builder, Value
from ..dims import need, product, sizes_of, static
from ..operators import BOOL, FLOAT, HALF, element_type
from . import forms
from .forms import reduce, reshape, transpose
from .movement import RANKED
from .registry import motif
from .weights import norm


def about(g: Builder, x: Value, number: float) -> Value:
    shape = g.usually((), (1,), (1,) * (x.rank + 1))
    return g.constant(np.full(shape, g.usually(number, number, number * 1.25)), x.dtype)


def times(g: Builder, x: Value, factor: float) -> Value:
    return g.op("Mul", x, about(g, x, factor)) if g.chance() else g.op("Div", x, about(g, x, 1 / factor))


def same(g: Builder, x: Value) -> Value:
    """The value that a pattern reads a second time."""
    return x if g.chance(0.95) else g.input(x.dtype, x.shape)


def square(g: Builder, x: Value) -> Value:
    return g.op("Pow", x, g.usually(2, 4)) if g.chance() else g.op("Mul", x, x)


@motif(floats=True, weight=3)
def gelu(g: Builder, x: Value) -> Value:
    if g.chance():
        gate = g.op("Erf", times(g, x, math.sqrt(0.5)))
    else:
        cube = g.op("Pow", x, 3) if g.chance() else g.op("Mul", square(g, x), x)
        inner = g.op("Add", same(g, x), g.op("Mul", cube, about(g, x, 0.044715)))
        gate = g.op("Tanh", g.op("Mul", inner, about(g, x, math.sqrt(2 / math.pi))))
    a, b, c = g.rng.sample([g.op("Add", gate, about(g, x, 1)), same(g, x), about(g, x, 0.5)], 3)
    y = g.op("Mul", g.op("Mul", a, b), c)
    return forms.linear(g, y, 2) if y.rank and g.chance(0.2) else y


@motif(floats=True, weight=2)
def hard_gate(g: Builder, x: Value) -> Value:
    if g.chance(0.3):
        return g.op("Mul", same(g, x), g.op("HardSigmoid", x, alpha=g.usually(1 / 6, 0.2), beta=g.usually(0.5, 0.25)))
    if g.chance(0.3):
        gate = g.op("Clip", g.op("Add", times(g, x, 1 / 6), about(g, x, 0.5)), min=0.0, max=g.usually(1.0, 2.0))
        return g.op("Mul", gate, x) if g.chance() else gate
    gate = g.op("Clip", g.op("Add", x, about(g, x, 3)), min=g.usually(0.0, -1.0), max=g.usually(6.0, 5.0))
    if g.chance():
        return times(g, g.op("Mul", gate, same(g, x)), 1 / 6)
    return g.op("Mul", times(g, gate, 1 / 6), same(g, x)) if g.chance() else times(g, gate, 1 / 6)


@motif(floats=True, weight=2)
def smooth_gate(g: Builder, x: Value) -> Value:
    if g.chance():
        return g.op("Mul", same(g, x), g.op("Sigmoid", g.op("Mul", x, about(g, x, 1.702)) if g.chance(0.3) else x))
    if x.is_rounded or g.chance():
        return g.op("Mul", same(g, x), g.op("Tanh", g.op("Softplus", x)))
    if g.chance():
        return g.op("Div", about(g, x, 1), g.op("Add", g.op("Exp", g.op("Neg", x)), about(g, x, 1)))
    return g.op("Mul", x, g.op("Tanh", g.op("Log", g.op("Add", g.op("Exp", x), about(g, x, 1)))))


@motif(floats=True, weight=2)
def leaky(g: Builder, x: Value) -> Value:
    slope = g.weight(x.dtype, g.constant_shape(x))
    if g.chance(0.3):
        return g.op(g.usually("Max", "Min"), x, g.op("Mul", x, slope))
    if g.chance():
        op = g.pick("Greater", "GreaterOrEqual", "Less")
        branches = [x, g.op("Mul", x, slope)][:: g.usually(1, -1) * (-1 if op == "Less" else 1)]
        return g.op("Where", g.op(op, x, g.usually(0, 1), dtype=BOOL), *branches)
    if g.chance():
        return g.op("Add", g.op("Relu", x), g.op("Mul", g.op("Min", same(g, x), g.constant(0, x.dtype)), slope))
    return g.op(g.pick("Add", "Sub"), g.op("Relu", x), g.op("Mul", g.op("Relu", g.op("Neg", x)), slope))


def over_root(g: Builder, x: Value, variance: Value) -> Value:
    padded = g.op("Add", variance, about(g, x, g.pick(0.125, 0.125, 1e-5)))
    if g.chance(0.15):
        return g.op("Mul", x, g.op("Pow", padded, -0.5))
    root = g.op("Sqrt", padded)
    if g.chance():
        return g.op("Div", x, root)
    return g.op("Mul", x, g.op("Reciprocal", root) if g.chance() else g.op("Div", 1, root))


def affine(g: Builder, x: Value, shape: tuple) -> Value:
    for op in ("Mul", "Add"):
        if g.chance(0.75):
            x = g.op(op, x, g.weight(x.dtype, g.usually(shape, g.constant_shape(x))))
    return x


@motif(RANKED, floats=True, static=(-1,), weight=6)
def spelled_norm(g: Builder, x: Value) -> Value:
    axes = g.pick([-1], [-1], [-1], [*range(g.axis(x), x.rank)], g.some(range(x.rank)))
    wide = forms.cast(g, x, FLOAT) if x.dtype == HALF and g.chance() else x
    centered = g.op("Sub", same(g, wide), reduce(g, "ReduceMean", wide, axes)) if g.chance(0.6) else wide
    variance = reduce(g, g.usually("ReduceMean", "ReduceSum"), square(g, centered), g.usually(axes, [0]))
    y = over_root(g, g.usually(centered, wide), variance)
    if wide is not x:
        y = g.op("Cast", y, to=element_type(HALF), dtype=HALF)
    return affine(g, y, x.shape[axes[0] :] if g.chance() else x.shape[-1:])


@motif((3, 4), floats=True, static=(1,), weight=2)
def group_norm(g: Builder, x: Value) -> Value:
    groups = forms.divisor(g, x.shape[1])
    need(min(sizes_of(product(x.shape[1:]))))
    grouped = reshape(g, x, (x.shape[0], groups, product(x.shape[1:]) // groups))
    scale, shift = (g.constant(np.full(groups, g.usually(number, 2)), x.dtype) for number in (1, 0))
    y = g.op("InstanceNormalization", grouped, scale, shift, epsilon=0.125, shape=grouped.shape)
    return affine(g, reshape(g, y, x.shape), (x.shape[1],) + (1,) * (x.rank - 2))


@motif(RANKED, floats=True, weight=2)
def unit_length(g: Builder, x: Value) -> Value:
    x = g.input(x.dtype, x.shape)  # with no vector of zeros, which `aggressive` turns from NaN into 0
    axes = g.usually([g.axis(x)], g.some(range(x.rank)))
    if g.chance():
        size = reduce(g, g.pick("ReduceL2", "ReduceL1"), x, axes)
    else:
        size = g.op("Sqrt", reduce(g, "ReduceSum", square(g, x), axes))
    size = g.op("Clip", size, min=g.usually(1e-12, 1.0)) if g.chance(0.7) else size
    return g.op("Div", same(g, x), forms.expand(g, size, x.shape) if g.chance(0.3) else size)


@motif(RANKED, floats=True, weight=2)
def spelled_softmax(g: Builder, x: Value) -> Value:
    axes = g.usually([g.axis(x)], g.some(range(x.rank)))
    shifted = g.op("Sub", x, reduce(g, "ReduceMax", x, axes)) if x.is_rounded or g.chance(0.7) else x
    powers = g.op("Exp", shifted)
    total = reduce(g, "ReduceSum", powers, axes if x.is_rounded else g.usually(axes, [0]), g.usually(True, False))
    return g.op("Div", powers, total) if g.chance(0.7) else g.op("Sub", shifted, g.op("Log", total))


@motif((4,), static=(1,), weight=2)
def depth_to_space(g: Builder, x: Value) -> Value:
    batch, channels, height, width = x.shape
    need(static(channels) % 4 == 0)
    depth = channels // 4
    blocks, perm = g.pick(((2, 2, depth), [0, 3, 4, 1, 5, 2]), ((depth, 2, 2), [0, 1, 4, 2, 5, 3]))
    y = transpose(g, reshape(g, x, (batch, *blocks, height, width)), g.usually(perm, [0, 1, 4, 3, 5, 2]))
    return reshape(g, y, (batch, depth, *g.usually((height * 2, width * 2), (width * 2, height * 2))))


@motif((4,), static=(2, 3))
def space_to_depth(g: Builder, x: Value) -> Value:
    batch, channels, height, width = x.shape
    if g.chance(0.3):
        corners = g.pick([(0, 0), (0, 1), (1, 0), (1, 1)], [(0, 0), (1, 0), (0, 1), (1, 1)])
        parts = [forms.slice_axes(g, x, {2: (row, forms.END, 2), 3: (column, forms.END, 2)}) for row, column in corners]
        return forms.concat(g, parts, 1)
    y = reshape(g, x, (batch, channels, height // 2, 2, width // 2, 2))
    y = transpose(g, y, g.pick([0, 3, 5, 1, 2, 4], [0, 3, 5, 1, 2, 4], [0, 1, 3, 5, 2, 4]))
    return reshape(g, y, (batch, channels * 4, height // 2, width // 2))


@motif(floats=True, weight=3)
def whole_activation(g: Builder, x: Value) -> Value:
    """For targets that lack it."""
    op = g.pick("Gelu", "Swish", "Mish", "HardSwish", "HardSigmoid", "Celu", "Selu", "Softsign", "PRelu", "Elu")
    if op == "PRelu":
        return g.op(op, x, g.weight(x.dtype, g.narrowed(x.shape)))
    return g.op(op, x, approximate=g.pick("none", "tanh") if op == "Gelu" else None)


@motif((4,), floats=True, static=(1,))
def whole_norm(g: Builder, x: Value) -> Value:
    need(min(sizes_of(product(x.shape))) and not x.is_rounded)
    if g.opset < 21 or g.chance(0.3):
        return g.op("LpNormalization", x, axis=g.axis(x), p=g.pick(1, 2))
    weights = [g.weight(x.dtype, x.shape[1:2]) for _ in range(2)]
    return g.op(
        "GroupNormalization", x, *weights, num_groups=forms.divisor(g, x.shape[1]), epsilon=0.125, shape=x.shape
    )


@motif((3,), floats=True, static=(-1,), weight=2)
def residual_layer(g: Builder, x: Value) -> Value:
    y = forms.linear(g, x, static(x.shape[-1]), g.chance(0.7))
    return gelu(g, y) if g.chance(0.3) else g.pick(norm, spelled_norm)(g, g.op("Add", y, g.usually(x, g.partner(x))))
