"""Which of a file's channels make the picture, and the colours that they get."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emdex.errors import BadImage

RGB_NAMES = ("red", "green", "blue")

_LUMA = np.array([0.299, 0.587, 0.114])


def chosen(wanted: Sequence[int | str], count: int, names: Sequence[str]) -> list[int]:
    """The numbers of the `wanted` among `count` channels, the first of which have `names`.

    A picture that lacks them, but has just as many and no names of its own, is taken for an
    export of them. That is what a query usually is.
    """
    folded = [name.casefold() for name in names]

    def number(channel: int | str) -> int:
        if isinstance(channel, int):
            return channel
        return folded.index(channel.casefold()) if channel.casefold() in folded else count

    numbers = list(map(number, wanted))
    if max(numbers) < count:
        return numbers
    if count == len(wanted) and (not any(names) or tuple(names) == RGB_NAMES):
        return list(range(count))
    held = [f"{n} ({names[n]:.40})" if names[n:] and names[n] else str(n) for n in range(count)]
    raise BadImage(
        f"the picture has no channel {wanted[numbers.index(max(numbers))]!r}; it has "
        + ", ".join(held[:20] + ["..."] * (count > 20))
    )


@functools.lru_cache(maxsize=16)
def mixture(count: int) -> NDArray[np.float32]:
    """For each of two channels, or of four or more, what it adds to red, green and blue.

    Two are magenta and green. More go round the hues, all equally bright, since pattern is mostly
    measured in brightness. Together they make white, so nothing is clipped.
    """
    if count == 2:
        return np.array([[1, 0, 1], [0, 1, 0]], np.float32)
    hues = np.cos(2 * np.pi * (np.arange(count)[:, None] / count - np.arange(3) / 3))
    hues -= (hues @ _LUMA)[:, None]
    colours: NDArray[np.float32] = ((1 + hues / -hues.min()) / count).astype(np.float32)
    return colours
