"""Grows a graph node by node, and keeps each value's type so that every node is valid."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper

from . import operators
from .dims import Dim, Dynamic, Shape, broadcast, in_each_run, need, product, sizes_of, static
from .operators import BOOL, DOUBLE, FLOAT, HALF, INT32, INT64, UINT8, element_type

T = TypeVar("T")
MOST_ELEMENTS = 1500


@dataclass(frozen=True)
class Value:
    name: str
    dtype: np.dtype
    shape: Shape
    is_rounded: bool = False  # a right optimizer may change its last bits

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def declared(self, names_dims: bool = True) -> onnx.ValueInfoProto:
        dims = [(d.name if names_dims else None) if isinstance(d, Dynamic) else d for d in self.shape]
        return helper.make_tensor_value_info(self.name, element_type(self.dtype), dims)


@dataclass
class Scope:
    """The main graph, a region or a function's body."""

    values: list[Value] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)
    constants: list[tuple[Any, Value]] = field(default_factory=list)
    holds_weights: bool = True


def random_array(rng: np.random.Generator, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    low, high = {"b": (0, 2), "u": (0, 256), "i": (-9, 10)}[dtype.kind]
    return np.asarray(rng.integers(low, high, shape), dtype)


class Builder:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.pick(self.rng.randint(7, 28), self.rng.randint(7, 28), 11, 13, 17, 18, 20, 23)
        self.ir_version = helper.find_min_ir_version_for([helper.make_opsetid("", self.opset)])
        self.ir_version = max(self.ir_version, self.pick(3, 3, 4, 8))
        self.dtype = self.pick(*[FLOAT] * 11, HALF, DOUBLE, INT64, INT64, INT32, UINT8)
        self.dynamic_dims = [self.new_dynamic_dim() for _ in range(self.pick(0, 1, 2, 3, 3))]
        self.empty_share = 0.2 * self.chance(0.06)
        self.overridable_share = self.pick(0, 0, 0, 0, 0.3)
        self.scopes = [Scope()]
        self.inputs: list[Value] = []
        self.functions: list[onnx.FunctionProto] = []
        self.values: dict[str, Value] = {}

    def pick(self, *choices: T) -> T:
        need(choices)
        return self.rng.choice(choices)

    def chance(self, probability: float = 0.5) -> bool:
        return self.rng.random() < probability

    def usually(self, usual: T, *near_misses: T) -> T:
        return self.pick(*near_misses) if self.chance(0.08) else usual

    def some(self, items: Sequence[T], least: int = 1) -> list[T]:
        """A few of the items, in any order."""
        need(len(items) >= least)
        return self.rng.sample(items, min(len(items), self.pick(least, least, least + 1, len(items))))

    def axis(self, x: Value) -> int:
        return self.pick(*range(x.rank))

    def spell(self, axis: int, rank: int) -> int:
        """An axis, perhaps counted from the end."""
        return axis % rank - (rank if self.opset >= 11 and self.chance(0.4) else 0)

    def new_dynamic_dim(self) -> Dim:
        return Dynamic((self.pick(2, 3, 4), self.pick(1, 1, 5), self.pick(0, 0, 1, 2, 6)))

    def dim(self) -> Dim:
        if self.chance(self.empty_share):
            return 0
        return (
            self.pick(*self.dynamic_dims) if self.dynamic_dims and self.chance(0.4) else self.pick(1, 2, 2, 3, 4, 4, 6)
        )

    def value(self, dtype: np.dtype, shape: Sequence[Dim], is_rounded: bool = False) -> Value:
        need(len(shape) <= 6 and max(sizes_of(product(shape))) <= MOST_ELEMENTS)
        value = Value(f"v{len(self.values)}", dtype, tuple(shape), is_rounded and dtype.kind == "f")
        self.values[value.name] = value
        return value

    def visible(self) -> list[Value]:
        return self.inputs + [value for scope in self.scopes for value in scope.values]

    def input(self, dtype: np.dtype, shape: Sequence[Dim]) -> Value:
        self.inputs.append(self.value(dtype, shape))
        return self.inputs[-1]

    def variable(self, dtype: np.dtype, shape: Sequence[Dim]) -> Value:
        """A value of this type that is already there, or a new input."""
        found = [value for value in self.visible() if value.shape == tuple(shape) and value.dtype == dtype]
        return self.pick(*found) if found and self.chance(0.6) else self.input(dtype, shape)

    def constant(self, data: Any, dtype: np.dtype = INT64) -> Value:
        """A Constant node, a weight here or further out, or an equal constant that is already there."""
        need(dtype.kind != "u" or np.min(data, initial=0) >= 0)
        array = np.asarray(data).astype(dtype)
        key = (dtype, array.shape, array.tobytes())
        equal = [value for scope in self.scopes for other, value in scope.constants if other == key]
        if equal and self.chance(0.7):
            return equal[0]
        value = self.value(dtype, array.shape)
        tensor = onnx.TensorProto(data_type=element_type(dtype), dims=array.shape, raw_data=key[2])
        scope = self.pick(*self.scopes)
        if (self.opset >= 9 or value.is_float) and self.chance(0.25):
            scope.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            scope = scope if scope.holds_weights else self.scopes[0]
            tensor.name = value.name
            scope.weights.append(tensor)
        scope.constants.append((key, value))
        return value

    def weight(self, dtype: np.dtype, shape: Sequence[Dim], is_positive: bool = False) -> Value:
        """Arbitrary numbers, seldom zeros, which may be shared or overridable."""
        dims = tuple(map(static, shape))
        alike = [v for key, v in self.scopes[0].constants if v.shape == dims and v.dtype == dtype and v.is_float]
        if alike and not is_positive and self.chance(0.15):
            return self.pick(*alike)
        signs = 1 if is_positive or dtype.kind == "u" else self.numbers.integers(0, 2, dims) * 2 - 1
        sizes = self.numbers.integers(3, 13, dims) / 8 if dtype.kind == "f" else self.numbers.integers(1, 5, dims)
        if not is_positive and self.chance(0.05):
            sizes = sizes * self.numbers.integers(0, 2, dims)
        array = np.asarray(signs * sizes * (dtype != BOOL or np.greater(signs, 0))).astype(dtype)
        if self.ir_version >= 4 and not is_positive and self.chance(self.overridable_share):
            value = self.input(dtype, dims)
            self.scopes[0].weights.append(onnx.numpy_helper.from_array(array, value.name))
            return value
        return self.constant(array, dtype)

    def narrowed(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one, with dims that are 1 in only some runs."""

        def narrow(dim: Dim) -> Dim:
            sometimes = in_each_run(lambda size: self.pick(size, 1), dim) if self.chance(0.15) else dim
            return sometimes if self.chance(0.6) else 1

        return tuple(map(narrow, shape[self.pick(0, *range(len(shape) + 1)) :]))

    def constant_shape(self, x: Value) -> tuple[int, ...]:
        """For a constant that broadcasts with x: one number, one for each place along an axis, or more."""
        dims = tuple(1 if isinstance(dim, Dynamic) else dim for dim in x.shape)
        axis = self.rng.randrange(x.rank or 1)
        along_axis = dims[axis : axis + 1] + (1,) * (x.rank - axis - 1)
        widening = tuple(2 if dim == 1 else size for dim, size in zip(x.shape, dims))
        return self.usually(self.pick((), (), (1,), along_axis, dims[-1:], dims), (1, *dims), (1,) * 4, widening)

    def partner(self, x: Value) -> Value:
        """A second operand for x."""
        if self.chance():
            return self.weight(x.dtype, self.constant_shape(x))
        return self.variable(x.dtype, self.pick(x.shape, self.narrowed(x.shape)))

    def operand(self, given: Any, dtype: np.dtype) -> Value | None:
        """A list stands for a vector of int64, and a number for a scalar of the op's type."""
        if given is None or isinstance(given, Value):
            return given
        return self.constant(given, INT64 if isinstance(given, list) else dtype)

    def multiple(
        self, op: str, given: Sequence[Any], types: Sequence[tuple[np.dtype, Sequence[Dim]]], **attributes: Any
    ) -> list[Value]:
        """Adds a node with results of these types. Name an operand that once was an attribute."""
        since, moved = operators.MOVED.get(op, (0, ()))
        if self.opset >= since:
            given = [*given, *(attributes.pop(name, None) for name in moved)]
        dtype = next((v.dtype for v in given if isinstance(v, Value) and v.dtype != BOOL), types[0][0])
        operands = [self.operand(operand, FLOAT if op == "Dropout" else dtype) for operand in given]
        while operands and operands[-1] is None:
            operands.pop()
        attributes = {name: value for name, value in attributes.items() if value is not None}
        need([] not in attributes.values())
        need(operators.is_runnable(op, self.opset, tuple(v and v.dtype for v in operands), tuple(attributes)))
        reads_rounded = op not in operators.READ_ONLY_SHAPE and any(v and v.is_rounded for v in operands)
        need(not reads_rounded or (op not in operators.DISCONTINUOUS and types[0][0].kind == "f"))
        # Around an op that it runs in float, the runtime leaves out a cast to float16.
        narrows = types[0][0] == HALF and dtype != HALF and dtype.itemsize > 1 and op.startswith("Cast")
        results = [self.value(*kind, reads_rounded or narrows or op not in operators.NEVER_ROUND) for kind in types]
        self.emit(op, [v.name if v else "" for v in operands], results, **attributes)
        return results

    def emit(self, op: str, operands: Sequence[str], results: Sequence[Value | str], **attributes: Any) -> None:
        """Adds a node unchecked. A result that is no tensor is only a name."""
        names = [result if isinstance(result, str) else result.name for result in results]
        self.scopes[-1].nodes.append(helper.make_node(op, operands, names, **attributes))
        self.scopes[-1].values += [result for result in results if isinstance(result, Value)]

    def op(
        self, op: str, *given: Any, shape: Sequence[Dim] | None = None, dtype: np.dtype | None = None, **attributes: Any
    ) -> Value:
        """Adds a node with one result, which by default has its operands' dtype and broadcast shape."""
        values = [operand for operand in given if isinstance(operand, Value)]
        if op in operators.COMMUTATIVE and self.chance(0.3):
            given = given[::-1]
        if shape is None:
            shape = broadcast(*(value.shape for value in values))
            need(self.opset > 7 or op not in ("Max", "Min", "Sum", "Mean") or len({v.shape for v in values}) == 1)
        if dtype is None:
            dtype = values[-1 if op == "Where" else 0].dtype
        return self.multiple(op, given, [(dtype, shape)], **attributes)[0]

    @contextmanager
    def scope(self, holds_weights: bool = True) -> Iterator[Scope]:
        self.scopes.append(Scope(holds_weights=holds_weights and self.ir_version >= 4))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        lists: list[list] = [self.inputs, self.functions]
        lists += [items for s in self.scopes for items in (s.values, s.nodes, s.weights, s.constants)]
        lengths = list(map(len, lists))
        try:
            yield
        except Exception:
            for items, length in zip(lists, lengths):
                del items[length:]
            raise
