"""The inputs that a model is tried on: seeded random numbers, unless a run says otherwise."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

# Its keys are all optional: "dims", "shapes", "values" and "override_defaults".
Run = dict[str, Any]


def runs_of(path: Path) -> list[Run]:
    """From NAME.json beside the model, or from a text model's comments."""
    if path.with_suffix(".json").exists():
        return json.loads(path.with_suffix(".json").read_text())["runs"]
    return runs_in_text(path.read_text()) if path.suffix == ".onnxtxt" else [{}, {}]


def runs_in_text(text: str) -> list[Run]:
    """From a line such as `# dims: N=2, M=3; N=1, M=0` or `# shapes: x=2,3 y=3; x=1,1 y=1`."""
    found = re.search(r"^# (dims|shapes): (.*)$", text, re.M)
    if not found:
        return [{}, {"override_defaults": True}]
    runs = []
    for run in found[2].split(";"):
        pairs = (pair.split("=") for pair in run.replace(",", " " if found[1] == "dims" else ",").split())
        runs.append({found[1]: {name: [int(n) for n in sizes.split(",") if n] for name, sizes in pairs}})
    return runs


def fill(rng: np.random.Generator, name: str, dtype: np.dtype, dims: Sequence[Any], run: Run) -> np.ndarray:
    named = run.get("dims", {})
    shape = run.get("shapes", {}).get(name)
    if shape is None:
        shape = [d if isinstance(d, int | np.integer) and d >= 0 else named.get(d, [1])[0] for d in dims]
    if name in run.get("values", {}):
        value = np.asarray(run["values"][name], dtype)
        return value if value.ndim else np.full(shape, value, dtype)
    if np.issubdtype(dtype, np.floating):
        return np.asarray(rng.standard_normal(shape), dtype)
    if dtype == np.object_:
        return np.asarray(rng.integers(0, 2, shape).astype(str), object)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in (np.int8, np.uint8) else (0, 2)
    return np.asarray(rng.integers(low, high, shape), dtype)
