"""What the decoder's rules are for: the same hits however a picture was saved."""

import emdex
from tests.images.saving import GREY, PHOTO, pillow
from tests.images.test_twins import WAYS


def test_every_way_of_saving_finds_its_clean_twin_first(embedded, tmp_path):
    twins = {"colour": PHOTO, "grey": GREY}
    misreadings = {
        "negative": 255 - PHOTO,
        "grey negative": 255 - GREY,
        "dark": PHOTO // 4,
        "grey dark": GREY // 4,
        "blue for red": PHOTO[..., ::-1],
        "on its side": PHOTO.swapaxes(0, 1),
    }
    (tmp_path / "source").mkdir()
    for name, pixels in (twins | misreadings).items():
        (tmp_path / "source" / name).write_bytes(pillow(pixels, "PNG"))
    collection = embedded.create_collection("twins", source=tmp_path / "source")
    collection.index().wait()
    for way, (save, shown, _) in WAYS.items():
        if shown is PHOTO or shown is GREY:
            (hit,) = collection.search(emdex.Part(save()), k=1)
            assert twins.get(hit.key) is shown, way
