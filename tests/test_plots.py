import dataclasses
import io
import itertools
import random

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from shown import GROUPS, INHIBITOR, SUBSTRATE, fit_at_truth, search

import enzymejax as ej
from enzymejax.report.curves import panels_of
from enzymejax.report.figures import Plot, scale_axis
from enzymejax.report.markup import number
from enzymejax.report.scheme_layout import lay_out

ONE = ej.Reaction(["S"], inhibitors=["I"])
COMPETITIVE = ej.textbook_mechanism("competitive", ONE)
BI_BI = ej.Reaction({"NADH": "C2N", "Pyruvate": "C3"}, {"NAD": "C2", "Lactate": "C3N"}, 3)
ORDERED = ej.textbook_mechanism("ordered-equilibrium", BI_BI)


def grid(**levels):
    return pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))


def curves_and_points(axes):
    lines = [line for line in axes.lines if len(line.get_xdata()) > 2]
    return [x for x in lines if x.get_marker() == "None"], [x for x in lines if x.get_marker() != "None"]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def mechanisms():
    found = [(BI_BI, ej.textbook_mechanism(name, BI_BI)) for name in ("ordered", "random", "ping-pong")]
    reaction, generator = BI_BI.replace(inhibitors=["Oxamate", "J"]), random.Random(1)
    level, by_size = ej.init_mechanisms(reaction), {}
    for _ in range(4):
        level = ej.expand_mechanisms(reaction, generator.sample(level, 4))
        by_size |= {len(mechanism.forms) // 3: mechanism for mechanism in level if len(mechanism.forms) <= 20}
    iso = next(mechanism for mechanism in level if any(step.is_iso for step in mechanism.steps))
    return [*found, *((reaction, mechanism) for mechanism in [*by_size.values(), iso])]


def test_no_text_in_a_scheme_covers_another_and_no_arrow_crosses_a_box():
    cases = mechanisms()
    assert max(len(mechanism.forms) for _, mechanism in cases) >= 18
    for reaction, mechanism in cases:
        figure = ej.plot_scheme(ej.rate_law(reaction, mechanism))
        renderer, (axes,) = FigureCanvasAgg(figure).get_renderer(), figure.axes
        extents = [text.get_window_extent(renderer) for text in axes.texts if text.get_text()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2)), mechanism
        assert all(figure.bbox.count_contains(extent.corners()) == 4 for extent in extents)

        layout = lay_out(mechanism, reaction)
        assert {box.form for box in layout.boxes} == mechanism.forms
        assert len(layout.arrows) == len(mechanism.steps)
        points = np.concatenate([np.linspace(arrow.start, arrow.end, 200) for arrow in layout.arrows])
        for box in layout.boxes:
            offset = points - box.centre
            assert not ((abs(offset.real) < box.half.real) & (abs(offset.imag) < box.half.imag)).any()


def test_a_scheme_tells_arrows_apart_and_shows_tags_and_sites():
    figure = ej.plot_scheme(
        "E + S <=> E(S) @OnlyA; E(S) <-> E(P) @OnlyA; E + P <=> E(P) @NonequalAI; subunits 4;"
        "site 2: X @OnlyI, Y @OnlyA"
    )
    thin, _, heavy = (arrow.get_linewidth()[0] for arrow in figure.axes[0].collections[:3])
    assert heavy > 2 * thin
    shown = "|".join(texts(figure))
    for words in ("in A only", "in A and I differently", "4 catalytic", "(×2): X binds I only", "Y binds A"):
        assert words in shown


def test_a_scheme_draws_what_the_law_means():
    implied = ej.rate_law(ej.Reaction(["S"], ["P"]), "E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)")
    assert "irreversible" in texts(ej.plot_scheme(implied))
    two_steps_one_pair = lay_out(ej.Mechanism.parse("E + S <-> E(S); E + P <-> E(S)"), None)
    assert [box.caption for box in two_steps_one_pair.boxes] == ["E", "E·S", "E"]
    assert "dead end" in texts(ej.plot_scheme(ej.rate_law(BI_BI, f"{ORDERED}; E + Pyruvate <=> E(Pyruvate)")))


