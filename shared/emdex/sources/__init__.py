"""Where pictures come from: a folder, or a prefix in an S3 bucket."""

from typing import TYPE_CHECKING

from emdex.sources.base import Source
from emdex.sources.folder import FolderSource
from emdex.sources.location import S3_SCHEME, is_allowed, normalise

if TYPE_CHECKING:
    from emdex.settings import Settings

__all__ = ["Source", "is_allowed", "normalise", "open_source"]


def open_source(location: str, settings: "Settings") -> Source:
    """Touches neither disk nor network; `Source.check` does."""
    location = normalise(location)
    if not location.startswith(S3_SCHEME):
        return FolderSource(location, settings.sources)
    from emdex.sources.s3 import S3Source

    return S3Source(location, settings)
