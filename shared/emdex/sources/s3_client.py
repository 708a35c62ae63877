"""The connection to an S3 server: its address, its trust and our credentials."""

import functools
import os
import re
import ssl
from collections.abc import Callable
from pathlib import Path

import certifi
import urllib3
from minio import Minio
from minio.credentials import providers
from minio.credentials.credentials import Credentials

from emdex.errors import BadSource
from emdex.settings import Settings

AMAZON = "https://s3.amazonaws.com"

_VARIABLES = ("AWS_", "MINIO_")
_REGIONAL = re.compile(r"[/.]s3(?:-[a-z]+)*\.(?:dualstack\.)?([a-z]+(?:-[a-z]+)+-\d+)\.")
_REPEATS, _PATIENT_REPEATS = 3, 8
_PROVIDERS: dict[str, Callable[[], providers.Provider]] = {
    "env": providers.EnvAWSProvider,
    "minio-env": providers.EnvMinioProvider,
    "aws-config": providers.AWSConfigProvider,
    "minio-config": providers.MinioClientConfigProvider,
    "iam": lambda: providers.IamAwsProvider(http_client=_pool(None)),
}


def client(settings: Settings, *, patient: bool = False) -> Minio:
    """Shared by all callers in a process that have the same settings and keys.

    A request that the server is too busy for is repeated for a second, or if `patient` for half
    a minute. A listing asks again for the same page, and so loses nothing.
    """
    variables = frozenset(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    return _client(
        settings.s3_endpoint or AMAZON,
        signing_region(settings),
        settings.s3_ca_file,
        tuple(settings.s3_credentials),
        _PATIENT_REPEATS if patient else _REPEATS,
        (os.getpid(), variables),
    )


def signing_region(settings: Settings) -> str:
    """Never left for `minio` to look up, which takes a right that a read-only key may lack."""
    in_endpoint = _REGIONAL.search(settings.s3_endpoint or "")
    region = (
        settings.s3_region
        or (in_endpoint[1] if in_endpoint else None)
        or os.getenv("AWS_REGION")
        or os.getenv("AWS_DEFAULT_REGION")
        or "us-east-1"
    )
    if not re.fullmatch(r"[a-z\d]([\w-]{0,61}[a-z\d])?", region, re.IGNORECASE | re.ASCII):
        raise BadSource(f"{region!r} is not a region like eu-west-1: set EMDEX_S3_REGION")
    return region


@functools.lru_cache(maxsize=8)
def _client(
    endpoint: str,
    region: str,
    ca_file: Path | None,
    names: tuple[str, ...],
    repeats: int,
    _environment: object,
) -> Minio:
    scheme, _, host = endpoint.rstrip("/").partition("://")
    try:
        if scheme not in ("http", "https"):
            raise ValueError(scheme)
        return Minio(
            host,
            secure=scheme == "https",
            region=region,
            http_client=_pool(ca_file, repeats, tls=scheme == "https"),
            credentials=_provider(names),
        )
    except ValueError:
        # Neither quoted nor chained: the URL may hold a password.
        raise BadSource(
            "EMDEX_S3_ENDPOINT must be a URL without a path, such as https://s3.example.com:9000"
        ) from None


def _pool(ca_file: Path | None, repeats: int = _REPEATS, tls: bool = True) -> urllib3.PoolManager:
    context = None
    if tls:
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise BadSource(f"EMDEX_S3_CA_FILE {ca_file} is not a readable PEM file") from error
        if ca_file is None:
            context.load_verify_locations(certifi.where())
    # One retry covers a kept connection that the server has closed; jobs wait out an outage.
    retries = urllib3.Retry(
        total=repeats,
        connect=1,
        read=1,
        other=1,
        redirect=False,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,
        backoff_factor=0.2,
        backoff_max=10,
    )
    return urllib3.PoolManager(
        maxsize=16,
        timeout=urllib3.Timeout(connect=3, read=15),
        retries=retries,
        ssl_context=context,
    )


class _Current(providers.Provider):
    """Asks the providers anew for each request; those that call a server keep its answer.

    A lasting `ChainedProvider` would hold for ever what states no expiry, as no file does.
    """

    def __init__(self, chain: list[providers.Provider]) -> None:
        self._chain = chain

    def retrieve(self) -> Credentials:
        return providers.ChainedProvider(self._chain).retrieve()


def _provider(names: tuple[str, ...]) -> providers.Provider | None:
    if unknown := set(names) - set(_PROVIDERS):
        raise BadSource(
            f"EMDEX_S3_CREDENTIALS names {min(unknown)!r}; choose from {', '.join(_PROVIDERS)}"
        )
    if set(names) <= {"env"} and not os.getenv("AWS_ACCESS_KEY_ID"):
        return None
    return _Current([_PROVIDERS[name]() for name in names])
