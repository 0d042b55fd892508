"""How often 95% intervals hold the truth, over simulated data sets.

    python benchmarks/coverage.py [--sets 2000]

The enzyme has a competitive inhibitor, and the noise is 10% and must be estimated. With 20 rows there is
one group of absolute rates. With 400 there are ten groups of relative rates, and the intervals are those
that a summary quotes, so a needless widening by the bootstrap would show. The last case lets the constants
differ between those groups, which is what the bootstrap is for.
"""

import argparse
import time

import numpy as np
import pandas as pd

import enzymejax as ej

REACTION = ej.Reaction(["S"], inhibitors=["I"])
LAW = ej.rate_law(REACTION, ej.textbook_mechanism("competitive", REACTION))
PARAMS = {"K_S_E": 1.5, "K_I_E": 3.0, "k_E_S_to_E": 40.0}
TRUTH = {"Km_S": 1.5, "K_I_E": 3.0, "kcat": 40.0, "kcat/Km_S": 40 / 1.5}
PLATE = {"S": np.tile(np.geomspace(0.2, 20, 5), 4), "I": np.repeat([0, 2, 6, 20], 5)}


def data_set(n_groups: int, spread: float, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([n_groups, seed])
    design = {name: np.tile(x, 2 * n_groups if n_groups > 1 else 1) for name, x in PLATE.items()}
    group = np.arange(len(design["S"])) * n_groups // len(design["S"])
    params = {name: x * np.exp(spread * rng.normal(size=n_groups))[group] for name, x in PARAMS.items()}
    return ej.simulate(LAW, params, design | {"group": group}, noise=0.1, seed=rng)


def measure(n_sets: int, n_groups: int, spread: float) -> None:
    start, kcat = time.perf_counter(), None if n_groups == 1 else TRUTH["kcat"]
    names = [name for name in TRUTH if kcat is None or name != "kcat"]
    rows = []
    for seed in range(n_sets):
        fit = ej.fit_rate_equation(
            REACTION, LAW.mechanism, data_set(n_groups, spread, seed), scale_k_to_kcat=kcat
        )
        result = ej.profile_likelihood(fit, pids=names, bootstrap=0)
        if result.group_test and result.group_test.groups_disagree:  # else the bootstrap changes nothing
            result = ej.profile_likelihood(fit, pids=names)
        for name, _, _, lower, upper, *_ in result.intervals().itertuples(index=False):
            profile, truth = result.profile(name), TRUTH[name]
            alone = (profile.ci_lower or 0) <= truth <= (profile.ci_upper or np.inf)
            rows.append((name, not (lower > truth or upper < truth), alone, result.leads_with_bootstrap))
    table = pd.DataFrame(rows, columns=["name", "quoted", "profile alone", "widened"])
    print(
        f"{fit.data.n_rows} rows, constants vary by {spread:.0%} ({time.perf_counter() - start:.0f} s), in %:"
    )
    print((100 * table.groupby("name").mean()).round(1), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sets", type=int, default=2000)
    n_sets = parser.parse_args().sets
    measure(n_sets, 1, 0.0)
    measure(n_sets, 10, 0.0)
    measure(n_sets // 4, 10, 0.3)
