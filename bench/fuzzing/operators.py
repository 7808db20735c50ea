"""What the builder has to know about ONNX's operators."""

from functools import cache

import numpy as np
import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

BOOL, HALF, FLOAT, DOUBLE = map(np.dtype, ("bool", "float16", "float32", "float64"))
INT8, UINT8, INT16, INT32, INT64 = map(np.dtype, ("int8", "uint8", "int16", "int32", "int64"))

REDUCTIONS = [f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")]

# The opset at which attributes became operands, and their order there.
MOVED: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(REDUCTIONS, (18, ("axes",))),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, ("axes",))),
    "Clip": (11, ("min", "max")),
    "Dropout": (12, ("ratio",)),
    "Pad": (11, ("pads", "value", "axes")),
    "Slice": (10, ("starts", "ends", "axes", "steps")),
    "Split": (13, ("split",)),
}

# These only move or select numbers, so no rewrite may change a bit of what they give.
NEVER_ROUND = {
    *("Abs", "Cast", "CastLike", "Ceil", "Clip", "Concat", "ConstantOfShape", "DepthToSpace", "Dropout", "Expand"),
    *("Flatten", "Floor", "Gather", "GatherElements", "GatherND", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad"),
    *("ReduceMax", "ReduceMin", "Relu", "Reshape", "Round", "ScatterND", "Sign", "Slice", "SpaceToDepth", "Split"),
    *("Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where", "DequantizeLinear"),
}
# These turn a difference in the last bit into a large one, as does any op from floats to integers.
DISCONTINUOUS = {"Ceil", "Floor", "Mod", "Round", "Sign"}
READ_ONLY_SHAPE = {"Shape", "Size", "SequenceLength", "ConstantOfShape"}
COMMUTATIVE = {"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Xor"}


@cache
def element_type(dtype: np.dtype) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


@cache
def kernels() -> dict[str, list[tuple[tuple[int, int], dict[str, list[str]]]]]:
    found: dict[str, list] = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            found.setdefault(kernel.op_name, []).append((kernel.version_range, kernel.type_constraints))
    return found


@cache
def is_runnable(op: str, opset: int, dtypes: tuple[np.dtype | None, ...], attributes: tuple[str, ...]) -> bool:
    """Whether the standard and ONNX Runtime both have this op for these operands and attributes."""
    if not onnx.defs.has(op, opset):
        return False
    schema = onnx.defs.get_schema(op, opset)
    if schema.deprecated or len(dtypes) > schema.max_input or not set(attributes) <= set(schema.attributes):
        return False
    bound = {}
    for i, dtype in enumerate(dtypes):
        formal = schema.inputs[min(i, len(schema.inputs) - 1)]
        if dtype is not None:
            name = f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})"
            if name not in formal.types:
                return False
            # The runtime computes float16 in float.
            bound[formal.type_str] = name.replace("float16", "float")
    offers = [types for (first, last), types in kernels().get(op, []) if first <= schema.since_version <= last]
    if not offers:
        is_function = schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
        return is_function and DOUBLE not in [dtype for dtype in dtypes if dtype is not None]
    return any(all(name in types.get(key, [name]) for key, name in bound.items()) for types in offers)
