"""Models that ask for too much. With little memory and time, each command finishes or says why not."""

import json
import resource
import subprocess

import pytest
from onnx import TensorProto, helper

from command import OPTPIPE
from onnx_models import holding, model_of, value

MEMORY_CAP, SECONDS_CAP = 1 << 30, 20
HEADER = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]>\n'
FUNCTION = '\n<domain: "my", opset_import: ["" : 21, "my" : 1]>\n'
HUGE, LARGEST = 1 << 40, (1 << 63) - 1


def set_caps():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))


def refusal(*arguments, status=1):
    """The one line of a command that fails, or "" if it succeeds."""
    done = subprocess.run([OPTPIPE, *arguments], preexec_fn=set_caps, capture_output=True, text=True)
    assert done.returncode in (0, status), f"{arguments}: exit {done.returncode}"
    assert "out of memory" not in done.stderr, arguments
    assert not done.returncode or done.stderr.count("\n") == 1, done.stderr
    return done.stderr if done.returncode else ""


def commands(path):
    out = path.with_name("out.onnx")
    return {
        "optimize": [path, out],
        "aggressive": [path, path.with_name("other.onnx"), "--pipeline", "aggressive", "--opset", "23"],
        "check": [path, path.with_name("checked.onnx"), "--check", "-q"],
        "inspect": ["inspect", path],
        "print": ["print", path],
        "validate": ["validate", path],
        "draw": ["draw", path, path.with_name("out.svg")],
    }


def graph(nodes, weights="", functions=()):
    """The nodes make `big`, of which little is output."""
    weights = f"<{weights}>" if weights else ""
    body = f"{nodes} f = Cast <to = 1> (big) m = ReduceMax <keepdims = 0> (f) y = Add (x, m)"
    return f"{HEADER}g (float[2] x, bool c) => (float[2] y) {weights} {{ {body} }}" + "".join(
        FUNCTION + function for function in functions
    )


def nested_ifs(depth, innermost="Neg (x)", result="big"):
    text = innermost
    for level in range(depth):
        text = (
            f"If (c) <then_branch = t () => (float[2] a{level}) {{ a{level} = {text} }},"
            f" else_branch = e () => (float[2] b{level}) {{ b{level} = Abs (x) }}>"
        )
    return f"{result} = {text}"


def call_chain(depth, body="y = my.{inner} (x, c)", last="F0 (x, c) => (y) { y = Sin (x) }", argument="x"):
    functions = [f"F{k} (x, c) => (y) {{ {body.replace('{inner}', f'F{k - 1}')} }}" for k in range(1, depth)]
    return graph(f"big = my.F{depth - 1} ({argument}, c)", "float[2] w = {1, 2}", [last, *functions])


def loop(trips, state="w", body="next = Sin (state)", name="big"):
    return (
        f"{name} = Loop ({trips}, yes, {state}) <body = b (int64 i, bool go, float[] state) => (bool on, float[] next)"
        f" {{ on = Identity (go) {body} }}>"
    )


def filled(*shape):
    return graph("big = ConstantOfShape (s)", f"int64[{len(shape)}] s = {{{', '.join(map(str, shape))}}}")


TWICE = "t = my.{inner} (x, c) y = my.{inner} (t, c)"
LOOP_WEIGHTS = f"int64 n = {{{LARGEST}}}, int64 few = {{1000}}, bool yes = {{1}}, float[2] w = {{1, 2}}"
ONE = "float[1] w = {1}"
LARGE_FILL = "int64[1] s = {8000000}"
TOO_LARGE = {
    "fill": filled(HUGE),
    "fill that overflows": filled(HUGE, HUGE, HUGE),
    "fill that wraps to zero": filled(1 << 32, 1 << 32),
    "expand": graph("big = Expand (w, s)", f"{ONE}, int64[2] s = {{{HUGE}, {HUGE}}}"),
    "tile": graph("big = Tile (x, s)", f"int64[1] s = {{{LARGEST}}}"),
    "range": graph("big = Range (a, b, d)", f"int64 a = {{{-LARGEST}}}, int64 b = {{{LARGEST}}}, int64 d = {{1}}"),
    "range of floats": graph("big = Range (a, b, d)", "float a = {0}, float b = {1e38}, float d = {1e-38}"),
    "pad": graph("big = Pad (w, s)", f"{ONE}, int64[2] s = {{{LARGEST}, {LARGEST}}}"),
    "resize": graph('big = Resize (w, "", s)', f"{ONE}, float[1] s = {{1e30}}"),
    "one hot": graph("big = OneHot (i, n, w)", f"int64[1] i = {{0}}, int64 n = {{{HUGE}}}, float[2] w = {{0, 1}}"),
    "doubling concats": graph(
        " ".join(f"v{k + 1} = Concat <axis = 0> (v{k}, v{k})" for k in range(70)) + " big = Neg (v70)",
        "float[1] v0 = {1}",
    ),
    "doubling calls": call_chain(60, TWICE),
    "doubling calls on a constant": call_chain(60, TWICE, argument="w"),
    "doubling calls of nothing": call_chain(60, TWICE, "F0 (x, c) => (x) { }"),
    "endless loop": graph(loop("n"), LOOP_WEIGHTS),
    "endless loop on an input": graph(loop("n", "x"), LOOP_WEIGHTS),
    "loop that doubles its state": graph(loop("n", body="next = Concat <axis = 0> (state, state)"), LOOP_WEIGHTS),
    "loops in loops": graph(
        loop("few", body=loop("few", "state", loop("few", "state", name="next"), name="next")), LOOP_WEIGHTS
    ),
    "regions in calls": call_chain(8, nested_ifs(40, "my.{inner} (x, c)", "y")),
    "rank 17": filled(*[1] * 17),
    "input of rank 1000": f"{HEADER}g (float[{','.join(['1'] * 1000)}] x) => (float[] y) {{ y = Transpose (x) }}",
    "input that overflows": f"{HEADER}g (float[{HUGE},{HUGE}] x) => (int64 y) {{ t = Flatten (x) y = Size (t) }}",
}


