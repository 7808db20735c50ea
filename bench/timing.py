"""The time and peak memory of a process."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from command import Mismatch

TIMED_OUT = 124


def timed(
    argv: Sequence[str | Path], folder: Path, repeat: int, timeout: int, linked: Iterable[Path] = ()
) -> dict[str, float]:
    """The best of `repeat` runs, before each of which `folder` holds just hard links to `linked`.

    A program that leaves out its own start-up says so by ending its output with a line `seconds=X`.
    """
    seconds, whole = [], []
    with tempfile.TemporaryDirectory() as scratch:
        usage, output = Path(scratch, "usage"), Path(scratch, "output")
        wrapped = ["time", "-f%M", "-o", usage, "timeout", str(timeout), *argv]
        for _ in range(repeat):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for path in linked:
                (folder / path.name).hardlink_to(path)
            if repeat > 1:
                os.sync()  # or earlier runs' dirty pages slow this one
            with output.open("wb") as stream:
                start = time.perf_counter()
                done = subprocess.run(wrapped, stdout=stream, stderr=subprocess.PIPE, text=True, errors="replace")
                whole.append(time.perf_counter() - start)
            if done.returncode == TIMED_OUT:
                raise Mismatch(f"over {timeout} s")
            if done.returncode:
                raise Mismatch(f"exit {done.returncode}: {(done.stderr.strip().splitlines() or [''])[-1]}")
            inner = re.findall(rb"^seconds=(.*)$", output.read_bytes(), re.M)
            seconds.append(float(inner[-1]) if inner else whole[-1])
        return {"seconds": min(seconds), "process_seconds": min(whole), "rss_mb": int(usage.read_text()) / 1024}
