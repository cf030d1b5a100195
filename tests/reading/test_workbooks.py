"""Workbooks read as they are shown, in xlsx, xls and ods alike."""

import io
import random
import re
import zipfile
from datetime import datetime

import pandas as pd
import pytest
import xlsxwriter
import xlwt

from stumpwork.errors import InvalidInputError, StumpworkError, TooLargeError
from stumpwork.reading.column_warnings import about_fractions
from stumpwork.reading.reader import typed_like
from stumpwork.reading.table import Spelling
from tests.reading.files import Opened, archive, column, workbook
from tests.reading.test_fuzzed_files import N_CASES, mutate


def xlsx(code, values):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["n", *range(len(values))])
        sheet.write_column("C2", ["x", *values], book.add_format({"num_format": code}))
    return buffer.getvalue()


def xls(code, values):
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet, style = book.add_sheet("Sheet"), xlwt.easyxf(num_format_str=code)
    for row, (number, value) in enumerate([("n", "x"), *enumerate(values)], 1):
        sheet.write(row, 1, number)
        sheet.write(row, 2, value, style)
    book.save(buffer)
    return buffer.getvalue()


def ods(rows, styles="", before=""):
    names = ("office", "table", "text", "style", "datastyle")
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in names)
    content = (
        f"<office:document-content {' '.join(spaces)}>{styles}{before}"
        f'<table:table table:name="Sheet">{rows}</table:table></office:document-content>'
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": kind, "content.xml": content})


def ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def ods_cell(text, kind="string", value="", more=""):
    key = f"{kind}-value" if kind in ("time", "date", "boolean", "string") else "value"
    return (
        f'<table:table-cell office:value-type="{kind}" office:{key}="{value}" {more}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def ods_column(*cells, styles=""):
    rows = (ods_row(ods_cell(at, "float", at), cell) for at, cell in enumerate(cells))
    return ods(ods_row(ods_cell("n"), ods_cell("x")) + "".join(rows), styles)


def changed(book, pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(book)) as file:
        return archive(
            {name: re.sub(pattern, replacement, file.read(name)) for name in file.namelist()}
        )


# What the text is in each case was taken from LibreOffice's export.
EXPORTS = [
    ("0%", [0.1, 0.07, -0.5], ["10%", "7%", "-50%"]),
    ("0.0%", [0.125, 1], ["12.5%", "100.0%"]),
    ('0"%"', [1, 20], ["1%", "20%"]),
    ("00000", [501, 94103], ["00501", "94103"]),
    ("000-00-0000", [123456789, 1234], ["123-45-6789", "000-00-1234"]),
    ("[<=99999]00000;00000-0000", [501, 21341234], ["00501", "02134-1234"]),
    ("[<=9999999]###-####;(###) ###-####", [5551234, 2125551234], ["555-1234", "(212) 555-1234"]),
    ('"Q"0', [1, 2], ["Q1", "Q2"]),
    ('"$"#,##0.00', [1234.5, -3], ["$1,234.50", "-$3.00"]),
    ("#,##0.00\\ [$€-407]", [1234.5, 0], ["1,234.50 €", "0.00 €"]),
    ("#,##0_);[Red](#,##0)", [1234567, -3000], ["1,234,567", "(3,000)"]),
    ('0.0" kg"', [5, 6.5], ["5.0 kg", "6.5 kg"]),
    ('"Yes";;"No"', [1, 0], ["Yes", "No"]),
    ('_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_)', [1.5, -3, 0], ["$1.50", "$(3.00)", "$-   "]),
    ("[h]:mm", [26.5 / 24, 0.25], ["26:30", "6:00"]),
    ("[h]:mm:ss", [26.5 / 24, 0.25], ["26:30:00", "6:00:00"]),
    ("mm:ss", [90 / 86_400, 1 / 48], ["01:30", "30:00"]),
    ("mm:ss.0", [90.5 / 86_400, 1 / 96], ["01:30.5", "15:00.0"]),
    ("h:mm", [8.5 / 24, 0], ["8:30", "0:00"]),
    ("hh:mm:ss", [8.5 / 24, 0.75], ["08:30:00", "18:00:00"]),
    ("h:mm AM/PM", [0.75, 0], ["6:00 PM", "12:00 AM"]),
    ("yyyy-mm-dd hh:mm", [46000.5, 46001], ["2025-12-09 12:00", "2025-12-10 00:00"]),
    ("General", [True, False], ["TRUE", "FALSE"]),
]


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize(("code", "values", "export"), EXPORTS, ids=[each[0] for each in EXPORTS])
def test_a_formatted_column_reads_as_its_export(write, code, values, export):
    opened, exported = Opened(write(code, values), header=True, second_row="data"), column(*export)
    assert (opened.columns, opened.types) == (exported.columns, exported.types)
    assert opened.table.column("x").spelling.unit == exported.table.column("x").spelling.unit


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("0", [1.2, 1.4], [1.2, 1.4]),
        ("0%", [0.12345, 0.121], [12.345, 12.1]),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', [1.234, -3, 0], [1.234, -3, 0]),
        ('"kr" #,##0.00', [5, 6.5], [5, 6.5]),
        ("#\\ ##0", [1234567, 5], [1234567, 5]),
        ("# ?/?", [1.5, 0.26], [1.5, 0.26]),
        ("mmm-yy", [46000, 46001], [datetime(2025, 12, 9), datetime(2025, 12, 10)]),
        ("h:mm", [0.25, 61 / 86_400], ["6:00", "0:01:01"]),
        ("h:mm", [1.25, 0.25, 61 / 86_400], [108_000, 21_600, 61]),
        ("[h]:mm", [1.1, 0.5, 0], [95_040, 43_200, 0]),
        ("mm:ss", [90 / 86_400, 0.05], [90, 4_320]),
    ],
)
def test_what_a_format_hides_is_kept_and_a_duration_is_seconds(write, code, values, expected):
    assert Opened(write(code, values), header=True, second_row="data").columns["x"] == expected


