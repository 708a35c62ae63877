import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex_services.cli.notation import conditions, method_choice, number_or_text
from emdex_services.cli.output import printable


@pytest.mark.parametrize(
    ("clauses", "condition"),
    [
        (["x=007"], ["007"]),
        (["x = oak, smoked"], ["oak, smoked", "oak", "smoked"]),
        (["x=12.50", "x=TRUE"], ["12.50", 12.5, "TRUE", "true"]),
        (["x=-1.5..2"], {"min": -1.5, "max": 2}),
        (["x>=1", "x<=2"], {"min": 1, "max": 2}),
        (["x=2024-01-01.."], {"min": "2024-01-01"}),
    ],
)
def test_conditions(clauses, condition):
    assert conditions(clauses) == {"x": condition}


@pytest.mark.parametrize("clauses", [["x"], ["x="], ["x!=1"], ["x=1", "x>=2"], ["x>=1", "x>=2"]])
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
