"""The problems that several benchmarks share. The real ones need ENZYMEJAX_DATA."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import enzymejax as ej

_LDH = {
    "substrates": {"NADH": "C21H29N7O14P2", "Pyruvate": "C3H4O3"},
    "products": {"NAD": "C21H27N7O14P2", "Lactate": "C3H6O3"},
    "Keq": 20_000,
}
# The file, and the keywords of Reaction.
REAL = {
    "ldh": ("ldh.csv", _LDH),
    "ldh-tetramer": ("ldh.csv", _LDH | {"oligomeric_state": 4}),
    "pkm2": (
        "pkm2.csv",
        {
            "substrates": {"PEP": "C3H5O6P", "ADP": "C10H15N5O10P2"},
            "products": {"Pyruvate": "C3H4O3", "ATP": "C10H16N5O13P3"},
            "Keq": 20_000,
            "oligomeric_state": 4,
            "allosteric_regulators": {"F16BP": "activator", "Phenylalanine": "inhibitor"},
        },
    ),
    "pfkp": (
        "pfkp.csv",
        {
            "substrates": {"F6P": "C6H13O9P", "ATP": "C10H16N5O13P3"},
            "products": {"F16BP": "C6H14O12P2", "ADP": "C10H15N5O10P2"},
            "Keq": 760,
            "oligomeric_state": 4,
            "allosteric_regulators": dict.fromkeys(["ATP", "Citrate"], "inhibitor")
            | dict.fromkeys(["ADP", "Phosphate", "F26BP"], "activator"),
        },
    ),
}
GROUP = ["Article", "Fig"]


def data_folder() -> Path:
    return Path(os.environ.get("ENZYMEJAX_DATA") or sys.exit("Set ENZYMEJAX_DATA to the real measurements."))


def real(name: str) -> tuple[ej.Reaction, "ej.Dataset"]:
    file, keywords = REAL[name]
    reaction = ej.Reaction(**keywords)
    return reaction, ej.read_data(data_folder() / file, reaction, group=GROUP)


def recorded_fits(dataset: str) -> list[dict]:
    """The fits that EnzymeRates.jl recorded for "LDH" or "PKM2"."""
    lines = (data_folder().parent / "reference" / "fits.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["dataset"] == dataset]


def random_design(
    reaction: ej.Reaction, n_rows: int, n_groups: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Concentrations from 1/30 to 30, with each ligand but the substrates absent from half of the rows.

    A reversible reaction also has rows without one substrate, and none within 30% of equilibrium.
    """
    size = 8 * n_rows
    frame = pd.DataFrame({name: 30 ** rng.uniform(-1, 1, size) for name in reaction.metabolites})
    backwards = (rng.random(size) < 0.25) & (reaction.Keq is not None)
    for name in reaction.metabolites:
        needed = backwards if name in reaction.products else ~backwards & (name in reaction.substrates)
        frame[name] *= needed | (rng.random(size) < 0.5)
    if reaction.Keq:
        forward = frame[list(reaction.substrates)].prod(axis=1)
        backward = frame[list(reaction.products)].prod(axis=1) / reaction.Keq
        frame = frame[(forward - backward).abs() > 0.3 * np.maximum(forward, backward)]
    return frame.head(n_rows).reset_index(drop=True).assign(group=np.arange(n_rows) % n_groups)


def random_params(law: "ej.RateLaw", rng: np.random.Generator) -> dict[str, float]:
    """Constants within a factor of about three of the design's middle; L is larger, so that it matters."""
    return {name: float(np.exp(rng.normal(2.0 * (name == "L"), 0.8))) for name in law.parameter_names}


def simulated_ter_bi(n_rows: int = 480) -> tuple[ej.Reaction, pd.DataFrame]:
    """A steady-state ordered enzyme with three substrates and two products, with 5% noise."""
    reaction, rng = ej.Reaction(["A", "B", "C"], ["P", "Q"], Keq=10), np.random.default_rng(0)
    law = ej.rate_law(
        reaction,
        "E + A <-> E(A); E(A) + B <=> E(A,B); E(A,B) + C <=> E(A,B,C); E(A,B,C) <-> E(P,Q); "
        "E(Q) + P <=> E(P,Q); E + Q <-> E(Q)",
    )
    design = random_design(reaction, n_rows, 16, rng)
    return reaction, ej.simulate(law, random_params(law, rng), design, noise=0.05, seed=0, group_scale=0.5)
