"""Who may call what: keys, and for a gateway without any, its token, Host and Origin."""

import hashlib
import hmac
import ipaddress
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from flask import Flask, Response, g, jsonify, request
from pydantic import SecretStr

from emdex.access_tokens import new_token
from emdex.engine.context import UNLIMITED, Caller
from emdex.errors import Forbidden, Unauthorized
from emdex.operations import API_ROOT
from emdex.schema.base import Reply
from emdex.settings import Settings
from emdex.sources import is_allowed
from emdex.sources.location import S3_SCHEME
from emdex_services.gateway import scope

Level = Literal["view", "manage"]
View = TypeVar("View", bound=Callable[..., Response])

ACCESS_PATH = "/access"
KEY_HEADER = "X-API-Key"
_NO_KEY = "this gateway needs an API key, sent as `Authorization: Bearer KEY`"
_WRONG_KEY = "the API key is not one of this gateway's"
_NO_TOKEN = (
    "this gateway needs the token in the address that it printed, sent as "
    "`Authorization: Bearer TOKEN`: `emdex token` shows it to the user who started it"
)
_WRONG_TOKEN = (
    "this gateway has no API keys, and that is not its token, which is new at each start: "
    "`emdex token` shows it to the user who started it, whose programs need give no key"
)


class Access(Reply):
    access: Level
    """`view` may search and look; `manage` may do everything."""
    collections: list[str] | None = None
    """Given only if the key is limited to these."""
    folders: bool | None = None
    """Given only if the caller may list the folders of the gateway's machine."""


def needs(level: Level | None) -> Callable[[View], View]:
    """Mark what a view needs; None opens it to all. An unmarked view needs `manage`."""

    def mark(view: View) -> View:
        vars(view)["needs"] = level
        return view

    return mark


def token_for(settings: Settings) -> str | None:
    """The token to start a gateway with, unless keys or a proxy guard it."""
    if settings.keys or settings.hosts:
        return None
    return settings.token.get_secret_value() if settings.token else new_token()


def is_personal(settings: Settings) -> bool:
    """Whether only the holder of a token may call, and all work is done on this machine."""
    return bool(settings.token) and not (settings.keys or settings.hosts or settings.redis_url)


def picks_folders(settings: Settings) -> bool:
    """A bucket in EMDEX_SOURCES is chosen from that list, so then folders are too."""
    in_buckets = [source.startswith(S3_SCHEME) for source in settings.sources]
    return is_personal(settings) and bool(in_buckets) and not any(in_buckets)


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
    callers, keyed = _callers(settings), bool(settings.keys)
    hosts = {_host_name(host) for host in settings.hosts} - {""}

    def identify() -> Caller:
        # No browser adds a key by itself, so with keys another site's page can do nothing, and
        # proxies and probes may use any Host.
        if keyed:
            return _caller_of_key(callers, _NO_KEY, _WRONG_KEY)
        _require_local_caller(hosts)
        if settings.hosts:  # the proxy in front has asked who it is
            return UNLIMITED
        return _caller_of_key(callers, _NO_TOKEN, _WRONG_TOKEN)

    @app.before_request
    def authorise() -> None:
        view = app.view_functions.get(request.endpoint or "")
        if view is None or (needed := getattr(view, "needs", "manage")) is None:
            return
        g.caller = caller = identify()
        if needed == "manage" and not caller.manages:
            raise Forbidden("this key may only search and view: use one from EMDEX_API_KEY")
        scope.check_route(caller, request.endpoint, (request.view_args or {}).get("collection"))

    @app.get(API_ROOT + ACCESS_PATH)
    @needs("view")
    def get_access() -> Response:
        names = g.caller.collections
        level: Level = "manage" if g.caller.manages else "view"
        reply = Access(
            access=level,
            collections=None if names is None else sorted(names),
            folders=picks_folders(settings) or None,
        )
        return jsonify(reply.model_dump(exclude_none=True))


def _callers(settings: Settings) -> dict[bytes, Caller]:
    """By the digest of their keys."""

    def digest(key: SecretStr) -> bytes:
        return _digest(key.get_secret_value())

    def owner(key: SecretStr) -> str:
        """Stored with query jobs, so it is not the digest that keys are compared by."""
        return hashlib.sha256(digest(key)).hexdigest()[:16]

    if not settings.keys:
        return {digest(settings.token): UNLIMITED} if settings.token else {}
    return {
        **{digest(key): Caller(False, None, owner(key)) for key in settings.search_keys},
        **{digest(key): UNLIMITED for key in settings.api_key},
        **{
            digest(entry.key): Caller(entry.access == "manage", entry.collections, owner(entry.key))
            for entry in settings.collection_keys
        },
    }


def _digest(key: str) -> bytes:
    """Of one length, so that comparing two tells nothing of a key's length either."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


def _caller_of_key(callers: dict[bytes, Caller], if_absent: str, if_wrong: str) -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    key = token.strip() if scheme.lower() == "bearer" else request.headers.get(KEY_HEADER)
    if not key:
        raise Unauthorized(if_absent)
    given = _digest(key)
    found = [caller for known, caller in callers.items() if hmac.compare_digest(known, given)]
    if not found:
        raise Unauthorized(if_wrong)
    return found[0]


def _require_local_caller(hosts: Collection[str]) -> None:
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


def _host_name(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""
