"""Who may call what: keys, and for a gateway without any, the Host and Origin checks."""

import hashlib
import hmac
import ipaddress
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from flask import Flask, Response, g, request

from emdex.errors import Forbidden, Unauthorized
from emdex.operations import API_ROOT
from emdex.schema.base import Reply
from emdex.settings import Settings
from emdex.sources import is_allowed
from emdex_services.gateway.replies import as_json

Level = Literal["view", "manage"]
View = TypeVar("View", bound=Callable[..., Response])

ACCESS_PATH = "/access"
KEY_HEADER = "X-API-Key"


class Access(Reply):
    access: Level
    """`view` may search and look; `manage` may do everything."""


def needs(level: Level | None) -> Callable[[View], View]:
    """Mark what a view needs; None opens it to all. An unmarked view needs `manage`."""

    def mark(view: View) -> View:
        vars(view)["needs"] = level
        return view

    return mark


def has_keys(settings: Settings) -> bool:
    return bool(settings.api_key or settings.search_keys)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def check_source(source: str, settings: Settings) -> None:
    # The message repeats nothing: a resolved path would tell where a link on the server leads.
    if not is_allowed(source, settings.sources):
        raise Forbidden(
            "the source lies outside EMDEX_SOURCES: start the gateway with that folder or "
            "s3:// prefix, or one above it, in that setting"
        )


def install(app: Flask, settings: Settings) -> None:
    keys: dict[bytes, Level] = {_digest(k.get_secret_value()): "view" for k in settings.search_keys}
    keys |= {_digest(key.get_secret_value()): "manage" for key in settings.api_key}
    hosts = {_host_name(host) for host in settings.hosts} - {""}

    @app.before_request
    def authorise() -> None:
        view = app.view_functions.get(request.endpoint or "")
        if view is None or (needed := getattr(view, "needs", "manage")) is None:
            return
        # No browser adds a key by itself, so with keys another site's page can do nothing, and
        # proxies and probes may use any Host.
        g.access = _level_of_key(keys) if keys else _level_of_local_caller(hosts)
        if needed == "manage" and g.access != "manage":
            raise Forbidden("this key may only search and view: use one from EMDEX_API_KEY")

    @app.get(API_ROOT + ACCESS_PATH)
    @needs("view")
    def get_access() -> Response:
        return as_json(Access(access=g.access))


def _digest(key: str) -> bytes:
    """Of one length, so that comparing two tells nothing of a key's length either."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


def _level_of_key(keys: dict[bytes, Level]) -> Level:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    key = token.strip() if scheme.lower() == "bearer" else request.headers.get(KEY_HEADER)
    if not key:
        raise Unauthorized("this gateway needs an API key, sent as `Authorization: Bearer KEY`")
    given = _digest(key)
    levels = [level for known, level in keys.items() if hmac.compare_digest(known, given)]
    if not levels:
        raise Unauthorized("the API key is not one of this gateway's")
    return levels[0]


def _level_of_local_caller(hosts: Collection[str]) -> Level:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not is_loopback(name := _host_name(host)) and name not in hosts:
        raise Forbidden(
            "a gateway without a key answers only to loopback names: add this host name to "
            "EMDEX_HOSTS, or set EMDEX_API_KEY"
        )
    if origin is None:  # as for <img>, which could still tell what exists
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    else:
        authority = origin.partition("://")[2]
        foreign = authority != host and _host_name(authority) not in hosts
    if foreign:
        raise Forbidden("another site's page may not use this gateway")
    return "manage"


def _host_name(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""
