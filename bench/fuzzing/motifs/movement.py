"""Reshapes, slices, joins, pads, gathers and reductions, alone and in runs that merge or cancel."""

import numpy as np

from ..builder import Builder, Value
from ..dims import Dynamic, in_each_run, need, product, replaced, sizes_of, static
from ..operators import INT64, REDUCTIONS
from . import forms
from .elementwise import any_cast, binary, unary, with_constant
from .forms import END, concat, gather, reshape, slice_axis, split, squeeze, transpose, unsqueeze
from .registry import Step, alike, chain, motif

RANKED = (1, 2, 2, 3, 3, 4, 4, 5)


def any_transpose(g: Builder, x: Value) -> Value:
    return transpose(g, x, g.rng.sample(range(x.rank), x.rank))


def any_reshape(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    if g.chance(0.2):
        return reshape(g, x, g.pick(x.shape, x.shape[::-1], (product(x.shape),), (1, *x.shape)))
    if g.chance():
        return reshape(g, x, (*x.shape[:axis], product(x.shape[axis : axis + 2]), *x.shape[axis + 2 :]))
    part = forms.divisor(g, x.shape[axis])
    return reshape(g, x, replaced(x.shape, axis, part, x.shape[axis] // part))


def any_unsqueeze(g: Builder, x: Value) -> Value:
    count = g.pick(1, 1, 2)
    return unsqueeze(g, x, g.rng.sample(range(x.rank + count), count))


def any_squeeze(g: Builder, x: Value) -> Value:
    units = [axis for axis, dim in enumerate(x.shape) if dim == 1]
    if g.chance(0.2) and not any(isinstance(dim, Dynamic) for dim in x.shape):
        return g.op("Squeeze", x, shape=[dim for dim in x.shape if dim != 1])
    return squeeze(g, x, g.some(units))


def flatten(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    return g.op("Flatten", x, axis=g.spell(axis, x.rank), shape=(product(x.shape[:axis]), product(x.shape[axis:])))


def any_slice(g: Builder, x: Value) -> Value:
    def cut() -> tuple[int, int, int]:
        if g.chance(0.15):
            return g.pick(-1, -1, END, 1, -2), g.pick(-END, -END - 1, 0, -3), g.pick(-1, -1, -2)
        return g.pick(0, 0, 0, 1, 1, -1, -2, -9), g.pick(END, END, 2**31 - 1, 9, 2, 3, -1), g.pick(1, 1, 1, 1, 2, 3)

    y = forms.slice_axes(g, x, {axis: cut() for axis in g.some(range(x.rank))[:2]})
    need(0 not in y.shape or g.chance(0.1))
    return y


def any_concat(g: Builder, x: Value) -> Value:
    axis = g.axis(x)

    def part() -> Value:
        shape = replaced(x.shape, axis, g.usually(g.dim(), 0))
        is_static = not any(isinstance(dim, Dynamic) for dim in shape)
        return g.weight(x.dtype, shape) if is_static and g.chance() else g.variable(x.dtype, shape)

    parts = [x, *(part() if g.chance(0.8) else x for _ in range(g.pick(0, 1, 1, 2)))]
    return concat(g, g.rng.sample(parts, len(parts)), axis)


def any_pad(g: Builder, x: Value) -> Value:
    pads = [g.pick(0, 0, 0, g.usually(1, -1, 2)) for _ in range(2 * x.rank)]
    shape = [dim + pads[axis] + pads[axis + x.rank] for axis, dim in enumerate(x.shape)]
    mode = g.pick(None, None, None, "constant", "edge", "reflect")
    least = min(min(sizes_of(dim)) for dim in x.shape or [0])
    need(x.rank and (min(pads) >= 0 or least > 2) and (mode not in ("edge", "reflect") or least > max(pads)))
    need(mode not in ("edge", "reflect") or min(pads) >= 0)
    if g.opset >= 18 and g.chance(0.3):
        axes = g.rng.sample(range(x.rank), x.rank)
        pads = [pads[axis + side] for side in (0, x.rank) for axis in axes]
        return g.op("Pad", x, pads=pads, axes=[g.spell(axis, x.rank) for axis in axes], mode=mode, shape=shape)
    return g.op("Pad", x, pads=pads, mode=mode, value=g.pick(None, None, 0.0, 1.0), shape=shape)


def any_gather(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    size = sizes_of(x.shape[axis])[0]
    need(size)
    scattered = g.numbers.integers(-size if g.opset >= 11 else 0, size, g.pick((), (), (1,), (3,), (2, 2)))
    return gather(g, x, axis, g.pick(scattered, scattered, np.arange(g.pick(0, size // 2), size)))


def tile(g: Builder, x: Value) -> Value:
    need(x.rank)
    repeats = [g.pick(1, 1, 1, 2) for _ in x.shape]
    return g.op("Tile", x, repeats, shape=[dim * count for dim, count in zip(x.shape, repeats)])


def any_expand(g: Builder, x: Value) -> Value:
    shape = tuple(g.dim() if dim == 1 else g.pick(dim, 1) for dim in x.shape)
    return forms.expand(g, x, g.pick(shape, shape, shape[1:], (g.dim(), *shape)))


def any_reduction(g: Builder, x: Value) -> Value:
    op = g.pick(*REDUCTIONS[:4] * 2, *REDUCTIONS[4 : 9 if x.is_float else 4])
    if g.chance(0.1):
        axis, keeps = g.axis(x), g.pick(0, 1)
        shape = replaced(x.shape, axis, *[1] * keeps)
        return g.op(g.pick("ArgMax", "ArgMin"), x, axis=g.spell(axis, x.rank), keepdims=keeps, shape=shape, dtype=INT64)
    if g.chance(0.05):
        return g.op(op, x, noop_with_empty_axes=1)
    return forms.reduce(g, op, x, g.some(range(x.rank)), g.chance())


def other_move(g: Builder, x: Value) -> Value:
    """Ops that no rule is about, but that general rules may meet."""
    axis = g.axis(x)
    if g.chance(0.3):
        return g.op("CumSum", x, g.constant(g.spell(axis, x.rank)), reverse=g.pick(0, 1), shape=x.shape)
    if x.rank > 1 and g.chance():
        return g.op("Trilu", x, g.constant(g.pick(-1, 0, 1)), upper=g.pick(0, 1), shape=x.shape)
    need(not x.is_rounded and min(sizes_of(x.shape[axis])))
    shape = replaced(x.shape, axis, 1)
    return g.multiple("TopK", [x, [1]], [(x.dtype, shape), (INT64, shape)], axis=g.spell(axis, x.rank))[0]


def any_split(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    return g.pick(*split(g, x, axis, partition(g, static(x.shape[axis]))))


def partition(g: Builder, size: int) -> list[int]:
    if g.chance():
        count = min(forms.divisor(g, size), 4)
        need(size % count == 0)
        return [size // count] * count
    cuts = [0, *sorted(g.some(range(1, size))[:2]), size]
    return [end - start for start, end in zip(cuts, cuts[1:])]


RESHAPES = [any_reshape, any_reshape, any_unsqueeze, any_squeeze, flatten]
MOVES = [
    any_transpose,
    any_slice,
    any_concat,
    any_pad,
    any_gather,
    tile,
    any_expand,
    any_reduction,
    any_split,
    other_move,
]


@motif(weight=5)
def run_of_reshapes(g: Builder, x: Value) -> Value:
    others: list[Step] = [any_transpose, any_transpose, unary, with_constant, binary, any_reduction, any_expand]
    y = chain(g, x, RESHAPES + g.some(others, 0), g.pick(2, 3, 4))
    return reshape(g, y, x.shape) if g.chance(0.3) else y


@motif(RANKED, weight=10)
def run_of_moves(g: Builder, x: Value) -> Value:
    return chain(g, x, g.pick(MOVES, MOVES, MOVES + RESHAPES, [any_concat, any_slice, any_gather]), g.pick(2, 3, 4))


@motif(RANKED)
def reduce_and_restore(g: Builder, x: Value) -> Value:
    axes, keeps = g.some(range(x.rank)), g.chance()
    y = forms.reduce(g, g.pick(*REDUCTIONS[:4]), x, axes, keeps)
    return squeeze(g, y, g.usually(axes, axes[:1])) if keeps else unsqueeze(g, y, g.usually(axes, [0]))


@motif(RANKED, weight=4)
def take_apart(g: Builder, x: Value) -> Value:
    """By a Split, sibling Slices or sibling Gathers; then perhaps puts the parts together again."""
    axis = g.axis(x)
    size = static(x.shape[axis])
    sizes = partition(g, size)
    starts = [sum(sizes[:i]) for i in range(len(sizes))]
    if g.chance(0.35):
        parts = split(g, x, axis, sizes)
    elif g.chance(0.6):
        ends = [g.usually(end, end - 1, end + 1) for end in (*starts[1:], g.pick(size, END))]
        parts = [slice_axis(g, x, axis, start, end) for start, end in zip(starts, ends)]
    else:
        need(size <= 4)
        parts = [gather(g, x, axis, g.usually(i, 0)) for i in range(size)]
        parts = [unsqueeze(g, part, [axis]) if g.chance(0.8) else unary(g, part) for part in parts]
    if g.chance(0.6):
        need(all(part.rank == x.rank for part in parts))
        return concat(g, g.usually(g.pick(parts, parts, parts[::-1]), parts[1:] or parts, [*parts, x]), axis)
    return [squeeze(g, part, [axis]) if part.shape[axis:][:1] == (1,) else unary(g, part) for part in parts][-1]


@motif(RANKED)
def part_of_join(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    size = static(x.shape[axis])
    other = g.variable(x.dtype, replaced(x.shape, axis, g.dim()))
    if g.chance(0.3):
        return split(g, concat(g, [x, other], axis), axis, [size, static(other.shape[axis])])[0]
    if g.chance():
        return slice_axis(g, concat(g, [x, other], axis), axis, 0, g.usually(size, size + 1))
    return slice_axis(g, concat(g, [other, x], axis), axis, g.usually(-size, -size - 1), END)


@motif(RANKED)
def roll(g: Builder, x: Value) -> Value:
    for axis in g.some(range(x.rank))[:2]:
        shift = g.pick(1, -1, 2, -2)
        x = concat(g, [slice_axis(g, x, axis, shift, END), slice_axis(g, x, axis, 0, g.usually(shift, 1))], axis)
    return x


@motif(RANKED)
def shuffle_channels(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    groups = forms.divisor(g, x.shape[axis])
    y = reshape(g, x, replaced(x.shape, axis, groups, x.shape[axis] // groups))
    return reshape(g, transpose(g, y, [*range(axis), axis + 1, axis, *range(axis + 2, y.rank)]), x.shape)


def repeat_along(g: Builder, x: Value, axis: int, count: int) -> Value:
    place = axis + g.usually(1, 0)
    y = unsqueeze(g, x, [place])
    return reshape(
        g, forms.expand(g, y, replaced(y.shape, place, count)), replaced(x.shape, axis, x.shape[axis] * count)
    )


@motif(RANKED)
def repeat_each(g: Builder, x: Value) -> Value:
    return repeat_along(g, x, g.axis(x), g.pick(1, 2, 3))


@motif(RANKED)
def gather_by_range(g: Builder, x: Value) -> Value:
    axis = g.axis(x)
    count = g.usually(x.shape[axis], in_each_run(lambda size: size // 2, x.shape[axis]))
    return gather(g, x, axis, chain(g, forms.positions(g, count), [any_unsqueeze], g.pick(0, 1)))


@motif((1, 2, 3), static=(0,))
def scatter_rows(g: Builder, x: Value) -> Value:
    rows = np.arange(static(x.shape[0]))
    rows = g.pick(rows, rows, rows[::-1], rows[1:])
    updates = g.variable(x.dtype, replaced(x.shape, 0, len(rows)))
    reduction = g.pick(None, None, None, "add")
    need(not reduction or not x.is_float)
    return g.op("ScatterND", x, g.constant(rows[:, None]), updates, reduction=reduction, shape=x.shape)


@motif(RANKED, weight=2)
def move_between_casts(g: Builder, x: Value) -> Value:
    return forms.cast(g, chain(g, any_cast(g, x), MOVES[:7] + RESHAPES, 1), x.dtype)


@motif(RANKED, weight=2)
def reshaped_parts(g: Builder, x: Value) -> Value:
    """One reshape for each of the operands of a Concat or a sum, or for each of the results of a Split."""
    axis, step = g.axis(x), g.pick(*RESHAPES)
    is_split = g.chance(0.3)
    parts = split(g, x, axis, partition(g, static(x.shape[axis]))) if is_split else [x, g.input(x.dtype, x.shape)]
    parts = alike(g, step, parts)
    if is_split:
        return parts[0]
    return concat(g, parts, g.axis(parts[0])) if g.chance() else g.op("Add", *parts)


@motif(RANKED)
def sum_over_count(g: Builder, x: Value) -> Value:
    axes = g.some(range(x.rank))
    count = g.usually(sizes_of(product(x.shape[axis] for axis in axes))[0], 5)
    need(count)
    total = forms.reduce(g, "ReduceSum", x, axes, g.chance())
    return g.op("Mul", total, 1 / count) if x.is_float and g.chance() else g.op("Div", total, count)


@motif((2, 3), static=(0, 1), weight=2)
def assign_to_slices(g: Builder, x: Value) -> Value:
    axis, start = g.pick(0, 1), 0
    for size in partition(g, static(x.shape[axis])):
        runs = replaced(x.shape[:2], axis, size)
        indices = np.indices(tuple(map(static, runs))).transpose(1, 2, 0) + np.eye(2, dtype=int)[axis] * start
        if g.chance(0.85):
            x = g.op("ScatterND", x, g.constant(indices), g.variable(x.dtype, runs + x.shape[2:]), shape=x.shape)
        start += g.usually(size, 0)
    return any_slice(g, x) if g.chance() else x
