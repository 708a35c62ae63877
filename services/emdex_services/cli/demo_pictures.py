"""The demo's pictures: plots of ground seen from above, composed from scikit-image's samples.

Only samples that ship in its wheel are used, and only those that are CC0 or in the public domain.
Brick, grass and gravel come in the same colours, so colour alone cannot tell them apart.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]

PLOTS = 110
WIDTH, HEIGHT = 512, 384
WANTED = "red brick"
QUERY_BOX = (40, 60, 200, 160)
_MARK = 56  # pixels a side

_PHOTOS = (
    *("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "cell.png"),
    *("hubble_deep_field.jpg", "ihc.png", "retina.jpg", "rocket.jpg"),
)
_TINTS = {  # shadow, middle, highlight
    "red": ("#2e0f0a", "#9c523c", "#f3dcc4"),
    "sandy": ("#3a2a14", "#bba173", "#fbf1d8"),
    "grey": ("#15181c", "#7d848c", "#eef1f4"),
    "green": ("#0b1f08", "#587f36", "#dcefa6"),
}
_GROUNDS = {  # and how often each is laid
    "red brick": 2, "sandy brick": 3, "grey brick": 3,
    "green grass": 7, "sandy grass": 2, "red grass": 1,
    "red gravel": 3, "sandy gravel": 3, "grey gravel": 4,
}  # fmt: skip


@dataclass(frozen=True)
class Demo:
    pictures: Path
    query: Path
    metadata: dict[str, dict[str, str | int]]
    marks: list[tuple[str, tuple[int, int, int, int], bool]]  # key, box, and whether it is WANTED


def _sample(name: str) -> Image.Image:
    with Image.open(str(distribution("scikit-image").locate_file(f"skimage/data/{name}"))) as file:
        return file.convert("RGB")


def _paving(wall: Image.Image) -> Image.Image:
    """The wall without its perspective, cut along two joints, made smaller and repeated."""
    narrowed, vanishing = 0.68, 225  # the top against the bottom; where the joints are upright
    tilt = (narrowed - 1) / wall.height
    matrix = (narrowed, vanishing * tilt, vanishing * (1 - narrowed), 0, narrowed, 0, 0, tilt)
    flat = wall.transform(wall.size, Image.Transform.PERSPECTIVE, matrix, Image.Resampling.BICUBIC)
    small = np.asarray(flat.resize((180, 190), Image.Resampling.LANCZOS, (49, 0, 476, 512))).T
    return Image.fromarray(np.tile(np.hstack([small, small[:, ::-1]]), (3, 2))[:WIDTH, :WIDTH])


@cache
def _ground(name: str) -> Pixels:
    """WIDTH pixels each way."""
    tint, material = name.split()
    grey = _sample(f"{material}.png").convert("L")
    grey = _paving(grey) if material == "brick" else grey
    black, mid, white = _TINTS[tint]
    return np.asarray(
        ImageOps.colorize(grey, black, white, mid, midpoint=int(np.median(np.asarray(grey))))
    )


def _swell(random: np.random.Generator) -> NDArray[np.float32]:
    """A smooth random surface, whose contours make the borders."""
    coarse = Image.fromarray(random.random((2, 3), np.float32))
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))


def _layout(random: np.random.Generator) -> NDArray[np.intp]:
    """For each pixel, 0 for the ground, 1 for a bed on it or 2 for a path across both."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    bed = _swell(random)
    layout = (bed > np.quantile(bed[::8, ::8], random.uniform(0.5, 0.85))).astype(np.intp)
    angle, bend, phase = random.uniform(0, np.pi), random.uniform(0, 45), random.uniform(0, 7)
    along = (x - WIDTH / 2) * np.cos(angle) + (y - HEIGHT / 2) * np.sin(angle)
    across = (y - HEIGHT / 2) * np.cos(angle) - (x - WIDTH / 2) * np.sin(angle)
    centre = random.uniform(-110, 110) + bend * np.sin(along / 110 + phase)
    layout[np.abs(across - centre) < random.uniform(35, 75)] = 2
    return layout


def _laid(layout: NDArray[np.intp], grounds: list[str], random: np.random.Generator) -> Image.Image:
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    for number, name in enumerate(grounds):
        top, (down, across) = random.integers(WIDTH - HEIGHT), random.choice([1, -1], 2)
        cut = _ground(name)[top : top + HEIGHT][::down, ::across]
        np.copyto(pixels, cut, where=(layout == number)[..., None])
    return Image.fromarray(pixels)


def _box_inside(area: NDArray[np.bool_]) -> tuple[int, int, int, int] | None:
    """A mark as far from the area's borders as it can be, if it fits."""
    from scipy.ndimage import distance_transform_cdt

    depth = distance_transform_cdt(np.pad(area, 1))[1:-1, 1:-1]
    y, x = divmod(int(depth.argmax()), WIDTH)
    return (x - _MARK // 2, y - _MARK // 2, _MARK, _MARK) if depth.max() > _MARK // 2 else None


def _keep(picture: Image.Image, path: Path) -> None:
    """A file that is there stays as it is, so that a second run has nothing to index."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}")
        picture.save(partial, quality=90)
        partial.replace(path)


def make_demo(folder: Path) -> Demo:
    """The same pictures every time. Each plot's metadata has its true percentage of red brick."""
    demo = Demo(folder / "pictures", folder / "query.jpg", {}, [])
    unmarked = Counter(dict.fromkeys(_GROUNDS, 2) | {WANTED: 5})
    random = np.random.default_rng(7)
    odds = np.array(list(_GROUNDS.values())) / sum(_GROUNDS.values())
    for number in range(1, PLOTS + 1):
        grounds = random.choice(list(_GROUNDS), 3, replace=False, p=odds).tolist()
        layout, key = _layout(random), f"plots/plot-{number:03}.jpg"
        _keep(_laid(layout, grounds, random), demo.pictures / key)
        for n, name in enumerate(grounds):
            if unmarked[name] and (box := _box_inside(layout == n)):
                unmarked[name] -= 1
                demo.marks.append((key, box, name == WANTED))
        shares = Counter({name: int((layout == n).sum()) for n, name in enumerate(grounds)})
        demo.metadata[key] = {
            "mostly": shares.most_common(1)[0][0],
            "red_brick": round(100 * shares[WANTED] / layout.size),
        }
    for name in _PHOTOS:
        _keep(_sample(name), demo.pictures / "photos" / Path(name).with_suffix(".jpg"))

    y, x = np.mgrid[:HEIGHT, :WIDTH]
    terrace = np.hypot(x - 90, y - 90) < 240
    layout = np.where(terrace, 0, np.where(np.abs(y - 0.6 * x - 20) < 55, 1, 2))
    _keep(_laid(layout, [WANTED, "grey gravel", "green grass"], random), demo.query)
    return demo
