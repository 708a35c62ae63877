import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.tables.metadata import read_metadata
from emdex.tables.names import Names
from emdex.tables.writing import csv_text, write_csv


@given(st.text("=+-@\t\r\n '\",a1", max_size=8))
def test_no_text_becomes_a_formula(text):
    for (cell,) in csv.reader(csv_text([text], [[text]]).splitlines(keepends=True)):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "+", "@"))
        assert not cell.lstrip().startswith("-") or cell[1:].isdigit()


def test_excel_gets_its_mark_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["key", "n"], [["é", -1.5], ["007", True]])
    expected = '\ufeff"key","n"\r\n"é",-1.5\r\n"007","true"\r\n'
    assert (tmp_path / "a.csv").read_bytes() == expected.encode()


def test_what_was_written_loads_again(tmp_path):
    fields = {"a": "=1+1", "b": "'@x", "c": "007", "d": -1.125, "e": True}
    write_csv(tmp_path / "a.csv", ["key", *fields], [["-a.jpg", *fields.values()]])
    metadata, *_ = read_metadata(tmp_path / "a.csv", Names(["-a.jpg"], "/photos"), [], {})
    assert metadata == {"-a.jpg": fields}


def test_a_missing_folder_is_one_sentence(tmp_path):
    with pytest.raises(InvalidRequest, match="cannot write"):
        write_csv(tmp_path / "no" / "a.csv", ["key"], [])
