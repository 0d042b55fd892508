"""Each feature's time through Python and through the command line, cold and warm, on two simulated inputs.

    python benchmarks/features.py

"small" is the inhibition example. "large" is a bi-bi enzyme with 2,000 rows in 40 groups, searched up to 9
parameters. In Python, cold is the first call in a new process with an empty compilation cache, made in the
order of the table, and warm is the second call. On the command line each run is a new process, and warm
means that the compilation cache is filled. The last line is the baseline: importing JAX and pandas.
"""

import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from cases import random_design, random_params
from long_runs import fresh, scratch
from searches import problem_file, timed, toml

import enzymejax as ej
from enzymejax.cli.problem import ProblemFile


def large_problem(folder: Path) -> Path:
    keywords = {"substrates": ["A", "B"], "products": ["P", "Q"], "Keq": 3}
    reaction, rng = ej.Reaction(**keywords), np.random.default_rng(1)
    law = ej.rate_law(reaction, ej.textbook_mechanism("ordered", reaction))
    design = random_design(reaction, 2000, 40, rng)
    rates = ej.simulate(law, random_params(law, rng), design, noise=0.05, seed=1, group_scale=0.5)
    rates.to_csv(folder / "rates.csv", index=False)
    tables = {"reaction": keywords, "data": {"file": "rates.csv"}, "search": {"max_param_count": 9}}
    (folder / "problem.toml").write_text("".join(f"{name} = {toml(x)}\n" for name, x in tables.items()))
    return folder / "problem.toml"


def in_python(path: Path, textbook: str, folder: Path) -> dict[str, list[float]]:
    times, problem, names = {}, ProblemFile.read(path), count()

    def twice(name: str, work):
        for _ in range(2):
            start = time.perf_counter()
            value = work()
            times.setdefault(name, []).append(time.perf_counter() - start)
        return value

    reaction, data = problem.reaction, twice("read_data", problem.data)
    level = twice("seeds and children", lambda: ej.expand_mechanisms(reaction, ej.seed_mechanisms(reaction)))
    law = twice("rate_law", lambda: ej.rate_law(reaction, ej.textbook_mechanism(textbook, reaction)))
    params = dict.fromkeys(law.parameter_names, 1.0)
    twice("evaluate on all rows", lambda: law(params, data.concentrations))
    twice("one fit", lambda: ej.fit_rate_equation(reaction, law.mechanism, data))
    twice("fit the children", lambda: ej.fit_rate_equations(reaction, level, data))
    settings = problem.settings.to_dict() | {"show_progress": False}
    result = twice("search and cross-validate", lambda: ej.identify_rate_equation(reaction, data, **settings))
    twice("profiles", lambda: ej.profile_likelihood(result.fit, bootstrap=0))
    profiles = twice("profiles and bootstrap", lambda: ej.profile_likelihood(result.fit))
    twice("report", lambda: ej.write_report(result, folder / "report.html", profiles))
    exports = ("to_latex", "to_numpy", "to_sympy", "to_sbml")
    twice("four exports", lambda: [getattr(ej, name)(result.fit) for name in exports])
    twice("suggest", lambda: ej.suggest_experiments(result))
    twice("save", lambda: ej.save_result(result, folder / f"saved-{next(names)}"))
    twice("load", lambda: ej.load_result(folder / "saved-0"))
    return times


def on_command_line(path: Path, textbook: str, folder: Path) -> dict[str, list[float]]:
    done = folder / "run-0"
    commands = {
        "check": lambda _: ["check", path],
        "fit": lambda _: ["fit", path, "--mechanism", textbook, "--quiet"],
        "identify": lambda run: ["identify", path, "--out", folder / f"run-{run}", "--quiet"],
        "identify, finished": lambda _: ["identify", path, "--out", done, "--quiet"],
        "profile": lambda _: ["profile", done, "--replace", "--quiet"],
        "show": lambda _: ["show", done],
        "report": lambda _: ["report", done],
        "export": lambda _: ["export", done, "--format", "sbml"],
        "suggest": lambda _: ["suggest", done],
    }
    return {
        f"enzymejax {name}": [timed(arguments(run), folder / f"cache-{name}")[0] for run in range(2)]
        for name, arguments in commands.items()
    }


def main() -> None:
    columns = {}
    for size, textbook in (("small", "mixed"), ("large", "ordered")):
        with scratch() as folder:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "compiled")
            path = problem_file("plate", folder) if size == "small" else large_problem(folder)
            times = fresh(in_python, path, textbook, folder) | on_command_line(path, textbook, folder)
        for at, state in enumerate(("cold", "warm")):
            columns[f"{size}, {state}"] = {name: pair[at] for name, pair in times.items()}
    print(pd.DataFrame(columns).round(3).to_string())
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import jax, pandas"], check=True)
    print(f"Importing JAX and pandas: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
