"""Whole processes on ten photos: the first index run and search after an install, and later."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks import crops
from tests.benchmarks.quality import print_table
from tests.deployments import EMDEX


def main():
    with tempfile.TemporaryDirectory() as scratch:
        (photos := Path(scratch, "photos")).mkdir()
        for path in crops.pictures()[0][:10]:
            shutil.copy(path, photos)
        env = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/kernels", "EMDEX_DATA": f"{scratch}/d"}
        search = ["search", "c", min(photos.iterdir()), "--box", "0,0,99,99", "--fraction", "0.2"]

        def seconds(*arguments):
            """Wall time, and the processor time of the command and its workers."""
            before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*EMDEX, *arguments], env=env, check=True, capture_output=True)
            after = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            return np.subtract(after, before)

        rows = {
            "the first index run": seconds("index", "c", photos),
            "the first search": seconds(*search),
            "a later search": np.median([seconds(*search) for _ in range(7)], axis=0),
        }
    heads = ["", "wall s", "processor s"]
    print_table(heads, [[name, *(f"{s:.2f}" for s in times)] for name, times in rows.items()])


if __name__ == "__main__":
    main()
