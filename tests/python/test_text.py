"""The .onnxtxt format, held against ONNX's own parser, and `optpipe print`."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from command import ROOT, optpipe, run_optpipe
from corpus import TRAPS, for_each
from oracle_onnx import normalized

HEADER = '<ir_version: 10, opset_import: ["" : 21, "my.ops" : 1, "odd-domain" : 1]>\n'

SYNTAX = {
    "header": r"""
        <ir_version: 9, opset_import: ["" : 19], producer_name: "a \"b\" \\ \n", producer_version: "1",
         domain: "x.y", model_version: -3, doc_string: "two
        lines # no comment", metadata_props: ["k" : "v", "é" : ""]>  # a comment
        "a graph" (float x) => (float y) { y = Relu (x) }  # and one at the very end""",
    "types": HEADER
    + """g (float a, float[] b, float[N,?,"a b",3,-1,"float"] c, seq(int64[2]) d, map(string, seq(float[])) e,
            optional(seq(bool)) f, sparse_tensor(double[4,4]) g, opaque(x.y, z) h, opaque(z) i, undefined[2] j,
            seq() k) => (float y) { y = Relu (a) }""",
    "names": HEADER
    + r"""g (float "a/b:0", float "float", float inf) => (float "y\"") <float[1] "w.0" = {1}, float "0"> {
            ["node 1"] "0" = Add ("a/b:0", "float")
            [second] u, , v = my.ops.Op (, "0", "", inf, "w.0",)
            [] = "odd-domain"."Op.X" (v)
            "y\"" = Relu (u)
        }""",
    "attributes": HEADER
    + """g (float x) => (float y) {
            t = my.ops.Op <i = -9223372036854775808, f = 1.0, g: float = 2, h = -inf, n = NaN, e = 1e-3, s = "",
                           is = [1, -2], fs = [1.5, 2], ss = ["a", ""], none: ints = [], nof: floats = [],
                           t = int8[2] {-1, 2}, u = float named = {0.5}, type = seq(float[N]), scalar = float> (x)
            y = LeakyRelu (t) <alpha = 0.1>
        }""",
    "tensors": HEADER
    + """g (float[2] x = {1, 2}) => (float[2] x)
        <float[5] a = {-0, 1e-45, 3.4028235e38, infinity, 7.038531e-26}, double[2] b = {0.1, 5e-324},
         uint64 c = {18446744073709551615}, int64 d = {-9223372036854775808}, string[2] e = {"", "\\""},
         complex64[1] f = {1, 2}, float16[1] h = {15360}, int4[3] i = {33, 3}, bool[2] j = {0, 1},
         float[0,2] k = {}> {}""",
    "subgraphs": HEADER
    + """g (bool c, float x) => (float y) {
            y = If (c) <then_branch = a () => (float t) <float one = {1}> { t = Add (x, one) },
                        else_branch = b => (e) { e = Neg (x) }>
        }""",
    "functions": HEADER
    + """g (float x) => (float y) { y = my.ops.F:fast <a = 0.5> (x, x) }
        <domain: "my.ops", overload: "fast", opset_import: ["" : 21], doc_string: "doc">
        F <a, b: float = 2.0> (float p, seq) => (q) <float r> {
            r = LeakyRelu <alpha: float = @a> (p)
            s = Elu <alpha: float = @b> (seq)
            q = Add (r, s)
        }""",
}


def convert(source, target):
    optpipe(source, target, "--passes", "")
    return target


def parsed(path):
    return normalized(onnx.parser.parse_model(path.read_bytes().decode()))


def check_both_ways(source, folder):
    binary = convert(source, folder / "read.onnx")
    assert normalized(onnx.load(binary)) == parsed(source)
    assert parsed(convert(binary, folder / "written.onnxtxt")) == parsed(source)


def saved(folder, nodes=(), weights=(), **fields):
    graph = helper.make_graph(nodes, "g", [], [], weights, **fields)
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("my.ops", 1)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=imports), folder / "in.onnx")
    return folder / "in.onnx"


def through_text(array, folder):
    text = convert(saved(folder, weights=[numpy_helper.from_array(array, "w")]), folder / "out.onnxtxt")
    return numpy_helper.to_array(parsed(text).graph.initializer[0])


@pytest.mark.parametrize("topic", SYNTAX)
def test_syntax(topic, tmp_path):
    (tmp_path / "in.onnxtxt").write_text(SYNTAX[topic])
    check_both_ways(tmp_path / "in.onnxtxt", tmp_path)


@for_each([*TRAPS, ROOT / "examples/classifier.onnxtxt"])
def test_whole_model(path, tmp_path):
    check_both_ways(path, tmp_path)


