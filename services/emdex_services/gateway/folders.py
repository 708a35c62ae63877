"""The folders of the gateway's own machine, for the owner of its token to pick a source from."""

import os
from pathlib import Path

from flask import Flask, Response, request

from emdex.errors import BadSource, InvalidRequest
from emdex.operations import API_ROOT
from emdex.schema.base import Reply, Request
from emdex.schema.collections import Text
from emdex.settings import Settings
from emdex.sources import is_allowed, normalise
from emdex.sources.keys import is_clutter, to_key
from emdex.sources.location import S3_SCHEME
from emdex_services.gateway.access import check_source, needs, picks_folders
from emdex_services.gateway.bodies import each_once
from emdex_services.gateway.replies import as_json

FOLDERS_PATH = "/folders"
_MOST_FOLDERS = 1_000


class GetFolder(Request):
    path: Text | None = None
    """Unless given, where the gateway was started, or else the first of EMDEX_SOURCES."""


class FolderName(Reply):
    name: str
    path: str


class Folder(FolderName):
    parent: str | None
    """Null if there is none that may be a source."""
    folders: list[FolderName]
    """The first 1,000 by name, without hidden ones."""
    files: int
    """How many lie directly in it."""


def install(app: Flask, settings: Settings) -> None:
    if not picks_folders(settings):
        return

    @app.get(API_ROOT + FOLDERS_PATH)
    @needs("manage")
    def get_folder() -> Response:
        wanted = GetFolder.checked(**each_once(request.args)).path or _start(settings)
        check_source(wanted, settings)
        if (path := normalise(wanted)).startswith(S3_SCHEME):
            raise InvalidRequest("only folders are listed, not buckets")
        return as_json(_listing(Path(path), settings))


def _start(settings: Settings) -> str:
    here = str(Path.cwd())
    return here if is_allowed(here, settings.sources) else settings.sources[0]


def _listing(folder: Path, settings: Settings) -> Folder:
    try:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not is_clutter(entry.name)]
    except OSError as error:
        shown = to_key(str(folder))
        raise BadSource(f"folder {shown} cannot be listed: {error.strerror}") from None
    below = [e.name for e in entries if e.is_dir(follow_symlinks=False) or _leads_to_folder(e)]
    has_parent = folder.parent != folder and is_allowed(str(folder.parent), settings.sources)
    return Folder(
        name=to_key(folder.name),
        path=to_key(str(folder)),
        parent=to_key(str(folder.parent)) if has_parent else None,
        folders=[
            FolderName(name=to_key(name), path=to_key(str(folder / name)))
            for name in sorted(below, key=str.casefold)[:_MOST_FOLDERS]
        ],
        files=len(entries) - len(below),
    )


def _leads_to_folder(entry: os.DirEntry[str]) -> bool:
    """A link that loops, or whose target may not be looked at, leads to none."""
    return entry.is_symlink() and os.path.isdir(entry.path)  # noqa: PTH112
