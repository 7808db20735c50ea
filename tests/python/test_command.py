"""The command's flags, pipeline files, messages and exit statuses."""

import json
import re

import jsonschema
import onnx
import pytest

from command import ROOT, optpipe, run_optpipe

CONV_BN = """
<ir_version: 8, opset_import: ["" : 17]>
g (float[1,1,3] x) => (float[1,1,3] y) <float[1,1,1] w = {2}, float[1] s = {3}> {
  i = Identity (x)
  c = Conv (i, w)
  y = BatchNormalization (c, s, s, s, s)
}
"""
SCHEMA = json.loads((ROOT / "configs/pipeline.schema.json").read_text())


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in.onnxtxt").write_text(CONV_BN)

    def run(*arguments, pipeline=None):
        if pipeline is not None:
            text = pipeline if isinstance(pipeline, bytes) else json.dumps(pipeline).encode()
            (tmp_path / "my pipé.json").write_bytes(text)
            arguments += ("--pipeline", tmp_path / "my pipé.json")
        done = run_optpipe(tmp_path / "in.onnxtxt", tmp_path / "out.onnx", *arguments)
        out = tmp_path / "out.onnx"
        done.ops = [node.op_type for node in onnx.load(out).graph.node] if out.exists() else None
        return done

    return run


def test_the_table_shows_what_changed(run):
    done = run()
    assert done.ops == ["Conv"]
    assert re.search(r"^all nodes +3 +1$", done.stdout, re.M)
    assert re.search(r"^BatchNormalization +1 +0$", done.stdout, re.M)
    assert "\x1b" not in done.stdout + done.stderr
    assert run("-q").stdout == ""


@pytest.mark.parametrize(
    ("arguments", "ops"),
    [
        (["--passes", ""], ["Identity", "Conv", "BatchNormalization"]),
        (["--passes", "fuse-conv-bn"], ["Identity", "Conv"]),
        (["--passes", "fuse-conv-bn, eliminate-identities"], ["Conv"]),
        (["--pipeline", "minimal"], ["Conv", "BatchNormalization"]),
        (["--pipeline", "minimal", "--skip", "eliminate-identities"], ["Identity", "Conv", "BatchNormalization"]),
        (
            ["--passes", "fuse-conv-bn,eliminate-identities", "--skip", "fold_batch_norm"],
            ["Conv", "BatchNormalization"],
        ),
        (["--passes", "fuse-conv-bn,eliminate-identities", "--stop-after", "1"], ["Identity", "Conv"]),
    ],
)
def test_flags_choose_what_runs(run, arguments, ops):
    assert run(*arguments).ops == ops


@pytest.mark.parametrize(
    ("ops", "fuses"),
    [
        ({"Conv": "<=11", "BatchNormalization": ">=9, !=14"}, True),
        ({"Conv": 11}, True),
        ({"Conv": "11", "Resize": "<5"}, True),
        ({"Conv": ">11"}, False),
        ({"Conv": ">=1, !=11"}, False),
        ({"BatchNormalization": "==14"}, False),
        ([{"Conv": "1"}, {"Conv": "11", "BatchNormalization": "15"}], True),
        ([{"Conv": "1"}, {"Conv": "11", "BatchNormalization": "9"}], False),
    ],
)
def test_op_constraints(run, ops, fuses):
    pipeline = {"passes": [{"pass": "fuse-conv-bn", "ops": ops}]}
    jsonschema.validate(pipeline, SCHEMA)
    strict = run(pipeline=pipeline | {"on_version_mismatch": "error"})
    assert (strict.returncode, strict.ops) == ((0, ["Identity", "Conv"]) if fuses else (3, None))
    lenient = run(pipeline=pipeline)
    assert ("BatchNormalization" not in lenient.ops) == fuses
    assert ("left alone" not in lenient.stderr) == fuses


def test_a_constraint_holds_in_the_passes_that_name_no_op(run):
    done = run(pipeline={"passes": [{"pass": "eliminate-identities", "ops": {"Identity": "1"}}]})
    assert done.ops[0] == "Identity"


