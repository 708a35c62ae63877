"""The written form of a source, and whether a caller may name it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from emdex.errors import InvalidRequest
from emdex.paths import expanded

S3_SCHEME = "s3://"

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_BUCKET = re.compile(
    r"(?!(\d+\.){3}\d+$|.*\.[.-]|.*-\.)[a-z0-9][\w.-]{1,61}[a-z0-9]", re.IGNORECASE | re.ASCII
)


def normalise(location: str | os.PathLike[str]) -> str:
    """An absolute folder, or `s3://bucket[/prefix]` without a closing slash."""
    text = os.fspath(location)
    if not text.strip() or "\0" in text:
        raise InvalidRequest(f"a source is a folder or s3://bucket/prefix, not {text!r}")
    scheme = _SCHEME.match(text)
    if scheme is None:
        return _folder(text)
    if scheme[1].lower() != "s3":
        raise InvalidRequest(f"a source is a folder or s3://bucket/prefix, not a {scheme[0]} URL")
    bucket, _, prefix = text[scheme.end() :].partition("/")
    if not _BUCKET.fullmatch(bucket):
        # Not quoted: people paste key:secret@host here.
        raise InvalidRequest("s3:// must be followed by a bucket's name, as in s3://photos/2024")
    if {".", ".."} & set(prefix.split("/")):
        raise InvalidRequest(f"the S3 prefix {prefix!r} may not contain . or ..")
    return f"{S3_SCHEME}{bucket}/{prefix.strip('/')}".rstrip("/")


def bucket_and_prefix(location: str) -> tuple[str, str]:
    """Of a normalised S3 location. The prefix is empty or ends in a slash."""
    bucket, _, prefix = f"{location.removeprefix(S3_SCHEME)}/".partition("/")
    return bucket, prefix


def is_allowed(location: str, allowed: Sequence[str]) -> bool:
    """Whether `location` lies within `allowed`, both as written and once links are followed.

    A link from elsewhere will not do: once repointed, nothing would show that it was ever held
    to the list.
    """
    return _is_listed(location, allowed) and _is_within(
        _resolved(location), map(_resolved, allowed)
    )


def escapes(location: str, target: str, allowed: Sequence[str]) -> bool:
    """Whether `location` is written as a place within `allowed`, but its `target` lies outside.

    Whatever `is_allowed` once passed is written so. Other locations were chosen on the server
    itself, and may lead anywhere.
    """
    return _is_listed(location, allowed) and not _is_within(target, map(_resolved, allowed))


def _folder(text: str) -> str:
    path = expanded(text).absolute()
    # Links are kept so that `current -> 2025` can be repointed, but `..` depends on where they go.
    return os.path.realpath(path) if ".." in path.parts else str(path)


def _is_listed(location: str, allowed: Sequence[str]) -> bool:
    return _is_within(normalise(location), [*map(normalise, allowed), *map(_resolved, allowed)])


def _is_within(location: str, places: Iterable[str]) -> bool:
    wanted = _steps(location)
    return any(wanted[: len(steps)] == steps for steps in map(_steps, places))


def _resolved(location: str) -> str:
    location = normalise(location)
    return location if location.startswith(S3_SCHEME) else os.path.realpath(location)


def _steps(location: str) -> tuple[str, ...]:
    return tuple(location.split("/")) if location.startswith(S3_SCHEME) else Path(location).parts