TOO_MUCH_IN_ALL = {
    "many endless loops": graph(
        " ".join(loop("n", body=f"next = LeakyRelu <alpha = {k}.0> (state)", name=f"v{k}") for k in range(300))
        + f" big = Sum ({', '.join(f'v{k}' for k in range(300))})",
        LOOP_WEIGHTS,
    ),
    "many large constants": graph(
        "v0 = ConstantOfShape (s) "
        + " ".join(f"v{k + 1} = Cos (v{k})" for k in range(1000))
        + f" big = Sum ({', '.join(f'v{k}' for k in range(1001))})",
        LARGE_FILL,
    ),
    "many large products": graph(
        " ".join(
            f"k{k} = ConstantOfShape <value = float[1] {{{k}}}> (s) p{k} = MatMul (k{k}, k{k}) v{k} = ReduceMax (p{k})"
            f" x{k} = Mul (x, v{k})"
            for k in range(300)
        )
        + f" big = Sum ({', '.join(f'x{k}' for k in range(300))})",
        "int64[2] s = {900, 900}",
    ),
}


def saved(contents, path):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_is_too_large_is_left_alone(name, tmp_path):
    for command, arguments in commands(saved(TOO_LARGE[name], tmp_path / "in.onnxtxt")).items():
        if command == "check":
            assert "could not check" in refusal(*arguments)
        else:
            assert refusal(*arguments) == "", command
    assert (tmp_path / "out.onnx").stat().st_size < 1_100_000
    assert refusal("validate", tmp_path / "out.onnx") == ""


@pytest.mark.parametrize("name", TOO_MUCH_IN_ALL)
def test_folding_stops_when_its_work_adds_up(name, tmp_path):
    paths = saved(TOO_MUCH_IN_ALL[name], tmp_path / "in.onnxtxt"), tmp_path / "out.onnx"
    if name == "many large constants":  # one subgraph, whose own limit comes first
        assert refusal(*paths) == ""
    else:
        assert "--skip fold-constants" in refusal(*paths)
        assert refusal(*paths, "--skip", "fold-constants") == ""


def test_a_check_stops_when_its_tensors_add_up(tmp_path):
    path = saved(TOO_MUCH_IN_ALL["many large constants"], tmp_path / "in.onnxtxt")
    assert "it would take too much memory" in refusal("check", path, path)
    inputs = [value(f"x{k}", [10_000_000]) for k in range(100)]
    path = saved(model_of([], inputs=inputs, outputs=inputs).SerializeToString(), tmp_path / "in.onnx")
    assert "too large to make up" in refusal("check", path, path)


@pytest.mark.parametrize(
    "text",
    [
        graph(nested_ifs(64)),
        call_chain(64),
        filled(*[1] * 16),
        graph(loop("n"), LOOP_WEIGHTS.replace(str(LARGEST), "100000")),
    ],
    ids=["regions", "calls", "rank", "trips"],
)
def test_a_model_at_a_limit_works(text, tmp_path):
    for command, arguments in commands(saved(text, tmp_path / "in.onnxtxt")).items():
        assert refusal(*arguments) == "", command


LONG = "n" * 500_000


def chain(op, length):
    return " ".join(f"v{k + 1} = {op} (v{k})" for k in range(length))


def passing_on(kind, argument, depth):
    """Each function hands its attribute to two calls of the next."""
    call = f"<a: {kind} = @a>"
    functions = [f"F{k + 1} <a> (x) => (y) {{ t = my.F{k} {call} (x) y = my.F{k} {call} (t) }}" for k in range(depth)]
    last = f"F0 <a> (x) => (y) {{ y = my.Op {call} (x) }}"
    return graph(f"big = my.F{depth} <a = {argument}> (x)", functions=[last, *functions])


