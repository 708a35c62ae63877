import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.values import number_or_text
from emdex_services.cli.filters import conditions
from emdex_services.cli.notation import method_choice
from emdex_services.cli.output import printable


@pytest.mark.parametrize(
    ("clauses", "condition"),
    [
        (["x=007"], {"any": ["007"]}),
        (["x = oak, smoked", "X=1..2"], {"any": ["oak, smoked", "1..2"]}),
        (["x>=$1", "x<=2,5"], {"min": "$1", "max": "2,5"}),
        (["x!=a", "x != b=c"], {"not": {"any": ["a", "b=c"]}}),
    ],
)
def test_a_condition_passes_its_text_on(clauses, condition):
    assert conditions(clauses) == {"x": condition}


@pytest.mark.parametrize("clauses", [["x"], ["x="], ["x>1"], ["=1"], ["x>=1", "x>=2"]])
def test_no_condition_is_dropped(clauses):
    with pytest.raises(InvalidRequest, match="--where"):
        conditions(clauses)


def test_methods():
    assert method_choice("haar") == "haar"
    assert method_choice("haar, moments=0.5") == {"haar": 1, "moments": 0.5}


@given(st.text("0123456789.-e", max_size=20))
def test_a_value_is_written_back_as_it_was_typed(text):
    assert str(number_or_text(text)) == text


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_any_text_prints_as_one_harmless_line(text):
    shown = printable(text).encode().decode()
    assert len(shown.splitlines()) <= 1
    assert not set(shown) & set("\x1b\x07\x08\x9b\u202e")
