"""Times one call of the Python binding: call_binding.py path IN OUT, or call_binding.py bytes|proto IN."""

import sys
import time
from pathlib import Path
from typing import Any

import optpipe


def argument(kind: str, path: str) -> Any:
    if kind == "proto":
        import onnx

        return onnx.load(path)
    return Path(path).read_bytes() if kind == "bytes" else path


if __name__ == "__main__":
    model = argument(*sys.argv[1:3])
    start = time.perf_counter()
    optpipe.optimize(model, *sys.argv[3:])
    print(f"seconds={time.perf_counter() - start}")