REPEATED = {
    "attribute": call_chain(13, TWICE, f'F0 (x, c) => (y) {{ y = my.Op <s = "{LONG}"> (x) }}'),
    "op name": call_chain(13, TWICE, f"F0 (x, c) => (y) {{ y = my.{LONG} (x) }}"),
    "string argument": passing_on("string", f'"{LONG}"', 12),
    "graph argument": passing_on("graph", f"g () => (float[2] v5000) {{ v0 = Neg (x) {chain('my.Op', 5000)} }}", 11),
    "operand name": graph(
        f"{LONG} = Sin (x) big = my.F ({LONG})", functions=[f"F (x) => (y) {{ y = my.Op ({'x, ' * 5000}x) }}"]
    ),
    "dim name": f"{HEADER}g (float[{LONG}] v0) => (float[] v3000) {{ {chain('Sin', 3000)} }}",
    "optional": graph(f"v0 = Neg (x) {chain('Optional', 20000)} big = OptionalGetElement (v20000)"),
    "string": graph(
        "a = Tile (u, s) b = Tile (w, s) big = Equal (a, b)",
        f'string[1] u = {{"{LONG}u"}}, string[1] w = {{"{LONG}w"}}, int64[1] s = {{1000000}}',
    ),
    "item": graph(
        "e = ConstantOfShape (s) q = SplitToSequence (e) big = ConcatFromSequence <axis = 0> (q)",
        "int64[1] s = {10000000}",
    ),
    "shape": f"{HEADER}g (float[2] v0, int64[3000000] s) => (float[] v3000) "
    f"{{ {chain('Reshape', 3000).replace(')', ', s)')} }}",
}


@pytest.mark.parametrize("name", REPEATED)
def test_a_part_that_stands_for_many_copies_is_not_multiplied(name, tmp_path):
    chosen = commands(saved(REPEATED[name], tmp_path / "in.onnxtxt"))
    for command in "optimize", "inspect", "validate", "draw":
        assert refusal(*chosen[command]) == "", command
    assert "could not check" in refusal(*chosen["check"]) or name == "dim name"
    assert (tmp_path / "out.onnx").stat().st_size < 30_000_000


def field(number, payload):
    size, prefix = len(payload), [number << 3 | 2]
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + payload


def encoded(encoded_graph):
    """Protobuf's own encoders refuse to nest this deep."""
    model = model_of([])
    model.ClearField("graph")
    return model.SerializeToString() + field(7, encoded_graph)


def encoded_regions(depth):
    inner = b""
    for _ in range(depth):
        attribute = helper.make_attribute("body", helper.make_graph([], "", [], []))
        attribute.ClearField("g")
        node = helper.make_node("Op", [], [], domain="my").SerializeToString()
        inner = field(1, node + field(5, attribute.SerializeToString() + field(6, inner)))
    return encoded(inner)


def encoded_sequence_type(depth):
    inner = b""
    for _ in range(depth):
        inner = field(4, field(1, inner))
    return encoded(field(11, field(1, b"x") + field(2, inner)))


def weight_of_shape(*dims):
    return holding(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims)).SerializeToString()


