"""What the benchmarks of retrieval quality share: the yardstick, and Markdown tables."""

import runpy
from types import SimpleNamespace

from tests.data import SHARED

yardstick = SimpleNamespace(**runpy.run_path(str(SHARED / "tools" / "yardstick.py")))


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else cell for cell in row)
        print("|", " | ".join(cells), "|")
    print(flush=True)
