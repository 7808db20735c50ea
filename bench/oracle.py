"""Whether one model can replace another, according to the format's own runtime."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

import numpy as np
import onnx

from command import Mismatch, optpipe
from feeds import Run
from oracle_onnx import Onnx

if TYPE_CHECKING:
    from oracle_tflite import Tflite

Model = Union[Onnx, "Tflite"]
SUFFIXES = (".onnx", ".onnxtxt", ".tflite")


def open_model(path: Path) -> Model:
    if path.suffix != ".tflite":
        return Onnx(path)
    from oracle_tflite import Tflite  # a plugin's tests run without LiteRT

    return Tflite(path)


def in_binary(path: Path, folder: Path) -> Path:
    """The model as a runtime takes it. Text goes through ONNX's parser, not optpipe's."""
    if path.suffix != ".onnxtxt":
        return path
    binary = folder / f"{path.stem}.onnx"
    onnx.save(onnx.parser.parse_model(path.read_text()), binary)
    return binary


def megabytes(model: Model) -> float:
    return sum(file.stat().st_size for file in model.files()) / 1e6


def has_grown(before: float, after: float) -> bool:
    return after > before * 1.01 + 1


def usual_tolerance(dtype: np.dtype) -> float:
    return 1e-2 if dtype == np.float16 else 2e-4


def compare(expected: Any, actual: Any, tolerance: float | None = None) -> None:
    """Raise Mismatch unless dtypes and shapes agree, and values within rounding of the largest."""
    if isinstance(expected, dict):
        expected, actual = (np.array([d[k] for k in sorted(d)], np.float32) for d in (expected, actual))
    if isinstance(expected, list):
        if not isinstance(actual, list) or len(expected) != len(actual):
            raise Mismatch("sequence lengths differ")
        for wanted, got in zip(expected, actual):
            compare(wanted, got, tolerance)
        return
    a, b = np.asarray(expected), np.asarray(actual)
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        raise Mismatch(f"{a.dtype}{list(a.shape)} became {b.dtype}{list(b.shape)}")
    if not np.issubdtype(a.dtype, np.floating):
        if not np.array_equal(a, b):
            raise Mismatch(f"{np.sum(a != b)} of {a.size} {a.dtype} values differ")
        return
    finite = np.isfinite(a)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        raise Mismatch("NaN or infinity differs")
    scale = np.abs(a[finite].astype(np.float64)).max(initial=0)
    error = np.abs(a[finite].astype(np.float64) - b[finite]).max(initial=0)
    if tolerance is None:
        tolerance = usual_tolerance(a.dtype)
    if not error <= tolerance * (scale + 1e-3):
        raise Mismatch(f"error {error:.3g} at scale {scale:.3g}")


@dataclass
class Baseline:
    """What the original model answers."""

    model: Model
    is_valid: bool
    feeds: list[Any]
    answers: list[Any]

    @staticmethod
    def of(model: Model, runs: list[Run]) -> "Baseline":
        feeds = model.feeds(runs)
        return Baseline(model, not model.complaint(), feeds, list(map(model.runner(), feeds)))

    def check(self, result: Model, retargets: bool = False, tolerance: float | None = None) -> None:
        """What is asked of every optimizer: the same interface, dialect and answers."""
        original = self.model
        if result.interface() != original.interface():
            raise Mismatch("inputs or outputs changed")
        if not retargets and len({*result.opset(), *original.opset()}) > 1:
            raise Mismatch("opset changed")
        if not retargets and not result.domains() <= original.domains():
            raise Mismatch(f"added operators of {result.domains() - original.domains()}")
        if self.is_valid and (complaint := result.complaint()):
            raise Mismatch(f"invalid: {complaint}")
        for wanted, got in zip(self.answers, map(result.runner(), self.feeds)):
            compare(wanted, got, tolerance)


def check_nothing_lost(original: Model, result: Model, arguments: Sequence[str] = (), retargets: bool = False) -> None:
    """Peers need only be right; optpipe must also lose nothing that it was not told to change."""
    waived = {
        "IR version": retargets,
        "input dims": any(argument.startswith(("--dim", "--input-shape")) for argument in arguments),
        "overridable inputs": "--freeze-weights" in arguments,
    }
    before, after = original.keepsakes(), result.keepsakes()
    for name in before:
        if before[name] != after[name] and not waived.get(name):
            raise Mismatch(f"{name} changed")
    names = original.node_names().items() & result.node_names().items()
    if len(original.node_names()) > 20 and result.node_count() > original.node_count() / 2 and not names:
        raise Mismatch("node names lost")


def check_settled(result: Model, arguments: Sequence[str] = ()) -> None:
    """A second run must change no byte."""
    again = result.path.parent / "again" / result.path.name
    again.parent.mkdir()
    optpipe(result.path, again, *arguments)
    if not all(filecmp.cmp(*pair, shallow=False) for pair in zip(result.files(), open_model(again).files())):
        raise Mismatch("a second run changed it")


def check_round_trip(path: Path, folder: Path) -> None:
    """An empty pipeline must give back the same content, also by way of JSON; this needs no runtime."""
    source = in_binary(path, folder)
    target = folder / f"copy{source.suffix}"
    before = open_model(source)
    routes = [[source, target]]
    if megabytes(before) < 100:  # JSON holds every weight in memory, several times over
        routes.append([source, folder / "copy.json", target])
    for route in routes:
        for step in pairwise(route):
            optpipe(*step, "--passes", "")
        after = open_model(target)
        if (before.content(), before.keepsakes()) != (after.content(), after.keepsakes()):
            raise Mismatch(f"content changed by way of {route[1].suffix}")
