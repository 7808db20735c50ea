"""Common ops with their result's shape worked out, in the spellings that exporters use."""

from collections.abc import Sequence

import numpy as np
from onnx import numpy_helper

from ..builder import Builder, Value
from ..dims import Dim, Dynamic, Shape, broadcast, in_each_run, need, product, replaced, sizes_of, static
from ..operators import BOOL, HALF, INT32, INT64, element_type

END = 2**63 - 1


def cast(g: Builder, x: Value, dtype: np.dtype) -> Value:
    need(not x.is_rounded or HALF not in (x.dtype, dtype) or x.dtype == dtype)
    need(not (x.is_float and dtype.kind == "u"))  # undefined for negative numbers
    if g.opset >= 15 and g.chance(0.15):
        return g.op("CastLike", x, g.variable(dtype, ()), shape=x.shape, dtype=dtype)
    return g.op("Cast", x, to=element_type(dtype), dtype=dtype)


def compare(g: Builder, a: Value, b: Value | float) -> Value:
    return g.op(g.pick("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"), a, b, dtype=BOOL)


def transpose(g: Builder, x: Value, perm: Sequence[int]) -> Value:
    is_default = list(perm) == list(range(x.rank))[::-1] and g.chance()
    return g.op("Transpose", x, perm=None if is_default else list(perm), shape=[x.shape[axis] for axis in perm])


