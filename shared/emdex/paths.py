"""Paths as people type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` raises on a name such as `~$stock.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
