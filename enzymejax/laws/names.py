"""Names and units of constants, and the relations between them as text."""

import re
from collections.abc import Sequence
from fractions import Fraction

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
    return re.sub(r"\W", "_", "_".join(filter(None, parts)))


def constant_names(reaction: Reaction, constants: Sequence[Constant]) -> tuple[str, ...]:
    """Distinct names made of letters, digits and underscores. A clash gets a number."""
    names: list[str] = []
    for constant in constants:
        name = stem = _name(reaction, constant)
        copies = 1
        while name in names:
            copies += 1
            name = f"{stem}_{copies}"
        names.append(name)
    return tuple(names)


def product_text(powers: Sequence[float], names: Sequence[str]) -> str:
    """A product of powers, such as `a * b^2 / (c * d)`."""

    def factors(sign: int) -> list[str]:
        exact = [Fraction(sign * power).limit_denominator(10_000) for power in powers]
        return [
            name if power == 1 else f"{name}^{power}" if power.denominator == 1 else f"{name}^({power})"
            for name, power in zip(names, exact, strict=True)
            if power > 0
        ]

    above, below = " * ".join(factors(1)) or "1", factors(-1)
    if not below:
        return above
    return f"{above} / {below[0]}" if len(below) == 1 else f"{above} / ({' * '.join(below)})"