def swap_last_axes(g: Builder, x: Value) -> Value:
    return transpose(g, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def unsqueeze(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    rank = x.rank + len(axes)
    shape = list(x.shape)
    for axis in sorted(axis % rank for axis in axes):
        shape.insert(axis, 1)
    return g.op("Unsqueeze", x, axes=[g.spell(axis, rank) for axis in axes], shape=shape)


def squeeze(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    shape = [dim for axis, dim in enumerate(x.shape) if axis not in axes]
    return g.op("Squeeze", x, axes=[g.spell(axis, x.rank) for axis in axes], shape=shape)


def concat(g: Builder, parts: Sequence[Value], axis: int) -> Value:
    need(len({replaced(part.shape, axis) for part in parts}) == 1)
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return g.op("Concat", *parts, axis=g.spell(axis, len(shape)), shape=shape)


def split(g: Builder, x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    types = [(x.dtype, replaced(x.shape, axis, size)) for size in sizes]
    if len(set(sizes)) == 1 and g.chance():
        count = len(sizes) if g.opset >= 18 else None
        return g.multiple("Split", [x], types, axis=g.spell(axis, x.rank), num_outputs=count)
    return g.multiple("Split", [x], types, axis=g.spell(axis, x.rank), split=list(sizes))


def sliced_length(dim: Dim, start: Dim, end: Dim, step: int = 1) -> Dim:
    def length(size: int, first: int, last: int) -> int:
        # Going backward, ONNX starts at the first element where Python takes nothing.
        return len(range(size)[max(first, -size) if step < 0 else first : last : step])

    return in_each_run(length, dim, start, end)


def slice_axes(g: Builder, x: Value, cuts: dict[int, tuple[int, int, int]]) -> Value:
    shape = [sliced_length(dim, *cuts[axis]) if axis in cuts else dim for axis, dim in enumerate(x.shape)]
    starts, ends, steps = map(list, zip(*cuts.values()))
    axes = None if list(cuts) == list(range(len(cuts))) and g.chance() else [g.spell(axis, x.rank) for axis in cuts]
    has_steps = set(steps) != {1} or (g.opset >= 10 and g.chance())
    need(all(-(2**63) <= bound < 2**63 for bound in (*starts, *ends) if isinstance(bound, int)))
    return g.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps if has_steps else None, shape=shape)


def slice_axis(g: Builder, x: Value, axis: int, start: int, end: int, step: int = 1) -> Value:
    return slice_axes(g, x, {axis % x.rank: (start, end, step)})


def gather(g: Builder, x: Value, axis: int, indices: Value | Sequence[int] | np.ndarray | int) -> Value:
    if not isinstance(indices, Value):
        indices = g.constant(indices, g.usually(INT64, INT32))
    return g.op("Gather", x, indices, axis=g.spell(axis, x.rank), shape=replaced(x.shape, axis, *indices.shape))


def reduce(g: Builder, op: str, x: Value, axes: Sequence[int], keeps_dims: bool = True) -> Value:
    axes = [axis % x.rank for axis in axes]
    shape = [1 if axis in axes else dim for axis, dim in enumerate(x.shape) if keeps_dims or axis not in axes]
    spelled = None if len(axes) == x.rank and g.chance() else [g.spell(axis, x.rank) for axis in axes]
    return g.op(op, x, axes=spelled, keepdims=g.pick(1, None) if keeps_dims else 0, shape=shape)


def matmul(g: Builder, a: Value, b: Value) -> Value:
    need(a.rank and b.rank and a.shape[-1] == b.shape[max(-2, -b.rank)])
    columns = b.shape[-1:] if b.rank > 1 else ()
    return g.op("MatMul", a, b, shape=(*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns))


def linear(g: Builder, x: Value, width: int, has_bias: bool = True) -> Value:
    y = matmul(g, x, g.weight(x.dtype, (x.shape[-1], width)))
    return g.op("Add", y, g.weight(x.dtype, (width,))) if has_bias else y


def shape_of(g: Builder, x: Value) -> Value:
    return g.op("Shape", x, shape=(x.rank,), dtype=INT64)


def read_length(g: Builder, x: Value, axis: int, is_scalar: bool = False) -> Value:
    """The length of an axis, as a scalar or a vector of one."""
    if g.opset >= 15 and g.chance(0.3):
        length = g.op("Shape", x, start=g.spell(axis, x.rank), end=axis % x.rank + 1, shape=(1,), dtype=INT64)
    elif g.chance(0.2):
        length = slice_axis(g, shape_of(g, x), 0, axis % x.rank, axis % x.rank + 1)
    else:
        length = gather(g, shape_of(g, x), 0, g.spell(axis, x.rank))
    if length.rank == is_scalar:
        return squeeze(g, length, [0]) if is_scalar else unsqueeze(g, length, [0])
    return length


def length(g: Builder, dim: Dim, is_scalar: bool = False) -> Value:
    """Computes a dim from the shapes of values that are there."""
    places = [(value, axis) for value in g.visible() for axis in range(value.rank)]
    holders = [(value, axis) for value, axis in places if value.shape[axis] == dim]
    if isinstance(dim, int) and (not holders or g.chance(0.8)):
        return g.constant(dim if is_scalar else [dim])
    if holders:
        return read_length(g, *g.pick(*holders[:3], holders[-1]), is_scalar)
    known = list(dict.fromkeys(value.shape[axis] for value, axis in places if isinstance(value.shape[axis], Dynamic)))
    others = [*known, 2, 3, 4, 6, 8]
    ways = [("Mul", a, b) for a in known for b in others if a * b == dim]
    ways += [("Add", a, b) for a in known for b in (*others, 1) if a + b == dim]
    if not ways:
        return read_length(g, g.input(g.dtype, (dim,)), 0, is_scalar)
    op, a, b = g.pick(*ways)
    return g.op(op, length(g, a, is_scalar), length(g, b, is_scalar))


def shape_vector(g: Builder, dims: Sequence[Dim]) -> Value:
    if all(isinstance(dim, int) for dim in dims) and (not dims or g.chance(0.85)):
        return g.constant(list(dims))
    holders = [value for value in g.visible() if value.shape == tuple(dims)]
    if holders and g.chance():
        return shape_of(g, g.pick(*holders))
    return concat(g, [length(g, dim) for dim in dims], 0)


def reshape(g: Builder, x: Value, shape: Sequence[Dim]) -> Value:
    need(product(shape) == product(x.shape))
    allows_zero = g.opset >= 14 and g.chance(0.25)
    copies = not allows_zero and g.chance()
    target = [0 if copies and x.shape[axis : axis + 1] == (dim,) else dim for axis, dim in enumerate(shape)]
    # The standard forbids a -1 beside a length that allowzero lets be 0.
    if target and g.chance() and not (allows_zero and 0 in sizes_of(product(shape))):
        dynamic = [axis for axis, dim in enumerate(target) if isinstance(dim, Dynamic)]
        target[g.pick(*dynamic or range(len(target)))] = -1
    copies_zero = 0 in shape and 0 in x.shape and shape.index(0) == x.shape.index(0)
    need(0 not in shape or (-1 not in target and (allows_zero or copies_zero)))
    return g.op("Reshape", x, shape_vector(g, target), allowzero=1 if allows_zero else None, shape=shape)


def expand(g: Builder, x: Value, shape: Shape) -> Value:
    return g.op("Expand", x, shape_vector(g, shape), shape=broadcast(x.shape, shape))


def filled(g: Builder, dtype: np.dtype, shape: Shape, number: float) -> Value:
    if g.opset < 9 or g.chance(0.3):
        return expand(g, g.constant(number, dtype), shape)
    value = numpy_helper.from_array(np.array([number]).astype(dtype))
    return g.op("ConstantOfShape", shape_vector(g, shape), value=value, shape=shape, dtype=dtype)


def positions(g: Builder, dim: Dim, start: int = 0) -> Value:
    return g.op("Range", start, length(g, dim + start, is_scalar=True), 1, shape=(dim,))


def divisor(g: Builder, dim: Dim) -> int:
    return g.pick(*[n for n in range(1, static(dim) + 1) if static(dim) % n == 0])
