"""inspect, validate and diff."""

import json

import pytest

from command import optpipe, run_optpipe

HEAD = '<ir_version: 8, opset_import: ["" : 17]>\n'


@pytest.fixture
def write(tmp_path):
    def write(text, name="model"):
        path = tmp_path / f"{name}.onnxtxt"
        path.write_text(HEAD + text)
        return path

    return write


def inspect(*arguments):
    return json.loads(optpipe("inspect", "--json", *arguments))


DENSE = """g (float[batch,n,2] x) => (float[batch,n,3] y) <float[2,3] w = {1, 2, 3, 4, 5, 6}> {
  p = MatMul (x, w)
  y = Relu (p)
}"""


def test_counts_hold_at_the_stated_sizes(write):
    [report] = inspect(write(DENSE), "--dim", "n=5")
    assert report["inputs"] == [{"name": "x", "type": "float[batch,n,2]"}]
    assert report["counted_at"] == [{"name": "x", "type": "float[1,5,2]"}]
    assert report["opsets"] == {"ai.onnx": 17}
    assert report["ops"] == {"MatMul": {"version": 13, "count": 1}, "Relu": {"version": 14, "count": 1}}
    assert (report["parameters"], report["parameter_bytes"]) == (6, 24)
    assert report["flops"] == 2 * 5 * 2 * 3 + 15
    assert report["peak_activation_bytes"] == 2 * 15 * 4


@pytest.mark.parametrize(
    ("inputs", "node", "multiply_adds"),
    [
        ("float[1,4,5,5] a, float[6,2,3,3] b", "Conv <group = 2> (a, b)", 6 * 9 * 18),
        ("float[1,4,5,5] a, float[4,2,3,3] b", "ConvTranspose (a, b)", 100 * 18),
        ("float[7,2] a, float[7,3] b", "Gemm <transA = 1> (a, b)", 42),
        ("float[5,2,7] a, float[5,7,3] b", 'Einsum <equation = "...ij,...jk->...ik"> (a, b)', 210),
        ("float[2,7] a, float[7,3] b", 'Einsum <equation = "ij,jk"> (a, b)', 42),
        ("float[5,2,3] a, float[1,16,3] b, float[1,16,4] c", "LSTM <hidden_size = 4> (a, b, c)", 10 * 16 * 7),
        ("float[2,3] a", "Transpose (a)", 0),
    ],
)
def test_flops(write, inputs, node, multiply_adds):
    [report] = inspect(write(f"g ({inputs}) => (float[] y) {{ y = {node} }}"))
    assert (report["flops"], report["uncounted_nodes"]) == (2 * multiply_adds, 0)


def test_an_unknown_cost_is_a_lower_bound(write):
    assert ">= " in optpipe("inspect", write("g (float[4] x) => (int64[1,?] y) { y = NonZero (x) }"))


def test_a_dim_must_fit_one_of_the_files(write):
    dynamic, fixed = write(DENSE), write(DENSE.replace("batch,n", "1,4"), "fixed")
    first, second = inspect(fixed, dynamic, "--dim", "n=4")
    assert first["flops"] == second["flops"]
    assert run_optpipe("inspect", fixed, dynamic, "--dim", "m=4").returncode == 2


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("MatMul (x, x)", "cannot run on float[2,3], float[2,3]"),
        ("Rleu (x)", "is no op of opset 17"),
        ("Add (x, i)", "mixes float with int64"),
        ("Sqrt (i)", "does not take int64"),
        ("Concat (x, x)", "lacks the attribute 'axis'"),
    ],
)
def test_validate_names_the_node(write, node, message):
    done = run_optpipe("validate", write(f"g (float[2,3] x, int64[1] i) => (float[] y) {{ [culprit] y = {node} }}"))
    assert done.returncode == 1
    assert f"'culprit' {message}" in done.stderr


def test_validate_accepts_a_sound_model(write):
    assert optpipe("validate", write(DENSE)).endswith(": valid\n")


FORK = """g (float[n] x) => (float[n] y) <float[1] w = {2}> {
  a = Relu (x)
  b = Mul (x, w)
  c = Sub (a, b)
  y = Softmax <axis = 0> (c)
}"""


def test_diff_ignores_names_and_order(write):
    renamed = """h (float[m] p) => (float[m] q) <float[1] k = {2}> {
      [one] s = Mul (p, k)
      r = Relu (p)
      t = Sub (r, s)
      q = Softmax <axis = 0> (t)
    }"""
    assert optpipe("diff", write(FORK), write(renamed, "renamed")) == "same structure\n"


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("{2}", "{3}", ["~ Mul that makes 'b': other constant as operand 1"]),
        ("<axis = 0>", "", ["~ Softmax that makes 'y': attribute 'axis'"]),
        ("(a, b)", "(b, a)", ["~ Sub that makes 'c': other value as operand 0, other value as operand 1"]),
        ("Relu", "Tanh", ["- Relu that makes 'a'", "+ Tanh that makes 'a'"]),
        ("a = Relu (x)", "z = Neg (x) a = Relu (z)", ["+ Neg that makes 'z'"]),
        ("[n] x", "[4] x", ["~ model: input 0 from float[n] to float[4]"]),
    ],
)
def test_diff_shows_just_the_change(write, old, new, lines):
    assert optpipe("diff", write(FORK), write(FORK.replace(old, new), "after")).splitlines()[:-1] == lines


def test_diff_reads_whole_weights_on_request(write):
    text = "g (float[100] x) => (float[100] y) <float[100] w = {" + "1, " * 99 + "LAST}> { y = Add (x, w) }"
    files = write(text.replace("LAST", "1")), write(text.replace("LAST", "2"), "after")
    assert json.loads(optpipe("diff", "--json", *files))["same"]
    assert not json.loads(optpipe("diff", "--json", "--weights", *files))["same"]
