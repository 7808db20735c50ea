"""--input-shape, --dim and --freeze-weights."""

import onnx
import pytest

from command import run_optpipe

MODEL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[batch,3,H] "in:0", float[batch,1,1] u, float[1] w) => (float[batch,3,H] y, int64[3] s)
<float[1] w = {2}, float[batch,3,H] t> {
  t = Mul ("in:0", w)
  y = Add (t, u)
  s = Shape (t)
}"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        (tmp_path / "in.onnxtxt").write_text(MODEL)
        done = run_optpipe(tmp_path / "in.onnxtxt", tmp_path / "out.onnx", *arguments)
        return done, None if done.returncode else onnx.load(tmp_path / "out.onnx").graph

    return run


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_a_fixed_shape_dissolves_shape_nodes(run):
    _, graph = run("--input-shape", "in:0:2,3,5")
    assert [dims(value) for value in graph.input] == [[2, 3, 5], ["batch", 1, 1], [1]]
    assert dims(graph.output[0]) == [2, 3, 5]
    assert "Shape" not in {node.op_type for node in graph.node}


def test_dims_may_be_names_or_kept(run):
    _, graph = run("--input-shape", "in:0:?,channels,W")
    assert dims(graph.input[0]) == dims(graph.output[0]) == ["batch", "channels", "W"]


def test_a_named_dim_is_fixed_everywhere(run):
    _, graph = run("--dim", "batch=4", "--passes", "")
    assert [dims(value)[0] for value in (*graph.input[:2], graph.output[0])] == [4, 4, 4]
    assert not any(dims(value) for value in graph.value_info)


def test_an_overridable_weight_is_mentioned_until_it_is_frozen(run):
    done, graph = run()
    assert done.stderr.count("--freeze-weights") == 1
    assert "w" in [value.name for value in graph.input]
    done, graph = run("--freeze-weights")
    assert not done.stderr
    assert [value.name for value in graph.input] == ["in:0", "u"]
    assert "w" in [weight.name for weight in graph.initializer]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--input-shape", "u:1,1", "has rank 3, not 2"),
        ("--input-shape", "u:1,2,1", "dim 1 of the input 'u' is fixed at 1, so it cannot be 2"),
        ("--input-shape", "in:1,3,5", "no input 'in'; did you mean"),
        ("--input-shape", "u:1x1x1", "needs a whole number, not '1x1x1'"),
        ("--input-shape", "1,3,5", "takes NAME:DIM"),
        ("--dim", "bach=1", "did you mean 'batch'"),
        ("--dim", "batch=-1", "needs a whole number"),
        ("--dim", "batch", "takes NAME=LENGTH"),
    ],
)
def test_bad_requests(run, option, value, message):
    done, _ = run(option, value)
    assert done.returncode == 2
    assert message in done.stderr
