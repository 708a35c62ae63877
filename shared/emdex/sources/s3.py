"""A prefix in a bucket of any S3 server."""

import configparser
import contextlib
import re
import ssl
from collections.abc import Iterator
from typing import BinaryIO, cast
from xml.etree.ElementTree import ParseError

from minio.datatypes import Object
from minio.error import MinioException, S3Error
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, MaxRetryError

from emdex.errors import BadSource, NotFound, Unavailable, Withheld
from emdex.images.formats import HEAD_BYTES, identify
from emdex.settings import Settings
from emdex.sources.keys import is_clutter, steps
from emdex.sources.location import bucket_and_prefix
from emdex.sources.ranges import BLOCK, RangedFile
from emdex.sources.s3_client import client

_REFUSALS = {
    "NoSuchBucket": "the bucket does not exist",
    "AccessDenied": "access is denied; check AWS_ACCESS_KEY_ID and the bucket's policy",
    "InvalidAccessKeyId": "the server does not know the access key",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "AuthorizationHeaderMalformed": "the region is wrong; set EMDEX_S3_REGION",
    "PermanentRedirect": "the region is wrong; set EMDEX_S3_REGION",
}
_PASSING = {"RequestTimeout", "SlowDown", "TooManyRequests"}
_EXPIRED = {"ExpiredToken", "TokenRefreshRequired"}
# These may hold for one object alone: its own policy or encryption key, or damage to it.
_OF_AN_OBJECT = {
    "AccessDenied": "access to the object is denied",
    "InvalidObjectState": "the object is archived; restore it first",
    "InternalError": "the server fails to read the object",
}
_REPLACED = "the object was replaced while being read"
# Opening fetches a TIFF's header, or all of most photos, in one request. The name is only a hint.
_TIFF_NAME = re.compile(r"\.(tiff?|btf|svs)\Z", re.IGNORECASE)
_FIRST_OF_A_TIFF, _FIRST_OF_A_PHOTO = 2 * BLOCK, 64 * BLOCK


