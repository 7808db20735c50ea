"""The Python binding; test_package.py runs these against the installed wheel."""

import os

import onnx
import pytest

import optpipe

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
g (float[n,2] "x:0", float[2] w = {1, 2}) => (float[n,2] y) {
  i = Identity ("x:0")
  k = Exp (w)
  m = Mul (i, k)
  n = Neg (m)
  y = Abs (n)
}
"""


@pytest.fixture
def model():
    return onnx.parser.parse_model(TEXT)


def ops(model):
    return [node.op_type for node in model.graph.node]


def batch(model):
    return model.graph.output[0].type.tensor_type.shape.dim[0].dim_value


def test_each_kind_comes_back_as_itself(model, tmp_path):
    result = optpipe.optimize(model)
    assert "Identity" in ops(model) and "Identity" not in ops(result)
    for kind in (bytes, bytearray, lambda data: memoryview(b"before" + data)[6:]):
        assert onnx.load_from_string(optpipe.optimize(kind(model.SerializeToString()))) == result
    onnx.save(model, tmp_path / "é m.onnx")
    written = optpipe.optimize(str(tmp_path / "é m.onnx"))
    assert (written, onnx.load(written)) == (tmp_path / "é m.optimized.onnx", result)


def test_options(model, caplog):
    assert ops(optpipe.optimize(model, passes=[])) == ops(model)
    assert "Exp" in ops(optpipe.optimize(model, freeze_weights=False))
    assert "--freeze-weights" in caplog.text
    assert "Exp" not in ops(optpipe.optimize(model, freeze_weights=True))
    assert batch(optpipe.optimize(model, dim={"n": 3})) == 3
    assert batch(optpipe.optimize(model, input_shape={"x:0": [4, 2]})) == 4
    assert optpipe.optimize(model, opset=21).opset_import[0].version == 21


def test_a_plugin_belongs_to_the_calls_that_name_it(model):
    for _ in range(2):
        assert "Neg" not in ops(optpipe.optimize(model, plugin=os.environ["PLUGIN"], passes=["example-pass"]))
        with pytest.raises(optpipe.Error, match="unknown pass 'example-pass'"):
            optpipe.optimize(model, passes=["example-pass"])


def test_errors(model, tmp_path):
    with pytest.raises(optpipe.Error, match="did you mean 'target'"):
        optpipe.optimize(model, taget="onnx")
    with pytest.raises(optpipe.Error, match="missing.onnx"):
        optpipe.optimize(tmp_path / "missing.onnx")
    with pytest.raises(optpipe.Error):
        optpipe.optimize(b"not a model")


def test_simplify(model, tmp_path):
    result, ok = optpipe.simplify(model, check_n=1, overwrite_input_shapes={None: [5, 2]})
    assert (ok, batch(result), "Exp" in ops(result)) == (True, 5, False)
    onnx.save(model, tmp_path / "m.onnx")
    result, ok = optpipe.simplify(str(tmp_path / "m.onnx"), skip_constant_folding=True)
    assert ok and "Exp" in ops(result)