REFUSED = {
    "regions.onnxtxt": (graph(nested_ifs(65)), "subgraphs nest more than 64 deep"),
    "many regions.onnxtxt": (graph(nested_ifs(2000)), "nest"),
    "regions.onnx": (encoded_regions(5000), "subgraphs nest more than 64 deep"),
    "calls.onnxtxt": (call_chain(66), "calls of functions nest more than 64 deep"),
    "many calls.onnxtxt": (call_chain(20000), "calls of functions nest more than 64 deep"),
    "recursion.onnxtxt": (call_chain(1, last="F0 (x, c) => (y) { y = my.F0 (x, c) }"), "'my.F0' calls itself"),
    "recursion in a branch.onnxtxt": (
        call_chain(3, last=f"F0 (x, c) => (y) {{ {nested_ifs(2, 'my.F2 (x, c)', 'y')} }}"),
        "calls itself",
    ),
    "types.onnxtxt": (f"{HEADER}g ({'seq(' * 100000}float{')' * 100000} x) => () {{}}", "nest"),
    "types.onnx": (encoded_sequence_type(5000), "nest"),
    "lists.json": ("[" * 100000 + "]" * 100000, "JSON may nest at most 1000 deep"),
    "long paths.json": (json.dumps({"k" * 100000: [[0]] * 50000}), "format_version"),
    "weight that overflows.onnx": (weight_of_shape(HUGE, HUGE), "size overflows"),
    "weight that wraps to zero.onnx": (weight_of_shape(1 << 32, 1 << 32), "size overflows"),
    "weight without its data.onnx": (weight_of_shape(HUGE), f"its shape needs {HUGE}"),
    "weight without its data.onnxtxt": (graph("big = Neg (w)", f"float[{HUGE}] w = {{1}}"), str(HUGE)),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_past_a_limit_is_refused(name, tmp_path):
    contents, cause = REFUSED[name]
    for command, arguments in commands(saved(contents, tmp_path / name)).items():
        assert cause in refusal(*arguments).partition(name)[2], command


def with_rule(pattern):
    rule = {"name": "r", "pattern": pattern, "replacement": "x"}
    return {"passes": [{"name": "p", "ops": {"Neg": 13}, "rules": [rule]}]}


@pytest.mark.parametrize(
    ("option", "config", "cause"),
    [
        ("pipeline", {"passes": [{"include": "config.json"}] * 2}, "steps nest more than 16 deep"),
        ("pipeline", {"passes": [{"include": "default"}] * 1000}, "at most 10000 steps"),
        ("target", {"extends": "config.json", "ops": {}}, "profiles nest more than 16 deep"),
        ("pipeline", with_rule("Neg(" * 100000), "too deep a term"),
        ("pipeline", with_rule("a = Neg(x);" + "a = a;" * 100000 + "a"), "too many statements"),
        ("pipeline", with_rule("a = Neg(x);" + "a = a | a;" * 60 + "a"), "too many alternatives"),
    ],
)
def test_a_config_past_a_limit_is_refused(option, config, cause, tmp_path):
    model, path = saved(filled(1), tmp_path / "in.onnxtxt"), saved(json.dumps(config), tmp_path / "config.json")
    assert cause in refusal(model, tmp_path / "out.onnx", f"--{option}", path, status=2)


WIDE = {
    "heads": (
        "float[b,s,24] x",
        f"int64[5] parts = {{0, 0, 3, 2, {1 << 62}}}, int64 i = {{0}}, int64 j = {{1}}, int64 l = {{2}}",
        """x5 = Reshape (x, parts) xt = Transpose <perm = [2, 0, 3, 1, 4]> (x5)
           q = Gather (xt, i) k = Gather (xt, j) v = Gather (xt, l) kt = Transpose <perm = [0, 1, 3, 2]> (k)
           s = MatMul (q, kt) p = Softmax (s) h = MatMul (p, v) y = Transpose <perm = [0, 2, 1, 3]> (h)""",
    ),
    "projections": (
        "float[1,2,0] x",
        f"float[0,{HUGE}] w = {{}}",
        "q = MatMul (x, w) y = com.microsoft.MultiHeadAttention <num_heads = 1> (q, q, q)",
    ),
    "siblings": (
        "float[1,0] x",
        f"float[0,{HUGE}] w = {{}}, float[0,1] u = {{}}, float[1] c = {{1}}",
        "a = MatMul (x, w) m = MatMul (x, u) b = Add (m, c) y = Mul (a, b)",
    ),
}


@pytest.mark.parametrize("name", WIDE)
def test_a_layer_of_absurd_width_is_not_fused(name, tmp_path):
    given, weights, nodes = WIDE[name]
    header = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
    path = saved(f"{header} g ({given}) => (float[] y) <{weights}> {{ {nodes} }}", tmp_path / "in.onnxtxt")
    options = "--pipeline", "aggressive", "--target", "onnxruntime"
    assert refusal(path, tmp_path / "out.onnxtxt", *options) == ""
    assert ("Softmax (s)" if name == "heads" else "MatMul (x, w)") in (tmp_path / "out.onnxtxt").read_text()


@pytest.mark.parametrize("long_name", ["input", "output"])
def test_a_long_name_is_not_spelled_out_at_many_uses(tmp_path, long_name):
    long, uses = "n" * 5000, ", ".join(["v"] * 1000)
    graphs = {
        "input": f"g (float[2] {long}) => (float[2] y) {{ v = Identity ({long}) y = Sum ({uses}) }}",
        "output": f"""g (float[2] x) => (float[2] y, float[2] {long})
            {{ v = Relu (x) {long} = Identity (v) y = Sum ({uses}) }}""",
    }
    source, result = tmp_path / "model.onnxtxt", tmp_path / "out.onnx"
    source.write_text(HEADER + graphs[long_name])
    assert not refusal(source, result)
    assert result.stat().st_size < 50_000


def test_a_box_far_larger_than_its_image_is_not_sampled(tmp_path):
    weights = "float[1,1,1,1] image = {1}, float[1,4] box = {0, 0, 65536, 65536}, int64[1] batch = {0}"
    path = saved(graph("big = RoiAlign (image, box, batch)", weights), tmp_path / "in.onnxtxt")
    assert refusal(*commands(path)["optimize"]) == ""
    assert "it would take too long" in refusal(*commands(path)["check"])
