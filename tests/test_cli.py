"""The commands that fit, and those that read their results."""

import os
import runpy
import shutil
import signal
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
import sympy

import enzymejax as ej
from enzymejax.cli import main, running
from enzymejax.identifiability.result import IdentifiabilityResult

EXAMPLES = Path(__file__).parent.parent / "examples"
PLATE = str(EXAMPLES / "inhibition/problem.toml")


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "results"
    assert main(["identify", PLATE, "--out", str(folder), "--quiet"]) == 0
    return folder


def run(capsys, *argv, status=0):
    assert main(list(map(str, argv))) == status
    return capsys.readouterr()


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.glob("[!.]*")}


def intervals(folder):
    return IdentifiabilityResult.from_json(Path(folder, "profiles.json")).intervals().set_index("name")


def test_identify_finds_the_example(finished):
    files = {"candidates.csv", "cv_results.csv", "result.json", "profiles.json", "summary.txt", "report.html"}
    assert set(contents(finished)) == files
    summary = (finished / "summary.txt").read_text("utf-8")
    assert "; competitive inhibition by Inhibitor" in summary
    assert "95% interval" in summary
    for name, truth in (("K_Substrate_E", 0.4), ("K_Inhibitor_E", 0.015)):
        found = intervals(finished).loc[name]
        assert found["lower"] < truth < found["upper"]
        assert f"{found['lower']:.4g} to {found['upper']:.4g}" in summary


def test_a_finished_folder_is_left_alone(finished, capsys):
    before, summary = contents(finished), (finished / "summary.txt").read_text("utf-8")
    for argv in (["identify", PLATE, "--out"], ["show"], ["profile"]):
        assert run(capsys, *argv, finished).out == summary
    assert "Selected" in run(capsys, "show", finished, "--se-threshold", 0, "--perm-p-threshold", 1).out
    assert "se_threshold" in run(capsys, "show", finished, "--se-threshold", -1, status=2).err
    assert "--replace" in run(capsys, "profile", finished, "--alpha", 0.5, status=2).err
    run(capsys, "identify", EXAMPLES / "allosteric/problem.toml", "--out", finished, status=2)
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("stage", "stop"),
    [
        ("enzymejax.search.identify.cross_validate", signal.SIGTERM),
        ("enzymejax.cli.running._scan", signal.SIGINT),
        ("enzymejax.report.page.write_report", signal.SIGTERM),
    ],
)
def test_a_stopped_run_resumes(finished, capsys, monkeypatch, stage, stop):
    argv = ["identify", PLATE, "--out", "my results", "--quiet"]
    monkeypatch.setattr("enzymejax.report.page.write_report", lambda _, path, __: path.write_text("report"))
    with monkeypatch.context() as patch:
        patch.setattr(stage, lambda *_, **__: signal.raise_signal(stop))
        (line,) = run(capsys, *argv, status=128 + stop).err.splitlines()
    assert line.startswith("Stopped. To resume, run: enzymejax identify")
    assert line.endswith("--out 'my results' --quiet")
    searching = "cross_validate" in stage
    assert Path("my results/result.json").exists() != searching
    assert ("unfinished" in run(capsys, "show", "my results").out) == searching
    assert run(capsys, *argv).out == (finished / "summary.txt").read_text("utf-8")
    assert set(contents(Path("my results"))) == set(contents(finished))


def test_new_profiles_renew_the_summary_and_report(finished, capsys):
    folder = shutil.copytree(finished, Path("copy"))
    (folder / "profiles.json").write_text("{")
    assert "--replace" in run(capsys, "show", folder, status=2).err
    run(capsys, "profile", folder, "--alpha", 0.5, "--replace")
    assert intervals(folder).loc["K_Substrate_E", "upper"] < intervals(finished).loc["K_Substrate_E", "upper"]
    for name in ("summary.txt", "report.html"):
        assert "50% interval" in (folder / name).read_text("utf-8")
    run(capsys, "report", folder, "--out", "other.html")
    assert "50% interval" in Path("other.html").read_text("utf-8")
    assert "never overwritten" in run(capsys, "report", folder, "--out", "other.html", status=2).err


def test_exports_give_the_fitted_rate(finished, capsys):
    point = {"Substrate": 0.7, "Inhibitor": 0.02}
    expected = pytest.approx(float(ej.load_result(finished).fit.predict(point)), rel=1e-6)
    run(capsys, "export", finished, "--format", "numpy", "--out", "law.py")
    assert runpy.run_path("law.py")["rate"](**point) == expected
    assert (
        float(sympy.sympify(run(capsys, "export", finished, "--format", "sympy").out).subs(point)) == expected
    )
    assert run(capsys, "export", finished, "--format", "latex").out.startswith(r"\begin{aligned}")
    pytest.importorskip("libsbml")
    assert "<kineticLaw" in run(capsys, "export", finished, "--format", "sbml").out


