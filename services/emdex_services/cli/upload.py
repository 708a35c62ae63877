"""`upload`: putting pictures in a bucket, for those who have no S3 client at hand."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from emdex.errors import BadImage, InvalidRequest, NotAPicture, NotFound, Unavailable
from emdex_services.cli.output import counted, print_line, say

_AT_ONCE = 8


def upload(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="With all its subfolders.")],
    target: Annotated[str, Argument(metavar="TARGET", help="s3://bucket/prefix")],
    replace: Annotated[bool, Option("--replace", help="Overwrite what is there.")] = False,
) -> None:
    """Copy pictures to the S3 server at EMDEX_S3_ENDPOINT."""
    from minio.error import MinioException
    from urllib3.exceptions import HTTPError

    from emdex.settings import read_settings
    from emdex.sources import normalise, open_source
    from emdex.sources.location import S3_SCHEME, bucket_and_prefix
    from emdex.sources.s3_client import client

    settings, target = read_settings(), normalise(target)
    if not target.startswith(S3_SCHEME):
        raise InvalidRequest("upload copies a folder to s3://bucket/prefix")
    if not settings.s3_endpoint:
        raise InvalidRequest("set EMDEX_S3_ENDPOINT: the env file that `emdex up` names has it")
    bucket, prefix = bucket_and_prefix(target)
    source = open_source(str(folder), settings)
    keys = [key for key, token in source.list() if token]
    there = set() if replace else {key for key, _ in open_source(target, settings).list()}

    def send(key: str) -> str:
        if key in there:
            return "kept"
        try:
            data = source.read(key)
            client(settings).put_object(bucket, prefix + key, io.BytesIO(data), len(data))
        except NotAPicture:
            return "skipped"
        except (BadImage, NotFound) as error:
            say(f"emdex: {key}: {error}")
            return "failed"
        except (MinioException, HTTPError, ValueError) as error:
            reason = getattr(error, "code", "no answer")
            raise Unavailable(f"{target}/{key} could not be written: {reason}") from None
        return "sent"

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        outcomes = list(pool.map(send, keys))
    print_line(f"Copied {counted(outcomes.count('sent'), 'picture')} to {target}.")
    if kept := outcomes.count("kept"):
        print_line(f"Left {kept:,} that were there already; --replace overwrites them.")
    if "failed" in outcomes:
        raise typer.Exit(1)
