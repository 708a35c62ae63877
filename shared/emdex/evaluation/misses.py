"""The photos that went wrong, as a contact sheet."""

import os
from pathlib import Path

from emdex.api.collection import Collection
from emdex.api.part import Part
from emdex.errors import EmdexError
from emdex.evaluation.photo_report import TOP, PhotoEvaluation
from emdex.sources.keys import to_name

_MOST, _SIDE = 50, 240


def save_misses(
    collection: Collection, evaluation: PhotoEvaluation, path: str | os.PathLike[str]
) -> None:
    """Draw the best score's 50 nearest misses: each photo, its first hit and its product.

    Parameters
    ----------
    collection
        The one that was evaluated.
    evaluation
        From `evaluate_photos`. Its photos are read again.
    path
        The picture. Its extension gives the format.

    Raises
    ------
    InvalidRequest
        If it cannot be written.

    Examples
    --------
    >>> from emdex.evaluation import evaluate_photos, save_misses
    >>> import shutil
    >>> _ = shutil.copytree("photos", "sent/gravel")
    >>> evaluation = evaluate_photos(walls, "sent", options={})
    >>> len(evaluation.misses)
    3
    >>> save_misses(walls, evaluation, "misses.png")
    """
    from emdex.api.panels import region_panel, thumbnails
    from emdex.display.sheet import Panel, contact_sheet, save_picture

    misses, panels = evaluation.misses, []
    for photo, found in misses[:_MOST]:
        part = Part(Path(to_name(evaluation.folder), to_name(photo.name)), box=photo.box)
        try:
            sent = region_panel(collection, part, "", 0, _SIDE).picture
        except EmdexError:  # the photo has gone since
            sent = None
        keys = filter(None, (found.key, photo.product))
        hit, *own = thumbnails(collection, [(key, 0, None) for key in keys], _SIDE)
        place = f"is hit {found.rank}" if found.rank else f"is not in the top {TOP}"
        panels += [
            Panel(sent, "The photo", (photo.name,)),
            Panel(hit, f"First hit, at {found.distance:.3f}", (found.key,)),
            Panel(own[0], f"Its product {place}", (photo.product,))
            if photo.product
            else Panel(None, "Its product is not in the catalogue", (photo.label,)),
        ]
    heading = f"Misses: {len(misses):,} of {len(evaluation.photos):,}"
    if len(misses) > _MOST:
        heading += f"; these are the {_MOST} with the nearest wrong hits"
    save_picture(contact_sheet(panels, heading, _SIDE, 3), path)
