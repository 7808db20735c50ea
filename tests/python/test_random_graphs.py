"""A fixed slice of the random graphs of bench/fuzz.py, and proof that the trial notices a fault."""

import subprocess
import sys

import pytest

import fuzz
from command import ROOT, Mismatch, optpipe
from fuzzing import trial
from fuzzing.generate import generate
from fuzzing.shrink import shrink

SLICE = 400


@pytest.mark.parametrize("first", range(0, 4 * SLICE, SLICE))
def test_random_graphs_keep_their_answers(first):
    command = [sys.executable, ROOT / "bench/fuzz.py", str(SLICE), "--first", str(first)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    graphs = int(done.stdout.partition(" graphs,")[0].split()[-1])
    assert graphs > 0.98 * SLICE


def test_a_seed_always_gives_the_same_model():
    assert [generate(seed).model for seed in range(20)] == [generate(seed).model for seed in range(20)]


def test_a_wrong_rewrite_is_noticed_and_shrunk(tmp_path, monkeypatch):
    def turn_sub_into_add(source, target, *arguments):
        optpipe(source, target, *arguments)
        target.write_bytes(target.read_bytes().replace(b"\x22\x03Sub", b"\x22\x03Add"))

    def fails(case):
        return bool(fuzz.complaint(case, "--pipeline minimal", tmp_path))

    monkeypatch.setattr(trial, "optpipe", turn_sub_into_add)
    case = next(case for case in map(generate, range(200)) if len(case.model.graph.node) > 10 and fails(case))
    small = shrink(case, fails)
    assert len(small.model.graph.node) <= 3
    with pytest.raises(Mismatch):
        trial.Trial(small, tmp_path).run("--pipeline minimal")
