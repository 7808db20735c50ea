"""Makes a model of a seed: a few motifs, mostly one after another."""

import zlib
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from .builder import Builder, Value, random_array
from .dims import RUNS, sizes_of
from .motifs import grow
from .motifs.registry import FUNCTION_DOMAIN, names_read


@dataclass
class Case:
    seed: int
    model: onnx.ModelProto
    values: dict[str, Value]

    def feed(self, run: int) -> dict[str, np.ndarray]:
        """The second run overrides the weights that can be."""
        graph = self.model.graph
        kept = set() if run == 1 and self.model.ir_version >= 4 else {weight.name for weight in graph.initializer}
        return {v.name: self.numbers(self.values[v.name], run) for v in graph.input if v.name not in kept}

    def numbers(self, value: Value, run: int) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(f"{self.seed} {value.name} {run}".encode()))
        return random_array(rng, value.dtype, [sizes_of(dim)[run] for dim in value.shape])

    def feeds(self) -> list[dict[str, np.ndarray]]:
        return [self.feed(run) for run in range(RUNS)]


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
    graph = helper.make_graph(main.nodes, "g", inputs, [value.declared(False) for value in outputs], main.weights)
    opsets = [helper.make_opsetid("", g.opset)] + [helper.make_opsetid(FUNCTION_DOMAIN, 1)] * bool(g.functions)
    model = onnx.ModelProto(graph=graph, ir_version=g.ir_version, opset_import=opsets, functions=g.functions)
    return Case(seed, model, g.values)
