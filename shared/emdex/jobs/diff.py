"""Comparing a listing with an index, in about 40 bytes an image."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from emdex.emd.signature import Mask
from emdex.index.lookup import HashIndex, hashes, locate, path_of
from emdex.index.manifest import Generation
from emdex.index.segment import read_catalog
from emdex.stores.base import Store

Listed = tuple[str, str]  # key and token


class IndexDiff:
    """The live files of a generation, or those of some keys, ticked off as they are listed."""

    def __init__(
        self, store: Store, collection_id: str, generation: Generation, keys: Sequence[str] | None
    ) -> None:
        if keys is None:
            chosen = [(entry, np.flatnonzero(entry.live())) for entry in generation.segments]
        else:
            found = locate(store, collection_id, generation.segments, keys)
            chosen = [(entry, numbers) for entry, _, numbers in found]
        self._store, self._paths = store, [path_of(collection_id, entry) for entry, _ in chosen]
        self._starts = np.cumsum([0, *(len(numbers) for _, numbers in chosen)])
        size = self._starts[-1]
        self._numbers, self._is_image = np.empty(size, np.int16), np.empty(size, np.bool_)
        self._listed, self._same = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
        self._rejects: dict[int, tuple[str, str | None, str | None]] = {}

        by_key, by_file = np.empty(size, np.int64), np.empty(size, np.int64)
        for (entry, numbers), start in zip(chosen, self._starts.tolist(), strict=False):
            catalog = read_catalog(store, path_of(collection_id, entry))
            positions = slice(start, start + len(numbers))
            self._numbers[positions], self._is_image[positions] = numbers, numbers < entry.images
            by_key[positions] = hashes(catalog.keys)[numbers]
            by_file[positions] = hashes(list(zip(catalog.keys, catalog.tokens, strict=True)))[
                numbers
            ]
            for at in np.flatnonzero(numbers >= entry.images).tolist():
                key, reason = catalog.keys[numbers[at]], catalog.reasons[numbers[at] - entry.images]
                self._rejects[start + at] = key, reason, catalog.kinds.get(key)
        if keys is not None:  # a file that is asked for by name gets another chance
            by_file[~self._is_image] = 0
        self._by_key, self._by_file = HashIndex(by_key), HashIndex(by_file)

    def images_among(self, keys: Sequence[str], *, tick: bool = True) -> Mask:
        """Which of these keys are images here."""
        present, positions = self._by_key.find(hashes(keys))
        self._listed[positions] |= tick
        present[present.copy()] = self._is_image[positions]
        return present

    def changed(self, files: Sequence[Listed]) -> list[Listed]:
        """Tick off these files, and give those that are new or have another token."""
        same, positions = self._by_file.find(hashes(files))
        self._same[positions] = self._listed[positions] = True
        others = list(compress(files, (~same).tolist()))
        self.images_among([key for key, _ in others])
        return others

    def unchanged(self) -> tuple[int, list[tuple[str, str | None, str | None]]]:
        """The number of unchanged images, and the key, reason and kind of each other such file."""
        rejects = [reject for position, reject in self._rejects.items() if self._same[position]]
        return int((self._same & self._is_image).sum()), rejects

    def listed_images(self) -> int:
        return int((self._is_image & self._listed).sum())

    def unlisted(self) -> Iterator[tuple[str, str | None]]:
        """The key of each file that was not ticked off, and its digest if it is an image."""
        for path, start, end in zip(self._paths, self._starts, self._starts[1:], strict=False):
            if numbers := self._numbers[start:end][~self._listed[start:end]].tolist():
                catalog = read_catalog(self._store, path)
                for number in numbers:
                    yield (
                        catalog.keys[number],
                        catalog.digests[number] if number < catalog.images else None,
                    )
