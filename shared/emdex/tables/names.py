"""Which image a name in a spreadsheet means."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from emdex.values import folded


def _path(name: str) -> str:
    return folded(name).strip().removeprefix("./")


class Names:
    def __init__(self, keys: Iterable[str], source: str) -> None:
        self._keys = dict.fromkeys(keys)
        self._source = _path(source).rstrip("/")

    def __len__(self) -> int:
        return len(self._keys)

    def is_file(self, text: str) -> bool:
        """Whether it ends as the collection's files do, be it one of them or not."""
        return "." in text and text.rpartition(".")[2].lower() in self._extensions

    @cached_property
    def _extensions(self) -> set[str]:
        return {key.rpartition(".")[2].lower() for key in self._keys}

    @cached_property
    def _indexes(self) -> list[dict[str, list[str]]]:
        """By path, by file name, and by either without its extension: closest first."""
        paths, names, stems = (defaultdict[str, list[str]](list) for _ in range(3))
        for key in self._keys:
            path = _path(key)
            folder, slash, name = path.rpartition("/")
            paths[path].append(key)
            names[name].append(key)
            if stem := name.rpartition(".")[0]:
                for short in {stem, folder + slash + stem}:
                    stems[short].append(key)
        return [paths, names, stems]

    def meant_by(self, name: str) -> list[str]:
        """The keys that it may mean: one, if it is neither unknown nor ambiguous."""
        if name in self._keys:
            return [name]
        path = _path(name)
        found = next((index[path] for index in self._indexes if path in index), None)
        if found:
            # Files that differ in letter case alone are still told apart by it.
            exact = name.replace("\\", "/")
            return [exact] if exact in found else found
        # A longer path counts only if it leads through the source: old/a.jpg is not a.jpg.
        folder = "/" + self._source.rpartition("/")[2] + "/"
        tails = [path.removeprefix(self._source + "/"), f"/{path}".partition(folder)[2]]
        tails += [path[1:]] if path.startswith("/") else []
        return next((self._indexes[0][tail] for tail in tails if tail in self._indexes[0]), [])
