"""Sums of positive terms, factored as a textbook would write them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

from enzymejax.laws.expression import ONE, Expression, Multiply, Number, Symbol, add, multiply, ratio

_BITS = 16
_DIGIT = (1 << _BITS) - 1
_ATOMS_IN_A_RATIO = 3  # X/K, or kon*X/koff

Term = int
"""A product of powers, packed with one signed digit for each atom. Adding terms multiplies them."""


class Algebra:
    """Terms over a growing list of atoms, of which the first are the metabolites.

    `modifiers` are the metabolites whose factors, such as (1 + I/K), are pulled out of single terms too.
    """

    def __init__(self, metabolites: Sequence[str], modifiers: Iterable[str]) -> None:
        self._atoms: list[Expression] = []
        self._terms: dict[Expression, Term] = {}
        # A steady-state law's coefficients have many products and inner sums in common.
        self.product, self.nested = cache(self._product), cache(self._nested)
        self.ligands = {name: self.atom(Symbol(name, True)) for name in metabolites}
        self._modifiers = {self.ligands[name] for name in modifiers}
        self._mask = (1 << _BITS * len(metabolites)) - 1

    def atom(self, node: Expression) -> Term:
        """The term that stands for an expression. A product's factors stay apart, so that they can cancel."""
        if node == ONE:
            return 0
        if type(node) is Multiply:
            return sum(map(self.atom, node.factors))
        term = self._terms.setdefault(node, 1 << _BITS * len(self._atoms))
        if len(self._terms) > len(self._atoms):
            self._atoms.append(node)
        return term

    def monomial(self, term: Term) -> Term:
        """The concentrations in a term, without its constants."""
        return term & self._mask

    def powers(self, term: Term) -> dict[int, int]:
        """The power of each atom in a term, by the atom's position."""
        found = {}
        while term:
            position = ((term & -term).bit_length() - 1) // _BITS
            digit = term >> _BITS * position & _DIGIT
            found[position] = digit = digit - (digit >> (_BITS - 1) << _BITS)
            term -= digit << _BITS * position
        return found

    def factors(self, term: Term) -> list[tuple[Expression, int]]:
        """The atoms of a term with their powers: numbers, then constants, then concentrations."""
        n_ligands, atoms = len(self.ligands), self._atoms
        powers = sorted(
            self.powers(term).items(), key=lambda p: (type(atoms[p[0]]) is not Number, p[0] < n_ligands)
        )
        return [(atoms[position], exponent) for position, exponent in powers]

    def _product(self, term: Term) -> Expression:
        return ratio(self.factors(term))

    def _common(self, terms: Sequence[Term]) -> Term:
        common = self.powers(terms[0])
        for term in terms[1:]:
            if not common:
                break
            other = self.powers(term)
            common = {
                position: min(exponent, other[position], key=abs)
                for position, exponent in common.items()
                if exponent * other.get(position, 0) > 0
            }
        return sum(exponent << _BITS * position for position, exponent in common.items())

    def _block(self, terms: list[Term]) -> tuple[list[Term], list[Term]] | None:
        """The largest product (a + b + ...) * (1 + X/K + ...) among the terms, if one is worth writing."""
        by_monomial: dict[Term, list[Term]] = {}
        for term in terms:
            by_monomial.setdefault(self.monomial(term), []).append(term)
        bases: dict[Term, list[Term]] = {}
        for term in terms:
            for ligand in self.ligands.values():
                for bound in by_monomial.get(self.monomial(term) + ligand, ()):
                    bases.setdefault(bound - term, []).append(term)
        bases = {step: found for step, found in bases.items() if len(self.powers(step)) <= _ATOMS_IN_A_RATIO}

        best, best_score, present = None, (0, False, 0), set(terms)
        for step, candidates in bases.items():
            modifies = self.monomial(step) in self._modifiers
            base = [term for term in candidates if term - step not in candidates]
            if len(base) == 1 and not (modifies and base[0]):
                continue
            used, factor = set(base), [0]
            for other in bases:
                if len(base) > 1 or self.monomial(other) in self._modifiers:
                    shifted = {term + other for term in base}
                    if shifted <= present and not shifted & used:
                        used |= shifted
                        factor.append(other)
            score = len(used) - len(base) - len(factor) + 2, modifies, self.monomial(step)
            if len(factor) > 1 and score > best_score:
                best, best_score = (base, factor), score
        return best

    def factored(self, terms: Sequence[Term]) -> Expression:
        """A sum of distinct terms, in their order, with common factors and products of sums pulled out."""
        if len(terms) < 2:
            return add(map(self.product, terms))
        if common := self._common(terms):
            return multiply([self.product(common), self.factored([term - common for term in terms])])
        left, parts = list(terms), {}
        while block := self._block(left):
            base, factor = block
            parts[base[0]] = multiply([self.factored(base), add(map(self.product, factor))])
            used = {term + step for term in base for step in factor}
            left = [term for term in left if term not in used]
        parts |= {term: self.product(term) for term in left}
        return add(parts[term] for term in terms if term in parts)

    def _nested(self, terms: tuple[tuple[Term, ...], ...]) -> Expression:
        """A sum of products of constants, nested by taking out the most frequent factor again and again.

        Each product lists its factors, with repeats for powers.
        """
        by_cofactor: dict[tuple[tuple[Term, ...], ...], list[tuple[Term, ...]]] = {}
        left = list(terms)
        while len(left) > 1:
            factor, count = Counter(chain.from_iterable(map(dict.fromkeys, left))).most_common(1)[0]
            if count == 1:
                break
            inside = [term for term in left if factor in term]
            left = [term for term in left if factor not in term]
            common = []
            for candidate in inside[0]:
                if all(candidate in term for term in inside):
                    common.append(candidate)
                    inside = [term[: (at := term.index(candidate))] + term[at + 1 :] for term in inside]
            by_cofactor.setdefault(tuple(sorted(inside)), []).append(tuple(common))
        for cofactor, commons in by_cofactor.items():
            if set(cofactor) <= set(left):
                left = [term for term in left if term not in cofactor]
                commons.append(())
        singles = [self.product(sum(term)) for term in sorted(left)]
        return add(
            singles + [multiply([self.nested(tuple(c)), self.nested(s)]) for s, c in by_cofactor.items()]
        )
