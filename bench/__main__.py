"""Prints one table of ratios. Arguments choose groups."""

import contextlib
import sys
import tempfile
from decimal import Decimal

from . import blocks, fleet, heap, native, objects, python, report, scale, tasks

GROUPS = {"native": native.rows, "python": python.rows, "report": report.rows, "objects": objects.rows,
          "blocks": blocks.rows, "heap": heap.rows, "scale": scale.rows, "tasks": tasks.rows, "fleet": fleet.rows}


def plain(figure: float, digits: int) -> str:
    """Rounded, with no exponent."""
    return f"{Decimal(f'{figure:.{digits}g}'):f}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"no such group: {', '.join(unknown)}; choose from {', '.join(GROUPS)}")
    print("| Group | Measure | pidprof | Against | Its figure | Ratio |\n|---|---|--:|---|--:|--:|")
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for row in GROUPS[name]():
                more, less = ("> ", "< ") if row.cut_short else ("", "")
                print(f"| {name} | {row.what} | {plain(row.ours, 4)} {row.unit} | {row.against} | "
                      f"{more}{plain(row.other, 4)} {row.unit} | {less}{plain(row.ours / row.other, 3)} |", flush=True)


main(sys.argv[1:])
