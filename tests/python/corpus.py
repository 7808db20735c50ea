"""The models that tests run on."""

import os
from pathlib import Path

import pytest

from command import ROOT

TRAPS = sorted((ROOT / "tests/traps").glob("*.onnxtxt"))

# Other people's models, which are not part of the project. Without them, their tests are skipped.
REAL_MODELS = Path(os.environ.get("OPTPIPE_MODELS", ROOT.parent / "shared/models"))
REAL_ONNX = sorted(REAL_MODELS.glob("onnx/*.onnx"))
REAL_TFLITE = sorted(REAL_MODELS.glob("tflite/*.tflite"))
TFLITE_WITHOUT_RUNTIME = sorted(REAL_MODELS.glob("tflite-no-runtime/*.tflite"))


def for_each(paths):
    """Runs a test once for each model, which it takes as `path`."""
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)
