"""The gateway under gunicorn: one process of threads, restarted by its parent if it dies."""

import errno
import logging
import os
import socket
import struct
import threading
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.http.errors import ParseException
from gunicorn.workers.gthread import ThreadWorker
from pydantic import SecretStr

from emdex import operations as op
from emdex.access_tokens import published, with_token
from emdex.engine.engine import Engine
from emdex.errors import EmdexError, InvalidRequest
from emdex.schema.base import Nothing
from emdex.schema.metadata import ListImages
from emdex.schema.search import PartData, Search
from emdex.settings import Settings
from emdex_services.gateway.access import is_loopback, is_personal, token_for
from emdex_services.gateway.app import create_app
from emdex_services.gateway.failures import BadRequest, Unexpected, error_reply
from emdex_services.runtime.engine import open_engine, run_scheduler
from emdex_workers.logs import log_as_json

log = logging.getLogger(__name__)

SPARE_THREADS = 16  # beyond the queue depth: health checks and job calls go on when it is full
STOP_SECONDS = 25  # within the 30 s that Kubernetes allows by default
STALL_SECONDS = 60  # then a caller that neither sends nor reads gives up its thread


def run_gateway(folder: Path, settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C, then exit the process."""
    listener = _listen(host, port, settings)
    # Before gunicorn does: a caller who connects during the start would wait 40 ms for each answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):  # connections inherit them
        listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_SECONDS, 0))
    open_engine(folder, settings).close()  # a bad folder or setting stops here, in one sentence
    address, port = listener.getsockname()[:2]
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    if token := token_for(settings):
        settings = settings.model_copy(update={"token": SecretStr(token)})
    if is_personal(settings) and not settings.sources:
        # The token stands for the user who started it, who can index any folder from a terminal.
        settings = settings.model_copy(update={"sources": [os.sep]})
    with published(token, address, port) if token else nullcontext():
        print(f"Serving on {with_token(url, token)}", flush=True)
        log_as_json()
        if not token and not settings.keys:
            log.warning("with EMDEX_HOSTS and no key, every user of this machine may call")
        _Server(folder, settings, listener.detach()).run()


def _listen(host: str, port: int, settings: Settings) -> socket.socket:
    """Bound here because gunicorn would retry for five seconds, and then only log."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4 first
        if not is_loopback(str(address[0])) and not settings.keys:
            raise InvalidRequest(f"others can reach {host}, so set EMDEX_API_KEY to serve on it")
        return socket.create_server(address, family=family, backlog=2048)
    except (socket.gaierror, UnicodeError):
        raise InvalidRequest(f"{host!r} is not an address or a known host name") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidRequest(f"port {port} is in use: choose another with --port") from None
        reason = os.strerror(error.errno or 0).lower()
        raise InvalidRequest(f"cannot listen on {host}, port {port}: {reason}") from None


class _JsonLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class _Worker(ThreadWorker):  # type: ignore[misc]
    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: Exception) -> None:
        """gunicorn's own answer is HTML, and it logs the faulty line, which may hold a key."""
        error: BadRequest | Unexpected
        if isinstance(exc, ParseException):
            error = BadRequest(f"the request is malformed or too long: {type(exc).__name__}")
            log.info("%s", error, extra={"client": addr[0]})
        else:
            error = Unexpected("the gateway failed: its log says why")
            log.error("request failed", exc_info=exc)
        body = error_reply(error).model_dump_json()
        with suppress(OSError):
            client.sendall(
                f"HTTP/1.1 {error.status} Error\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()
            )


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, folder: Path, settings: Settings, listener: int) -> None:
        self._folder, self._settings, self._listener = folder, settings, listener
        self._engine: Engine | None = None
        self._scheduler: threading.Thread | None = None
        self._stop = threading.Event()
        super().__init__()

    def load_config(self) -> None:
        threads = self._settings.queue_depth + SPARE_THREADS
        for name, value in {
            "bind": f"fd://{self._listener}",
            "workers": 1,
            "worker_class": _Worker,
            "threads": threads,
            "worker_connections": threads + 1000,
            "keepalive": 75,  # longer than a load balancer's 60 s, so that it closes first
            "timeout": 120,
            "graceful_timeout": STOP_SECONDS,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "logger_class": _JsonLogger,
            "worker_exit": lambda arbiter, worker: self._close(),
        }.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs after the fork, which connections and threads would not survive."""
        engine = self._engine = open_engine(self._folder, self._settings)
        if engine.executor.deployment == "cluster":
            return create_app(engine)
        warm = threading.Event()
        threading.Thread(target=warm_up, args=(engine, warm), daemon=True).start()
        self._scheduler = threading.Thread(
            target=run_scheduler, args=(engine, self._stop), daemon=True
        )
        self._scheduler.start()
        return create_app(engine, warm.is_set)

    def _close(self) -> None:
        self._stop.set()
        if self._scheduler:
            self._scheduler.join()
        if self._engine:
            self._engine.close()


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
