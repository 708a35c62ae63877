"""What one request may ask for. Limits of pictures are in emdex.images.limits."""

MAX_K = 10_000
MAX_OFFSET = 100_000
MAX_PARTS = 8
MAX_MARKS = 1_000  # in one material
MAX_CORNERS = 100_000  # in one ring of a polygon
MAX_RINGS = 1_000  # in one polygon
MAX_MATERIALS = 200  # saved in one collection
MAX_MATERIAL_BYTES = 256 << 20  # of the pictures and masks that a saved material keeps
MAX_CLUSTERS = 256  # in a signature that the caller supplies
MIN_FRACTION = 1e-6
MAX_BATCH = 1_000  # searches in one query job
MAX_KEYS = 10_000  # keys named in one index job
MAX_PAGE = 1_000
MAX_KEY_PAGE = 100_000
MAX_PATTERNS = 100
MAX_FIELDS = 100  # metadata fields in one collection
MAX_TEXT = 4_096  # characters in a key, a source or a metadata value
MAX_CHOICES = 10_000  # values in a "one of" filter
MAX_WAITING_JOBS = 100  # index jobs of one collection, and query jobs in all
JOB_RETENTION_DAYS = 7
RESULTS_SAFE_HOURS = 24  # after this, a query job's results may give way to those of newer jobs
RESULT_PAGE_BYTES = 1 << 20  # results are stored, and read, in pieces that end once past this
