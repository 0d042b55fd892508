import csv
import json
import math
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_search import REACTION, after_each_chunk, assert_same, search, simulated, uninterrupted

import enzymejax as ej
from enzymejax.cli.outcome import load_outcome
from enzymejax.search.folder import from_json, to_csv, to_json
from enzymejax.search.storage import FORMAT_VERSION, lock_folder, write_atomically

FIXTURES = Path(__file__).parent / "saved"


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    ej.save_result(uninterrupted(), tmp_path / "run")
    return tmp_path / "run"


def test_a_loaded_result_is_whole(folder):
    result, loaded = uninterrupted(), ej.load_result(folder)
    assert_same(loaded, result)
    assert (loaded.data, loaded.settings, loaded.run) == (result.data, result.settings, result.run)
    assert loaded.fit.units == result.fit.units
    np.testing.assert_array_equal(loaded.fit.fitted, result.fit.fitted)
    thresholds = {"se_threshold": 0, "perm_p_threshold": 1}
    assert_same(loaded.reselect(**thresholds), result.reselect(**thresholds))
    assert_same(ej.load_result(folder / "result.json"), result)


def test_the_tables_hold_the_results_numbers(folder):
    for name in ("candidates", "cv_results"):
        table = pd.read_csv(folder / f"{name}.csv")
        columns = ["n_params", "loss", "eq_hash", "mechanism"]
        pd.testing.assert_frame_equal(
            table[columns], getattr(uninterrupted(), name)[columns], rtol=1e-12, atol=0
        )


def test_infinite_scores_are_saved_as_strict_json(tmp_path):
    result = uninterrupted()
    *others, last = result.finalists
    failed = last._replace(fold_scores=(math.inf, *last.fold_scores[1:]))
    candidates = result.candidates.copy()
    candidates.loc[0, "loss"] = math.inf
    result = replace(result, finalists=(*others, failed), candidates=candidates)
    ej.save_result(result, tmp_path)
    document = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert document["format_version"] == FORMAT_VERSION
    assert_same(ej.load_result(tmp_path), result)


def test_text_that_looks_like_a_number_stays_text():
    value = {"a": ["nan", "inf", -math.inf, 0.1 + 0.2], "$float": "activator"}
    assert from_json(to_json(value)) == value


def test_users_text_is_no_formula_and_comes_back(tmp_path):
    names = {"A": "=A1+1", "B": '@B,"x"', "P": "-µ<P>"}
    reaction = ej.Reaction([names["A"], names["B"]], [names["P"]], Keq=50, Keq_unit="mM")
    data = simulated().rename(columns={f"{old} (mM)": f"{new} (mM)" for old, new in names.items()})
    data["group"] = data["group"].map({"w": "=1+1", "x": "+x;=2", "y": "NA", "z": "007"})
    result = search(reaction, data, max_param_count=4)
    result.candidates.loc[0, "error"] = "=A1+1 is never bound"
    ej.save_result(result, tmp_path)
    for name in ("candidates.csv", "cv_results.csv"):
        cells = [
            cell for row in csv.reader((tmp_path / name).read_text("utf-8").splitlines()) for cell in row
        ]
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.e+-]+$)", cell)]
    assert "'=A1+1 is never bound" in (tmp_path / "candidates.csv").read_text("utf-8")
    loaded = ej.load_result(tmp_path)
    assert_same(loaded, result)
    assert loaded.fold_names == ("+x;=2", "007", "=1+1", "NA")
    assert loaded.reaction == reaction


def test_headers_and_indented_formulas_are_guarded_but_numbers_are_not():
    assert to_csv(pd.DataFrame({"=x": [" \t@y"], "n": [-1.5]})) == '"\'=x","n"\n"\' \t@y",-1.5\n'


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"seed":0', '"seed":1'), "edited"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "version 99.*Upgrade"),
        (lambda text: "[1, 2]", "not an enzymejax result"),
    ],
)
def test_a_changed_result_file_is_refused(folder, edit, message):
    path = folder / "result.json"
    path.write_text(edit(path.read_text()))
    before = contents(folder)
    for attempt in (lambda: ej.load_result(folder), lambda: search(save_dir=folder)):
        with pytest.raises(ej.InputError, match=message):
            attempt()
    assert contents(folder) == before


def test_indenting_the_file_is_no_edit(folder):
    path = folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2))
    assert_same(ej.load_result(folder), uninterrupted())


def test_a_changed_table_is_noticed_and_not_used(folder):
    (folder / "candidates.csv").write_text("n_params,loss\n1,0\n")
    with pytest.warns(UserWarning, match="candidates.csv was changed"):
        assert_same(ej.load_result(folder), uninterrupted())


