"""Cells as labels and as numbers, with either decimal mark."""

import datetime
import math
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enzymejax.errors import InputError

MARKS = (".", ",")
_NO_NUMBER = (math.nan, math.nan)
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "–", "—"}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\u00ad"))
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # ASCII as East Asian keyboards type it
_PLAIN_SIGNS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '") | FULL_WIDTH


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    in_thousands = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+(?:[{mark}]\d*)?"
    return re.compile(rf"[+-]?(?:{plain}|{in_thousands})", re.ASCII)


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")
_POINT_TO_FLOAT, _COMMA_TO_FLOAT = str.maketrans("", "", ", '"), str.maketrans(",", ".", ". '")


def label(cell: Any) -> str:
    """A cell as the text that its author sees; empty if it is blank."""
    if isinstance(cell, str):
        return (
            cell.strip()
            if cell.isascii()
            else unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()
        )
    if cell is None or (pd.api.types.is_scalar(cell) and pd.isna(cell)):
        return ""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def readings(cell: Any) -> tuple[float, float]:
    """A cell's value with a decimal point and with a decimal comma; NaN where it is no finite number."""
    if isinstance(cell, str):
        text = cell.strip() if cell.isascii() else label(cell).translate(_PLAIN_SIGNS)
        point = float(text.translate(_POINT_TO_FLOAT)) if _WITH_POINT.fullmatch(text) else math.nan
        comma = float(text.translate(_COMMA_TO_FLOAT)) if _WITH_COMMA.fullmatch(text) else math.nan
    elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool | np.timedelta64):
        point = comma = float(cell)
    else:
        return _NO_NUMBER
    return _NO_NUMBER if math.isinf(point) or math.isinf(comma) else (point, comma)


def is_number(cell: Any) -> bool:
    return not all(map(math.isnan, readings(cell)))


def is_missing(cell: Any) -> bool:
    """Whether a cell is blank, or holds one of the usual signs for that."""
    return label(cell).casefold() in _MISSING


def shown(text: str) -> str:
    """A user's text, quoted and shortened for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class Column:
    """A column that should hold numbers."""

    place: str
    header: str
    rows: np.ndarray
    cells: np.ndarray
    values: np.ndarray  # (rows, 2): the readings with each of MARKS

    @classmethod
    def of(cls, place: str, header: str, rows: np.ndarray, cells: np.ndarray) -> "Column":
        if cells.dtype.kind in "fiu":
            values = np.repeat(np.where(np.isfinite(cells), cells, np.nan).astype(float)[:, None], 2, axis=1)
        else:
            of_text = cache(readings)  # designs repeat their concentrations
            pairs = [of_text(cell) if isinstance(cell, str) else readings(cell) for cell in cells]
            values = np.array(pairs).reshape(-1, 2)
        return cls(place, header, rows, cells, values)

    def __getitem__(self, which: np.ndarray) -> "Column":
        return replace(self, rows=self.rows[which], cells=self.cells[which], values=self.values[which])

    @property
    def is_number(self) -> np.ndarray:
        return ~np.isnan(self.values).all(axis=1)

    @property
    def is_missing(self) -> np.ndarray:
        missing = ~self.is_number
        missing[missing] = [is_missing(cell) for cell in self.cells[missing]]
        return missing

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell can only be read with."""
        valid = ~np.isnan(self.values)
        return {mark for side, mark in enumerate(MARKS) if (valid[:, side] & ~valid[:, 1 - side]).any()}

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Stop at the first cell of the mask, if it has one. `problem` follows "... is"."""
        if bad.any():
            first, others = int(bad.argmax()), int(bad.sum()) - 1
            text = label(self.cells[first])
            raise InputError(
                f"{self.place}, row {self.rows[first]}, column {shown(self.header)}: "
                f"{shown(text) if text else 'a blank cell'} is {problem}"
                + (f" The column has {others} more like it." if others else "")
            )

    def numbers(self, style: "Style") -> np.ndarray:
        """The values, NaN where there is none."""
        point, comma = self.values[:, 0], self.values[:, 1]
        if style.decimal is not None:
            values = self.values[:, MARKS.index(style.decimal)]
            self.refuse(np.isnan(values) & self.is_number, f"not a number with decimal={style.decimal!r}.")
            return values
        values = np.where(np.isnan(point), comma, point)
        doubtful = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)  # such as 1,234 and 1.234
        marks = self.marks or style.marks
        # Semicolons suggest decimal commas, so there 1.250 next to 500 may well be in thousands.
        if not marks and not (style.delimiter == ";" and (np.abs(point[point == comma]) >= 10).any()):
            marks = {"."}
        if len(marks) == 1:
            values = np.where(doubtful, self.values[:, MARKS.index(min(marks))], values)
            # A stray 1.234 among decimal commas may be a slip. It is 1234 only beside a cell like 1.234,5.
            doubtful &= (np.abs(values) >= 1000) & (not style.has_thousands)
        self.refuse(
            doubtful,
            "ambiguous: its separator could mark decimals or thousands. "
            "Name the decimal mark with decimal='.' or decimal=','.",
        )
        return values


class Style(NamedTuple):
    """What is known about how a table writes its numbers."""

    decimal: str | None  # as the user states it
    delimiter: str | None
    marks: set[str]  # the decimal marks that its numbers show
    has_thousands: bool  # whether some cell has two separators

    @classmethod
    def of(cls, columns: Collection[Column], decimal: str | None, delimiter: str | None) -> "Style":
        marks = {mark for column in columns for mark in column.marks}
        if not marks and delimiter == ";":  # files use semicolons because the comma marks decimals
            marks = {"," for column in columns for cell in column.cells[column.is_number] if "," in cell}
        large = (
            cell for column in columns for cell in column.cells[(np.abs(column.values) >= 1000).any(axis=1)]
        )
        return cls(
            decimal,
            delimiter,
            marks,
            any(isinstance(cell, str) and sum(map(cell.count, MARKS)) > 1 for cell in large),
        )
