"""Every command of the how-tos, on a small collection of the kind that each describes."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from emdex.images.geojson import box_geometry, feature_collection
from emdex_services.__main__ import app
from tests.pictures import KINDS, halves, texture

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def follow(run, page):
    ran = [run("", *shlex.split(block.replace("\\\n", ""))[1:]) for block in blocks(page, "sh")]
    assert [step.err for step in ran if step.code] == []
    return ran


def save(pixels, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)


def rows(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def test_swatches(run):
    stock = ["SKU;Stock;Price"]
    for number, kind in enumerate(KINDS):
        for seed, view in enumerate(("front", "detail")):
            save(texture(kind, seed, 128), f"catalogue/041{number}/{view}.jpg")
        stock.append(f"041{number};{number};{number}2,50")
    Path("stock.csv").write_text("\n".join(stock))
    phone = Image.fromarray(texture("checks", 9, 200)).rotate(30).resize((400, 400))
    phone.point(lambda value: value * 0.8).save("swatch.jpg")
    save(np.rot90(texture("dots", 9, 96)), "sent/0411/a.jpg")

    _, _, found, measured, _, shade = follow(run, "how-to-swatches.md")
    assert "0412/" in found.out.splitlines()[1]
    assert "PHOTO --method learned --phone-photo --group-by sku" in measured.out
    assert [row["sku"] for row in rows("offer.csv")] == ["0411"]
    assert sorted(re.findall(r"(041\d)/", shade.out)) == ["0410", "0411", "0413"]


def test_micrographs(run):
    frames = {"A1/001": "stripes", "A1/002": "dots", "B2/001": "checks", "B2/002": "stripes"}
    for name, kind in frames.items():
        grey = halves(kind, "noise", int(name[-1]), 384)[..., 0]
        save(grey.astype(np.uint16) * 16, f"micrographs/{name}.tif")

    follow(run, "how-to-micrographs.md")
    shares = {row["key"]: float(row["carbide"]) for row in rows("shares.csv")}
    assert shares["A1/001.tif"] > 0.3 > 0.1 > shares["B2/001.tif"]
    assert [(row["sample"], row["images"]) for row in rows("samples.csv")] == [
        ("A1", "2"),
        ("B2", "2"),
    ]
    shown = []
    (code,) = blocks("how-to-micrographs.md", "python")
    exec(code, {"display": lambda *results: shown.extend(r._repr_html_() for r in results)})
    assert all("B2/002.tif" in html for html in shown)
    assert len(shown) == 2


def test_scenes_and_slides(run):
    pixels = np.tile(texture("noise", 0, 350), (2, 2, 1))
    pixels[40:240, 40:240] = texture("dots", 0, 200)
    Path("scenes").mkdir()
    placing = "EPSG:32633", rasterio.Affine(2, 0, 500_000, 0, -2, 5_000_000)
    with rasterio.open("scenes/coast.tif", "w", "GTiff", 700, 700, 3, *placing, "uint8") as file:
        file.write(np.moveaxis(pixels, 2, 0))
    Path("slides").mkdir()
    tifffile.imwrite(
        "slides/case-1.tif", pixels, resolution=(1e4, 1e4), resolutionunit="CENTIMETER"
    )
    squares = {"Tumor": (40, 40, 200, 200), "Stroma": (400, 300, 200, 200)}
    features = [(box_geometry(box), {"classification": {"name": n}}) for n, box in squares.items()]
    Path("case-1.geojson").write_text(json.dumps(feature_collection(features)))

    follow(run, "how-to-scenes.md")
    (area,) = rows("areas.csv")
    assert float(area["orchard m2"]) == pytest.approx(400**2, rel=0.15)
    first = json.loads(Path("hits.geojson").read_text())["features"][0]
    assert first["properties"]["coverage"] == [pytest.approx(200**2 / 512**2, abs=0.03)]
    assert run("pages cases case-1.tif").out.split()[-3:] == ["1um", "true", "false"]


def test_the_manual_names_every_command():
    table = (DOCS / "cli.md").read_text().partition("\n## ")[0]
    names = [entry.name for entry in (*app.registered_commands, *app.registered_groups)]
    assert [name for name in names if f"`{name}" not in table] == []
