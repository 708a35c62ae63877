"""Time against collection size, from the rows that `kernels --json` writes."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

LINES = {"pot": "loop over POT", "cv2": "loop over cv2.EMD", "faiss": "Faiss flat scan, 384 floats"}


def plot(rows_file, picture):
    rows, figure = json.loads(Path(rows_file).read_text()), Figure((9, 3.6), layout="constrained")
    for axes, work in zip(figure.subplots(1, 2, sharey=True), ("partial", "whole"), strict=True):
        own = [row for row in rows if row["work"] == f"{work} top 10"]
        sizes = [row["images"] for row in own]
        for peer, label in LINES.items():
            axes.loglog(sizes, [row["peers_ms"][peer] for row in own], "--.", label=label)
        axes.loglog(sizes, [row["ms"] for row in own], "-o", color="black", label="emdex")
        axes.set(title=f"{work} query, top 10, one core", xlabel="images")
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel="ms")
    figure.axes[0].legend(frameon=False, fontsize="small")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    plot(*sys.argv[1:])
