"""Runs the optpipe command: $OPTPIPE, or else this checkout's build/optpipe."""

import os
import subprocess
from pathlib import Path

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
