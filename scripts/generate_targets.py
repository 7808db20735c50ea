#!/usr/bin/env python3
"""Writes the profiles `onnx` and `onnxruntime` from the kernels of the installed onnxruntime's CPU provider.

An op version without a kernel counts for the dtypes with which a model of it loads, as a function, at every opset
that selects the version, or else up to the opset that its row names.
"""

import itertools
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from generate_onnx_ops import DEPRECATED_BUT_RUN, TYPE_ORDER, full_name
from generate_vendor_ops import WANTED, as_schema
from onnx import helper
from onnx.defs import OpSchema
from onnxruntime.capi._pybind_state import get_all_operator_schema, get_all_opkernel_def

PROFILES = Path(__file__).resolve().parent.parent / "configs/targets"
OPEN_ENDED = 2**31 - 1
Option = OpSchema.FormalParameterOption


def tensor_dtypes(type_names: Any) -> set[str]:
    return {name[7:-1] for name in type_names if name.startswith("tensor(")}


def main_port(schema: OpSchema) -> OpSchema.FormalParameter:
    """The port whose dtype a profile speaks of, as src/target/target.c finds it."""
    ports = [*schema.inputs, *schema.outputs]
    return next((port for port in ports if len(tensor_dtypes(port.types)) > 1), ports[0])


def loads(graph: onnx.GraphProto, domain: str, opset: int) -> bool:
    imports = [helper.make_opsetid(name, version) for name, version in {"": 21, domain: opset}.items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    try:
        onnxruntime.InferenceSession(model.SerializeToString())
    except Exception:  # its errors share no narrower base class
        return False
    return True


def sample_graph(schema: OpSchema, dtype: str, rank: int) -> onnx.GraphProto:
    inputs = []
    for port in schema.inputs:
        if port.option != Option.Optional:
            allowed = tensor_dtypes(port.types)
            chosen = next((each for each in (dtype, "int64", "float") if each in allowed), "float")
            is_list = port is not schema.inputs[0] and dtype not in allowed
            shape = [f"d{axis}" for axis in range(1 if is_list else rank)]
            inputs.append(helper.make_tensor_value_info(port.name, TYPE_ORDER.index(chosen), shape))
    if schema.name == "GroupNormalization":
        inputs[1:] = [helper.make_tensor_value_info(each.name, TYPE_ORDER.index(dtype), ["d1"]) for each in inputs[1:]]
    outputs = [f"out_{port.name}" for port in schema.outputs if port.option != Option.Optional]
    required: dict[str, Any] = {name: 1 for name, each in schema.attributes.items() if each.required}
    node = helper.make_node(schema.name, [each.name for each in inputs], outputs, domain=schema.domain, **required)
    return helper.make_graph([node], "sample", inputs, [helper.make_empty_tensor_value_info(out) for out in outputs])


def dtypes_that_run(schema: OpSchema, kernels: list[Any], opsets: range) -> set[str]:
    port = main_port(schema)
    allowed = tensor_dtypes(port.types)
    found: set[str] = set()
    has_kernel = False
    for kernel in kernels:
        first, last = kernel.version_range
        if first == schema.since_version or first < schema.since_version <= last < OPEN_ENDED:
            has_kernel = True
            names = kernel.type_constraints.get(port.type_str)
            found |= allowed if names is None else tensor_dtypes(names)
    if schema.name in ("Constant", "SequenceMap"):  # neither reaches a kernel, and no simple sample fits them
        return allowed
    if not has_kernel:
        for dtype, rank in itertools.product(allowed, (4, 3, 2)):
            sample = sample_graph(schema, dtype, rank)
            if dtype not in found and all(loads(sample, schema.domain, opset) for opset in opsets):
                found.add(dtype)
    if "float" in found:  # the provider casts around its float kernels
        found.add("float16")
    return found & allowed


@dataclass
class Row:
    first: int
    last: int
    present: set[str]
    absent: set[str]  # though a signature allows them
    last_opset: int = 0

    def text(self, newest_opset: int) -> str:
        """A version that is newer than the runtime continues the last row."""
        dtypes = ": " + " ".join(sorted(self.present, key=TYPE_ORDER.index)) if self.absent else ""
        limit = f" until opset {self.last_opset}" if self.last_opset else ""
        return f"{self.first}-{'' if self.last == newest_opset else self.last}{limit}{dtypes}"


def rows_of(history: list[OpSchema], kernels: list[Any], newest_opset: int) -> list[str]:
    """Versions share a row unless they differ on a dtype that both of their signatures allow."""
    known = [schema for schema in history if schema.since_version <= newest_opset]
    ends = [schema.since_version for schema in known[1:]] + [newest_opset + 1]
    rows: list[Row] = []
    for schema, end in zip(known, ends, strict=False):
        if schema.deprecated and (schema.name, schema.since_version) not in DEPRECATED_BUT_RUN:
            continue
        last = end - 1
        while not (present := dtypes_that_run(schema, kernels, range(schema.since_version, last + 1))):
            if last == schema.since_version:
                break
            last -= 1
        absent = tensor_dtypes(main_port(schema).types) - present
        if absent and not present:
            continue
        row = Row(schema.since_version, end - 1, present, absent, last if present and last < end - 1 else 0)
        follows = rows and rows[-1].last + 1 == row.first and not rows[-1].last_opset and not row.last_opset
        if follows and not (rows[-1].present | present) & (rows[-1].absent | absent):
            earlier = rows.pop()
            row = Row(earlier.first, row.last, earlier.present | present, earlier.absent | row.absent)
        rows.append(row)
    return [row.text(newest_opset) for row in rows]


def write_profile(header: dict[str, Any], ops: dict[str, list[str]]) -> None:
    header = {"$schema": "../target.schema.json", "format_version": 1, **header}
    header["description"] += f" Generated by scripts/generate_targets.py from onnxruntime {onnxruntime.__version__}."
    fields = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in header.items())
    lines = [f'    "{op}": {json.dumps(rows[0] if len(rows) == 1 else rows)}' for op, rows in ops.items() if rows]
    (PROFILES / f"{header['name']}.json").write_text("{\n" + fields + '  "ops": {\n' + ",\n".join(lines) + "\n  }\n}\n")


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    kernels = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[kernel.domain, kernel.op_name].append(kernel)
    probe = sample_graph(onnx.defs.get_schema("Relu"), "float", 1)
    newest = {"": max(opset for opset in range(7, onnx.defs.onnx_opset_version() + 1) if loads(probe, "", opset))}
    newest["ai.onnx.ml"] = onnx.defs.onnx_ml_opset_version()

    histories = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: (s.domain, s.name, s.since_version)):
        if schema.domain in newest:
            histories[schema.domain, schema.name].append(schema)
    write_profile(
        {"name": "onnx", "description": "The standard, as ONNX Runtime's CPU provider runs it."},
        {full_name(each[0]): rows_of(each, kernels[key], newest[key[0]]) for key, each in histories.items()},
    )
    vendor = {full_name(each): as_schema(each) for each in get_all_operator_schema() if full_name(each) in WANTED}
    write_profile(
        {"name": "onnxruntime", "extends": "onnx", "description": "ONNX Runtime's CPU provider, with its own ops."},
        {name: rows_of([each], kernels[each.domain, each.name], 1) for name, each in sorted(vendor.items())},
    )


if __name__ == "__main__":
    main()
