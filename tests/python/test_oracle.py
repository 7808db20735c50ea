"""The judge of the other tests does notice a wrong model."""

import pytest

import oracle
from command import Mismatch


def model(folder, name, body, opset=17, output="y"):
    path = folder / f"{name}.onnxtxt"
    path.write_text(f'<ir_version: 8, opset_import: ["" : {opset}]> g (float[8] x) => (float[N] {output}) {{ {body} }}')
    return oracle.open_model(oracle.in_binary(path, folder))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"body": "y = LeakyRelu <alpha = 0.001> (x)"}, "error"),
        ({"body": "r = Relu (x) y = Concat <axis = 0> (r, r)"}, "became"),
        ({"body": "r = Relu (x) y = Div (r, r)"}, "nan"),
        ({"body": "z = Relu (x)", "output": "z"}, "outputs changed"),
        ({"body": "y = Relu (x)", "opset": 18}, "opset changed"),
    ],
)
def test_a_changed_model_is_refused(changes, complaint, tmp_path):
    baseline = oracle.Baseline.of(model(tmp_path, "original", "y = Relu (x)"), [{}])
    baseline.check(model(tmp_path, "equal", "y = LeakyRelu <alpha = 0.0> (x)"))
    with pytest.raises(Mismatch, match=complaint):
        baseline.check(model(tmp_path, "changed", **changes))
