"""If, Loop and Scan around other motifs; local functions; sequences and optionals."""

from collections.abc import Sequence
from contextlib import suppress

import onnx
from onnx import helper

from ..builder import Builder, Scope, Value
from ..dims import Dynamic, Unfit, in_each_run, need, replaced, sizes_of, static
from ..operators import BOOL, INT64
from . import forms
from .elementwise import unary
from .movement import RANKED
from .registry import FUNCTION_DOMAIN, grow, motif, names_read

UNFORESEEN = Dynamic((7, 8, 9))  # stands for a length that changes from trip to trip


def keeping_type(g: Builder, x: Value) -> Value:
    """Some motif whose result can stand where x does."""
    for _ in range(4):
        with suppress(Unfit), g.all_or_nothing():
            y = grow(g, x)
            need((y.dtype, y.shape) == (x.dtype, x.shape))
            return y
    return x


def region(g: Builder, scope: Scope, inputs: Sequence[Value], results: Sequence[Value]) -> onnx.GraphProto:
    own: list[Value] = []
    for value in results:
        own.append(value if value in scope.values and value not in own else g.op("Identity", value))
    arguments, outputs = ([value.declared(False) for value in values] for values in (inputs, own))
    return helper.make_graph(scope.nodes, "region", arguments, outputs, scope.weights)


def condition(g: Builder, x: Value) -> Value:
    if g.chance(0.3):
        return g.constant(g.chance(), BOOL)
    if x.rank and g.chance():
        return forms.compare(g, forms.read_length(g, x, g.axis(x), is_scalar=True), g.pick(0, 1, 2))
    return g.variable(BOOL, ())


@motif(weight=5)
def branch(g: Builder, x: Value) -> Value:
    need(len(g.scopes) < 3)
    test, count = condition(g, x), g.pick(1, 1, 2)
    test = g.op("Not", test) if g.chance(0.2) else test
    branches, is_rounded = {}, False
    for name in ("then_branch", "else_branch"):
        with g.scope() as scope:
            results = [keeping_type(g, x) if g.chance(0.8) else x for _ in range(count)]
            is_rounded |= any(value.is_rounded for value in results)
            branches[name] = region(g, scope, [], results)
    results = [g.value(x.dtype, x.shape, is_rounded) for _ in range(count)]
    g.emit("If", [test.name], results, **branches)
    return results[0]


@motif(RANKED)
def squeeze_if_unit(g: Builder, x: Value) -> Value:
    """A fact that holds in one branch only."""
    need(g.opset >= 11)
    axis = g.axis(x)
    test = g.op("Equal", forms.read_length(g, x, axis), 1, dtype=BOOL)
    need(x.shape[axis] == 1 or not isinstance(x.shape[axis], int))
    with g.scope() as scope:
        squeezed = region(
            g, scope, [], [forms.read_length(g, forms.unsqueeze(g, forms.squeeze(g, x, [axis]), [0]), -1)]
        )
    with g.scope() as scope:
        kept = region(g, scope, [], [forms.read_length(g, x, axis)])
    result = g.value(INT64, (1,))
    g.emit("If", [test.name], [result], then_branch=squeezed, else_branch=kept)
    return g.op("Add", result, forms.read_length(g, x, axis))


@motif((3,), floats=True, static=(0,))
def squeeze_as_torch_does(g: Builder, x: Value) -> Value:
    """The branches differ in rank, and what follows takes only one. The last length is 1 in the first run."""
    need(g.opset >= 11)
    y = g.input(x.dtype, (*x.shape[:2], Dynamic((1, 1, 2))))
    test = g.op("Equal", forms.read_length(g, y, 2), 1, dtype=BOOL)
    with g.scope() as scope:
        squeezed = region(g, scope, [], [forms.squeeze(g, y, [2])])
    with g.scope() as scope:
        kept = region(g, scope, [], [y])
    name = f"either_{test.name}"
    g.emit("If", [test.name], [name], then_branch=squeezed, else_branch=kept)
    result = g.value(x.dtype, x.shape[1::-1])
    g.emit("Transpose", [name], [result], perm=[1, 0])
    return result


def next_state(g: Builder, state: Value, x: Value) -> Value:
    """Bounded, so that no number of trips overflows."""
    if g.chance(0.2):
        return g.pick(state, x)
    y = g.op("Add", keeping_type(g, state), keeping_type(g, x))
    return g.op("Tanh", y) if y.is_float else y


