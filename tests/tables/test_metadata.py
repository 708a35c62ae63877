import csv
import io
import unicodedata
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.tables.metadata import read_metadata
from emdex.tables.names import Names

KEYS = ["wool/a.jpg", "wool/café.jpg", "silk/b.jpg", "silk/front.jpg", "wool/front.jpg"]
CLEAN = "file,sku,name,price\nwool/a.jpg,007,Crème,12.5\nwool/café.jpg,120,5 µm,1250\n"
EXPECTED = {
    "wool/a.jpg": {"sku": "007", "name": "Crème", "price": 12.5},
    "wool/café.jpg": {"sku": "120", "name": "5 µm", "price": 1250},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "sheet.csv"

    def read(content, keys=KEYS, existing=(), **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_metadata(path, Names(keys, "/shares/photos"), existing, options)[:2]

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("12.5", "12,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=~\r\n" + CLEAN.replace(",", "~"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": "".join(f",{row.replace(',', ',,', 1)},,\n" for row in CLEAN.splitlines()),
    "title rows": "Spring catalogue,,,\nExported,Monday,,\n" + CLEAN,
    "letter case": CLEAN.replace("file,sku", "File,SKU").replace("a.jpg", "A.JPG"),
    "another header": CLEAN.replace("file", "Bilddatei"),
    "backslashes": CLEAN.replace("/", "\\"),
    "whole paths": CLEAN.replace("wool/", "D:\\Photos\\wool\\"),
    "bare names": CLEAN.replace("wool/", ""),
    "no extensions": CLEAN.replace("wool/", "").replace(".jpg", ""),
    "stray spaces": CLEAN.replace(",", " , ").replace("5 µ", "5\xa0µ"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "codes as formulas": CLEAN.replace("007", '="007"'),
    "money": CLEAN.replace("12.5", "$12.50").replace("1250", '"$1,250.00"'),
    "row numbers": ",file,sku,name,price\n"
    + "".join(f"{n},{row}\n" for n, row in enumerate(CLEAN.splitlines()[1:])),
    "joined exports": CLEAN.replace("12.5\n", "12.5\nfile,sku,name,price\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_it_was_saved_it_reads_the_same(read, content):
    metadata, report = read(content)
    assert metadata == EXPECTED
    assert (report.updated, report.unknown) == (2, {})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "7"], [1234.5, 7]),
        (["1\u202f234,5 €", "(3,5 €)"], [1234.5, -3.5]),
        (["02,50", "12,50"], [2.5, 12.5]),
        (["01.10", "02.20"], ["01.10", "02.20"]),
        (["1,5", "n/a"], [1.5, "n/a"]),
        (["1,5E-03", "2"], [0.0015, 2]),
        (["12E3", "45"], ["12E3", "45"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["38,40", "38,40,42"], ["38,40", "38,40,42"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["TRUE", "false"], [True, False]),
        (["01.02.2024", "unknown"], ["2024-02-01", "unknown"]),
        (["1/2/2024", "1/31/2024 1:05 PM"], ["2024-01-02", "2024-01-31 13:05"]),
        (["31-Jan-24", "2024/2/1"], ["2024-01-31", "2024-02-01"]),
        (["January 31, 2024", "1 Feb 2024 9:30 AM"], ["2024-01-31", "2024-02-01 09:30"]),
        (["31-Jan-60", "1/31/60"], ["1960-01-31", "1960-01-31"]),
        (["\uff11\uff12", "\uffe5\uff13\uff0e\uff15"], [12, 3.5]),
        (["\uff10\uff17", "5²"], ["\uff10\uff17", "5²"]),
        (["1.2.3", "10.2.1"], ["1.2.3", "10.2.1"]),
    ],
)
def test_a_column_is_read_as_a_whole(read, cells, values):
    metadata, _ = read("file;x\nwool/a.jpg;{}\nsilk/b.jpg;{}\n".format(*cells))
    found = [fields["x"] for fields in metadata.values()]
    assert [(type(v), v) for v in found] == [(type(v), v) for v in values]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("file,x\nwool/a.jpg,1\n\nA.jpg,2\n", "lines 2 and 4 both name 'wool/a.jpg'"),
        ("sep=,\nfile,x\nfront.jpg,1\n", "'front.jpg' on line 3 may be 'silk/front.jpg' or"),
        ("file,x,X\nwool/a.jpg,1,2\n", "line 1 has two columns called 'x'"),
        ("file,x\nwool/a.jpg,1,5\n", "line 2 has '5' in column 3, which has no header"),
        ('file,x\nwool/a.jpg,"open\nsilk/b.jpg,2\n', "line 2 has a quote that is not closed"),
        ("file;x\nwool/a.jpg;1,234\n", "'1,234' on line 2 may be 1234 or 1.234: give --decimal"),
        ("file;x\nwool/a.jpg;1,5\nsilk/b.jpg;1.5\n", "mixes '1.5' on line 3 with '1,5' on line 2"),
        ("file;x\na;1,5\nb;2,5\ncafé;3,,5\n", "'3,,5' on line 4 is no number"),
        ("file;x\na;102.345.678\nb;802.345.100\n", "on line 2 may be a code or a number"),
        ("file,x\nwool/a.jpg,01/02/2024\n", "may be 2024-02-01 or 2024-01-02: give --dates"),
        ("wool/a.jpg,1\nsilk/b.jpg,2\n", "needs a header row"),
        ("", "needs a header row"),
        ("file,x\nold/a.jpg,1\n", "no row names an indexed image ('old/a.jpg' on line 2)"),
        (b"PK\x03\x04\x14\0", "not a sound .xlsx workbook"),
        ("file;x\na;ウール".encode("cp932"), "name its encoding"),
        (b"\xd0\xcf\x11\xe0", "an old or locked workbook"),
        ("file,x\nwool/a.jpg," + "x" * 5000, "line 2 has a value of over 4,096"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_doubt_is_an_error_that_names_the_place(read, content, complaint):
    with pytest.raises(InvalidRequest, match=r"^nothing was loaded from .*sheet\.csv") as raised:
        read(content)
    assert complaint in str(raised.value)


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("1,234", {"decimal": "comma"}, 1.234),
        ("1,234", {"decimal": "point"}, 1234),
        ("1,234", {"text": ["X"]}, "1,234"),
        ("01/02/2024", {"dates": "month-first"}, "2024-01-02"),
        ("шерсть", {"encoding": "cp1251"}, "шерсть"),
    ],
)
def test_an_option_settles_the_doubt(read, cell, options, value):
    metadata, _ = read(f"file;x\nwool/a.jpg;{cell}\n".encode("cp1251"), **options)
    assert metadata == {"wool/a.jpg": {"x": value}}


@pytest.mark.parametrize("word", ["marrón", "qualità", "Größe", "coleções", "¿qué?", "5 µm ± 2 m³"])
def test_western_text_is_read_however_often_one_word_comes(read, word):
    keys = [f"{n}.jpg" for n in range(300)]
    text = "file;x\n" + "".join(f"{key};{word}\n" for key in keys)
    assert read(text.encode("cp1252"), keys)[0] == {key: {"x": word} for key in keys}


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("шерсть", "cp1251"),
        ("μαλλί", "cp1253"),
        ("hnědá", "cp1250"),
        ("szőnyeg", "cp1250"),
        ("wełna", "cp1250"),
        ("halı", "cp1254"),  # noqa: RUF001
        ("羊毛", "gbk"),
    ],
)
def test_another_code_page_shows_in_the_report_and_has_to_be_named(read, word, encoding):
    content = f"file;x\nwool/a.jpg;{word}\n".encode(encoding)
    report = read(content)[1]
    assert (report.encoding, report.sample) == (
        "Windows-1252",
        word.encode(encoding).decode("cp1252"),
    )
    assert read(content, encoding=encoding)[0] == {"wool/a.jpg": {"x": word}}


@pytest.mark.parametrize("opened", [0, 2])
def test_a_workbook_loads_as_its_csv_would(read, opened):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["not this sheet"])
    old, sheet = book.create_sheet("Old"), book.create_sheet("Stock")
    old.append(["File", "Price"])
    old.sheet_state, book.active = "visible" if opened else "hidden", opened
    for row in (
        ["Spring catalogue"],
        [],
        ["File", "SKU", "Mass", "Price", "Off", "Added", "Sold"],
        ["a.jpg", 7, 1.234, "24,50", 0.07, date(2024, 2, 1), True],
        ["gone.jpg", 8],
        ["b.jpg", 120, 2, 4.125, 0.125, datetime(2024, 2, 3, 9, 30), False],
    ):
        sheet.append(row)
    for line in "46":
        sheet[f"B{line}"].number_format, sheet[f"E{line}"].number_format = "000", "0.0%"
    book.save(saved)
    metadata, report = read(saved.getvalue())
    assert (metadata, report.unknown) == (
        read(
            "File;SKU;Mass;Price;Off;Added;Sold\na.jpg;007;1,234;24,50;7,0%;01.02.2024;TRUE\n"
            "b.jpg;120;2;4,125;12,5%;03.02.2024 9:30;FALSE"
        )[0],
        {5: "gone.jpg"},
    )