def test_an_unmet_pass_version_is_always_an_error(run):
    done = run(pipeline={"passes": [{"pass": "fuse-conv-bn", "version": ">=99"}]})
    assert (done.returncode, done.ops) == (3, None)
    assert "'fuse-conv-bn' has version 1, and the pipeline needs >=99" in done.stderr


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ({"pases": []}, "at $.pases: unknown key 'pases'; did you mean 'passes'?"),
        ({"Passes": []}, "did you mean 'passes'?"),
        ({}, "at $.passes: a list is missing here"),
        ([], "at $: expected an object"),
        ({"passes": ["fuse-conv-nb"]}, "at $.passes[0]: unknown pass 'fuse-conv-nb'; did you mean 'fuse-conv-bn'?"),
        ({"passes": [{"repeat": [7]}]}, "at $.passes[0].repeat[0]: expected the name of a pass"),
        ({"passes": [{"repeat": [], "max_rounds": 0}]}, "max_rounds: expected a whole number from 1"),
        ({"passes": [{"pas": "lower"}]}, "did you mean 'pass'?"),
        ({"passes": [{"pass": "fuse-conv-bn", "ops": {"conv": "1"}}]}, "unknown op 'conv'; did you mean 'Conv'?"),
        ({"passes": [{"pass": "fuse-conv-bn", "ops": {"Conv": "=>1"}}]}, '.ops.Conv: "=>1" is no constraint'),
        ({"passes": [{"pass": "fuse-conv-bn", "ops": {"Conv": "1,"}}]}, "is no constraint"),
        ({"passes": [{"pass": "fold-constants", "options": {"max_growth": 1}}]}, "did you mean 'max_growth_bytes'?"),
        ({"passes": [{"pass": "fold-constants", "options": {"max_growth_bytes": -1}}]}, "a whole number, 0 or more"),
        ({"passes": [{"pass": "fuse-activations", "options": {"slow_ops": 2}}]}, "true or false"),
        ({"passes": [], "on_version_mismatch": "warn"}, 'expected "skip" or "error"'),
        ({"passes": [], "format_version": 2}, "a later optpipe"),
        ({"passes": [{"include": "my pipé.json"}]}, "does a pipeline include itself?"),
        (b'{"passes": [\n  "lift-constants",\n]}', "line 2, column 19: JSON allows no comma"),
        (b'{"passes": [],}', "line 1, column 14: JSON allows no comma"),
        (b'{"passes": [], "passes": []}', "the key 'passes' is given twice"),
        (b'{"passes": []} x', "line 1, column 16"),
        (b'{"passes": [', "ends too soon"),
        (b"", "the file is empty"),
        ('{"passes": []}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_pipeline_is_one_line_that_names_the_file_and_the_cause(run, pipeline, message):
    done = run(pipeline=pipeline)
    assert (done.returncode, done.ops, done.stderr.count("\n")) == (2, None, 1)
    assert "my pipé.json: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pipeline", "defualt"], "did you mean 'default'?"),
        (["--pipeline", "missing.json"], "'missing.json': No such file"),
        (["--passes", "fold-constant"], "did you mean 'fold-constants'?"),
        (["--skip", "fold-batch-norm"], "did you mean 'fold_batch_norm'?"),
        (["--passes", "", "--pipeline", "exact"], "not both"),
        (["--stop-after", "many"], "needs a whole number"),
        (["--frobnicate"], "unknown option '--frobnicate'"),
        (["--report"], "--report needs a value"),
        (["third.onnx"], "usage: optpipe IN OUT"),
    ],
)
def test_bad_usage(run, arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.ops, done.stderr.count("\n")) == (2, None, 1)
    assert message in done.stderr


def test_a_pipeline_as_windows_saves_it(run):
    assert run(pipeline=b'\xef\xbb\xbf{\r\n\t"passes": ["fuse-conv-bn"]\r\n}\r\n').ops == ["Identity", "Conv"]


def test_an_include_is_found_beside_its_file_and_inherits_the_policy(run, tmp_path):
    (tmp_path / "part.json").write_text('{"passes": [{"pass": "fuse-conv-bn", "ops": {"Conv": 1}}]}')
    assert run(pipeline={"on_version_mismatch": "error", "passes": [{"include": "part.json"}]}).returncode == 3


def test_the_report_and_the_dumps(run, tmp_path):
    pipeline = {"name": "mine", "passes": ["eliminate-identities", {"repeat": ["fuse-conv-bn"]}]}
    run("--report", tmp_path / "report.json", "--dump-dir", tmp_path / "dumps", pipeline=pipeline)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["pipeline"], report["rewrites"], report["after"]) == ("mine", 2, {"ops": {"Conv": 1}, "nodes": 1})
    assert [entry["rules"] for entry in report["passes"]] == [{"drop_identity": 1}, {"fold_batch_norm": 1}]
    assert report["steps"][1]["rounds"] == 2
    dumps = sorted((tmp_path / "dumps").iterdir())
    assert [dump.stem for dump in dumps] == ["00-input", "01-eliminate-identities", "02-repeat"]
    assert ["BatchNormalization" in dump.read_text() for dump in dumps] == [True, True, False]


