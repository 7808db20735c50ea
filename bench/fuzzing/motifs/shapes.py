"""Arithmetic on lengths, and the tensors that are sized by it."""

from collections.abc import Callable
from dataclasses import replace

from ..builder import Builder, Value
from ..dims import Dim, in_each_run, need, product, replaced, sizes_of
from ..operators import BOOL, FLOAT, INT32, INT64, element_type
from . import forms
from .forms import END, cast, concat, expand, filled, length, shape_of, shape_vector
from .movement import RANKED, RESHAPES, any_expand
from .registry import chain, grow, motif

ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": int.__add__,
    "Sub": int.__sub__,
    "Mul": int.__mul__,
    "Max": max,
    "Min": min,
    "Div": lambda a, b: int(a / b),
    "Mod": int.__mod__,
}


def expression(g: Builder, x: Value, depth: int) -> tuple[Value, Dim]:
    """A vector of one number that depends on x's shape, and what it is in each run."""
    if not depth:
        axis = g.axis(x)
        return forms.read_length(g, x, axis), x.shape[axis]
    value, dim = expression(g, x, depth - 1)
    if g.chance(0.1):
        return cast(g, cast(g, value, g.pick(INT32, FLOAT)), INT64), dim
    op = g.pick(*ARITHMETIC)
    number = g.pick(1, 2, 2, 3, 4, -1, -2)
    other, size = expression(g, x, g.rng.randrange(depth)) if g.chance(0.4) else (g.constant([number]), number)
    if g.chance(0.2):
        value, dim, other, size = other, size, value, dim
    need(op not in ("Div", "Mod") or 0 not in sizes_of(size))
    return g.op(op, value, other), in_each_run(ARITHMETIC[op], dim, size)


@motif(RANKED, weight=2)
def number_from_lengths(g: Builder, x: Value) -> Value:
    value, _ = expression(g, x, g.pick(1, 2, 3, 4))
    if g.chance(0.4):
        other, _ = expression(g, x, g.pick(0, 1))
        value = g.op("Where", forms.compare(g, value, other if g.chance(0.3) else g.pick(0, 1, -1)), value, other)
    return g.op("Add", x, cast(g, value, x.dtype))


