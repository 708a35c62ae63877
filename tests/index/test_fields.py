"""A field's codes, which are kept up to date change by change, against reading every image."""

import random
import shutil
from pathlib import Path

import pytest

import emdex
from emdex.index import fields
from emdex.index.collection import read_snapshot
from emdex.index.metadata import read_metadata
from emdex.values import text_of

KEYS = [f"{sku}/{view}.png" for sku in "abcdef" for view in range(4)]


class Rows:
    def __init__(self, keys):
        self.keys = keys


@pytest.mark.parametrize("longest_log", [3, 2000])
def test_codes_follow_any_writes(tmp_path, monkeypatch, longest_log):
    monkeypatch.setattr(fields, "_LONGEST_LOG", longest_log)
    draw = random.Random(longest_log)
    with emdex.open(tmp_path / "index") as library:
        (tmp_path / "photos").mkdir()
        shop = library.create_collection("shop", tmp_path / "photos", key_pattern="{sku}/*")
        shop.set_metadata({"a": {"maker": "x"}, "kept": {"maker": "y"}}, join="sku")
        store, lasting = library.backend.store, Rows(sorted(KEYS * 2))
        choices = {"sku": [*"abz", None], "maker": [*"xy", None], "price": [1, "1", 2.5, "a", None]}
        for _ in range(60):
            join, names, settable = draw.choice(
                [
                    (None, KEYS, [*choices]),
                    ("sku", "abcz", ["maker", "price"]),
                    ("maker", "xy", ["price"]),
                ]
            )
            field = draw.choice(settable)
            changes = {name: {field: draw.choice(choices[field])} for name in draw.sample(names, 2)}
            shop.set_metadata(changes, join=join)
            record, field = read_snapshot(store, "shop").record, draw.choice([*choices])
            index = fields.field_index(store, record.id, "{sku}/*", record.metadata_version, field)
            for rows in (lasting, Rows(draw.sample(KEYS, 9))):
                plain = [each.get(field) for each in read_metadata(store, record, rows.keys)]
                found = [index.texts[code] for code in index.codes(rows)]
                assert found == [value and text_of(value) for value in plain]


def test_metadata_of_format_1_is_counted_at_its_first_change(tmp_path):
    with emdex.open(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "a")) as library:
        rugs = library.collection("rugs")
        before = rugs.info().fields
        assert rugs.keys(where={"price": {"max": "1,50"}, "sold": "TRUE"}) == ["dots/0.png"]
        rugs.set_metadata({image.key: {"price": None} for image in rugs.images()})
        assert rugs.info().fields == [field for field in before if field != "price"]
        assert rugs.keys(where={"code": "007"}) == ["dots/0.png"]


def test_a_join_may_come_before_any_image(tmp_path):
    (tmp_path / "products.csv").write_text("sku,price\n0412,3\n")
    with emdex.open(tmp_path / "index") as library:
        shop = library.create_collection("shop", tmp_path, key_pattern="{sku}/*")
        report = shop.load_metadata(tmp_path / "products.csv", join="sku")
        assert (report.updated, report.unknown, shop.values("price")) == (0, {2: "0412"}, [])
