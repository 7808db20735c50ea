"""Small attention blocks: projections, rotary embeddings, caches, grouped queries and masks."""

from functools import partial, reduce

import numpy as np

from ..builder import Builder, Value
from ..dims import Dim, need, product, replaced, sizes_of
from ..operators import BOOL, HALF
from . import forms
from .composite import times
from .forms import END, concat, linear, matmul, reshape, slice_axis, transpose
from .movement import repeat_along
from .registry import motif


def split_heads(g: Builder, x: Value, heads: int) -> Value:
    return transpose(g, reshape(g, x, (*x.shape[:2], heads, x.shape[2] // heads)), [0, 2, 1, 3])


def project(g: Builder, x: Value, heads: int, key_heads: int, width: int) -> list[Value]:
    """Queries, keys and values, as [batch, heads, sequence, width]."""
    counts, has_bias = (heads, key_heads, key_heads), g.chance(0.7)
    if g.chance(0.6):
        return [split_heads(g, linear(g, x, count * width, has_bias), count) for count in counts]
    packed = linear(g, x, sum(counts) * width, has_bias)
    if heads != key_heads or g.chance():
        parts = forms.split(g, packed, 2, [count * width for count in counts])
        return [split_heads(g, part, count) for part, count in zip(parts, counts)]
    stacked = transpose(g, reshape(g, packed, (*x.shape[:2], 3, heads, width)), [2, 0, 3, 1, 4])
    if g.chance():
        return [forms.gather(g, stacked, 0, i) for i in range(3)]
    return [forms.squeeze(g, part, [0]) for part in forms.split(g, stacked, 0, [1, 1, 1])]


def rotary_tables(g: Builder, x: Value) -> list[Value]:
    batch, _, sequence, width = x.shape
    angles = g.input(x.dtype, (g.pick(1, batch), sequence, width // 2))
    doubled = concat(g, [angles, angles if g.chance(0.9) else g.input(x.dtype, angles.shape)], 2)
    return [forms.unsqueeze(g, g.op(op, doubled), [1]) for op in ("Cos", "Sin")]


def rotate(g: Builder, x: Value, cos: Value, sin: Value) -> Value:
    half = sizes_of(x.shape[-1])[0] // 2
    low, high = slice_axis(g, x, 3, 0, half), slice_axis(g, x, 3, half, END)
    turned = concat(g, [g.op("Neg", high), low] if g.chance(0.92) else [high, g.op("Neg", low)], 3)
    return g.op("Add", g.op("Mul", x, cos), g.op("Mul", turned, sin))


@motif((4,), floats=True, static=(-1,))
def rotary_embedding(g: Builder, x: Value) -> Value:
    need(x.shape[-1] in (2, 4, 8))
    return rotate(g, x, *rotary_tables(g, x))


def causal(g: Builder, queries: Dim, keys: Dim) -> Value:
    """Which keys each query sees."""
    if isinstance(queries, int) and isinstance(keys, int):
        return g.constant(np.tri(queries, keys, g.usually(keys - queries, 1)), BOOL)
    rows = forms.unsqueeze(g, forms.positions(g, queries), [1])
    if g.chance(0.2):
        return g.op("And", g.op("GreaterOrEqual", rows, g.usually(0, 1), dtype=BOOL), g.input(BOOL, (keys,)))
    return g.op(g.usually("LessOrEqual", "GreaterOrEqual"), forms.positions(g, keys), rows, dtype=BOOL)


def masked(g: Builder, scores: Value) -> Value:
    batch, heads, queries, keys = scores.shape
    shape = g.pick((batch, 1, 1, keys), (batch, 1, queries, keys), (1, heads, queries, keys), (queries, keys))
    if g.chance(0.3):
        biases = [g.input(scores.dtype, shape) for _ in range(g.pick(1, 1, 2))]
        if len(biases) > 1:
            g.op("Sub", *biases)  # as if another layer read them too
        return reduce(partial(g.op, "Add"), biases, scores)
    allowed = causal(g, queries, keys) if g.chance() else g.input(BOOL, shape)
    # Adding a middling number such as -10000 to a whole row would round its scores coarsely.
    lowest = g.pick(-np.inf, -np.inf if scores.dtype == HALF else float(np.finfo(scores.dtype).min))
    if g.chance(0.3):
        return g.op("Where", allowed, scores, g.constant(lowest, scores.dtype))
    return g.op("Add", scores, g.op("Where", allowed, *(g.constant(number, scores.dtype) for number in (0, lowest))))


def whole_attention(g: Builder, query: Value, key: Value, value: Value) -> Value:
    need(query.shape[:2] == key.shape[:2] and min(sizes_of(product(query.shape + key.shape))))
    mask = g.input(query.dtype, (query.shape[2], key.shape[2])) if g.chance() else None
    shape, scale = replaced(query.shape, 3, value.shape[3]), g.pick(None, 0.25)
    return g.op("Attention", query, key, value, mask, is_causal=g.pick(0, 1), scale=scale, shape=shape)


def attend(g: Builder, query: Value, key: Value, value: Value) -> Value:
    if g.opset in (23, 24) and g.chance(0.3):
        return whole_attention(g, query, key, value)
    scaled, factor = g.pick("query", "both", "scores", "scores", "nothing"), g.pick(0.5, 0.125**0.5)
    query = times(g, query, factor) if scaled in ("query", "both") else query
    key = forms.swap_last_axes(g, key)
    scores = matmul(g, query, times(g, key, factor) if scaled == "both" else key)
    scores = times(g, scores, factor) if scaled == "scores" else scores
    need(scores.rank == 4)
    has_mask = g.chance(0.6)
    weights = g.op("Softmax", masked(g, scores) if has_mask else scores, axis=g.usually(g.spell(3, 4), 2))
    if has_mask and g.opset >= 13 and g.chance(0.4):
        is_nan = g.value(BOOL, weights.shape)  # rounding makes no NaN here
        g.emit("IsNaN", [weights.name], [is_nan])
        weights = g.op("Where", is_nan, g.constant(0, weights.dtype), weights)
    return matmul(g, weights, value)


@motif((3,), floats=True, static=(-1,), weight=8)
def attention_block(g: Builder, x: Value) -> Value:
    (heads, key_heads), width = g.pick((1, 1), (2, 2), (2, 2), (2, 1), (4, 2)), g.pick(2, 4, 4)
    query, key, value = project(g, g.op("Tanh", x) if x.is_rounded else x, heads, key_heads, width)
    if g.chance(0.25):
        tables = rotary_tables(g, query)
        query, key = rotate(g, query, *tables), rotate(g, key, *tables)
    if g.chance(0.25):
        past = replaced(key.shape, 2, g.dim())
        key, value = (concat(g, [g.input(x.dtype, past), new], 2) for new in (key, value))
    if heads != key_heads:
        key, value = (repeat_along(g, shared, 1, heads // key_heads) for shared in (key, value))
    y = reshape(g, transpose(g, attend(g, query, key, value), [0, 2, 1, 3]), (*x.shape[:2], heads * width))
    return linear(g, y, 3, g.chance(0.7)) if g.chance(0.8) else y


@motif((4,), floats=True, weight=2)
def bare_attention(g: Builder, x: Value) -> Value:
    keys = replaced(x.shape, 2, g.pick(x.shape[2], g.dim()))
    keys = g.usually(keys, replaced(keys, 0, 1), replaced(keys, 1, 1))
    return attend(g, x, g.input(x.dtype, keys), g.input(x.dtype, g.usually(keys, replaced(keys, 3, 3))))
