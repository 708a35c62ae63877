"""The options that say which library a command works on, and how it prints."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from emdex.errors import InvalidRequest, NotFound
from emdex.paths import expanded

if TYPE_CHECKING:
    from emdex.api.collection import Collection
    from emdex.api.library import Library

T = TypeVar("T")

DEFAULT_FOLDER = "emdex-data"

# The environment is read below and not by typer, so that an option always beats a variable.
Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="FOLDER",
        help=f"Folder of an embedded library; otherwise EMDEX_DATA, or {DEFAULT_FOLDER}.",
    ),
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="A gateway, in place of a folder; otherwise EMDEX_URL. Its key is EMDEX_API_KEY.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Csv = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Save as CSV; - prints it.")
]
InPixels = Annotated[
    bool, typer.Option("--in-pixels", help="Leave out where on Earth a GeoTIFF lies.")
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The collection.")]
NoWait = Annotated[
    bool, typer.Option("--no-wait", help="Leave the job to the gateway or cluster, and exit.")
]


class NoLibrary(NotFound):
    """The data folder holds no library yet."""


def data_folder(data: Path | None) -> Path:
    return expanded(data or os.environ.get("EMDEX_DATA") or DEFAULT_FOLDER)


def gateway_url(data: Path | None, url: str | None) -> str | None:
    """The gateway that the options or EMDEX_URL name, if any."""
    if data is not None and url is not None:
        raise InvalidRequest("give --data or --url, not both")
    if data is None and url is None:
        url = os.environ.get("EMDEX_URL") or None
    if url is not None and not url.lower().startswith(("http://", "https://")):
        raise InvalidRequest("the URL of a gateway starts with http:// or https://")
    return url


def names_cluster(data: Path | None) -> bool:
    return data is None and bool(os.environ.get("EMDEX_REDIS_URL"))


def open_library(data: Path | None, url: str | None, *, create: bool = False) -> "Library":
    """The first of: --data, --url, EMDEX_URL, EMDEX_REDIS_URL, EMDEX_DATA, the default folder.

    Without `create`, a folder that holds no library raises NoLibrary and stays as it is.
    """
    from emdex.api import library

    if url := gateway_url(data, url):
        keys = (key.strip() for key in os.environ.get("EMDEX_API_KEY", "").split(","))
        return library.open(url, next(filter(None, keys), None))
    if names_cluster(data):
        from emdex.settings import read_settings
        from emdex_workers.executor import open_cluster

        return library.Library(open_cluster(read_settings()))
    from emdex.stores.sqlite import FILE_NAME

    folder = data_folder(data)
    if not create and not (folder / FILE_NAME).exists():
        raise NoLibrary(
            f"there is no library in {folder}: make one with `emdex index NAME SOURCE`, "
            "or name another with --data or --url"
        )
    return library.open(folder.absolute())


def program() -> str:
    """How to type `emdex` in the user's shell, where a virtual environment may not be active."""
    script, found = Path(sys.executable).with_name("emdex"), shutil.which("emdex")
    if not script.exists() or (found and script.samefile(found)):
        return "emdex"
    return str(script.relative_to(Path.cwd()) if Path.cwd() in script.parents[1:] else script)


@dataclass(frozen=True)
class Target:
    """Where the library is."""

    data: Data = None
    url: Url = None

    @property
    def is_local(self) -> bool:
        """Whether jobs run in this process, and so stop with it."""
        return not gateway_url(self.data, self.url) and not names_cluster(self.data)

    def open(self, *, create: bool = False) -> "Library":
        return open_library(self.data, self.url, create=create)

    @contextmanager
    def collection(self, name: str) -> Iterator["Collection"]:
        from emdex.api.collection import Collection

        with self.open() as library:
            yield Collection(library, name)  # the first call on it finds out whether it exists

    def listed(self, listing: Callable[["Library"], list[T]]) -> list[T]:
        """Nothing, where there is no library yet."""
        try:
            library = self.open()
        except NoLibrary:
            return []
        with library:
            return listing(library)

    def command(self, *words: str) -> str:
        """A command to suggest, which reaches the same library."""
        given = ["--data", str(self.data)] if self.data else ["--url", self.url] if self.url else []
        return shlex.join([program(), *words, *given])
