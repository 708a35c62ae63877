import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.index.key_pattern import KeyPattern


@pytest.mark.parametrize(
    ("pattern", "key", "fields"),
    [
        ("{sku}/{view}.jpg", "2026/007/front.v2.JPG", {"sku": "007", "view": "front.v2"}),
        ("{sku}_*", "rugs/A1_side_2.png", {"sku": "A1"}),
        ("lot-{lot}/*", "x/lot-3/a.png", {"lot": "3"}),
        ("lot-{lot}/*", "x/plot-3/a.png", {}),
        ("{a} (copy).{b}", "x (copy).png", {"a": "x", "b": "png"}),
        ("{a}_{b}_{c}_{d}_{e}_{f}_{g}!", "_" * 4000, {}),
    ],
)
def test_fields_come_from_the_end_of_a_key(pattern, key, fields):
    assert KeyPattern(pattern).match(key) == fields


@given(st.lists(st.text(min_size=1).filter(lambda s: "/" not in s), min_size=3, max_size=3))
def test_any_folder_names_come_back_whole(names):
    assert list(KeyPattern("{a}/{b}/{c}").match("/".join(names)).values()) == names


@pytest.mark.parametrize("pattern", ["plain", "{}", "{a}{b}", "{a}/{a}", "{a", "*{a}"])
def test_an_ambiguous_pattern_is_refused(pattern):
    with pytest.raises(InvalidRequest, match="key_pattern"):
        KeyPattern(pattern)
