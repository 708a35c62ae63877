"""From a material's marks to its classifier."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Mask, Signature
from emdex.errors import InvalidRequest
from emdex.features.clustering import cluster
from emdex.features.learning import Examples, Learner
from emdex.images.region import as_marked
from emdex.methods.base import Method, shown
from emdex.methods.clustered import ClusteredMethod, FeatureMap
from emdex.search.pictures import Pictures, SharedCache, naming
from emdex.search.tasks import Query, QueryMark, QueryRegion

_CLUSTERS = 3  # of a small mark
_MOST_CLUSTERS = 32
_EXAMPLES = 1500  # past this many, marks make do with fewer clusters, though never under 3
_SCENE = 4096  # working pixels: parts of a slide this far apart count as two pictures
_CELLS = 64  # a mark of more cells than this gets more clusters, and weighs more
_SHARED = 0.5  # of the smaller of a yes and a no mark: past this they are the same area


@dataclass(frozen=True, eq=False)
class Mark:
    """A mark as it is learned from."""

    picture: Hashable  # equal for marks on the same pixels
    clusters: Signature  # whose weights sum to how much the mark counts
    corner: tuple[int, int]  # top and left of `area`, in working pixels
    area: Mask

    def shared(self, other: "Mark") -> int:
        """The pixels that both have."""
        first = np.maximum(self.corner, other.corner)
        last = np.minimum(*(np.add(mark.corner, mark.area.shape) for mark in (self, other)))
        if (last <= first).any():
            return 0
        ours, theirs = (
            mark.area[tuple(map(slice, first - mark.corner, last - mark.corner))]
            for mark in (self, other)
        )
        return int(np.count_nonzero(ours & theirs))


@dataclass(frozen=True, eq=False)
class Lesson:
    examples: Examples
    owners: NDArray[np.intp]  # the mark of each example
    learner: Learner

    @property
    def classifier(self) -> Classifier:
        return self.learner.classifier


def _at_most(count: int, clusters: Signature) -> Signature:
    if len(clusters.weights) <= count:
        return clusters
    points, weights = (each.astype(np.float32) for each in (clusters.centers, clusters.weights))
    return Signature(*(each.astype(float) for each in cluster(points, weights, count, 0)))


def _check_apart(asked: Sequence[QueryMark], marks: Sequence[Mark]) -> None:
    sides: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for at, mark in enumerate(marks):
        sides[mark.picture][asked[at].yes].append(at)
    areas = [np.count_nonzero(mark.area) for mark in marks]
    for no, yes in (pair for both in sides.values() for pair in product(*both)):
        if marks[yes].shared(marks[no]) > _SHARED * min(areas[yes], areas[no]):
            raise InvalidRequest(
                f"{asked[yes].name} and {asked[no].name} mark the same area both ways: remove one"
            )


class Teacher:
    """Remembers each step, so that one more mark costs only its own picture and a small fit."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._maps = SharedCache[FeatureMap](64 << 20, lambda found: found.values.nbytes + 1024)
        self._marks = SharedCache[Mark](
            64 << 20, lambda mark: mark.area.nbytes + mark.clusters.centers.nbytes + 1024
        )
        self._lessons = SharedCache[Lesson](16)

    def lesson(self, query: Query, asked: Sequence[QueryMark], method: Method) -> Lesson:
        assert isinstance(method, ClusteredMethod)
        matching = query.matching
        looks = method, matching.any_rotation, matching.any_scale
        names = [
            (self._pictures.identity(query, mark), mark.box, mark.mask, mark.polygon, looks)
            for mark in asked
        ]

        def learn() -> Lesson:
            made = {}
            # Picture by picture, so that each is read once however many there are.
            for at in sorted(range(len(asked)), key=lambda at: hash(names[at][0])):
                with naming(asked[at]):
                    made[at] = self._marks.get(
                        names[at], partial(self._mark, query, asked[at], method)
                    )
            marks = [made[at] for at in range(len(asked))]
            if not asked[0].saved:
                _check_apart(asked, marks)
            most = max(_EXAMPLES // len(marks), _CLUSTERS)
            clusters = [_at_most(most, mark.clusters) for mark in marks]
            owners = np.repeat(np.arange(len(marks)), [len(each.weights) for each in clusters])
            numbers: dict[Hashable, int] = {}
            scenes = [(mark.picture, *(at // _SCENE for at in mark.corner)) for mark in marks]
            examples = Examples(
                np.concatenate([each.centers for each in clusters]),
                np.concatenate([each.weights for each in clusters]),
                np.array([1.0 if mark.yes else -1.0 for mark in asked])[owners],
                np.array([numbers.setdefault(scene, len(numbers)) for scene in scenes])[owners],
            )
            emphasis = method.emphasis(matching.colour, matching.any_camera)
            if matching.any_rotation:
                emphasis = method.isotropic(emphasis)
            return Lesson(examples, owners, Learner(examples, emphasis))

        return self._lessons.get((*names, *(mark.yes for mark in asked), matching), learn)

    def feature_map(self, query: Query, part: QueryRegion, method: ClusteredMethod) -> FeatureMap:
        return self._maps.get(
            (self._pictures.identity(query, part), method),
            lambda: method.large_feature_map(self._pictures.picture(query, part)),
        )

    def clusters(self, query: Query, part: QueryRegion, method: ClusteredMethod) -> Signature:
        """Of all of the part's picture."""
        picture = self._pictures.picture(query, part)
        return method.summarise(self.feature_map(query, part, method), picture, picture.opaque)

    def _mark(self, query: Query, mark: QueryMark, method: ClusteredMethod) -> Mark:
        stored = self._pictures.picture(query, mark)
        wanted = self._pictures.region(query, mark, stored)
        picture = as_marked(stored, wanted)
        region = shown(picture, wanted)
        own = picture is not stored
        found = method.feature_map(picture) if own else self.feature_map(query, mark, method)
        points, areas = method.cells(found, picture, region)
        size = max(len(points) / _CELLS, 1) ** 0.5
        centers, weights = cluster(points, areas, min(round(_CLUSTERS * size), _MOST_CLUSTERS), 0)
        looks = [Signature(centers.astype(float), weights.astype(float) / weights.sum())]
        turn, resize = query.matching.any_rotation, query.matching.any_scale
        if turn or resize:
            versions = method.versions(picture, region, any_rotation=turn, any_scale=resize)
            looks += map(method.regions, versions[1:])
        clusters = Signature(
            np.concatenate([look.centers for look in looks]),
            np.concatenate([look.weights for look in looks]) * size / len(looks) ** 0.5,
        )
        area = np.ones(picture.pixels.shape[:2], bool) if region is None else region
        rows, columns = (np.flatnonzero(area.any(axis=axis)) for axis in (1, 0))
        area = area[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        corner = int(rows[0]), int(columns[0])
        if picture.box is None:
            return Mark(xxh3_64_intdigest(picture.pixels.tobytes()), clusters, corner, area)
        x, y, width, _ = picture.box
        top, left = (round(start * picture.pixels.shape[1] / width) for start in (y, x))
        name = mark.key or (None if mark.saved else mark.image), mark.page, picture.original_size
        return Mark(name, clusters, (top + corner[0], left + corner[1]), area)
