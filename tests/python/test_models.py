"""The default pipeline keeps its promises on whole models."""

import oracle
from command import optpipe
from corpus import REAL_ONNX, TRAPS, for_each
from feeds import runs_of


def check_default_pipeline(path, folder):
    original = oracle.open_model(oracle.in_binary(path, folder))
    optpipe(original.path, folder / "out.onnx", "--verify-each")
    result = oracle.open_model(folder / "out.onnx")
    oracle.Baseline.of(original, runs_of(path)).check(result)
    oracle.check_nothing_lost(original, result)
    oracle.check_settled(result)
    assert not oracle.has_grown(oracle.megabytes(original), oracle.megabytes(result))


@for_each(TRAPS)
def test_trap(path, tmp_path):
    check_default_pipeline(path, tmp_path)


@for_each(REAL_ONNX)
def test_real_model(path, tmp_path):
    check_default_pipeline(path, tmp_path)


@for_each(TRAPS + REAL_ONNX)
def test_empty_pipeline_loses_nothing(path, tmp_path):
    oracle.check_round_trip(path, tmp_path)
