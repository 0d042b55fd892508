import datetime
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reference import DATA, needs_data

import enzymejax as ej
from enzymejax.data import limits
from enzymejax.data.read import as_dataset
from enzymejax.data.table import list_columns

ONE = ej.Reaction("S")
INHIBITED = ej.Reaction("S", inhibitors="I")
CLEAN = "group,S,I,Rate\na,0.5,0,1.25\na,2,0,3.5\nb,0.5,10,0.75\nb,2,10,2\n"
TITLE = "Plate 3, pH 7.4; S and I varied\nRate\n\n"


@pytest.fixture
def read(tmp_path):
    def read(content, reaction=INHIBITED, **keywords):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ej.read_data(path, reaction, **keywords)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(merge=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            page = book.create_sheet(name)
            for row in rows:
                page.append(row)
        for cells in merge:
            page.merge_cells(cells)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


def names(data):
    return [data.group_names[code] for code in data.groups]


def test_a_clean_file(read):
    data = read(CLEAN)
    assert data.concentrations["S"].tolist() == [0.5, 2, 0.5, 2]
    assert data.concentrations["I"].tolist() == [0, 0, 10, 10]
    assert data.rates.tolist() == [1.25, 3.5, 0.75, 2]
    assert (names(data), data.rows.tolist()) == (list("aabb"), [2, 3, 4, 5])
    assert (data.concentration_unit, data.rate_unit, data.sigma, data.set_aside) == (None, None, None, ())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,,\n" * 3,
        CLEAN.replace("\n", "\n\n"),
        TITLE + CLEAN + "\nMeasured on Monday\n",
        CLEAN.replace("group,S,I,Rate", " GROUP,[s], i ,rate"),
        CLEAN.replace("b,0.5", "group,S,I,Rate\nb,0.5"),
        CLEAN.replace("Rate", "Rate,Notes").replace("3.5", '3.5,"two\nlines, one cell"'),
        CLEAN.replace("0.75", "7.5E-1").replace("3.5", "+３.５").replace("a,2", "a\u00a0,2"),
    ],
)
def test_other_spellings_give_the_clean_result(read, text):
    data = read(text)
    assert data == read(CLEAN) and not data.set_aside


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    data = read(TITLE + CLEAN.replace("a,2,0,3.5", "\na,2,0,") + "Total,5,20,7.5\n")
    assert data.rows.tolist() == [5, 8, 9]
    assert [(row, group) for row, group, _ in data.set_aside] == [(7, "a"), (10, "")]
    assert "no rate" in data.set_aside[0].reason and "Total" in data.set_aside[1].reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a,2,0", "a,,0", "row 3, column 'S': a blank cell"),
        ("a,2,0", "a,-2,0", "row 3, column 'S': '-2' is negative"),
        ("a,2,0", "a,inf,0", "row 3, column 'S': 'inf'"),
        ("a,2,0", "a,1e999,0", "row 3, column 'S'"),
        ("a,2,0", "a,2,TRUE", "row 3, column 'I': 'TRUE'"),
        ("a,2,0", "a,10²,0", "row 3, column 'S'"),
        ("3.5", "n.d.", "row 3, column 'Rate': 'n.d.'"),
        ("a,2,0", ",2,0", "row 3, column 'group'"),
        ("3.5", "3,5", "row 3: 5 cells under 4 headers"),
        ("3.5", '"3.5', "quotation mark"),
        (",I,", ",Inh,", "no column 'I'.*'Inh'"),
        ("Rate", "Rate,S", "several columns that could be 'S'"),
        ("Rate", "Rate,rate", "several columns that could be 'Rate'"),
        ("b,0.5", ",µM,µM,\nb,0.5", "row 4.*change the unit"),
    ],
)
def test_bad_cells_are_named(read, old, new, message):
    with pytest.raises(ej.InputError, match=message):
        read(CLEAN.replace(old, new))


def test_a_short_row_that_would_shift_values_is_refused(read):
    with pytest.raises(ej.InputError, match="row 3: 3 cells under 4"):
        read("Rate,S,I,pH\n1,1,0,7\n2,2,7\n3,3,0,7\n")


