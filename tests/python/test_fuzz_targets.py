"""Keeps the fuzz targets working, by replaying whole, cut and damaged inputs without libFuzzer."""

import random
import subprocess
from pathlib import Path

import pytest

from command import OPTPIPE, ROOT, optpipe

SAMPLE, TFLITE_SAMPLE = ROOT / "tests/fuzz/sample.onnxtxt", ROOT / "tests/json/tflite-v1.json"
MODELS = {"onnx": SAMPLE, "onnxtxt": SAMPLE, "json": SAMPLE, "tflite": TFLITE_SAMPLE}
TEXTS = {
    "pipeline": '{"passes": [{"include": "minimal"}, {"repeat": [{"pass": "lower", "ops": {"Conv": ">=1"}}]}]}',
    "rule": "n = &Neg(x); Abs(n) | Mul(x, 1)\nMax(x, Neg(x))",
}


def sample(kind, folder):
    if kind in TEXTS:
        return TEXTS[kind].encode()
    optpipe(MODELS[kind], folder / f"sample.{kind}", "--passes", "")
    return (folder / f"sample.{kind}").read_bytes()


def variants(whole):
    """The length of an input picks what else the target does with it."""
    yield from (whole + b" " * count for count in range(8))
    rng = random.Random(1)
    for _ in range(20):
        at = rng.randrange(len(whole))
        yield whole[:at]
        yield whole[:at] + bytes([rng.choice(whole)]) + whole[at + 1 :]


@pytest.mark.parametrize("kind", [*MODELS, *TEXTS])
def test_a_target_finds_nothing(kind, tmp_path):
    paths = []
    for number, contents in enumerate(variants(sample(kind, tmp_path))):
        paths.append(tmp_path / str(number))
        paths[-1].write_bytes(contents)
    program = Path(OPTPIPE).with_name("fuzz_text" if kind == "onnxtxt" else f"fuzz_{kind}")
    done = subprocess.run([program, *paths], cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-200:] + done.stderr
    assert done.stdout.splitlines() == list(map(str, paths))
