"""Write the examples, whose rates are all simulated: `python examples/make_examples.py [FOLDER]`."""

import sys
from itertools import product
from pathlib import Path

import pandas as pd

import enzymejax as ej

NOISE = 0.05

DEHYDROGENASE = """\
# Simulated data, not measurements: an ordered dehydrogenase (NADH first, NAD last) with the dead-end
# complex E(NAD,Pyruvate), 5% noise, and another scale in each experiment.

[reaction]
substrates = { NADH = "C21H29N7O14P2", Pyruvate = "C3H4O3" }
products = { NAD = "C21H27N7O14P2", Lactate = "C3H6O3" }
Keq = 20000

[data]
file = "rates.csv"
group = "Experiment"

[search]
max_param_count = 7  # keeps this example short; the default is 20
"""

INHIBITION = """\
# Simulated data, not measurements: one plate with a competitive inhibitor and 5% noise, made with
# Km = 0.4 mM, Ki = 15 µM and Vmax = 12 µM/min.

[reaction]
substrates = ["Substrate"]
inhibitors = ["Inhibitor"]  # the search finds the mode

[data]
file = "rates.csv"

[fit]  # for 'enzymejax fit', which fits one mechanism without a search
mechanism = "competitive"
"""

ALLOSTERIC = """\
# Simulated data, not measurements: an MWC tetramer with an activator and an inhibitor, 5% noise, and
# another scale in each experiment. Made with L = 200 and dissociation constants of 0.2 mM (Substrate),
# 0.05 mM (Activator) and 1 mM (Inhibitor).

[reaction]
substrates = ["Substrate"]
oligomeric_state = 4
allosteric_regulators = { Activator = "activator", Inhibitor = "inhibitor" }

[data]
file = "rates.csv"
group = "Experiment"

[search]
max_param_count = 7  # keeps this example short; the default is 20
"""


def design(experiments: dict[str, dict[str, list[float]]]) -> pd.DataFrame:
    """Every combination of each experiment's concentrations. What an experiment leaves out is absent."""
    rows = [
        {"group": name, **dict(zip(levels, point, strict=True))}
        for name, levels in experiments.items()
        for point in product(*levels.values())
    ]
    return pd.DataFrame(rows).fillna(0.0)


def dehydrogenase() -> pd.DataFrame:
    reaction = ej.Reaction(["NADH", "Pyruvate"], ["NAD", "Lactate"], Keq=20000)
    law = ej.rate_law(
        reaction,
        """
        E + NADH <=> E(NADH)
        {E(NADH) + Pyruvate <=> E(NADH,Pyruvate); E(NAD) + Pyruvate <=> E(NAD,Pyruvate)}
        E(NADH,Pyruvate) <-> E(NAD,Lactate)
        E(NAD) + Lactate <=> E(NAD,Lactate)
        E + NAD <=> E(NAD)
        """,
    )
    params = {
        "K_NADH_E": 0.01,
        "K_Pyruvate_E_NADH": 0.15,
        "K_NAD_E": 0.5,
        "K_Lactate_E_NAD": 12.0,
        "k_E_NADH_Pyruvate_to_E_Lactate_NAD": 50.0,
    }
    nadh, pyruvate = [0.002, 0.005, 0.015, 0.05, 0.15], [0.02, 0.06, 0.2, 0.6, 2]
    nad, lactate = [0.1, 0.3, 1, 3], [2, 6, 20, 60]
    experiments = {
        "forward, NADH varied": {"NADH": nadh, "Pyruvate": [0.03, 0.1, 0.5]},
        "forward, pyruvate varied": {"NADH": [0.004, 0.02, 0.1], "Pyruvate": pyruvate},
        "reverse, NAD varied": {"NAD": nad, "Lactate": [3, 10, 50]},
        "reverse, lactate varied": {"NAD": [0.15, 0.5, 2], "Lactate": lactate},
        "NAD against NADH": {"NADH": nadh, "Pyruvate": [0.3], "NAD": [0, 0.5, 2]},
        "NAD against pyruvate": {"NADH": [0.01], "Pyruvate": pyruvate, "NAD": [0, 0.5, 2]},
        "lactate against pyruvate": {"NADH": [0.02], "Pyruvate": pyruvate, "Lactate": [0, 15, 60]},
        "pyruvate against lactate": {"NAD": [1], "Lactate": lactate, "Pyruvate": [0, 0.1, 0.5]},
    }
    rates = ej.simulate(law, params, design(experiments), noise=NOISE, group_scale=0.5, seed=2)
    return rates.rename(columns={"group": "Experiment"} | {x: f"{x} (mM)" for x in reaction.reactants})


def inhibition() -> pd.DataFrame:
    reaction = ej.Reaction(["Substrate"], inhibitors=["Inhibitor"])
    law = ej.rate_law(reaction, ej.textbook_mechanism("competitive", reaction))
    params = {"K_Substrate_E": 0.4, "K_Inhibitor_E": 0.015, "k_E_Substrate_to_E": 12.0}
    triplicates = sorted([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4] * 3)
    plate = design({"plate": {"Inhibitor": [0, 0.01, 0.03, 0.1], "Substrate": triplicates}})
    rates = ej.simulate(law, params, plate, noise=NOISE, seed=2)
    return pd.DataFrame(
        {
            "Substrate (mM)": rates["Substrate"],
            "Inhibitor (µM)": 1000 * rates["Inhibitor"],
            "Rate (µM/min)": rates["Rate"],
        }
    )


def allosteric() -> pd.DataFrame:
    regulators = {"Activator": "activator", "Inhibitor": "inhibitor"}
    reaction = ej.Reaction(["Substrate"], oligomeric_state=4, allosteric_regulators=regulators)
    law = ej.rate_law(reaction, ej.textbook_mechanism("mwc", reaction))
    params = {
        "K_A_Substrate_E": 0.2,
        "k_A_E_Substrate_to_E": 30.0,
        "L": 200.0,
        "K_A_Activator_reg": 0.05,
        "K_I_Inhibitor_reg": 1.0,
    }
    substrate = [0.1, 0.2, 0.35, 0.6, 1, 2, 5]
    experiments = {
        "activator, low": {"Substrate": substrate, "Activator": [0, 0.01, 0.03]},
        "activator, high": {"Substrate": substrate, "Activator": [0, 0.1, 0.5]},
        "inhibitor, low": {"Substrate": substrate, "Inhibitor": [0, 0.2, 0.5]},
        "inhibitor, high": {"Substrate": substrate, "Inhibitor": [0, 1, 3]},
        "both, activator varied": {
            "Substrate": [0.4],
            "Activator": [0, 0.02, 0.06, 0.2, 0.6],
            "Inhibitor": [0.5, 2],
        },
        "both, inhibitor varied": {
            "Substrate": [0.8],
            "Activator": [0.02, 0.1],
            "Inhibitor": [0, 0.5, 1, 2, 5],
        },
    }
    rates = ej.simulate(law, params, design(experiments), noise=NOISE, group_scale=0.5, seed=3)
    return rates.rename(columns={"group": "Experiment"} | {x: f"{x} (mM)" for x in reaction.metabolites})


def main(folder: Path) -> None:
    for simulate, problem in (
        (dehydrogenase, DEHYDROGENASE),
        (inhibition, INHIBITION),
        (allosteric, ALLOSTERIC),
    ):
        example = folder / simulate.__name__
        example.mkdir(parents=True, exist_ok=True)
        simulate().to_csv(example / "rates.csv", index=False, float_format="%.4g", lineterminator="\n")
        (example / "problem.toml").write_text(problem, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
