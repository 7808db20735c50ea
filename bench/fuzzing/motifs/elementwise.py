"""Arithmetic, activations, casts and logic: no-ops, chains that regroup, and repeated work."""

import numpy as np

from ..builder import Builder, Value
from ..dims import need, sizes_of
from ..operators import BOOL, DOUBLE, FLOAT, HALF, INT8, INT16, INT32, INT64, UINT8
from .forms import cast, compare, filled
from .registry import Step, alike, chain, grow, motif

UNARY = ("Neg", "Abs", "Relu", "Sigmoid", "Tanh", "Erf", "Floor", "Ceil", "Round", "Sign", "Identity", "Softplus")


def positive(g: Builder, x: Value) -> Value:
    return g.op("Add", g.op("Abs", x), 1)


@motif()
def unary(g: Builder, x: Value) -> Value:
    if g.chance(0.15):
        return g.op(g.pick("LeakyRelu", "Elu", "HardSigmoid"), x, alpha=g.pick(None, 0.0, 0.25, 1.0, -0.5))
    return g.op(g.pick(*UNARY, "Neg", "Relu"), x)


@motif()
def binary(g: Builder, x: Value) -> Value:
    if g.chance(0.08):
        return g.op("PRelu", x, g.variable(x.dtype, g.narrowed(x.shape)))
    if g.chance(0.08):
        return g.op("Where", g.variable(BOOL, g.narrowed(x.shape)), x, g.partner(x))
    if g.opset >= 11 and g.chance(0.05):
        return g.op("Clip", x, min=g.variable(x.dtype, ()))
    operands = [x, g.usually(g.partner(x), x)]
    return g.op(g.pick("Add", "Sub", "Mul", "Add", "Mul", "Max", "Min", "Sum", "Mean"), *g.rng.sample(operands, 2))


def with_constant(g: Builder, x: Value) -> Value:
    op = g.pick("Add", "Sub", "Mul", "Div")
    constant = g.weight(x.dtype, g.constant_shape(x), is_positive=op == "Div")
    return g.op(op, constant, x) if op == "Sub" and g.chance(0.3) else g.op(op, x, constant)


def clip(g: Builder, x: Value) -> Value:
    bounds = (None, -2.0, -1.0, 0.0, 0.0, 1.0, 6.0, *([np.inf, -np.inf] if x.is_float and g.chance(0.1) else []))
    if g.chance(0.2):
        return g.op("Relu", x)
    if g.chance(0.4):
        bound = np.full(g.pick((), g.constant_shape(x)), g.pick(-1, 0, 0, 1, 6))
        return g.op(g.pick("Min", "Max"), x, g.constant(bound, x.dtype))
    return g.op("Clip", x, min=g.pick(*bounds[:7]), max=g.pick(*bounds[:8]))


def any_cast(g: Builder, x: Value) -> Value:
    return cast(g, x, g.pick(x.dtype, g.dtype, FLOAT, FLOAT, DOUBLE, HALF, INT64, INT32, INT16, INT8, UINT8, BOOL))


@motif(weight=2)
def neutral_operand(g: Builder, x: Value) -> Value:
    op, number = g.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1), ("Mul", 0), ("Mul", -1))
    need(op != "Pow" or x.dtype != INT64)  # the runtime would round it to a double
    if g.chance(0.25):
        return g.op(op, x, filled(g, x.dtype, g.pick(x.shape, g.narrowed(x.shape), (g.dim(), *x.shape)), number))
    constant = g.constant(np.full(g.constant_shape(x), g.usually(number, number + 2, number + 0.01)), x.dtype)
    return g.op(op, constant, x) if op == "Sub" and g.chance(0.3) else g.op(op, x, constant)


@motif()
def dropout(g: Builder, x: Value) -> Value:
    types = [(x.dtype, x.shape)] + [(BOOL, x.shape)] * (g.opset >= 12 and g.chance(0.3))
    return g.multiple("Dropout", [x], types, ratio=g.pick(None, 0.5))[0]


@motif(weight=7)
def run_of_one_kind(g: Builder, x: Value) -> Value:
    kinds: list[Step] = [with_constant, with_constant, clip, any_cast, unary, binary]
    return chain(g, x, g.some(kinds), g.pick(2, 3, 4))


@motif(weight=2)
def late_constant(g: Builder, x: Value) -> Value:
    """Only a rule finds it to be constant, so other rules see nodes that folding would have taken."""
    constant = g.weight(x.dtype, g.constant_shape(x), is_positive=True)
    late = g.op("Where", g.variable(BOOL, ()), constant, constant)
    y = g.op(g.pick("Add", "Sub", "Sub", "Mul", "Div", "Max"), late, constant)
    return g.op("Add", x, chain(g, y, [with_constant, with_constant, clip, binary], g.pick(1, 2, 3)))


