"""From a file or DataFrame to a checked `Dataset`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from enzymejax.data.cells import MARKS, label
from enzymejax.data.dataset import GROUP, RATE, Dataset
from enzymejax.data.headers import Wanted, locate, metabolite_columns
from enzymejax.data.measurements import Roles, build_dataset
from enzymejax.data.table import Source, by_names, find_table
from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.reaction import Reaction

WIDE_LAYOUTS = ("replicates", "experiments")


class _Default(str):
    """A header that the user did not ask for by name."""


_GROUP, _RATE = _Default(GROUP), _Default(RATE)


def read_data(
    source: Source,
    reaction: Reaction,
    *,
    group: str | Sequence[str] | None = _GROUP,
    rate: str | Sequence[str] = _RATE,
    columns: Mapping[str, str] | None = None,
    sigma: str | Sequence[str] | None = None,
    enzyme: str | None = None,
    wide: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Read and check measured rates.

    Headers match whatever their case and spacing, and may carry units, as in `ATP (mM)`. Rows without
    a rate are listed in `set_aside`. Zero and negative rates are kept; see `Dataset.scorable`.

    Parameters
    ----------
    source
        The path of a CSV, TSV or .xlsx file, or a DataFrame.
    reaction
        Each of its metabolites needs a column. Without a Keq, products that have none are zero.
    group
        The column, or columns, that name each row's experiment. With `None`, or by default where there
        is no column `group`, all rows are one experiment.
    rate
        The column of rates, negative where the reaction runs backwards. With `wide`, several columns;
        a single name then stands for the numbered columns `Rate 1`, `Rate 2` and so on.
    columns
        A mapping of header to metabolite, for headers that are not the metabolite's name.
    sigma
        The column of standard errors of the rates. With `wide`, one column, or one for each of the rates.
    enzyme
        The column of enzyme concentrations, by which rates and errors are divided to give turnover.
    wide
        What several columns of rates are: `"replicates"` of one experiment, or separate `"experiments"`,
        each a group of its own.
    sheet
        The name of a workbook's sheet. By default, the one sheet that has the columns.
    decimal
        `"."` or `","`, for a file that does not show which of them marks decimals.
    encoding
        Of a text file that is not UTF-8.
    """
    if not isinstance(reaction, Reaction):
        raise InputError("read_data takes the data first, and then a Reaction.")
    if decimal is not None and decimal not in MARKS:
        raise InputError(f"decimal is '.' or ',', not {decimal!r}.")
    wanted = [*metabolite_columns(reaction, columns), *_other_columns(group, rate, sigma, enzyme, wide)]
    table = find_table(source, by_names(wanted), sheet, encoding)
    roles = Roles.of(locate(table.place, table.headers, wanted))
    return build_dataset(
        table, roles, reaction, decimal, separate=wide == "experiments", pooled=group is None
    )


def as_dataset(data: Dataset | Source, reaction: Reaction) -> Dataset:
    """A `Dataset` adapted to the reaction, or a table in the default layout read for it."""
    return data.with_reaction(reaction) if isinstance(data, Dataset) else read_data(data, reaction)


def _other_columns(group: Any, rate: Any, sigma: Any, enzyme: Any, wide: Any) -> list[Wanted]:
    """The columns that are not metabolites."""

    def wanted(role: str, value: Any) -> list[Wanted]:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        named = not isinstance(value, _Default)
        return [
            Wanted(role, label(header), required=named or role == "rate", named=named)
            for header in (value if several else [] if value is None else [value])
        ]

    rates, sigmas, enzymes = wanted("rate", rate), wanted("sigma", sigma), wanted("enzyme", enzyme)
    if wide is not None and wide not in WIDE_LAYOUTS:
        raise InputError(f"Unknown wide={wide!r}. {did_you_mean(wide, WIDE_LAYOUTS)}")
    if not rates or len(enzymes) > 1:
        raise InputError("rate must name at least one column, and enzyme at most one.")
    if len(rates) > 1 and wide is None:
        raise InputError(
            "rate names several columns. Say what they are: wide='replicates' if they repeat one experiment, "
            "or wide='experiments' if each has a scale of its own."
        )
    if len(sigmas) not in (0, 1, len(rates)):
        raise InputError("sigma names one column, or one for each column that rate lists.")
    if wide is not None and isinstance(rate, str):
        rates = [rates[0]._replace(numbered=True)]
    return [*wanted("group", group), *rates, *sigmas, *enzymes]