@pytest.mark.parametrize(
    "code", ['0 "kg"', '0 "m²"', '0 "Stk."', "[$kr-414] 0", '0\\ "€/h"', '"$"0"K"', "#'##0"]
)
def test_a_number_with_a_unit_is_an_amount(code):
    assert Opened(xlsx(code, [1, 5, 12, 3000])).columns["x"] == [1, 5, 12, 3000]


@pytest.mark.parametrize("code", ['"Yes";;"No"', "000-00-0000", '"Q"0', '0 "kg"'])
def test_a_column_that_was_learned_as_plain_numbers_gets_the_stored_ones(code):
    assert Opened(xlsx(code, [1, 0]), like=column(5, 6)).columns["x"] == [1, 0]


@pytest.mark.parametrize(
    ("code", "stored"),
    [("h:mm AM/PM", "06:00:00"), ("mm:ss", "06:00:00"), ("[h]:mm", "6:00:00")],
)
def test_categories_that_were_learned_before_formats_were_read_still_match(code, stored):
    earlier = column(stored, stored)
    earlier.table.column("x").spelling = Spelling()
    again = Opened(xlsx(code, [0.25, 0.25]), like=earlier)
    assert again.columns == Opened(xlsx(code, [0.25, 0.25]), like=again).columns == earlier.columns


def test_durations_mean_the_same_in_a_sheet_and_in_its_export():
    book, export = xlsx("mm:ss", [1590 / 86_400, 1 / 48]), "n,x\n0,26:30\n1,30:00\n"
    assert Opened(export, like=Opened(book)).columns["x"] == [1590, 1800]
    as_hours = Opened(export)
    again = Opened(book, like=as_hours)
    assert again.columns["x"] == as_hours.columns["x"] == [95_400, 108_000]
    assert "duration_format" in again.warnings


def test_a_pandas_frame_with_levels_on_both_sides_keeps_them():
    frame = pd.DataFrame({"year": [2025, 2025, 2026, 2026], "shop": [*"abab"], "v": [3, 9, 4, 70]})
    buffer = io.BytesIO()
    frame.groupby(["year", "shop"]).agg({"v": ["min", "max"]}).to_excel(buffer, engine="xlsxwriter")
    expected = frame.rename(columns={"v": "v min"}).assign(**{"v max": frame["v"]})
    assert Opened(buffer.getvalue()).columns == expected.to_dict("list")