@motif(weight=5)
def loop(g: Builder, x: Value) -> Value:
    need(len(g.scopes) < 3)
    trips = g.pick(0, 1, 1, 2, 3, g.dim())
    count, may_skip = forms.length(g, trips, is_scalar=True), g.chance(0.2)
    goes_on = condition(g, x) if may_skip else g.constant(True, BOOL)
    starts = [x] + [g.variable(x.dtype, x.shape)] * g.chance(0.4)
    with g.scope() as scope:
        trip, carried = g.value(INT64, ()), g.value(BOOL, ())
        states = [g.value(x.dtype, x.shape, True) for _ in starts]
        again = g.pick(carried, carried, g.constant(g.chance(0.7), BOOL), forms.compare(g, trip, 1))
        nexts = [next_state(g, state, x) for state in g.usually(states, states[::-1])]
        # With no trips, the runtime makes up the shape of a scan output.
        scans = [g.pick(trip, nexts[0], x)] * (min(sizes_of(trips)) > 0 and not may_skip and g.chance())
        body = region(g, scope, [trip, carried, *states], [again, *nexts, *scans])
    results = [g.value(x.dtype, x.shape, True) for _ in starts]
    stacked = [f"{results[0].name}_stacked"] * len(scans)
    names = [count.name, g.usually(goes_on.name, ""), *(start.name for start in starts)]
    g.emit("Loop", names, [*results, *stacked], body=body)
    for name, scan in zip(stacked, scans):
        last = g.value(scan.dtype, scan.shape, True)
        g.emit("Gather", [name, g.constant(g.pick(0, -1) if g.opset >= 11 else 0).name], [last])
    return results[0]


@motif(RANKED, weight=2)
def growing_loop(g: Builder, x: Value) -> Value:
    """The state gets longer on each trip, and its lengths are summed."""
    need(g.opset >= 11)
    axis, trips = g.axis(x), g.pick(0, 1, 2, 3, g.dim())
    operands = [forms.length(g, trips, is_scalar=True), g.constant(True, BOOL), x, g.constant([0])]
    with g.scope() as scope:
        trip, carried, total = g.value(INT64, ()), g.value(BOOL, ()), g.value(INT64, (1,))
        state = g.value(x.dtype, replaced(x.shape, axis, UNFORESEEN), x.is_rounded)
        longer = forms.concat(g, [state, x], axis)
        measured = forms.read_length(g, g.pick(state, longer), g.pick(axis, g.axis(x)))
        body = region(g, scope, [trip, carried, state, total], [carried, longer, g.op("Add", total, measured)])
    grown = g.value(x.dtype, replaced(x.shape, axis, x.shape[axis] * (trips + 1)), x.is_rounded)
    g.emit("Loop", [value.name for value in operands], [grown, g.value(INT64, (1,))], body=body)
    forms.shape_of(g, grown)
    return grown


@motif(RANKED, weight=2)
def branches_of_two_shapes(g: Builder, x: Value) -> Value:
    need(g.opset >= 11 and len(g.scopes) < 3)
    axis, limit = g.axis(x), g.pick(1, 2, 3)
    test = g.op("Less", forms.read_length(g, x, axis), limit, dtype=BOOL)
    branches, results = {}, []
    for name in ("then_branch", "else_branch"):
        with g.scope() as scope:
            results.append(grow(g, x))
            need((results[-1].rank, results[-1].dtype) == (x.rank, x.dtype))
            branches[name] = region(g, scope, [], results[-1:])
    shape = [
        in_each_run(lambda size, short, long: short if size < limit else long, x.shape[axis], *dims)
        for dims in zip(*(result.shape for result in results))
    ]
    y = g.value(x.dtype, shape, any(result.is_rounded for result in results))
    g.emit("If", [test.name], [y], **branches)
    forms.shape_of(g, y)
    return y


@motif((1, 2, 3))
def scan(g: Builder, x: Value) -> Value:
    need(g.opset >= 9 and len(g.scopes) < 3 and min(sizes_of(x.shape[0])))
    start = g.variable(x.dtype, x.shape[1:])
    with g.scope() as scope:
        state, row = (g.value(x.dtype, start.shape, True) for _ in range(2))
        body = region(g, scope, [state, row], [next_state(g, state, row), keeping_type(g, row)])
    results = [g.value(x.dtype, shape, True) for shape in (start.shape, x.shape)]
    g.emit("Scan", [start.name, x.name], results, body=body, num_scan_inputs=1, scan_input_directions=[g.pick(0, 1)])
    return g.pick(*results)


