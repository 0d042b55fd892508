"""Access to the numbers recorded from EnzymeRates.jl v0.4.0, and to the real measurements.

`tests/peer/` carries a subset of the recorded numbers. Where ENZYMEJAX_DATA names a folder with a sibling
`reference/`, the whole set is used instead.
"""

import json
import os
from functools import cache
from pathlib import Path

import pytest

import enzymejax as ej

DATA = Path(os.environ["ENZYMEJAX_DATA"]) if os.environ.get("ENZYMEJAX_DATA") else None
FULL = DATA is not None and (DATA.parent / "reference").is_dir()
FOLDER = DATA.parent / "reference" if FULL else Path(__file__).parent / "peer"

needs_data = pytest.mark.skipif(DATA is None, reason="ENZYMEJAX_DATA is not set")
needs_full_reference = pytest.mark.skipif(not FULL, reason="no reference folder beside ENZYMEJAX_DATA")


@cache
def records(name):
    """The entries of `rates`, `disagreements` or `fits`."""
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


@cache
def enumeration():
    return json.loads((FOLDER / "enumeration.json").read_text())


def reaction_of(record, **changes):
    """The Reaction of a recorded entry."""
    source = record["reaction"]
    states = source["catalytic_multiplicities"]
    keywords = {
        "substrates": source["substrates"],
        "products": source["products"],
        "Keq": record.get("constants", {}).get("Keq", 2.0),
        "oligomeric_state": None if states == [1] else states,
        "allosteric_regulators": {name: r["type"] for name, r in source["allosteric_regulators"].items()},
        "competitive_inhibitors": source["competitive_inhibitors"],
        "shared_catalytic_site": source["shared_catalytic_site"],
        "ping_pong": "any",
    }
    return ej.Reaction(**keywords | changes)


def law_and_params(record):
    law = ej.rate_law(reaction_of(record), ej.Mechanism.from_dict(record["mechanism"]))
    return law, law.parameters_from(record["constants"])
