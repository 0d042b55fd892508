"""Does a default search find the truth? Mechanisms are drawn across the space and simulated with 5% noise.

    python benchmarks/recovery.py [--runs 100] [--first 0]

Each truth is a random seed of a reaction followed by up to four random moves, with at most 9 parameters.
The data have 192 rows in 8 groups, each with its own scale.

A run is *recovered* if the winner is the true function or equivalent on the data: no larger than the truth
and able to reproduce its noise-free rates. The *error* is the root mean square of ln(winner / truth) at
500 new points, after one common scale. Each other run is put down to the first stage that lost the truth:
the beam never reached it, the solver fitted it badly, or the selection preferred another equation. The
space cannot lose it, because truths are drawn by the space's own moves.
"""

import argparse
import time

import numpy as np
import pandas as pd
from cases import random_design, random_params

import enzymejax as ej
from enzymejax.fitting.problem import Problem
from enzymejax.space.moves import children

NOISE, MAX_PARAMS = 0.05, 9
TRANSFER = {"A": "CX", "B": "N"}, {"P": "C", "Q": "NX"}
REACTIONS = [
    ("plain", ej.Reaction(*TRANSFER, 3)),
    ("inhibited", ej.Reaction(["S"], ["P"], 3, inhibitors=["I"])),
    ("allosteric", ej.Reaction(["S"], ["P"], 3, oligomeric_state=2, allosteric_regulators=["X"])),
    ("plain", ej.Reaction(["S"], ["P", "Q"], 3)),
    ("inhibited", ej.Reaction(["A", "B"], inhibitors=["I"])),
    (
        "allosteric",
        ej.Reaction(["S"], oligomeric_state=4, allosteric_regulators={"X": "activator", "Y": "inhibitor"}),
    ),
    ("plain", ej.Reaction(["A", "B"], ["P"], 3)),
    ("inhibited", ej.Reaction(["S"], ["P", "Q"], 3, competitive_inhibitors=["I"])),
    ("allosteric", ej.Reaction(["A", "B"], oligomeric_state=4, allosteric_regulators={"X": "inhibitor"})),
    ("plain", ej.Reaction(["A", "B", "C"])),
]


def draw_truth(reaction: ej.Reaction, rng: np.random.Generator) -> ej.RateLaw:
    seeds = ej.seed_mechanisms(reaction)
    law = ej.rate_law(reaction, seeds[rng.integers(len(seeds))])
    for _ in range(rng.integers(5)):
        laws = (ej.rate_law(reaction, child) for _, child in children(reaction, law.mechanism))
        options = [c for c in laws if c.n_params <= MAX_PARAMS and c.eq_hash != law.eq_hash]
        law = options[rng.integers(len(options))] if options else law
    return law


def run(index: int) -> dict:
    (family, reaction), rng = REACTIONS[index % len(REACTIONS)], np.random.default_rng(index)
    truth = draw_truth(reaction, rng)
    params, design = random_params(truth, rng), random_design(reaction, 192, 8, rng)
    data = ej.simulate(truth, params, design, noise=NOISE, seed=index, group_scale=0.5)
    start = time.perf_counter()
    result = ej.identify_rate_equation(reaction, data, show_progress=False)
    seconds = time.perf_counter() - start

    key = Problem.of(result.data, "log", True).equation(truth.mechanism).key
    losses = result.candidates.loc[result.candidates["data_class"] == key, "loss"]
    true_loss = ej.fit_rate_equation(reaction, truth.mechanism, data, n_starts=32).loss
    exact = ej.simulate(truth, params, design, noise=0, seed=0)
    reproduces = ej.fit_rate_equation(reaction, result.best, exact, n_starts=32).loss < 1e-10
    size = result.winner.n_params - truth.n_params
    recovered = reproduces and size <= 0
    lost_by = "beam" if losses.empty else "solver" if losses.min() > 1.001 * true_loss else "selection"
    new = random_design(reaction, 500, 1, rng)
    return {
        "run": index,
        "family": family,
        "n_params": truth.n_params,
        "fitted": not losses.empty,
        "winner": "recovered"
        if recovered
        else "larger"
        if size > 0
        else "smaller"
        if size < 0
        else "same size",
        "lost_by": "" if recovered else lost_by,
        "error": float(np.std(np.log(result.fit.predict(new) / truth(params, new)))),
        "equations": result.counts["fitted"],
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    for index in range(arguments.first, arguments.first + arguments.runs):
        rows.append(run(index))
        print(
            *(f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in rows[-1].items()), flush=True
        )
    table = pd.DataFrame(rows)
    print(pd.crosstab(table["family"], table["winner"], margins=True))
    print("Not recovered, by stage:", table.loc[table["lost_by"] != "", "lost_by"].value_counts().to_dict())
    print(f"True equation fitted: {table['fitted'].mean():.0%} (target 95%)")
    print(f"Error below the noise: {(table['error'] < NOISE).mean():.0%} (target 95%)")
    print(f"Error: median {table['error'].median():.4f}, largest {table['error'].max():.4f}")


if __name__ == "__main__":
    main()
