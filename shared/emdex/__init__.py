"""Image search that finds pictures containing a texture, by exact Earth Mover's Distance."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from emdex import emd
from emdex.errors import EmdexError

if TYPE_CHECKING:
    from emdex.api.collection import Collection
    from emdex.api.job import Job
    from emdex.api.library import Library, open
    from emdex.api.part import Material, Part
    from emdex.api.results import Explanation, Hit, Hits
    from emdex.api.review import Review
    from emdex.emd.signature import Signature

__all__ = [
    "Collection", "EmdexError", "Explanation", "Hit", "Hits", "Job", "Library", "Material",
    "Part", "Review", "Signature", "emd", "open",
]  # fmt: skip

# Imported on first use, so that the command line and the workers load only what they need.
_HOMES = ("api.library", "api.collection", "api.results", "api.measuring", "emd.signature")

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"emdex.{home}"), name):
            globals()[name] = getattr(module, name)
            return globals()[name]
    raise AttributeError(f"module 'emdex' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
