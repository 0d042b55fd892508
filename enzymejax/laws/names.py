"""The names of constants."""

import re
from collections.abc import Container, Sequence

from enzymejax.laws.constants import Constant
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import Form, metabolite_of


def _ligand(reaction: Reaction, ligand: str) -> str:
    name = metabolite_of(ligand)
    return f"{name}_inh" if name != ligand and name in reaction.reactants else name


def _form(reaction: Reaction, form: Form) -> str:
    base = form.base.replace("*", "star").replace("'", "prime")
    residual = [f"{'from' if part[0] == '+' else 'less'}{part[1:]}" for part in form.residual]
    return "_".join([base, *residual, *(_ligand(reaction, ligand) for ligand in form.ligands)])


def _name(reaction: Reaction, constant: Constant) -> str:
    kind, state, step, metabolite = constant
    if step is None:
        parts = ["K", state, metabolite, "reg"] if metabolite else ["L"]
    elif step.ligand:
        prefix = {"Kd": "K", "kf": "kon", "kr": "koff"}[kind]
        parts = [prefix, state, _ligand(reaction, step.ligand), _form(reaction, step.left)]
    else:
        start, end = (step.right, step.left) if kind == "kr" else (step.left, step.right)
        parts = ["Kiso" if kind == "K" else "k", state, _form(reaction, start), "to", _form(reaction, end)]
    return "_".join(filter(None, parts))


def unused_name(stem: str, taken: Container[str]) -> str:
    """`stem` in letters, digits and underscores, with a number added if it is taken."""
    name = stem = re.sub(r"\W", "_", stem)
    copies = 1
    while name in taken:
        copies += 1
        name = f"{stem}_{copies}"
    return name


def constant_names(reaction: Reaction, constants: Sequence[Constant]) -> tuple[str, ...]:
    """A distinct name for each constant."""
    names: list[str] = []
    for constant in constants:
        names.append(unused_name(_name(reaction, constant), names))
    return tuple(names)
