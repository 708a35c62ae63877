"""Comparing collections by what they answer."""

import numpy as np
import ot

import emdex
from tests.pictures import texture

PROBE = texture("dots", 99)


def ranking(hits):
    return [(hit.key, hit.distance) for hit in hits]


def answers(collection):
    """Every image's distance from one picture, by every indexed method."""
    return {
        method: ranking(collection.search(emdex.Part(PROBE), k=10_000, method=method))
        for method in collection.info().indexed_methods
    }


def fresh_answers(folder, source, **options):
    with emdex.open(folder) as library:
        collection = library.create_collection("fresh", source=source, **options)
        assert collection.index().wait().state == "succeeded"
        found = answers(collection)
        collection.delete()
        return found


def counts(job):
    assert (job.state, job.error) == ("succeeded", None)
    names = ("added", "updated", "moved", "removed", "unchanged", "skipped", "failed")
    return {name: getattr(job, name) for name in names if getattr(job, name)}


def distance_by_pot(collection, key, parts, method):
    """The definition, from nothing but `describe`, `signature` and `scale`."""
    left = (1 - sum(p.fraction or 0 for p in parts)) / max(1, sum(not p.fraction for p in parts))
    wanted = [(collection.describe(part, method), part.fraction or left) for part in parts]
    centers = np.vstack([signature.centers for signature, _ in wanted])
    supply = np.concatenate([signature.weights * fraction for signature, fraction in wanted])
    image = collection.signature(key, method)
    costs = 1 - np.exp(-np.abs(centers[:, None] - image.centers).sum(-1) / collection.scale(method))
    padded = np.vstack([costs, np.zeros(len(image.weights))])
    return (
        ot.emd2(np.append(supply, max(0, 1 - supply.sum())), image.weights, padded) / supply.sum()
    )
