"""Convolutions, matrix products, pools and norms, with what may fold into their weights."""

import numpy as np

from ..builder import Builder, Value
from ..dims import Dim, in_each_run, need, product, sizes_of, static
from ..operators import INT64
from . import forms
from .elementwise import unary, with_constant
from .forms import linear, matmul, reshape, swap_last_axes
from .movement import RESHAPES, any_transpose
from .registry import Step, alike, chain, motif


def bias(g: Builder, x: Value, shape: tuple[Dim, ...]) -> Value | None:
    if g.chance(0.15):
        return g.constant(np.zeros(tuple(map(static, shape))), x.dtype)
    return g.weight(x.dtype, shape) if g.chance(0.6) else None


def window(g: Builder, x: Value, dilates: bool, is_transposed: bool = False) -> tuple[list[Dim], dict]:
    """The spatial dims of the result, and the attributes that give them."""
    need(x.rank in (3, 4))
    kernel = [g.pick(1, 2, 3, 3) for _ in x.shape[2:]]
    strides = [g.pick(1, 1, 2) for _ in kernel]
    auto_pad = None if is_transposed else g.usually(None, "VALID", "SAME_UPPER", "SAME_LOWER")
    dilations = [g.usually(1, 2) if dilates and not auto_pad else 1 for _ in kernel]
    is_padded = not auto_pad and g.chance()
    pads = [g.rng.randrange(size) * is_padded for size in kernel * 2]

    def result(axis: int, size: int) -> int:
        reach = (kernel[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[axis + len(kernel)]
        if is_transposed:
            return (size - 1) * strides[axis] + reach
        return (size - (1 if auto_pad and auto_pad != "VALID" else reach)) // strides[axis] + 1

    dims = [in_each_run(result, axis, dim) for axis, dim in enumerate(x.shape[2:])]
    # The runtime answers nonsense for a window that does not fit.
    need(all(min(sizes_of(dim)) > 0 for dim in (*dims, *x.shape[1:])))
    return dims, {
        "kernel_shape": kernel,
        "strides": strides,
        "dilations": dilations if max(dilations) > 1 else None,
        "pads": pads if is_padded else None,
        "auto_pad": auto_pad,
    }


def conv(g: Builder, x: Value) -> Value:
    is_transposed = g.chance(0.25)
    dims, attributes = window(g, x, True, is_transposed)
    group = g.pick(1, forms.divisor(g, x.shape[1]))
    channels = group * g.pick(1, 2, 3)
    sides = (x.shape[1], channels // group) if is_transposed else (channels, x.shape[1] // group)
    operands = x, g.weight(x.dtype, (*sides, *attributes["kernel_shape"])), bias(g, x, (channels,))
    op = "ConvTranspose" if is_transposed else "Conv"
    return g.op(op, *operands, group=group, shape=(x.shape[0], channels, *dims), **attributes)


def pool(g: Builder, x: Value) -> Value:
    if g.chance(0.15):
        need(x.rank > 2 and all(min(sizes_of(dim)) for dim in x.shape[1:]))
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x, shape=x.shape[:2] + (1,) * (x.rank - 2))
    op = g.pick("MaxPool", "AveragePool")
    dims, attributes = window(g, x, False)
    need(not attributes["auto_pad"] or max(attributes["strides"]) == 1)
    if op == "MaxPool" and g.opset >= 8 and not x.is_rounded and g.chance(0.15):
        shape = (*x.shape[:2], *dims)
        return g.multiple(op, [x], [(x.dtype, shape), (INT64, shape)], **attributes)[0]
    counts_pads = g.pick(None, 1) if op == "AveragePool" else None
    return g.op(op, x, count_include_pad=counts_pads, shape=(*x.shape[:2], *dims), **attributes)


def batch_norm(g: Builder, x: Value) -> Value:
    need(x.rank >= 2)
    operands = [g.weight(x.dtype, x.shape[1:2], is_positive=i == 3) for i in range(4)]
    return g.op("BatchNormalization", x, *operands, epsilon=g.pick(None, 0.25), shape=x.shape)


def norm(g: Builder, x: Value) -> Value:
    if g.chance(0.3):
        need(x.rank >= 3 and min(sizes_of(product(x.shape[2:]))) > 1)
        operands = [g.weight(x.dtype, x.shape[1:2]) for _ in range(2)]
        return g.op("InstanceNormalization", x, *operands, epsilon=0.125, shape=x.shape)
    axis, op = g.usually(-1, g.axis(x)), g.pick("LayerNormalization", "LayerNormalization", "RMSNormalization")
    shift = bias(g, x, x.shape[axis:]) if op == "LayerNormalization" else None
    return g.op(op, x, g.weight(x.dtype, x.shape[axis:]), shift, axis=axis, epsilon=0.125, shape=x.shape)


def gemm(g: Builder, x: Value) -> Value:
    need(x.rank == 2)
    flips_a, flips_b, width = g.chance(0.2), g.chance(), g.pick(1, 2, 3, 4)
    rows, inner = x.shape[::-1] if flips_a else x.shape
    b = g.weight(x.dtype, (width, inner) if flips_b else (inner, width))
    c = bias(g, x, g.pick((width,), (width,), (1, width), (), (rows, 1)))
    need(c or g.opset >= 11)
    alpha, beta = g.pick(None, None, 0.5), g.pick(None, None, 2.0, 0.0)
    return g.op("Gemm", x, b, c, transA=int(flips_a), transB=int(flips_b), alpha=alpha, beta=beta, shape=(rows, width))


def any_matmul(g: Builder, x: Value) -> Value:
    need(x.rank)
    if g.chance(0.6):
        return linear(g, x, g.pick(1, 2, 3, 4), g.chance())
    if g.chance(0.3):
        return matmul(g, g.weight(x.dtype, g.pick((3,), ()) + (x.shape[max(-2, -x.rank)],)), x)
    if g.chance(0.3):
        return matmul(g, x, g.weight(x.dtype, g.pick(x.shape[-1:], (1, x.shape[-1], 2))))
    other = g.variable(x.dtype, (*g.narrowed(x.shape[:-2]), g.dim(), x.shape[-1]))
    return matmul(g, x, swap_last_axes(g, other))


def per_channel(g: Builder, x: Value) -> Value:
    need(x.rank >= 2)
    shape = g.pick((), (1,)) + x.shape[1:2] + (1,) * (x.rank - 2)
    return g.op(g.pick("Mul", "Add", "Sub", "Div"), x, g.weight(x.dtype, shape, is_positive=True))


def spatial_pad(g: Builder, x: Value) -> Value:
    need(all(min(sizes_of(dim)) for dim in x.shape[1:]))
    pads = [g.pick(0, 1, g.usually(1, 2)) if axis % x.rank > 1 else int(g.chance(0.02)) for axis in range(2 * x.rank)]
    shape = [dim + pads[axis] + pads[axis + x.rank] for axis, dim in enumerate(x.shape)]
    value = g.usually(g.pick(None, 0.0), 1.0, -100.0)
    return g.op("Pad", x, pads=pads, value=value, mode=g.usually(None, "edge"), shape=shape)


AFFINE = [with_constant, with_constant, per_channel, batch_norm]


def among_affine_steps(g: Builder, x: Value, step: Step, before: list[Step]) -> Value:
    y = step(g, chain(g, x, AFFINE + before, g.pick(0, 0, 1, 2)))
    return chain(g, chain(g, y, [any_transpose, *RESHAPES], g.pick(0, 0, 0, 1)), AFFINE, g.pick(0, 1, 1, 2, 3))


@motif((3, 4, 4), floats=True, static=(1,), weight=7)
def convolution(g: Builder, x: Value) -> Value:
    return among_affine_steps(g, x, conv, [spatial_pad, spatial_pad, conv])


@motif((3, 4), floats=True, weight=2)
def pooling(g: Builder, x: Value) -> Value:
    return pool(g, spatial_pad(g, g.op("Relu", x) if g.chance(0.3) else x))


@motif((1, 2, 2, 2, 3, 3, 4), static=(-1,), weight=7)
def matrix_product(g: Builder, x: Value) -> Value:
    y = among_affine_steps(g, x, gemm if x.rank == 2 and g.chance() else any_matmul, [any_transpose, any_matmul, norm])
    return g.op("Add", y, g.partner(y)) if g.chance(0.2) else y


@motif((2, 3, 4), floats=True, static=(1, -1), weight=3)
def normalization(g: Builder, x: Value) -> Value:
    return among_affine_steps(g, x, g.pick(norm, batch_norm), [])


@motif((3, 4), floats=True, static=(-1,))
def gemm_between_reshapes(g: Builder, x: Value) -> Value:
    rows = reshape(g, x, (product(x.shape[:-1]), x.shape[-1]))
    y = gemm(g, rows) if g.chance() else linear(g, rows, 3)
    return reshape(g, y, (*g.usually(x.shape[:-1], x.shape[-2::-1]), y.shape[-1]))


@motif((2, 3, 4), floats=True, static=(1, -1))
def sibling_products(g: Builder, x: Value) -> Value:
    results = alike(g, g.pick(conv, any_matmul, gemm), [x] * g.pick(2, 3))
    return g.op("Add", results[0], results[1]) if g.chance(0.3) else unary(g, results[-1])


@motif((2, 3), floats=True, weight=2)
def einsum(g: Builder, x: Value) -> Value:
    left = "bij"[-x.rank :]
    right = g.pick("jk", "kj", left[:-2] + "jk", left[:-2] + "kj")
    result = g.usually(left[:-1] + "k", "k" + left[:-1], "k", left + "k")
    dims = dict(zip(left, x.shape), k=g.dim())
    need(all(min(sizes_of(dim)) for dim in dims.values()))
    other = g.variable(x.dtype, [dims[letter] for letter in right])
    return g.op("Einsum", x, other, equation=f"{left},{right}->{result}", shape=[dims[letter] for letter in result])


@motif((3,), floats=True, static=(-1,))
def recurrent(g: Builder, x: Value) -> Value:
    need(all(min(sizes_of(dim)) for dim in x.shape))
    op, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    weights = [g.weight(x.dtype, (1, 2 * gates, width)) for width in (x.shape[-1], 2)]
    state = forms.filled(g, x.dtype, (1, x.shape[1], 2), g.usually(0, 1))
    operands = [x, *weights, bias(g, x, (1, 4 * gates)), None, state, state if op == "LSTM" else None]
    types = [(x.dtype, (x.shape[0], 1, x.shape[1], 2)), (x.dtype, state.shape)]
    return g.pick(*g.multiple(op, operands, types, hidden_size=2))


@motif((3, 4), floats=True, static=(1,), weight=2)
def padded_convolution(g: Builder, x: Value) -> Value:
    y = spatial_pad(g, x)
    return conv(g, forms.unsqueeze(g, y, [2]) if x.rank == 3 and g.chance() else y)


@motif((3, 4), floats=True, static=(1, 2, -1))
def flatten_channels_last(g: Builder, x: Value) -> Value:
    y = chain(g, forms.transpose(g, x, [0, *range(2, x.rank), 1]), [unary], g.pick(0, 1))
    return g.pick(gemm, any_matmul)(g, reshape(g, y, (x.shape[0], product(x.shape[1:]))))


@motif((4,), floats=True)
def product_of_flat_batches(g: Builder, x: Value) -> Value:
    other = g.input(x.dtype, (*g.usually(x.shape[:2], x.shape[1::-1]), x.shape[3], g.dim()))
    y = matmul(g, *(reshape(g, value, (product(x.shape[:2]), *value.shape[2:])) for value in (x, other)))
    return reshape(g, y, (*x.shape[:2], *y.shape[1:]))


@motif((2,), floats=True)
def scaled_product(g: Builder, x: Value) -> Value:
    return with_constant(g, matmul(g, x, g.variable(x.dtype, (x.shape[1], g.dim()))))
