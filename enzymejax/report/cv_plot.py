"""The cross-validation score against the parameter count, with the rule that selects a count."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from enzymejax.errors import InputError
from enzymejax.report.figures import (
    BLUE,
    FONT,
    GREEN,
    MARGIN,
    MUTED,
    ORANGE,
    PLAIN,
    WIDTH,
    Plot,
    legend,
    scale_axis,
)

if TYPE_CHECKING:
    from enzymejax.search.result import SearchResult


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.01 else f"{p:.2f}"


def _tests(axes: Axes, result: "SearchResult", scores: np.ndarray) -> np.ndarray:
    """Write each smaller count's p above the panel. Returns the points of the bars, with gaps between."""
    selection, settings, bars = result.selection, result.settings, []
    crowded = max(selection.comparisons) - min(selection.comparisons) >= 8
    style = {"size": FONT - 1.5, "ha": "center", "va": "bottom", "rotation": 90 * crowded, **PLAIN}
    floor = 0.5 * scores[selection.comparisons[selection.n_min].row]  # a logarithmic axis ends above zero
    for count, (row, _, error, p) in selection.comparisons.items():
        if count < selection.n_min and np.isfinite(error):
            low, high = scores[row] + settings.se_threshold * error * np.array([-1, 1])
            bars += [(count, max(low, floor)), (count, high), (np.nan, np.nan)]
            label = f"p {p_text(p)}" if p < 0.001 else f"p = {p_text(p)}"
            colour = GREEN if p > settings.perm_p_threshold else MUTED
            axes.text(count, 1.01, label, color=colour, transform=axes.get_xaxis_transform(), **style)
    return np.array(bars).reshape(-1, 2)


def _scale_scores(axes: Axes, shown: np.ndarray) -> None:
    """Never magnify differences that are only rounding."""
    shown = shown[np.isfinite(shown)] if np.isfinite(shown).any() else np.ones(1)
    low, high = 0.98 * shown.min(), 1.02 * shown.max()
    is_log = bool(0 < 8 * low < high)
    scale_axis(axes.yaxis, np.array([low, high]), log=is_log, zero=False)


def plot_cv(result: "SearchResult") -> Figure:
    """Draw each cross-validated equation's score against its parameter count.

    The dashed line is the best score. Each smaller count has a bar of `se_threshold` standard errors of
    its difference from that score, and the p of the sign-flip test. The smallest count whose bar reaches
    the line, with p above `perm_p_threshold`, is selected.
    """
    if not hasattr(result, "finalists"):
        raise InputError(f"plot_cv draws a SearchResult, not a {type(result).__name__}.")
    selection, settings = result.selection, result.settings
    counts = np.array([finalist.n_params for finalist in result.finalists])
    scores = np.array([np.mean(finalist.fold_scores) for finalist in result.finalists])
    winner = [finalist is result.winner for finalist in result.finalists]
    leaders = [comparison.row for comparison in selection.comparisons.values()]
    best = scores[selection.comparisons[selection.n_min].row]
    figure = Plot.of_size(WIDTH, 3.7)
    axes = figure.panel(MARGIN, 0.6, 5.5, 2.55, "Parameters", "Score (lower is better)")
    bars = _tests(axes, result, scores)

    # Poor equations are left out where they would make the bars too short to read.
    others = np.delete(np.arange(len(scores)), leaders)
    top = np.nanmax(bars[:, 1], initial=best)
    ceiling = max(3 * top - 2 * best, scores[leaders].max()) if top > 1.001 * best else np.inf
    in_view = others[scores[others] < ceiling]
    edges, entries = [counts.min() - 0.5, counts.max() + 0.5], []

    def add(label: str, x: Any, y: Any, **style: Any) -> None:
        entries.append((axes.add_line(Line2D(x, y, **style)), label))

    star = {"ls": "", "marker": "*", "ms": 14, "mew": 0, "zorder": 4}
    add("Selected equation", counts[winner], scores[winner], color=ORANGE, **star)
    add("Best of each size", counts[leaders], scores[leaders], marker="o", ms=5, lw=1.3, color=BLUE, zorder=3)
    if len(others):
        label = "Other equations" + f" ({len(others) - len(in_view)} too high)" * (len(in_view) < len(others))
        add(label, counts[in_view] + 0.22, scores[in_view], ls="", marker="o", ms=4, mfc="none", color=MUTED)
    add("Best score", edges, [best, best], ls="--", lw=1, color=GREEN)
    if len(bars):
        add(f"± {settings.se_threshold:g} SE of the difference", *bars.T, lw=1, color=BLUE, marker="_")

    _scale_scores(axes, np.concatenate([scores[leaders], scores[in_view], scores[winner], bars[:, 1]]))
    axes.set(xlim=edges, xticks=range(counts.min(), counts.max() + 1, 1 + np.ptp(counts) // 20))
    legend(axes, entries, loc="upper left", bbox_to_anchor=(1.03, 1), labelspacing=0.6)
    rule = (
        "Rule: select the smallest size whose\nbar reaches the dashed line and whose\n"
        f"sign-flip test gives p > {settings.perm_p_threshold:g}. With none,\n"
        "select the size with the best score."
    )
    axes.text(1.045, 0.02, rule, transform=axes.transAxes, size=FONT - 1, color=MUTED, va="bottom", **PLAIN)
    return figure
