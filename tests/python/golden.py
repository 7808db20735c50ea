"""Reads, runs and rewrites the golden files of tests/golden; docs/testing.md has the format."""

import json
import math
import os
import random
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import oracle
from command import optpipe, rules_fired, run_optpipe
from feeds import runs_in_text

SETTINGS = {"run", "pipeline", "target", "explain", "opset", "runs", "tolerance", "retargets", "no-runtime", "once"}
SETTING = re.compile(r"^([a-z-]+): (.*(?:\n .*)*)\n", re.M)
UNFILLED_WEIGHT = re.compile(r"(\b(?:float|double)(?:\[([\d, ]*)\])? +(\w+) *= *)\{\.\.\.\}")
MODEL_HEADER = re.compile(r"\A<.*>\n")
FIRST_OPSET_OF_IR = {8: 1, 9: 19, 10: 21, 11: 23, 12: 24, 13: 25}


def split_settings(text):
    settings = {}
    while found := SETTING.match(text):
        if found[1] not in SETTINGS:
            raise ValueError(f"unknown setting '{found[1]}'; there are {', '.join(sorted(SETTINGS))}")
        settings[found[1]] = found[2]
        text = text[found.end() :]
    return settings, text


def fill_weight(found):
    """Numbers that are positive, so that they can be variances, and the same on every run."""
    count = math.prod(int(dim) for dim in re.findall(r"\d+", found[2] or ""))
    rng = random.Random(found[3])
    return found[1] + "{" + ", ".join(f"{0.25 + 1.5 * rng.random():.2f}" for _ in range(count)) + "}"


@dataclass
class Case:
    sentence: str
    given: str  # its settings and its model, as written
    expected: str
    defaults: dict

    def __post_init__(self):
        settings, self.model = split_settings(self.given)
        self.settings = self.defaults | settings

    def __str__(self):
        return f"== {self.sentence}\n{self.given}--\n{self.expected}"

    def fired(self):
        found = re.search(r"^fired: (.*)$", self.expected, re.M)
        return {entry.split()[0] for entry in found[1].split(", ")} if found else set()

    def full_model(self):
        text = UNFILLED_WEIGHT.sub(fill_weight, self.model)
        if re.match(r"(\s|#.*\n)*<", text):
            return text
        opset = int(self.settings.get("opset", 17))
        ir_version = max(ir for ir, first in FIRST_OPSET_OF_IR.items() if first <= opset)
        return f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> {text}'

    def arguments(self, folder):
        arguments = shlex.split(self.settings.get("run", ""))
        if "OPTPIPE_PLUGIN" in os.environ:
            arguments += ["--plugin", os.environ["OPTPIPE_PLUGIN"]]
        for config in sorted({"pipeline", "target"} & self.settings.keys()):
            (folder / f"{config}.json").write_text(self.settings[config])
            arguments += [f"--{config}", str(folder / f"{config}.json")]
        return arguments

    def run(self, folder):
        """Optimizes the model, checks the result on the runtime, and returns the expected part."""
        (folder / "in.onnxtxt").write_text(self.full_model())
        source, target = oracle.in_binary(folder / "in.onnxtxt", folder), folder / "out.onnx"
        arguments = self.arguments(folder)
        done = run_optpipe(source, target, *arguments, "--verify-each", "--report", folder / "report.json")
        if done.returncode:
            assert 0 < done.returncode <= 4 and done.stderr.count("\n") == 1, done.stderr
            assert not target.exists()
            return f"exit {done.returncode}: {done.stderr.replace(f'{folder}/', '')}"
        self.check(oracle.open_model(source), oracle.open_model(target), arguments)
        lines = list_fired(json.loads((folder / "report.json").read_text()))
        for rule in re.findall(r"[\w-]+", self.settings.get("explain", "")):
            lines += explain(rule, source, arguments)
        return "".join(f"{line}\n" for line in lines) + describe_change(source, target)

    def check(self, original, result, arguments):
        retargets = "retargets" in self.settings or bool({"--opset", "--target"} & {*arguments})
        if "no-runtime" not in self.settings:
            tolerance = float(self.settings["tolerance"]) if "tolerance" in self.settings else None
            self.baseline(original, arguments).check(result, retargets, tolerance)
            oracle.check_nothing_lost(original, result, arguments, retargets)
        if "once" not in self.settings:
            oracle.check_settled(result, arguments)

    def baseline(self, original, arguments):
        if "runs" in self.settings:
            return oracle.Baseline.of(original, json.loads(self.settings["runs"]))
        runs = runs_in_text(self.model)
        if "--freeze-weights" in arguments:
            runs = [run for run in runs if "override_defaults" not in run]
        if runs[0] == {}:
            runs[0] = {"dims": distinct_sizes(original)}
        return oracle.Baseline.of(original, runs)


def distinct_sizes(model):
    """A size for each named dim. At 1, or all alike, they would hide a wrong axis or broadcast."""
    names = [dim for dims in model.keepsakes()["input dims"].values() for dim in dims if isinstance(dim, str)]
    return {name: [2 + index] for index, name in enumerate(dict.fromkeys(names))}


def list_fired(report):
    counts = rules_fired(report)
    fired = [name if count == 1 else f"{name} x{count}" for name, count in sorted(counts.items())]
    return [f"fired: {', '.join(fired)}"] if fired else []


def explain(rule, source, arguments):
    done = run_optpipe(source, source.with_name("explained.onnx"), *arguments, "--explain", rule)
    assert done.returncode == 0, done.stderr
    reasons = re.findall(rf"{rule} declined at .*", done.stderr)
    return list(dict.fromkeys(reasons)) or [f"{rule} declined nothing"]


def describe_change(source, target):
    if oracle.open_model(source).content() == oracle.open_model(target).content():
        return "unchanged\n"
    before, after = optpipe("print", source), optpipe("print", target)
    if before == after:
        return "unchanged\n"
    header = MODEL_HEADER.match(before)
    return after.removeprefix(header[0]) if header else after


class GoldenFile:
    def __init__(self, path: Path):
        self.path = path
        self.head, *sections = re.split(r"^== ", path.read_text(), flags=re.M)
        defaults, _ = split_settings("".join(found[0] for found in SETTING.finditer(self.head)))
        self.cases = [self.parse_case(section, defaults) for section in sections]

    def parse_case(self, section, defaults):
        sentence, rest = section.split("\n", 1)
        given, _, expected = rest.partition("\n--\n")
        case = Case(sentence, given.rstrip() + "\n", expected.rstrip() + "\n", defaults)
        if not {"run", "pipeline"} & case.settings.keys():
            case.settings["run"] = f"--passes {self.path.name.split('.')[0]}"
        elif "pipeline" in case.settings and case.settings.get("run") == defaults.get("run"):
            case.settings.pop("run", None)
        return case

    def save(self):
        self.path.write_text(self.head + "\n".join(map(str, self.cases)))