def test_a_heading_between_blocks_needs_groups_to_be_settled(read):
    text = "S,Rate\n1,2\nWith the mutant\n1,5\n"
    with pytest.raises(ej.InputError, match=r"row 3.*another experiment"):
        read(text, ONE)
    assert read(text, ONE, group=None).set_aside[0].row == 3


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1.234", "0.5"], None, [1.234, 0.5]),
        (["1.234", "12.345"], None, [1.234, 12.345]),
        (["1.234,5", "2.500"], None, [1234.5, 2500]),
        (["1,234.5", "2,500"], None, [1234.5, 2500]),
        (["1 234,5", "−1,234E-2"], None, [1234.5, -0.01234]),
        (["1,234", "500"], ".", [1234, 500]),
        (["1,234", "500"], ",", [1.234, 500]),
        (["1,234", "500"], None, [1.234, 500]),
        (["1,234", "0.5"], None, None),
        (["1.234", "500"], None, None),
        (["1.234", "0,5"], None, None),
        (["0.5", "500"], ",", None),
    ],
)
def test_decimal_marks(read, cells, decimal, expected):
    text = "S;Rate\n" + "".join(f"1;{cell}\n" for cell in cells)
    if expected is None:
        with pytest.raises(ej.InputError, match=r"row 2, column 'Rate'.*decimal="):
            read(text, ONE, decimal=decimal)
    else:
        assert read(text, ONE, decimal=decimal).rates.tolist() == expected


@pytest.mark.parametrize("delimiter", ",;\t")
def test_random_numbers_are_read_exactly(read, delimiter):
    random = np.random.default_rng(0)
    values = 10 ** random.uniform(-12, 12, (50, 2))
    text = pd.DataFrame(values, columns=["S", "Rate"]).to_csv(sep=delimiter, decimal=",")
    data = read(text, ONE)
    assert np.array_equal(np.column_stack([data.concentrations["S"], data.rates]), values)


def test_group_labels_are_text(read):
    assert read("group,S,Rate\n01,1,1\n1,1,1\nNA,1,1\n1.0,1,1\n", ONE).group_names == ("01", "1", "1.0", "NA")
    assert read("group,S,Rate\ntotal,1,1\ntotal,2,2\n", ONE).n_rows == 2


def test_joined_group_names_stay_distinct(read):
    assert read("x,y,S,Rate\na,b,1,1\na,c,1,1\n", ONE, group=["x", "y"]).group_names == ("a/b", "a/c")
    assert len(set(read("x,y,S,Rate\na/b,c,1,1\na,b/c,1,1\n", ONE, group=["x", "y"]).group_names)) == 2


def test_the_group_column_is_optional_only_by_default(read):
    assert read("S,Rate\n1,2\n", ONE).n_groups == read(CLEAN, group=None).n_groups == 1
    assert read(CLEAN, group="I").group_names == ("0", "10")
    with pytest.raises(ej.InputError, match="no column 'group'"):
        read("S,Rate\n1,2\n", ONE, group="group")


def test_names_that_differ_in_case_or_hold_brackets(read):
    data = read("CO,Co,Fe(II),Rate,rate\n1,2,3,4,5\n", ej.Reaction(["Co", "CO", "Fe(II)"]), rate="rate")
    assert data.to_frame().iloc[0].tolist() == ["all", 2, 1, 3, 5]


def test_columns_maps_either_way(read):
    text = CLEAN.replace("S,I", "conc,drug")
    for columns in ({"conc": "S", "drug": "I"}, {"S": "conc", "I": "drug"}, {"conc": "S", "I": "drug"}):
        assert read(text, columns=columns) == read(CLEAN)
    assert read(CLEAN.replace("S,I", "I,S"), columns={"I": "S", "S": "I"}) == read(CLEAN)
    with pytest.raises(ej.InputError, match="neither is a metabolite"):
        read(text, columns={"conc": "X"})
    with pytest.raises(ej.InputError, match="read as S and as I"):
        read(CLEAN, columns={"I": "S"})