def names_defined(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    names = {name for node in nodes for name in node.output}
    for body in (attribute.g for node in nodes for attribute in node.attribute if attribute.HasField("g")):
        names.update(names_defined(body.node), (value.name for value in (*body.input, *body.initializer)))
    return names


@motif(weight=3)
def function_call(g: Builder, x: Value) -> Value:
    """The body's names are also its caller's, and what it reads from outside becomes an argument."""
    need(g.ir_version >= 8 and len(g.scopes) < 3)
    with g.scope(holds_weights=False) as scope:
        y = grow(g, x)
        has_attribute = y.is_float and g.chance()
        y = g.op("LeakyRelu" if has_attribute else "Identity", y)
    if has_attribute:
        scope.nodes[-1].attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type="FLOAT"))
    name, arguments = f"F{y.name}", sorted(names_read(scope.nodes) - names_defined(scope.nodes) - {""})
    opsets = [helper.make_opsetid("", g.opset), helper.make_opsetid(FUNCTION_DOMAIN, 1)]
    g.functions.append(helper.make_function(FUNCTION_DOMAIN, name, arguments, [y.name], scope.nodes, opsets, ["slope"]))
    for _ in range(g.pick(1, 2)):
        result = g.value(y.dtype, y.shape, y.is_rounded)
        g.emit(name, arguments, [result], domain=FUNCTION_DOMAIN, slope=g.pick(0.5, 0.25, None))
    return result


@motif(RANKED, weight=3)
def sequence(g: Builder, x: Value) -> Value:
    need(g.opset >= 11 and x.dtype.itemsize >= 4 and all(min(sizes_of(dim)) for dim in x.shape))
    name, axis = f"s{g.value(INT64, ()).name}", g.axis(x)
    if g.chance():
        items = [x, *(g.variable(x.dtype, x.shape) for _ in range(g.pick(0, 1, 2)))]
        g.emit("SequenceConstruct", [item.name for item in items], [name])
        count, shape = len(items), x.shape
    else:
        count, keeps = static(x.shape[axis]), g.pick(0, 1)
        size = forms.divisor(g, count) if keeps else 1
        sizes = [g.constant(g.pick(size, [size] * (count // size))).name] * (size > 1)
        g.emit("SplitToSequence", [x.name, *sizes], [name], axis=g.spell(axis, x.rank), keepdims=keeps)
        count, shape = count // size, replaced(x.shape, axis, *[size] * keeps)
    for _ in range(g.pick(0, 0, 1, 2)):
        inserts = count == 1 or g.chance()
        place = [g.constant(g.rng.randrange(-count, count)).name] * g.chance()
        item = [g.variable(x.dtype, shape).name] * inserts
        g.emit("SequenceInsert" if inserts else "SequenceErase", [name, *item, *place], [name := f"{name}x"])
        count += 1 if inserts else -1
    if g.chance(0.2):
        g.emit("SequenceLength", [name], [g.value(INT64, ())])
    if g.chance():
        result = g.value(x.dtype, shape, True)
        g.emit("SequenceAt", [name, g.constant(g.rng.randrange(-count, count)).name], [result])
        return result
    stacks, axis = len(shape) < x.rank or g.chance(0.3), g.pick(axis, axis, 0)
    joined = (*shape[:axis], count, *shape[axis:]) if stacks else replaced(shape, axis, shape[axis] * count)
    result = g.value(x.dtype, joined, True)
    g.emit("ConcatFromSequence", [name], [result], axis=axis, new_axis=int(stacks))
    return result


@motif()
def optional(g: Builder, x: Value) -> Value:
    need(g.opset >= 15)
    result = g.value(x.dtype, x.shape, x.is_rounded)
    name = f"o{result.name}"
    if g.opset >= 18 and g.chance(0.3):
        name = x.name
    else:
        g.emit("Optional", [x.name], [name])
    g.emit("OptionalHasElement", [name], [g.value(BOOL, ())])
    g.emit("OptionalGetElement", [name], [result])
    return unary(g, result)
