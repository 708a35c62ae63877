"""Everything that a caller can ask for.

The library calls these on an engine or over HTTP, and the gateway makes its routes and its
OpenAPI document from the same table. Fields of a request that a path names travel in the path;
the rest go in the query string of a GET or DELETE, and otherwise in a JSON body.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, Generic, Literal, Protocol, TypeVar

from emdex.schema import collections as c
from emdex.schema import jobs as j
from emdex.schema import materials as m
from emdex.schema import metadata as d
from emdex.schema import search as s
from emdex.schema.base import Nothing, OfCollection, Reply, Request
from emdex.schema.system import Damage, Status

API_ROOT = "/api/v1"
EXPORT_PATH = "/collections/{collection}/export"
IMPORT_PATH = "/imports"
# A thumbnail travels as its bytes, with the size of its original in these headers.
WIDTH_HEADER, HEIGHT_HEADER = "Emdex-Width", "Emdex-Height"

Q = TypeVar("Q", bound=Request)
A = TypeVar("A", bound=Reply)


@dataclass(frozen=True, eq=False)
class Operation(Generic[Q, A]):
    route: str
    request: type[Q]
    reply: type[A]
    summary: str
    access: Literal["view", "manage"] = "view"
    status: int = 200

    @property
    def verb(self) -> str:
        return self.route.split()[0]

    @property
    def path(self) -> str:
        return self.route.split()[1]

    @property
    def has_body(self) -> bool:
        return self.verb not in ("GET", "DELETE")


class Backend(Protocol):
    """An engine, or a client of a gateway that has one."""

    def call(self, operation: Operation[Q, A], request: Q) -> A: ...

    def export(self, request: OfCollection) -> Iterator[bytes]: ...

    def restore(self, request: c.ImportCollection, archive: IO[bytes]) -> c.CollectionInfo: ...

    def close(self) -> None: ...


_ONE = "/collections/{collection}"

STATUS = Operation("GET /status", Nothing, Status, "Describe the deployment and its workers")

LIST_COLLECTIONS = Operation("GET /collections", Nothing, c.CollectionList, "List collections")
CREATE_COLLECTION = Operation(
    "POST /collections", c.CreateCollection, c.CollectionInfo, "Create a collection", "manage", 201
)
GET_COLLECTION = Operation(f"GET {_ONE}", OfCollection, c.CollectionInfo, "Describe a collection")
UPDATE_COLLECTION = Operation(
    f"PATCH {_ONE}", c.UpdateCollection, c.CollectionInfo, "Change its settings", "manage"
)
DELETE_COLLECTION = Operation(
    f"DELETE {_ONE}", OfCollection, Nothing, "Drop its index; the pictures stay", "manage"
)
VERIFY = Operation(f"POST {_ONE}/verify", OfCollection, Damage, "Check its checksums", "manage")
CHECK_SOURCE = Operation(
    f"GET {_ONE}/source", OfCollection, Nothing, "Check that every query worker can read its source"
)
SET_SCHEDULE = Operation(
    f"PUT {_ONE}/schedule", c.SetSchedule, c.Schedule, "Index it on a schedule", "manage"
)
CLEAR_SCHEDULE = Operation(
    f"DELETE {_ONE}/schedule", OfCollection, Nothing, "Stop its scheduled indexing", "manage"
)

LIST_IMAGES = Operation(f"GET {_ONE}/images", d.ListImages, d.ImagePage, "List images by key")
LIST_KEYS = Operation(f"GET {_ONE}/keys", d.ListKeys, d.KeyPage, "List just the keys")
LIST_VALUES = Operation(
    f"GET {_ONE}/values", d.ListValues, d.ValuePage, "Count the values of a metadata field"
)
_LONG = ", with a filter too long for a URL"
FIND_IMAGES = Operation(f"POST {_ONE}/images", d.ListImages, d.ImagePage, "List images" + _LONG)
FIND_KEYS = Operation(f"POST {_ONE}/keys", d.ListKeys, d.KeyPage, "List keys" + _LONG)
FIND_VALUES = Operation(f"POST {_ONE}/values", d.ListValues, d.ValuePage, "Count values" + _LONG)
SET_METADATA = Operation(
    f"PATCH {_ONE}/metadata", d.SetMetadata, c.MetadataReport, "Set metadata of images", "manage"
)
THUMBNAIL = Operation(f"GET {_ONE}/thumbnail", c.GetThumbnail, c.Thumbnail, "Show a stored image")
PAGES = Operation(f"GET {_ONE}/pages", c.OfImage, c.PageList, "Describe an image's pages")
PREVIEW = Operation(f"POST {_ONE}/preview", c.Preview, c.Thumbnail, "Show an uploaded picture")

SEARCH = Operation(f"POST {_ONE}/search", s.Search, s.SearchReply, "Find the nearest images")
EXPLAIN = Operation(f"POST {_ONE}/explain", s.Explain, s.ExplainReply, "Show where parts match")
COVERAGE = Operation(
    f"POST {_ONE}/coverage", s.Coverage, s.CoverageReply, "Measure each image's share of a part"
)
GEOJSON = Operation(f"POST {_ONE}/geojson", s.Outline, s.FeatureCollection, "Give hits as GeoJSON")
DESCRIBE = Operation(f"POST {_ONE}/describe", s.Describe, s.SignatureData, "Get a part's signature")
SIGNATURE = Operation(
    f"GET {_ONE}/signature", s.GetSignature, s.SignatureData, "Get a stored signature"
)
SCALE = Operation(f"GET {_ONE}/scale", s.OfMethod, s.Scale, "Get D of the ground distance")

_MATERIAL = _ONE + "/materials/{name}"

LIST_MATERIALS = Operation(
    f"GET {_ONE}/materials", OfCollection, m.MaterialList, "List saved materials"
)
SAVE_MATERIAL = Operation(
    f"PUT {_MATERIAL}", m.SaveMaterial, m.MaterialInfo, "Save or replace a material", "manage"
)
GET_MATERIAL = Operation(f"GET {_MATERIAL}", m.OfMaterial, s.MaterialData, "Get a material's marks")
DELETE_MATERIAL = Operation(
    f"DELETE {_MATERIAL}", m.OfMaterial, Nothing, "Delete a material", "manage"
)
MASK = Operation(f"POST {_ONE}/mask", m.GetMask, m.MaskReply, "Show where a material lies")
REVIEW = Operation(
    f"POST {_ONE}/review", m.ReviewMaterial, m.ReviewReply, "Check a material, and suggest marks"
)

SUBMIT_INDEX = Operation(
    f"POST {_ONE}/index-jobs", j.SubmitIndex, j.JobInfo, "Start an index job", "manage", 202
)
SUBMIT_SEARCHES = Operation(
    f"POST {_ONE}/query-jobs", j.SubmitSearches, j.JobInfo, "Start a query job", "view", 202
)
LIST_JOBS = Operation("GET /jobs", j.ListJobs, j.JobList, "List jobs")
GET_JOB = Operation("GET /jobs/{job}", j.OfJob, j.JobInfo, "Follow a job")
CANCEL_JOB = Operation(
    "POST /jobs/{job}/cancel", j.OfJob, j.JobInfo, "Cancel a job, and free its results"
)
JOB_FAILURES = Operation(
    "GET /jobs/{job}/failures", j.JobItems, j.FailurePage, "List an index job's failed files"
)
JOB_SKIPS = Operation(
    "GET /jobs/{job}/skipped", j.JobItems, j.SkipPage, "List the files that an index job skipped"
)
JOB_RESULTS = Operation(
    "GET /jobs/{job}/results", j.ListResults, j.ResultPage, "List a query job's results"
)

OPERATIONS: dict[str, Operation[Any, Any]] = {
    name.lower(): value for name, value in dict(globals()).items() if isinstance(value, Operation)
}
