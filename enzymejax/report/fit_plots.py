"""The measurements with their fitted curves, and the residuals."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from enzymejax.errors import InputError, did_you_mean
from enzymejax.fitting.result import Fit
from enzymejax.report.curves import Panel, evenly, most_varied, panels_of, worst_and_spread
from enzymejax.report.figures import (
    BLUE,
    COLOURS,
    FAINT,
    FONT,
    INK,
    MARGIN,
    MARKERS,
    MUTED,
    PLAIN,
    WIDTH,
    Plot,
    legend,
    needs_log,
    scale_axis,
    shortened,
    text_width,
    with_unit,
)
from enzymejax.report.markup import number
from enzymejax.report.text import count

MAX_GROUPS, MAX_PANELS, MAX_POINTS = 60, 72, 8000
_PANELS_PER_GROUP = 12
_CURVE_POINTS = 64
_VECTOR_POINTS = 1500  # more residuals than this are drawn as an image, to keep the file small


def fit_of(value: Any) -> Fit:
    """The fit, or a search result's winner."""
    fit = getattr(value, "fit", value)
    if not isinstance(fit, Fit):
        raise InputError(f"Expected a Fit or a SearchResult, not a {type(value).__name__}.")
    if fit.error:
        raise InputError(f"The fit failed, so there is nothing to show: {fit.error}")
    return fit


def misfits(fit: Fit) -> np.ndarray:
    """Each group's root mean square residual; with additive noise, as a share of its rates."""
    data = fit.data
    size = np.bincount(data.groups, data.rates**2 if fit.problem.additive else None)
    return np.sqrt(np.bincount(data.groups, fit.residuals**2) / np.where(size > 0, size, 1))


