"""The commands that need no fit: help, init and check, and every mistake in a problem file."""

import inspect
import io
import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import enzymejax as ej
from enzymejax.cli import main
from enzymejax.cli.problem import ProblemFile, known_keys
from enzymejax.cli.process import CACHE_VARIABLE, enable_compilation_cache

EXAMPLES = Path(__file__).parent.parent / "examples"
RATES = "S (µM),I (µM),Rate\n" + "".join(f"{s},{i},{s / (1 + s + i)}\n" for s in (0, 1, 2, 4) for i in (0, 3))
REACTION = '[reaction]\nsubstrates = ["S"]\ninhibitors = ["I"]\n'
PROBLEM = REACTION + '[data]\nfile = "rates.csv"\n'


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rates.csv").write_text(RATES, encoding="utf-8")
    Path("p.toml").write_text(PROBLEM)


def refusal(capsys, *argv):
    assert main(argv) == 2
    out, err = capsys.readouterr()
    assert not out
    (message,) = err.splitlines()
    return message


def test_help_init_and_check_stay_light():
    script = (
        "import sys; from enzymejax.cli import main\n"
        "assert main(['--help']) == main(['--version']) == 0 and 'numpy' not in sys.modules\n"
        "assert main(['init', 'rates.csv']) == main(['check', 'p.toml']) == 0\n"
        "assert not {'jax', 'matplotlib', 'sympy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert f"enzymejax {ej.__version__}".encode() in done.stdout


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "enzymejax", "check", "p.toml"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_ascii_terminal(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["check", "p.toml"]) == 0
    assert b"1 to 4 uM" in terminal.buffer.getvalue()


def test_check_shows_what_is_read(capsys):
    Path("p.toml").write_text(PROBLEM.replace('["I"]', "[]"), encoding="utf-8-sig", newline="\r\n")
    assert main(["check", "p.toml"]) == 0
    out = capsys.readouterr().out
    for expected in (
        "6 rows in 1 group",
        "rows 2, 3: blank",
        "not used: I (µM)",
        "from 1 mechanism",
        "3 folds",
    ):
        assert expected in out


def test_the_keys_are_those_of_the_functions():
    keys = known_keys()
    assert keys["fit"][1:] == list(inspect.signature(ej.fit_rate_equation).parameters)[3:]
    assert {"show_progress", "max_param_count"} <= set(keys["search"])


@pytest.mark.parametrize("word", ["false", '"none"', '"None"'])
def test_toml_spells_none(word):
    regulators = f"allosteric_regulators = {{ X = {word} }}\n[data]"
    Path("p.toml").write_text(PROBLEM.replace("[data]", regulators) + f"[search]\nscale_k_to_kcat = {word}")
    problem = ProblemFile.read("p.toml")
    assert problem.settings.scale_k_to_kcat is problem.fit_keywords()["scale_k_to_kcat"] is None
    assert problem.reaction.allosteric_regulators == (("X", None),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PROBLEM + "[serch]", "Unknown table 'serch'. Did you mean 'search'?"),
        (PROBLEM + "[search]\nmax_params = 3", "'max_params' in [search]. Did you mean 'max_param_count'?"),
        (PROBLEM + "[fit]\nfixd = {}", "Did you mean 'fixed'?"),
        (PROBLEM + "[profile]\nalfa = 0.9", "Did you mean 'alpha'?"),
        (PROBLEM + "[profile]\nalpha = 95", "below 1"),
        (PROBLEM + "Keq = 3", "It belongs under [reaction]."),
        ("Keq = 3\n" + PROBLEM, "It belongs under [reaction]."),
        (PROBLEM + '[search]\nsave_dir = "x"', "Give --out"),
        (PROBLEM + "[[search]]", "must be a table"),
        (PROBLEM + "group = Article", "not valid TOML"),
        (PROBLEM + 'group = "Article"', "no column 'Article'"),
        (PROBLEM.replace("rates.csv", "gone.csv"), "Cannot open the data file gone.csv"),
        (PROBLEM.replace("rates.csv", "."), "Cannot open the data file"),
        (REACTION, "[data] needs the key file"),
        ("", "[reaction] needs the key substrates"),
    ],
)
@pytest.mark.parametrize("command", [["check"], ["identify", "--out", "out"]])
def test_mistakes_get_one_message(capsys, command, text, expected):
    Path("p.toml").write_text(text)
    assert expected in refusal(capsys, *command, "p.toml")
    assert not Path("out").exists()