class S3Source:
    def __init__(self, location: str, settings: Settings) -> None:
        self._location = location
        self._bucket, self._prefix = bucket_and_prefix(location)
        self._client, self._lister = client(settings), client(settings, patient=True)

    def check(self) -> None:
        with self._errors():
            next(self._client.list_objects(self._bucket, self._prefix), None)

    def list(self) -> Iterator[tuple[str, str | None]]:
        counted = None
        with self._errors():
            for item in self._lister.list_objects(self._bucket, self._prefix, recursive=True):
                key = _to_key(str(item.object_name)[len(self._prefix) :])
                if not key or key.endswith("/"):
                    continue
                clutter = _clutter(key)
                if clutter is None:
                    yield key, _token(item)
                elif clutter != counted:  # as on a disk, a folder of clutter counts once
                    counted = clutter
                    yield clutter, None

    def token(self, key: str) -> str | None:
        steps(key)
        if _clutter(key) is not None:
            return None
        with self._errors(key):
            try:
                return _token(self._client.stat_object(self._bucket, self._name(key)))
            except S3Error as error:
                if error.response.status == 403:
                    return self._listed_token(key)
                # An answer to HEAD has no body to tell a missing key from a missing bucket.
                self.check()
                if error.response.status in (400, 404):
                    return None
                raise

    def read(self, key: str) -> bytes:
        with self._get(key) as response:
            head = response.read(HEAD_BYTES)
            self._identify(key, head, int(response.headers.get("Content-Length", len(head))))
            return head + response.read()

    def open(self, key: str) -> BinaryIO:
        first = _FIRST_OF_A_TIFF if _TIFF_NAME.search(key) else _FIRST_OF_A_PHOTO
        with self._get(key, 0, first) as response:
            start = response.read(HEAD_BYTES)
            stated = response.headers.get("Content-Range") or response.headers.get("Content-Length")
            size, etag = int((stated or "0").rpartition("/")[2]), response.headers.get("ETag")
            self._identify(key, start, size, piecewise=True)
            start += response.read()

        def fetch(offset: int, length: int) -> bytes:
            with self._get(key, offset, length) as response:
                same = response.status == 206 and response.headers.get("ETag") == etag
                if same and len(data := response.read()) == length:
                    return data
            raise Withheld(_REPLACED)

        return cast(BinaryIO, RangedFile(fetch, size, start))

    def _identify(self, key: str, head: bytes, size: int, piecewise: bool = False) -> None:
        if not head and self.token(key) is None:  # SeaweedFS gives a folder as empty
            raise NotFound(f"the source has no file {key!r}")
        identify(head, size, key, piecewise=piecewise)

    @contextlib.contextmanager
    def _get(self, key: str, offset: int = 0, length: int = 0) -> Iterator[BaseHTTPResponse]:
        """All of an object, unless a `length` is given."""
        steps(key)
        if _clutter(key) is not None:
            raise NotFound(f"the source has no file {key!r}")
        with self._errors(key):
            try:
                response = self._client.get_object(self._bucket, self._name(key), offset, length)
            except S3Error as error:
                if error.code in ("NoSuchKey", "KeyTooLongError", "XMinioInvalidObjectName"):
                    raise NotFound(f"the source has no file {key!r}") from None
                if error.response.status == 416:  # the object ends before the range starts
                    if not offset:
                        self._identify(key, b"", 0)
                    raise Withheld(_REPLACED) from None
                if reason := _OF_AN_OBJECT.get(str(error.code)):
                    self._listed_token(key)  # raises if the trouble is the whole source's
                    raise Withheld(reason) from None
                raise
            try:
                yield response
            finally:
                response.close()
                response.release_conn()

    def _name(self, key: str) -> str:
        return self._prefix + _to_name(key)

    def _listed_token(self, key: str) -> str | None:
        """Needs no right to the object. A name sorts before all others that start with it."""
        name = self._name(key)
        first = next(self._client.list_objects(self._bucket, name), None)
        return _token(first) if first and first.object_name == name else None

    @contextlib.contextmanager
    def _errors(self, key: str = "") -> Iterator[None]:
        """The server's own messages are left out, because they can quote keys and signatures."""
        refused = f"{self._location}/{key}".rstrip("/") + " cannot be read"
        try:
            yield
        except S3Error as error:
            if error.response.status >= 500 or error.code in _PASSING:
                raise Unavailable(f"the S3 server of {self._location} is not ready") from None
            if error.code in _EXPIRED:  # jobs wait, and so outlast a late renewal
                raise Unavailable(f"{refused}: the credentials have expired; renew them") from None
            reason = _REFUSALS.get(str(error.code), f"the server answers {error.code}")
            raise BadSource(f"{refused}: {reason}") from None
        except (HTTPError, MinioException, ParseError, OSError) as error:
            if _is_untrusted(error):
                raise BadSource(
                    f"{refused}: the server's certificate is not trusted; set EMDEX_S3_CA_FILE"
                ) from error
            raise Unavailable(f"the S3 server of {self._location} does not answer") from error
        except (ValueError, configparser.Error):
            raise BadSource(
                f"{refused}: EMDEX_S3_CREDENTIALS yields no usable access key and secret"
            ) from None


def _is_untrusted(error: Exception) -> bool:
    causes = error.reason.args if isinstance(error, MaxRetryError) and error.reason else ()
    return any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes)


def _to_key(name: str) -> str:
    r"""Writes a leading slash as `\x2f`, and a backslash that would read so as `\x5c`."""
    return re.sub(r"^(/|\\(?=x2f|x5c))", lambda first: f"\\x{ord(first[0]):02x}", name)


def _to_name(key: str) -> str:
    return re.sub(r"^\\x(2f|5c(?=x2f|x5c))", lambda first: chr(int(first[1], 16)), key)


def _token(item: Object) -> str:
    return f"{item.size}-{item.etag}"


def _clutter(key: str) -> str | None:
    """The key up to its first name that is clutter, if it has one."""
    names = key.split("/")
    for depth, name in enumerate(names, 1):
        if is_clutter(name):
            return "/".join(names[:depth])
    return None
