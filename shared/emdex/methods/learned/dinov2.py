"""DINOv2-small (Oquab et al., 2023): a vision transformer with a token for each 14 x 14 pixels."""

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Singles
from emdex.methods.learned.graph import INPUT, TO_PIXELS, Graph, Network
from emdex.methods.learned.weights import PATCH

WIDTH = 384
_HEADS, _LAYERS = 6, 12
_MIDDLE_LAYERS = (3, 6, 8)  # later layers know what a thing is, and forget how it looks
_TRAINED_SIDE = 37  # patches


class Dinov2:
    """In two halves, so that a pass can stop at the middle layers."""

    def __init__(self, weights: dict[str, Singles]) -> None:
        graph = Graph(weights)
        states = [_embedded(graph)]
        for n in range(_MIDDLE_LAYERS[-1]):
            states.append(_layer(graph, states[-1], n))
        self._front = Network(graph, (1, None, None, None), [states[n] for n in _MIDDLE_LAYERS])
        graph, state = Graph(weights), INPUT
        for n in range(_MIDDLE_LAYERS[-1], _LAYERS):
            state = _layer(graph, state, n)
        self._back = Network(graph, (None, WIDTH), [graph.norm(state, "layernorm")])

    def middle(self, pixels: NDArray[np.generic]) -> list[Singles]:
        """The middle layers' tokens, the class token first, for a picture of whole patches."""
        return self._front(np.atleast_3d(pixels)[None])

    def last(self, middle: list[Singles]) -> Singles:
        """The last layer's tokens, each of length 1."""
        (tokens,) = self._back(middle[-1])
        return np.asarray(tokens / np.sqrt(np.square(tokens).sum(axis=1, keepdims=True)))


def _embedded(graph: Graph) -> str:
    name = "embeddings.patch_embeddings.projection"
    patches = graph.convolution(graph.pixels(), name, strides=(PATCH, PATCH))
    positions = graph.weights["embeddings.position_embeddings"][0]
    planes = positions[1:].T.reshape(1, WIDTH, _TRAINED_SIDE, _TRAINED_SIDE)
    size = graph("Concat", [1, WIDTH], graph("Shape", patches, start=1, end=3), axis=0)
    places = graph("Transpose", graph("Resize", planes, "", "", size, mode="cubic"), perm=TO_PIXELS)
    tokens = graph("Reshape", graph("Add", patches, places), [-1, WIDTH])
    return graph("Concat", graph.weights["embeddings.cls_token"][0] + positions[0], tokens, axis=0)


def _layer(graph: Graph, x: str, n: int) -> str:
    name = f"encoder.layer.{n}."
    first, second = (graph.weights[f"{name}layer_scale{half}.lambda1"] for half in (1, 2))
    normed = graph.norm(x, name + "norm1")

    def heads(role: str, order: tuple[int, ...], gain: float = 1.0) -> str:
        whole = graph.linear(normed, f"{name}attention.attention.{role}", gain)
        return graph("Transpose", graph("Reshape", whole, [0, _HEADS, -1]), perm=order)

    queries = heads("query", (1, 0, 2), (WIDTH / _HEADS) ** -0.5)
    attention = graph("Softmax", graph("MatMul", queries, heads("key", (1, 2, 0))))
    mixed = graph("MatMul", attention, heads("value", (1, 0, 2)))
    mixed = graph("Reshape", graph("Transpose", mixed, perm=(1, 0, 2)), [-1, WIDTH])
    x = graph("Add", x, graph.linear(mixed, name + "attention.output.dense", first))
    hidden = graph("Gelu", graph.linear(graph.norm(x, name + "norm2"), name + "mlp.fc1"))
    return graph("Add", x, graph.linear(hidden, name + "mlp.fc2", second))
