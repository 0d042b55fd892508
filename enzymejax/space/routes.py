"""The ways round the catalytic cycle: which reactants meet in each chemical step, and in what order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple, TypeVar

from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import RAPID, Form, Step

T = TypeVar("T")
Names = tuple[str, ...]


class Stage(NamedTuple):
    """One chemical step: what it uses and makes, and the covalent residual before and after it."""

    substrates: Names
    products: Names
    before: Names = ()
    after: Names = ()

    @property
    def ends(self) -> tuple[Form, Form]:
        return Form.of(self.substrates, self.before), Form.of(self.products, self.after)


Chemistry = tuple[Stage, ...]


def subsets(items: Iterable[T], smallest: int = 1) -> Iterator[tuple[T, ...]]:
    """The subsets with at least `smallest` members, the small ones first."""
    items = tuple(items)
    for size in range(smallest, len(items) + 1):
        yield from combinations(items, size)


@lru_cache(maxsize=1 << 14)
def binding(form: Form, ligand: str, arrow: str = RAPID) -> Step:
    """The step in which `form` binds `ligand`. Mechanisms share these, which keeps long lists small."""
    return Step(form, ligand, form.plus(ligand), arrow)


def _without(names: Names, used: Names) -> Names:
    return tuple(name for name in names if name not in used)


def chemistries(reaction: Reaction) -> list[Chemistry]:
    """The sequential reaction, then each division into half-reactions that `ping_pong` admits."""
    atoms = {name: Counter(dict(counts)) for name, counts in reaction.formulas}
    can_divide = bool(atoms) and reaction.ping_pong != "none"

    def finish(
        substrates: Names, products: Names, residual: Names, carried: Counter[str]
    ) -> Iterator[tuple[Chemistry, int]]:
        """Each way to end the turnover, with the most atoms that the enzyme carries on the way."""
        yield (Stage(substrates, products, residual),), 0
        for used, made in product(subsets(substrates), subsets(products)) if can_divide else ():
            held = sum((atoms[name] for name in used), carried)
            given = sum((atoms[name] for name in made), Counter[str]())
            if used != substrates and made != products and held > given:
                after = (*residual, *(f"+{name}" for name in used), *(f"-{name}" for name in made))
                left = held - given
                for rest, most in finish(_without(substrates, used), _without(products, made), after, left):
                    yield (Stage(used, made, residual, after), *rest), max(most, left.total())

    (sequential, _), *divided = finish(reaction.substrates, reaction.products, (), Counter())
    fewest = min((moved for _, moved in divided), default=0)
    keep_all = reaction.ping_pong == "any"
    return [sequential, *(stages for stages, moved in divided if keep_all or moved == fewest)]


def _fillings(names: Names) -> Iterator[list[Names]]:
    """For each weak ordering of `names` (ties bind in random order), the sets that are bound on the way."""
    if not names:
        yield [()]
    for first in subsets(names):
        for later in _fillings(_without(names, first)):
            yield [*subsets(first, 0), *(first + bound for bound in later if bound)]


def topologies(chemistry: Chemistry) -> Iterator[list[Form]]:
    """The catalytic forms under each order of binding and release."""
    sides = [
        [[Form.of(bound, residual) for bound in filling] for filling in _fillings(names)]
        for stage in chemistry
        for names, residual in ((stage.substrates, stage.before), (stage.products, stage.after))
    ]
    for choice in product(*sides):
        yield list(dict.fromkeys(form for forms in choice for form in forms))