def test_curves_are_the_closed_form_on_each_groups_scale():
    design = grid(group=["a", "b"], S=[0.5, 1, 2, 4, 8], I=[0, 3], replicate=[1, 2])
    fit = fit_at_truth(ONE, COMPETITIVE, design, group_scale=2)
    for axes, group in zip(ej.plot_fits(fit).axes, "ab", strict=True):
        assert (axes.get_title(), axes.get_xlabel(), axes.get_xscale()) == (group, "[S]", "linear")
        assert [text.get_text() for text in axes.get_legend().get_texts()] == ["0", "3"]
        for curve, points, inhibitor in zip(*curves_and_points(axes), (0, 3), strict=True):
            s = curve.get_xdata()
            expected = fit.scales[group] * 2 * s / (2 * (1 + inhibitor / 2) + s)
            np.testing.assert_allclose(curve.get_ydata(), expected, rtol=1e-9)
            rows = (design["group"] == group) & (design["I"] == inhibitor)
            np.testing.assert_array_equal(points.get_ydata(), fit.data.rates[rows])


def test_a_titration_from_zero_gets_a_log_axis_that_keeps_the_zero():
    fit = fit_at_truth(ONE, COMPETITIVE, grid(S=[1, 2, 5], I=[0, 0.01, 0.1, 1, 10, 100]))
    (axes,) = ej.plot_fits(fit).axes
    assert axes.get_xlabel().startswith("[I]") and axes.get_xscale() == "symlog"
    assert axes.get_xlim()[0] < 0 == axes.get_xticks()[0] == curves_and_points(axes)[0][0].get_xdata()[0]
    assert ej.plot_fits(fit, varied="S").axes[0].get_xlabel() == "[S]"


def test_reverse_rates_keep_their_sign_and_rise():
    fit = fit_at_truth(BI_BI, ORDERED, grid(NADH=[0], Pyruvate=[0], NAD=[1, 2], Lactate=[1, 2, 4, 8]))
    (axes,) = ej.plot_fits(fit).axes
    assert axes.get_ylabel() == "Reverse rate" and axes.yaxis_inverted()
    assert all((points.get_ydata() < 0).all() for points in curves_and_points(axes)[1])


def test_rows_on_no_curve_are_drawn_against_their_fitted_rates():
    s, i = np.random.default_rng(0).uniform(0.5, 5, (2, 30))
    fit = fit_at_truth(ONE, COMPETITIVE, {"S": s, "I": i})
    (axes,) = ej.plot_fits(fit).axes
    (points,) = curves_and_points(axes)[1]
    np.testing.assert_array_equal(points.get_xydata(), np.column_stack([fit.fitted, fit.data.rates]))


def test_an_experiment_that_varies_two_metabolites_in_turn_gets_two_panels():
    design = pd.concat([grid(S=[1, 2, 3, 4, 5], I=[0]), grid(S=[9], I=[1, 2, 3, 4])])
    assert [panel.varied for panel in panels_of(fit_at_truth(ONE, COMPETITIVE, design).data, 0)] == ["S", "I"]


@pytest.mark.parametrize("seed", range(30))
def test_each_row_is_on_one_curve_along_which_only_one_metabolite_changes(seed):
    generator = np.random.default_rng(seed)
    size = generator.integers(2, 150)
    design = {name: generator.integers(1, generator.integers(2, 14), size) for name in ("NADH", "Pyruvate")}
    design |= {"NAD": generator.integers(0, 2, size), "Lactate": 0}
    data = fit_at_truth(BI_BI, ORDERED, design).data
    panels = panels_of(data, 0)
    assert sorted(row for panel in panels for curve in panel.curves for row in curve) == list(range(size))
    for panel in (panel for panel in panels if panel.varied):
        assert len(panel.curves) <= 8
        for curve, name in itertools.product(panel.curves, set(design) - {panel.varied}):
            assert np.ptp(data.concentrations[name][curve]) == 0


@pytest.mark.parametrize("noise", ["log", "additive"])
def test_residuals_are_drawn_under_their_experiments(noise):
    fit = fit_at_truth(ONE, COMPETITIVE, grid(group=["b", "a"], S=[1, 2, 4], I=[0, 1]), noise=noise)
    _, axes = ej.plot_residuals(fit).axes
    x, y = axes.lines[-1].get_data()
    measured = fit.data.rates
    np.testing.assert_allclose(y, np.log(fit.fitted / measured) if noise == "log" else fit.fitted - measured)
    assert [axes.get_xticklabels()[round(place)].get_text() for place in x] == ["b"] * 6 + ["a"] * 6


