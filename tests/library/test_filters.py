"""Conditions as people type them, joined rows and listings, in both deployments."""

import unicodedata

import pytest

from emdex import Part
from emdex.errors import InvalidRequest
from emdex.limits import MAX_FIELDS
from tests.pictures import png, texture, write_files

STOCK = """File;Price;Added;In stock;Supplier;Lot;Size
0412/a.png;4,99;15.01.2024;TRUE;"Smith, Jones Ltd";3;5 cm
0412/b.png;24,50;01.06.2024;FALSE;Smith;4;10 cm
0413/a.png;100,00;30.06.2024 17:05;TRUE;Acme;10;5 cm
Café/a.png;1200,00;02.01.2025;TRUE;Acme;;
"""
KEYS = ["0412/a.png", "0412/b.png", "0413/a.png", unicodedata.normalize("NFD", "Café/a.png")]
PART = Part(key=KEYS[0])


@pytest.fixture
def shop(library, tmp_path):
    files = {key: png(texture("dots", seed, 64)) for seed, key in enumerate(KEYS)}
    source = write_files(tmp_path / "shop", files)
    made = library.create_collection("shop", source, methods=["moments"], key_pattern="{sku}/*")
    made.index().wait()
    (tmp_path / "stock.csv").write_text(STOCK, "utf-8")
    made.load_metadata(tmp_path / "stock.csv")
    return made


def test_text_is_read_by_the_type_of_its_field(shop):
    for where, rows in [
        ({"price": {"min": "10", "max": "24,50"}}, [1]),
        ({"price": {"min": 10, "max": "$100"}}, [1, 2]),
        ({"PRICE": "24.50"}, [1]),
        ({"price": {"min": "1.200"}}, [3]),
        ({"price": {"any": "24,50, 4,99,100"}}, [0, 1, 2]),
        ({"added": {"min": "01.06.2024", "max": "30.06.2024"}}, [1, 2]),
        ({"added": {"max": "2024-06"}}, [0, 1, 2]),
        ({"added": "June 30, 2024"}, [2]),
        ({"in stock": "TRUE", "lot": {"any": "3,4"}}, [0]),
        ({"lot": {"any": ["4..", 3], "not": "10"}}, [0, 1]),
        ({"lot": ["003", "4.0"]}, [1]),
        ({"lot": {"not": [3, 4]}}, [2, 3]),
        ({"supplier": {"any": "Smith, Jones Ltd"}}, [0]),
        ({"supplier": {"any": "Acme, Smith, Jones Ltd"}}, [0, 2, 3]),
        ({"supplier": {"min": "B"}}, [0, 1]),
        ({"sku": {"not": "0412"}}, [2, 3]),
        ({"sku": {"min": "413"}}, [2]),
        ({"sku": "Café"}, [3]),
        ({"sku": [f"{n:04}" for n in range(413, 5000)]}, [2]),
    ]:
        expected = [KEYS[row] for row in rows]
        assert shop.keys(where=where) == expected, where
        assert sorted(hit.key for hit in shop.search(PART, where=where)) == expected, where

    for where, cause in [
        ({"suplier": "Acme"}, "did you mean 'supplier'"),
        ({"price": {"min": "1,000"}}, "'1,000' is ambiguous, as it may be 1000 or 1"),
        ({"price": {"min": "1", "max": "cheap"}}, "price holds numbers, and 'cheap' is not a"),
        ({"price": {"not": "cheap"}}, "price holds numbers, and 'cheap'"),
        ({"added": {"min": "01/06/2024"}}, "write 2024-01-06 or 2024-06-01"),
        ({"added": {"min": "31.02.2024"}}, "'31.02.2024' is not a date"),
        ({"in stock": "perhaps"}, "holds true and false"),
        ({"size": {"min": "7"}}, "size holds text"),
        ({"size": {"min": "7 cm"}}, "has a unit"),
        ({"lot": {}}, "at least one of"),
        ({"lot": 3, "LOT": 4}, "twice"),
    ]:
        for call in (shop.keys, lambda where: shop.search(PART, where=where)):
            with pytest.raises(InvalidRequest, match=cause):
                call(where=where)

    shop.set_metadata({key: {"bin": code} for key, code in zip(KEYS, "123A", strict=True)})
    assert shop.keys(where={"bin": ["A", "B"]}) == [KEYS[3]]

    typed = {"price": "7,50", "added": "3.2.2024", "supplier": "1,5", "new": "TRUE", "code": "1.10"}
    shop.set_metadata({KEYS[0]: typed}, typed=True)
    kept = next(shop.images()).metadata
    assert [kept[field] for field in typed] == [7.5, "2024-02-03", "1,5", True, "1.10"]


def test_values_are_counted_and_names_are_found(shop):
    assert shop.values("Supplier") == [("Acme", 2), ("Smith", 1), ("Smith, Jones Ltd", 1)]
    assert shop.values("lot") == [(3, 1), (4, 1), (10, 1)]
    assert shop.values("in stock", where={"price": {"max": 50}}) == [(False, 1), (True, 1)]
    assert shop.values("sku", contains="B.PNG") == [("0412", 1)]
    assert shop.keys(contains="AFÉ\\") == [KEYS[3]]
    assert [image.key for image in shop.images("04", where={"size": "5 cm"}, contains="3")] == [
        KEYS[2]
    ]


def test_joined_rows_reach_later_images_and_outlive_an_export(shop, library, tmp_path):
    sheet = tmp_path / "products.csv"
    sheet.write_text("Products\nSKU;Maker;Lot\n0412;Ada;1\n0999;Bo;2\nCafé;Bo;7\n", "utf-8")
    report = shop.load_metadata(sheet, join="sku")
    assert (report.updated, report.unknown) == (3, {4: "0999"})
    assert shop.values("lot") == [(3, 1), (4, 1), (7, 1), (10, 1)]  # an image's own value wins
    assert shop.set_metadata({"Bo": {"land": "SE"}}, join="maker").updated == 1

    write_files(tmp_path / "shop", {"0999/a.png": png(texture("noise", 0, 64))})
    shop.index().wait()
    shop.set_metadata({KEYS[2]: {"sku": "0999"}})
    shop.export(tmp_path / "shop.emdex")
    for collection in (shop, library.import_collection(tmp_path / "shop.emdex", name="copy")):
        hits = {hit.key: hit.metadata for hit in collection.search(PART, where={"land": "SE"})}
        assert sorted(hits) == [KEYS[2], "0999/a.png", KEYS[3]]
        assert hits["0999/a.png"] == {"sku": "0999", "maker": "Bo", "lot": 2, "land": "SE"}
        assert len(collection.search(PART, group_by="maker")) == 2
        assert collection.keys(where={"price": "1.200"}) == [KEYS[3]]
        assert collection.verify() == []

    with pytest.raises(InvalidRequest, match="would set the field that it is on"):
        shop.set_metadata({"SE": {"sku": "1"}}, join="land")
    with pytest.raises(InvalidRequest, match="did you mean 'sku'"):
        shop.load_metadata(sheet, join="skus")


def test_a_field_that_no_image_has_stops_counting(shop):
    room = [f"f{n}" for n in range(MAX_FIELDS - 6)]
    shop.set_metadata({key: dict.fromkeys(room, 1) for key in KEYS[:2]})
    shop.set_metadata({KEYS[0]: {"f0": None}})
    with pytest.raises(InvalidRequest, match="at most 100"):
        shop.set_metadata({KEYS[0]: {"new": 1}})
    shop.set_metadata({KEYS[1]: {"f0": None, "new": 1}})
    assert "f0" not in shop.info().fields