def test_products_may_be_absent_only_without_keq(read):
    data = read(CLEAN, ej.Reaction("S", "P"))
    assert data.forward_only and not data.concentrations["P"].any()
    assert not read(CLEAN, ej.Reaction("S", "I")).forward_only
    with pytest.raises(ej.InputError, match="no column 'P'"):
        read(CLEAN, ej.Reaction("S", "P", 2))


def test_wide_layout(read):
    text = "S,Rate 1,Rate 2,Rate SD\n1,10,11,0.5\n2,20,,0.7\n"
    data = read(text, ONE, wide="replicates", sigma="Rate SD")
    assert (data.rates.tolist(), data.sigma.tolist()) == ([10, 11, 20], [0.5, 0.5, 0.7])
    assert (data.concentrations["S"].tolist(), data.rows.tolist(), data.n_groups) == ([1, 1, 2], [2, 2, 3], 1)
    assert data.set_aside == ((3, "all", "no rate in column 'Rate 2'"),)
    data = read(
        "group,S,WT (µM/s),mutant (µM/min)\na,1,2,30\n", ONE, rate=["WT", "mutant"], wide="experiments"
    )
    assert (names(data), data.rates.tolist(), data.rate_unit) == (["a/WT", "a/mutant"], [2, 0.5], "µM/s")
    with pytest.raises(ej.InputError, match="wide='replicates'"):
        read(text, ONE, rate=["Rate 1", "Rate 2"])


@pytest.mark.parametrize("error", ["", "0", "-1", "big"])
def test_errors_must_be_positive(read, error):
    with pytest.raises(ej.InputError, match="row 3, column 'SD'"):
        read(f"S,Rate,SD\n1,2,0.1\n2,3,{error}\n", ONE, sigma="SD")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    content = "S (µM),Rate\n1,2\n".encode(encoding)
    with pytest.raises(ej.InputError, match="encoding="):
        read(content, ONE)
    assert read(content, ONE, encoding=encoding).concentration_unit == "µM"


def test_sources_that_cannot_be_read(read, tmp_path):
    for content, message in [
        ("", "empty"),
        ("S,I,Rate\n", "no numbers"),
        (b"PK\x03\x04..", "not a readable"),
    ]:
        with pytest.raises(ej.InputError, match=message):
            read(content)
    for source in (tmp_path, tmp_path / "absent.csv", 3):
        with pytest.raises(ej.InputError, match=r"Cannot open|must be"):
            ej.read_data(source, ONE)


SHEET = [
    ["Plate 3"],
    [],
    [None, "group", "S", "I", "Rate"],
    [None, "a", 0.5, 0, 1.25],
    [None, "a", 2, 0, "3.5"],
]
SHEET += [[None, "b", 0.5, 10, 0.75], [None, "b", 2, 10, 2]]


def test_the_sheet_with_the_columns_is_taken(read, workbook):
    data = ej.read_data(workbook(Empty=[], Notes=[["S", "buffer"]], Rates=SHEET), INHIBITED)
    assert data == read(CLEAN) and data.rows.tolist() == [4, 5, 6, 7]
    path = workbook(Monday=SHEET[:5], Tuesday=SHEET)
    assert ej.read_data(path, INHIBITED, sheet="Monday").n_rows == 2
    with pytest.raises(ej.InputError, match=r"'Monday', 'Tuesday'.*sheet="):
        ej.read_data(path, INHIBITED)
    with pytest.raises(ej.InputError, match="Did you mean 'Monday'"):
        ej.read_data(path, INHIBITED, sheet="monday")


def test_merged_conditions_cover_their_rows_but_rates_do_not(read, workbook):
    assert ej.read_data(workbook(["B4:B5", "B6:B7", "D6:D7"], Rates=SHEET), INHIBITED) == read(CLEAN)
    assert ej.read_data(workbook(["B4:B5", "E4:E5"], Rates=SHEET), INHIBITED).rows.tolist() == [4, 6, 7]


