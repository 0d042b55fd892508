"""A fingerprint of a family of rate functions that does not depend on its spelling.

As the parameters vary, the logarithms of a law's terms sweep an affine subspace. Another choice of free
constants, a tied split or a common factor leaves that subspace as it is, and reordering steps only
permutes its coordinates. So each term gets a colour from its sum and monomial, and the fingerprint is
taken from the orthogonal projections of vectors built from those colours.
"""

import hashlib
from functools import lru_cache

import numpy as np

from enzymejax.laws.terms import DENOMINATOR_A, FREE_A, FREE_I, Terms, derive_terms
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction

_PRIME = 2**31 - 1
_GENERIC_LOG_KEQ = 0.7390851332


@lru_cache(maxsize=64)
def _label_colours(labels: tuple[str, ...]) -> np.ndarray:
    digests = (hashlib.blake2b(label.encode(), digest_size=4).digest() for label in labels)
    return np.array([int.from_bytes(digest) % _PRIME for digest in digests], dtype=np.int64)


def _scramble(colours: np.ndarray) -> np.ndarray:
    colours = colours % _PRIME
    return (colours * colours % _PRIME + 1_234_567) * colours % _PRIME


def fingerprint(terms: Terms, labels: tuple[str, ...], context: str = "") -> str:
    """Sixteen hexadecimal digits for the family of `terms`, whose metabolites are called `labels`."""
    sums = terms.sums
    monomial = _scramble(terms.exponents @ _label_colours(labels))
    # Sites have no order, so a site is known by its ligands.
    is_site = sums > FREE_I
    identity = np.where(is_site, np.bincount(sums, monomial).astype(np.int64)[sums], sums)
    colours = _scramble(monomial + 48_271 * identity + 69_621_007 * terms.powers[sums])[terms.slot]
    target = colours / _PRIME

    in_a = (sums <= DENOMINATOR_A) | (sums == FREE_A)
    directions = np.column_stack([terms.slopes, in_a[terms.slot], (~in_a & ~is_site)[terms.slot]])
    sizes, axes = np.linalg.eigh(directions.T @ directions)
    spanned = sizes > 1e-8
    basis = directions @ (axes[:, spanned] / np.sqrt(sizes[spanned]))

    offset = np.log(terms.factor) + _GENERIC_LOG_KEQ * terms.keq_power
    first = offset + basis @ ((target - offset) @ basis)
    # The squared projector tells apart terms that share a colour.
    spread = ((basis @ ((basis.T * np.sin(3 * first + 5 * target)) @ basis)) * basis).sum(axis=1)
    second = basis @ (np.sin(2 * first + 3 * spread + 7 * target) @ basis)
    moments = np.sin(np.array([first, spread, second]) * 2 + 11 * target).sum(axis=1)
    summary = np.concatenate([np.sort(colours), np.rint(moments * 1e6), [basis.shape[1]]]).astype("<i8")
    digits = hashlib.blake2b(context.encode() + summary.tobytes(), digest_size=8).hexdigest()
    return "abcd"[int(digits[0], 16) % 4] + digits[1:]  # a letter first, or a spreadsheet may see a number


@lru_cache(maxsize=1 << 12)
def eq_hash(reaction: Reaction, mechanism: Mechanism) -> str:
    """The name of a mechanism's family of rate functions."""
    drive = sorted(reaction.substrates), sorted(reaction.products) if reaction.Keq else None
    return fingerprint(derive_terms(reaction, mechanism), reaction.metabolites, ascii(drive))
