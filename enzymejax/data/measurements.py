"""A table's columns as concentrations, rates and errors, in consistent units."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from enzymejax.data import rows, units
from enzymejax.data.cells import Column, Style, shown
from enzymejax.data.dataset import ONLY_GROUP, Dataset, SetAside
from enzymejax.data.headers import Wanted, fold
from enzymejax.data.limits import MAX_ROWS, refuse_past
from enzymejax.data.table import Table
from enzymejax.errors import InputError
from enzymejax.model.reaction import Reaction

Units = Mapping[int, str | None]  # by the column's position


class Roles(NamedTuple):
    """The positions of the columns that are read."""

    metabolites: dict[str, int]
    groups: list[int]
    rates: list[int]
    sigmas: list[int]
    enzyme: list[int]

    @classmethod
    def of(cls, located: list[tuple[Wanted, int]]) -> "Roles":
        return cls(
            {want.metabolite: i for want, i in located if want.metabolite},
            *(
                [i for want, i in located if want.role == role]
                for role in ("group", "rate", "sigma", "enzyme")
            ),
        )

    @property
    def conditions(self) -> list[int]:
        return [*self.metabolites.values(), *self.enzyme]


def build_dataset(
    table: Table, roles: Roles, reaction: Reaction, decimal: str | None, *, separate: bool, pooled: bool
) -> Dataset:
    """Check and convert a table. `separate` makes each rate column a group; `pooled` means `group=None`."""
    columns, unit_of, measured, aside = _measured_rows(table, roles, pooled)
    refuse_past(int(measured.sum()) * len(roles.rates), MAX_ROWS, "rates", table.place)
    of_measured = {i: column[measured] for i, column in columns.items()}
    style = Style.of(of_measured.values(), decimal, table.delimiter)

    # From here on there is one entry for each rate cell: in row `index`, and in the rate column `which`.
    index, which = np.divmod(np.arange(measured.sum() * len(roles.rates)), len(roles.rates))
    rates, sigma, rate_unit = _rates(roles, of_measured, unit_of, style)
    index = np.flatnonzero(measured)[index]
    titles = [table.headers[i].text for i in roles.rates]
    reasons = np.array([f"no rate in column {shown(title)}" for title in titles], dtype=object)[which]
    reasons[~np.isnan(rates)] = ""
    if sigma is not None:
        reasons[(rates == 0) & ~(sigma > 0)] = "a zero rate without an error"

    used = np.zeros(len(measured), dtype=bool)
    used[index[reasons == ""]] = True
    if not used.any():
        raise _nothing_in(columns[roles.rates[0]])
    values = {i: np.full(len(used), np.nan) for i in roles.conditions}
    for i in roles.conditions:
        values[i][used] = _concentrations(columns[i][used], style)
    for i in roles.enzyme:
        reasons[values[i][index] == 0] = "no enzyme, so there is no turnover"

    labels = {i: table.labels(i) for i in roles.groups}
    for i, texts in labels.items():
        if (texts[used] == "").any():
            table.column(i).refuse(used & (texts == ""), "not a group. Name the group in every row.")
    parts = [texts[index] for texts in labels.values()]
    if separate:
        parts.append(_experiment_names(table, roles)[which])
    for entry in np.flatnonzero(reasons != ""):
        group = "/".join(part[entry] for part in parts) if parts else ONLY_GROUP
        aside.append(SetAside(int(table.rows[index[entry]]), group, reasons[entry]))

    kept = reasons == ""
    index, rates, sigma = index[kept], rates[kept], None if sigma is None else sigma[kept]
    for i in roles.enzyme:
        if unit_of[i] is None and rate_unit is not None:
            raise InputError(
                f"{table.place}: the rates are in {rate_unit}, but the enzyme column "
                f"{shown(columns[i].header)} has no unit. Add it to the header, as in 'Enzyme (nM)'."
            )
        if sigma is not None:
            sigma = units.per_enzyme(sigma / values[i][index], rate_unit, unit_of[i])[0]
        rates, rate_unit = units.per_enzyme(rates / values[i][index], rate_unit, unit_of[i])

    concentrations = {name: np.zeros(len(index)) for name in reaction.products}
    stated, unit = _concentration_units(table, roles, unit_of, reaction)
    for name, i in roles.metabolites.items():
        concentrations[name] = _converted(values[i][index], stated.get(i), unit, columns[i])
    codes, names = rows.group_codes(table.place, [part[kept] for part in parts], len(index))
    return Dataset(
        reaction=reaction,
        concentrations=concentrations,
        rates=rates,
        groups=codes,
        group_names=names,
        rows=table.rows[index],
        sigma=sigma,
        concentration_unit=unit,
        rate_unit=rate_unit,
        set_aside=tuple(aside),
        is_turnover=bool(roles.enzyme),
    )


def _measured_rows(
    table: Table, roles: Roles, pooled: bool
) -> tuple[dict[int, Column], Units, np.ndarray, list[SetAside]]:
    """The numeric columns, their units, the mask of rows that are measurements, and the other rows."""
    columns = {i: table.column(i) for i in (*roles.rates, *roles.sigmas)}
    rows.fill_merged(table, [*roles.conditions, *roles.groups], [columns[i] for i in roles.rates])
    columns |= {i: table.column(i) for i in roles.conditions}
    measured = rows.holds_number(list(columns.values()))
    if not measured.any():
        for column in columns.values():
            column.refuse(~column.is_missing, "not a number. Units belong in the header.")
        raise _nothing_in(columns[roles.rates[0]])

    concentrations = list(roles.metabolites.values())
    units_index, in_row = rows.units_row(table, measured, list(columns), concentrations)
    metabolite_at = {i: name for name, i in roles.metabolites.items()}
    unit_of = {i: _unit(table, i, metabolite_at.get(i, ""), in_row.get(i)) for i in columns}

    complete = np.all([columns[i].is_number for i in roles.conditions], axis=0)
    reasons = rows.remarks(table, measured, units_index, concentrations, pooled or bool(roles.groups))
    reasons |= rows.totals(table, measured, complete)
    measured[list(reasons)] = False
    rows.refuse_ragged(table, measured, [*columns, *roles.groups], roles.rates)
    return columns, unit_of, measured, [SetAside(int(table.rows[i]), "", why) for i, why in reasons.items()]


def _nothing_in(column: Column) -> InputError:
    return InputError(
        f"{column.place} has no numbers under {shown(column.header)}. Fill in the rates; if they are "
        "formulas, open and save the workbook so that their values are stored."
    )


def _unit(table: Table, position: int, metabolite: str, in_row: str | None) -> str | None:
    """A column's unit as written, in its header or in a row of units."""
    header = table.headers[position]
    # The brackets of Fe(II), and of "Substrate (ATP)", hold no unit.
    unit = (
        None
        if fold(metabolite) in (fold(header.text), fold(header.unit or "")) and metabolite
        else header.unit
    )
    if unit and in_row and not units.same_unit(unit, in_row):
        raise InputError(
            f"{table.place}: the header {shown(header.text)} disagrees with {shown(in_row)} in the row of "
            "units. Keep one of them."
        )
    return unit or in_row


