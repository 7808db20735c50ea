"""An in-place run that is killed, or whose disk fails, at each call that changes a file."""

import errno
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import OPTPIPE, optpipe
from onnx_models import model_of, ramp, value

INTERRUPTER = Path(OPTPIPE).parent / "tests/libinterrupter.so"
COUNT = 5000
KEPT, NEGATED = ramp("kept", COUNT), ramp("negated", COUNT, start=7)
FAULTS = {
    "kill": {"INTERRUPT_WITH": "0"},
    "full disk": {"INTERRUPT_WITH": str(errno.ENOSPC)},
    "bad sector": {"INTERRUPT_WITH": str(errno.EIO)},
    "dead disk": {"INTERRUPT_WITH": str(errno.EIO), "INTERRUPT_LASTS": "1"},
}


def save_original(folder, location):
    """One weight passes through, and the other is replaced by a fold."""
    nodes = [helper.make_node("Neg", ["negated"], ["n"]), helper.make_node("Op", ["kept", "n"], ["y"], domain="my")]
    model = model_of(nodes, [KEPT, NEGATED], inputs=[], outputs=[value("y")])
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location=location)
    return folder


def assert_right_weights(path):
    graph = onnx.load(path).graph
    known = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    known |= {node.output[0]: -known[node.input[0]] for node in graph.node if node.op_type == "Neg"}
    kept, negated = (known[name] for name in graph.node[-1].input)
    assert np.array_equal(kept, np.arange(COUNT))
    assert np.array_equal(negated, -np.arange(7, 7 + COUNT))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run_on_copy(original, mode, **settings):
    folder = original.with_name("copy")
    shutil.rmtree(folder, ignore_errors=True)
    path = shutil.copytree(original, folder) / "m.onnx"
    environment = os.environ | {"LD_PRELOAD": str(INTERRUPTER), **settings}
    command = [OPTPIPE, path, path, "-q", "--external-data", mode]
    return path, subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


def calls_made(original, mode):
    log = original.with_name("log")
    path, done = run_on_copy(original, mode, INTERRUPT_LOG=str(log))
    assert done.returncode == 0, done.stderr
    assert len(onnx.load(path).graph.node) == 1
    assert_right_weights(path)
    return log.read_text().split()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("location", ["m.onnx.data", "weights.bin"])
@pytest.mark.parametrize("mode", ["auto", "always", "never", "reuse"])
def test_the_model_is_whole_wherever_a_run_stops(mode, location, fault, tmp_path):
    original = save_original(tmp_path / "original", location)
    before, outcomes = contents(original), set()
    for number, call in enumerate(calls_made(original, mode)):
        path, done = run_on_copy(original, mode, INTERRUPT_AT=str(number), **FAULTS[fault])
        assert_right_weights(path)
        after = contents(path.parent)
        is_old = after["m.onnx"] == before["m.onnx"]
        outcomes.add(is_old)
        if fault == "kill":
            assert done.returncode == -signal.SIGKILL
        else:
            assert done.returncode == is_old, f"{call}: {done.stderr}"
            assert done.stderr.count("\n") == done.stderr.count("cannot be written") == is_old
            if is_old and fault != "dead disk":  # which cannot remove a file either
                assert after == before, call
        # What was left behind does not get in the way of the next run.
        optpipe(path, path, "--external-data", mode)
        assert_right_weights(path)
    assert outcomes == {True, False}


def test_the_order_of_syncs_would_survive_a_power_cut(tmp_path):
    """Both files are on the disk before they are renamed, and each rename before what relies on it."""
    calls = calls_made(save_original(tmp_path / "original", "m.onnx.data"), "auto")
    order = [call for call in calls if call in ("fsync", "rename", "unlink")]
    assert order == ["fsync", "fsync", "rename", "fsync", "rename", "fsync", "unlink"]
