"""Indexing beside its peer, on one core and two, and indexing again beside a bare listing."""

import argparse
import os
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import scipy.fft
from PIL import Image
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import emdex
from tests.benchmarks import crops, stock
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import timed

PHOTOS, PEER_PHOTOS, SIZE = 2000, 20, (768, 512)


def photos():
    """Distinct 768 x 512 JPEGs, cut from the largest photos at about their own scale."""
    folder, random = stock.BUILD / "photos", np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [path for path in crops.pictures()[0] if "animals" in path.parts]
    for number in range(len(list(folder.iterdir())), PHOTOS):
        with Image.open(paths[number % len(paths)]) as image:
            w = min(image.width, image.height * 1.5) * random.uniform(0.85, 1)
            x, y = random.uniform(0, [image.width - w, image.height - w / 1.5])
            cut = image.convert("RGB").resize(SIZE, box=(x, y, x + w, y + w / 1.5))
        cut.save(folder / f"{number}.jpg", quality=90)
    return folder


def peer_seconds(folder):
    """A photo through a full-size bank of 24 filters in single precision, then k-means."""
    v, u = np.meshgrid(*map(np.fft.fftfreq, SIZE[::-1]), indexing="ij")
    bank = []
    for octave, angle in np.ndindex(4, 6):
        c, s = np.cos(angle * np.pi / 6), np.sin(angle * np.pi / 6)
        along, across = (u * c + v * s) * 2**octave, (v * c - u * s) * 2**octave
        bank.append(np.exp(-0.5 * (((along - 0.4) / 0.1132) ** 2 + (across / 0.0858) ** 2)))
    bank = np.array(bank, np.float32)
    samples = np.random.default_rng(0).choice(SIZE[0] * SIZE[1], 4096, replace=False)

    def describe(number):
        with Image.open(folder / f"{number}.jpg") as image:
            spectrum = scipy.fft.fft2(np.asarray(image.convert("L"), np.float32))
        energy = [np.abs(scipy.fft.ifft2(spectrum * one).ravel()[samples]) for one in bank]
        KMeans(32, n_init=1, random_state=0).fit(np.array(energy).T)

    with threadpool_limits(1):
        return np.mean(timed(describe, range(PEER_PHOTOS)))


@contextmanager
def on_cores(count):
    """Processes that start inside, and this one, run on so many cores."""
    cores = sorted(os.sched_getaffinity(0))
    os.environ["EMDEX_CORES"] = str(count)
    os.sched_setaffinity(0, cores[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        del os.environ["EMDEX_CORES"]


def job_seconds(library, source):
    """A whole job, from submitting it to its end, once the workers have loaded their kernels."""
    warm = library.create_collection("warm", source, include=["1?.jpg", "1??.jpg"])
    timed_one = library.create_collection("timed", source)
    warm.index().wait()
    start = time.perf_counter()
    assert timed_one.index().wait().added == PHOTOS
    taken = time.perf_counter() - start
    warm.delete()
    return taken / PHOTOS


@contextmanager
def peak_memory():
    """The most that any one worker process held meanwhile, in bytes, as a list of one."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.2):
            for child in psutil.Process().children():
                peak[0] = max(peak[0], child.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def touched_seconds(collection, source):
    """A run in which every file has a new token and its old bytes."""
    for path in source.rglob("*.jpg"):
        path.touch()
    start = time.perf_counter()
    job = collection.index().wait()
    assert job.total == job.unchanged == len(collection)
    return (time.perf_counter() - start) / job.total


def walk(folder):
    with os.scandir(folder) as entries:
        return sum(walk(entry) if entry.is_dir() else entry.stat().st_size > 0 for entry in entries)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    images, source = parser.parse_args().images, photos()

    peer, rows = peer_seconds(source), []
    rows.append(["SciPy FFT bank and scikit-learn k-means, one core", f"{peer * 1e3:.1f}", ""])
    for cores in (1, 2):
        with on_cores(cores), tempfile.TemporaryDirectory() as data:
            with emdex.open(data) as library:
                each = job_seconds(library, source)
                touched = touched_seconds(library.collection("timed"), source)
            stored = sum(path.stat().st_size for path in Path(data).rglob("*")) // PHOTOS
        rows.append(
            [f"emdex, file to store, {cores} core(s)", f"{each * 1e3:.2f}", f"{peer / each:.1f}x"]
        )
        rows.append(["the same photos, touched", f"{touched * 1e3:.2f}", ""])
    print(f"Indexing {PHOTOS:,} JPEGs of 768 x 512 with texture; {stored:,} bytes each in SQLite")
    print_table(["", "ms a photo", "against the peer"], rows)

    rows = []
    for count in (images // 10, images):
        with tempfile.TemporaryDirectory() as data, emdex.open(data) as library:
            source = stock.folder(count)
            collection = library.create_collection("c", source, methods=["haar"])
            with peak_memory() as peak:
                collection.index().wait()
            listing = min(timed(walk, [source] * 5))
            again = min(timed(lambda c: c.index().wait(), [collection] * 5))
            one = min(timed(lambda c: c.index([stock.key_of(7)]).wait(), [collection] * 5))
        times = [f"{seconds * 1e3:.0f}" for seconds in (listing, again, one)]
        rows.append([f"{count:,}", *times, f"{again / listing:.2f}x", f"{peak[0] >> 20}"])
    print("Indexing again, with nothing changed; memory is the peak of a worker in the first run")
    print_table(["images", "listing, ms", "a run, ms", "one key, ms", "run / listing", "MiB"], rows)


if __name__ == "__main__":
    main()
