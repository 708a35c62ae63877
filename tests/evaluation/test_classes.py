from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.evaluation.classes import Classes, class_of


def sized(sizes):
    return Classes.of(f"{name}/{n}.png" for name, size in enumerate(sizes) for n in range(size))


def test_each_folder_with_two_images_is_a_class():
    classes = Classes.of(["x.png", "y.png", "a/1", "a/2", "a/b/1", "a/b/2", "a/c/1"])
    assert classes.members == {"a": ["a/1", "a/2"], "a/b": ["a/b/1", "a/b/2"]}
    assert (classes.images, classes.classified) == (7, 4)


def test_one_class_is_enough_beside_other_images():
    assert list(Classes.of(["a/1", "a/2", "stray.png"]).members) == ["a"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([], "no images"),
        (["1", "2"], "no folder"),
        (["a/1", "b/1"], "no folder"),
        (["a/1", "a/2"], "all images are in the folder 'a'"),
    ],
)
def test_nothing_to_measure_is_refused(keys, message):
    with pytest.raises(InvalidRequest, match=message):
        Classes.of(keys)


@given(st.lists(st.integers(2, 60), min_size=2, max_size=12), st.integers(1, 400), st.integers())
def test_a_sample_reaches_every_class_that_it_can(sizes, count, seed):
    classes = sized(sizes)
    sample = classes.sample(count, seed)
    assert len(set(sample)) == len(sample) == min(count, sum(sizes))
    assert len(set(map(class_of, sample))) == min(count, len(sizes))
    assert sample == classes.sample(count, seed)


def test_a_sample_follows_the_sizes_and_the_seed():
    classes = sized([600, 300, 100])
    assert Counter(map(class_of, classes.sample(100, 0))) == {"0": 60, "1": 30, "2": 10}
    assert classes.sample(100, 0) != classes.sample(100, 1)


def test_a_class_weighs_by_its_images_however_many_queries_it_has():
    assert sized([6, 2]).shares(["0/0.png", "1/0.png", "1/1.png"]).tolist() == [0.75, 0.125, 0.125]
