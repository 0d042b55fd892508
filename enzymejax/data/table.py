"""Finding the table in a source: its sheet or delimiter, and its header row."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enzymejax.data.cells import Column, is_number, label
from enzymejax.data.files import Block, Grid, Reader, readers
from enzymejax.data.headers import Header, Wanted, candidates
from enzymejax.data.limits import HEADER_ROWS, MAX_COLUMNS, MAX_ROWS, refuse_past
from enzymejax.errors import InputError

Source = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]
Score = tuple[int, ...]  # of a row as the header; higher is better, and it starts with 1 if the row will do
Scorer = Callable[[np.ndarray, int], Score]  # takes the cells and the row's index


@dataclass(frozen=True)
class Table:
    """Headers, and the cells under each."""

    place: str
    headers: list[Header]
    columns: list[np.ndarray]
    rows: np.ndarray  # as the user counts them
    above: Sequence[Any] = ()  # the cells just above the headers
    delimiter: str | None = None
    lengths: np.ndarray | None = None  # in a text file, the cells in the header's line and in each later one
    merged: Callable[[], list[Block]] = list

    def column(self, position: int) -> Column:
        return Column.of(self.place, self.headers[position].text, self.rows, self.columns[position])

    def labels(self, position: int) -> np.ndarray:
        return np.array([label(cell) for cell in self.columns[position]], dtype=object)

    def texts(self, index: int) -> list[str]:
        """The cells of one row."""
        return [label(column[index]) for column in self.columns]


def find_table(source: Source, score: Scorer, sheet: str | None, encoding: str) -> Table:
    """The table under the row that scores best as a header."""
    if isinstance(source, pd.DataFrame | Mapping):
        if sheet is not None:
            raise InputError("A DataFrame has no sheets. Leave out sheet=.")
        return _frame_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The data must be a file's path or a DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()

    tried: list[tuple[Score, int, Grid, Reader]] = []
    ways, first_error = readers(path, sheet, encoding), None
    for read in ways:
        try:
            head = read(HEADER_ROWS)
        except InputError as error:  # expected of a wrong delimiter, and the likeliest one comes first
            first_error = error if read is ways[0] else first_error
            continue
        scores = [score(head.cells, index) for index in range(len(head.cells))]
        tried.append((max(scores), scores.index(max(scores)), head, read))
    complete = [head.sheet for best, _, head, _ in tried if best[0]]
    if not complete and first_error:
        raise first_error
    if len(complete) > 1 and complete[0] is not None:
        raise InputError(
            f"Several sheets of {path.name} could hold the data: {', '.join(map(repr, complete))}. "
            "Name one with sheet=."
        )
    if not tried:
        raise InputError(f"{path.name} has no sheet of cells.")
    _, index, head, read = max(tried, key=lambda entry: entry[0])
    return _grid_table(read(None) if complete else head, index)


def by_names(wanted: Sequence[Wanted]) -> Scorer:
    """Score a row by how many of the wanted columns it names."""

    def score(cells: np.ndarray, index: int) -> Score:
        headers = [Header.of(cell) for cell in cells[index] if label(cell) and not is_number(cell)]
        headers += [Header.of(cell) for cell in cells[index] if is_number(cell) and label(cell) in named]
        found = candidates(headers, wanted)
        complete = all(positions or not want.required for want, positions in zip(wanted, found, strict=True))
        return complete, sum(map(bool, found)), 0 if complete else len(headers)

    named = {want.header for want in wanted}
    return score


def _by_shape(cells: np.ndarray, index: int) -> Score:
    """Score a row by how many of its words have numbers under them, allowing for a row of units."""
    words = [i for i, cell in enumerate(cells[index]) if label(cell) and not is_number(cell)]
    below = max((sum(map(is_number, row[words])) for row in cells[index + 1 : index + 4]), default=0)
    return below >= 2, below, len(words)


def _grid_table(grid: Grid, index: int) -> Table:
    cells = grid.cells
    return Table(
        place=grid.place,
        headers=[Header.of(cell) for cell in cells[index]],
        columns=list(cells[index + 1 :].T.copy()),
        rows=np.arange(index + 2, len(cells) + 1),
        above=list(cells[index - 1]) if index else (),
        delimiter=grid.delimiter,
        lengths=pd.notna(cells[index:]).sum(axis=1) if grid.delimiter else None,
        merged=grid.merged,
    )


def _frame_table(source: pd.DataFrame | Mapping[str, Any]) -> Table:
    place = "The DataFrame"
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(dict(source))
    except (TypeError, ValueError):
        raise InputError(
            "A mapping of data needs a column of values for each name, all of one length."
        ) from None
    if frame.columns.nlevels > 1:
        raise InputError(f"{place} has several levels of headers. Flatten them to one.")
    refuse_past(len(frame), MAX_ROWS, "rows", place)
    refuse_past(frame.shape[1], MAX_COLUMNS, "columns", place)
    named: list[tuple[Any, Any]] = list(frame.items())
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            named.append((name, frame.index.get_level_values(level)))
    # Through object, so that dates stay dates and a missing value does not turn integers into floats.
    columns = [
        values.to_numpy(
            dtype=None if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu" else object
        )
        for _, values in named
    ]
    return Table(place, [Header.of(name) for name, _ in named], columns, np.arange(1, len(frame) + 1))


class ColumnInfo(NamedTuple):
    """A column of a data file: `header` as written, split into `name` and `unit`."""

    header: str
    name: str
    unit: str | None
    numeric: bool


def list_columns(source: Source, *, sheet: str | None = None, encoding: str = "utf-8") -> list[ColumnInfo]:
    """The columns of a data file, found without a reaction: the header is the row of words above numbers.

    A column is `numeric` if most of its filled cells are numbers. Columns without a header are left out.
    """
    table = find_table(source, _by_shape, sheet, encoding)
    found = []
    for position, header in enumerate(table.headers):
        filled = [cell for cell in table.columns[position][:1000] if label(cell)]
        if header.text:
            found.append(ColumnInfo(*header, numeric=2 * sum(map(is_number, filled)) > len(filled)))
    if not any(column.numeric for column in found):
        raise InputError(f"{table.place} has no row of headers with columns of numbers under it.")
    return found
