import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["POT_BACKEND_DISABLE_PYTORCH"] = "1"  # or importing the oracle imports torch

pytest.register_assert_rewrite("tests.answers")
pytest_plugins = ["tests.servers", "tests.deployments"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
