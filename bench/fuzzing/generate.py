"""Makes a model of a seed: a few motifs, mostly one after another."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnx import helper

from .builder import Builder, Value, random_array
from .dims import RUNS, sizes_of
from .motifs import grow
from .motifs.registry import FUNCTION_DOMAIN, names_read

Feed = dict[str, np.ndarray]


@dataclass
class Case:
    seed: int
    model: onnx.ModelProto
    values: dict[str, Value]

    def feeds(self) -> list[Feed]:
        """One for each run. The second overrides the weights that can be."""
        rng, graph = np.random.default_rng(self.seed), self.model.graph
        weights = {weight.name for weight in graph.initializer}
        inputs = [self.values[value.name] for value in graph.input]
        return [
            {
                value.name: random_array(rng, value.dtype, [sizes_of(dim)[run] for dim in value.shape])
                for value in inputs
                if value.name not in weights or (run == 1 and self.model.ir_version >= 4)
            }
            for run in range(RUNS)
        ]

    def with_extremes(self, feed: Feed) -> Feed:
        rng = np.random.default_rng(self.seed)
        return {
            name: np.where(rng.random(array.shape) < 0.3, rng.choice(extremes(array.dtype), array.shape), array)
            for name, array in feed.items()
        }


@cache
def extremes(dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, 0.5, np.finfo(dtype).max, np.finfo(dtype).tiny], dtype)
    if dtype == np.int64:
        return np.array([-(2**33) - 1, 2**33 + 1])  # the runtime takes some sums and powers through doubles
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max] if dtype.kind in "iu" else [0, 1], dtype)


def choose_outputs(g: Builder, results: list[Value]) -> list[Value]:
    """What nothing reads, bar some dead code, and now and then a value inside a motif."""
    main = g.scopes[0]
    read = names_read(main.nodes)
    outputs = [results[-1], *(value for value in main.values if value.name not in read and g.chance(0.9))]
    if main.values and g.chance(0.25):
        outputs += g.some(main.values)[:2]
    return list(dict.fromkeys(outputs))


def generate(seed: int, family: str | None = None) -> Case:
    g = Builder(seed)
    results: list[Value] = []
    for _ in range(g.pick(1, 2, 2, 3, 4)):
        results.append(grow(g, g.usually(results[-1], *g.visible()) if results else None, family))
    main = g.scopes[0]
    outputs = choose_outputs(g, results)
    inputs = [value.declared(names_dims=g.chance(0.85)) for value in g.inputs]
    if g.ir_version < 4:
        inputs += [g.values[weight.name].declared() for weight in main.weights]
    is_annotated = g.chance(0.2)
    graph = helper.make_graph(
        main.nodes, "g", inputs, [value.declared(is_annotated) for value in outputs], main.weights
    )
    graph.value_info.extend(value.declared() for value in main.values if is_annotated and value not in outputs)
    opsets = [helper.make_opsetid("", g.opset)] + [helper.make_opsetid(FUNCTION_DOMAIN, 1)] * bool(g.functions)
    model = onnx.ModelProto(graph=graph, ir_version=g.ir_version, opset_import=opsets, functions=g.functions)
    return Case(seed, model, g.values)
