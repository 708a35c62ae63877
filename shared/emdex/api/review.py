"""Whether a material can be trusted yet, and where to mark next."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from emdex.api.part import Part
from emdex.api.protocols import CollectionLike

if TYPE_CHECKING:
    from emdex.display.sheet import Panel


@dataclass(frozen=True, eq=False)
class Review:
    """From `Collection.review`. A notebook shows it as pictures.

    Attributes
    ----------
    accuracy
        From 0 to 1: how much of a held-out mark the others put on its own side, with yes and no
        counting alike, so that guessing gives 0.5. None if a side has only one mark. Marks that
        correct mistakes are the hardest cases, so it understates a material taught that way.
    drift
        The mean change in a marked picture's share when its own marks are held out, from 0 to 1.
        None if too few pictures are marked.
    held_out
        `"pictures"` if all marks on a picture were held out together. `"marks"` if too few pictures
        are marked for that; marks on one picture are alike, so the accuracy then flatters.
    advice
        Whether to trust it yet, in plain words.
    doubtful
        The marks that the others contradict, the worst first. Each is either a slip, or the only
        example of its look.
    suggested
        Parts of stored images that are most worth marking next. Add each to `yes` or to `no`.

    Examples
    --------
    >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
    >>> review = walls.review(brick)
    >>> review.accuracy is None, review.suggested[0].key in walls.keys()
    (True, True)
    """

    accuracy: float | None
    drift: float | None
    held_out: str | None
    advice: str
    doubtful: list[Part] = field(repr=False)
    suggested: list[Part] = field(repr=False)
    collection: CollectionLike = field(repr=False)
    _titles: list[str] = field(repr=False)  # of the doubtful marks

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a contact sheet of the doubtful marks and the suggested parts.

        Parameters
        ----------
        path
            Its extension gives the format.

        Raises
        ------
        InvalidRequest
            If it cannot be written.

        Examples
        --------
        >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
        >>> walls.review(brick).save("review.png")
        """
        from emdex.display.sheet import contact_sheet, save_picture

        side = 400
        save_picture(contact_sheet(self._panels(side), self.advice, side, 3), path)

    def _panels(self, side: int) -> list[Panel]:
        from emdex.api.panels import region_panel

        titles = [f"Check {title}" for title in self._titles]
        titles += [f"Suggestion {n + 1}: yes or no?" for n in range(len(self.suggested))]
        parts = self.doubtful + self.suggested
        return [
            region_panel(self.collection, part, title, 2 * (part not in self.suggested), side)
            for part, title in zip(parts, titles, strict=True)
        ]

    def _repr_html_(self) -> str:
        from emdex.display.sheet import gallery

        side = 300
        return gallery(self._panels(side), self.advice, side)