def test_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / "plain.onnxtxt").write_text(SYNTAX["functions"])
    (tmp_path / "windows.onnxtxt").write_text(SYNTAX["functions"], encoding="utf-8-sig", newline="\r\n")
    assert optpipe("print", tmp_path / "windows.onnxtxt") == optpipe("print", tmp_path / "plain.onnxtxt")


@pytest.mark.parametrize("name", sorted({*TensorProto.DataType.keys()} - {"UNDEFINED", "STRING"}))
def test_raw_elements_of_every_dtype(name, tmp_path):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    array = np.array([1, -2, 0, -1, 1] if not name.startswith(("U", "FLOAT8E8")) else [1, 2, 1, 2, 2]).astype(dtype)
    result = through_text(array, tmp_path)
    assert (result.dtype, result.tobytes()) == (array.dtype, array.tobytes())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_keep_their_bits(dtype, tmp_path):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(40000), dtype)
    numbers = numbers[~np.isnan(numbers)]
    assert through_text(numbers, tmp_path).tobytes() == numbers.tobytes()


def test_floats_are_short(tmp_path):
    weight = numpy_helper.from_array(np.float32([0.1, 1, 1e-45, 16777216, 1 / 3, -np.inf]), "w")
    assert "{0.1, 1, 1e-45, 16777216, 0.33333334, -inf}" in optpipe("print", saved(tmp_path, weights=[weight]))


def test_external_data_lies_beside_the_text(tmp_path):
    (tmp_path / "w.bin").write_bytes(np.float32([1, 2]).tobytes())
    (tmp_path / "in.onnxtxt").write_text(HEADER + 'g () => (float[2] w) <float[2] w = ["location" : "w.bin"]> {}')
    assert "w = {1, 2}" in convert(tmp_path / "in.onnxtxt", tmp_path / "out.onnxtxt").read_text()


def test_print_escapes_control_characters(tmp_path):
    node = helper.make_node("Op", [], ["a\x1b[2Jé\n\u009b"], domain="my.ops", s=b"\xff\0")
    assert r'"a\x1b[2Jé\x0a\xc2\x9b" = my.ops.Op <s = "\xff\x00"> ()' in optpipe("print", saved(tmp_path, [node]))


def test_print_leaves_out_large_tensors(tmp_path):
    large = numpy_helper.from_array(np.ones((100, 100), np.float32), "w")
    text = optpipe("print", saved(tmp_path, [helper.make_node("Constant", [], ["c"], value=large)], [large]))
    assert "float[100,100] w = {...}" in text
    assert "value = float[100,100] {...}" in text


def test_a_sparse_tensor_is_printed_but_not_written(tmp_path):
    values, indices = numpy_helper.from_array(np.float32([5]), "s"), numpy_helper.from_array(np.int64([2]))
    source = saved(tmp_path, sparse_initializer=[helper.make_sparse_tensor(values, indices, [4])])
    assert "sparse[4](float[1] s = {5} at int64[1] {2})" in optpipe("print", source)
    done = run_optpipe(source, tmp_path / "out.onnxtxt", "--passes", "")
    assert (done.returncode, "cannot hold a sparse tensor" in done.stderr) == (1, True)
    assert not (tmp_path / "out.onnxtxt").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g (float x) => (float y) {\n  y = Relu x\n}", "line 3, column 12: expected '(', not 'x'"),
        ("g (float x) => (float y) {", "line 2, column 27: expected '}', but the text ends"),
        ('g (float "é", flot x) => () {}', "line 2, column 20: expected ',' or ')', not 'x'"),
        ('g (float "x) => () {}', "line 2, column 10: this string has no closing quote"),
        ("g () => () <float[3] w = {1, 2}> {}", "line 2, column 26: the shape calls for 3 entries, not 2"),
        ("g () => () <float w = {1e39}> {}", "line 2, column 24: this number is out of range"),
        ("g () => () <uint64 w = {-1}> {}", "this number is out of range"),
        ("g () => () <int64 w = {1.5}> {}", "expected an integer, not '1.5'"),
        ("g () => () <float[9] w = {...}> {}", "the elements were left out"),
        ("g () => () <float[4294967296,4294967296] w = {}> {}", "no tensor can have this dim"),
        ("g () => () { y = Op <a = []> () }", "an empty list needs a kind"),
        pytest.param("g (" + "seq(" * 100000, "nested too deeply", id="deep types"),
        pytest.param("g () => () {" + "y = If <b = g () => () {" * 100000, "nested too deeply", id="deep graphs"),
    ],
)
def test_bad_text_gets_one_line(text, message, tmp_path):
    (tmp_path / "bad.onnxtxt").write_text(HEADER + text)
    done = run_optpipe(tmp_path / "bad.onnxtxt", tmp_path / "out.onnx")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "bad.onnxtxt" in done.stderr
    assert message in done.stderr
