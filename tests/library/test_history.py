"""Random histories through both deployments, compared with a plain model after every step.

EMDEX_TEST_STEPS=10000 runs a long one.
"""

import os
import random
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

import emdex
from tests.answers import PROBE
from tests.pictures import KINDS, png, texture, write_files

STEPS = int(os.environ.get("EMDEX_TEST_STEPS", 300))
PICTURES = [png(texture(kind, seed, 48)) for kind in KINDS for seed in range(8)]
BROKEN = None  # in place of a picture's number
KEYS = [f"{folder}/{name}.png" for folder in "abcd" for name in range(8)]
SIDES = (768, 40)


class Model:
    """What the source holds, and what the manual says that the index then does."""

    def __init__(self):
        self.files, self.unreadable = {}, set()
        self.index, self.metadata = {}, {}
        self.side = self.wanted_side = SIDES[0]
        self.arrivals = set()  # new keys of moved files, which a stopped job has published

    def run(self, keys, allow_removal):
        """Apply a whole job, and give its count of moves. None, and no change, if it is refused."""
        rebuild = self.side != self.wanted_side
        whole = keys is None or rebuild
        looked = {*self.files, *self.index} if whole else set(keys)
        after = {key: n for key, n in self.index.items() if not rebuild and key not in looked}
        for key in looked & self.files.keys():
            if key not in self.unreadable:
                after[key] = self.files[key]
            elif not rebuild:
                after[key] = self.index.get(key)
        after = {key: n for key, n in after.items() if n is not BROKEN}
        lost = self.index.keys() - after.keys()
        new = (after.keys() - self.index.keys()) | (self.arrivals & after.keys())

        moves, renamed = 0, {}
        for n in set(after.values()):
            sources = sorted(k for k in lost - self.files.keys() if self.index[k] == n)
            targets = sorted(k for k in new if after[k] == n)
            pairs = certain_pairs(sources, targets)
            sources.sort(key=lambda key: key not in pairs)
            moves += min(len(sources), len(targets))
            lost -= set(sources[: len(targets)])
            renamed |= pairs

        permitted = set() if not allow_removal else lost if keys is None else lost & set(keys)
        if 2 * len(lost - permitted) > len(self.index) - len(permitted):
            return None
        if (lost - permitted) & self.unreadable:
            return None
        for old, key in renamed.items():
            self.metadata[key] = self.metadata.get(key, {}) | self.metadata.pop(old, {})
        self.index, self.side = after, self.wanted_side
        self.arrivals = set() if keys is None else self.arrivals
        return moves


def certain_pairs(old, new):
    if len(old) == len(new) == 1:
        return {old[0]: new[0]}
    names = [[key[2:] for key in keys] for keys in (old, new)]
    return {
        key: new[names[1].index(key[2:])]
        for key in old
        if names[0].count(key[2:]) == names[1].count(key[2:]) == 1
    }


