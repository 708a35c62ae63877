"""The keyword arguments of the library's calls. The schema checks them and holds their defaults."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from emdex.api.part import plain


class CollectionOptions(TypedDict, total=False):
    methods: Sequence[str]
    parameters: Mapping[str, Mapping[str, str | float]]
    longest_side: int | None
    reduction: float | None
    pixel_size: str | None
    tile: int | None
    background: Literal["ignore", "keep"] | None
    channels: Sequence[int | str] | None
    margin: tuple[int, int, int, int] | None
    value_range: tuple[float, float] | None
    include: Sequence[str]
    exclude: Sequence[str]
    key_pattern: str | None


class CollectionChanges(CollectionOptions, total=False):
    source: str | os.PathLike[str]


class Matching(TypedDict, total=False):
    colour: float
    any_rotation: bool
    any_scale: bool
    any_camera: bool
    phone_photo: bool


class Filtered(Matching, total=False):
    prefix: str | None
    where: Mapping[str, Any] | None


class SearchOptions(Filtered, total=False):
    k: int
    offset: int
    method: str | Mapping[str, float] | None
    max_distance: float | None
    group_by: str | None
    places: int
    coverage: bool
    tolerance: float | None


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """None asks for an option's default."""
    return {name: plain(value) for name, value in options.items() if value is not None}
