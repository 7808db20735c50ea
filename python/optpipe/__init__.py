"""A graph optimizer for neural networks. All the work is done in liboptpipe."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

from . import _library
from ._library import Error, OutputsDiffer
from ._onnxsim import simplify

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["Error", "Options", "OutputsDiffer", "optimize", "simplify"]
__version__ = _library.VERSION

AnyPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The command's flags, with underscores for dashes."""

    pipeline: AnyPath
    passes: Sequence[str]
    skip: Sequence[str]
    plugin: AnyPath | Sequence[AnyPath]
    input_shape: Mapping[str, Sequence[int | str]]
    dim: Mapping[str, int]
    freeze_weights: bool
    target: AnyPath
    opset: int
    assume_opset: int
    dtype: str
    external_data: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    check: bool
    input: Mapping[str, AnyPath]
    tolerance: float
    explain: Sequence[str]
    verify_each: bool
    stop_after: int
    format: str  # of bytes; "onnx" by default


def _as_flags(options: Options) -> Iterator[str]:
    for key, value in options.items():
        name = key.replace("_", "-")
        if isinstance(value, bool) or value is None:
            yield from [name] if value else []
        elif name == "input-shape" and isinstance(value, Mapping):
            yield from (f"{name}={item}:{','.join(map(str, dims))}" for item, dims in value.items())
        elif isinstance(value, Mapping):
            yield from (f"{name}={item}={length}" for item, length in value.items())
        elif isinstance(value, list | tuple):
            # No passes is a choice, unlike no plugins.
            yield from (f"{name}={item}" for item in value or [""] * (name == "passes"))
        else:
            yield f"{name}={value}"


@overload
def optimize(model: bytes | bytearray | memoryview, **options: Unpack[Options]) -> bytes: ...
@overload
def optimize(model: AnyPath, output: AnyPath | None = None, **options: Unpack[Options]) -> Path: ...
@overload
def optimize(model: "ModelProto", **options: Unpack[Options]) -> "ModelProto": ...


def optimize(
    model: "bytes | bytearray | memoryview | AnyPath | ModelProto",
    output: AnyPath | None = None,
    **options: Unpack[Options],
) -> "bytes | Path | ModelProto":
    """Optimizes bytes, a ModelProto or a file, and returns the same kind. Raises Error.

    A file is written to `output`, by default NAME.optimized.EXTENSION beside it.
    """
    flags = list(_as_flags(options))
    if isinstance(model, str | os.PathLike):
        source = Path(model)
        target = Path(output or source.with_suffix(f".optimized{source.suffix}"))
        _library.optimize_file(source, target, flags)
        return target
    if output is not None:
        raise TypeError("`output` is for a model that is given as a path")
    format = options.get("format") or "onnx"
    if isinstance(model, bytes | bytearray | memoryview):
        return _library.optimize_bytes(model, format, flags)
    return type(model).FromString(_library.optimize_bytes(model.SerializeToString(), format, flags))
