"""The parts of a page that weigh the evidence: selection, rivals, poor predictions and the run's record."""

import platform
import re
from collections import defaultdict
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from enzymejax._version import __version__
from enzymejax.data.signs import row_list
from enzymejax.report.cv_plot import p_text, plot_cv
from enzymejax.report.fit_plots import misfits
from enzymejax.report.markup import Html, folded, join, note, number, table, tag
from enzymejax.report.model_sections import verdict
from enzymejax.report.pictures import picture
from enzymejax.report.summary import SAME_SCORE, best_size
from enzymejax.report.text import count, describe_folds, tallied
from enzymejax.report.words import describe_difference

if TYPE_CHECKING:
    from enzymejax.data.dataset import Dataset
    from enzymejax.fitting.result import Fit
    from enzymejax.identifiability.result import IdentifiabilityResult
    from enzymejax.search.result import SearchResult

_MOST_RIVALS, _MOST_EXPERIMENTS, _MOST_ROWS = 10, 10, 500
_FIRST_CLAUSES = 2
_CLEAR = 2  # standard errors
_POOR = 2  # times the median error


def search_warnings(result: "SearchResult") -> Html:
    found = ["The time limit cut this search short, so a better equation may not have been tried."]
    found *= result.cut_short
    if result.selection.n_params == result.settings.max_param_count and result.counts["max_param_count"]:
        found.append("The selected size is max_param_count, so a larger equation may predict better.")
    return join(tag("p.warning", text) for text in found)


def selection(result: "SearchResult") -> Html:
    """The scores by parameter count, and why one count won."""
    (chosen, _, comparisons), best = result.selection, best_size(result)
    outcome = f"The best score has {count(best, 'parameter')}"
    if chosen < best:
        outcome += f", but the score with {chosen} is not clearly worse, so {chosen} are selected"
    elif best > min(comparisons):
        outcome += ", and every smaller size fails the rule"
    rows = []
    for size, (row, difference, error, p) in comparisons.items():
        score = number(float(np.mean(result.finalists[row].fold_scores)), 4)
        tests = (number(difference), number(error), p_text(p)) if size != best else ("", "", "")
        rows.append((size, score, *tests, "selected" if size == chosen else "best score" * (size == best)))
    header = ("Parameters", "Score", "Above the best", "Standard error", "Sign-flip p", "Outcome")
    folds = describe_folds(result.fold_kind, len(result.fold_names))
    return join(
        tag("p", f"A score is the mean loss on held-out rates ({folds}). {outcome}."),
        picture(partial(plot_cv, result), f"Cross-validation score against parameter count. {outcome}."),
        table(header, rows, header[:-1], list(comparisons).index(chosen)),
        note("Among the equations of the selected size, the one with the lowest loss on all data wins."),
    )


def _standing(scores: np.ndarray, winning: np.ndarray) -> tuple[str, Html]:
    """A rival's fold scores against the winner's, as a figure and a verdict."""
    if not np.isfinite(np.stack([scores, winning])).all():
        return "", verdict("a fold failed")
    excess = (scores - winning) / max(winning.mean(), 1e-12)
    mean, error = excess.mean(), excess.std(ddof=1) / np.sqrt(len(excess))
    figure = (
        "same"
        if abs(mean) < SAME_SCORE
        else f"{'+' * bool(mean > 0)}{number(100 * mean, 2)} ± {number(100 * error, 2)}%"
    )
    if abs(mean) <= error + SAME_SCORE:  # where one fold alone differs, the mean equals the error
        return figure, verdict("cannot be told apart", "weak")
    certainty = "clearly" if abs(mean) > _CLEAR * error else "probably"
    return figure, verdict(f"{certainty} {'worse' if mean > 0 else 'better'}")


def _differences(text: str) -> Html:
    """One difference on each line, with a long list folded after its start."""
    clauses = [tag("li", clause) for clause in re.split(r"; (?=adds |has |lacks )", text)]
    shown = _FIRST_CLAUSES if len(clauses) > _FIRST_CLAUSES + 1 else len(clauses)
    rest = clauses[shown:]
    return join(tag("ul", clauses[:shown]), rest and folded(f"{len(rest)} more differences", tag("ul", rest)))


def rivals(result: "SearchResult") -> Html:
    """The runners-up, and the mechanisms that fit exactly as the winner does."""
    winner, differs = result.winner, partial(describe_difference, result.reaction, result.best)
    others = sorted((f for f in result.finalists if f is not winner), key=lambda f: np.mean(f.fold_scores))
    rows = [
        (
            _differences(differs(rival.fit.mechanism)),
            rival.n_params,
            number(rival.fit.loss, 4),
            *_standing(np.array(rival.fold_scores), np.array(winner.fold_scores)),
        )
        for rival in others[:_MOST_RIVALS]
    ]
    header = ("Compared with the winner, it…", "Size", "Loss", "Score", "Verdict")
    parts = [
        table(header, rows, header[1:4]),
        note(
            len(others) > len(rows)
            and f"These are the {len(rows)} best scores of {len(others)} runners-up. ",
            "Size is the number of parameters. The score is given as its change from the winner's, with "
            "the standard error over the folds. Within one standard error, two equations cannot be told "
            f"apart; beyond {_CLEAR}, the difference is clear.",
        ),
    ]
    parts = parts if rows else [tag("p", "No other equation was cross-validated.")]
    if twins := result.equivalent:
        more = len(twins) > _MOST_RIVALS and f" The {_MOST_RIVALS} simplest are listed."
        parts += [
            tag("h3", "Mechanisms with the very same fit"),
            tag("p", f"These data cannot tell the winner from {count(len(twins), 'other mechanism')}.", more),
            tag("ul", (tag("li", text) for text in tallied(map(differs, twins[:_MOST_RIVALS])))),
        ]
    notation = tag("pre", "\n\n".join(str(rival.fit.mechanism) for rival in others[:_MOST_RIVALS]))
    return join(
        parts, bool(rows) and folded("The runners-up in arrow notation, in the table's order", notation)
    )


