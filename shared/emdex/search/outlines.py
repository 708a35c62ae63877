"""What the files of stored images say of their pages, and hits placed by that as GeoJSON."""

from collections import defaultdict

from emdex.errors import InvalidRequest
from emdex.images.geojson import box_geometry, feature_collection
from emdex.schema.collections import PageInfo, PageList
from emdex.schema.search import FeatureCollection
from emdex.search.pictures import Pictures
from emdex.search.tasks import OutlineTask, Query


def pages(pictures: Pictures, query: Query) -> PageList:
    with pictures.file(query, query.parts[0]) as file:
        return PageList(
            pages=[
                PageInfo(
                    width=page.size[0],
                    height=page.size[1],
                    pixel_size=page.pixel_size[0] if page.pixel_size else None,
                    tiled=page.tiled,
                    working_width=page.working_size[0] if page.tiled else None,
                    georeferenced=page.georeference is not None,
                )
                for page in file.pages
            ]
        )


def outlines(pictures: Pictures, task: OutlineTask) -> FeatureCollection:
    found, named = {}, defaultdict(set)
    for hit in task.hits:
        named[hit.key].add(hit.page)
    for part in task.query.parts:
        key = part.stored.key if part.stored else ""
        with pictures.file(task.query, part) as file:
            for number in named[key]:
                page = file.page(number)
                found[key, number] = page.size, None if task.in_pixels else page.georeference
    unplaced = [key for (key, _), (_, place) in found.items() if place is None]
    if 0 < len(unplaced) < len(found):
        raise InvalidRequest(
            f"{unplaced[0]!r} does not say where on Earth it lies, and other hits do: leave it "
            "out, or ask for all of them in_pixels"
        )
    features = []
    for hit in task.hits:
        size, place = found[hit.key, hit.page]
        own = hit.model_dump(include={"key", "page", "distance", "coverage"}, exclude_none=True)
        features.append((box_geometry(hit.box or (0, 0, *size), place), hit.metadata | own))
    return FeatureCollection(**feature_collection(features))