@pytest.mark.parametrize("cell", [True, datetime.datetime(2024, 5, 1), "#DIV/0!"])
def test_other_kinds_of_cell_are_not_numbers(workbook, cell):
    rows = [[1, 1], [cell, 2]]
    for source in (workbook(Rates=[["S", "Rate"], *rows]), pd.DataFrame(rows, columns=["S", "Rate"])):
        with pytest.raises(ej.InputError, match=r"column 'S'.*not a finite number"):
            ej.read_data(source, ONE)


def test_dataframes(read):
    frame = read(CLEAN).to_frame()
    for source in (
        frame.set_axis([7, 7, "x", None]),
        frame.set_index(["group", "S"]),
        frame.convert_dtypes(),
    ):
        data = as_dataset(source, INHIBITED)
        assert data == read(CLEAN) and data.rows.tolist() == [1, 2, 3, 4]
    assert ej.read_data(frame.assign(group=[1.0, 1.0, 2.5, 2.5]), INHIBITED).group_names == ("1", "2.5")
    assert ej.read_data(frame.assign(Rate=[1, np.nan, 2, 3]), INHIBITED).set_aside[0].row == 2
    for change in ({"I": [0, np.inf, 0, 0]}, {"I": [0, np.nan, 0, 0]}, {"group": ["a", None, "b", "b"]}):
        with pytest.raises(ej.InputError, match="row 2"):
            ej.read_data(frame.assign(**change), INHIBITED)
    with pytest.raises(ej.InputError, match="'False'"):
        ej.read_data(frame.assign(I=frame["I"] > 0), INHIBITED)


def test_limits(read, tmp_path):
    assert limits.MAX_ROWS >= 200_000 and limits.MAX_GROUPS >= 2_000
    with pytest.raises(ej.InputError, match="more than 500,000 rows"):
        read("S,Rate\n" + "1,2\n" * (2 * limits.MAX_ROWS), ONE)
    frame = pd.DataFrame({"group": np.arange(limits.MAX_GROUPS + 1), "S": 1.0, "Rate": 1.0})
    assert ej.read_data(frame[1:], ONE).n_groups == limits.MAX_GROUPS
    with pytest.raises(ej.InputError, match="more than 5,000 groups"):
        ej.read_data(frame, ONE)
    with zipfile.ZipFile(tmp_path / "long.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<row><c><v>1</v></c></row>" * (limits.MAX_ROWS + 999))
    with pytest.raises(ej.InputError, match="more than 500,000 rows"):
        ej.read_data(tmp_path / "long.xlsx", ONE)


def test_a_bench_file_and_its_columns():
    path = Path(__file__).parent / "samples" / "simulated_plate.csv"
    data = ej.read_data(path, INHIBITED, group="Plate", rate="v0", columns={"Substrate": "S", "Drug": "I"})
    S, inhibitor = data.concentrations.values()
    assert data.rates == pytest.approx(10 * S / (0.5 * (1 + inhibitor / 0.02) + S), abs=0.005)
    assert (data.n_rows, data.concentration_unit, data.rate_unit) == (6, "mM", "µM/min")
    assert [(c.name, c.unit, c.numeric) for c in list_columns(path)] == [
        ("Plate", None, False),
        ("Substrate", "mM", True),
        ("Drug", "µM", True),
        ("v0", "µM/min", True),
        ("Notes", None, False),
    ]


def test_reading_needs_no_jax():
    code = "import sys, enzymejax as ej; ej.read_data, ej.simulate; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@needs_data
@pytest.mark.parametrize(
    ("name", "substrates", "products", "size"),
    [
        ("ldh", ["NADH", "Pyruvate"], ["NAD", "Lactate"], (406, 18, 174)),
        ("pkm2", ["PEP", "ADP"], ["Pyruvate", "ATP"], (598, 28, 93)),
        ("pfkp", ["F6P", "ATP"], ["F16BP", "ADP"], (486, 45, 70)),
    ],
)
def test_published_measurements(name, substrates, products, size):
    reaction = ej.Reaction(substrates, products, 1000)
    data = ej.read_data(DATA / f"{name}.csv", reaction, group=["Article", "Fig"]).scorable("log")
    assert (data.n_rows, data.n_groups, (data.rates < 0).sum()) == size
