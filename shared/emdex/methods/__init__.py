"""The ways of describing a picture, by name. Each is imported only when it is asked for."""

import inspect
import re
from functools import lru_cache
from importlib.metadata import distributions, requires
from pkgutil import resolve_name

from emdex.errors import InvalidRequest
from emdex.methods.base import Method, Parameters

_CLASSES = {
    "texture": "emdex.methods.texture:Texture",
    "gabor": "emdex.methods.gabor:Gabor",
    "haar": "emdex.methods.haar:Haar",
    "moments": "emdex.methods.moments:Moments",
    "learned": "emdex.methods.learned:Learned",
}
NAMES = tuple(_CLASSES)

# What earlier releases indexed with. Their collections answer until they are rebuilt.
_EARLIER = {("learned", 1): "emdex.methods.learned.version1:Learned1"}


def installed() -> list[str]:
    """The methods that have their packages here: those of the extra that bears their name."""
    lacking = {
        found["extra"]
        for requirement in requires("emdex") or ()
        if (found := re.match(r"(?P<package>[\w.-]+).*extra == .(?P<extra>\w+)", requirement))
        and found["extra"] in NAMES
        and not any(True for _ in distributions(name=found["package"]))
    }
    return [name for name in NAMES if name not in lacking]


def get_method(name: str, parameters: Parameters | None = None) -> Method:
    """The method called `name`. Its parameters are the keywords of its constructor."""
    if name not in _CLASSES:
        raise InvalidRequest(f"there is no method {name!r}; choose from {', '.join(NAMES)}")
    for key, value in (parameters or {}).items():
        if not isinstance(value, str | int | float):
            raise InvalidRequest(f"parameter {key!r} of {name} must be text or a number")
    return _build(_CLASSES[name], frozenset((parameters or {}).items()))


def recorded_method(name: str, version: int, parameters: Parameters) -> Method | None:
    """The method as a recipe recorded it, or None if this release lacks that version."""
    if earlier := _EARLIER.get((name, version)):
        return _build(earlier, frozenset(parameters.items()))
    return get_method(name, parameters) if version == get_method(name).version else None


@lru_cache(maxsize=64)
def _build(path: str, given: frozenset[tuple[str, str | int | float]]) -> Method:
    build = resolve_name(path)
    known = inspect.signature(build).parameters
    if unknown := sorted(key for key, _ in given if key not in known):
        choices = f"choose from {', '.join(known)}" if known else "it takes none"
        raise InvalidRequest(f"{build.name} has no parameter {unknown[0]!r}; {choices}")
    method: Method = build(**dict(given))
    # Defaults left out and defaults spelled out give one object, and so load one model.
    complete = frozenset(method.parameters.items())
    return method if complete == given else _build(path, complete)
