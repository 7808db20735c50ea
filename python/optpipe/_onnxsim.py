"""onnxsim's `simplify`, so that switching is a change of import."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optpipe

if TYPE_CHECKING:
    from onnx import ModelProto

Shapes = Mapping[str | None, Sequence[int]]


def simplify(
    model: "str | os.PathLike[str] | ModelProto",
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    *,
    input_shapes: Shapes | None = None,
    dynamic_input_shape: bool = False,
    include_subgraph: bool = False,
    mutable_initializer: bool = False,
    **options: Any,
) -> "tuple[ModelProto, bool]":
    """Returns the model, and False with the original if `check_n` asked for a check that failed.

    Dynamic shapes and subgraphs need no asking, and the check picks its own sizes, so those three
    arguments change nothing. `skipped_optimizers` are optpipe's names; `options` go to `optimize`.
    """
    import onnx

    skipped = {
        "fuse-conv-bn": skip_fuse_bn,
        "fold-constants": skip_constant_folding,
        "annotate-shapes": skip_shape_inference,
    }
    options = {
        "pipeline": "default" if perform_optimization else "exact",
        "skip": [*(skipped_optimizers or []), *(name for name, is_skipped in skipped.items() if is_skipped)],
        "input_shape": {name or "": dims for name, dims in (overwrite_input_shapes or input_shapes or {}).items()},
        "freeze_weights": not mutable_initializer,
        "check": check_n > 0,
    } | options
    try:
        if isinstance(model, onnx.ModelProto):
            return optpipe.optimize(model, **options), True
        with tempfile.TemporaryDirectory() as folder:
            return onnx.load(optpipe.optimize(model, Path(folder, "model.onnx"), **options)), True
    except optpipe.OutputsDiffer:
        return model if isinstance(model, onnx.ModelProto) else onnx.load(model), False
