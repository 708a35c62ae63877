"""What the engine asks of a method. Describing is seeded and the same in any batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Floats, Mask, Signature
from emdex.emd.terms import Metric, PartVersions
from emdex.errors import BadImage, InvalidRequest
from emdex.images.picture import Crop, Picture

Parameters = Mapping[str, str | int | float]


@dataclass(frozen=True)
class Description:
    """What the index keeps of one image. `sums` are integers, so their total has no order."""

    signature: Signature
    sums: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))


def shown(picture: Picture, region: Mask | None) -> Mask | None:
    """The pixels of `region` that show something; None if that is the whole picture."""
    if picture.opaque is not None and not picture.opaque.any():
        raise BadImage("the picture is wholly transparent")
    if region is None:
        return picture.opaque
    mask = region if picture.opaque is None else region & picture.opaque
    if not mask.any():
        raise InvalidRequest("the chosen region holds no visible pixel")
    return mask


class Method(ABC):
    """Making one is cheap: it loads no model and compiles nothing."""

    name: ClassVar[str]
    version: ClassVar[int]
    dimensions: int
    grid: ClassVar[float | None]  # the step of stored centres; None keeps float32
    sum_count: ClassVar[int] = 0  # the length of Description.sums
    phone_options: ClassVar[tuple[str, ...]] = ()  # what a search's `phone_photo` turns on

    @property
    def parameters(self) -> Parameters:
        """All that decides a signature besides `version`. Collections record it."""
        return {}

    def load(self) -> None:  # noqa: B027
        """Get ready to describe, or raise MethodUnavailable."""

    @abstractmethod
    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        """The signature of `region`, a mask over the pixels, or of the whole picture."""

    def description(self, picture: Picture) -> Description:
        """The signature that `describe` gives for the whole picture, with its sums."""
        return Description(self.describe(picture))

    def descriptions(self, picture: Picture, crops: Sequence[Crop]) -> list[Description]:
        """Of places in one picture, each of which shows something."""
        return [self.description(picture.cropped(crop)) for crop in crops]

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        """The weight of each dimension in a distance."""
        return np.ones(self.dimensions)


class EmdMethod(Method):
    """Describes a picture by clusters, compared by the EMD."""

    region_share: ClassVar[float] = 1.0  # of a signature's weight: the clusters that own pixels
    phone_options: ClassVar[tuple[str, ...]] = ("any_rotation", "any_scale", "any_camera")

    def regions(self, signature: Signature) -> Signature:
        """The clusters that own pixels, with weights that sum to 1."""
        return signature

    def region_clusters(self, centers: NDArray[Any], step: float = 1) -> Mask | None:
        """Which of these centres, given in `step`s, own pixels; None if all do."""
        return None

    @abstractmethod
    def scale(self, sums: Sequence[int], images: int) -> float:
        """D of the ground distance, from the total of `Description.sums` over a collection."""

    @abstractmethod
    def versions(
        self, picture: Picture, region: Mask | None, *, any_rotation: bool, any_scale: bool
    ) -> tuple[Signature, ...]:
        """The region as `describe` gives it, then as it looks turned or at other sizes."""

    @abstractmethod
    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        """The signature itself, then as it would be at other angles."""

    def isotropic(self, emphasis: Floats) -> Floats:
        """The emphasis under `any_rotation`: a method may ignore angles in place of trying them."""
        return emphasis

    def sharpened(self, signature: Signature) -> tuple[Signature, ...]:
        """The versions that `any_camera` adds, in case the picture was out of focus."""
        return ()

    def handicaps(self, versions: Sequence[Signature], gains: Floats) -> tuple[float, ...]:
        """Those of `PartVersions`. `gains` is the emphasis divided by D."""
        return ()

    def part(
        self, versions: Sequence[Signature], fraction: float, gains: Floats, any_camera: bool
    ) -> PartVersions:
        """A plain part as the kernels take it."""
        every = (*versions, *(self.sharpened(versions[0]) if any_camera else ()))
        return PartVersions(every, fraction, self.handicaps(every, gains))

    @abstractmethod
    def owners(self, picture: Picture, signature: Signature) -> NDArray[np.intp]:
        """For each pixel, its cluster in the picture's own `signature`; -1 where nothing shows."""


class VectorMethod(Method):
    """Describes a picture by one vector: a signature of one cluster."""

    metric: ClassVar[Metric]
    spread: float  # s, a typical distance, which divides this method's distances in a fusion
