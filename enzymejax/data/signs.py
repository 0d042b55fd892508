"""Which rows the log loss can score.

A rate law has the sign of ∏substrates − ∏products/Keq whatever the mechanism, so this is decided once.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from enzymejax.errors import InputError
from enzymejax.model.reaction import Reaction

if TYPE_CHECKING:
    from enzymejax.data.dataset import Dataset

_EQUILIBRIUM = 1e-12  # |ln(mass-action ratio / Keq)| below which rounding would decide the sign


def expected_signs(reaction: Reaction, concentrations: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each row, 1 if the reaction must run forwards, -1 if backwards and 0 if not at all."""
    with np.errstate(divide="ignore", invalid="ignore"):
        drive = np.sum([np.log(concentrations[name]) for name in reaction.substrates], axis=0)
        if reaction.Keq is None:
            return np.isfinite(drive).astype(int)
        drive -= np.sum([np.log(concentrations[name]) for name in reaction.products], axis=0)
        drive += np.log(reaction.Keq)
    return (drive > _EQUILIBRIUM).astype(int) - (drive < -_EQUILIBRIUM)


def unscorable(data: "Dataset") -> dict[int, str]:
    """The reason for each row, by position, that the log loss cannot score. Stops if there are too many."""
    expected = expected_signs(data.reaction, data.concentrations)
    live = expected != 0
    if not live.any():
        raise InputError(
            "The rate law is zero in every row: a substrate is missing, or the reaction is at equilibrium. "
            "Check the concentration columns."
        )
    zero, wrong = live & (data.rates == 0), data.rates * expected < 0

    def count(mask: np.ndarray) -> np.ndarray:
        return np.bincount(data.groups[mask], minlength=data.n_groups)

    # Without a Keq the law is zero in reverse experiments too, but they are no blanks.
    products = [data.concentrations[name] > 0 for name in data.reaction.products]
    needs_keq = data.reaction.Keq is None and bool(products)
    backwards = needs_keq & np.all(products, axis=0) & ~live & (data.rates < 0)
    for group in np.flatnonzero((count(backwards) == np.bincount(data.groups)) & (count(backwards) > 2)):
        raise InputError(
            f"All rates of group {data.group_names[group]!r} are negative and come from products alone "
            f"({row_list(data.rows[data.groups == group])}), but without a Keq the reaction cannot run "
            "backwards. Give Keq, or remove these rows."
        )

    # A lone zero is a reading below the detection limit, however small its table or group.
    bad, n_bad = zero | wrong, count(zero | wrong)
    for group in np.flatnonzero((n_bad == count(live)) & ((count(wrong) > 0) | (n_bad > 1))):
        which = f"All rates of group {data.group_names[group]!r}" if data.n_groups > 1 else "All rates"
        raise _contradiction(data, expected, bad & (data.groups == group), which)
    if 10 * bad.sum() > live.sum() and (wrong.any() or bad.sum() > 1):
        raise _contradiction(data, expected, bad, f"{bad.sum()} of {live.sum()} rates, more than a tenth,")

    complete = np.all([data.concentrations[name] > 0 for name in data.reaction.substrates], axis=0)
    reasons = {
        "blank: a substrate is absent, so the law is zero": ~live & ~complete & ~backwards,
        "negative rate from products alone, which needs a Keq": backwards,
        "blank: at equilibrium, so the law is zero": ~live & complete,
        "zero rate, which has no logarithm": zero,
        "negative rate where the reaction must run forwards": wrong & (expected > 0),
        "positive rate where the reaction must run backwards": wrong & (expected < 0),
    }
    return {int(position): reason for reason, mask in reasons.items() for position in np.flatnonzero(mask)}


def _contradiction(data: "Dataset", expected: np.ndarray, bad: np.ndarray, which: str) -> InputError:
    reaction, wrong = data.reaction, bad & (data.rates != 0)
    mixed = np.all([data.concentrations[name] > 0 for name in reaction.reactants], axis=0)
    if 2 * wrong.sum() < bad.sum():
        cause = "Likely cause: rates below the detection limit, or controls without enzyme. Remove them"
    elif reaction.Keq is not None and mixed[wrong].mean() > 0.5:
        cause = (
            f"Likely cause: Keq ({reaction.Keq:g}, products over substrates) is wrong or in other units than "
            "the concentrations, or reverse rates were entered as positive. Correct that"
        )
    elif (expected[wrong] < 0).mean() > 0.5:
        cause = "Likely cause: reverse rates were entered as positive. Make them negative"
    else:
        cause = (
            "Likely cause: slopes of a falling signal, too large a blank subtracted, or a reverse reaction "
            "without its products and Keq. Make forward rates positive"
        )
    return InputError(
        f"{which} are zero or have the wrong sign for their concentrations ({row_list(data.rows[bad])}). "
        f"{cause}, or use noise='additive' if this is scatter around zero."
    )


def row_list(rows: np.ndarray, most: int = 8) -> str:
    """Row numbers for a message."""
    rows = np.unique(rows)
    more = f" and {len(rows) - most} more" if len(rows) > most else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:most]))}{more}"
