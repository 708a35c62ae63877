"""The public images beside the checkout, which only tests and benchmarks may read."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("EMDEX_TEST_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = SHARED / "data"
