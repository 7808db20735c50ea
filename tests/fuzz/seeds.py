"""seeds.py FOLDER: writes the inputs that fuzzing starts from, in a folder for each target."""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import conformance
from command import ROOT, run_optpipe
from corpus import REAL_MODELS, TRAPS
from golden import GoldenFile

MOST_BYTES = 8192
TARGETS = {".onnx": "onnx", ".tflite": "tflite", ".onnxtxt": "text", ".json": "json"}
MODEL_BUILDING_TESTS = ["onnx_format", "tflite_format", "tflite_ops", "tflite_passes"]
C_STRINGS = r'((?:\s*"[^"]*")+)'
RULE = re.compile(rf"OPTP_(?:RULE|REWRITE)\(\w+,{C_STRINGS}(?:,{C_STRINGS}|.*?optp_emit\(rw,{C_STRINGS})", re.S)


def golden_cases():
    return [case for path in sorted(ROOT.glob("tests/golden/*.golden")) for case in GoldenFile(path).cases]


def text_models():
    for path in [*TRAPS, ROOT / "tests/fuzz/sample.onnxtxt"]:
        yield re.sub(r"(?m)^#.*\n", "", path.read_text())
    yield from (case.full_model() for case in golden_cases())


def configs():
    """Without slashes, since the target passes over an input that has one."""
    paths = [*ROOT.glob("configs/pipelines/*.json"), *ROOT.glob("configs/targets/*.json")]
    texts = [json.dumps(json.loads(path.read_text())) for path in paths]
    texts += [case.settings[key] for case in golden_cases() for key in ("pipeline", "target") if key in case.settings]
    for page in ROOT.glob("docs/*.md"):
        texts += re.findall(r"```json\n(.*?)```", page.read_text(), re.S)
    return [text.replace("/", "") for text in texts]


def rules():
    for path in ROOT.glob("src/passes/**/*.[ch]"):
        for pattern, replacement, emitted in RULE.findall(path.read_text()):
            yield "\n".join("".join(re.findall(r'"([^"]*)"', part)) for part in (pattern, replacement or emitted))


def operator_models():
    """One of onnx's tests for each op. Its inputs become constants, so that the op's kernel runs."""
    cases = {tuple(node.op_type for node in case.model.graph.node): case for case in conformance.all_cases()}
    for case in cases.values():
        graph = case.model.graph
        if len(graph.node) == 1 and all(value.type.HasField("tensor_type") for value in graph.input):
            conformance.freeze(case.model, case.data_sets[0][0], lambda data: data.nbytes <= 1024)
            yield case.model.SerializeToString()


def models_of_tests(folder):
    tests = [ROOT / f"tests/python/test_{name}.py" for name in MODEL_BUILDING_TESTS]
    subprocess.run([sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}", *tests], check=False)
    return [path for path in folder.rglob("*") if path.suffix in (".onnx", ".tflite") and path.is_file()]


class Seeds:
    def __init__(self, folder, scratch):
        self.folder, self.scratch = folder, scratch

    def add(self, target, contents):
        """Whether it is new, and small enough."""
        path = self.folder / target / hashlib.sha1(contents).hexdigest()
        if len(contents) > MOST_BYTES or path.exists():
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return True

    def add_model(self, suffix, contents):
        """In every format that can hold it."""
        if not self.add(TARGETS[suffix], contents):
            return
        source = self.scratch / f"in{suffix}"
        source.write_bytes(contents)
        for other in TARGETS.keys() - {suffix}:
            converted = self.scratch / f"out{other}"
            if run_optpipe(source, converted, "--passes", "").returncode == 0:
                written = converted.read_bytes()
                self.add(TARGETS[other], re.sub(rb"\n\s*", b"", written) if other == ".json" else written)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Seeds(Path(sys.argv[1]), Path(scratch))
        for text in text_models():
            seeds.add_model(".onnxtxt", text.encode())
        for contents in operator_models():
            seeds.add_model(".onnx", contents)
        for path in [*models_of_tests(Path(scratch, "tests")), *REAL_MODELS.glob("*/*")]:
            if path.suffix in (".onnx", ".tflite") and path.stat().st_size <= MOST_BYTES:
                seeds.add_model(path.suffix, path.read_bytes())
        for text in configs():
            seeds.add("pipeline", text.encode())
        for text in rules():
            seeds.add("rule", text.encode())


if __name__ == "__main__":
    main()
