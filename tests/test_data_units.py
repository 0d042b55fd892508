import pandas as pd
import pytest

import enzymejax as ej
from enzymejax.data.read import as_dataset
from enzymejax.data.units import concentration_unit, unit_text

TWO = ej.Reaction(["A", "B"])


def read(headers, values, reaction=TWO, **keywords):
    return ej.read_data(pd.DataFrame(values, columns=headers.split("|")), reaction, **keywords)


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("µM", ["µM", "μM", "uM", "UM", "µmol/L", "nmol/ml", "umol l-1", "µmol·dm⁻³"]),
        ("mM", ["mM", "mm", "MM", "mmol/l", "millimolar"]),
        ("mg/mL", ["mg/ml", "mg mL^-1"]),
        (None, ["mmol", "mM/s", "10^-3 M", "x100 mM", "U/mL", "log M", ""]),
    ],
)
def test_spellings(unit, spellings):
    assert {concentration_unit(text) for text in spellings} == {unit}


@pytest.mark.parametrize(
    "header", ["B (µM)", "B [uM]", "[B] (µM)", "b_uM", "B, µM", "B/µM", "B in µmol/L", "B\n(µM)"]
)
def test_concentrations_go_to_one_unit(header):
    data = read(f"A (mM)|{header}|Rate (ΔA340/min)", [[2, 250, 1]])
    assert data.to_frame().iloc[0].tolist() == ["all", 2, 0.25, 1]
    assert (data.concentration_unit, data.rate_unit) == ("mM", "ΔA340/min")
    assert as_dataset(data.to_frame(units=True), TWO) == data


def test_a_row_of_units():
    data = read("A|B|Rate", [["mM", "(µM)", "1/s"], [2, 250, 1]])
    assert data == read("A (mM)|B (mM)|Rate (1/s)", [[2, 0.25, 1]]) and not data.set_aside
    with pytest.raises(ej.InputError, match="disagrees"):
        read("A (M)|B|Rate", [["mM", "µM", ""], [2, 250, 1]])
    with pytest.raises(ej.InputError, match="not a known unit"):
        read("A|B|Rate", [["mX", "µX", "1/s"], [2, 250, 1]])


def test_a_mapped_header_keeps_its_unit():
    for header in ("conc (ppm)", "conc"):
        data = read("conc (ppm)|Rate", [[1, 2]], ej.Reaction("S"), columns={header: "S"})
        assert data.concentration_unit == "ppm"


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ("A (mM)|B|Rate", "none is given for 'B'"),
        ("A (mM)|B (mmol)|Rate", "'mmol' is not a known unit"),
        ("A (mM)|B (mg/mL)|Rate", "Cannot convert"),
        ("A (ppm)|B (%)|Rate", "Cannot convert"),
    ],
)
def test_doubtful_units_are_refused(headers, message):
    with pytest.raises(ej.InputError, match=message):
        read(headers, [[1, 1, 1]])


def test_a_keq_with_a_dimension_sets_the_unit():
    split, headers = ej.Reaction("S", ["P", "Q"], 1e-4), "S (mM)|P (mM)|Q (µM)|Rate"
    molar, values = split.replace(Keq_unit="M"), [[1, 1, 50, 1]]
    with pytest.raises(ej.InputError, match="Keq_unit"):
        read(headers, values, split)
    data = read(headers, values, molar)
    assert (data.concentration_unit, data.concentrations["Q"][0]) == ("M", 5e-5)
    assert read("S|P|Q|Rate", values, molar).concentration_unit == "M"
    assert read("S|P|Q|Rate", values, split).concentration_unit is None

    forward = read(headers, values, split.replace(Keq=None))
    assert as_dataset(forward, molar).concentrations["Q"] == pytest.approx(5e-5)
    assert as_dataset(data, split.replace(Keq=100, Keq_unit="uM")).concentrations["Q"] == pytest.approx(50)
    for other in (split, split.replace(Keq_unit="mol")):
        with pytest.raises(ej.InputError, match="Keq_unit"):
            as_dataset(forward, other)


