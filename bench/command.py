"""Runs the optpipe command: $OPTPIPE, or else this checkout's build/optpipe."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OPTPIPE = os.environ.get("OPTPIPE", str(ROOT / "build/optpipe"))


class Mismatch(Exception):
    """The optimizer failed, or its model is not a faithful replacement for the original."""


def run_optpipe(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([OPTPIPE, *arguments], capture_output=True, text=True, errors="replace", timeout=300)


def optpipe(*arguments: str | Path) -> str:
    """The standard output of a run that must succeed."""
    done = run_optpipe(*arguments)
    if done.returncode:
        raise Mismatch(f"exit {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def rules_fired(report: dict[str, Any]) -> Counter[str]:
    """How often each rule, or each pass without rules, fired in the run that --report describes."""
    counts = (
        Counter(entry["rules"] or {entry["name"]: entry["rewrites"]}) for entry in report["passes"] if entry["rewrites"]
    )
    return sum(counts, Counter())


def rule_names() -> list[str]:
    return [name for entry in json.loads(optpipe("passes", "--json")) for name in entry["rules"] or [entry["name"]]]
