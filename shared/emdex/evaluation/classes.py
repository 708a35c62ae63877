"""Folders as classes, and the images that are drawn from them as queries."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from emdex.emd.signature import Floats
from emdex.errors import InvalidRequest


def class_of(key: str) -> str:
    """The folder that holds the image; empty at the top of the source."""
    return key.rpartition("/")[0]


@dataclass(frozen=True)
class Classes:
    members: Mapping[str, Sequence[str]]  # of each folder with two images or more, all sorted
    images: int  # those in no class too

    @classmethod
    def of(cls, keys: Iterable[str]) -> "Classes":
        folders = defaultdict(list)
        for key in sorted(keys):
            folders[class_of(key)].append(key)
        members = {name: held for name, held in sorted(folders.items()) if name and len(held) > 1}
        if not folders:
            raise InvalidRequest("the collection has no images: index it first")
        if not members:
            raise InvalidRequest(
                "no folder below the source holds two images: put each class in a folder of its own"
            )
        if len(folders) == 1:
            raise InvalidRequest(
                f"all images are in the folder {next(iter(folders))!r}, so no hit could be wrong: "
                "put each class in a folder of its own"
            )
        return cls(members, sum(map(len, folders.values())))

    @property
    def classified(self) -> int:
        return sum(map(len, self.members.values()))

    def right_answers(self, query: str) -> int:
        return len(self.members[class_of(query)]) - 1

    def sample(self, count: int, seed: int) -> list[str]:
        """One query from each class while they last, then more in proportion to size.

        The queries of a class stand together, so a slice with a step is stratified too.
        """
        generator = random.Random(seed)
        # Adams's apportionment: a class of n claims its queries at 0, 1/n, 2/n and so on.
        claims = sorted(
            (at / len(keys), generator.random(), name)
            for name, keys in self.members.items()
            for at in range(min(len(keys), count))
        )
        counts = Counter(name for *_, name in claims[:count])
        return [
            key
            for name, keys in self.members.items()
            for key in generator.sample(keys, counts[name])
        ]

    def shares(self, queries: Sequence[str]) -> Floats:
        """Each query's weight in a mean: it stands for an equal part of its class. Sums to 1."""
        names = [class_of(query) for query in queries]
        counts = Counter(names)
        represented: Floats = np.array([len(self.members[name]) / counts[name] for name in names])
        return represented / float(represented.sum())
