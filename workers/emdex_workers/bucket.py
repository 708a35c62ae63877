"""A cluster's store: records in Redis, and blobs in the bucket at EMDEX_INDEX_URL."""

import configparser
import io
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from xml.etree.ElementTree import ParseError

import platformdirs
from minio.error import MinioException, S3Error
from urllib3.exceptions import HTTPError

from emdex.errors import BadSource, EmdexError, InvalidRequest, StoreFull
from emdex.paths import expanded
from emdex.settings import Settings
from emdex.sources.location import bucket_and_prefix, normalise
from emdex.sources.s3_client import client
from emdex.stores.blobs import HIDDEN, Blobs, BlobsUnavailable
from emdex.stores.cache import BlobCache
from emdex.stores.redis import RedisStore
from emdex.stores.split import SplitStore
from emdex_workers.connection import connect

# A failover can bring back a pointer that a lost commit had dropped. Its blob is then still there.
GRACE_SECONDS = 600
_ONE_PART = 1 << 30  # a killed upload of several parts would leave them where no sweep looks
_PASSING = {"RequestTimeout", "SlowDown", "TooManyRequests", "ExpiredToken", "TokenRefreshRequired"}
_FULL = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}


class BucketBlobs(Blobs):
    def __init__(self, settings: Settings, location: str) -> None:
        self._location, self._client = location, client(settings)
        self._bucket, prefix = bucket_and_prefix(location)
        self._prefix = f"{prefix}{HIDDEN}/"

    def put(self, blob_id: str, value: bytes) -> None:
        with self._errors():
            name, data = self._prefix + blob_id, io.BytesIO(value)
            self._client.put_object(self._bucket, name, data, len(value), part_size=_ONE_PART)

    def get(self, blob_id: str) -> bytes | None:
        with self._errors(unless="NoSuchKey"):
            response = self._client.get_object(self._bucket, self._prefix + blob_id)
            try:
                return response.read()
            finally:
                response.close()
                response.release_conn()
        return None

    def delete(self, blob_id: str) -> None:
        with self._errors(unless="NoSuchBucket"):  # an earlier one, removed after a move
            self._client.remove_object(self._bucket, self._prefix + blob_id)

    def check(self) -> None:
        """Raise unless a blob can be written, read and deleted."""
        blob_id = secrets.token_hex(16)
        self.put(blob_id, b"check")
        self.get(blob_id)
        self.delete(blob_id)

    @contextmanager
    def _errors(self, unless: str = "") -> Iterator[None]:
        """The server's own messages are left out, because they can quote keys and signatures."""
        place = f"the index at {self._location}"
        try:
            yield
        except S3Error as error:
            if error.code in _FULL:
                raise StoreFull(f"{place} has no room: raise its bucket's quota") from None
            if error.response.status >= 500 or error.code in _PASSING:
                raise BlobsUnavailable(f"{place} is not ready ({error.code})") from None
            if error.code != unless:
                raise BadSource(
                    f"{place} cannot be used ({error.code}): its bucket must exist, and the S3 "
                    "key must be allowed to list, read, write and delete there"
                ) from None
        except (HTTPError, MinioException, ParseError, OSError) as error:
            raise BlobsUnavailable(f"the S3 server of {place} does not answer") from error
        except (ValueError, configparser.Error):
            raise BadSource(f"{place} cannot be used: check the S3 credentials") from None


def _home(settings: Settings) -> str | None:
    try:
        return settings.index_url and normalise(settings.index_url)
    except EmdexError as error:
        raise InvalidRequest(f"EMDEX_INDEX_URL: {error}") from None


class ClusterStore(SplitStore):
    """Connects to nothing until it is used."""

    def __init__(self, settings: Settings) -> None:
        self.client, self._settings = connect(settings), settings
        folder = settings.cache_folder or platformdirs.user_cache_path("emdex") / "blobs"
        cache = BlobCache(expanded(folder), settings.cache_mb << 20)
        blobs = partial(BucketBlobs, settings)
        super().__init__(RedisStore(self.client), _home(settings), blobs, GRACE_SECONDS, cache)

    def check_bucket(self) -> None:
        if self.home:
            BucketBlobs(self._settings, self.home).check()
