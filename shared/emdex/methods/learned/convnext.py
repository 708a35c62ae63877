"""The first layers of ConvNeXt-atto (Liu et al., 2022), as a bank of texture detectors.

Unlike a transformer's tokens, these see little beyond their own cell, so a material gives the same
answers on its own and in a room. Deeper blocks see further, and blur its borders.
"""

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Singles
from emdex.methods.learned.graph import INPUT, Graph, Network
from emdex.methods.learned.weights import CELL

_STAGES = ((40, 2), (80, 2), (160, 3))  # channels, and blocks run; strides are 4, 8 and 16


class ConvNext:
    def __init__(self, weights: dict[str, Singles]) -> None:
        graph, pooled = Graph(weights), []
        x = graph.norm(graph.convolution(graph.pixels(), "stem.0", strides=(4, 4)), "stem.1")
        for stage, (channels, blocks) in enumerate(_STAGES):
            name, side = f"stages.{stage}.", CELL // 4 >> stage
            if stage:
                x = graph.norm(x, name + "downsample.0")
                x = graph.convolution(x, name + "downsample.1", strides=(2, 2))
            for n in range(blocks):
                block = f"{name}blocks.{n}."
                mixed = graph.convolution(x, block + "conv_dw", group=channels, pads=[3] * 4)
                hidden = graph.linear(graph.norm(mixed, block + "norm"), block + "mlp.fc1")
                hidden = graph("Gelu", hidden)
                x = graph(
                    "Add", x, graph.linear(hidden, block + "mlp.fc2", weights[block + "gamma"])
                )
                pooled.append(_pooled(graph, hidden, side, 4 * channels))
            pooled += [_pooled(graph, signed, side, channels) for signed in (x, graph("Neg", x))]
        roots = graph("Sqrt", graph("Concat", *pooled, axis=1))
        self._network = Network(graph, (1, None, None, 1), [roots])

    def __call__(self, grey: NDArray[np.generic]) -> Singles:
        """For each cell of a picture of whole cells, the root of each detector's mean answer."""
        (roots,) = self._network(grey[None, :, :, None])
        return roots.reshape(len(grey) // CELL, -1, roots.shape[1])


def _pooled(graph: Graph, x: str, side: int, channels: int) -> str:
    """Cells x channels: the means of the positive part over squares of that side."""
    x = graph("Relu", x)
    if side > 1:
        bands = graph("Reshape", x, graph("Concat", [-1, side], graph("Shape", x, start=2), axis=0))
        runs = graph("Reshape", graph("ReduceMean", bands, [1]), [-1, side, channels])
        x = graph("ReduceMean", runs, [1])
    return graph("Reshape", x, [-1, channels])


class Head:
    """The fitted layers over the detectors. Both take and give a vector for each cell."""

    def __init__(self, weights: dict[str, Singles]) -> None:
        graph = Graph(weights)
        self._discriminants = Network(graph, [None] * 3, [graph.linear(INPUT, "discriminants")])
        graph = Graph(weights)
        hidden = graph("Relu", graph.linear(INPUT, "hidden"))
        pattern = graph("Add", graph.linear(INPUT, "direct"), graph.linear(hidden, "output"))
        self._patterns = Network(graph, [None] * 3, [graph("LpNormalization", pattern)])

    def discriminants(self, answers: Singles) -> Singles:
        """Linear in the detectors' answers, so they may be averaged over cells and views."""
        return self._discriminants(answers)[0]

    def patterns(self, discriminants: Singles) -> Singles:
        """Vectors of length 1, which lie close for two photographs of one material."""
        return self._patterns(discriminants)[0]
