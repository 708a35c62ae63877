"""The signature that every version of `learned` makes: regions, beside the pieces of a scene.

A centre is a pattern, a mark and a colour. `region_share` of the weight lies on clusters of
regions. The rest lies on the scene: one long vector, cut into pieces of a centre's length. The
mark keeps each piece apart from the others and from the regions. Queries and images divide their
weight alike, so a fraction of a query still needs that fraction of an image.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Floats, Mask, Signature, rounded
from emdex.errors import InvalidRequest
from emdex.images.picture import Picture
from emdex.methods.base import Parameters, shown
from emdex.methods.clustered import ClusteredMethod

_FIRST_MARK = 8  # in units of D; a region's mark is 0


class RegionsAndScene(ClusteredMethod):
    name = "learned"
    region_share = 0.5
    mark: ClassVar[int]  # the dimension of the mark: patterns lie before it, and colours after
    length: ClassVar[float]  # D
    recipe: ClassVar[Parameters]  # the networks and the fitted file

    def _require(self, **given: str) -> None:
        for name, value in given.items():
            if value != self.recipe[name]:
                raise InvalidRequest(
                    f"learned works only with {name} {self.recipe[name]}, not with {name} {value}"
                )

    @property
    def parameters(self) -> Parameters:
        return self.recipe

    @abstractmethod
    def regions_and_scene(self, picture: Picture, mask: Mask | None) -> tuple[Signature, Floats]:
        """The clusters of the cells in `mask`, and the pieces of its scene, without their marks."""

    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        return self.signature(*self.regions_and_scene(picture, shown(picture, region)))

    def signature(self, regions: Signature, scene: Floats) -> Signature:
        marks = (_FIRST_MARK + np.arange(len(scene))) * self.length
        centers = np.vstack([regions.centers, np.insert(scene, self.mark, marks, axis=1)])
        shares = np.full(len(scene), (1 - self.region_share) / len(scene))
        return rounded(centers, np.append(self.region_share * regions.weights, shares), self.grid)

    def regions(self, signature: Signature) -> Signature:
        kept = self.region_clusters(signature.centers)
        return Signature(signature.centers[kept], signature.weights[kept] / self.region_share)

    def region_clusters(self, centers: NDArray[Any], step: float = 1) -> Mask:
        return np.asarray(centers[:, self.mark] * step < _FIRST_MARK * self.length / 2)

    def scale(self, sums: Sequence[int], images: int) -> float:
        return self.length
