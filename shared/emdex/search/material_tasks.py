"""A query worker's side of masking with a material, reviewing it and saving it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Signature
from emdex.errors import BadImage, Conflict
from emdex.index.manifest import SegmentEntry
from emdex.index.materials import save_material
from emdex.methods.clustered import ClusteredMethod
from emdex.schema.materials import MaskReply, ReviewReply, Suggestion
from emdex.search import tasks
from emdex.search.hits import SelectedSegment
from emdex.search.masks import mask_reply, tiled_mask, whole_mask
from emdex.search.pictures import Pictures
from emdex.search.review import box_of, most_doubted, most_telling, review
from emdex.search.teacher import Lesson, Teacher
from emdex.stores.base import Store


class MaterialTasks:
    def __init__(self, store: Store, pictures: Pictures, teacher: Teacher) -> None:
        self._store, self._pictures, self._teacher = store, pictures, teacher

    def _lesson(self, query: tasks.Query) -> tuple[Lesson, ClusteredMethod]:
        """Of a query that is one material, by one method."""
        (part,), (method,) = query.parts, map(query.recipe.method, query.weights)
        assert isinstance(method, ClusteredMethod)
        return self._teacher.lesson(query, part.marks or (), method), method

    def mask(self, task: tasks.MaskTask) -> MaskReply:
        query, target, (lesson, method) = task.query, task.target, self._lesson(task.query)
        with self._pictures.file(query, target) as file:
            page = file.page(target.page)
            box = target.box or (0, 0, *page.size)
            if page.tiled:
                made = tiled_mask(lesson.classifier, method, file, target.page, box)
        if not page.tiled:
            whole = target.model_copy(update={"box": None})
            picture = self._pictures.picture(query, whole)
            found = self._teacher.feature_map(query, whole, method)
            centers = self._teacher.clusters(query, whole, method).centers
            made = whole_mask(lesson.classifier, found, centers, picture, box)
        return mask_reply(*made, box, task.wanted, page.georeference)

    def save(self, task: tasks.SaveTask) -> None:
        self._lesson(task.query)
        marks, files = self._pictures.copies(task.query, task.query.parts[0].marks or ())
        owner = task.collection, task.query.collection_id
        save_material(self._store, owner, task.name, task.entry, marks, files)

    def review(self, task: tasks.ReviewTask) -> ReviewReply:
        query, (lesson, method) = task.query, self._lesson(task.query)

        def suggestions() -> Iterator[Suggestion]:
            for doubt in most_telling(task.doubts, lesson):
                part = tasks.QueryRegion(stored=doubt.image, page=doubt.page, box=doubt.box)
                with suppress(Conflict, BadImage):  # a file that has gone is not worth marking
                    self._pictures.check(query, part)
                    picture = self._pictures.picture(query, part)
                    found = self._teacher.feature_map(query, part, method)
                    yield box_of(doubt, lesson.classifier.gains, found, picture)

        def clusters(mark: int) -> Signature:
            return self._teacher.clusters(query, (query.parts[0].marks or ())[mark], method)

        return review(lesson, clusters, list(islice(suggestions(), task.suggestions)))


def doubts(
    classifier: Classifier,
    selected: Sequence[SelectedSegment],
    entries: Mapping[str, SegmentEntry],
    count: int,
) -> list[tasks.Doubt]:
    """The clusters that it is least sure of, one a row at most. `entries` go by path."""
    found = []
    for segment, tables, allowed, _ in selected:
        (table,) = tables.values()
        worth, clusters = most_doubted(table, classifier)
        searched = segment.searched(allowed)
        rows = np.arange(len(worth)) if searched is None else np.flatnonzero(searched)
        for row in rows[np.argsort(-worth[rows], kind="stable")[:count]].tolist():
            number = segment.image_of(row)
            found.append(
                (-worth[row], segment.keys[number], row, number, segment, table, clusters[row])
            )
    return [
        tasks.Doubt(
            worth=-worth,
            image=tasks.StoredImage(key=key, segment=entries[segment.path], number=number),
            page=int(segment.place(row).page),
            box=segment.place(row).box,
            center=table.table.centers[cluster] * float(table.table.grid or 1),
        )
        for worth, key, row, number, segment, table, cluster in sorted(found)[:count]
    ]