def poor_experiments(fit: "Fit", result: "SearchResult | None") -> Html | None:
    """The experiments whose error stands out: held out where each was a fold, otherwise as fitted."""
    data = fit.data
    if data.n_groups < 3:
        return None
    fitted = dict(zip(data.group_names, misfits(fit).tolist(), strict=True))
    held_out = {}
    if result is not None and result.fold_kind == "groups":
        held_out = dict(zip(result.fold_names, np.sqrt(result.winner.fold_scores).tolist(), strict=True))
    sizes = dict(zip(data.group_names, np.bincount(data.groups).tolist(), strict=True))
    errors = held_out or {name: error for name, error in fitted.items() if sizes[name] > 1} or fitted
    median = max(float(np.median(list(errors.values()))), 1e-6)
    poor = sorted((name for name in errors if errors[name] > _POOR * median), key=lambda name: -errors[name])
    kind = "held-out" if held_out else "fitted"
    rule = f"{kind} error more than {_POOR} times the median of {number(median, 2)}"
    if not poor:
        return tag("p", f"None stands out: no experiment has a {rule}.")
    rows = [
        (
            name,
            sizes[name],
            number(held_out.get(name, np.nan), 2),
            number(fitted[name], 2),
            number(errors[name] / median, 2),
        )
        for name in poor[:_MOST_EXPERIMENTS]
    ]
    header = ("Experiment", "Rates", "Error when held out", "Error when fitted", "Times the median")
    more = len(poor) > len(rows) and f" The {len(rows)} worst are listed."
    measure = "residual, as a share of the rates" if fit.problem.additive else "of ln(fitted / measured)"
    return join(
        tag("p", f"{count(len(poor), 'experiment')} {'have' if poor[1:] else 'has'} a {rule}.", more),
        table(header, rows, header[1:]),
        note(f"An error is the root mean square {measure}: 0.1 is about 10%."),
    )


def set_aside(data: "Dataset") -> Html:
    if not data.set_aside:
        return tag("p", "None: every row was fitted.")
    rows = defaultdict(list)
    for record in data.set_aside[:_MOST_ROWS]:
        rows[record.group if data.n_groups > 1 else "", record.reason].append(record.row)
    listed = [(row_list(np.array(found), _MOST_ROWS), group, why) for (group, why), found in rows.items()]
    more = len(data.set_aside) > _MOST_ROWS and f" The first {_MOST_ROWS} are listed; data.set_aside has all."
    return join(
        tag("p", f"{count(len(data.set_aside), 'row')} could not be fitted.", more),
        table(("Rows", "Experiment", "Reason"), listed),
    )


def _call(function: str, arguments: list[str], keywords: dict[str, Any]) -> str:
    written = [*arguments, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"ej.{function}(\n" + "".join(f"    {entry},\n" for entry in written) + ")"


def record(fit: "Fit", result: "SearchResult | None", profiles: "IdentifiabilityResult | None") -> Html:
    """The settings, as calls that repeat the run, with the data's checksum and the versions."""
    data = fit.data
    calls = [f"reaction = ej.{data.reaction!r}"]
    facts = [("Data", f"{count(data.n_rows, 'fitted row')}, checksum {data.digest[:16]}")]
    if result is None:
        keywords = {name: getattr(fit, name) for name in ("noise", "scale_k_to_kcat")}
        keywords |= {name: value for name in ("fixed", "bounds") if (value := fit.to_dict()[name])}
        calls.append(
            "fit = " + _call("fit_rate_equation", ["reaction", f"ej.{fit.mechanism!r}", "data"], keywords)
        )
        versions = {"enzymejax": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in ("jax", "numpy", "pandas")}
    else:
        counts, run, versions = result.counts, result.run, result.run["versions"]
        calls.append(
            "fit = "
            + _call("identify_rate_equation", ["reaction", "data"], result.settings.to_dict())
            + ".fit"
        )
        dropped = counts["max_param_count"] + counts["eq_complexity_filter"]
        size = (
            f"{count(counts['seeds'], 'starting mechanism')}, {count(counts['equations'], 'equation')}, "
            f"{count(counts['fitted'], 'fit')}, {counts['failed']:,} failed, {dropped:,} dropped as too large"
        )
        facts += [("Search", size), ("Time", f"{number(run['seconds'])} s on {', '.join(run['devices'])}")]
    if profiles is not None:
        settings = ", ".join(f"{name}={value!r}" for name, value in profiles.settings.to_dict().items())
        draws = f"bootstrap={profiles.n_bootstrap}, seed={profiles.seed}"
        calls.append(f"profiles = ej.profile_likelihood(fit, ej.ProfileSettings({settings}), {draws})")
    facts.append(("Equation", f"eq_hash {fit.law.eq_hash}"))
    facts.append(("Versions", ", ".join(f"{name} {release}" for name, release in versions.items())))
    return join(table(("Item", "Value"), facts), tag("pre", "\n".join(calls)))