def test_loading_what_is_no_result(tmp_path):
    (tmp_path / "file").touch()
    for path, message in [("absent", "no folder"), ("file", "is a file"), (".", "holds no search")]:
        with pytest.raises(ej.InputError, match=message):
            ej.load_result(tmp_path / path)


def test_a_folder_with_other_files_is_refused_untouched(tmp_path):
    (tmp_path / "candidates.csv").write_text("mine")
    before, result = contents(tmp_path), uninterrupted()
    with after_each_chunk(pytest.fail):
        for attempt in (lambda: ej.save_result(result, tmp_path), lambda: search(save_dir=tmp_path)):
            with pytest.raises(ej.InputError, match=r"not empty \(candidates.csv\)"):
                attempt()
    assert contents(tmp_path) == before


def test_a_finished_folder_is_read_back_or_refused(tmp_path):
    result = search(save_dir=tmp_path)
    (tmp_path / "report.html").write_text("added later")
    before = contents(tmp_path)
    assert set(before) - {".lock"} == {"result.json", "candidates.csv", "cv_results.csv", "report.html"}
    with after_each_chunk(pytest.fail):
        assert_same(search(save_dir=tmp_path, time_limit=100), result)
        with pytest.raises(ej.InputError, match="never overwritten: the setting seed was 0 and is now 3"):
            search(save_dir=tmp_path, seed=3)
    with pytest.raises(ej.InputError, match="not empty"):
        ej.save_result(result, tmp_path)
    assert contents(tmp_path) == before


def test_a_forward_only_search_is_recognised_again(tmp_path):
    reaction, data = ej.Reaction(["A", "B"], ["P"]), simulated().query("`P (mM)` == 0")
    result = search(reaction, data, save_dir=tmp_path, max_param_count=3)
    assert_same(search(reaction, data, save_dir=tmp_path, max_param_count=3), result)
    assert ej.load_result(tmp_path).reaction == result.reaction != reaction


@pytest.mark.parametrize(
    "mistake", [{"max_param_count": 1}, {"seeed": 1}, {"device": "gup"}, {"data": simulated().iloc[:, :2]}]
)
def test_bad_input_leaves_no_folder(tmp_path, mistake):
    with pytest.raises(ej.InputError):
        search(REACTION, save_dir=tmp_path / "run", **mistake)
    assert not (tmp_path / "run").exists()


def test_the_lock_admits_its_holder_only(tmp_path):
    with lock_folder(tmp_path), ThreadPoolExecutor(1) as other:
        with pytest.raises(ej.InputError, match="Another run"):
            other.submit(ej.save_result, uninterrupted(), tmp_path).result()
        ej.save_result(uninterrupted(), tmp_path)
    assert_same(ej.load_result(tmp_path), uninterrupted())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "summary.txt", "µ")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ej.InputError, match="No space left"):
        write_atomically(tmp_path / "summary.txt", "new")
    assert {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()} == {"summary.txt": "µ"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_saved_format_still_opens(version, tmp_path):
    saved = shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "saved")
    result, table = ej.load_result(saved), pd.read_csv(saved / "cv_results.csv")
    assert result.best == ej.Mechanism.parse(table["mechanism"][table["selected"]].item())
    assert len(result.candidates) == len(pd.read_csv(saved / "candidates.csv"))
    np.testing.assert_allclose(result.cv_results["cv_score"], table["cv_score"], rtol=1e-12)
    # Today's laws, at the constants saved under their names, must give the losses saved then.
    losses = [np.mean(finalist.fit.residuals**2) for finalist in result.finalists]
    np.testing.assert_allclose(losses, table["loss"], rtol=1e-8)
    assert any(finalist.fit.mechanism.is_allosteric for finalist in result.finalists)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_profiles_of_every_saved_format_still_open(version):
    path = FIXTURES / f"format-{version}" / "profiles.json"
    profiles, saved = ej.IdentifiabilityResult.from_json(path), json.loads(path.read_text())
    fit = ej.load_result(path.parent).fit
    assert (profiles.fit.mechanism, profiles.fit.data) == (fit.mechanism, fit.data)
    assert profiles.bootstrap and "Km_B" in profiles.report()
    for name, then in (saved["profiles"] | saved["quantity_profiles"]).items():
        now = profiles.profile(name)
        assert now.identifiability == then["identifiability"]
        ends = np.array([[now.ci_lower, now.ci_upper], [then["ci_lower"], then["ci_upper"]]], dtype=float)
        np.testing.assert_allclose(*ends, rtol=1e-9)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_single_fit_of_every_saved_format_still_opens(version):
    _, fit = load_outcome(str(FIXTURES / f"format-{version}" / "fit"))
    assert fit.params == ej.load_result(FIXTURES / f"format-{version}").fit.params
    assert np.mean(fit.residuals**2) == pytest.approx(fit.loss, rel=1e-8)