def _groups(fit: Fit, names: str | Iterable[str] | None) -> tuple[list[int], str]:
    """The groups to show, and a sentence if they are a selection."""
    known = fit.data.group_names
    if names is None:
        shown = worst_and_spread(misfits(fit), MAX_GROUPS).tolist()
        return shown, (len(shown) < len(known)) * (
            f"{len(shown)} of {len(known):,} experiments are shown: the {MAX_GROUPS // 3} fitted worst and "
            "an even spread of the others."
        )
    names = list(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
    for name in (name for name in names if name not in known):
        raise InputError(f"There is no group {name!r}. {did_you_mean(name, known[:MAX_GROUPS])}")
    if not 0 < len(names) <= MAX_GROUPS:
        raise InputError(f"One figure shows 1 to {MAX_GROUPS} groups, not {len(names)}.")
    return [known.index(name) for name in names], ""


def choose_panels(
    fit: Fit, groups: str | Iterable[str] | None = None, varied: str | None = None
) -> tuple[list[Panel], str]:
    """A bounded number of panels, and sentences that say what they leave out."""
    if varied is not None and varied not in fit.data.concentrations:
        raise InputError(
            f"There is no metabolite {varied!r}. {did_you_mean(varied, fit.data.concentrations)}"
        )
    shown, remark = _groups(fit, groups)
    by_group = [panels_of(fit.data, group, varied) for group in shown]
    each = next(
        most
        for most in range(_PANELS_PER_GROUP, 0, -1)
        if sum(min(len(panels), most) for panels in by_group) <= MAX_PANELS
    )
    kept = [panels[index] for panels in by_group for index in evenly(len(panels), each)]
    if (total := sum(map(len, by_group))) > len(kept):
        remark += f" {len(kept)} of {total:,} panels are shown, at most {each} for an experiment."
    return kept, remark.strip()


def _rate_label(fit: Fit, word: str = "") -> str:
    name = "Turnover" if fit.data.is_turnover else "Rate"
    return with_unit(f"{word} {name.lower()}" if word else name, fit.data.rate_unit)


def _draw_points(axes: Axes, x: np.ndarray, fit: Fit, rows: np.ndarray, colour: str, marker: str) -> None:
    y = fit.data.rates[rows]
    if fit.data.sigma is not None:
        sigma, gaps = fit.data.sigma[rows], np.full(len(rows), np.nan)
        axes.add_line(
            Line2D(np.repeat(x, 3), np.ravel([y - sigma, y + sigma, gaps], "F"), color=colour, lw=0.7)
        )
    dots = Line2D(x, y, ls="", marker=marker, ms=4.8, mew=0, color=colour, alpha=0.8, zorder=3)
    axes.add_line(dots)


def _heights(fit: Fit, rows: np.ndarray) -> np.ndarray:
    errors = 0 if fit.data.sigma is None else fit.data.sigma[rows]
    return np.concatenate([fit.data.rates[rows] - errors, fit.data.rates[rows] + errors])


def _draw_agreement(axes: Axes, fit: Fit, rows: np.ndarray) -> None:
    span = np.concatenate([fit.fitted[rows], _heights(fit, rows)])
    axes.add_line(Line2D(*[[span.min(), span.max()]] * 2, color=MUTED, lw=1))
    _draw_points(axes, fit.fitted[rows], fit, rows, BLUE, "o")
    for axis in (axes.xaxis, axes.yaxis):
        scale_axis(axis, span, log=bool(span.all()) and needs_log(span))


def _draw_curves(axes: Axes, fit: Fit, panel: Panel, varied: str, curves: list[np.ndarray]) -> None:
    data, rows = fit.data, np.concatenate(curves)
    x = data.concentrations[varied]
    levels = x[np.concatenate(panel.curves)]
    if is_log := needs_log(levels):
        lowest = levels[levels > 0].min()
        start = np.linspace(0, lowest, 0 if levels.all() else 8, endpoint=False)
        grid = np.concatenate([start, np.geomspace(lowest, levels.max(), _CURVE_POINTS)])
    else:
        grid = levels.max() * np.linspace(0, 1, _CURVE_POINTS) ** 2
    firsts = [curve[0] for curve in curves]
    held = {name: values[firsts, None] for name, values in data.concentrations.items()}
    rates = fit.predict(held | {varied: grid}) * fit.scales[data.group_names[panel.group]]
    rates = np.broadcast_to(rates, (len(curves), len(grid)))
    for curve, line, colour, marker in zip(curves, rates, COLOURS, MARKERS, strict=False):
        axes.add_line(Line2D(grid, line, color=colour, lw=1.3))
        _draw_points(axes, x[curve], fit, curve, colour, marker)
    scale_axis(axes.xaxis, levels, log=is_log)
    heights = np.concatenate([_heights(fit, rows), fit.fitted[rows]])
    nearby = np.clip(rates, 1.3 * min(heights.min(), 0), 1.3 * max(heights.max(), 0))
    scale_axis(axes.yaxis, np.append(heights, nearby))
    if data.rates[rows].min() < 0 < data.rates[rows].max():
        axes.add_line(Line2D(grid[[0, -1]], [0, 0], color=FAINT, lw=0.8, zorder=1))


def _conditions(fit: Fit, panel: Panel) -> tuple[str, list[str], list[str]]:
    """What a panel's rows share, the metabolites that set its curves apart, and each curve's values."""
    data, rows = fit.data, np.concatenate(panel.curves)
    others = {name: values for name, values in data.concentrations.items() if name != panel.varied}
    differing = [name for name, values in others.items() if np.ptp(values[rows])]
    shared = ", ".join(
        f"{name} {number(values[rows[0]])} {data.concentration_unit or ''}".strip()
        for name, values in others.items()
        if name not in differing and values[rows[0]]
    )
    if panel.varied is None:
        return "; ".join(filter(None, [f"{', '.join(differing)} varied" * bool(differing), shared])), [], []
    for digits in (3, 6):
        labels = [", ".join(number(others[n][curve[0]], digits) for n in differing) for curve in panel.curves]
        if len(set(labels)) == len(labels):
            break
    return shared, differing, labels


def _draw_panel(figure: Plot, fit: Fit, panel: Panel, cell: tuple[float, ...], most_points: int) -> None:
    data, (left, top, width, height) = fit.data, cell
    shared, differing, labels = _conditions(fit, panel)
    n_rows = sum(map(len, panel.curves))
    curves = [curve[evenly(len(curve), max(3, len(curve) * most_points // n_rows))] for curve in panel.curves]
    if (n_drawn := sum(map(len, curves))) < n_rows:
        shared = f"{n_drawn:,} of {count(n_rows, 'point')} drawn" + (shared and f"; {shared}")

    labels = [shortened(label, 1.5, FONT - 1) for label in labels]
    names = [shortened(name, 1.2, FONT - 1) for name in differing[:4]] + ["…"] * (len(differing) > 4)
    title = with_unit(",\n".join(names), data.concentration_unit and shortened(data.concentration_unit, 0.6))
    key = max([text_width(title, FONT - 1), *(text_width(label, FONT - 1) + 0.3 for label in labels)])
    room = width - MARGIN - 0.15 - max(0.55, key * bool(differing))
    is_reverse = (
        panel.varied is not None
        and all((fit.fitted[curve] <= 0).all() for curve in curves)
        and (fit.fitted[np.concatenate(curves)].any())
    )
    x = (
        with_unit(f"[{panel.varied}]", data.concentration_unit)
        if panel.varied
        else _rate_label(fit, "Fitted")
    )
    y = _rate_label(fit, "Reverse" if is_reverse else "" if panel.varied else "Measured")
    axes = figure.panel(left + MARGIN, top + 0.48, room, height - 1.0, x, y)
    if panel.varied:
        _draw_curves(axes, fit, panel, panel.varied, curves)
    else:
        _draw_agreement(axes, fit, curves[0])
    if is_reverse:
        axes.invert_yaxis()

    if data.n_groups > 1:
        name = shortened(data.group_names[panel.group], (width - MARGIN) / 1.15)
        above = 1 + (0.23 if shared else 0.08) / (height - 1.0)
        axes.set_title(name, x=0, y=above, pad=0, ha="left", size=FONT, weight="bold", color=INK, **PLAIN)
    if shared:
        size = FONT - (1 if text_width(shared, FONT - 1) < width - MARGIN else 2.5)
        text, above = shortened(shared, width - MARGIN, size), 1 + 0.08 / (height - 1.0)
        axes.text(0, above, text, transform=axes.transAxes, size=size, color=MUTED, **PLAIN)
    if differing:
        styles = zip(COLOURS, MARKERS, labels, strict=False)
        entries = [(Line2D([], [], color=c, marker=m, ms=4.8, mew=0, lw=1.3), text) for c, m, text in styles]
        legend(axes, entries, title, loc="upper left", bbox_to_anchor=(1, 1.03), handlelength=1.4)


def draw_panels(fit: Fit, panels: Sequence[Panel], of_total: int, remark: str = "") -> Plot:
    """Some of `of_total` panels in two columns, or the only one at a larger size."""
    columns, (width, height) = (1, (7.0, 3.9)) if of_total == 1 else (2, (WIDTH / 2, 2.6))
    figure = Plot.of_size(columns * width, math.ceil(len(panels) / columns) * height + 0.3 * bool(remark))
    for index, panel in enumerate(panels):
        cell = (index % columns * width, index // columns * height, width, height)
        _draw_panel(figure, fit, panel, cell, min(MAX_POINTS // of_total, _VECTOR_POINTS))
    _add_remark(figure, remark)
    return figure


def _add_remark(figure: Plot, remark: str) -> None:
    if remark:
        figure.text(
            0.5, 0.08 / figure.get_figheight(), remark, ha="center", size=FONT - 1.5, color=MUTED, **PLAIN
        )


def plot_fits(fit: Any, *, groups: str | Iterable[str] | None = None, varied: str | None = None) -> Figure:
    """Draw each experiment's measured rates with the fitted curves.

    A curve is drawn for each setting of the metabolites that are not on the x axis. Rows that lie on no
    such curve are drawn against their fitted rates. Reverse rates keep their sign, on an inverted axis.

    Parameters
    ----------
    fit
        A `Fit`, or a `SearchResult` for its winner.
    groups
        The experiments to show. By default all, or a stated selection where there are more than 60.
    varied
        The metabolite on the x axis. By default, whichever puts an experiment on the fewest curves.
    """
    fit = fit_of(fit)
    panels, remark = choose_panels(fit, groups, varied)
    return draw_panels(fit, panels, len(panels), remark)


def _draw_residuals(axes: Axes, x: np.ndarray, residuals: np.ndarray, reach: float) -> None:
    dense = len(x) > _VECTOR_POINTS
    axes.axhline(0, color=MUTED, lw=0.8)
    dots = Line2D(x, residuals, ls="", marker="o", mew=0, color=BLUE, rasterized=dense)
    dots.set(markersize=2 if dense else 3.8, alpha=0.3 if dense else 0.55)
    axes.add_line(dots)
    scale_axis(axes.yaxis, np.array([-reach, reach]))


def plot_residuals(fit: Any) -> Figure:
    """Draw the residuals against the fitted rate, and by experiment or against the varied metabolite.

    They are `fit.residuals`: ln(fitted / measured), or fitted - measured with additive noise.
    """
    fit = fit_of(fit)
    data, residuals = fit.data, fit.residuals
    reach = float(np.abs(residuals[np.isfinite(residuals)]).max(initial=0))
    y = with_unit("Fitted − measured", data.rate_unit) if fit.problem.additive else "ln(fitted / measured)"
    fitted, x = fit.fitted, _rate_label(fit, "Fitted")
    if fit.problem.relative and data.n_groups > 1:  # each group's rates may have a unit of their own
        fitted, x = (
            np.broadcast_to(fit.predict(data.concentrations), fitted.shape),
            "Fitted rate, on one scale",
        )
    if not fit.problem.additive and fitted.min() < 0:
        fitted, x = np.abs(fitted), f"{x}, without its sign"

    if data.n_groups == 1:
        varied = most_varied(data, np.arange(data.n_rows))
        figure, levels = Plot.of_size(WIDTH, 2.6), data.concentrations[varied]
        first = figure.panel(MARGIN, 0.15, 3.6, 1.93, x, y)
        second = figure.panel(
            WIDTH / 2 + MARGIN, 0.15, 3.6, 1.93, with_unit(f"[{varied}]", data.concentration_unit), y
        )
        _draw_residuals(second, levels, residuals, reach)
        scale_axis(second.xaxis, levels, log=needs_log(levels))
    else:
        shown, remark = _groups(fit, None)
        width = WIDTH - MARGIN - 0.2
        names = [shortened(data.group_names[group], 1.9, FONT - 2) for group in shown]
        longest = max(text_width(name, FONT - 2) for name in names)
        upright = longest > 0.9 * width / len(names)
        figure = Plot.of_size(WIDTH, 4.75 + (longest if upright else 0.15) + 0.25 * bool(remark))
        first, second = (
            figure.panel(MARGIN, 0.15, width, 1.9, x, y),
            figure.panel(MARGIN, 2.7, width, 1.9, "", y),
        )
        rows = np.flatnonzero(np.isin(data.groups, shown))
        spread = np.random.default_rng(0).uniform(-0.22, 0.22, len(rows))
        _draw_residuals(second, np.searchsorted(shown, data.groups[rows]) + spread, residuals[rows], reach)
        second.set_xticks(range(len(names)), names, rotation=90 * upright, size=FONT - 2, **PLAIN)
        second.set_xlim(-0.7, len(names) - 0.3)
        _add_remark(figure, remark)
    _draw_residuals(first, fitted, residuals, reach)
    scale_axis(first.xaxis, fitted, log=not fit.problem.additive and 0 < 30 * fitted.min() < fitted.max())
    return figure
