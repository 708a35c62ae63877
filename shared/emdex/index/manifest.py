"""The manifest: which segments make up a collection, and how they were made."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, Field, field_validator

from emdex.emd.signature import Mask
from emdex.errors import Conflict
from emdex.images.picture import DEFAULT_LONGEST_SIDE, Reading
from emdex.methods import get_method, recorded_method
from emdex.methods.base import Method
from emdex.schema.collections import CollectionOptions
from emdex.schema.lengths import metres
from emdex.stores.format import Record


class MethodRecipe(Record):
    version: int
    parameters: dict[str, str | int | float]


class Recipe(Record):
    """All that decides a signature. Signatures of two recipes are never compared."""

    methods: dict[str, MethodRecipe]
    reading: Reading

    @field_validator("reading", mode="before")
    @classmethod
    def _with_its_version(cls, reading: object) -> object:
        """Release 0.1.0 recorded none."""
        return {"version": 1, **reading} if isinstance(reading, dict) else reading

    @classmethod
    def of(cls, options: CollectionOptions) -> "Recipe":
        methods = [get_method(name, options.parameters.get(name)) for name in options.methods]
        length = metres(options.pixel_size) if options.pixel_size else None
        return cls(
            methods={
                method.name: MethodRecipe(version=method.version, parameters={**method.parameters})
                for method in methods
            },
            reading=Reading(
                longest_side=options.longest_side or DEFAULT_LONGEST_SIDE,
                reduction=None
                if length
                else options.reduction or (1 if options.keeps_scale else None),
                value_range=options.value_range,
                background=options.background or "keep",
                tile=options.tile,
                pixel_size=length,
                channels=tuple(options.channels) if options.channels else None,
                margin=options.margin,
            ),
        )

    def method(self, name: str) -> Method:
        made = self.methods[name]
        method = recorded_method(name, made.version, made.parameters)
        if method is None:
            raise Conflict(
                f"the index holds version {made.version} of {name} and this release has version "
                f"{get_method(name).version}: index the collection again"
            )
        return method


class SegmentEntry(Record):
    """A segment's files are its images, then those that gave no signature."""

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    images: int
    files: Annotated[int, Field(validation_alias=AliasChoices("files", "rows"))]  # format 1: rows
    extra: int = 0  # rows past the first of each image
    deleted: Annotated[str, Field(pattern=r"^[0-9a-f]+$")] = "0"  # a bit for each file
    deleted_extra: int = 0

    @property
    def rows(self) -> int:
        return self.images + self.extra

    @property
    def size(self) -> int:
        """Its rows and its files without any."""
        return self.files + self.extra

    @property
    def live_size(self) -> int:
        return self.size - int(self.deleted, 16).bit_count() - self.deleted_extra

    @property
    def live_images(self) -> int:
        return self.images - (int(self.deleted, 16) % (1 << self.images)).bit_count()

    def live(self) -> Mask:
        bits = int(self.deleted, 16).to_bytes(-(-self.files // 8), "little")
        gone = np.unpackbits(np.frombuffer(bits, np.uint8), count=self.files, bitorder="little")
        return np.logical_not(gone)

    def without(self, files: list[int], extra: int) -> "SegmentEntry":
        deleted = int(self.deleted, 16) | sum(1 << number for number in set(files))
        return self.replace(deleted=f"{deleted:x}", deleted_extra=self.deleted_extra + extra)


class Generation(Record):
    """The segments made by one recipe. No key has more than one live file among them."""

    recipe: Recipe
    segments: list[SegmentEntry] = []
    images: int = 0
    sums: dict[str, list[int]] = {}  # by method, the total over the live images


class Manifest(Record):
    version: int = 0
    live: Generation
    rebuilt: Generation | None = None  # grows beside the live one, then takes its place

    @property
    def target(self) -> Generation:
        """The generation that indexing writes to."""
        return self.rebuilt or self.live

    def with_target(self, target: Generation) -> "Manifest":
        return self.replace(rebuilt=target) if self.rebuilt else self.replace(live=target)

    def blobs(self) -> set[str]:
        """The names, below the collection, of all that the segments are stored as."""
        return {
            name
            for generation in filter(None, (self.live, self.rebuilt))
            for entry in generation.segments
            for name in segment_blobs(segment_path(entry.id), generation.recipe)
        }


def segment_path(segment_id: str) -> str:
    return f"segment/{segment_id}/"


def segment_blobs(path: str, recipe: Recipe) -> list[str]:
    return [path + part for part in ("catalog", *recipe.methods)]


@lru_cache(maxsize=64)
def parse_manifest(value: bytes, name: str) -> Manifest:
    """Every search reads the manifest; only one that has changed is parsed."""
    return Manifest.from_bytes(value, name)