def test_a_cell_that_is_merged_down_its_column_holds_for_each_row():
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet")
    for row, cell in enumerate(["n", 5, 6, 8]):
        sheet.write(row, 1, cell)
    sheet.write(0, 2, "x")
    sheet.write_merge(1, 2, 2, 2, "north")
    book.save(buffer)
    spanning = ods_cell("north", more='table:number-rows-spanned="2"')
    for content in (buffer.getvalue(), ods_column(spanning, "<table:covered-table-cell/>", "")):
        assert Opened(content).columns["x"] == ["north", "north", None]


def test_amounts_shown_in_thousands_stay_whole_and_are_named():
    opened = Opened(xlsx('#,##0,"K"', [1234567, 2000]))
    assert opened.columns["x"] == [1234567, 2000]
    assert "'x'" in opened.warnings["scaled_numbers"]


@pytest.mark.parametrize(
    ("kind", "stored", "shown", "expected"),
    [
        ("percentage", 0.1234, "12 %", 12.34),
        ("currency", -1234.567, "-1.234,57 €", -1234.567),
        ("float", 501, "00501", "00501"),
        ("float", 1234567, "1\xa0234\xa0567", 1234567),
        ("float", 1234567, "1,235K", 1234567),
        ("float", 0, "#DIV/0!", None),
        ("boolean", "true", "WAHR", True),
        ("date", "2026-01-31T08:30:00", "31.01.26", datetime(2026, 1, 31, 8, 30)),
        ("time", "PT08H30M00S", "08:30:00", "08:30:00"),
        ("string", "", 'a<text:s text:c="2"/><text:span>b</text:span>c', "a  bc"),
    ],
)
def test_a_cell_of_ods(kind, stored, shown, expected):
    book = ods_column(*[ods_cell(shown, kind, stored)] * 2)
    types = {"x": "number"} if expected is None else {}
    assert Opened(book, header=True, types=types).columns["x"] == [expected] * 2


def test_ods_durations_hidden_sheets_and_repeats():
    styles = (
        '<datastyle:time-style style:name="N1" datastyle:truncate-on-overflow="false">'
        '<datastyle:hours datastyle:style="long"/><datastyle:minutes/>'
        '</datastyle:time-style><style:style style:name="ce1" '
        'style:data-style-name="N1"/><style:style style:name="ta2">'
        '<style:table-properties table:display="false"/></style:style>'
    )
    pair = ods_row(ods_cell("a"), ods_cell("b"))
    hidden = f'<table:table table:name="Hidden" table:style-name="ta2">{pair * 2}</table:table>'
    empty = '<table:table-cell table:number-columns-repeated="16382"/>'
    twice = ods_cell("02:30", "time", "PT02H30M00S", 'table:number-columns-repeated="2"')
    rows = (
        '<table:table-column table:number-columns-repeated="2" '
        'table:default-cell-style-name="ce1"/>'
        + pair
        + ods_row(twice, empty, repeated=2)
        + ods_row(empty, repeated=1_048_573)
    )
    opened = Opened(ods(rows, styles, hidden), types={"b": "category"})
    assert opened.columns == {"a": [9_000] * 2, "b": ["02:30"] * 2}


def test_a_small_ods_that_repeats_a_cell_without_end_is_refused():
    wide = ods_cell(1, "float", 1, 'table:number-columns-repeated="9000"')
    for rows in (ods_row(wide, repeated=10**9), ods_row(wide) * 4_000):
        with pytest.raises(InvalidInputError, match="The file spans"):
            Opened(ods(rows))


@pytest.mark.parametrize("write", [xlsx, xls])
def test_limits_hold(write):
    with pytest.raises(TooLargeError, match="MAX_ROWS"):
        Opened(write("0%", [0.1] * 5), {"max_rows": 4})


def test_percentages_are_fractions_only_to_a_column_that_had_no_signs():
    book = xlsx("0%", [0.1, 0.07])
    assert Opened(book, like=column("5%", "60%")).columns["x"] == [10, 7]
    assert Opened(book, like=column(0.05, 0.6)).columns["x"] == [0.1, 0.07]
    assert Opened(book, like=column(5, 60), percent="number").columns["x"] == [10, 7]
    assert Opened(xlsx('0"%"', [10, 7]), like=column(5, 60)).columns["x"] == [10, 7]


