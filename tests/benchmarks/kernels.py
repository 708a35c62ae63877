"""Times exact search beside its peers: `python -m tests.benchmarks.kernels --images N`."""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import faiss
import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from emdex.emd.coverage import coverage
from emdex.emd.ranking import Candidates, nearest, prepare
from emdex.emd.reference import _pot
from emdex.emd.terms import EmdTerm, VectorTerm
from emdex.methods import get_method
from tests.benchmarks import crops, stock

SEGMENT = 2048
QUERIES = 20
PEER_SAMPLE = 200  # images that the loops over cv2 and POT are timed on, for each query
WIDE_SIZES = (1000, 100_000)
VECTOR_METHODS = ("haar", "moments")


def seconds(work, inputs, clock=time.thread_time):
    """The mean over the inputs of the best of three runs. Each run goes through all of them."""
    times = np.empty((3, len(inputs)))
    for run, at in np.ndindex(times.shape):
        start = clock()
        work(inputs[at])
        times[run, at] = clock() - start
    return float(times.min(axis=0).mean())


def _loop(table, solve, term):
    """What one would write without emdex: all ground distances at once, then a call an image."""
    part = term.parts[0]
    spans = cdist(part.versions[0].centers, table.centers * (table.grid or 1), "cityblock")
    costs = 1 - np.exp(-spans / term.scale)
    supply, weights = part.versions[0].weights * part.fraction, table.weights / 32768
    solve(supply, weights, costs, list(map(slice, table.offsets[:-1], table.offsets[1:])))


def _with_cv2(supply, weights, costs, images):
    supply, weights, costs = (array.astype(np.float32) for array in (supply, weights, costs))
    for image in images:
        cv2.EMD(supply[:, None], weights[image, None], cv2.DIST_USER, costs[:, image])


def _with_pot(supply, weights, costs, images):
    supply = np.append(supply, max(1 - supply.sum(), 0))
    costs = np.vstack([costs, np.zeros(len(weights))])
    for image in images:
        _pot().emd2(supply, weights[image], np.ascontiguousarray(costs[:, image]))


def faiss_seconds(images):
    random, index = np.random.default_rng(0), faiss.IndexFlatIP(384)
    index.add(random.random((images, 384), np.float32))
    return seconds(lambda query: index.search(query, 10), random.random((3, 1, 384), np.float32))


