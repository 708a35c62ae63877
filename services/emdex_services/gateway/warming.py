"""Loads an embedded gateway's kernels and signatures before a user's first search."""

import threading
from contextlib import suppress

from emdex import operations as op
from emdex.engine.engine import Engine
from emdex.errors import EmdexError
from emdex.schema.base import Nothing
from emdex.schema.collections import ListImages
from emdex.schema.search import PartData, Search


def warm_up(engine: Engine, done: threading.Event) -> None:
    """What fails here fails again for the user, who is then told why."""
    try:
        from emdex.search.warming import load_kernels  # brings in numba

        load_kernels()
        with suppress(EmdexError):
            for collection in engine.call(op.LIST_COLLECTIONS, Nothing()).collections:
                with suppress(EmdexError):
                    _search_once(engine, collection.name)
    finally:
        done.set()


def _search_once(engine: Engine, name: str) -> None:
    for image in engine.call(op.LIST_IMAGES, ListImages(collection=name, limit=1)).images:
        engine.call(op.SEARCH, Search(collection=name, parts=[PartData(key=image.key)]))
