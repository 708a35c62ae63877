"""A sheet's cell, typed as a filter, means the same through every interface."""

import csv
import json
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import emdex
from emdex.engine.engine import Engine
from emdex.errors import InvalidRequest
from emdex.settings import Settings
from emdex_services.gateway.app import create_app
from tests.gateway.serving import TOKEN
from tests.pictures import png, texture, write_files

KEYS = [f"{sku}/a.png" for sku in ("0412", "0413", "7", "8")]


def amounts(marks, places, form):
    return st.integers(-(10**4), 10**7).map(
        lambda n: form.format(f"{n / 10**places:,.{places}f}".translate(str.maketrans(",.", marks)))
    )


def moments(form):
    return st.datetimes(datetime(1970, 1, 1), datetime(2040, 1, 1)).map(lambda t: t.strftime(form))


CELLS = st.one_of(
    st.builds(
        amounts,
        st.sampled_from([",.", ".,", " ,", "'."]),
        st.sampled_from([0, 2, 3]),
        st.sampled_from(["{}", "${}", "{} €", "{}%"]),
    ),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y %H:%M", "%b %d, %Y", "%F"]).map(moments),
    st.sampled_from(["01.,", "ab, .é=-", "12\uff11\uff12a"]).map(lambda c: st.text(c, max_size=6)),
    st.just(st.sampled_from(["TRUE", "false"])),
)


@pytest.fixture
def rugs(tmp_path):
    files = {key: png(texture("dots", seed, 64)) for seed, key in enumerate(KEYS)}
    with emdex.open("emdex-data") as library:
        source = write_files(tmp_path / "photos", files)
        made = library.create_collection("rugs", source, methods=["moments"], key_pattern="{sku}/*")
        made.index().wait()
        yield made


@pytest.fixture
def http(rugs):
    with closing(Engine.embedded(Path("emdex-data"), Settings(token=TOKEN))) as engine:
        client = create_app(engine).test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
        yield lambda path, **query: client.get(
            f"/api/v1/collections/rugs/{path}", query_string=query, buffered=True
        )


@settings(max_examples=25)
@given(cells=CELLS.flatmap(lambda cell: st.lists(cell, min_size=4, max_size=4)))
@example(cells=["1,250", "1.250", "0,5", "1"])
@example(cells=["1,250", "1.250", "1,250.5", "250"])
@example(cells=["1.1", "1.10", "007", "7"])
@example(cells=["a, b", "a", "b", "a..b"])
@example(cells=["01/02/2024", "02/01/2024", "13/01/2024", "n/a"])
def test_a_cell_typed_as_a_filter_finds_its_own_row(rugs, run, http, cells):
    with Path("sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("file", "x"), *zip(KEYS, cells, strict=True)])
    rugs.set_metadata({key: {"x": None} for key in KEYS})
    try:
        rugs.load_metadata("sheet.csv")
    except InvalidRequest:
        assume(False)
    kept = {image.key: image.metadata.get("x") for image in rugs.images()}
    for key, cell in zip(KEYS, cells, strict=True):
        if kept[key] is not None:
            alike = [other for other in KEYS if kept[other] == kept[key]]
            hits = rugs.search(emdex.Part(key=key), where={"x": cell})
            assert sorted(hit.key for hit in hits) == alike
            assert http("keys", where=json.dumps({"x": {"any": cell}})).json["keys"] == alike
            assert rugs.keys(where={"x": {"not": cell}}) == [k for k in KEYS if k not in alike]
            if not isinstance(kept[key], str | bool):
                assert rugs.keys(where={"x": {"min": cell, "max": cell}}) == alike
            if key == KEYS[0]:
                assert list(run("metadata list rugs --json --where", f"x={cell}").json) == alike


def test_a_catalogue_on_the_command_line(rugs, run, http):
    sheet = "SKU;Price;Name\n0412;24,50;Crème\n7;4,99;Plain\n9;1;Later\n"
    Path("products.csv").write_text(sheet, "cp1252")
    said = run("metadata load rugs products.csv --join sku").out
    assert all(piece in said for piece in ("for 2 images", "'Crème'", "--encoding", "line 4: 9"))
    assert run("metadata set rugs 8 price=24,5 --join sku").code == 0
    assert run("metadata values rugs PRICE --json").json == [
        {"value": 24.5, "images": 2},
        {"value": 4.99, "images": 1},
    ]
    assert run("search rugs --key 7/a.png --where price=24,50 --where sku!=0412,7 --json").keys == [
        "8/a.png"
    ]
    assert http("values", field="name", matching="CRÈ").json == {
        "field": "name",
        "type": "text",
        "values": [{"value": "Crème", "images": 1}],
        "total": 1,
        "missing": 2,
    }
    page = http("images", where='{"price": {"min": "$4"}}', after=KEYS[0], limit=1).json
    assert (page["total"], [image["key"] for image in page["images"]]) == (3, ["7/a.png"])
    assert "not valid JSON" in http("keys", where="{price").json["error"]["message"]