def test_wrong_profile_keywords_are_refused_before_the_search(capsys):
    Path("p.toml").write_text(PROBLEM + "[profile]\nbootstrap = -1")
    assert "bootstrap" in refusal(capsys, "identify", "p.toml", "--out", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("table", ["reaction", "data", "search", "profile", "fit"])
def test_no_value_of_any_type_gives_a_traceback(capsys, table):
    values = ["true", "-1", "nan", '""', '"x"', "[1]", '[["S"]]', "[{}]", "{ S = [1] }", "2020-01-01"]
    for key in known_keys()[table]:
        for value in values:
            tables = {
                "reaction": {"substrates": '["S"]', "inhibitors": '["I"]'},
                "data": {"file": '"rates.csv"'},
            }
            tables.setdefault(table, {})[key] = value
            text = "".join(
                f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items())
                for name, keys in tables.items()
            )
            Path("p.toml").write_text(text)
            assert main(["check", "p.toml"]) in (0, 2), text


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        ([], "COMMAND"),
        (["identify", "p.toml"], "--out"),
        (["check", "gone.toml"], "Cannot open the problem file"),
        (["check", "rates.csv"], "'enzymejax init' writes"),
        (["init", "gone.csv"], "Cannot open the data file"),
        (["init", "rates.csv", "--out", "p.toml"], "never overwritten"),
        (["init", "rates.csv", "--out", "gone/p.toml"], "no folder gone"),
        (["identify", "p.toml", "--out", "."], "never overwritten"),
        (["identify", "p.toml", "--out", "rates.csv"], "is a file"),
        (["fit", "p.toml"], "--mechanism"),
        (["fit", "p.toml", "--mechanism", "competetive"], "Did you mean 'competitive'?"),
        (["fit", "p.toml", "--mechanism", "E + S = ES"], "Cannot read the step"),
        (["fit", "p.toml", "--mechanism", "competitive", "--out", "."], "never overwritten"),
        (["show", "gone"], "no folder gone"),
        (["show", "~gone"], "no folder"),
        (["init", "~$gone.xlsx"], "Cannot open the data file"),
        (["profile", "."], "holds no search"),
        (["suggest", ".", "--range", "S=1-2"], "NAME=LOW:HIGH"),
    ],
)
def test_wrong_arguments(capsys, argv, expected):
    assert expected in refusal(capsys, *argv)
    assert sorted(os.listdir()) == ["p.toml", "rates.csv"]
    assert Path("p.toml").read_text() == PROBLEM


def test_init_leaves_the_chemistry_to_the_user(capsys):
    Path("sub").mkdir()
    assert main(["init", "rates.csv", "--out", "sub/p.toml"]) == 0
    capsys.readouterr()
    assert 'Replace the "?" in substrates and inhibitors' in refusal(capsys, "check", "sub/p.toml")
    path = Path("sub/p.toml")
    path.write_text(path.read_text().replace('["?"]', '["S"]', 1).replace('["?"]', '["I"]'))
    assert ProblemFile.read("sub/p.toml").data() == ProblemFile.read("p.toml").data()


def test_init_with_one_concentration_runs_as_written_whatever_the_names():
    name, label = 'a"b\\c] # α', "x\u2028[evil]\x7f"
    rows = "".join(f"{s},{s / (1 + s)},w{s}\n" for s in (1, 2, 3, 4))
    Path("it's #1.csv").write_text(f'"a""b\\c] # α (mM)",v0 (µM/s),{label}\n{rows}', encoding="utf-8")
    assert main(["init", "it's #1.csv"]) == main(["check", "problem.toml"]) == 0
    assert list(tomllib.loads(Path("problem.toml").read_text("utf-8"))) == ["reaction", "data", "search"]
    data = ProblemFile.read("problem.toml").data()
    assert (data.reaction.substrates, data.rate_unit) == ((name,), "µM/s")


def test_init_asks_what_several_rate_columns_are(capsys):
    Path("wide.csv").write_text("S,Rate 1,Rate 2\n1,1,1.1\n2,2,2.1\n3,2.5,2.6\n")
    assert main(["init", "wide.csv"]) == 0
    path = Path("problem.toml")
    path.write_text(path.read_text().replace('wide = "?"', 'wide = "replicates"'))
    assert main(["check", "problem.toml"]) == 0
    out = capsys.readouterr().out
    assert "6 rows in 1 group" in out
    assert "not used" not in out


def test_the_examples_are_what_their_script_writes(tmp_path):
    runpy.run_path(str(EXAMPLES / "make_examples.py"))["main"](tmp_path / "again")
    files = sorted((tmp_path / "again").glob("*/*"))
    assert len(files) == 6
    for path in files:
        assert path.read_text("utf-8") == (EXAMPLES / path.parent.name / path.name).read_text("utf-8")
        assert path.suffix == ".csv" or main(["check", str(path)]) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the cache's place is set through XDG_CACHE_HOME")
def test_the_compilation_cache(tmp_path, monkeypatch):
    def chosen(home, **variables):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path / home), **variables})
            patch.delitem(sys.modules, "jax", raising=False)
            enable_compilation_cache()
            return os.environ.get(CACHE_VARIABLE)

    assert chosen("own", **{CACHE_VARIABLE: "mine"}) == "mine"
    assert chosen("own", **{CACHE_VARIABLE: ""}) == ""
    assert not Path("own").exists()
    folder = Path(chosen("own"))
    assert folder == tmp_path / "own/enzymejax/jax"
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert chosen("own") is None
    assert chosen("rates.csv") is None


def test_the_advice_for_a_missing_column_is_toml(capsys):
    Path("rates.csv").write_text(RATES.replace("I (µM)", "header (µM)"), encoding="utf-8")
    advice = refusal(capsys, "check", "p.toml").rpartition("name it with ")[2].rstrip(".")
    Path("p.toml").write_text(PROBLEM + advice)
    assert main(["check", "p.toml"]) == 0
