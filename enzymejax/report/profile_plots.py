"""Plots of profile likelihoods."""

import math
import re
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from enzymejax.errors import InputError, did_you_mean, require_count
from enzymejax.identifiability.profile import BOUND, Identifiability, ParameterProfile
from enzymejax.identifiability.result import IdentifiabilityResult
from enzymejax.report.figures import (
    BLUE,
    COLOURS,
    FAINT,
    FONT,
    GREEN,
    INK,
    MARGIN,
    MUTED,
    PLAIN,
    WIDTH,
    Plot,
    legend,
    scale_axis,
    shortened,
    with_unit,
)

_CLASS_COLOURS = {
    None: BLUE,
    Identifiability.IDENTIFIABLE: GREEN,
    Identifiability.STRUCTURAL: "#7b3fa0",
    Identifiability.NON_IDENTIFIABLE: "#c62828",
    Identifiability.NON_IDENTIFIABLE_LOWER: "#d97700",
    Identifiability.NON_IDENTIFIABLE_UPPER: "#d97700",
    Identifiability.CONVENTION: MUTED,
    Identifiability.FIXED: MUTED,
}
_TITLE, _PANEL, _BELOW = 0.45, 1.35, 0.6  # inches
_DASHES = ("-", "--", ":", "-.")


def _smoothed(profile: ParameterProfile, cost_min: float) -> tuple[np.ndarray, np.ndarray]:
    """A curve through the valid points that is a parabola where they allow one, however few they are."""
    values, depths = profile.values[profile.valid], np.sqrt(profile.costs[profile.valid] - cost_min)
    knots = np.arange(len(values))
    places = np.linspace(0, knots[-1], 6 * knots[-1] + 1)
    if (values > 0).all():
        return np.exp(np.interp(places, knots, np.log(values))), np.interp(places, knots, depths) ** 2
    return np.interp(places, knots, values), np.interp(places, knots, depths) ** 2


def _value_axis(axes: Axes, profile: ParameterProfile) -> None:
    """Span what was scanned: up to the bound on an open side, and to the crossing on a closed one."""
    low, high = profile.values[[0, -1]]
    scale_axis(axes.xaxis, profile.values, log=bool(0 < 10 * low < high), zero=False)


def _draw_profile(
    figure: Plot, result: IdentifiabilityResult, pid: str, left: float, top: float, width: float
) -> None:
    profile, about = result.profile(pid), result.parameter(pid)
    kind, cost_min = profile.identifiability, result.cost_min
    colour, rise = _CLASS_COLOURS[kind], result.threshold - cost_min
    axes = figure.panel(left, top + _TITLE, width, _PANEL, with_unit(pid, about.unit), "cost above minimum")
    title = f"{shortened(pid, width)}\n{kind.label if kind else 'undecided'}"
    axes.set_title(title, size=FONT, color=colour, y=1.0, pad=4, **PLAIN)
    _value_axis(axes, profile)
    scale_axis(axes.yaxis, np.array([1.15 * rise]))

    axes.axhline(rise, color=INK, linewidth=0.8, linestyle="--")
    axes.axhline(0, color=FAINT, linewidth=0.8)
    ends = (profile.ci_lower, profile.ci_upper)
    edges = zip(profile.values[[0, -1]], (profile.stop_lower, profile.stop_upper), strict=True)
    for value in (value for value, stop in edges if stop == BOUND):
        axes.axvline(value, color=MUTED, linewidth=0.8, linestyle=":")
    low, high = (
        edge if end is None else end for end, edge in zip(ends, profile.values[[0, -1]], strict=True)
    )
    axes.axvspan(low, high, color=colour, alpha=0.12, linewidth=0)
    valid = profile.valid
    if valid.any():
        axes.plot(*_smoothed(profile, cost_min), color=colour, linewidth=1.3)
    axes.plot(profile.values[valid], profile.costs[valid] - cost_min, "o", color=colour, markersize=2.5)
    axes.plot(profile.values[~valid], np.full((~valid).sum(), rise), "x", color=INK)
    axes.plot(profile.value_optimum, profile.cost_optimum - cost_min, "*", color=INK, markersize=8)


def _saved(figure: Figure, path: str | Path | None) -> Figure:
    if path is not None:
        _require_format(Path(path).suffix[1:] or "png")
        figure.savefig(path)
    return figure


def _require_format(name: str) -> None:
    known = FigureCanvasBase.get_supported_filetypes()
    if str(name).lower() not in known:
        raise InputError(f"Unknown image format {name!r}. {did_you_mean(name, known)}")


def plot_profiles(
    result: IdentifiabilityResult, path: str | Path | None = None, ncols: int = 3, *, quantities: bool = False
) -> Figure:
    """A panel for each profiled parameter, coloured by class; with `quantities`, also for kcat, Km and so on.

    The dashed line is the threshold, the star the optimum and the shading the interval. Dotted lines are
    bounds that a scan reached, and crosses are refits that failed.
    """
    pids = list(result.all_profiles if quantities or not result.profiles else result.profiles)
    ncols = min(require_count("ncols", ncols, 1), len(pids))
    across, down = WIDTH / 3, _TITLE + _PANEL + _BELOW
    figure = Plot.of_size(ncols * across, math.ceil(len(pids) / ncols) * down)
    for at, pid in enumerate(pids):
        row, column = divmod(at, ncols)
        _draw_profile(figure, result, pid, column * across + 0.65, row * down, across - 0.85)
    return _saved(figure, path)


def plot_profile(result: IdentifiabilityResult, pid: str, path: str | Path | None = None) -> Figure:
    """One profile, above the paths of the other parameters. A path that slopes shows a coupling."""
    profile, width = result.profile(pid), 4.4
    others = [(at, name) for at, name in enumerate(result.pids) if name != pid]
    top, height = _TITLE + _PANEL + _BELOW, max(2.0, 0.16 * len(others))
    figure = Plot.of_size(MARGIN + width + 2.8, top + height + _BELOW)
    _draw_profile(figure, result, pid, MARGIN, 0, width)

    label = with_unit(pid, result.parameter(pid).unit)
    axes = figure.panel(MARGIN, top, width, height, label, "log10(value / optimum)")
    moves = np.log10(profile.paths / profile.paths[profile.index_optimum])[profile.valid]
    _value_axis(axes, profile)
    scale_axis(axes.yaxis, np.append(moves[:, [at for at, _ in others]], [-0.01, 0.01]))
    entries = []
    for place, (at, name) in enumerate(others):
        dash, colour = divmod(place, len(COLOURS))
        style = _DASHES[dash % len(_DASHES)]
        (line,) = axes.plot(profile.values[profile.valid], moves[:, at], style, color=COLOURS[colour])
        entries.append((line, shortened(name, 2.2)))
    if entries:
        legend(axes, entries, loc="upper left", bbox_to_anchor=(1.02, 1))
    return _saved(figure, path)


def plot_all(result: IdentifiabilityResult, output_dir: str | Path, image_format: str = "svg") -> list[Path]:
    """Write `profiles.<format>`, then `profile_<name>.<format>` for each profiled parameter."""
    _require_format(image_format)
    folder = Path(output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"profiles.{image_format}"]
    plot_profiles(result, paths[0])
    for pid in result.profiles or result.quantity_profiles:
        stem = "profile_" + re.sub(r"\W", "_", pid)[:60]
        while any(path.stem.casefold() == stem.casefold() for path in paths):  # as some file systems compare
            stem += "_"
        paths.append(folder / f"{stem}.{image_format}")
        plot_profile(result, pid, paths[-1])
    return paths
