"""Everything that is checked and built before the first fit. None of it needs JAX."""

from typing import NamedTuple

import pandas as pd

from enzymejax.data.dataset import Dataset
from enzymejax.data.read import as_dataset
from enzymejax.errors import InputError
from enzymejax.fitting.problem import Problem
from enzymejax.laws.constants import active_graph, solve_constants
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.search.folds import Folds, make_folds
from enzymejax.search.settings import SearchSettings
from enzymejax.space.seeds import seed_mechanisms
from enzymejax.space.starts import forward_starts


class Plan(NamedTuple):
    problem: Problem
    settings: SearchSettings
    folds: Folds
    seeds: list[Mechanism]

    def summary(self) -> str:
        data = self.problem.data
        aside = f" ({len(data.set_aside):,} more set aside)" if data.set_aside else ""
        return (
            f"{data.n_rows:,} rows{aside} in {data.n_groups:,} group{'s' * (data.n_groups != 1)}; "
            f"{len(self.seeds):,} starting equation{'s' * (len(self.seeds) != 1)}"
        )


def plan_search(reaction: Reaction, data: Dataset | pd.DataFrame, settings: SearchSettings) -> Plan:
    """Check the input and list the seeds.

    Forward-only data say nothing about products, so the search then leaves the products out.
    """
    dataset, starts = as_dataset(data, reaction), None
    if dataset.forward_only and reaction.products:
        reaction, starts = forward_starts(reaction)
        dataset = dataset.with_reaction(reaction)
    problem = Problem.of(dataset, settings.noise, settings.scale_k_to_kcat is not None)
    folds = make_folds(problem)
    seeds = seed_mechanisms(reaction, starts=starts, **settings.optional_ligands)
    simple = (
        seed for seed in seeds if active_graph(reaction, seed).complexity <= settings.eq_complexity_filter
    )
    sizes = set()
    for seed in simple:
        sizes.add(size := len(solve_constants(reaction, seed).free))
        if size <= settings.max_param_count:
            return Plan(problem, settings, folds, seeds)
    if not sizes:
        raise InputError("No starting mechanism is within eq_complexity_filter. Raise it.")
    raise InputError(
        f"The smallest starting mechanism has {min(sizes)} parameters, but max_param_count is "
        f"{settings.max_param_count}. Raise it, or make some regulators optional."
    )