def test_a_percent_format_that_came_or_went_is_told():
    signed, bare = column("5%", "60%"), column(0.05, 0.6)
    for code, like, said in [("0%", bare, "10% was read as 0.1"), ("0.00", signed, "as 0.1%")]:
        assert said in Opened(xlsx(code, [0.1, 0.07]), like=like).warnings["percent_format"]
    assert "as 0.1%" in column(0.1, 0.07, like=signed).warnings["percent_format"]
    assert column("0.1%", "0.07%", like=signed).warnings == {}
    for stored, n_warnings in [(column(0.1, 0.07), 1), (column("0.1%", "0.07%"), 0)]:
        assert len(about_fractions(typed_like(stored.table, signed.table.columns))) == n_warnings
    for code, like in [("0%", signed), ("0.00", bare)]:
        assert Opened(xlsx(code, [0.1, 0.07]), like=like).warnings == {}


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize(
    ("code", "export"),
    [
        ("[h]:mm", ["0:01:30", "0:30"]),
        ("[hh]:mm:ss", ["00:01:30", "00:30:00"]),
        ("mm:ss", ["01:30", "30:00"]),
    ],
)
def test_a_duration_is_its_text_to_a_column_of_words(write, code, export):
    book = write(code, [90 / 86_400, 1 / 48])
    assert Opened(book, like=column(*export, types={"x": "category"})).columns["x"] == export


def test_formats_are_found_whatever_program_wrote_the_xml():
    book = xlsx("0%", [0.1, 0.5])
    for pattern, replacement in [
        (rb'<c r="[A-Z]\d+"', b"<c"),
        (rb"<fill>.*?</fill>", b"<fill/>"),
        (rb"<(/?)(c|v|row)([ >])", rb"<\1x:\2\3"),
    ]:
        other = changed(book, pattern, replacement)
        other = changed(other, rb"<worksheet ", b'<worksheet xmlns:x="urn:x" ')
        assert Opened(other).columns["x"] == [10, 50]


FORMULAS = workbook(Sheet=[["a", "twice", "b"], [1, "=A2*2", 5], [2, "=A3*2", 6], [4, "=A4*2", 7]])
ODS_FORMULA = '<table:table-cell table:formula="of:=1+1"/>'


@pytest.mark.parametrize(
    ("book", "name"),
    [
        (FORMULAS, "twice"),
        (changed(FORMULAS, rb"</f><v>0</v>", b"</f><v/>"), "twice"),
        (
            changed(
                FORMULAS, rb'</f><v>0</v>|fullCalcOnLoad="1"', lambda m: m[0][:4] * (b"<" in m[0])
            ),
            "twice",
        ),
        (ods_column(ODS_FORMULA, ODS_FORMULA, ODS_FORMULA), "x"),
    ],
    ids=["zeros", "empty", "absent", "ods"],
)
def test_formulas_with_no_results_are_missing_and_named(book, name):
    opened = Opened(book)
    assert opened.columns[name] == [None] * 3
    assert f"'{name}'" in opened.warnings["uncalculated_formulas"]


def test_stored_results_are_read_even_if_zero_or_empty():
    for book, expected in [
        (changed(FORMULAS, rb'fullCalcOnLoad="1"', b""), [0, 0, 0]),
        (changed(FORMULAS, rb"A3\*2</f><v>0", b"A3*2</f><v>4"), [0, 4, 0]),
        (changed(FORMULAS, rb"><f>(.{4})</f><v>0", rb' t="str"><f>\1</f><v>'), [None] * 3),
    ]:
        opened = Opened(book)
        assert (opened.columns["twice"], opened.warnings) == (expected, {})


def test_a_sheet_of_nothing_but_uncalculated_formulas_is_refused_for_that():
    with pytest.raises(InvalidInputError, match="no stored results"):
        Opened(workbook(Sheet=[["a", "b"], ["=1", "=2"], ["=3", "=4"]]))


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_a_mutated_workbook_is_read_or_refused(kind):
    book = xls("0%", [0.1, 0.5])
    cells = ods_column(ods_cell("8:30", "time", "PT08H30M"), ods_cell("5%", "percentage", 0.05))
    n_read = 0
    for case in range(N_CASES):
        chance = random.Random(case)
        if kind == "xls":
            at = chance.randrange(len(book) // 2)
            content = book[:at] + chance.randbytes(2) + book[at + 2 :]
        else:
            content = changed(cells, rb"<table:table .*", lambda m, by=chance: mutate(m[0], by))
        try:
            n_read += bool(Opened(content).names)
        except StumpworkError:
            continue
    assert 0 < n_read < N_CASES
