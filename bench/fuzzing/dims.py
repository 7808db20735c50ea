"""A dim is a number, or the sizes that it has in each of the runs that a graph is tried on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add, floordiv, mul, sub

RUNS = 3


class Unfit(Exception):
    """A motif cannot be built from these values, or in this opset."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Dynamic:
    sizes: tuple[int, ...]

    @property
    def name(self) -> str:
        return "d" + "_".join(map(str, self.sizes))

    def __add__(self, other: "Dim") -> "Dim":
        return in_each_run(add, self, other)

    def __sub__(self, other: "Dim") -> "Dim":
        return in_each_run(sub, self, other)

    def __mul__(self, other: "Dim") -> "Dim":
        return in_each_run(mul, self, other)

    def __floordiv__(self, other: "Dim") -> "Dim":
        return in_each_run(floordiv, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Dim = int | Dynamic
Shape = tuple[Dim, ...]


def sizes_of(dim: Dim) -> tuple[int, ...]:
    return dim.sizes if isinstance(dim, Dynamic) else (dim,) * RUNS


def in_each_run(function: Callable[..., int], *dims: Dim) -> Dim:
    sizes = tuple(map(function, *map(sizes_of, dims)))
    return Dynamic(sizes) if len(set(sizes)) > 1 else sizes[0]


def static(dim: Dim) -> int:
    if isinstance(dim, Dynamic):
        raise Unfit
    return dim


def product(dims: Iterable[Dim]) -> Dim:
    return reduce(mul, dims, 1)


def replaced(shape: Shape, axis: int, *dims: Dim) -> Shape:
    need(shape)
    axis %= len(shape)
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def broadcast(*shapes: Shape) -> Shape:
    def wider(a: int, b: int) -> int:
        need(a == b or 1 in (a, b))
        return b if a == 1 else a

    def join(a: Dim, b: Dim) -> Dim:
        return a if a == b or b == 1 else in_each_run(wider, a, b)

    rank = max(map(len, shapes))
    return tuple(reduce(join, dims) for dims in zip(*((1,) * (rank - len(s)) + s for s in shapes)))
