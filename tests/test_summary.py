from dataclasses import replace
from itertools import product

import pandas as pd
import pytest

import enzymejax as ej
from enzymejax.report.summary import summarise
from enzymejax.report.text import columns, tallied

REACTION = ej.Reaction(["S"], inhibitors=["I"])


def plate(inhibitor):
    law = ej.rate_law(REACTION, ej.textbook_mechanism("uncompetitive", REACTION))
    design = pd.DataFrame(product([0, 0.1, 0.3, 1, 3, 10, 30] * 2, inhibitor), columns=["S", "I"])
    params = {"K_S_E": 1.0, "K_I_E_S": 2.0, "k_E_S_to_E": 7.0}
    table = ej.simulate(law, params, design, noise=0.02, seed=0)
    return table.rename(columns={"S": "S (mM)", "I": "I (mM)", "Rate": "Rate (nM/s)"})


def flat(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def result():
    return ej.identify_rate_equation(REACTION, plate([0, 2, 8]), show_progress=False)


def test_a_search(result):
    assert max(map(len, str(result).splitlines())) <= 100
    text = flat(str(result))
    (vmax,) = result.fit.scales.values()
    assert vmax == pytest.approx(7, rel=0.03)
    for expected in (
        "uncompetitive inhibition by I",
        "E(S) -> E",
        f"K_S_E {result.fit.params['K_S_E']:.4g} mM",
        f"The fitted Vmax is {vmax:.4g} nM/s",
        "full rank",
        "Why 3 parameters",
        "10 folds of concentration points",
        "rows 1, 2, 3, 22, 23, 24: blank",
        "0 failed",
    ):
        assert expected in text
    assert "time limit" not in text
    assert "The time limit cut the search short" in flat(summarise(replace(result, cut_short=True)))


def test_why_a_count_was_chosen(result):
    def why(small, large):
        first = {f.n_params: f for f in reversed(result.finalists)}
        finalists = first[3]._replace(fold_scores=small), first[4]._replace(fold_scores=large)
        return flat(summarise(replace(result, finalists=finalists)))

    # The differences 0.3, -0.1, 0.2 and -0.2 have the mean 0.05; 7 of 16 sign flips reach it.
    text = why((1.3, 0.9, 1.2, 0.8), (1.0,) * 4)
    assert "4 parameters predict held-out data best, and 3 is the smallest count that comes close" in text
    assert "worse by 0.05, with a standard error of 0.12 and p=0.44" in text
    assert "3 parameters predict held-out data best." in why((1 + 1e-9,) * 4, (1.0,) * 4)
    assert "best, and no smaller count comes close" in why((2.0, 2.1, 2.2, 2.3), (1.0,) * 4)


def test_what_the_data_cannot_show():
    text = flat(str(ej.identify_rate_equation(REACTION, plate([0]), show_progress=False)))
    assert "These data cannot tell it from" in text
    assert "The Jacobian has rank 1" in text
    assert "Never varied: I." in text


def test_intervals_belong_to_their_fit(result):
    profiles = ej.profile_likelihood(result.fit)
    text, found = summarise(result, profiles), profiles.profiles["K_I_E_S"]
    assert f"{found.ci_lower:.4g} to {found.ci_upper:.4g} determined" in flat(text)
    assert max(map(len, text.splitlines())) <= 100
    with pytest.raises(ej.InputError, match="another fit"):
        summarise(result.finalists[-1].fit, profiles)


def test_a_long_equation_is_pointed_to_but_keeps_its_haldane_relation():
    reaction = ej.Reaction(["Alanine", "Oxoglutarate"], ["Pyruvate", "Glutamate"], 1.5)
    law = ej.rate_law(reaction, ej.textbook_mechanism("ordered", reaction))
    design = pd.DataFrame(product([0.1, 2], repeat=4), columns=list(reaction.metabolites))
    data = ej.simulate(law, dict.fromkeys(law.parameter_names, 1.0), design, noise=0.02, seed=0)
    text = summarise(ej.fit_rate_equation(reaction, law.mechanism, data))
    (derived,) = law.relations
    assert "print(fit.law)" in text
    assert f"fixed by thermodynamics {derived} =" in flat(text)
    assert max(map(len, text.splitlines())) <= 100


def test_a_table_wraps_its_last_column():
    for name in ("K", "K" * 80):
        lines = columns([["", "unit", "value", ""], [name, "", "1", "word " * 40]])
        assert max(map(len, lines)) <= 100
        assert flat(" ".join(lines)) == f"value {name} 1" + " word" * 40


def test_scales_turnover_and_bounds_are_explained(result):
    table = plate([0, 2, 8])
    both = pd.concat([table.assign(group="one", E=1), table.assign(group="two", E=0.5)])
    data = ej.read_data(both.rename(columns={"E": "E (nM)"}), REACTION, enzyme="E")
    fit = ej.fit_rate_equation(REACTION, result.best, data, bounds={"K_I_E_S": (3, 10), "K_S_E": (0, 9)})
    one = fit.scales["one"]
    for text in (flat(summarise(fit)), fit._repr_html_()):
        assert f"Vmax is {one:.4g} 1/s in “one” and {2 * one:.4g} 1/s in “two”" in text
        assert "can give kcat itself" in text
        assert "K_I_E_S is at its bound of 3" in text and "K_S_E is at" not in text


def test_differences_that_read_alike_are_counted():
    assert tallied(["adds A", "lacks B", "adds A"]) == [
        "2 variants, each of which adds A.",
        "One that lacks B.",
    ]
