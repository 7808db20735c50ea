"""partition, inspect --cuts and draw."""

import itertools
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest

from command import optpipe, run_optpipe

CLASSIFIER = Path(__file__).parents[2] / "examples/classifier.onnxtxt"
SVG = "{http://www.w3.org/2000/svg}"


def save(folder, text):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>\n' + text), path)
    return path


def run(path, values):
    session = onnxruntime.InferenceSession(path)
    results = session.run(None, {port.name: values[port.name] for port in session.get_inputs()})
    return dict(zip((port.name for port in session.get_outputs()), results, strict=True))


def partition_and_run(model, ops, feeds):
    """The parts of the plan, once they have given the model's outputs."""
    target, folder = model.with_name("target.json"), model.with_name("parts")
    target.write_text(json.dumps({"format_version": 1, "name": "chip", "ops": dict.fromkeys(ops, True)}))
    optpipe("partition", model, folder, "--target", target)
    parts = json.loads((folder / "plan.json").read_text())["parts"]
    values = dict(feeds)
    for part in parts:
        written = onnx.load(folder / part["file"])
        onnx.checker.check_model(written)
        assert {node.op_type for node in written.graph.node} - {"Constant"} == set(part["ops"])
        assert all((op in ops) == part["supported"] for op in part["ops"])
        results = run(folder / part["file"], {name: values[name] for name in part["inputs"]})
        assert list(results) == part["outputs"]
        values |= results
    for name, expected in run(model, feeds).items():
        np.testing.assert_allclose(values[name], expected, rtol=1e-5, atol=1e-6)
    return parts


def test_parts_of_the_classifier_give_its_outputs(tmp_path):
    optpipe(CLASSIFIER, tmp_path / "model.onnx", "--passes", "")
    image = np.random.default_rng(0).standard_normal((3, 8, 8, 1), np.float32)
    parts = partition_and_run(
        tmp_path / "model.onnx", ["Conv", "BatchNormalization", "Relu", "MatMul"], {"image": image}
    )
    assert sum(part["supported"] for part in parts) == 4


@pytest.mark.parametrize("seed", range(20))
def test_supported_parts_are_as_few_as_the_worst_path_allows(tmp_path, seed):
    rng = random.Random(seed)
    # For each value: how often a path to it can enter supported nodes, and whether it ends in one.
    entries = {"x": (0, False), "w": (0, False), "k": (0, False)}
    lines = ["k = Constant <value = float[1] {0.5}> ()"]
    for i in range(14):
        op, operands = rng.choice(["Add", "Max", "Sub", "Min"]), rng.choices(list(entries)[-6:], k=2)
        inside = op in ("Add", "Max")
        entries[f"v{i}"] = max(entries[v][0] + (inside and not entries[v][1]) for v in operands), inside
        lines.append(f"v{i} = {op} ({', '.join(operands)})")
    outputs = ["v13", "v9", "k", "x"]
    ports = ", ".join(f"float[?] {name}" for name in outputs)
    model = save(tmp_path, f"g (float[n] x) => ({ports}) <float[1] w = {{2}}> {{ {' '.join(lines)} }}")
    parts = partition_and_run(model, ["Add", "Max"], {"x": np.float32([-3, 1, 4])})
    assert sum(part["supported"] for part in parts) == max(entries[name][0] for name in outputs)


def test_a_branch_takes_what_it_reads_from_outside(tmp_path):
    model = save(
        tmp_path,
        """g (float[2] x, bool c) => (float[2] y) {
          a = Relu (x)
          b = If (c) <then_branch = t () => (float[2] p) { p = Neg (a) },
                      else_branch = e () => (float[2] q) { q = Abs (x) }>
          y = Relu (b)
        }""",
    )
    parts = partition_and_run(model, ["Relu"], {"x": np.float32([-1, 2]), "c": np.array(False)})
    assert [sorted(part["inputs"]) for part in parts] == [["x"], ["a", "c", "x"], ["b"]]


def test_cuts_skip_what_a_shortcut_passes(tmp_path):
    model = save(
        tmp_path,
        """g (float[n,4] x) => (float[n,4] y) <float[1] w = {2}> {
          a = Relu (x)  b = Neg (a)  c = Add (a, b)  k = Neg (w)  y = Mul (c, k)
        }""",
    )
    [report] = json.loads(optpipe("inspect", model, "--cuts", "--json", "--dim", "n=3"))
    assert report["cuts"] == [{"name": name, "type": "float[3,4]", "bytes": 48} for name in "ac"]


def boxes(svg):
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [group for group in groups if group.get("class")]


def titles(svg, kind):
    return [box.find(f"{SVG}text").text for box in boxes(svg) if box.get("class") == kind]


def test_boxes_do_not_overlap():
    frames = []
    for box in boxes(optpipe("draw", CLASSIFIER, "--names")):
        x, y = map(float, box.get("transform").removeprefix("translate(").removesuffix(")").split())
        rect = box.find(f"{SVG}rect")
        frames.append((x, y, x + float(rect.get("width")), y + float(rect.get("height"))))
    assert len(frames) == 25
    for a, b in itertools.combinations(frames, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


def test_around_shows_the_neighbours():
    svg = optpipe("draw", CLASSIFIER, "--around", "conv2", "--radius", "1")
    assert titles(svg, "focus") == ["Conv"]
    assert titles(svg, "node") == ["Transpose", "BatchNormalization"]
    assert titles(svg, "outside") == ["Relu", "1 more"]
    assert run_optpipe("draw", CLASSIFIER, "--around", "nothing").returncode == 2


def test_two_files_colour_what_changed(tmp_path):
    optpipe(CLASSIFIER, tmp_path / "after.onnx", "--passes", "fuse-conv-bn")
    optpipe("draw", CLASSIFIER, tmp_path / "after.onnx", tmp_path / "out.svg")
    svg = (tmp_path / "out.svg").read_text()
    assert titles(svg, "removed") == ["BatchNormalization"] * 2 + ["removed"]
    assert titles(svg, "changed") == ["Conv"] * 4 + ["changed"]


def test_names_are_escaped(tmp_path):
    path = save(tmp_path, "g (float[2] x) => (float[2] y) { y = Relu (x) }")
    model = onnx.load(path)
    model.graph.node[0].name = '<b>&"\\\x1b\uffff'
    onnx.save(model, path)
    for markup in "svg", "graphml":
        tree = ElementTree.fromstring(optpipe("draw", path, "--names", "--format", markup))
        assert '<b>&"\\??' in tree.itertext()
    assert '<b>&amp;\\"\\\\?' in optpipe("draw", path, "--format", "dot")
