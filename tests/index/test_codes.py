"""Segments that are stored as they are scanned."""

import hashlib
import io
import tarfile

import numpy as np
import pytest

import emdex
from emdex.emd.prepared import CODES, encode
from emdex.emd.signature import SignatureTable
from emdex.errors import Corrupt, InvalidRequest
from emdex.index import segment
from emdex.stores.format import pack_arrays, unpack_arrays, unseal
from tests.answers import answers
from tests.pictures import png, sample_files, write_files

DIGESTS = {"codes-1": "6c429a56c7da5866"}


def test_stored_codes_change_only_with_their_name():
    offsets = np.cumsum([0, *(1 + n % 7 for n in range(150))])
    centers = (np.arange(offsets[-1] * 9) * 7919 % 4001 - 2000).astype(np.int16).reshape(-1, 9)
    codes = encode(SignatureTable(centers, np.ones(len(centers), np.uint16), offsets, 0.01))
    assert hashlib.sha256(pack_arrays(codes)[16:]).hexdigest()[:16] == DIGESTS[CODES]


@pytest.fixture
def coded(embedded, tmp_path):
    """Copies are cheap to index, and make a segment that is large enough."""
    source = write_files(tmp_path / "pictures", sample_files(2))
    collection = embedded.create_collection("c", source)
    collection.index().wait()
    small = png(np.arange(768, dtype=np.uint8).reshape(16, 16, 3))
    write_files(source, {f"{n}.png": small for n in range(2 * segment._CODED_ROWS)})
    collection.index().wait()
    return collection


def changed(archive, change):
    """The same archive, with `change` applied to the arrays of each table that has codes."""
    out = io.BytesIO()
    with tarfile.open(archive) as old, tarfile.open(fileobj=out, mode="w") as new:
        for member in old:
            value = old.extractfile(member).read()
            if CODES.encode() in value[:100]:
                value = pack_arrays(change(unpack_arrays(unseal(value, ""))))
            member.size = len(value)
            new.addfile(member, io.BytesIO(value))
    archive.with_name("changed").write_bytes(out.getvalue())
    return archive.with_name("changed")


def test_codes_are_mapped_answer_as_fresh_ones_and_are_never_taken_on_trust(
    embedded, coded, tmp_path
):
    expected = answers(coded)
    held = embedded.backend.executor._searcher.cache._segments.values()
    table = max(held, key=lambda each: each.images).tables["texture"]
    assert not any(array.flags.writeable for array in table.arrays)
    best = coded.search(emdex.Part(key="dots/0.png", fraction=0.3), k=3)

    coded.export(archive := tmp_path / "archive")
    for name, change in {
        "same": lambda arrays: arrays,
        "other codes": lambda arrays: {"codes-0": arrays.pop(CODES)[:1], **arrays},
    }.items():
        copy = embedded.import_collection(changed(archive, change), name=name)
        assert answers(copy) == expected
        found = copy.search(emdex.Part(key="dots/0.png", fraction=0.3), k=3)
        assert [(h.key, h.distance) for h in found] == [(h.key, h.distance) for h in best]
    for label in (CODES, "order", "unit"):
        forged = changed(archive, lambda arrays, label=label: arrays | {label: arrays[label] + 1})
        with pytest.raises(InvalidRequest, match="does not match"):
            embedded.import_collection(forged, name="forged")

    largest = max(embedded.backend.store.files.folder.iterdir(), key=lambda p: p.stat().st_size)
    for path in largest.parent.iterdir():
        if path.stat().st_size > largest.stat().st_size // 2:
            path.write_bytes(b"")  # under the process that has it mapped
    with pytest.raises(Corrupt, match="checksum"):
        answers(coded)
