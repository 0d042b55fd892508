"""Time and memory against the number of rows and of candidates, each size in a fresh process, warm.

python benchmarks/scaling.py
"""

import resource
import time
from itertools import pairwise

import numpy as np
from cases import random_design, random_params
from long_runs import fresh, scratch

import enzymejax as ej


def measured(work) -> tuple[float, float]:
    """Seconds for a second call, and the process's peak GB."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def simulated(reaction: ej.Reaction, name: str, n_rows: int):
    law, rng = ej.rate_law(reaction, ej.textbook_mechanism(name, reaction)), np.random.default_rng(0)
    design = random_design(reaction, n_rows, 10, rng)
    return ej.simulate(law, random_params(law, rng), design, noise=0.05, seed=0, group_scale=0.5)


def by_rows(n_rows: int) -> tuple[float, float]:
    """Read a file, search, cross-validate and profile a reversible enzyme with an inhibitor."""
    reaction = ej.Reaction(["S"], ["P"], 3, inhibitors=["I"])
    with scratch() as folder:
        simulated(reaction, "mixed", n_rows).to_csv(folder / "rates.csv", index=False)

        def work() -> None:
            data = ej.read_data(folder / "rates.csv", reaction)
            result = ej.identify_rate_equation(reaction, data, max_param_count=6, show_progress=False)
            ej.profile_likelihood(result.fit)

        return measured(work)


def by_candidates(count: int) -> tuple[float, float]:
    """Derive and fit a random sample of bi-bi mechanisms. The second call meets new ones."""
    reaction = ej.Reaction(["A", "B"], ["P", "Q"], 3, oligomeric_state=2)
    data = ej.read_data(simulated(reaction, "ordered", 400), reaction)
    space = ej.expand_mechanisms(reaction, ej.expand_mechanisms(reaction, ej.init_mechanisms(reaction)))
    shuffled = [space[index] for index in np.random.default_rng(0).permutation(len(space))]
    samples = iter([shuffled[-300:], shuffled[:count]])
    return measured(lambda: ej.fit_rate_equations(reaction, next(samples), data))


if __name__ == "__main__":
    with scratch():
        for name, function, sizes in (
            ("rows", by_rows, (500, 5_000, 50_000)),
            ("candidates", by_candidates, (500, 5_000)),
        ):
            runs = [fresh(function, size) for size in sizes]
            for size, (seconds, memory) in zip(sizes, runs, strict=True):
                print(f"{size:,} {name}: {seconds:.2f} s, {memory:.2f} GB")
            ratios = ", ".join(f"{large[0] / small[0]:.1f}" for small, large in pairwise(runs))
            print(f"Ten times the {name} takes {ratios} times as long (target 11)", flush=True)
