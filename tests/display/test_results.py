import csv
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import emdex
from emdex.api.results import NOTEBOOK_HITS, Hits
from emdex.display.overlay import lit
from emdex.errors import InvalidRequest
from emdex.schema.search import HitData
from tests.pictures import halves, png, texture, write_files

MARKUP = '"><script>alert(1)<b>.png'
STRIPES = emdex.Part(texture("stripes", 9), fraction=0.3)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """One of its three files has gone since it was indexed."""
    files = {
        "half.png": halves("stripes", "dots"),
        MARKUP: texture("dots"),
        "gone.png": texture("noise"),
    }
    source = write_files(tmp_path_factory.mktemp("source"), {k: png(v) for k, v in files.items()})
    with emdex.open(tmp_path_factory.mktemp("index")) as library:
        collection = library.create_collection("shown", source)
        collection.index().wait()
        collection.set_metadata({"half.png": {"<i>": "<u>", "distance": "=1+1"}})
        (source / "gone.png").unlink()
        yield collection


def test_hits_show_as_pictures_with_names_as_text(collection):
    page = Page(collection.search(STRIPES)._repr_html_())
    assert page.tags.count("img") == 2
    assert set(page.tags) == {"div", "p", "figure", "img", "figcaption"}
    assert all(text in page.text for text in (MARKUP, "<i>: <u>", "gone.png", "no picture"))


def test_a_thousand_hits_stay_small_and_can_be_sliced(collection):
    data = [HitData(key="half.png", distance=n, metadata={}, thumbnail="") for n in range(1000)]
    hits = Hits(collection, data, 1)
    html = hits._repr_html_()
    assert Page(html).tags.count("img") == NOTEBOOK_HITS
    assert "1,000 hits" in html
    assert Page(hits[100:103]._repr_html_()).tags.count("img") == 3
    assert [hit.distance for hit in hits[100:103]] == [100, 101, 102]
    assert len(hits) == 1000


def test_hits_as_csv(collection, tmp_path):
    hits = collection.search(STRIPES, coverage=True, tolerance=0.7)
    hits.to_csv(tmp_path / "hits.csv")
    rows = list(csv.DictReader((tmp_path / "hits.csv").read_text("utf-8-sig").splitlines()))
    assert [(r["key"], float(r["distance"]), float(r["coverage"])) for r in rows] == [
        (hit.key, hit.distance, *hit.coverage) for hit in hits
    ]
    assert rows[0]["metadata distance"] == "'=1+1"


def test_a_sheet_takes_every_kind_of_part(collection, tmp_path):
    parts = [
        emdex.Part(key="half.png", box=(0, 0, 90, 90)),
        emdex.Part(texture("dots"), mask=np.tri(96, dtype=bool)),
        emdex.Part(signature=collection.signature("half.png")),
    ]
    hits = collection.search(*parts)
    hits.save(tmp_path / "all.png", parts)
    hits[:0].save(tmp_path / "none.jpg")
    with Image.open(tmp_path / "all.png") as whole, Image.open(tmp_path / "none.jpg") as empty:
        assert whole.height > 450 > 100 > empty.height
    with pytest.raises(InvalidRequest, match=r"ends in one of \.png"):
        hits.save(tmp_path / "sheet.docx")


def test_an_explanation_lights_the_matching_half(collection, tmp_path):
    explanation = collection.explain("half.png", STRIPES)
    assert Page(explanation._repr_html_()).tags.count("img") == 2
    explanation.save(tmp_path / "where.png")
    with Image.open(tmp_path / "where.png") as sheet:
        eighths = [part.mean() for part in np.array_split(np.asarray(sheet)[100:600], 8, axis=1)]
    assert eighths[4] > 1.5 * eighths[6]  # the second panel: stripes, then dots


def test_a_map_without_heat_lights_nothing():
    assert np.asarray(lit(Image.new("RGB", (20, 10), "white"), np.zeros((5, 10)), 0)).max() < 100