@motif(RANKED, weight=3)
def computed_slice(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    start, first = expression(g, x, g.pick(0, 1, 2)) if g.chance(0.4) else (g.constant([0]), 0)
    end, last = expression(g, x, g.pick(0, 0, 1, 2)) if g.chance(0.8) else (g.constant([END]), END)
    step = g.pick(1, 1, 1, 2, 3, -1, -2)
    need(g.opset >= 10 and (step > 0 or last != END))
    shape = replaced(x.shape, axis, forms.sliced_length(x.shape[axis], first, last, step))
    y = g.op("Slice", x, starts=start, ends=end, axes=[axis], steps=[step], shape=shape)
    shape_of(g, y)
    return y


@motif(RANKED)
def computed_pad(g: Builder, x: Value) -> Value:
    """Pads the last axis to a multiple, as windowed attention does."""
    need(g.opset >= 11)
    window = g.pick(2, 3, 4)
    amount = g.op("Mod", g.op("Sub", window, g.op("Mod", forms.read_length(g, x, -1), window)), window)
    padded = in_each_run(lambda size: size + -size % window, x.shape[-1])
    pads = concat(g, [g.constant([0] * (2 * x.rank - 1)), amount], 0)
    y = g.op("Pad", x, pads=pads, shape=replaced(x.shape, -1, padded))
    count = g.op("Div", forms.read_length(g, y, -1), window)
    target = concat(g, [shape_vector(g, x.shape[:-1]), count, g.constant([window])], 0)
    return g.op("Reshape", y, target, shape=(*x.shape[:-1], padded // window, window))


@motif(weight=3)
def shape_of_result(g: Builder, x: Value) -> Value:
    """Nodes that feed only a Shape or a Size."""
    y = grow(g, x)
    if g.chance(0.2):
        return g.op("Size", y, shape=(), dtype=INT64)
    if g.chance(0.2):
        return forms.reduce(g, "ReduceProd", shape_of(g, y), [0], g.chance())
    return shape_of(g, y) if g.chance() else filled(g, x.dtype, y.shape, g.pick(0, 1, 2))


@motif(weight=3)
def expand_before_broadcast(g: Builder, x: Value) -> Value:
    small = g.partner(x)
    shape = g.pick(x.shape, x.shape, g.narrowed(x.shape), (g.dim(), *x.shape))
    wide = expand(g, small, shape) if g.chance(0.7) else filled(g, x.dtype, shape, g.pick(0, 1, 2))
    if g.chance(0.2):
        return g.op("Where", expand(g, g.variable(BOOL, g.narrowed(x.shape)), shape), x, wide)
    return g.op(g.pick("Add", "Mul", "Sub", "Max"), x, chain(g, wide, [any_expand, *RESHAPES], g.usually(0, 1)))


@motif(RANKED)
def expand_as_torch_does(g: Builder, x: Value) -> Value:
    """A -1 keeps a dim, and a Where turns it into 1."""
    dims = [g.dim() if dim == 1 else g.pick(dim, -1) for dim in x.shape]
    target, ones = shape_vector(g, dims), filled(g, INT64, (x.rank,), 1)
    target = g.op("Where", g.op("Equal", target, g.op("Mul", ones, -1), dtype=BOOL), ones, target)
    return g.op("Expand", x, target, shape=[old if new == -1 else new for old, new in zip(x.shape, dims)])


@motif(RANKED)
def sized_by_expression(g: Builder, x: Value) -> Value:
    value, dim = expression(g, x, g.pick(1, 2))
    if g.chance():
        step = g.pick(1, 1, 2, -1)
        count = in_each_run(lambda limit: len(range(1, limit, step)), dim)
        y = g.op("Range", 1, forms.squeeze(g, value, [0]), step, shape=(count,))
    else:
        need(min(sizes_of(dim)) >= 0)
        y = g.op("Tile", g.weight(x.dtype, (2,)), value, shape=(dim * 2,))
    shape_of(g, y)
    return y


@motif(RANKED)
def reshape_like_another(g: Builder, x: Value) -> Value:
    flat = forms.reshape(g, x, (product(x.shape),))
    other = g.input(x.dtype, g.rng.sample(x.shape, x.rank))
    target = concat(g, [length(g, dim) for dim in other.shape], 0) if g.chance() else shape_of(g, other)
    return g.op("Add", g.op("Reshape", flat, target, shape=other.shape), other)


@motif(RANKED, weight=5)
def hidden_shape(g: Builder, x: Value) -> Value:
    """Hides the lengths, or even the rank, behind a zero that only a run can tell."""
    zero = g.op(
        "Cast", g.op("Less", g.op("Abs", g.input(FLOAT, (1,))), 0, dtype=BOOL), to=element_type(INT64), dtype=INT64
    )
    if g.opset < 10 or g.chance():
        target = g.op("Add", shape_of(g, x), zero)
    else:
        target = g.op("Slice", shape_of(g, x), starts=zero, ends=[END], shape=(x.rank,))
    return grow(g, g.op("Reshape", x, target, shape=x.shape))


@motif(RANKED)
def part_of_shape(g: Builder, x: Value) -> Value:
    return forms.gather(g, shape_of(g, x), 0, g.pick(range(g.axis(x), x.rank), g.some(range(x.rank))))


@motif(RANKED, weight=2)
def length_through_floats(g: Builder, x: Value) -> Value:
    """Each step is correctly rounded, so the integer that comes out is the same everywhere."""
    y = cast(g, forms.read_length(g, x, g.axis(x)), FLOAT)
    for _ in range(g.pick(1, 2, 3)):
        op, number = g.pick("Mul", "Mul", "Div", "Div", "Add", "Sub"), g.pick(0.5, 2, 3, 7, 0.1, 10, 1 / 3, 1.5, 41)
        y = replace(g.op(op, y, g.constant(number, FLOAT)), is_rounded=False)
        g.values[y.name] = y
        g.scopes[-1].values.pop()  # only the integer is promised, so nothing else may read this
    rounding = g.pick("Floor", "Ceil", "Round", None)
    return cast(g, g.op(rounding, y) if rounding else y, INT64)