def test_a_report_never_takes_the_place_of_a_model(run, tmp_path):
    assert run("--report", tmp_path / "in.onnxtxt").returncode == 2
    assert (tmp_path / "in.onnxtxt").read_text() == CONV_BN


def test_a_report_that_cannot_be_written_leaves_no_model(run, tmp_path):
    done = run("--report", tmp_path / "missing/report.json")
    assert (done.returncode, done.ops) == (1, None)


@pytest.mark.parametrize("path", sorted((ROOT / "configs/pipelines").glob("*.json")), ids=lambda path: path.stem)
def test_built_in_pipelines_fit_the_schema(run, path):
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    assert run("--pipeline", path).ops == run("--pipeline", path.stem).ops


def test_the_documented_pipeline_runs(run):
    example = re.search(r"```json\n(.*?)```", (ROOT / "docs/pipelines.md").read_text(), re.S)[1]
    assert run(pipeline=example.encode()).ops == ["Conv"]


def test_ops_shows_every_checkpoint():
    history = {entry["version"]: entry["updates"] for entry in json.loads(optpipe("ops", "Resize", "--json"))}
    schemas = onnx.defs.get_all_schemas_with_history()
    assert sorted(history) == sorted(schema.since_version for schema in schemas if schema.name == "Resize")
    assert ("new attribute", "antialias") in {(update["kind"], update["name"]) for update in history[18]}
    assert "behaviour changed" in {update["kind"] for update in history[11]}
    assert "modified input scales: now optional" in optpipe("ops", "Resize")
    assert "did you mean 'Resize'?" in run_optpipe("ops", "resize").stderr


def test_every_pass_knows_the_newest_version_of_its_ops():
    newest = {op["name"]: op["versions"][-1] for op in json.loads(optpipe("ops", "--json"))}
    for entry in json.loads(optpipe("passes", "--json")):
        for name, last in re.findall(r"([\w.]+) (?:\d+-)?(\d+)", entry["ops"]):
            assert int(last) == newest[name], f"{entry['name']} on {name}"


def own_rules(replacement="Relu(x)", ops=None):
    rule = {"name": "my_rule", "pattern": "Identity(x)", "replacement": replacement}
    return {"passes": [{"name": "mine", "ops": ops or {"Identity": "<=16"}, "rules": [rule]}]}


def test_rules_as_text(run):
    jsonschema.validate(own_rules(), SCHEMA)
    assert run(pipeline=own_rules()).ops[0] == "Relu"
    assert run("--skip", "my_rule", pipeline=own_rules()).ops[0] == "Identity"
    assert run(pipeline=own_rules(ops={"Identity": "1"})).ops[0] == "Identity"
    assert "my_rule declined at Identity" in run("--explain", "mine", pipeline=own_rules("Gelu(x)")).stderr


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (own_rules("Relu(y)"), "uses the name 'y'"),
        (own_rules("Relu(x"), "expected ',', at column 7"),
        (own_rules("Rlu(x)"), "did you mean"),
        (own_rules(ops={"Relu": "14"}), "it matches Identity"),
    ],
)
def test_a_bad_rule_is_named_by_its_place(run, pipeline, message):
    done = run(pipeline=pipeline)
    assert done.returncode == 2
    assert "my pipé.json: at $.passes[0].rules[0]: " in done.stderr and message in done.stderr


@pytest.mark.parametrize("flag", ["--input-shape", "--overwrite-input-shape", "--input-shapes"])
def test_the_spellings_of_other_tools(tmp_path, flag):
    source, target = tmp_path / "in.onnxtxt", tmp_path / "out.onnx"
    weights = f"<float[300] w = {{{'1,' * 299}2}}>"
    for inputs, shapes in (('int64[n] "a:0", float[m] b', ["a:0:3", "b:1"]), ('int64[n] "a:0"', ["3"])):
        graph = f'g ({inputs}) => (float[n] y) {weights} {{ y = Gather (w, "a:0") }}'
        source.write_text(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
        optpipe(flag, *shapes, source, target, "--save-as-external-data")
        graph = onnx.load(target, load_external_data=False).graph
        assert graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3
        assert graph.initializer[0].external_data


def test_an_extension_may_be_in_capitals(tmp_path):
    (tmp_path / "IN.ONNXTXT").write_text(CONV_BN)
    optpipe(tmp_path / "IN.ONNXTXT", tmp_path / "OUT.ONNX")
    assert [node.op_type for node in onnx.load(tmp_path / "OUT.ONNX", format="protobuf").graph.node] == ["Conv"]
