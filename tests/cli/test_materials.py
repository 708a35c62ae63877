import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from emdex import Part

LEFT, RIGHT = "0,0,80,190", "110,0,80,190"


def test_teach_review_measure_and_delete(run, shop):
    Path("dots.png").rename("dots@2x.png")
    taught = run(f"materials teach shop dots --yes dots@2x.png --no key:mixed.png@{LEFT}")
    assert taught.out == "Saved dots, with 1 yes and 1 no marks.\n"
    run(f"materials teach shop dots --yes key:mixed.png@{RIGHT} --no key:noise/0.png")
    run("materials teach shop dots --no key:checks/0.png --no key:checks/1.png --remove no:2")
    Image.fromarray(np.indices((192, 192), np.uint8)[1] // 96 + 1).save("labels.png")
    run("materials teach shop stripes --labels key:mixed.png@labels.png --yes-label 1")
    assert run("materials list shop --json").json == [
        {"name": "dots", "yes": 2, "no": 3},
        {"name": "stripes", "yes": 1, "no": 1},
    ]
    assert "no:2   box   key:checks/0.png" in run("materials show shop dots").out

    review = run("materials review shop dots --sheet review.png")
    assert review.out.startswith(shop.review("dots").advice)
    assert run("materials teach shop more --yes dots@2x.png --no", review.out.split()[-1]).code == 0

    run("coverage shop --material dots --material stripes --csv shares.csv")
    rows = csv.DictReader(Path("shares.csv").read_text("utf-8-sig").splitlines())
    shares = {row["key"]: (float(row["dots"]), float(row["stripes"])) for row in rows}
    assert {key: both[0] for key, both in shares.items()} == shop.coverage(Part(material="dots"))
    assert shares["mixed.png"] == pytest.approx((0.5, 0.5), abs=0.08)
    table = run("coverage shop --material dots --group-by KIND").out.splitlines()
    assert table[0].split() == ["kind", "images", "dots", "dots", "low", "dots", "high"]
    found = run("search shop material:dots key:stripes/0.png --fraction 40% --fraction 40% --json")
    assert found.keys[0] == "mixed.png"
    assert run("search shop --yes key:dots/0.png --no q.png@0,0,80,80 --json").keys[0][:4] == "dots"

    for name in ("mask.png", "mask.tif"):
        assert run(f"mask shop mixed.png --material dots -o {name}").out.startswith("mixed.png: ")
        mask = np.asarray(Image.open(io.BytesIO(Path(name).read_bytes())))
        assert (mask.shape, mask[:, :80].max(), mask[:, 112:].min()) == ((192, 192), 0, 255)
    run("mask shop mixed.png --material dots --overlay --box 50,0,100,60 -o overlay.jpg")
    assert np.asarray(Image.open("overlay.jpg")).shape == (60, 100, 3)
    assert "ends in one of" in run("mask shop mixed.png --material dots -o mask.jpg").complaint

    run("materials delete shop dots")
    assert "it has 'more', 'stripes'" in run("coverage shop --material dots").complaint
    assert "teach a material" in run("coverage shop q.png").complaint
