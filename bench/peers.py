#!/usr/bin/env python3
"""Run one peer optimizer with its defaults: peers.py NAME IN OUT.

Prints the seconds spent on load, optimize and save. Interpreter start-up and
imports are left out, in the peer's favour.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

Optimizer = Callable[[str, str], object]


def has_external_data() -> bool:
    """Told by judge.py: finding out here would cost the peer a second load."""
    return os.environ.get("EXTERNAL_DATA") == "1"


def save(model: Any, target: str) -> None:
    import onnx

    name = os.path.basename(target) + ".data"
    onnx.save(model, target, save_as_external_data=has_external_data(), location=name)


def onnxslim() -> Optimizer:
    import onnxslim

    return lambda source, target: onnxslim.slim(source, target, save_as_external_data=has_external_data())


def onnxsim() -> Optimizer:
    import onnxsim

    return lambda source, target: save(onnxsim.simplify(source)[0], target)


def onnxsim_at_23() -> Optimizer:
    import onnxsim

    return lambda source, target: save(onnxsim.simplify(source, target_opset_version=23)[0], target)


def onnxoptimizer() -> Optimizer:
    import onnx
    import onnxoptimizer

    return lambda source, target: save(onnxoptimizer.optimize(onnx.load(source)), target)


def onnxscript() -> Optimizer:
    import onnx_ir
    import onnxscript.optimizer

    def run(source: str, target: str) -> None:
        model = onnx_ir.load(source)
        onnxscript.optimizer.optimize(model)
        data = os.path.basename(target) + ".data" if has_external_data() else None
        onnx_ir.save(model, target, external_data=data)

    return run


def ort() -> Optimizer:
    """ONNX Runtime's offline mode at the level that keeps to standard operators."""
    import onnxruntime

    def run(source: str, target: str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = target
        options.add_session_config_entry("session.disable_prepacking", "1")
        if has_external_data():
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name",
                os.path.basename(target) + ".data",
            )
        onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    return run


USUAL_PEERS = {peer.__name__: peer for peer in (onnxslim, onnxsim, onnxoptimizer, onnxscript, ort)}
PEERS = USUAL_PEERS | {"onnxsim_at_23": onnxsim_at_23}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    optimize = PEERS[name]()
    start = time.perf_counter()
    optimize(source, target)
    print(f"\nseconds={time.perf_counter() - start}")
