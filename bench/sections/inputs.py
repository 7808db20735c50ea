"""A small model, one with large weights and one with many nodes, in each format."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from command import ROOT, optpipe
from sections.setup import Setup

SMALL, WEIGHTS, NODES = SIZES = "Small", "100 MB of weights", "100,000 nodes"
TFLITE_LAYERS_AND_WIDTH = {SMALL: (10, 8), WEIGHTS: (25, 1024), NODES: (50_000, 4)}


def dense_layers(count: int, width: int) -> dict[str, Any]:
    """A TFLite model as a JSON graph. Each layer has an activation to fuse."""
    rng = np.random.default_rng(0)
    tensors: list[dict[str, Any]] = [
        {"name": f"v{i}", "type": "float", "shape": [1, width]} for i in range(2 * count + 1)
    ]
    operators = []
    for i in range(0, 2 * count, 2):
        values = {"base64": base64.b64encode(rng.standard_normal(width**2, np.float32).tobytes()).decode()}
        tensors.append({"name": f"w{i}", "type": "float", "shape": [width, width], "values": values})
        operators += [
            {"op": "FULLY_CONNECTED", "inputs": [i, f"w{i}", None], "outputs": [i + 1], "builtin_options": {}},
            {"op": "RELU", "inputs": [i + 1], "outputs": [i + 2]},
        ]
    graph = {"tensors": tensors, "inputs": [0], "outputs": [2 * count], "operators": operators}
    return {"format_version": 1, "dialect": "tflite", "subgraphs": [graph]}


@dataclass
class Inputs:
    """The files of one size, each made when it is first asked for."""

    setup: Setup
    size: str
    folder: Path

    def source(self, name: str) -> tuple[Path, list[str]]:
        """What a file is made from, and with which options."""
        convert = ["--passes", ""]
        if name == "optimized.onnx":
            return self.file("model.onnx"), []
        if name == "model.tflite":
            recipe = self.folder / "layers.json"
            recipe.write_text(json.dumps(dense_layers(*TFLITE_LAYERS_AND_WIDTH[self.size])))
            return recipe, convert
        if name != "model.onnx":
            return self.file("model.tflite" if name == "tflite.json" else "model.onnx"), convert
        if self.size == NODES:
            return self.setup.big_graph("blocks", 100_000), convert
        return (
            ROOT / "examples/classifier.onnxtxt" if self.size == SMALL else self.setup.zoo / "resnet50-ts.onnx",
            convert,
        )

    def file(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            source, options = self.source(name)
            optpipe(source, path, *options)
        return path
