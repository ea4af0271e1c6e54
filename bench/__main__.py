"""Prints one table of ratios. Arguments choose groups."""

import contextlib
import sys
import tempfile

from . import heap, native, objects, python, report, scale

GROUPS = {"native": native.rows, "python": python.rows, "report": report.rows, "objects": objects.rows,
          "heap": heap.rows, "scale": scale.rows}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"no such group: {', '.join(unknown)}; choose from {', '.join(GROUPS)}")
    print("| Group | Measure | pidprof | Against | Its figure | Ratio |\n|---|---|--:|---|--:|--:|")
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for row in GROUPS[name]():
                more, less = ("> ", "< ") if row.cut_short else ("", "")
                print(f"| {name} | {row.what} | {row.ours:.4g} {row.unit} | {row.against} | "
                      f"{more}{row.other:.4g} {row.unit} | {less}{row.ours / row.other:.3g} |", flush=True)


main(sys.argv[1:])
