import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from emdex import Part

LEFT, RIGHT = (0, 0, 90, 190), (100, 0, 90, 190)
STRIPES = "search shop q.png --box 0,0,90,190"
SAME = {
    "q.png --box 0,0,90,190 --fraction 0.2 -k 12": (
        [Part("q.png", box=LEFT, fraction=0.2)],
        {"k": 12},
    ),
    "q.png --box 0,0,90,190 --box 100,0,90,190 --fraction 30% --fraction -": (
        [Part("q.png", box=LEFT, fraction=0.3), Part("q.png", box=RIGHT)],
        {},
    ),
    "key:mixed.png dots.png --box 0,0,90,190 --box -": (
        [Part(key="mixed.png", box=LEFT), Part("dots.png")],
        {},
    ),
    "--key dots/1.png --offset 2 -k 3": ([Part(key="dots/1.png")], {"offset": 2, "k": 3}),
    "dots.png --method haar=0.5,moments=0.25": (
        ["dots.png"],
        {"method": {"haar": 0.5, "moments": 0.25}},
    ),
    "dots.png --colour 0 --any-rotation --any-scale --any-camera": (
        ["dots.png"],
        {"colour": 0, "any_rotation": True, "any_scale": True, "any_camera": True},
    ),
    "dots.png --phone-photo": (["dots.png"], {"phone_photo": True}),
    "dots.png --prefix noise/ --where LOT=0,2": (
        ["dots.png"],
        {"prefix": "noise/", "where": {"lot": [0, 2]}},
    ),
    "dots.png --where lot=1..2 --group-by kind": (
        ["dots.png"],
        {"where": {"lot": {"min": 1, "max": 2}}, "group_by": "kind"},
    ),
    "dots.png --max-distance 0.9 -k 99": (["dots.png"], {"max_distance": 0.9, "k": 99}),
}


@pytest.mark.parametrize("line", SAME)
def test_the_command_answers_as_the_library_does(run, shop, line):
    parts, options = SAME[line]
    expected = [(hit.key, hit.distance) for hit in shop.search(*parts, **options)]
    assert expected
    assert [(h["key"], h["distance"]) for h in run(f"search shop {line} --json").json] == expected


def test_a_mask_and_a_piped_picture(run, shop, monkeypatch):
    Image.fromarray(np.broadcast_to(np.arange(192) > 110, (192, 192))).save("mask.png")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("q.png").read_bytes())))
    assert run("search shop - --mask mask.png -k 1 --json").keys[0].startswith("dots/")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("search rugs q.png", "rugs"),
        ("search shop", "name a picture"),
        ("search shop none.png", "'none.png' does not exist"),
        ("search shop --key none.png", "no image with the key"),
        ("search shop q.png --key mixed.png", "key:KEY"),
        ("search shop q.png --box 1,2,3", "X,Y,W,H"),
        ("search shop q.png --box 900,40,200,120", "outside"),
        ("search shop q.png --fraction 20", "fraction"),
        ("search shop q.png --fraction 0,2", "0.2 or 20%"),
        ("search shop q.png dots.png --box 0,0,50,50", "once for each part"),
        ("search shop q.png --method sift", "sift"),
        ("search shop q.png --where size=3", "the fields are kind, lot"),
        ("search shop q.png --where lot>1", "--where takes"),
        ("search shop q.png --where lot=1,000..2000", "is ambiguous"),
        ("search shop q.png --sheet q.png", "a picture of the query"),
        ("search shop q.png -k 0", "k:"),
        ("search shop q.png --url localhost:8000", "http://"),
        ("search shop q.png --url http://gateway.invalid --data x", "not both"),
        ("explain shop mixed.png q.png", "--out"),
        ("batch shop q.png --no-wait", "needs a gateway"),
    ],
)
def test_bad_input_gets_one_sentence(run, shop, line, complaint):
    assert complaint in run(line).complaint


def test_table_csv_and_sheet_together(run, shop):
    ran = run(
        f"{STRIPES} -k 2 --offset 1 --coverage --tolerance 0.7 --csv hits.csv --sheet hits.png"
    )
    header, *rows = map(str.split, ran.out.splitlines())
    assert header == ["#", "key", "distance", "coverage", "kind", "lot"]
    assert [row[0] for row in rows] == ["2", "3"]
    saved = csv.DictReader(Path("hits.csv").read_text("utf-8-sig").splitlines())
    assert [row["key"] for row in saved] == [row[1] for row in rows]
    assert Path("hits.png").read_bytes().startswith(b"\x89PNG")
    assert run(f"{STRIPES} --csv - --json").out.startswith('"key","distance"')


def test_explain_coverage_and_signature(run, shop):
    part, asked = Part("dots.png", fraction=0.3), "dots.png --fraction 0.3 --json"
    explained = run(f"explain shop mixed.png {asked} --out where.png").json
    assert explained["distance"] == shop.explain("mixed.png", part).distance
    assert np.sum(explained["maps"]) == pytest.approx(0.3, abs=1e-3)
    assert Path("where.png").exists()
    shares = run("coverage shop dots.png --tolerance 0.7 --at-least 10% --json").json
    assert shares == {k: v for k, v in shop.coverage(Part("dots.png"), 0.7).items() if v >= 0.1}
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    signature = run("signature shop --key mixed.png").json
    assert signature["weights"] == shop.signature("mixed.png").weights.tolist()


def test_a_batch_reports_each_search_and_its_job_keeps_the_results(run, shop):
    ran = run("batch shop dots.png key:none.png q.png --fraction 0.5 -k 2 --json")
    first, second, _ = json.loads(ran.out)
    assert first["query"] == "dots.png"
    assert first["hits"] == run("search shop dots.png --fraction 0.5 -k 2 --json").json
    assert "none.png" in second["error"]
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    (job,) = run("jobs --limit 1 --json").json
    rows = list(csv.reader(run(f"jobs results {job['id']} --csv -").out.splitlines()))
    assert [row[0] for row in rows] == ["query", "1", "1", "3", "3"]
