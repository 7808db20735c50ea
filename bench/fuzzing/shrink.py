"""Cuts a failing model down to the nodes that the failure needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import onnx
from onnx import helper

from .dims import Dynamic
from .generate import Case
from .motifs.registry import names_read


def cut(case: Case, outputs: Sequence[str], fed: Sequence[str] = ()) -> Case:
    """What computes these outputs, once the values in `fed` are inputs."""
    graph = case.model.graph
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output).difference(fed):
            nodes.append(node)
            needed |= names_read([node])
    inputs = [
        value for value in (*graph.input, *(case.values[name].declared() for name in fed)) if value.name in needed
    ]
    weights = [weight for weight in graph.initializer if weight.name in needed]
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    declared = [case.values[name].declared(False) for name in outputs]
    notes = [value for value in graph.value_info if value.name in needed.difference(outputs, fed)]
    model.graph.CopyFrom(helper.make_graph(nodes[::-1], "g", inputs, declared, weights, value_info=notes))
    return replace(case, model=model)


def smaller_cases(case: Case) -> Iterator[Case]:
    graph = case.model.graph
    outputs = [value.name for value in graph.output]
    tensors = [node.output for node in graph.node if all(name in case.values for name in node.output)]
    for results in tensors:
        yield cut(case, results[:1])
    for name in outputs[: len(outputs) * (len(outputs) > 1)]:
        yield cut(case, [other for other in outputs if other != name])
    for results in reversed(tensors):
        yield cut(case, outputs, results)


def size(case: Case) -> int:
    return len(case.model.graph.node) + len(case.model.graph.output)


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    while smaller := next((c for c in smaller_cases(case) if size(c) < size(case) and fails(c)), None):
        case = smaller
    return case


def as_text(case: Case) -> str:
    """With the comment that tells judge.py and the golden tests which sizes to feed."""
    inputs = [case.values[value.name] for value in case.model.graph.input]
    text = onnx.printer.to_text(case.model)
    if not any(isinstance(dim, Dynamic) for value in inputs for dim in value.shape):
        return text
    runs = (feed.items() for feed in case.feeds())
    shapes = (" ".join(f"{name}={','.join(map(str, array.shape))}" for name, array in run) for run in runs)
    return f"# shapes: {'; '.join(shapes)}\n{text}"
