"""The commands that read a result: `show`, `report`, `suggest` and `export`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import enzymejax
from enzymejax.cli.files import new_file, user_path, write_new
from enzymejax.cli.outcome import REPORT, Outcome, fit_of, load_outcome, load_profiles
from enzymejax.errors import InputError
from enzymejax.report.summary import summarise
from enzymejax.report.text import columns, paragraph
from enzymejax.search.folder import CHECKPOINT, to_csv
from enzymejax.search.result import SearchResult
from enzymejax.search.storage import is_finished, load_result


def _selected(args: Namespace) -> tuple[Path, Outcome]:
    """The folder's outcome under the thresholds that the options give."""
    folder, outcome = load_outcome(args.folder)
    if isinstance(outcome, SearchResult):
        return folder, outcome.reselect(
            se_threshold=args.se_threshold, perm_p_threshold=args.perm_p_threshold
        )
    if (args.se_threshold, args.perm_p_threshold) != (None, None):
        raise InputError(f"{folder} holds the fit of one mechanism, so there is nothing to select.")
    return folder, outcome


def show(args: Namespace) -> None:
    folder = user_path(args.folder)
    if (folder / CHECKPOINT).exists() and not is_finished(folder):
        print(load_result(folder))
        return
    folder, outcome = _selected(args)
    print(summarise(outcome, load_profiles(folder, outcome)))


def report(args: Namespace) -> None:
    folder, outcome = load_outcome(args.folder)
    path = folder / REPORT if args.out is None else new_file(args.out)
    enzymejax.write_report(outcome, path, load_profiles(folder, outcome))
    print(f"Wrote {path}.")


def suggest(args: Namespace) -> None:
    _, outcome = load_outcome(args.folder)
    path = None if args.out is None else new_file(args.out)
    if len(ranges := dict(args.range)) < len(args.range):
        raise InputError("--range names a metabolite twice. Give each one range.")
    points = enzymejax.suggest_experiments(outcome, args.n, ranges or None)

    data = fit_of(outcome).data
    units = dict.fromkeys(data.concentrations, data.concentration_unit) | {points.columns[-1]: data.rate_unit}
    table = points.rename(columns={name: f"{name} ({unit})" for name, unit in units.items() if unit})
    numbers = table.iloc[:, 1:]
    rows = [[f"{value:.4g}" for value in row] for row in numbers.to_numpy()]
    lines = points.attrs["summary"].splitlines()
    print(*(part for line in lines for part in paragraph(line, "")), "", sep="\n")
    print(*columns([list(numbers.columns), *rows]), sep="\n")
    if path is not None:
        write_new(path, to_csv(table))


def _sympy_source(expression: Any) -> str:
    """Text for `sympy.sympify`. Symbols are spelled out, because S, I and E mean something else there."""
    from sympy.printing.str import StrPrinter

    class Printer(StrPrinter):
        def _print_Symbol(self, symbol: Any) -> str:
            return f"Symbol({symbol.name!r})"

    return Printer().doprint(expression)


def export(args: Namespace) -> None:
    folder, outcome = _selected(args)
    profiles = load_profiles(folder, outcome)
    fit = fit_of(outcome) if profiles is None else profiles.fit  # a scan can find a better optimum
    exported = getattr(enzymejax, f"to_{args.format}")(fit)
    text = (_sympy_source(exported) if args.format == "sympy" else exported).rstrip("\n") + "\n"
    if fit.scale_k_to_kcat is not None:
        print("The rates were relative: multiply this law by an experiment's own scale.", file=sys.stderr)
    if args.out is None:
        sys.stdout.write_file(text)  # type: ignore[union-attr]
    else:
        write_new(args.out, text)
