"""Whole searches: what they find, what they must not depend on, and what they report."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reference import DATA, needs_data

import enzymejax as ej
from enzymejax.fitting.problem import Problem
from enzymejax.search import tasks
from enzymejax.search.crossval import blocks_of, fit_folds, fold_score
from enzymejax.search.folds import make_folds

BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], Keq=5)
ORDERED = "E + A <-> E(A); E(A) + B <=> E(A,B); E(A,B) <-> E(P,Q); E(Q) + P <=> E(P,Q); E + Q <=> E(Q)"
SMALL = {"max_param_count": 7, "n_cv_candidates": 2, "show_progress": False}


def simulated(reaction=BI_BI, mechanism=ORDERED, n_rows=120, n_groups=6, seed=0, noise=0.03):
    law, rng = ej.rate_law(reaction, mechanism), np.random.default_rng(seed)
    design = {name: np.exp(rng.uniform(-3, 3, n_rows)) for name in reaction.metabolites}
    for name in reaction.metabolites[len(reaction.substrates) :]:
        design[name] *= rng.random(n_rows) < 0.5
    params = dict(zip(law.parameter_names, np.exp(rng.normal(0, 0.3, law.n_params)), strict=True))
    design["group"] = np.arange(n_rows) % n_groups
    return ej.simulate(law, params, design, noise=noise, seed=seed, group_scale=0.5)


@pytest.fixture(scope="module")
def result():
    return ej.identify_rate_equation(BI_BI, simulated(), **SMALL)


def test_the_true_mechanism_is_found(result):
    assert ej.Mechanism.parse(ORDERED) in (result.best, *result.equivalent)
    assert result.fit.loss == pytest.approx(0.03**2, rel=0.4)


def test_the_tables(result):
    table, candidates = result.cv_results, result.candidates
    folds = table.filter(like="cv_fold_")
    assert list(folds) == [f"cv_fold_{group}" for group in range(6)]
    np.testing.assert_allclose(table["cv_score"], folds.mean(axis=1))
    assert table.groupby("n_params").size().to_dict() == {5: 2, 6: 2, 7: 2}
    (chosen,) = table[table["selected"]].to_dict("records")
    assert ej.Mechanism.parse(chosen["mechanism"]) == result.best
    assert {name: chosen[name] for name in result.fit.params} == result.fit.params
    assert candidates["eq_hash"].is_unique and set(table["eq_hash"]) <= set(candidates["eq_hash"])
    assert (candidates["rank"] < candidates["n_params"]).all() and candidates["n_params"].max() == 7
    assert result.counts["max_param_count"] > 0 and not result.cut_short


def test_a_fold_score_is_the_loss_of_an_independent_fit_without_that_group(result):
    frame = simulated()
    held_out = frame["group"].astype(int) == 2
    fit = ej.fit_rate_equation(BI_BI, result.best, frame[~held_out])
    logs = np.log(fit.predict(frame[held_out]) / frame["Rate"][held_out])
    assert result.winner.fold_scores[2] == pytest.approx(np.var(logs), rel=1e-4)


def test_units_row_order_and_names_change_nothing(result):
    names = {"A": "Z", "B": "M", "P": "K", "Q": "C"}
    frame = simulated().sample(frac=1, random_state=1)
    frame[list(names)] *= 1e6
    other = ej.identify_rate_equation(
        ej.Reaction(["Z", "M"], ["K", "C"], 5), frame.rename(columns=names), **SMALL
    )
    renamed = str(result.best).translate(str.maketrans(names))
    assert other.best == ej.Mechanism.parse(renamed)
    powers = np.array([constant.concentration_power for constant in result.fit.law.parameters.values()])
    converted = np.array(list(result.fit.params.values())) * 1e6**powers
    np.testing.assert_allclose(list(other.fit.params.values()), converted, rtol=1e-5)


@pytest.mark.parametrize("noise", ["log", "additive"])
@pytest.mark.parametrize("relative", [True, False])
def test_a_held_out_groups_rates_leave_its_fold_unchanged(noise, relative):
    frame = simulated()
    changed = frame.assign(Rate=frame["Rate"] * np.where(frame["group"].astype(int) == 3, frame["A"] * 50, 1))
    thetas = []
    for data in (frame, changed):
        problem = Problem.of(ej.read_data(data, BI_BI), noise, relative)
        folds = make_folds(problem)
        assert (0, 3) in blocks_of(folds)
        optima = fit_folds(problem, folds, 0, [(problem.equation(ej.Mechanism.parse(ORDERED)), (0, 3))])
        thetas.append([optimum.theta for optimum in optima])
    np.testing.assert_array_equal(thetas[0][1], thetas[1][1])
    assert not np.allclose(thetas[0][0], thetas[1][0])


def plate(mode, seed=0):
    reaction = ej.Reaction(["S"], inhibitors=["S" if mode == "substrate-inhibition" else "I"])
    law = ej.rate_law(reaction, ej.textbook_mechanism(mode, reaction))
    design = pd.DataFrame(
        [(s, i) for s in np.geomspace(0.1, 20, 8) for i in (0, 1, 3, 10)] * 3, columns=["S", "I"]
    )
    params = dict(zip(law.parameter_names, (1.5, 4.0, 0.7, 2.0), strict=False))
    return law, ej.simulate(law, params, design[list(reaction.metabolites)], noise=0.05, seed=seed)


@pytest.mark.parametrize(
    "mode", ["competitive", "uncompetitive", "noncompetitive", "mixed", "substrate-inhibition"]
)
def test_one_plate_names_the_mode(mode):
    law, data = plate(mode)
    found = ej.identify_rate_equation(law.reaction, data, show_progress=False)
    assert (found.fold_kind, found.fit.law.eq_hash) == ("points", law.eq_hash)


def test_point_folds_keep_replicates_together_and_take_the_scale_from_the_other_rows():
    law, frame = plate("competitive")
    problem = Problem.of(ej.read_data(frame, law.reaction), "log", True)
    folds = make_folds(problem)
    assert (frame.assign(fold=folds.of_row).groupby(["S", "I"])["fold"].nunique() == 1).all()
    doubled_on_the_fold = problem.data.rates * np.where(folds.of_row == 4, 14, 7)
    assert fold_score(problem, folds, 4, doubled_on_the_fold) == pytest.approx(np.log(2) ** 2)


def test_groups_of_one_row_are_never_folds():
    frame = simulated()
    frame["group"] = ["lone", *frame["group"].astype(str)[1:]]
    assert "lone" not in make_folds(Problem.of(ej.read_data(frame, BI_BI), "log", True)).names


def test_mechanisms_that_differ_only_in_an_absent_ligand_are_fitted_once():
    frame = simulated().assign(P=0.0, Q=0.0)
    frame["Rate"] = (
        frame["A"] * frame["B"] / (1 + frame["A"]) / (2 + frame["B"]) * np.exp(np.sin(frame.index) / 30)
    )
    found = ej.identify_rate_equation(BI_BI, frame, **SMALL | {"max_param_count": 5})
    assert (found.counts["equations"], found.counts["fitted"], found.fit.rank) == (55, 3, 2)
    for mechanism in found.equivalent[:3]:
        np.testing.assert_allclose(
            ej.fit_rate_equation(BI_BI, mechanism, frame).fitted, found.fit.fitted, 1e-6
        )
    assert len(found.equivalent) > 3


def test_forward_only_data_leave_the_products_out():
    reaction = ej.Reaction({"A": "CX", "B": "N"}, {"P": "C", "Q": "NX"})
    frame = simulated()[["group", "A", "B"]].copy()
    frame["Rate"] = np.exp(np.sin(frame.index) / 30) / (1 + 2 / frame["A"] + 0.5 / frame["B"])  # ping-pong
    found = ej.identify_rate_equation(reaction, frame, **SMALL)
    assert found.reaction.products == () and found.fit.law.metabolites == ("A", "B")
    assert found.fit.predict({"A": 2.0, "B": 0.5}) == pytest.approx(1 / 3, rel=0.03)
    assert found.winner.n_params == 3 and "ping-pong" in ej.describe_mechanism(found.reaction, found.best)


def test_a_ping_pong_seed_is_not_crowded_out_by_children():
    reaction = ej.Reaction({"A": "CX", "B": "N"}, {"P": "C", "Q": "NX"}, Keq=5)
    found = ej.identify_rate_equation(reaction, simulated(), **SMALL | {"min_beam_width": 3})
    seeds = found.candidates.query("move == 'seed' and n_params == 6")
    children = found.candidates.query("move != 'seed' and n_params == 6")
    assert seeds["loss"].min() > children["loss"].nsmallest(3).max()
    assert seeds["expanded"].any() and not seeds["expanded"].all()


def test_an_allosteric_activator_is_found():
    reaction = ej.Reaction(["S"], oligomeric_state=2, allosteric_regulators=["X"])
    truth = "E + S <=> E(S) @OnlyA; E(S) -> E @OnlyA; subunits 2; site 2: X @OnlyA"
    found = ej.identify_rate_equation(reaction, simulated(reaction, truth), **SMALL)
    assert found.fit.law.eq_hash == ej.rate_law(reaction, truth).eq_hash


def test_the_time_limit_cuts_the_beam_short_and_still_cross_validates():
    found = ej.identify_rate_equation(BI_BI, simulated(), time_limit=1e-6, **SMALL)
    assert found.cut_short and found.counts["fitted"] <= 55
    assert np.isfinite(found.cv_results["cv_score"]).all()


def test_a_failed_candidate_is_a_row(monkeypatch):
    hash_of = tasks.eq_hash

    def failing(reaction, mechanism):
        if len(mechanism.steps) == 5:
            raise ArithmeticError("no law")
        return hash_of(reaction, mechanism)

    monkeypatch.setattr(tasks, "eq_hash", failing)
    found = ej.identify_rate_equation(BI_BI, simulated(), **SMALL | {"max_param_count": 5})
    failed = found.candidates.query("retcode == 'failed'")
    assert list(failed["error"]) == ["no law"] * 4 and found.counts["failed"] == 4
    assert np.isfinite(found.fit.loss)


def test_selection_can_be_redone(result):
    assert result.reselect(se_threshold=1e6, perm_p_threshold=0).winner.n_params == 5
    assert replace(result).winner is result.winner


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_params": 8}, "Did you mean 'max_param_count'"),
        ({"max_param_count": 4}, "has 5 parameters"),
        ({"min_beam_width": 2.5}, "whole number"),
        ({"time_limit": "soon"}, "finite number"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ej.InputError, match=message):
        ej.identify_rate_equation(BI_BI, simulated(), **settings)


def test_a_search_compiles_a_few_programs(tmp_path):
    simulated(n_rows=150).to_csv(tmp_path / "rates.csv", index=False)
    program = """
