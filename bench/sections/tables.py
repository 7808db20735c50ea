"""Rows as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from judge import Row


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return f"| {' | '.join(map(str, cells))} |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, lines)])


def grouped(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def number(value: float | None) -> str:
    """With two digits that count, or all before the point."""
    return "" if value is None else f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def cost(row: Row | None) -> str:
    if not row:
        return ""
    return f"{number(row['seconds'])} s, {row['rss_mb']:,.0f} MB" if row["verdict"] == "ok" else "failed"


def mean_and_worst(ratios: dict[str, float]) -> list[str]:
    if not ratios:
        return ["", ""]
    worst = max(ratios, key=ratios.__getitem__)
    digits = 2 if geometric_mean(ratios.values()) >= 0.1 else 3
    return [f"{geometric_mean(ratios.values()):.{digits}f}", f"{ratios[worst]:.{digits}f} (`{worst}`)"]


def names(models: Iterable[str]) -> str:
    return ", ".join(f"`{model}`" for model in dict.fromkeys(models))


def faults(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["tool"] == "optpipe" and row["verdict"] != "ok"]


def remarks(rows: Sequence[Row]) -> Iterable[str]:
    """What the tables leave out."""
    if skipped := [row["model"] for row in rows if row["verdict"].startswith("SKIPPED")]:
        yield f"Left out, since the runtime refuses the original: {names(skipped)}."
    for row in faults(rows):
        yield f"**optpipe is not `ok` on `{row['model']}`: {row['verdict']}**"