def _converted(values: np.ndarray, source: str | None, target: str | None, column: Column) -> np.ndarray:
    if source is None or target is None:
        return values
    return units.convert(values, source, target, f"the column {shown(column.header)} of {column.place}")


def _refuse_partial_units(place: str, unit_by_header: list[tuple[str, str | None]]) -> None:
    without = [shown(header) for header, unit in unit_by_header if unit is None]
    for header, unit in unit_by_header:
        if unit is not None and without:
            raise InputError(
                f"{place}: the column {shown(header)} has a unit, but none is given for "
                f"{', '.join(without)}. Give all of them units in their headers, or none."
            )


def _rates(
    roles: Roles, columns: Mapping[int, Column], unit_of: Units, style: Style
) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """The rates and errors row by row, NaN where a rate is missing, and their unit."""
    first, unit = columns[roles.rates[0]], unit_of[roles.rates[0]]
    _refuse_partial_units(first.place, [(columns[i].header, unit_of[i]) for i in roles.rates])
    rates, sigmas = [], []
    for position, i in enumerate(roles.rates):
        column = columns[i]
        column.refuse(
            ~column.is_number & ~column.is_missing,
            "not a finite number. Enter the rate, or leave the cell blank to set it aside.",
        )
        rates.append(_converted(column.numbers(style), unit_of[i], unit, column))
        if roles.sigmas:
            j = roles.sigmas[position % len(roles.sigmas)]
            if unit is None and unit_of[j] is not None:
                _refuse_partial_units(first.place, [(columns[k].header, unit_of[k]) for k in (i, j)])
            errors = columns[j].numbers(style)
            columns[j].refuse(
                column.is_number & ~(errors > 0) & (rates[-1] != 0),
                "not a usable error. Every rate needs a positive standard error.",
            )
            sigmas.append(_converted(errors, unit_of[j] or unit_of[i], unit, columns[j]))
    return np.column_stack(rates).ravel(), np.column_stack(sigmas).ravel() if sigmas else None, unit


def _concentrations(column: Column, style: Style) -> np.ndarray:
    column.refuse(column.is_missing, "not a concentration. Enter one, or 0 if none was added.")
    column.refuse(
        ~column.is_number, "not a finite number. Enter the concentration, with its unit in the header."
    )
    values = column.numbers(style)
    column.refuse(values < 0, "negative, which a concentration cannot be.")
    return values + 0.0  # -0 becomes 0


def _concentration_units(
    table: Table, roles: Roles, unit_of: Units, reaction: Reaction
) -> tuple[dict[int, str], str | None]:
    """The unit of each metabolite's column that states one, and the unit for all of them."""
    stated = {}
    for i in roles.metabolites.values():
        if (text := unit_of[i]) is not None:
            if (unit := units.concentration_unit(text)) is None:
                raise InputError(
                    f"{table.place}, column {shown(table.headers[i].text)}: {shown(text)} is not a known "
                    f"unit of concentration. Use {units.KNOWN_UNITS}."
                )
            stated[i] = unit
    _refuse_partial_units(
        table.place, [(table.headers[i].text, unit_of[i]) for i in roles.metabolites.values()]
    )
    # The substrates' commonest unit; a tie is settled by spelling, and so not by the order of columns.
    votes = Counter(stated[roles.metabolites[name]] for name in reaction.substrates if stated)
    return stated, units.common_unit(reaction, sorted(votes, key=lambda unit: (-votes[unit], unit)))


def _experiment_names(table: Table, roles: Roles) -> np.ndarray:
    headers = [table.headers[i] for i in roles.rates]
    for names in ([header.name for header in headers], [header.text for header in headers]):
        if len(set(names)) == len(names):
            return np.array(names, dtype=object)
    raise InputError(f"{table.place}: columns of rates that are separate experiments need different headers.")
