"""Metadata, filters and grouping, in both deployments."""

import copy
import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from emdex import Part
from emdex.errors import InvalidRequest
from tests.pictures import png, texture

PART = Part(texture("dots", 50), fraction=0.4)


def test_filters_and_groups_are_those_of_the_full_ranking(indexed):
    everything = [image.key for image in indexed.images()]
    indexed.set_metadata(
        {
            key: {"lot": np.int64(n % 4), "code": f"{n % 3:03}", "day": f"2026-01-{n + 1:02}"}
            for n, key in enumerate(everything[:-2])
        }
    )
    whole = indexed.search(PART, k=100)
    for options, passes in [
        ({"where": {"lot": 3}}, lambda key, m: m.get("lot") == 3),
        ({"where": {"lot": "3"}}, lambda key, m: m.get("lot") == 3),
        ({"where": {"lot": [0, 2.0]}}, lambda key, m: m.get("lot") in (0, 2)),
        ({"where": {"lot": {"min": 1, "max": 2}}}, lambda key, m: m.get("lot") in (1, 2)),
        ({"where": {"code": "001"}}, lambda key, m: m.get("code") == "001"),
        ({"where": {"code": 1}}, lambda key, m: False),
        (
            {"where": {"day": {"max": "2026-01-05"}}},
            lambda key, m: m.get("day", "z") < "2026-01-06",
        ),
        (
            {"prefix": "noise/", "where": {"lot": {"min": 1}}},
            lambda key, m: key[0] == "n" and m["lot"],
        ),
    ]:
        expected = [hit for hit in whole if passes(hit.key, hit.metadata)]
        assert indexed.search(PART, k=3, **options) == expected[:3], options

    best = {}
    for hit in whole:
        best.setdefault(hit.metadata.get("lot", hit.key), hit)
    assert len(best) == 6
    assert indexed.search(PART, k=100, group_by="lot") == list(best.values())
    assert indexed.search(PART, k=2, offset=1, group_by="lot") == list(best.values())[1:3]


def test_paths_and_dates_count_as_their_text_and_hits_pickle(indexed):
    key = Path("dots", "0.png")
    indexed.set_metadata({key: {"day": date(2026, 1, 2)}})
    hits = indexed.search(Part(key=key), where={"day": {"min": date(2025, 12, 31)}})
    assert [(hit.key, hit.metadata["day"]) for hit in hits] == [("dots/0.png", "2026-01-02")]
    assert pickle.loads(pickle.dumps(hits)) == hits
    assert (copy.copy(hits), copy.copy(hits).version) == (hits, hits.version)
    assert indexed.index([key]).wait().unchanged == 1


def test_metadata_merges_and_outlives_indexing(library, source):
    collection = library.create_collection("c", source=source)
    collection.index().wait()
    report = collection.set_metadata({"dots/0.png": {"a": 1, "b": True}, "new.png": {"a": 2.5}})
    assert (report.updated, report.unknown) == (1, ["new.png"])
    assert len(collection.search(PART, where={"a": 1})) == 1
    collection.set_metadata({"dots/0.png": {"a": None, "c": "007"}})
    assert collection.search(PART, where={"a": 1}) == []

    for key in ("dots/0.png", "new.png"):
        (source / key).write_bytes(png(texture("dots", 7)))
    collection.update(methods=["gabor"]).index().wait()
    found = {hit.key: hit.metadata for hit in collection.search(PART, k=99) if hit.metadata}
    assert found == {"dots/0.png": {"b": True, "c": "007"}, "new.png": {"a": 2.5}}

    with pytest.raises(InvalidRequest, match="metadata"):
        collection.set_metadata({"dots/1.png": {"a": 1}, "dots/2.png": {"a": [1]}})
    assert collection.search(PART, where={"a": 1}) == []


def test_a_key_pattern_gives_new_files_their_fields(library, source):
    collection = library.create_collection("c", source=source, key_pattern="{sku}/{view}.*")
    collection.index().wait()
    assert len(collection.search(PART, k=99, group_by="sku")) == 4
    (source / "plain").mkdir()
    (source / "plain/007.png").write_bytes(png(texture("noise")))
    collection.index().wait()
    collection.set_metadata({"dots/1.png": {"sku": "plain"}})
    found = collection.search(PART, where={"sku": "plain"})
    assert [hit.metadata for hit in found] == [{"sku": "plain", "view": v} for v in ("1", "007")]
    with pytest.raises(InvalidRequest, match="key_pattern"):
        collection.update(key_pattern="{a}{b}")
