"""Small seeded textures that any descriptor tells apart."""

import io
import os
import time

import numpy as np
from PIL import Image

KINDS = ("stripes", "dots", "checks", "noise")
SLOW = 100


def texture(kind, seed=0, size=96):
    """A size x size x 3 picture; seeds give different samples of one texture."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    y, x = np.indices((size, size)) + rng.uniform(0, 50, (2, 1, 1))
    period = rng.uniform(0.95, 1.05)
    pattern = {
        "stripes": np.sin(x / 1.3 / period),
        "dots": 2.0 * (np.sin(x / 2.5 / period) + np.sin(y / 2.5 / period) > 1.2) - 1,
        "checks": np.sign(np.sin((x + y) / 3 / period) * np.sin((x - y) / 3 / period)),
        "noise": rng.uniform(-1, 1, (size, size)),
    }[kind]
    grey = 128 + 80 * pattern + rng.normal(0, 6, (size, size))
    return np.clip(grey[..., None] * rng.uniform(0.92, 1.08, 3), 0, 255).astype(np.uint8)


def halves(left, right, seed=0, size=192):
    picture = texture(left, seed, size)
    picture[:, size // 2 :] = texture(right, seed, size)[:, size // 2 :]
    return picture


def png(pixels):
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, "PNG", compress_level=1)
    return out.getvalue()


def sample_files(each=4, size=96):
    """{"stripes/0.png": bytes, ...}"""
    return {f"{k}/{n}.png": png(texture(k, n, size)) for k in KINDS for n in range(each)}


def slow_files():
    """SLOW pictures that take two workers 2.5 s, if those have tests/traps on their path."""
    files = sample_files(SLOW // len(KINDS), size=48)
    return {key.replace(".png", ".slow.png"): data for key, data in files.items()}


def write_files(folder, files):
    for key, data in files.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(data)
    return folder


def edit_quietly(path, data):
    """Change a file and leave its size and modification time, as `exiftool -P` can."""
    before = path.stat()
    assert len(data) == before.st_size
    time.sleep(0.02)  # the kernel's clock for files ticks at 100 Hz or faster
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
