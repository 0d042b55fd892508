"""Text files and workbooks as grids of cells, before any meaning is given to them."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enzymejax.data.limits import HEADER_ROWS, MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, refuse_past
from enzymejax.errors import InputError, did_you_mean

DELIMITERS = ",;\t|"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Block = tuple[int, int, int, int]  # first column, first row, last column, last row, counted from 1


class Grid(NamedTuple):
    """The cells of a file or sheet. In a text file, those past the end of a line are None."""

    place: str  # names the source in messages
    cells: np.ndarray
    delimiter: str | None = None
    sheet: str | None = None
    merged: Callable[[], list[Block]] = list


Reader = Callable[[int | None], Grid]  # takes the number of rows wanted, or None for all


def readers(path: Path, sheet: str | None, encoding: str) -> list[Reader]:
    """The ways to read a file: one for each sheet of a workbook, or for each delimiter in a text."""
    try:
        with path.open("rb") as file:
            refuse_past(path.stat().st_size, MAX_BYTES, "bytes", path.name)
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot open the data file {path}: {error.strerror}.") from None
    refuse_past(len(content), MAX_BYTES, "bytes", path.name)  # a pipe has no size until it is read
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{path.name} is an old or password-protected workbook. Save it as .xlsx or CSV.")
    if content.startswith(_ZIP):
        return _sheet_readers(content, path.name, sheet)
    if sheet is not None:
        raise InputError(f"{path.name} is not an Excel workbook, so it has no sheets. Leave out sheet=.")
    return _text_readers(_decode(content, path.name, encoding), path.name)


def _decode(content: bytes, place: str, encoding: str) -> str:
    refusal = InputError(
        f"{place} is not {encoding} text. Save it as 'CSV UTF-8', or name its encoding: encoding='cp1252' "
        "for Excel's plain CSV on Windows, encoding='utf-16' for its 'Unicode Text'."
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        raise refusal from None
    except (LookupError, TypeError):
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as 'cp1252' or 'utf-16'.") from None
    if "\0" in text:
        raise refusal
    return text.lstrip("\ufeff")


def _text_readers(text: str, place: str) -> list[Reader]:
    # Spreadsheets can write a million empty rows after the last one that is used.
    end = text.find("\n", len(text.rstrip(DELIMITERS + " \n")))
    text = text if end < 0 else text[:end]
    if not text.strip():
        raise InputError(f"{place} is empty.")
    refuse_past(text.count("\n") - HEADER_ROWS, MAX_ROWS, "rows", place)
    commonest_first = sorted(DELIMITERS, key=lambda delimiter: -text.count(delimiter))
    return [partial(_read_text, text, place, delimiter) for delimiter in commonest_first]


def _read_text(text: str, place: str, delimiter: str, n_rows: int | None) -> Grid:
    # pandas must be told the widest row, or it would take a title's width for the table's.
    # Dropping quoted text joins the lines of a row that has a line break in a cell.
    lines = text.split("\n") if n_rows is None else text.split("\n", 10 * n_rows)[: 10 * n_rows]
    joined = re.sub(r'"[^"]*"', "", "\n".join(lines)).split("\n")
    width = 1 + max(line.count(delimiter) for line in lines + joined)
    refuse_past(width, MAX_COLUMNS, "columns", place)
    refuse_past(width * len(lines), MAX_CELLS, "cells", place)
    stream = io.StringIO(text)
    try:
        frame = pd.read_csv(
            stream,
            sep=delimiter,
            names=range(width),
            nrows=n_rows,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",  # the C engine fills short rows, and lets an open quote swallow later ones
        )
    except (pd.errors.ParserError, csv.Error):
        line = text.count("\n", 0, stream.tell() - 1) + 1
        raise InputError(
            f"{place} has a stray quotation mark, or an enormous cell, in or above line {line}. "
            "Remove it, or save the file again from a spreadsheet."
        ) from None
    return Grid(place, frame.to_numpy(), delimiter=delimiter)


@contextmanager
def _reading_workbook(place: str) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, never values
        try:
            yield
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError):
            raise InputError(f"{place} is not a readable .xlsx workbook. Save it as .xlsx or CSV.") from None


def _open_workbook(content: bytes, *, read_only: bool) -> Any:
    import openpyxl

    return openpyxl.load_workbook(io.BytesIO(content), read_only=read_only, data_only=True)


def _sheet_readers(content: bytes, place: str, sheet: str | None) -> list[Reader]:
    with _reading_workbook(place):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = archive.infolist()
            refuse_past(sum(part.file_size for part in parts), MAX_BYTES, "bytes unpacked", place)
            for part in parts:  # counting the rows that end in a value is far quicker than parsing them
                refuse_past(
                    archive.read(part).count(b"</v></c></row>") - HEADER_ROWS, MAX_ROWS, "rows", place
                )
        pages = {page.title: page for page in _open_workbook(content, read_only=True).worksheets}
    if sheet is not None and str(sheet) not in pages:
        raise InputError(f"{place} has no sheet named {sheet!r}. {did_you_mean(sheet, pages)}")
    names = list(pages) if sheet is None else [str(sheet)]
    return [partial(_read_sheet, content, pages[name], f"{place}, sheet {name!r}") for name in names]


def _read_sheet(content: bytes, page: Any, place: str, n_rows: int | None) -> Grid:
    rows, width = {}, 1
    with _reading_workbook(place):
        page.reset_dimensions()  # the size that a workbook states for a sheet is often wrong
        for index, row in enumerate(islice(page.iter_rows(values_only=True), n_rows)):
            if row.count(None) < len(row):
                rows[index] = row[: next(end for end in range(len(row), 0, -1) if row[end - 1] is not None)]
                width = max(width, len(rows[index]))
                refuse_past(index - HEADER_ROWS, MAX_ROWS, "rows", place)
                refuse_past(width, MAX_COLUMNS, "columns", place)
                refuse_past(width * index, MAX_CELLS, "cells", place)
    cells = np.full((max(rows, default=0) + 1, width), None)
    for index, row in rows.items():
        cells[index, : len(row)] = row

    def merged() -> list[Block]:
        with _reading_workbook(place):
            ranges = _open_workbook(content, read_only=False)[page.title].merged_cells.ranges
        return [block.bounds for block in ranges]

    return Grid(place, cells, sheet=page.title, merged=merged)
