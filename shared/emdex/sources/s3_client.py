"""The connection to an S3 server: its address, its trust and our credentials."""

import functools
import os
import ssl
from collections.abc import Callable
from pathlib import Path

import certifi
import urllib3
from minio import Minio
from minio.credentials import providers

from emdex.errors import BadSource
from emdex.settings import Settings

AMAZON = "https://s3.amazonaws.com"

_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_PROVIDERS: dict[str, Callable[[], providers.Provider]] = {
    "env": providers.EnvAWSProvider,
    "minio-env": providers.EnvMinioProvider,
    "aws-config": providers.AWSConfigProvider,
    "minio-config": providers.MinioClientConfigProvider,
    "iam": lambda: providers.IamAwsProvider(http_client=_pool(None)),
}


def client(settings: Settings) -> Minio:
    """Shared by all callers in a process that have the same settings and keys."""
    environment = (os.getpid(), *map(os.getenv, _VARIABLES))
    return _client(
        settings.s3_endpoint or AMAZON,
        settings.s3_region or "us-east-1",
        settings.s3_ca_file,
        tuple(settings.s3_credentials),
        environment,
    )


@functools.lru_cache(maxsize=8)
def _client(
    endpoint: str, region: str, ca_file: Path | None, names: tuple[str, ...], _environment: object
) -> Minio:
    scheme, _, host = endpoint.rstrip("/").partition("://")
    try:
        if scheme not in ("http", "https"):
            raise ValueError(scheme)
        return Minio(
            host,
            secure=scheme == "https",
            region=region,
            http_client=_pool(ca_file, tls=scheme == "https"),
            credentials=_provider(names),
        )
    except ValueError:
        # Neither quoted nor chained: the URL may hold a password.
        raise BadSource(
            "EMDEX_S3_ENDPOINT must be a URL without a path, such as https://s3.example.com:9000"
        ) from None


def _pool(ca_file: Path | None, tls: bool = True) -> urllib3.PoolManager:
    context = None
    if tls:
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise BadSource(f"EMDEX_S3_CA_FILE {ca_file} is not a readable PEM file") from error
        if ca_file is None:
            context.load_verify_locations(certifi.where())
    # One retry covers a kept connection that the server has closed; jobs do the long waiting.
    return urllib3.PoolManager(
        maxsize=16,
        timeout=urllib3.Timeout(connect=3, read=15),
        retries=urllib3.Retry(total=1, redirect=False, respect_retry_after_header=False),
        ssl_context=context,
    )


def _provider(names: tuple[str, ...]) -> providers.Provider | None:
    if unknown := set(names) - set(_PROVIDERS):
        raise BadSource(
            f"EMDEX_S3_CREDENTIALS names {min(unknown)!r}; choose from {', '.join(_PROVIDERS)}"
        )
    if set(names) <= {"env"} and not os.getenv("AWS_ACCESS_KEY_ID"):
        return None
    return providers.ChainedProvider([_PROVIDERS[name]() for name in names])
