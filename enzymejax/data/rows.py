"""Telling a table's measurements from its units, notes and totals, and naming their groups."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from enzymejax.data.cells import Column, is_missing, is_number, label, shown
from enzymejax.data.dataset import ONLY_GROUP
from enzymejax.data.headers import Header, unbracketed
from enzymejax.data.limits import MAX_GROUPS, refuse_past
from enzymejax.data.table import Table
from enzymejax.data.units import concentration_unit
from enzymejax.errors import InputError

_TOTAL = re.compile(
    r"(.*\s)?(sub)?totals?:?|(sum|mean|average|avg|median|sd|stdev|sem|min|max|count)[.:]?", re.IGNORECASE
)


def holds_number(columns: Sequence[Column]) -> np.ndarray:
    """Which rows have a number in any of the columns."""
    return np.any([column.is_number for column in columns], axis=0)


def fill_merged(table: Table, positions: Sequence[int], rates: Sequence[Column]) -> None:
    """Give each row of a merged cell its value, in the columns that state conditions."""
    measured = holds_number(rates)
    if table.merged is list or not any(pd.isna(table.columns[i][measured]).any() for i in positions):
        return  # finding merged cells means loading the workbook a second time
    for left, top, _, bottom in table.merged():
        start, stop = top - table.rows[0], bottom + 1 - table.rows[0]
        if left - 1 in positions and 0 <= start < len(table.rows):
            table.columns[left - 1][start:stop] = table.columns[left - 1][start]


def refuse_ragged(table: Table, measured: np.ndarray, used: Sequence[int], rates: Sequence[int]) -> None:
    """Stop at a line of a text file whose values may have slipped into their neighbours' columns."""
    if table.lengths is None:
        return
    width, lengths = table.lengths[0], table.lengths[1:]
    last = max(i for i, header in enumerate(table.headers) if header.text)
    long = measured & (lengths > width)
    if long.any() and (last in used or np.ptp(lengths[measured]) == 0):  # then spare delimiters do no harm
        long &= np.any([table.labels(i) != "" for i in range(width, len(table.columns))], axis=0)
    short = measured & (lengths <= last)
    if short.any() and (last in rates or table.column(last).is_number[measured].mean() <= 0.5):
        short[:] = False  # a rate or a remark was left off the end
    for index in np.flatnonzero(long | short):
        fix = (
            "Quote any cell that holds the delimiter, such as a decimal comma, and give every column a header"
        )
        raise InputError(
            f"{table.place}, row {table.rows[index]}: {lengths[index]} cells under {width} headers, so "
            f"values may be in the wrong columns. {fix if long[index] else 'Fill in the missing cell'}."
        )


def units_row(
    table: Table, measured: np.ndarray, positions: Sequence[int], concentrations: Sequence[int]
) -> tuple[int, dict[int, str]]:
    """The index of a row of units next to the header (-1 if above it, or none), and its units by column."""
    nearby = {index: table.texts(index) for index in range(min(int(measured.argmax()), 5))}
    if table.above:
        nearby[-1] = [label(cell) for cell in table.above]
    for index, texts in nearby.items():
        units = {i: unbracketed(texts[i]) for i in positions if not is_missing(texts[i])}
        known = any(concentration_unit(units.get(i, "")) for i in concentrations)
        filled = index >= 0 and len(units) == len(positions) and texts != [h.text for h in table.headers]
        if (known or filled) and not any(map(is_number, units.values())):
            return index, units
    return -1, {}


def remarks(
    table: Table, measured: np.ndarray, units_index: int, concentrations: Sequence[int], grouped: bool
) -> dict[int, str]:
    """The rows among the measurements that hold text but no number, each with the reason to set it aside.

    Empty rows and notes under the table need none. Nor does a repeated header, if groups are settled.
    """
    headers, reasons = [header.text for header in table.headers], {}
    first, last = np.flatnonzero(measured)[[0, -1]]
    for index in np.flatnonzero(~measured).tolist():
        texts = table.texts(index)
        filled = [text for text in texts if not is_missing(text)]
        if not filled or index == units_index or (texts == headers and (grouped or index > last)):
            continue
        if index > last and (len(filled) == 1 or not all(texts[i] for i in concentrations)):
            continue
        where, text = f"{table.place}, row {table.rows[index]}", " ".join(filled)
        for i in concentrations if index < last else ():
            if concentration_unit(Header.of(texts[i]).unit or unbracketed(texts[i])):
                raise InputError(
                    f"{where}, column {shown(headers[i])}: {shown(texts[i])} is not a number, and may change "
                    "the unit within the table. Give each column one unit, in its header."
                )
        if first < index < last and not (grouped or text.startswith("#") or any(map(is_number, texts))):
            raise InputError(
                f"{where}: {shown(text)} interrupts the table, and may start another experiment. "
                "Remove the row or add a group column, or read everything as one experiment with group=None."
            )
        reasons[index] = f"no measurement: {shown(text)}"
    return reasons


def totals(table: Table, measured: np.ndarray, complete: np.ndarray) -> dict[int, str]:
    """The rows that sum up others: they start with a word such as Total, and end the table or have gaps."""

    def word(index: int) -> str | None:
        first = next(filter(None, table.texts(index)))
        return first if _TOTAL.fullmatch(first) else None

    found = {index: word(index) for index in np.flatnonzero(measured & ~complete).tolist()}
    for index in np.flatnonzero(measured)[:-10:-1].tolist():
        if not (text := word(index)):
            break
        # A word that its column repeats is the name of a group.
        if (table.labels(table.texts(index).index(text)) == text).sum() == 1:
            found[index] = text
    return {
        index: f"a summary row ({shown(text)}), not a measurement" for index, text in found.items() if text
    }


def group_codes(place: str, parts: Sequence[np.ndarray], size: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's group as an index into the names, which are the row's labels joined by slashes."""
    if not parts:
        return np.zeros(size, dtype=int), (ONLY_GROUP,)
    code_of: dict[tuple[str, ...], int] = {}
    codes = np.array([code_of.setdefault(key, len(code_of)) for key in zip(*parts, strict=True)])
    refuse_past(len(code_of), MAX_GROUPS, "groups", place)
    names = tuple("/".join(key) for key in code_of)
    if len(set(names)) < len(names):  # a/b with c, and a with b/c
        names = tuple("/".join(json.dumps(part, ensure_ascii=False) for part in key) for key in code_of)
    return codes, names
