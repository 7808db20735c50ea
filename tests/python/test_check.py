"""check, --check, bisect, and cutting a model with --inputs and --outputs."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from command import OPTPIPE, optpipe, run_optpipe

PLUGIN = ("--plugin", Path(OPTPIPE).parent / "tests/libwrong_plugin.so", "--passes", "symmetries")


@pytest.fixture
def write(tmp_path):
    def write(name, graph, imports='"" : 17'):
        onnx.save(onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{imports}]> {graph}"), tmp_path / name)
        return tmp_path / name

    return write


def unary(body, kind="float[n,m]"):
    return f"g ({kind} x) => ({kind} y) {{ {body} }}"


def test_models_that_agree_are_run_at_two_sizes(write):
    printed = optpipe(
        "check", write("a.onnx", unary("y = Relu (x)")), write("b.onnx", unary("z = Sub (x, x) y = Max (x, z)"))
    )
    assert re.findall(r"output 'y': (.*), error 0", printed) == ["float[2,5]", "float[1,8]"]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (unary("y = Abs (x)"), "first 'y': float[2,5], error"),
        (unary("y = Log (x)"), "NaN or infinity differs"),
        (unary("y = Transpose (x)"), "float[2,5] became float[5,2]"),
        ("g (float[n,m] x) => (float[n,m] z) { z = Relu (x) }", "outputs differ in their names"),
        ("g (float[n,m] w) => (float[n,m] y) { y = Relu (w) }", "only the first model has the input 'x'"),
    ],
)
def test_models_that_differ(write, graph, message):
    done = run_optpipe("check", write("a.onnx", unary("y = Relu (x)")), write("b.onnx", graph))
    assert done.returncode == 4 and message in done.stderr


def test_an_undefined_cast_that_is_thrown_away_does_not_stop_the_check(write):
    body = "z = Sub (x, x) l = Log (z) i = Cast <to = 7> (l) f = Cast <to = 1> (i) y = Max (f, x)"
    model = write("a.onnx", unary(body))
    assert "the outputs agree" in optpipe("check", model, model)


def test_the_dims_of_a_narrower_model_are_used(write):
    a, b = write("a.onnx", unary("y = Relu (x)")), write("b.onnx", unary("y = Relu (x)", "float[3,4]"))
    assert optpipe("check", a, b).count("float[3,4]") == 1


@pytest.mark.parametrize("body", ["y = acme.Magic (x)", "y = RandomUniformLike (x)"])
def test_what_cannot_be_run_is_no_success(write, tmp_path, body):
    done = run_optpipe(write("a.onnx", unary(body), '"" : 17, "acme" : 1'), tmp_path / "out.onnx", "--model-check")
    assert done.returncode == 1 and "could not check" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("order", "CF")
def test_given_inputs(write, tmp_path, order):
    first = write("a.onnx", unary("y = Relu (x)"))
    second = write("b.onnx", "g (float[n,m] x) => (float[2,3] y) <float[2,3] y = {1, 2, 3, 4, 5, 0}> { }")
    np.save(tmp_path / "x.npy", np.array([[1, 2, 3], [4, 5, -6]], np.float32, order=order))
    assert "the outputs agree" in optpipe("check", first, second, "--input", f"x={tmp_path}/x.npy")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: np.save(path, np.ones(3, np.float32)), "is float[n,m], and was given float[3]"),
        (lambda path: np.save(path, np.array(["a"])), "does not hold an array of"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "is cut off"),
        (lambda path: path.write_text("1, 2, 3, 4, 5, 6"), "is not a .npy file"),
    ],
)
def test_bad_given_inputs(write, tmp_path, change, message):
    model, path = write("a.onnx", unary("y = Relu (x)")), tmp_path / "x.npy"
    np.save(path, np.ones((2, 3), np.float32))
    change(path)
    done = run_optpipe("check", model, model, "--input", f"x={path}")
    assert done.returncode in (1, 2) and message in done.stderr


@pytest.fixture
def long_model(write):
    """1,200 rewrites, of which the 901st is wrong."""
    lines = []
    for i in range(1200):
        source, op = (f"m{i}", "Cos") if i == 900 else (f"v{i}", "Tanh")
        lines += [f"m{i} = Mul (v{i}, secret)"] * (i == 900)
        lines += [f"a{i} = Neg ({source}) [f{i}] b{i} = {op} (a{i}) c{i} = Neg (b{i}) v{i + 1} = Add (c{i}, v{i})"]
    head = "g (float[n,3] v0) => (float[n,3] v901, float[n,3] v1200) <float[3] secret = {1, 2, 3}>"
    return write("long model.onnx", f"{head} {{ {' '.join(lines)} }}")


def test_check_stops_a_wrong_model(long_model, tmp_path):
    assert run_optpipe(long_model, tmp_path / "out.onnx", *PLUGIN, "--check").returncode == 4
    assert not (tmp_path / "out.onnx").exists()
    optpipe(long_model, tmp_path / "out.onnx", *PLUGIN, "--check", "--skip", "cos_is_odd")


@pytest.mark.parametrize("own_judge", [False, True])
def test_bisect_names_the_rule_and_writes_a_reproducer(long_model, tmp_path, own_judge):
    judge = ("--run", f"'{OPTPIPE}' check '{long_model}' {{}} >/dev/null 2>&1") if own_judge else ()
    small = tmp_path / "small.onnx"
    printed = optpipe("bisect", long_model, *PLUGIN, *judge, "--reproducer", small)
    assert printed.startswith("rewrite 901 of 1200 ")
    assert "pass: symmetries\n  rule: cos_is_odd\n" in printed and "node: Cos 'f900'" in printed
    model = onnx.load(small)
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == ["Mul", "Neg", "Cos", "Neg"]
    assert onnx.numpy_helper.to_array(model.graph.initializer[0]).tolist() != [1, 2, 3]
    assert run_optpipe(small, tmp_path / "out.onnx", *PLUGIN, "--check").returncode == 4


def test_bisect_finds_nothing_in_a_right_run(long_model):
    assert "none of the 1199 rewrites" in optpipe("bisect", long_model, *PLUGIN, "--skip", "cos_is_odd")
    assert (
        "before any rewrite" in run_optpipe("bisect", long_model, "--run", f"{sys.executable} -c 'exit(1)' {{}}").stderr
    )


TWO_PATHS = """g (float[n,4] x, float[2] bias) => (float[?,2] y) <int64[2] shape = {-1, 2}, float[2] k = {2, 3}> {
  r = Relu (x)
  flat = Reshape (r, shape)
  scaled = Mul (flat, k)
  y = Add (scaled, bias)
}"""


@pytest.mark.parametrize(
    ("arguments", "inputs", "ops"),
    [
        (["--outputs", "flat"], {"x": ["n", 4]}, ["Relu", "Reshape"]),
        (["--inputs", "flat", "--outputs", "scaled"], {"flat": ["2*n", 2]}, ["Mul"]),
        (["--inputs", "scaled,bias"], {"scaled": ["2*n", 2], "bias": [2]}, ["Add"]),
    ],
)
def test_cutting(write, tmp_path, arguments, inputs, ops):
    optpipe(write("a.onnx", TWO_PATHS), tmp_path / "out.onnx", "--passes", "", *arguments)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "out.onnx")
    assert {value.name: value.shape for value in session.get_inputs()} == inputs
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ops


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--inputs", "scaled"], "the outputs also need 'bias'"), (["--outputs", "flt"], "did you mean 'flat'?")],
)
def test_a_bad_cut(write, tmp_path, arguments, message):
    done = run_optpipe(write("a.onnx", TWO_PATHS), tmp_path / "out.onnx", *arguments)
    assert done.returncode == 2 and message in done.stderr
