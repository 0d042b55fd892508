"""A results folder as the commands see it: a search or a fit, with its profiles, summary and report."""

from pathlib import Path

from enzymejax.cli.files import user_path
from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError
from enzymejax.fitting.result import Fit
from enzymejax.identifiability.result import IdentifiabilityResult
from enzymejax.search.folder import as_folder, from_json, to_json, write_atomically
from enzymejax.search.result import SearchResult
from enzymejax.search.storage import load_finished

FIT, PROFILES, SUMMARY, REPORT = "fit.json", "profiles.json", "summary.txt", "report.html"
_FIT_FORMAT = {"format": "enzymejax fit", "format_version": 1}

Outcome = SearchResult | Fit


def fit_of(outcome: Outcome) -> Fit:
    return outcome.fit if isinstance(outcome, SearchResult) else outcome


def save_fit(fit: Fit, folder: Path) -> None:
    write_atomically(folder / FIT, to_json(_FIT_FORMAT | {"fit": fit.to_dict(), "data": fit.data.to_dict()}))


def load_outcome(name: str) -> tuple[Path, Outcome]:
    """The folder, and the finished search or the fit that it holds."""
    folder = as_folder(user_path(name))
    if not (folder / FIT).exists():
        return folder, load_finished(folder)
    try:
        saved = from_json((folder / FIT).read_bytes())
        if all(saved[key] == value for key, value in _FIT_FORMAT.items()):
            return folder, Fit.from_dict(saved["fit"], Dataset.from_dict(saved["data"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(
        f"{folder / FIT} is damaged, or comes from a newer enzymejax. Fit again into a new folder."
    )


def load_profiles(folder: Path, outcome: Outcome) -> IdentifiabilityResult | None:
    """The folder's profiles, if it has those of this outcome's equation."""
    if not (folder / PROFILES).exists():
        return None
    try:
        profiles = IdentifiabilityResult.from_json(folder / PROFILES)
    except InputError as error:
        raise InputError(f"{folder / PROFILES}: {error} Use 'enzymejax profile --replace'.") from None
    fit = fit_of(outcome)
    return profiles if (profiles.fit.mechanism, profiles.fit.data) == (fit.mechanism, fit.data) else None


def save_profiles(profiles: IdentifiabilityResult, folder: Path) -> None:
    """The summary and the report go first, so that a stopped run never leaves them out of date."""
    for name in (SUMMARY, REPORT):
        (folder / name).unlink(missing_ok=True)
    write_atomically(folder / PROFILES, str(profiles.to_json()))