@motif(floats=True, weight=2)
def powers(g: Builder, x: Value) -> Value:
    y = positive(g, x)
    for _ in range(g.pick(1, 2, 2)):
        op = g.pick("Sqrt", "Reciprocal", "Reciprocal", "Pow", "Div", "Mul")
        operands = {"Pow": (y, g.pick(2, 0.5, -1, -0.5, 3)), "Div": (g.usually(1, 2), y), "Mul": (y, y)}
        y = g.op(op, *operands.get(op, (y,)))
    return g.op(g.pick("Mul", "Mul", "Div"), g.partner(x), y)


@motif(floats=True)
def inverse_functions(g: Builder, x: Value) -> Value:
    need(not x.is_rounded)
    inner, outer = g.pick(("Exp", "Log"), ("Log", "Exp"), ("Reciprocal", "Reciprocal"), ("Sqrt", "Abs"))
    return g.op("Sqrt", g.op("Pow", x, 2)) if g.chance(0.2) else g.op(outer, g.op(inner, x))


@motif()
def negated_operand(g: Builder, x: Value) -> Value:
    other = g.partner(x)
    return g.op(g.pick("Add", "Sub", "Mul", "Mul"), g.op("Neg", other) if g.chance(0.3) else other, g.op("Neg", x))


def logic(g: Builder, x: Value) -> Value:
    if g.chance():
        return g.op("Not", x)
    if g.chance(0.2):
        return cast(g, cast(g, x, g.pick(FLOAT, INT64, UINT8)), BOOL)
    uniform = g.constant(np.full(g.constant_shape(x), g.chance()), BOOL)
    return g.op(g.pick("And", "Or", "Xor", "Equal"), x, g.pick(uniform, uniform, x, g.partner(x)))


@motif(weight=4)
def selection(g: Builder, x: Value) -> Value:
    other = g.usually(g.partner(x), x)
    if g.chance(0.25):
        condition = g.constant(np.full(g.constant_shape(x), g.chance()), BOOL)
    elif x.is_rounded or g.chance(0.3):
        condition = g.variable(BOOL, g.narrowed(x.shape))
    else:
        condition = compare(g, x, g.pick(other, x, g.constant(0, x.dtype)))
    y = g.op("Where", chain(g, condition, [logic], g.pick(0, 1, 2)), *g.rng.sample([x, other], 2))
    return g.op("Where", condition, *g.rng.sample([y, g.partner(x)], 2)) if g.chance(0.3) else y


@motif()
def predicate(g: Builder, x: Value) -> Value:
    y = g.op(g.pick("IsNaN", "IsInf"), x, dtype=BOOL) if g.chance(0.2) else compare(g, x, g.partner(x))
    return cast(g, chain(g, y, [logic], g.pick(1, 2, 3)), x.dtype)


@motif(weight=2)
def two_conditions(g: Builder, x: Value) -> Value:
    other = g.pick(g.partner(x), g.constant(0, x.dtype))
    ops = g.pick("Less", "Greater"), g.usually("Equal", "Less")
    conditions = [g.op(op, x, g.usually(other, x), dtype=BOOL) for op in ops]
    if g.chance():
        conditions = [g.op("Not", condition) for condition in conditions]
    return cast(g, g.op(g.pick("Or", "Or", "And"), *conditions), x.dtype)


@motif(weight=2)
def mask_arithmetic(g: Builder, x: Value) -> Value:
    condition = g.variable(BOOL, g.narrowed(x.shape))
    numbers = [g.weight(x.dtype, g.usually((), (1,))) for _ in range(2)]
    mask = cast(g, condition, x.dtype) if g.chance() else g.op("Where", condition, *numbers)
    if g.chance(0.3):
        return g.op("Where", cast(g, mask, BOOL) if g.chance() else compare(g, mask, numbers[0]), x, mask)
    return g.op("Add", x, chain(g, g.op("Sub", 1, mask), [with_constant], g.pick(1, 2)))


@motif()
def lone_or_infinite_operand(g: Builder, x: Value) -> Value:
    if x.is_float and g.chance():
        op, bound = g.pick(("Min", np.inf), ("Max", -np.inf))
        return g.op(op, x, g.constant(bound, x.dtype))
    return g.op(g.pick("Sum", "Mean", "Min", "Max"), x)


@motif()
def repeated_work(g: Builder, x: Value) -> Value:
    """The same step twice, or nearly."""
    return g.op(g.pick("Add", "Mul"), *alike(g, g.pick(unary, with_constant, clip, binary), [x, x]))


@motif(weight=6)
def constant_subgraph(g: Builder, x: Value) -> Value:
    """Any motif on a constant, which holds the kernels against the runtime's."""
    folded = grow(g, g.weight(x.dtype, [sizes_of(dim)[0] for dim in x.shape]))
    return g.op("Add", x, folded) if folded.dtype == x.dtype and g.chance() else folded
