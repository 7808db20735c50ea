"""Pipelines, targets and graphs in JSON, as people save them and wherever they are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from command import OPTPIPE, optpipe, run_optpipe

MODEL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[2] x) => (float[2] y) <string[2] digits = {"1.5", "0.25"}, float k = {0.125}> {
  w = Cast <to = 1> (digits)
  a = Add (x, w)
  m = Mul (a, k)
  s = Softsign (m)
  y = LeakyRelu <alpha = 0.375> (s)
}"""
RULE = {"name": "größer", "pattern": "Mul(x, 0.125)", "replacement": "Div(x, 8.0)"}
PIPELINE = {
    "description": "Ändert nichts am Ergebnis",
    "passes": [
        {"pass": "fold-constants", "options": {"max_growth_bytes": 1000.0}},
        {"name": "own", "ops": {"Mul": ">=7"}, "rules": [RULE]},
        "lower",
    ],
}
TARGET = {"extends": "onnx", "name": "Gerät", "ops": {"Softsign": False}}
NAMES = ["pipeline.json", "target.json", "graph.json"]
FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "both": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs and blank lines": lambda text: "\n" + text.replace("  ", "\t").replace("\n", " \n\n"),
    "escapes, sorted on one line": lambda text: json.dumps(json.loads(text), sort_keys=True),
}

# A host that takes its locale from the environment, as one with a user interface does.
HOST = """
import ctypes, locale, sys
locale.setlocale(locale.LC_ALL, "")
assert locale.localeconv()["decimal_point"] != "."
library = ctypes.CDLL(sys.argv[1])
library.optp_context_create.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.optp_context_create(None))
options = (ctypes.c_char_p * 3)(b"pipeline=pipeline.json", b"target=target.json", None)
for out in b"host.onnx", b"host.json", b"host.onnxtxt":
    assert library.optp_optimize_file(context, b"graph.json", out, options)
assert library.optp_optimize_file(context, b"model.onnxtxt", b"host from text.onnx", options)
assert locale.localeconv()["decimal_point"] != "."
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.onnxtxt").write_text(MODEL)
    optpipe(tmp_path / "model.onnxtxt", tmp_path / "graph.json", "--passes", "")
    for name, config in ("pipeline.json", PIPELINE), ("target.json", TARGET):
        (tmp_path / name).write_text(json.dumps(config, indent=2, ensure_ascii=False), "utf-8")
    return tmp_path


def arguments(folder, out="out.onnx"):
    pipeline, target, graph = (folder / name for name in NAMES)
    return graph, folder / out, "--pipeline", pipeline, "--target", target


def result(folder, out="out.onnx"):
    optpipe(*arguments(folder, out))
    return (folder / out).read_bytes()


def rewrite(path, change, encoding="utf-8"):
    path.write_bytes(change(path.read_text("utf-8")).encode(encoding))


def test_each_file_and_each_fraction_shows_in_the_result(folder):
    text = result(folder, "out.onnxtxt").decode()
    assert all(part in text for part in ("{1.5, 0.25}", "{8", "0.375", "Abs"))
    assert not any(op in text for op in ("Cast", "Mul", "Softsign"))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_the_same_however_it_was_saved(form, folder):
    expected = result(folder)
    for name in NAMES:
        rewrite(folder / name, FORMS[form])
    assert result(folder) == expected


@pytest.mark.parametrize("name", ["Mes modèles (2), 100%s", "模型", os.fsdecode(b"caf\xe9")])
def test_a_path_may_have_spaces_and_accents(name, folder):
    expected, other = result(folder), folder / name
    other.mkdir()
    for file in NAMES:
        (folder / file).rename(other / (file if file == "graph.json" else f"my é {file}"))
    (other / "pipeline.json").write_text('{"passes": [{"include": "my \\u00e9 pipeline.json"}]}')
    (other / "target.json").write_text('{"extends": "my é target.json", "ops": {}}', "utf-8")
    assert result(other) == expected


@pytest.mark.parametrize(("language", "charset"), [("tr_TR", "ISO-8859-9"), ("ps_AF", "UTF-8")])
def test_the_locale_of_a_host_changes_nothing(language, charset, folder):
    """Turkish has a decimal comma and an I of its own, and the decimal sign of Pashto takes two bytes."""
    subprocess.run(["localedef", "-i", language, "-f", charset, folder / language], check=True)
    environment = os.environ | {"LOCPATH": str(folder), "LC_ALL": language}
    library = Path(OPTPIPE).with_name("liboptpipe.so")
    subprocess.run([sys.executable, "-c", HOST, library], cwd=folder, env=environment, check=True)
    for suffix in "onnx", "json", "onnxtxt":
        assert (folder / f"host.{suffix}").read_bytes() == result(folder, f"out.{suffix}")
    assert (folder / "host from text.onnx").read_bytes() == result(folder)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("start", "message"),
    [
        ('{\n  "é": [1, 2,\n  ],', "line 2, column 13: JSON allows no comma before a closing bracket"),
        ('\ufeff{"a": {"b": 1 ,\r\n},', "line 1, column 15: JSON allows no comma before a closing bracket"),
        ('{"a": [0, {"b": 1, "b": 1}],', "at $.a[1]: the key 'b' is given twice"),
        ('{"é": 1, "\\u00e9": 2,', "at $: the key 'é' is given twice"),
        ("{\n// why\n", "line 2, column 2: JSON has no comments"),
    ],
)
def test_a_slip_is_named_with_its_place(name, start, message, folder):
    rewrite(folder / name, lambda text: start + text[1:])
    done = run_optpipe(*arguments(folder))
    assert done.returncode == (1 if name == "graph.json" else 2)
    assert f"{name}: {message}" in done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_utf_16_is_named(name, folder):
    rewrite(folder / name, str, "utf-16")
    assert "not UTF-8" in run_optpipe(*arguments(folder)).stderr