import sys, jax, enzymejax as ej
programs = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: event.endswith("backend_compile_duration") and programs.append(event))
reaction = ej.Reaction(["A", "B"], ["P", "Q"], Keq=5)
data = ej.read_data(sys.argv[1], reaction)
result = ej.identify_rate_equation(reaction, data, max_param_count=8, n_cv_candidates=1)
print(len(programs), result.counts["fitted"])
"""
    output = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "rates.csv"], capture_output=True, check=True
    )
    programs, fitted = map(int, output.stdout.split())
    assert 1 <= programs <= 4 and fitted > 500


@needs_data
def test_ldh_reaches_the_known_best_losses():
    reaction = ej.Reaction(
        {"NADH": "C21H29N7O14P2", "Pyruvate": "C3H4O3"}, {"NAD": "C21H27N7O14P2", "Lactate": "C3H6O3"}, 20_000
    )
    data = ej.read_data(DATA / "ldh.csv", reaction, group=["Article", "Fig"])
    found = ej.identify_rate_equation(
        reaction, data, max_param_count=10, n_cv_candidates=1, show_progress=False
    )
    best = found.candidates.groupby("n_params")["loss"].min()
    assert (
        best.to_numpy() <= np.array([0.017512, 0.014515, 0.013638, 0.012718, 0.011770, 0.011213]) * 1.001
    ).all()