def test_suggest_passes_its_options_on_and_shows_units(finished, capsys, monkeypatch):
    def suggest(result, n, ranges):
        assert (result.fit.law.n_params, n, ranges) == (3, 2, {"Substrate": (0.01, 10.0)})
        points = pd.DataFrame({"group": "new", "Substrate": [0.01, 10], "Inhibitor": 0.0, "predicted": 1.5})
        points.attrs["summary"] = "2 points."
        return points

    monkeypatch.setattr(ej, "suggest_experiments", suggest)
    out = run(capsys, "suggest", finished, "-n", 2, "--range", "Substrate=0.01:10", "--out", "next.csv").out
    assert "Substrate (mM)  Inhibitor (mM)  predicted (µM/min)" in out
    assert pd.read_csv("next.csv")["Substrate (mM)"].tolist() == [0.01, 10]


def write_plate(denominator, inhibitor=(0, 1, 3, 10)):
    """Rates from a textbook's closed form, with Vmax = 5, Km = 1 and 5% noise."""
    s, i = np.array(list(product([0.1, 0.2, 0.5, 1, 2, 5, 10, 20] * 3, inhibitor))).T
    rates = 5 * s / denominator(s, i) * np.exp(0.05 * np.random.default_rng(0).standard_normal(len(s)))
    table = pd.DataFrame({"S (mM)": s, "I (mM)": i, "v (µM/s)": rates})
    table.loc[:, table.any()].to_csv("plate.csv", index=False)


@pytest.mark.parametrize(
    ("words", "denominator"),
    [
        ("; uncompetitive inhibition by I", lambda s, i: 1 + s * (1 + i / 2)),
        ("; non-competitive inhibition by I", lambda s, i: (1 + s) * (1 + i / 2)),
        ("; substrate inhibition by S", lambda s, i: 1 + s + s * s / 8),
    ],
)
def test_a_new_users_plate(capsys, monkeypatch, words, denominator):
    monkeypatch.setattr("enzymejax.report.page.write_report", lambda *_: None)
    write_plate(denominator, [0] if "substrate" in words else [0, 1, 3, 10])
    run(capsys, "init", "plate.csv")
    path = Path("problem.toml")
    path.write_text(path.read_text("utf-8").replace('["?"]', '["S"]', 1).replace('["?"]', '["I"]'), "utf-8")
    assert words in run(capsys, "identify", path, "--out", "results").out
    assert (
        0.8 < intervals("results").loc["K_S_E", "lower"] < intervals("results").loc["K_S_E", "upper"] < 1.25
    )


def test_fit_with_written_steps_limits_and_forward_data(capsys):
    write_plate(lambda s, i: 1 + s + i / 2)
    Path("p.toml").write_text(
        """
        reaction = { substrates = ["S"], products = ["P"], inhibitors = ["I"] }
        data = { file = "plate.csv", rate = "v" }
        search = { scale_k_to_kcat = false }
        [fit]
        mechanism = ["E + S <=> E(S)", "E + I:inh <=> E(I:inh)", "E(S) -> E"]
        fixed = { K_S_E = 1.0 }
        bounds = { K_I_E = [0.1, inf] }
        """
    )
    out = run(capsys, "fit", "p.toml", "--out", "fit").out
    assert out.startswith("Fitted mechanism for S -> products")
    found = intervals("fit")
    assert found.loc["K_S_E", "verdict"] == "fixed, not fitted"
    assert found.loc[["K_I_E", "k_E_S_to_E"], "value"].tolist() == pytest.approx([2, 5], rel=0.05)
    assert run(capsys, "show", "fit").out == out
    assert "nothing to select" in run(capsys, "show", "fit", "--se-threshold", 2, status=2).err
    assert (
        "Unknown parameter 'K_I_E'"
        in run(capsys, "fit", "p.toml", "--mechanism", "uncompetitive", status=2).err
    )
    assert sorted(os.listdir()) == ["fit", "p.toml", "plate.csv"]


def test_data_that_allow_no_intervals_still_get_a_summary(capsys, monkeypatch):
    def refuse(*_):
        raise ej.InputError("Too few rows.")

    monkeypatch.setattr(running, "_scan", refuse)
    out, err = run(capsys, "fit", PLATE, "--quiet")
    assert "K_Inhibitor_E" in out
    assert err == "enzymejax: warning: No intervals. Too few rows.\n"


@reference.needs_data
def test_puromycin_matches_r(capsys):
    table = pd.read_csv(reference.DATA / "puromycin.csv")
    table[table["state"] == "treated"].to_csv("treated.csv", index=False)
    run(capsys, "init", "treated.csv")
    with open("problem.toml", "a") as file:
        file.write('[fit]\nnoise = "additive"\nscale_k_to_kcat = false\n')
    out = run(capsys, "fit", "problem.toml", "--mechanism", "michaelis-menten").out
    assert "197.3 to 229.3" in out
    assert "0.04692 to 0.0861" in out