def test_another_column_settles_the_decimal_mark(read):
    assert read("file;x;y\nwool/a.jpg;1.234;0,5\n")[0] == {"wool/a.jpg": {"x": 1234, "y": 0.5}}


def test_unknown_rows_are_reported_by_line_and_left_out(read):
    metadata, report = read('file,x\ngone.jpg,"two\nlines"\nwool/a.jpg,\n,3\n')
    assert metadata == {"wool/a.jpg": {}}
    assert report.unknown == {2: "gone.jpg", 5: ""}


def test_a_column_of_codes_can_name_the_images(read):
    metadata, _ = read("lot,Article\n2,1\n1,2\n", ["1.jpg", "2.jpg"], key_column="article")
    assert metadata == {"1.jpg": {"lot": 2}, "2.jpg": {"lot": 1}}


def test_a_header_takes_the_spelling_of_an_existing_field(read):
    assert read("file,sku\nwool/a.jpg,x\n", existing=["SKU"])[0] == {"wool/a.jpg": {"SKU": "x"}}


def test_files_that_differ_in_case_alone_stay_apart(read):
    metadata, _ = read("file,x\nd\\A.jpg,1\nd\\a.jpg,2\n", ["d/a.jpg", "d/A.jpg"])
    assert metadata == {"d/A.jpg": {"x": 1}, "d/a.jpg": {"x": 2}}


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=len(KEYS), max_size=len(KEYS)),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(",;\t|"),
    st.text('ab,;|"\n', min_size=1).map("x{}x".format),
)
def test_prices_and_text_survive_any_locale(read, cents, marks, separator, note):
    prices = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    text = io.StringIO()
    rows = [[price, key, note] for price, key in zip(prices, KEYS, strict=True)]
    csv.writer(text, delimiter=separator).writerows([["price", "file", "note"], *rows])
    expected = {key: {"price": c / 100, "note": note} for key, c in zip(KEYS, cents, strict=True)}
    assert read(text.getvalue())[0] == expected


@given(st.binary(max_size=60) | st.text('file,;"\n\r1.wool/a.jpg\0=', max_size=60))
def test_any_tail_is_loaded_or_refused_in_words(read, tail):
    try:
        metadata, _ = read(b"file,x\n" + (tail if isinstance(tail, bytes) else tail.encode()))
    except InvalidRequest:
        return
    assert set(metadata) <= set(KEYS)