def test_the_cv_plot_shows_the_selection_rule():
    small, large = search().finalists[0], search().finalists[-1]
    scores = (small._replace(fold_scores=(1, 4, 2, 3)), large._replace(fold_scores=(2, 2, 2, 2)))
    (axes,) = ej.plot_cv(dataclasses.replace(search(), finalists=scores)).axes
    star, _, best, bars = axes.lines
    error = np.std([-1, 2, 0, 1], ddof=1) / 2
    assert star.get_xydata().tolist() == [[small.n_params, 2.5]] and best.get_ydata()[0] == 2
    np.testing.assert_allclose(bars.get_ydata()[:2], [2.5 - error, 2.5 + error])
    assert "p = 0.38" in texts(axes.figure)  # 6 of the 16 sign flips reach a sum of 2


def test_a_failed_fold_does_not_stop_the_cv_plot():
    first, *others = search().finalists
    broken = [f._replace(fold_scores=(np.inf,) * 4) if f.n_params > first.n_params else f for f in others]
    figure = ej.plot_cv(dataclasses.replace(search(), finalists=(first, *broken)))
    assert np.isfinite(figure.axes[0].get_ylim()).all()
    figure.savefig(io.BytesIO())


@pytest.mark.parametrize("plot", [ej.plot_scheme, ej.plot_fits, ej.plot_residuals, ej.plot_cv])
def test_plots_show_in_jupyter_and_leave_matplotlib_alone(plot):
    result, before = search(), matplotlib.rcParams.copy()
    figure = plot(result)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.canvas.manager is None
    assert all(matplotlib.rcParams[key] == before[key] for key in before if key != "backend")


def test_names_stay_plain_text():
    names = [SUBSTRATE, INHIBITOR, *GROUPS]
    drawn = [text for plot in (ej.plot_scheme, ej.plot_fits) for text in plot(search()).findobj(Text)]
    for name in names:
        holding = [text for text in drawn if name in text.get_text()]
        assert holding and not any(text.get_parse_math() or text.get_usetex() for text in holding)
    assert ej.plot_fits(search(), varied=INHIBITOR).axes[0].get_legend().get_title().get_text() == (
        f"{SUBSTRATE} (mM)"
    )


def test_mistakes_are_refused_clearly():
    chain = [f"{a} <=> {b}" for a, b in itertools.pairwise(["E", *(f"F{n}" for n in range(40))])]
    for call, message in (
        (lambda: ej.plot_fits(search(), groups="other"), "no group 'other'"),
        (lambda: ej.plot_fits(search(), groups=[]), "1 to 60 groups"),
        (lambda: ej.plot_fits(search(), varied="ATP"), "no metabolite 'ATP'"),
        (lambda: ej.plot_fits(dataclasses.replace(search().fit, error="no finite loss")), "fit failed"),
        (lambda: ej.plot_residuals(COMPETITIVE), "not a Mechanism"),
        (lambda: ej.plot_cv(search().fit), "not a Fit"),
        (lambda: ej.plot_scheme(ONE), "not a Reaction"),
        (lambda: ej.plot_scheme("; ".join(chain)), "at most 32 forms"),
    ):
        with pytest.raises(ej.InputError, match=message):
            call()


def test_numbers_are_plain_text():
    values = [0, -0.0, 1234.5, -0.25, 1e-4, 5.9e-7, 1e6, 99999, np.inf, np.nan]
    assert list(map(number, values)) == [
        "0",
        "0",
        "1230",
        "−0.25",
        "0.0001",
        "5.9×10⁻⁷",
        "10⁶",
        "10⁵",
        "∞",
        "",
    ]


def overlapping(figure, labels):
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [label.get_window_extent(renderer) for label in labels]
    return any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_p_values_of_many_sizes_stay_apart():
    first = search().finalists[0]
    scores = [first._replace(n_params=n, fold_scores=(9 - n / 50, 1, 2, 3)) for n in range(3, 21)]
    figure = ej.plot_cv(dataclasses.replace(search(), finalists=tuple(scores)))
    labels = [text for text in figure.axes[0].texts if text.get_text().startswith("p ")]
    assert len(labels) == 17 and not overlapping(figure, labels)


def test_long_tick_labels_stay_apart():
    figure = Plot.of_size(3, 2)
    axes = figure.panel(0.65, 0.1, 2.28, 1.35, "x", "y")
    scale_axis(axes.xaxis, np.array([0.000092, 0.000137]), zero=False)
    assert len(axes.get_xticks()) >= 2 and not overlapping(figure, axes.get_xticklabels())
