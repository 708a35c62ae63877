"""`up`: a cluster on this machine."""

import os
import shlex
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emdex_services.cli.options import DEFAULT_FOLDER, data_folder, program
from emdex_services.cli.output import print_fields, print_line, say
from emdex_workers.systems import require_unix

if TYPE_CHECKING:
    from emdex_services.launch.local_cluster import LocalCluster


def _on_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, handler)


def _welcome(cluster: "LocalCluster", workers: str) -> None:
    from emdex.access_tokens import with_token
    from emdex_services.launch.local_cluster import BUCKET

    assert cluster.redis
    s3 = ("S3", "your own server, at EMDEX_S3_ENDPOINT")
    if cluster.minio:
        s3 = ("MinIO", f"{cluster.minio.url}, with the bucket s3://{BUCKET}")
    key = " (it asks for EMDEX_API_KEY)" if os.environ.get("EMDEX_API_KEY") else ""
    print_fields(
        [
            ("Web page", f"{with_token(cluster.url, cluster.token)}{key}"),
            ("HTTP API", f"{cluster.url}/api/v1, described at /openapi.json"),
            s3,
            ("Redis", f"redis://127.0.0.1:{cluster.redis.port}"),
            ("Workers", workers),
            ("Sources", cluster.settings["EMDEX_SOURCES"] or "none: set EMDEX_SOURCES"),
            ("Passwords", cluster.env_file),
            ("Logs", cluster.logs),
        ]
    )
    emdex, source = shlex.quote(program()), f"s3://{BUCKET}/photos" if cluster.minio else "SOURCE"
    print_line()
    print_line("In another terminal:")
    print_line(f"  . {shlex.quote(str(cluster.env_file))}")
    if cluster.minio:
        print_line(f"  {emdex} upload FOLDER {source}    # or any S3 client")
    print_line(f"  {emdex} index photos {source}")
    print_line(f"  {emdex} search photos IMAGE --box X,Y,W,H --fraction 0.2")
    print_line()
    print_line("Ready. Ctrl-C stops everything; the data stays.")


def _report(text: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        say(text)


def up(
    port: Annotated[
        int, Option(min=0, max=65535, help="The gateway's; 0 takes a free one.")
    ] = 8000,
    data: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help=f"Where all is kept; otherwise EMDEX_DATA, or {DEFAULT_FOLDER}."
        ),
    ] = None,
    index_workers: Annotated[int, Option(min=1, max=64, help="They share the cores.")] = 1,
    query_workers: Annotated[int, Option(min=1, max=64, help="They share the images.")] = 1,
) -> None:
    """Run a whole cluster on this machine.

    Redis, MinIO, workers, a scheduler and the gateway, on loopback, without root or Docker.
    """
    require_unix("up")
    _on_signals(signal.default_int_handler)
    from emdex_services.launch.local_cluster import LocalCluster, Stopped
    from emdex_services.runtime import servers

    cluster = LocalCluster(data_folder(data) / "cluster", port, index_workers, query_workers)
    with closing(cluster), suppress(Stopped):
        cluster.claim()
        say("Starting. The very first run fetches Redis and MinIO from conda-forge, and compiles.")
        servers.program("minio")
        # From here on a signal only leaves word, so that no child is lost track of half started.
        _on_signals(lambda *_: cluster.stop())
        cluster.start()
        _welcome(cluster, f"{index_workers} index, {query_workers} query")
        cluster.watch(_report)
    _report("Stopped.")
