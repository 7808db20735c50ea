"""The operator tests that ship with onnx; bench/conformance.py says what each mode asks."""

import pytest

from conformance import ENOUGH, conforms


@pytest.mark.parametrize("mode", ENOUGH)
def test_conformance(mode):
    assert conforms(mode)