@pytest.mark.parametrize("products", [["P"], ["P", "Q"]])
def test_a_molar_keq_never_meets_masses(products):
    reaction, values = ej.Reaction("S", products, 4.0), [[1, 1, 1, 1]]
    masses, moles = (f"S ({unit})|P ({unit})|Q ({unit})|Rate" for unit in ("mg/mL", "mM"))
    for headers, unit in ((masses, None), (masses, "M"), (moles, "g/L")):
        with pytest.raises(ej.InputError, match="molar masses"):
            read(headers, values, reaction.replace(Keq_unit=unit))
    data = read(masses, values, reaction.replace(Keq_unit="mg/L"))
    expected = ("mg/mL", 1) if products == ["P"] else ("mg/L", 1000)
    assert (data.concentration_unit, data.concentrations["S"][0]) == expected


@pytest.mark.parametrize(
    ("rate", "enzyme", "turnover", "unit"),
    [
        (" (µM/min)", " (nM)", 3000, "1/min"),
        (" (nmol L⁻¹ s⁻¹)", " (µM)", 0.003, "1/s"),
        (" (nmol/min)", " (pmol)", 3000, "1/min"),
        (" (µmol/min)", " (mg)", 3, "µmol/(min mg)"),
        (" (mg/mL/min)", " (µg/mL)", 3000, "g/(g_enzyme min)"),
        ("", "", 3, None),
    ],
)
def test_an_enzyme_column_gives_turnover(rate, enzyme, turnover, unit):
    values = [[1, 1, 6, 0.6, 2], [1, 1, 0.1, 0.6, 0]]
    data = read(f"A|B|Rate{rate}|SD|E{enzyme}", values, enzyme="E", sigma="SD")
    assert (*data.rates, *data.sigma) == pytest.approx((turnover, turnover / 10))
    assert (data.rate_unit, data.is_turnover) == (unit, True)
    assert data.set_aside[0].row == 2


def test_errors_and_enzyme_must_fit_the_rates_unit():
    assert read("A|B|Rate (mM/s)|SD (µM/min)", [[1, 1, 1, 600]], sigma="SD").sigma == pytest.approx(0.01)
    for headers in ("A|B|Rate (mM/s)|SD (%)", "A|B|Rate|SD (%)"):
        with pytest.raises(ej.InputError, match="SD"):
            read(headers, [[1, 1, 1, 5]], sigma="SD")
    with pytest.raises(ej.InputError, match="has no unit"):
        read("A|B|Rate (mM/s)|E", [[1, 1, 1, 5]], enzyme="E")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((1, 0, "mM", None), "mM"),
        ((-2, 0, "mM", None), "1/mM^2"),
        ((0, 1, None, "counts/min/min"), "counts/min/min"),
        ((-1, 1, "mM", "1/s"), "1/(mM s)"),
        ((-1, 1, "mM", "s⁻¹"), "1/(mM s)"),
        ((-1, 1, "µM", "uM/min"), "1/min"),
        ((-1, 1, "mM", "µM/min"), "µM/(mM min)"),
        ((-1, 1, "mg/mL", "1/s"), "1/((mg/mL) s)"),
        ((-1, 1, "mM", None), ""),
        ((0, 0, "mM", "1/s"), ""),
    ],
)
def test_unit_text(arguments, text):
    assert unit_text(*arguments) == text


@pytest.mark.parametrize("form", [" ({})", " {}"])
@pytest.mark.parametrize("unit", ["µM/min", "1/s", "µmol/(min mg)"])
def test_a_number_in_a_name_is_not_part_of_its_unit(unit, form):
    reaction, values = ej.Reaction("S", inhibitors="Drug 1"), [[1, 500, 2, 3]]
    headers = f"S (mM)|Drug 1 (µM)|Rate 1{form.format(unit)}|Rate 2{form.format(unit)}"
    data = read(headers, values, reaction, wide="experiments")
    assert (data.group_names, data.rate_unit) == (("Rate 1", "Rate 2"), unit)
    assert data.concentrations["Drug 1"].tolist() == [0.5, 0.5]
    with pytest.raises(ej.InputError, match=r"no column 'Rate'.*need wide="):
        read(headers, values, reaction)
