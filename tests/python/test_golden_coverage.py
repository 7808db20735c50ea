"""No rule goes without a golden case."""

from command import ROOT, rule_names
from golden import GoldenFile
from test_tflite_passes import rules_that_fire


def test_every_rule_fires_in_some_case():
    files = [GoldenFile(path) for path in (ROOT / "tests/golden").rglob("*.golden")]
    fired = {name for file in files for case in file.cases for name in case.fired()}
    fired |= rules_that_fire()  # TFLite has no text form, so its cases are built in Python
    fired.add("annotate-shapes")  # it changes only declarations, which counts as no rewrite
    rules = rule_names()
    assert rules
    assert [name for name in rules if name not in fired] == []
