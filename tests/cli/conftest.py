import json
import os
import sys
from dataclasses import dataclass

import pytest

import emdex
from emdex_services.__main__ import main
from tests.pictures import halves, png, sample_files, texture, write_files


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def keys(self):
        return [hit["key"] for hit in self.json]

    @property
    def complaint(self):
        """The one line of a command that failed."""
        assert (self.code, self.out) == (1, "")
        (line,) = self.err.splitlines()
        return line.removeprefix("emdex: ")


@pytest.fixture(autouse=True)
def clean_shell(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("EMDEX_", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs `emdex` in this process: the words of a line, and then further arguments."""

    def run(line, *arguments):
        monkeypatch.setattr(sys, "argv", ["emdex", *line.split(), *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def photos(tmp_path):
    return write_files(tmp_path / "photos", sample_files(each=1))


@pytest.fixture(scope="session")
def _shop(tmp_path_factory):
    files = sample_files(each=3) | {"mixed.png": png(halves("stripes", "dots"))}
    source, data = (
        write_files(tmp_path_factory.mktemp("shop"), files),
        tmp_path_factory.mktemp("data"),
    )
    with emdex.open(data) as library:
        shop = library.create_collection(
            "shop", source, methods=["texture", "haar", "moments"], key_pattern="{kind}/{lot}.png"
        )
        shop.index().wait()
        yield data, shop


@pytest.fixture
def shop(_shop, tmp_path, monkeypatch):
    """A collection that commands find through EMDEX_DATA, and two pictures to look for."""
    data, collection = _shop
    monkeypatch.setenv("EMDEX_DATA", str(data))
    queries = {"q.png": png(halves("stripes", "dots", 5)), "dots.png": png(texture("dots", 7))}
    write_files(tmp_path, queries)
    return collection
