"""The move that lets the enzyme leave a turnover in a second conformation, F, and return slowly to E."""

from collections.abc import Iterator
from functools import lru_cache

from enzymejax.model.mechanism import EQUAL, Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import STEADY, Form, Step
from enzymejax.space.regroup import Groups, with_groups


def iso_step(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """The last products leave from F, and substrates bind to E.

    An iso step shows only in how products inhibit, so a reaction without products gets none.
    """
    if reaction.products and (groups := _with_iso(reaction.substrates, reaction.products, parent.groups)):
        yield with_groups(parent, groups, (*parent.tags, EQUAL))


@lru_cache(maxsize=1 << 14)
def _rebased(step: Step, left: str, right: str) -> Step:
    return Step(Form(left, *step.left[1:]), step.ligand, Form(right, *step.right[1:]), step.arrow)


@lru_cache(maxsize=1 << 14)
def _own_bases(substrates: tuple[str, ...], products: tuple[str, ...], form: Form) -> str:
    """The conformations that a form's reactants call for: both without any, neither for a mixture."""
    if form.residual:
        return "E"
    held = set(form.ligands)
    return "E" * held.isdisjoint(products) + "F" * held.isdisjoint(substrates)


@lru_cache(maxsize=1 << 10)
def _with_iso(substrates: tuple[str, ...], products: tuple[str, ...], groups: Groups) -> Groups:
    """The groups with an iso group added; empty if there is one, or no plain place for one."""
    steps = [step for group in groups for step in group]
    own = {form: _own_bases(substrates, products, form) for s in steps for form in (s.left, s.right)}
    if any(form.base != "E" for form in own):
        return ()
    # A dead end with a substrate and a product exists in each conformation from which it is formed.
    bases = dict(own)
    for step in sorted(steps, key=lambda step: len(step.left.ligands)):
        if step.ligand and not own[step.right]:
            bases[step.right] += bases[step.left]

    def copies(step: Step) -> list[Step]:
        left, right = bases[step.left], bases[step.right]
        if step.ligand:
            return [_rebased(step, base, base) for base in "EF" if base in left and base in right]
        return [_rebased(step, left, right)] if len(own[step.left]) == len(own[step.right]) == 1 else []

    copied = [[copies(step) for step in group] for group in groups]
    if not all(map(all, copied)) or any(group[0].ligand and not group[0].is_binding for group in groups):
        return ()
    returns = tuple(Step(Form("F", *form[1:]), "", form, STEADY) for form in own if own[form] == "EF")
    return (*(tuple([step for each in group for step in each]) for group in copied), returns)
