"""Where two mechanisms tie, do 8 suggested points find the true one more often than 16 random points?

    python benchmarks/suggestions.py [CASES_PER_PAIR]

A case draws the true mechanism from a pair, draws its constants, and simulates a first experiment with
10% noise. It counts as a tie if the two fits differ by less than 4 in chi-squared. One more experiment,
with a scale of its own, is then added in each of the two ways, and the lower BIC picks a mechanism.

Random points are spread evenly in the logarithm over the same ranges, and an inhibitor is absent from a
quarter of them. They are measured to 10% however slow they are; suggested points avoid slow rates.
"""

import sys
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import enzymejax as ej

NOISE, TIE, SUGGESTED, RANDOM = 0.1, 4.0, 8, 16
WIDE, SERIES = (0.05, 20.0), [0.1, 0.3, 1, 3, 10]


class Pair(NamedTuple):
    reaction: ej.Reaction
    names: tuple[str, str]
    first: dict[str, list[float]]
    ranges: dict[str, tuple[float, float]]


INHIBITED = ej.Reaction(["S"], inhibitors=["I"])
TWO = ej.Reaction(["A", "B"])
WITH_INHIBITOR, BOTH = {"S": WIDE, "I": (0.0, 5.0)}, {"A": WIDE, "B": WIDE}
PAIRS = [
    Pair(INHIBITED, ("competitive", "uncompetitive"), {"S": SERIES, "I": [0, 0]}, WITH_INHIBITOR),
    Pair(
        INHIBITED, ("competitive", "noncompetitive"), {"S": [0.05, 0.1, 0.2], "I": [0, 1, 3]}, WITH_INHIBITOR
    ),
    Pair(INHIBITED, ("noncompetitive", "mixed"), {"S": SERIES, "I": [0, 0.5]}, WITH_INHIBITOR),
    Pair(
        ej.Reaction(["S"]),
        ("michaelis-menten", "substrate-inhibition"),
        {"S": [0.05, 0.1, 0.2, 0.5] * 3},
        {"S": (0.05, 3.0)},
    ),
    Pair(
        ej.Reaction(["S"], oligomeric_state=2),
        ("michaelis-menten", "mwc"),
        {"S": [1, 2, 5, 10] * 3},
        {"S": WIDE},
    ),
    Pair(TWO, ("ping-pong", "ordered"), {"A": SERIES, "B": [3, 10]}, BOTH),
    Pair(TWO, ("ordered-equilibrium", "random"), {"A": SERIES, "B": [0.3, 1]}, BOTH),
]


def random_design(ranges: dict[str, tuple[float, float]], random: np.random.Generator) -> dict:
    design: dict = {"group": "random"}
    for name, (low, high) in ranges.items():
        values = np.exp(random.uniform(np.log(low or high / 100), np.log(high), RANDOM))
        design[name] = values if low else values * (random.random(RANDOM) > 0.25)
    return design


def run_case(pair: Pair, truth: int, random: np.random.Generator) -> tuple[bool, bool] | None:
    """Whether the suggested and the random points pick the truth, or None if the first data do not tie."""
    mechanisms = [ej.textbook_mechanism(name, pair.reaction) for name in pair.names]
    law = ej.rate_law(pair.reaction, mechanisms[truth])
    params = {name: float(np.exp(random.normal())) for name in law.parameter_names}

    def measure(design: pd.DataFrame | dict) -> pd.DataFrame:
        return ej.simulate(law, params, design, noise=NOISE, group_scale=0.5, seed=random)

    def compare(data: pd.DataFrame) -> tuple[list[ej.Fit], np.ndarray, int]:
        fits = ej.fit_rate_equations(pair.reaction, mechanisms, data)
        chi_squared = np.array([fit.loss * len(data) / NOISE**2 for fit in fits])
        bic = chi_squared + np.log(len(data)) * np.array([fit.law.n_params for fit in fits])
        return fits, chi_squared, int(bic.round(6).argmin())

    first = measure(pd.DataFrame(product(*pair.first.values()), columns=list(pair.first)))
    fits, chi_squared, best = compare(first)
    if np.ptp(chi_squared) >= TIE:
        return None
    suggested = ej.suggest_experiments(
        fits[best], SUGGESTED, pair.ranges, goal="separate", rivals=[mechanisms[1 - best]]
    )
    ours, theirs = (
        compare(pd.concat([first, measure(design)]))[2] == truth
        for design in (suggested, random_design(pair.ranges, random))
    )
    return ours, theirs


def main() -> None:
    per_pair = int(sys.argv[1]) if len(sys.argv) > 1 else 24
    print(f"{'pair':<42}{'cases':>6}{f'{SUGGESTED} suggested':>13}{f'{RANDOM} random':>11}")

    def show(label: str, outcomes: list[tuple[bool, bool]]) -> None:
        ours, theirs = np.mean(outcomes, axis=0)
        print(f"{label:<42}{len(outcomes):>6}{ours:>13.1%}{theirs:>11.1%}", flush=True)

    everything = []
    for seed, pair in enumerate(PAIRS):
        random, outcomes = np.random.default_rng(seed), []
        while len(outcomes) < per_pair:
            if outcome := run_case(pair, len(outcomes) % 2, random):
                outcomes.append(outcome)
        show(" or ".join(pair.names), outcomes)
        everything += outcomes
    show("all", everything)
    won, lost = everything.count((True, False)), everything.count((False, True))
    p = binomtest(won, won + lost, alternative="greater").pvalue if won + lost else 1.0
    print(
        f"Only the suggested points were right in {won} cases, only the random ones in {lost} (p = {p:.2g})."
    )
    if won <= lost:
        sys.exit("The suggested points did not do better.")


if __name__ == "__main__":
    main()
