"""A field's codes, which are kept up to date change by change, against reading every image."""

import random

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
