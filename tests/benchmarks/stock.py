"""Collections of real crops for the benchmarks, built once and kept under build/."""

import io
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import emdex
from emdex.emd.signature import SignatureTable
from emdex.index.collection import read_snapshot
from emdex.index.lookup import path_of
from emdex.index.segment import read_table
from tests.benchmarks import crops

BUILD = Path(__file__).resolve().parents[2] / "build" / "bench"
PICTURES, INDEX = BUILD / "crops", BUILD / "index"
METHODS = ["texture", "haar", "moments"]
CLASS_SIZE = 1000


def key_of(number):
    return f"{number // CLASS_SIZE:03}/{number:06}.jpg"


def _write(number):
    path = PICTURES / key_of(number)
    path.parent.mkdir(parents=True, exist_ok=True)
    crops.crop(number).save(path.with_name(f".{path.name}"), quality=88)
    path.with_name(f".{path.name}").replace(path)


def folder(count):
    """A folder of the first `count` crops, as hard links to one set of files."""
    with ProcessPoolExecutor() as pool:
        missing = [n for n in range(count) if not (PICTURES / key_of(n)).exists()]
        list(pool.map(_write, missing, chunksize=500))
    own = BUILD / f"crops-{count}"
    for key in map(key_of, range(count)):
        if not (own / key).exists():
            (own / key).parent.mkdir(parents=True, exist_ok=True)
            os.link(PICTURES / key, own / key)
    return own


def collection(library, count, methods=METHODS):
    """`count` crops, with the fields `lot` (0 to 99) and `sku` (five images each)."""
    name = "-".join(["crops", str(count), *([] if methods == METHODS else methods)])
    made = library.create_collection(name, folder(count), methods=methods, exist_ok=True)
    made.index().wait()
    assert len(made) == count
    if not made.info().fields:
        made.set_metadata({key_of(n): {"lot": n % 100, "sku": f"p{n // 5}"} for n in range(count)})
    return made


def signatures(method, count):
    """The table of `count` crops as an index holds them, and the total of their sums."""
    with opened() as library:
        methods = METHODS if method.name in METHODS else [method.name]
        store = library.backend.store
        snapshot = read_snapshot(store, collection(library, count, methods).name)
        live = snapshot.manifest.live
        paths = [path_of(snapshot.record.id, entry) for entry in live.segments]
        tables = [read_table(store, path, method.name).tables[method.name] for path in paths]
    return SignatureTable.join(tables), live.sums[method.name]


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=88)
    return file.getvalue()


def boxed_queries(count):
    """(JPEG, box) from pictures that give no crops."""
    for picture, mask in crops.queries(count):
        ys, xs = np.nonzero(mask)
        yield (
            jpeg(picture.pixels),
            tuple(map(int, (xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1))),
        )


def opened():
    return emdex.open(INDEX)
