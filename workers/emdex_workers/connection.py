"""Reaching Redis, for the store and for Celery alike: passwords, TLS and Sentinel."""

import ssl
from typing import Any
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from emdex.errors import InvalidRequest
from emdex.settings import Settings

TIMEOUTS = {"socket_connect_timeout": 3, "socket_timeout": 20, "socket_keepalive": True}


def _parsed(settings: Settings) -> dict[str, Any]:
    """Keywords for redis.Redis. Options in the URL, such as ssl_ca_certs, are among them."""
    url = settings.redis_url.get_secret_value() if settings.redis_url else ""
    malformed = InvalidRequest(
        "set EMDEX_REDIS_URL to redis://[:password@]host:port/db, or rediss:// for TLS"
    )
    if not url.startswith(("redis://", "rediss://")):
        raise malformed
    try:
        options: dict[str, Any] = {"host": "localhost", "port": 6379, "db": 0, **parse_url(url)}
    except ValueError:
        raise malformed from None
    if options.pop("connection_class", None):
        options |= {"ssl": True, "ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return options


def _sentinels(settings: Settings) -> list[tuple[str, int]]:
    found = [parse_url(f"redis://{address}") for address in settings.redis_sentinels]
    return [(address["host"], address.get("port", 26379)) for address in found]


def _sentinel_options(settings: Settings, options: dict[str, Any]) -> dict[str, Any]:
    password = settings.redis_sentinel_password
    tls = {name: value for name, value in options.items() if name.startswith("ssl")}
    return {"password": password and password.get_secret_value(), **TIMEOUTS, **tls}


def connect(settings: Settings) -> redis.Redis:
    """A client that never repeats a command by itself: callers know which are safe to repeat."""
    once = {"retry": Retry(NoBackoff(), 0)}
    options: dict[str, Any] = {**TIMEOUTS, **once, "max_connections": 1024, **_parsed(settings)}
    if not settings.redis_sentinels:
        return redis.Redis(**options)
    master, _ = options.pop("host"), options.pop("port")
    watchers = redis.Sentinel(
        _sentinels(settings), sentinel_kwargs=_sentinel_options(settings, options) | once
    )
    client: redis.Redis = watchers.master_for(master, **options)
    return client


def broker_settings(settings: Settings) -> dict[str, Any]:
    """The same server, as Celery wants it described."""
    options = _parsed(settings)
    login = ":".join(quote(options.get(part, ""), safe="") for part in ("username", "password"))
    scheme, servers = "redis", [(options["host"], options["port"])]
    transport: dict[str, Any] = dict(TIMEOUTS)
    if settings.redis_sentinels:
        scheme, servers = "sentinel", _sentinels(settings)
        transport["master_name"] = options["host"]
        transport["sentinel_kwargs"] = _sentinel_options(settings, options)
    return {
        "broker_url": ";".join(
            f"{scheme}://{login}@{f'[{host}]' if ':' in host else host}:{port}/{options['db']}"
            for host, port in servers
        ),
        "broker_use_ssl": {k: v for k, v in options.items() if k.startswith("ssl_")},
        "broker_transport_options": transport,
    }