class History:
    def __init__(self, library, folder, distances, workers, seed):
        self.rng, self.model, self.seen = random.Random(seed), Model(), Counter()
        self.source, self.distances, self.workers = folder / "source", distances, workers
        for name in "abcd":
            (self.source / name).mkdir(parents=True)
        for n, key in enumerate(KEYS[::2]):
            self.write(key, n)
        self.collection = library.create_collection("c", self.source)

    def some(self, keys, most):
        return self.rng.sample(sorted(keys), min(len(keys), self.rng.randint(1, most)))

    def write(self, key, n):
        self.unlink(key)
        # Its own time for each write, as the file system's clock may not have moved.
        write_files(self.source, {key: b"" if n is BROKEN else PICTURES[n]})
        os.utime(self.source / key, ns=(0, self.rng.getrandbits(58)))
        self.model.files[key] = n

    def unlink(self, key):
        (self.source / key).unlink(missing_ok=True)
        self.model.files.pop(key, None)
        self.model.unreadable.discard(key)

    def add(self):
        for key in self.some(set(KEYS) - self.model.files.keys(), 5):
            self.write(key, self.rng.randrange(len(PICTURES)))

    def edit(self):
        for key in self.some(self.model.files, 3):
            self.write(key, self.rng.randrange(len(PICTURES)))

    def spoil(self):
        for key in self.some(self.model.files, self.rng.choice([1, 1, 1, 32])):
            self.write(key, BROKEN)

    def move(self):
        free = self.some(set(KEYS) - self.model.files.keys(), self.rng.choice([2, 32]))
        for old, new in zip(self.some(self.model.files, 32), free, strict=False):
            self.write(new, self.model.files[old])
            self.unlink(old)

    def delete(self):
        for key in self.some(self.model.files, self.rng.choice([2, 2, 2, 32])):
            self.unlink(key)

    def make_unreadable(self):
        for key in self.some(self.model.files, 2):
            self.write(key, self.model.files[key])
            (self.source / key).chmod(0)
            self.model.unreadable.add(key)

    def mend(self):
        for key in sorted(self.model.unreadable):
            self.write(key, self.model.files[key])

    def set_metadata(self):
        changes = {key: {"tag": self.rng.randrange(10**6)} for key in self.some(KEYS, 12)}
        self.collection.set_metadata(changes)
        self.model.metadata |= changes

    def change_settings(self):
        self.model.wanted_side = self.rng.choice(SIDES)
        self.collection.update(longest_side=self.model.wanted_side)

    def lose_the_source(self):
        away = self.source.rename(self.source.with_name("away"))
        assert self.collection.index(allow_removal=self.rng.random() < 0.5).wait().state == "failed"
        away.rename(self.source)

    def cancel(self):
        self.index(lambda job: job.cancel())

    def kill(self):
        def kill_workers(job):
            for process in self.workers():
                with suppress(psutil.NoSuchProcess):
                    process.kill()

        self.index(kill_workers)

    def index(self, mishap=None):
        model, rng = self.model, self.rng
        rebuild = model.side != model.wanted_side
        if not model.files:
            self.add()
        if rebuild and self.seen["stopped rebuild"]:  # what that had read cannot be seen from here
            self.mend()
        keys = self.some(KEYS, 12) if rng.random() < 0.2 and not model.arrivals else None
        allow_removal = rng.random() < 0.2
        job = self.collection.index(keys, allow_removal=allow_removal)
        if mishap:
            time.sleep(rng.uniform(0, 0.08))
            mishap(job)
        job.wait(120)

        removed = model.index.keys() - set(self.collection.keys())
        swapped = rebuild and not self.collection.info().needs_rebuild
        if job.state == "cancelled" and not removed and not swapped:
            self.stopped(rebuild, keys)
        elif (moves := model.run(keys, allow_removal)) is None:
            assert (job.state, "nothing was removed" in job.error) == ("failed", True)
            self.seen["refused"] += 1
            self.stopped(rebuild, keys)
        else:
            assert job.state != "failed" or job.error.startswith("every file failed"), job.error
            assert job.moved == moves
            self.seen["moved"] += moves
            self.seen["stopped rebuild"] = 0

    def stopped(self, rebuild, keys):
        """A job that did not reach its end may have added or updated any of its files."""
        model = self.model
        self.seen["stopped rebuild"] += rebuild
        looked = model.index.keys() if keys is None else model.index.keys() & set(keys)
        gone = {model.index[key] for key in looked - model.files.keys()}
        for key, distance in self.hits().items():
            n = model.files.get(key)
            if not rebuild and n is not BROKEN and distance == self.distances[model.side][n]:
                if key not in model.index and n in gone:
                    model.arrivals.add(key)
                model.index[key] = n

    def hits(self):
        return {hit.key: hit.distance for hit in self.collection.search(emdex.Part(PROBE), k=99)}

    def check(self):
        model = self.model
        images = {image.key: image.metadata for image in self.collection.images()}
        assert images == {key: model.metadata.get(key, {}) for key in model.index}
        assert self.hits() == {key: self.distances[model.side][n] for key, n in model.index.items()}


WEIGHTS = {
    "add": 16, "edit": 8, "spoil": 3, "move": 12, "delete": 8, "make_unreadable": 4, "mend": 4,
    "set_metadata": 12, "change_settings": 3, "lose_the_source": 2, "index": 22, "cancel": 5,
    "kill": 1,
}  # fmt: skip


@pytest.fixture(scope="module")
def distances(tmp_path_factory):
    """By working size, each picture's distance from the probe, from a fresh build."""
    folder, found = tmp_path_factory.mktemp("reference"), {}
    source = write_files(folder / "source", {f"{n}.png": data for n, data in enumerate(PICTURES)})
    with emdex.open(folder / "index") as library:
        for side in SIDES:
            collection = library.create_collection(str(side), source, longest_side=side)
            collection.index().wait()
            hits = collection.search(emdex.Part(PROBE), k=99)
            found[side] = {int(hit.key.removesuffix(".png")): hit.distance for hit in hits}
            assert len(set(found[side].values())) == len(PICTURES)
    return found


@pytest.mark.timeout(300 + STEPS)
def test_a_random_history_agrees_with_the_model(library, distances, tmp_path, traps, request):
    def workers():
        if library.status().deployment == "cluster":
            (worker,) = request.getfixturevalue("cluster").workers["index"]
            return psutil.Process(worker.pid).children()
        mine = psutil.process_iter(["ppid", "cmdline"])
        return [p for p in mine if p.info["ppid"] == os.getpid() and "LokyProcess" in str(p.info)]

    history = History(library, tmp_path, distances, workers, seed=STEPS)
    steps = history.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)
    for number, step in enumerate(steps):
        print(number, step)
        getattr(history, step)()
        history.check()
    print(Counter(steps), history.seen)
    assert set(steps) == set(WEIGHTS)
    assert min(history.seen["moved"], history.seen["refused"]) > 0
