import dataclasses
import os
import re

import matplotlib
import numpy as np
import pytest
from shown import GROUPS, INHIBITOR, SUBSTRATE, Page, fit_at_truth, profiles, search

import enzymejax as ej
from enzymejax.report.display import to_html

ONE = ej.Reaction(["S"], inhibitors=["I"])
MIXED = ej.textbook_mechanism("mixed", ONE)
SMALL = {"S": [1, 2, 4, 8], "I": 1}


def written(folder, *arguments):
    return ej.write_report(arguments[0], folder / "report.html", *arguments[1:]).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return Page(written(tmp_path_factory.mktemp("report"), search(), profiles()))


def test_the_sections_come_in_order(page):
    assert list(page.sections)[1:] == [
        *("mechanism", "rate-equation", "constants", "data-and-fit", "cross-validation", "runners-up"),
        *("experiments-predicted-badly", "rows-set-aside", "profiles", "settings-and-versions"),
    ]
    assert "; competitive inhibition" in page.sections[""]
    assert "math" in dict(page.elements)


def test_nothing_is_run_or_fetched(page):
    assert not {"script", "link", "iframe", "object", "svg"} & set(dict(page.elements))
    for _, attributes in page.elements:
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#constants").removeprefix("#") in page.sections
        assert not any(key.startswith("on") for key in attributes)
    assert not re.search(r"url\(|@import", page.text)


def test_names_stay_text(page):
    for name in (SUBSTRATE, INHIBITOR):
        assert name in page.sections[""]
    for name in (SUBSTRATE, INHIBITOR, *GROUPS):
        assert any(name in text for text in page.drawn)


def test_the_table_has_each_constants_value_interval_unit_and_verdict(page):
    quoted = profiles().intervals().dropna(subset=["lower", "upper"])
    assert len(quoted) >= 2
    for row in quoted.itertuples():
        cells = [f"{row.value:.3g}", f"{row.lower:.3g} to {row.upper:.3g}", row.unit, row.verdict]
        assert cells in [found[1:5] for found in page.rows]


def test_the_noisy_experiment_the_blank_and_the_rivals_are_named(page):
    assert [name for name in GROUPS if name in page.sections["experiments-predicted-badly"]] == GROUPS[-1:]
    (blank,) = search().data.set_aside
    assert ["row 1", GROUPS[0], blank.reason] in page.rows
    assert any("uncompetitive" in row[0] and row[-1] == "clearly worse" for row in page.rows if row)
    assert "cannot be told apart" in [row[-1] for row in page.rows if row]


def test_the_recorded_call_repeats_the_search(page):
    code = page.sections["settings-and-versions"]
    scope = {"ej": ej, "data": search().data}
    exec(code[code.index("reaction = ej.") :], scope)
    assert scope["fit"].params == pytest.approx(search().fit.params)
    assert scope["profiles"].settings == profiles().settings


def test_one_fit_has_only_the_sections_that_apply(tmp_path):
    fit = fit_at_truth(ONE, MIXED, SMALL)
    page = Page(written(tmp_path, fit))
    expected = ["mechanism", "rate-equation", "constants", "data-and-fit", "rows-set-aside"]
    assert list(page.sections)[1:] == [*expected, "settings-and-versions"]
    assert f"Vmax is {fit.scales['all']:.4g}" in page.text


def test_doubts_are_stated_first(tmp_path):
    assert "determines only" not in to_html(search())
    doubtful = dataclasses.replace(fit_at_truth(ONE, MIXED, SMALL), converged=False, rank=2)
    top = Page(written(tmp_path, doubtful)).sections[""]
    assert "did not converge" in top and "only 2 combinations of the 3" in top
    assert "time limit" in to_html(dataclasses.replace(search(), cut_short=True))


def test_the_users_matplotlib_style_neither_changes_the_page_nor_is_changed(tmp_path):
    fit = fit_at_truth(ONE, MIXED, SMALL)
    plain = written(tmp_path, fit)
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True, "savefig.bbox": "tight"}):
        assert written(tmp_path, fit) == plain
        assert matplotlib.rcParams["text.usetex"] and matplotlib.rcParams["svg.fonttype"] == "path"


def test_many_groups_give_a_stated_selection_with_the_worst(tmp_path):
    rows = np.arange(50_000)
    fit = fit_at_truth(ONE, MIXED, {"group": [f"g{n}" for n in rows // 25], "S": 1 + rows % 25, "I": 1})
    spoiled = np.where(rows == 25 * 777, 50, 1) * fit.data.rates
    problem = dataclasses.replace(fit.problem, data=dataclasses.replace(fit.data, rates=spoiled))
    markup = written(tmp_path, dataclasses.replace(fit, problem=problem))
    page = Page(markup)
    assert len(markup.encode()) < 5e6
    assert "60 of 2,000 experiments" in page.text and "g777" in page.drawn


def test_many_rows_in_one_group_give_a_stated_selection(tmp_path):
    s, i = np.random.default_rng(0).uniform(0.1, 10, (2, 50_000))
    markup = written(tmp_path, fit_at_truth(ONE, MIXED, {"S": s, "I": i}))
    assert len(markup) < 1e6 and any("1,500 of 50,000 points" in text for text in Page(markup).drawn)


def test_a_failed_write_keeps_the_earlier_report(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ej.InputError, match="No space left"):
        written(tmp_path, fit_at_truth(ONE, MIXED, SMALL))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.html", "earlier")]


def test_mistakes_are_refused_before_anything_is_written(tmp_path):
    other = fit_at_truth(ONE, MIXED, SMALL)
    for arguments, message in (
        ((other, tmp_path / "rates.csv"), r"ends in \.html"),
        ((other, tmp_path / "a.html", profiles()), "another fit"),
        ((other, tmp_path / "a.html", other), "not a Fit"),
        ((MIXED, tmp_path / "a.html"), "not a Mechanism"),
    ):
        with pytest.raises(ej.InputError, match=message):
            ej.write_report(*arguments)
    assert not list(tmp_path.iterdir())


def test_every_value_displays_without_restyling_the_notebook():
    result = search()
    values = {result.best: "<img", result.fit.law: "<math", result.fit: "Residuals", result: "Runners-up"}
    for value, expected in [*values.items(), (profiles(), "95% interval")]:
        markup = value._repr_html_()
        assert expected in markup and not {"script", "body"} & set(dict(Page(markup).elements))
    rules = re.sub(r"/\*.*?\*/|@media print \{", "", re.search("<style>(.*)</style>", markup, re.DOTALL)[1])
    selectors = [part.strip() for found in re.findall(r"([^{}]+)\{", rules) for part in found.split(",")]
    assert selectors and all(re.match(r"(body)?\.enzymejax\b", selector) for selector in selectors)
    assert "The fit failed: none finite" in to_html(dataclasses.replace(result.fit, error="none finite"))


def test_a_rival_that_differs_in_one_fold_cannot_be_told_apart():
    winner = search().winner._replace(fold_scores=(1.0,) * 4)
    rival = search().finalists[-1]._replace(fold_scores=(1.3, 1 + 1e-7, 1.0, 1.0))
    page = Page(to_html(dataclasses.replace(search(), finalists=(winner, rival))))
    assert ["+7.5 ± 7.5%", "cannot be told apart"] in [row[-2:] for row in page.rows]
