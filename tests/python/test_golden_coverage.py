"""No rule goes without a golden case."""

import json

from command import ROOT, optpipe
from golden import GoldenFile


def test_every_rule_fires_in_some_case():
    files = [GoldenFile(path) for path in (ROOT / "tests/golden").rglob("*.golden")]
    fired = {name for file in files for case in file.cases for name in case.fired()}
    fired.add("annotate-shapes")  # it changes only declarations, which counts as no rewrite
    passes = json.loads(optpipe("passes", "--json"))
    assert passes
    assert [name for entry in passes for name in entry["rules"] or [entry["name"]] if name not in fired] == []
