"""A motif adds a few nodes after a value, in a form that some rule looks for or just misses."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import onnx

from ..builder import Builder, Value
from ..dims import Dynamic, Unfit
from ..operators import FLOAT

FUNCTION_DOMAIN = "local"
Step = Callable[[Builder, Value], Value]


@dataclass
class Motif:
    build: Step
    ranks: Sequence[int]
    needs_floats: bool
    static_axes: Sequence[int]

    def accepts(self, x: Value) -> bool:
        if x.rank not in self.ranks or (self.needs_floats and not x.is_float):
            return False
        return not any(isinstance(x.shape[axis], Dynamic) for axis in self.static_axes)

    def new_input(self, g: Builder) -> Value:
        shape = [g.dim() for _ in range(g.pick(*[rank for rank in self.ranks if rank <= 4]))]
        for axis in self.static_axes:
            shape[axis] = g.pick(1, 2, 3, 4, 4, 4, 8)
        return g.input(FLOAT if self.needs_floats and g.dtype.kind != "f" else g.dtype, shape)


FAMILIES: dict[str, list[Motif]] = {}


def motif(
    ranks: Sequence[int] = (0, 1, 2, 2, 3, 3, 4, 4, 5),
    floats: bool = False,
    static: Sequence[int] = (),
    weight: int = 1,
) -> Callable[[Step], Step]:
    """Adds a motif to its module's family, with what it asks of the value that it starts from."""

    def register(build: Step) -> Step:
        family = FAMILIES.setdefault(build.__module__.rpartition(".")[2], [])
        family += [Motif(build, ranks, floats, static)] * weight
        return build

    return register


def grow(g: Builder, x: Value | None, family: str | None = None) -> Value:
    """Adds some motif, after x unless none fits there."""
    everything = [entry for entries in FAMILIES.values() for entry in entries]
    attempts = 0
    while True:
        attempts += 1
        chosen = g.pick(*(FAMILIES[family] if family and g.chance(0.7) else everything))
        with suppress(Unfit), g.all_or_nothing():
            if x and chosen.accepts(x):
                return chosen.build(g, x)
            if not x or attempts > 5:
                return chosen.build(g, chosen.new_input(g))


def chain(g: Builder, x: Value, steps: Sequence[Step], count: int) -> Value:
    """Takes about this many of the steps, often the same one twice."""
    step = g.pick(*steps)
    for _ in range(count):
        with suppress(Unfit), g.all_or_nothing():
            x = step(g, x)
        step = g.pick(step, g.pick(*steps))
    return x


def alike(g: Builder, step: Step, values: Sequence[Value]) -> list[Value]:
    """Takes a step from each value with the same random choices, or at times with others."""
    keeps_choices, state = [g.chance(0.92) for _ in values], g.rng.getstate()
    results = []
    for value, keeps in zip(values, keeps_choices):
        if keeps:
            g.rng.setstate(state)
        results.append(step(g, value))
    return results


def names_read(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    """By these nodes and in their regions."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *(names_read(a.g.node) for a in node.attribute if a.type == a.GRAPH))
    return names
