"""What an ONNX model holds, and what it computes on ONNX Runtime."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from feeds import Run, fill

onnxruntime.set_default_logger_severity(4)


def normalized(message: Any) -> Any:
    """Empty strings count as absent, and external data as inline."""
    if isinstance(message, onnx.TensorProto) and not message.data_location:
        message.ClearField("data_location")
    for field, value in message.ListFields():
        if value == "":
            message.ClearField(field.name)
        elif field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                normalized(child)
    return message


class Onnx:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = onnx.load(path, load_external_data=False)

    def files(self) -> list[Path]:
        """The model file and the external data that it names."""
        weights = self.model.graph.initializer
        names = {entry.value for tensor in weights for entry in tensor.external_data if entry.key == "location"}
        return [self.path, *(self.path.parent / name for name in sorted(names))]

    def complaint(self) -> str | None:
        """Why onnx.checker refuses the model, if it does."""
        try:
            onnx.checker.check_model(self.path, full_check=True)
        except Exception as error:
            return str(error).strip().splitlines()[0]
        return None

    def interface(self) -> Any:
        graph = self.model.graph
        weights = {tensor.name for tensor in graph.initializer}
        return [
            [(v.name, v.type.WhichOneof("value"), v.type.tensor_type.elem_type) for v in values]
            for values in ([v for v in graph.input if v.name not in weights], graph.output)
        ]

    def content(self) -> Any:
        return normalized(onnx.load(self.path))

    def keepsakes(self) -> dict[str, Any]:
        """What optpipe promises to keep, beyond the interface."""
        model, graph = self.model, self.model.graph
        weights = {tensor.name for tensor in graph.initializer}
        dims = {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in graph.input}
        return {
            "metadata": (model.doc_string, model.domain, model.model_version, graph.name, list(model.metadata_props)),
            "IR version": model.ir_version,
            "input dims": {name: shape for name, shape in dims.items() if name not in weights},
            "overridable inputs": weights & dims.keys() if model.ir_version >= 4 else set(),
        }

    def node_names(self) -> dict[tuple[str, ...], str]:
        return {(n.op_type, *n.input, *n.output): n.name for n in self.model.graph.node if n.name}

    def node_count(self) -> int:
        """Nodes other than Constant, with subgraphs included and function calls expanded."""
        functions = {(f.domain, f.name, f.overload): f for f in self.model.functions}

        def count(nodes: Iterable[onnx.NodeProto]) -> int:
            total = 0
            for node in nodes:
                body = functions.get((node.domain, node.op_type, node.overload))
                total += count(body.node) if body else node.op_type != "Constant"
                total += sum(count(a.g.node) for a in node.attribute if a.HasField("g"))
            return total

        return count(self.model.graph.node)

    def domains(self) -> set[Any]:
        def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
            for node in nodes:
                yield node.domain.replace("ai.onnx", "")
                for attribute in node.attribute:
                    yield from walk(attribute.g.node)

        return {"", *walk(self.model.graph.node), *(d for f in self.model.functions for d in walk(f.node))}

    def opset(self) -> list[int]:
        return [o.version for o in self.model.opset_import if o.domain in ("", "ai.onnx")][:1]

    def feeds(self, runs: list[Run]) -> list[Any]:
        rng = np.random.default_rng(0)
        names = {name for name, *_ in self.interface()[0]}

        def one(value: onnx.ValueInfoProto, run: Run) -> np.ndarray:
            kind = value.type.tensor_type
            dims = [d.dim_value if d.HasField("dim_value") else d.dim_param for d in kind.shape.dim]
            return fill(rng, value.name, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type), dims, run)

        def is_fed(value: onnx.ValueInfoProto, run: Run) -> bool:
            return value.name in names or (run.get("override_defaults", False) and self.model.ir_version >= 4)

        return [{v.name: one(v, run) for v in self.model.graph.input if is_fed(v, run)} for run in runs]

    def runner(self, optimized: bool = False) -> Callable[[Any], Any]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if not optimized:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])
        return lambda feed: session.run(None, feed)
