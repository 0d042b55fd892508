"""The commands and their options."""

import argparse
import math
from typing import Any, NoReturn

from enzymejax._version import __version__

EXPORT_FORMATS = ("latex", "sympy", "numpy", "sbml")
_FIRST_STEPS = """\
A first run:
  enzymejax init rates.csv                        write problem.toml, to be completed
  enzymejax check problem.toml                    see what is read
  enzymejax identify problem.toml --out results   then open results/report.html"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"enzymejax: error: {message}. See '{self.prog} --help'.\n")


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, span = text.rpartition("=")
    try:
        low, high = map(float, span.split(":"))
    except ValueError:
        low = high = math.nan
    if not name or not 0 <= low <= high < math.inf:
        raise argparse.ArgumentTypeError(f"write NAME=LOW:HIGH with 0 <= LOW <= HIGH, not {text!r}")
    return name.strip(), (low, high)


_OPTIONS: dict[str, dict[str, Any]] = {
    "problem": {"metavar": "PROBLEM.toml", "help": "the problem file"},
    "folder": {"metavar": "DIR", "help": "a folder that identify or fit wrote"},
    "--scheduler": {"metavar": "ADDRESS", "help": "run on the Dask cluster with this scheduler"},
    "--device": {"help": "cpu or gpu; by default, the best that JAX has"},
    "--quiet": {"action": "store_true", "help": "show no progress"},
    "--no-profiles": {"action": "store_true", "help": "leave out the intervals"},
    "--se-threshold": {"type": float, "metavar": "X", "help": "select again with this se_threshold"},
    "--perm-p-threshold": {"type": float, "metavar": "P", "help": "select again with this perm_p_threshold"},
}


def build_parser() -> argparse.ArgumentParser:
    """The parser. A command is the function of its name in the module that `module` gives."""
    parser = _Parser(
        prog="enzymejax",
        description="Find an enzyme's rate equation from measured rates.",
        epilog=_FIRST_STEPS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"enzymejax {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, purpose: str, *options: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        added.set_defaults(module=module, compiles=module in ("running", "reading"))
        for option in options:
            added.add_argument(option, **_OPTIONS[option])
        return added

    placement, thresholds = ("--scheduler", "--device"), ("--se-threshold", "--perm-p-threshold")

    init = command("init", "template", "write a commented problem file for a data file")
    init.add_argument("data", metavar="DATA", help="a CSV, TSV or .xlsx file")
    init.add_argument("--out", metavar="FILE", default="problem.toml", help="default: %(default)s")
    init.add_argument("--sheet", help="the sheet of a workbook")
    init.add_argument("--encoding", default="utf-8", help="of a text file; default: %(default)s")

    command("check", "checking", "show what is read and how large the search is", "problem")

    purpose = "select a rate equation, or resume a stopped search"
    identify = command("identify", "running", purpose, "problem", *placement, "--no-profiles", "--quiet")
    identify.add_argument("--out", metavar="DIR", required=True, help="the folder for the results")

    fit = command(
        "fit", "running", "fit one mechanism, with intervals", "problem", "--no-profiles", "--quiet"
    )
    fit.add_argument("--mechanism", help="a textbook name, such as competitive, or steps in the notation")
    fit.add_argument("--out", metavar="DIR", help="a new folder for the results")

    profile = command("profile", "running", "add intervals to a result", "folder", *placement, "--quiet")
    profile.add_argument("--problem", metavar="PROBLEM.toml", help="use this file's [profile] table")
    profile.add_argument("--alpha", type=float, help="the confidence level; default: 0.95")
    profile.add_argument("--replace", action="store_true", help="replace the profiles that DIR has")

    command("show", "reading", "show a result's summary, or a search's progress", "folder", *thresholds)

    report = command("report", "reading", "write a result's HTML report", "folder")
    report.add_argument("--out", metavar="FILE", help="a new file, in place of DIR/report.html")

    suggest = command("suggest", "reading", "suggest the concentrations to measure next", "folder")
    suggest.add_argument("-n", type=int, default=8, help="the number of points; default: %(default)s")
    suggest.add_argument(
        "--range",
        type=_range,
        action="append",
        default=[],
        metavar="NAME=LOW:HIGH",
        help="a metabolite's limits, in the result's unit; repeat for each",
    )
    suggest.add_argument("--out", metavar="FILE", help="a new CSV file, in addition")

    export = command("export", "reading", "write the fitted equation for other tools", "folder", *thresholds)
    export.add_argument("--format", choices=EXPORT_FORMATS, required=True)
    export.add_argument("--out", metavar="FILE", help="a new file, in place of standard output")
    return parser
