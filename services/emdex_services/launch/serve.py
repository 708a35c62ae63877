"""The commands that keep running: the gateway, a worker and the scheduler."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emdex.errors import InvalidRequest, NotFound, Unavailable
from emdex_services.cli.options import Data, data_folder, gateway_url
from emdex_services.cli.output import print_line
from emdex_workers.systems import require_unix

if TYPE_CHECKING:
    from emdex.settings import Settings

_DEFAULT_URL = "http://127.0.0.1:8000"


class Role(StrEnum):
    INDEX = "index"
    QUERY = "query"


def settings_for(data: Path | None) -> "Settings":
    """As in every command, --data beats EMDEX_REDIS_URL."""
    from emdex.settings import read_settings

    settings = read_settings()
    return settings if data is None else settings.model_copy(update={"redis_url": None})


def serve(
    data: Data = None,
    host: Annotated[
        str, typer.Option(help="Address to listen on. Any but loopback needs EMDEX_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Serve the HTTP API and the web page.

    For a folder it also indexes and fires schedules. With EMDEX_REDIS_URL it is a cluster's
    gateway. Without a key it makes a token, and prints an address that has it.
    """
    require_unix("serve")
    from emdex_services.gateway.server import run_gateway

    run_gateway(data_folder(data), settings_for(data), host, port)


def token(
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help=f"The gateway; otherwise EMDEX_URL, or {_DEFAULT_URL}."
        ),
    ] = None,
) -> None:
    """Print the token of a gateway that you run on this machine without a key."""
    from emdex.client import Client

    client = Client((gateway_url(None, url) or _DEFAULT_URL).partition("?")[0], None)
    if (found := client.local_gateway()) is None:
        raise NotFound(
            f"you run no gateway with a token at {client.url}: start one with `emdex serve`, "
            "or name another with --url"
        )
    print_line(found.token)


def worker(
    role: Annotated[Role, typer.Option(help="Which work it takes.")],
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Tasks at once; by default it follows the cores.")
    ] = None,
    probe: Annotated[
        bool,
        typer.Option(
            "--probe", help="Start nothing; succeed if this host has such a worker ready."
        ),
    ] = False,
) -> None:
    """Run a worker of the cluster at EMDEX_REDIS_URL."""
    settings = settings_for(None)
    if not settings.redis_url:
        raise InvalidRequest("a worker belongs to a cluster: set EMDEX_REDIS_URL")
    if probe:
        _require_worker_here(role, settings)
        return
    from emdex_workers.worker import run_worker

    run_worker("index" if role is Role.INDEX else "query", settings, concurrency)


def _require_worker_here(role: Role, settings: "Settings") -> None:
    import socket

    from emdex_workers.connection import connect
    from emdex_workers.presence import Presence

    here = socket.gethostname()
    with connect(settings) as client:
        hosts = [w.name.rsplit("-", 2)[0] for w in Presence(client).alive() if w.role == role]
    if here not in hosts:
        raise Unavailable(f"no {role} worker on {here} is ready")


def scheduler(data: Data = None) -> None:
    """Fire scheduled index runs, and delete expired jobs."""
    import logging
    import signal
    import threading
    from contextlib import closing

    from emdex_services.runtime.engine import open_engine, run_scheduler
    from emdex_workers.logs import log_as_json

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    log_as_json()
    with closing(open_engine(data_folder(data), settings_for(data))) as engine:
        logging.getLogger(__name__).info("scheduler started")
        run_scheduler(engine, stop)
