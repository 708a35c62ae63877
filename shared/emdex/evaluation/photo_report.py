"""What outside photos found in a catalogue. Rates run from 0 to 1."""

from pydantic import Field

from emdex.schema.base import Box, Reply

TOP = 5


class Photo(Reply):
    name: str
    """Its path below the folder of photos."""
    label: str
    box: Box | None = None
    product: str | None = None
    """The first key of its product; None if the catalogue lacks that."""


class Outcome(Reply):
    """What one photo found."""

    rank: int | None
    """Of its product, from 1; None if that is not in the top 5."""
    key: str
    """Of the first hit."""
    distance: float
    """Of the first hit."""
    nearest_other: float
    """The distance of the first hit once the photo's own product is left out."""


class Rate(Reply):
    """A share of some photos, with a 95% interval for other photos of such products."""

    count: int
    photos: int
    share: float
    low: float
    high: float


class PhotoScore(Reply):
    """One method with one set of options."""

    method: str | dict[str, float]
    options: dict[str, bool | float]
    """Those of `Collection.search`, and `fraction`, which is the part's."""
    first: Rate
    """Of the photos of present products, those whose first hit is right."""
    top5: Rate
    max_distance: float | None
    """At this, 5% of photos of absent products get a hit. None if not even 0 is low enough."""
    false_hits: Rate
    """Of all photos, each with its own product left out, those that get a hit within that."""
    passed: Rate
    """Of the photos of present products, those whose first hit is right and within that."""
    behind: bool = False
    """Whether the best score has more first hits than chance explains."""
    outcomes: list[Outcome] = Field(repr=False)
    """One for each of the evaluation's `photos`."""


class PhotoEvaluation(Reply):
    """What `evaluate_photos` found."""

    collection: str
    version: int
    folder: str
    field: str | None
    """The metadata field that the labels are values of. Searches were grouped by it."""
    photos: list[Photo] = Field(repr=False)
    skipped: dict[str, str]
    """Files that do not count, each with the reason."""
    scores: list[PhotoScore]
    """The best first: by first hits, then the top 5, then the photos that pass."""

    @property
    def best(self) -> PhotoScore:
        """The first of `scores`."""
        return self.scores[0]

    @property
    def misses(self) -> list[tuple[Photo, Outcome]]:
        """Of the best score, nearest first: wrong first hits, and absent products that get one."""
        limit = -1 if self.best.max_distance is None else self.best.max_distance
        wrong = (
            (photo, found)
            for photo, found in zip(self.photos, self.best.outcomes, strict=True)
            if (found.rank != 1 if photo.product else found.distance <= limit)
        )
        return sorted(wrong, key=lambda miss: miss[1].distance)
