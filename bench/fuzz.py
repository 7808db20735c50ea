#!/usr/bin/env python3
"""Optimize seeded random graphs, and run each on ONNX Runtime before and after.

Prints each failure as a shrunk .onnxtxt, and exits 1 if there is one. docs/testing.md says more.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from command import Mismatch, rule_names
from fuzzing.generate import Case, generate
from fuzzing.motifs import FAMILIES
from fuzzing.shrink import as_text, shrink
from fuzzing.trial import AGGRESSIVE, DEFAULT, EXACT, Invalid, Trial


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    fired: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.fired += other.fired
        self.failures += other.failures


def options_for(case: Case) -> list[str]:
    further = [AGGRESSIVE, "--target onnxruntime", "--target embedded", "--opset 23"]
    return [EXACT, DEFAULT, *further[case.seed % 16 :][:1]]


def complaint(case: Case, options: str, folder: Path) -> str:
    try:
        Trial(case, folder).run(options)
    except Mismatch as error:
        return " ".join(str(error).split())
    except Invalid:
        pass
    return ""


def describe_failure(case: Case, options: str, folder: Path) -> str:
    kind = complaint(case, options, folder)[:5]
    small = shrink(case, lambda smaller: complaint(smaller, options, folder)[:5] == kind)
    return f"# seed {case.seed}, {options}: {complaint(small, options, folder)}\n{as_text(small)}\n"


def try_seed(seed: int, family: str | None, only: str | None, folder: Path) -> Iterator[Tally]:
    """Yields once the original has run, and again when it is judged."""
    case = generate(seed, family)
    try:
        trial = Trial(case, folder)
    except Invalid:
        yield Tally()
        yield Tally(Counter(["refused originals"]))
        return
    yield Tally(Counter(graphs=1, nodes=len(case.model.graph.node), runs=len(trial.runs + trial.extreme_runs)))
    tally = Tally(trial.counts)
    for options in [only] if only else options_for(case):
        try:
            tally.fired += trial.run(options)
        except Mismatch:
            tally.failures.append(describe_failure(case, options, folder))
            break
    yield tally


def try_seeds(seeds: range, family: str | None, only: str | None) -> Iterator[Tally]:
    """Works in a forked child, and starts another when a model crashes the runtime."""
    with tempfile.TemporaryDirectory() as folder:
        while seeds:
            receiver, sender = multiprocessing.Pipe(duplex=False)

            def work(seeds: range = seeds, send: Callable[[Tally], None] = sender.send) -> None:
                for seed in seeds:
                    for tally in try_seed(seed, family, only, Path(folder)):
                        send(tally)

            child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
            child.start()
            sender.close()
            received = 0
            with suppress(EOFError):
                while True:
                    yield receiver.recv()
                    received += 1
            child.join()
            done, original_ran = divmod(received, 2)
            if child.exitcode and (original_ran or child.exitcode > 0):
                yield Tally(failures=[f"# seed {seeds[done]}: the trial ended with status {child.exitcode}\n"])
            elif child.exitcode:
                yield Tally(Counter(["originals that crash the runtime"]))
            seeds = seeds[done + 1 :]


def print_rules(fired: Counter[str], lists_all: bool) -> None:
    rules = rule_names()
    for name, count in fired.most_common() if lists_all else []:
        print(f"{count:8} {name}")
    idle = [name for name in rules if not fired[name]]
    print(f"{len(rules) - len(idle)} of {len(rules)} rules fired" + f"; not {', '.join(idle)}" * bool(idle))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many graphs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--family", choices=FAMILIES, help="build mostly from this family of motifs")
    parser.add_argument("--args", help="run optpipe with just these arguments")
    parser.add_argument("--rules", action="store_true", help="list how often each rule fired")
    parser.add_argument("--print", action="store_true", help="only print the graphs")
    parser.add_argument("--max-failures", type=int, default=10, help="stop after this many")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.print:
        print(*(as_text(generate(seed, options.family)) for seed in seeds), sep="\n")
        return 0

    total, start = Tally(), time.perf_counter()
    for tally in try_seeds(seeds, options.family, options.args):
        total.add(tally)
        print(*tally.failures, sep="", end="", flush=True)
        if len(total.failures) >= options.max_failures:
            break
    print_rules(total.fired, options.rules)
    print(*(f"{count} {what}" for what, count in total.counts.items()), f"{len(total.failures)} failures", sep=", ")
    print(f"{time.perf_counter() - start:.1f} s")
    return bool(total.failures)


if __name__ == "__main__":
    sys.exit(main())