class Bench:
    def __init__(self, name, real):
        self.method, self.real = get_method(name), real
        self.method.load()
        self.table, sums = stock.signatures(self.method, real)
        self.scale = self.method.scale(sums, real)
        self.views = list(crops.queries(QUERIES))
        self.boxes = [self.method.describe(*view) for view in self.views]
        self.wholes = [self.method.describe(picture) for picture, _ in self.views]
        self.rows = []

    def term(self, *parts, colour=1.0, any_camera=False, any_rotation=False):
        """Each part is (versions, fraction)."""
        emphasis = self.method.emphasis(colour, any_camera)
        emphasis = self.method.isotropic(emphasis) if any_rotation else emphasis
        wanted = tuple(self.method.part(*part, emphasis / self.scale, any_camera) for part in parts)
        return EmdTerm(self.method.name, 1.0, wanted, self.scale, emphasis)

    def partials(self, fraction=0.2, **options):
        return [[self.term(([box], fraction), **options)] for box in self.boxes]

    def whole_images(self):
        return [[self.term(([whole], 1.0))] for whole in self.wholes]

    def tables(self, table, images):
        """Segments of real crops, or, past their number, of their clusters mixed."""
        for start in range(0, images, SEGMENT):
            rows = np.arange(start, min(start + SEGMENT, images))
            random = np.random.default_rng(start)
            yield table.take(rows) if images <= self.real else crops.mixed(table, len(rows), random)

    def report(self, work, images, taken, **peers):
        data = "real crops" if images <= self.real else "mixed clusters"
        peers = {name: round(peer * 1e3, 3) for name, peer in peers.items()}
        milliseconds = round(taken * 1e3, 3)
        self.rows.append(
            {"work": work, "images": images, "data": data, "ms": milliseconds, "peers_ms": peers}
        )
        beside = "".join(
            f"  {n} {ms:,.1f} ms ({ms / milliseconds:.2f}x)" for n, ms in peers.items()
        )
        print(f"{images:>9,} {data:14} {work:34} {milliseconds:9.2f} ms{beside}", flush=True)

    def loops(self, queries):
        """Seconds an image."""
        sample, terms = self.table.take(np.arange(PEER_SAMPLE)), [terms[0] for terms in queries]
        solvers = {"cv2": _with_cv2, "pot": _with_pot}
        return {
            name: seconds(partial(_loop, sample, solve), terms) / PEER_SAMPLE
            for name, solve in solvers.items()
        }

    def load(self, images):
        tables, start = list(self.tables(self.table, images)), time.thread_time()
        segments = [Candidates({self.method.name: prepare(one)}) for one in tables]
        self.report("prepare", images, time.thread_time() - start)
        size = sum(segment.tables[self.method.name].nbytes for segment in segments) // images
        self.rows[-1]["bytes_an_image"] = size
        print(f"{'':25}{size} bytes an image")
        return segments

    def headline(self, segments, images, loops):
        search = partial(nearest, segments=segments, k=10)
        for work, queries in (("partial", self.partials()), ("whole", self.whole_images())):
            peers = {name: each * images for name, each in loops[work].items()}
            peers["faiss"] = faiss_seconds(images)
            self.report(f"{work} top 10", images, seconds(search, queries), **peers)
            taken = seconds(partial(search, threads=2), queries, time.perf_counter)
            self.report(f"{work} top 10, two cores", images, taken)

    def versions(self, any_rotation, any_scale, any_camera=False):
        options = {"any_rotation": any_rotation, "any_camera": any_camera}
        found = [
            self.method.versions(*view, any_rotation=any_rotation, any_scale=any_scale)
            for view in self.views
        ]
        return [[self.term((versions, 0.2), **options)] for versions in found]

    def fused(self, segments, images):
        """Segments that also have the vector methods, and a term of each for every query."""
        terms = []
        for method in map(get_method, VECTOR_METHODS):
            tables = self.tables(stock.signatures(method, self.real)[0], images)
            segments = [
                replace(
                    segment, tables={**segment.tables, method.name: prepare(table, coded=False)}
                )
                for segment, table in zip(segments, tables, strict=True)
            ]
            term = partial(VectorTerm, method.name, 0.5 / method.spread)
            vectors = [method.describe(picture).centers[0] for picture, _ in self.views]
            terms.append([term(vector, method.metric, method.emphasis()) for vector in vectors])
        return segments, list(zip(*terms, strict=True))

    def wide(self, segments, images):
        def row(work, queries, k=10, among=segments):
            self.report(work, images, seconds(partial(nearest, segments=among, k=k), queries))

        def each(field, draw):
            sizes = [len(segment.tables[self.method.name].table) for segment in segments]
            return [replace(s, **{field: draw(n)}) for s, n in zip(segments, sizes, strict=True)]

        random, partials, wholes = np.random.default_rng(0), self.partials(), self.whole_images()
        for fraction in (0.01, 0.9):
            row(f"fraction {fraction}", self.partials(fraction))
        pairs = zip(self.boxes[::2], self.boxes[1::2], strict=True)
        row("two parts", [[self.term(([a], 0.1), ([b], 0.1))] for a, b in pairs])
        for colour in (0, 0.5, 20):
            row(f"colour {colour}", self.partials(colour=colour))
        row("any_camera", self.partials(any_camera=True))
        row("any_rotation", self.versions(any_rotation=True, any_scale=False))
        row("any_scale", self.versions(any_rotation=False, any_scale=True))
        row("all three any_ options", self.versions(True, True, any_camera=True))
        for share in (0.5, 0.1, 0.01):
            among = each("allowed", lambda n, share=share: random.random(n) < share)
            row(f"filter that keeps {share:.0%}", partials, among=among)
        for count in (5, images // 5):
            among = each("groups", partial(random.integers, 0, count, dtype=np.int32))
            row(f"{count:,} groups", partials, among=among)
        for work, queries in (("partial", partials), ("whole", wholes)):
            row(f"{work} top 1,000", queries[:5], 1000)
            row(f"{work}, all ranked", queries[:1], images)
        among, vectors = self.fused(segments, images)
        row("haar + moments", vectors, among=among)
        all_three = [[*emd, *others] for emd, others in zip(wholes, vectors, strict=True)]
        row("whole + haar + moments", all_three, among=among)
        tables = [segment.tables[self.method.name] for segment in segments]
        taken = seconds(lambda q: [coverage(q[0], table, 0.4) for table in tables], partials[:5])
        self.report("coverage", images, taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="the largest collection")
    parser.add_argument("--real", type=int, default=100_000, help="the most crops to describe")
    parser.add_argument("--method", default="texture")
    parser.add_argument("--json", type=Path, help="a file for the rows")
    args = parser.parse_args()
    sizes = sorted({10**power for power in range(3, 8) if 10**power < args.images} | {args.images})
    with threadpool_limits(1):
        bench = Bench(args.method, min(args.real, args.images))
        loops = {
            "partial": bench.loops(bench.partials()),
            "whole": bench.loops(bench.whole_images()),
        }
        nearest(bench.partials()[0], [Candidates({args.method: prepare(bench.table)})], 1)
        print(
            f"{args.method}: {np.diff(bench.table.offsets).mean():.1f} clusters an image and "
            f"{np.mean([len(box.weights) for box in bench.boxes]):.1f} a box, "
            f"{bench.method.dimensions} dimensions. Processor time, or wall time on two cores.\n"
            f"cv2 and pot are loops timed on {PEER_SAMPLE} images and multiplied up; faiss is a "
            "flat scan of 384 floats an image. In brackets: the peer's time over ours."
        )
        for images in sizes:
            segments = bench.load(images)
            bench.headline(segments, images, loops)
            if images in WIDE_SIZES or images == args.images < max(WIDE_SIZES):
                bench.wide(segments, images)
    if args.json:
        args.json.write_text(json.dumps(bench.rows, indent=1))


if __name__ == "__main__":
    main()
