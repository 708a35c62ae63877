"""Hooks for schemathesis, which never invents a picture, a key or a method that exists."""

import base64

import schemathesis

from tests.pictures import png, texture

KEY = "dots/0.png"
PICTURE = base64.b64encode(png(texture("dots", size=48))).decode()


def plausible(value):
    if isinstance(value, list):
        return list(map(plausible, value))
    if not isinstance(value, dict):
        return value
    fields = {name: plausible(item) for name, item in value.items()}
    if isinstance(parts := fields.get("parts"), list):
        fields["parts"] = list(map(real_part, parts))
    if "part" in fields:
        fields["part"] = real_part(fields["part"])
    real = {"key": KEY, "image": PICTURE, "method": "texture"}
    return fields | {name: real[name] for name in real if isinstance(fields.get(name), str)}


def real_part(part):
    if not isinstance(part, dict):
        return part
    kept = {name: part[name] for name in ("box", "fraction") if name in part}
    return kept | ({"image": PICTURE} if part.get("image") else {"key": KEY})


@schemathesis.hook
def map_case(context, case):
    if case.media_type == "application/json":
        case.body = plausible(case.body)
    return case
