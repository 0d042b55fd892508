"""`enzymejax check`: what is read, and how large the search is. It needs no JAX."""

from argparse import Namespace
from contextlib import suppress

from enzymejax.cli.problem import ProblemFile, Table
from enzymejax.data.dataset import GROUP, RATE
from enzymejax.data.headers import fold
from enzymejax.data.table import list_columns
from enzymejax.errors import InputError
from enzymejax.laws.terms import derive_terms
from enzymejax.report.text import count, describe_folds
from enzymejax.search.plan import plan_search


def unused_columns(problem: ProblemFile) -> list[str]:
    """The headers that nothing in the problem file names. One of them may be a forgotten inhibitor."""
    table: Table = {"group": GROUP, "rate": RATE} | problem.tables["data"]
    named = [*problem.reaction.metabolites, *(x for pair in table.get("columns", {}).items() for x in pair)]
    for value in filter(None, map(table.get, ("group", "rate", "sigma", "enzyme"))):
        named += value if isinstance(value, list) else [value]
    used = {fold(str(name)) for name in named}
    keywords = {key: table[key] for key in ("sheet", "encoding") if key in table}
    with suppress(InputError):  # without the reaction's names, a header or sheet can be impossible to find
        return [
            column.header
            for column in list_columns(problem.data_path, **keywords)
            if used.isdisjoint({fold(column.header), (name := fold(column.name))})
            and not ("wide" in table and name.rstrip("0123456789.#") in used)
        ]
    return []


def check(args: Namespace) -> None:
    problem = ProblemFile.read(args.problem)
    data = problem.data()
    plan = plan_search(problem.reaction, data, problem.settings)
    if "mechanism" in problem.tables["fit"]:
        derive_terms(*problem.mechanism(data))

    reaction, settings = problem.reaction, problem.settings
    print(f"Reaction  {reaction}" + (f", Keq = {reaction.Keq:g}" if reaction.Keq else ""))
    print(f"File      {problem.data_path}\n\n{plan.problem.data.summary()}")
    if unused := unused_columns(problem):
        print(f"Columns not used: {', '.join(unused)}")
    scale = "absolute" if settings.scale_k_to_kcat is None else "relative within each group"
    print(
        f"\nThe search starts from {count(len(plan.seeds), 'mechanism')}, and goes up to "
        f"{count(settings.max_param_count, 'parameter')}.\n"
        f"Rates are {scale}, with {settings.noise} noise.\n"
        f"Cross-validation: {describe_folds(plan.folds.kind, len(plan.folds.names))}."
    )
