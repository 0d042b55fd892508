"""Seeded random mechanisms, and their steady state by mass action in exact fractions.

Nothing here uses the package's derivation. Forms are text, rapid steps are very fast ones, an absent ligand
is a very small concentration, and constants agree with thermodynamics because they come from energies.
"""

import itertools
import math
import random
from fractions import Fraction
from typing import NamedTuple

import enzymejax as ej

FAST, TRACE = Fraction(10**150), Fraction(1, 10**25)
RAPID, STEADY, ONE_WAY = "<=>", "<->", "->"


class Step(NamedTuple):
    left: tuple  # (base, *ligands)
    ligand: str
    right: tuple
    arrow: str

    def __str__(self):
        def form(parts):
            return parts[0] + (f"({','.join(parts[1:])})" if parts[1:] else "")

        return f"{form(self.left)}{self.ligand and ' + ' + self.ligand} {self.arrow} {form(self.right)}"


class Case(NamedTuple):
    """`constants` has the layout of `RateLaw.parameters_from`; `groups` and `mwc` describe the mechanism."""

    reaction: ej.Reaction
    mechanism: ej.Mechanism
    constants: dict
    groups: list
    mwc: dict | None
    features: frozenset


E = ("E",)


def bound(form, *ligands):
    return (form[0], *sorted(form[1:] + ligands))


def _connected(steps):
    forms = {E}
    while more := {f for s in steps if {s.left, s.right} & forms for f in (s.left, s.right)} - forms:
        forms |= more
    return [step for step in steps if step.left in forms]


def _solve(steps, concentrations):
    """The net uptake of A and the free enzyme's share. `steps` maps each step to its constants."""
    forms = list(dict.fromkeys([E, *(form for step in steps for form in (step.left, step.right))]))
    rates = [[Fraction(0)] * len(forms) for _ in forms]
    uptake = []
    for step, k in steps.items():
        if "Kd" in k or "K" in k:
            forward, backward = FAST * k.get("K", 1), FAST * k.get("Kd", 1)
        else:
            forward, backward = k["kf"], k.get("kr", 0)
        forward *= concentrations[step.ligand.removesuffix(":inh")] if step.ligand else 1
        i, j = forms.index(step.left), forms.index(step.right)
        rates[i][j] += forward
        rates[j][i] += backward
        if step.ligand == "A":
            uptake += [(i, forward), (j, -backward)]
    # Take the forms out one at a time, passing their flows on, and then put them back.
    for last in range(len(forms) - 1, 0, -1):
        out = sum(rates[last][:last])
        for i in (i for i in range(last) if rates[i][last]):
            rates[i][last] /= out
            for j in (j for j in range(last) if j != i and rates[last][j]):
                rates[i][j] += rates[i][last] * rates[last][j]
    amounts = [Fraction(1)]
    for j in range(1, len(forms)):
        amounts.append(sum(amounts[i] * rates[i][j] for i in range(j)))
    return sum(amounts[i] * k for i, k in uptake) / sum(amounts), 1 / sum(amounts)


def exact_rate(case, concentrations):
    """The rate as a fraction, with a trace in place of each zero."""
    x = {name: Fraction(value) or TRACE for name, value in concentrations.items()}
    constants = case.constants

    def conformation(key):
        steps = {s: k for group, k in zip(case.groups, constants[key], strict=True) if k for s in group}
        return _solve({step: steps[step] for step in _connected(steps)}, x)

    v_a, f_a = conformation("groups")
    if not case.mwc:
        return v_a
    v_i, f_i = conformation("groups_I")
    w = constants["L"] * (f_a / f_i) ** case.mwc["catalytic_multiplicity"]
    for site in case.mwc["regulatory_sites"]:
        active, inactive = (
            1 + sum(x[name] / Kd for name in site["ligands"] if (Kd := constants["regulators"][name][key]))
            for key in ("Kd_A", "Kd_I")
        )
        w *= Fraction(inactive, active) ** site["multiplicity"]
    return (v_a + w * v_i) / (1 + w)


def _bindings(rng, base, names, features):
    """Steps that take `base` to its complex with `names`, in one order or in all."""
    orders = list(itertools.permutations(names))
    if len(orders) > 1:
        orders = orders if rng.random() < 0.4 else [rng.choice(orders)]
        features.add("random" if len(orders) > 1 else "ordered")
    pairs = ((bound(base, *order[:i]), name) for order in orders for i, name in enumerate(order))
    return [(form, name, bound(form, name)) for form, name in dict.fromkeys(pairs)]


def _skeleton(rng, substrates, products, features):
    """The bindings and isomerisations, and the chemical steps."""
    end = E
    if rng.random() < 0.25:
        end = ("G",)
        features.add("iso")
    halves = [(E, substrates, end, products)]
    if len(substrates) == 2 and len(products) != 1 and rng.random() < 0.5:
        halves = [(E, substrates[:1], ("F",), products[:1]), (("F",), substrates[1:], end, products[1:])]
        features.add("ping-pong")
    others, chemistry = [(end, "", E)] * (end != E), []
    for start, taken, finish, given in halves:
        others += _bindings(rng, start, taken, features) + _bindings(rng, finish, given, features)
        chemistry.append((bound(start, *taken), "", bound(finish, *given)))
    return others, chemistry


def _steps(rng, substrates, products, reversible, features):
    others, chemistry = _skeleton(rng, substrates, products, features)
    forms = list(dict.fromkeys(form for left, _, right in others + chemistry for form in (left, right)))
    if rng.random() < 0.2 and len(forms) < 6:
        features.add("activator")
        others += [(bound(a, "I:inh"), x, bound(b, "I:inh")) for a, x, b in others]
        chemistry += [(bound(a, "I:inh"), x, bound(b, "I:inh")) for a, x, b in chemistry]
        others += [
            (form, "I:inh", bound(form, "I:inh"))
            for form in [E, *rng.sample([f for f in forms if f != E], 1)]
        ]
    else:
        for _ in range(rng.choice([0, 1, 1, 2])):
            form, ligand = rng.choice(forms), rng.choice(["I:inh", "I:inh", "A:inh", *substrates, *products])
            if (dead_end := bound(form, ligand)) not in forms:
                features.add("dead end")
                forms.append(dead_end)
                others.append((form, ligand, dead_end))
    steady = rng.choice([0, 0.3, 0.6, 1]) if len(others) < 10 else rng.choice([0, 0.3])
    steps = [Step(*step, STEADY if rng.random() < steady else RAPID) for step in others]
    if "ping-pong" in features and products and "activator" not in features and rng.random() < 0.4:
        steps.append(Step(*chemistry.pop(0), RAPID))
        features.add("rapid chemistry")
    return steps + [Step(*step, STEADY if reversible else ONE_WAY) for step in chemistry]


def _number(rng):
    return Fraction(rng.randint(1, 30), rng.randint(1, 30))


def _constants(rng, groups, Keq, shared, keep=()):
    """Constants from an energy for each form. A `shared` ligand adds the same energy wherever it binds."""
    energies = dict(keep)

    def draw(key):
        return energies.setdefault(key, _number(rng))

    def stability(form):
        rest = tuple(part for part in form if part not in shared)
        return draw(rest) * math.prod(draw(part) for part in form[1:] if part in shared)

    entries = []
    for step, *_ in groups:
        K = stability(step.right) / stability(step.left)
        if not step.ligand and "A" in step.left and "A" not in step.right:
            K *= Keq or 1
        if step.arrow == RAPID:
            entries.append({"Kd": 1 / K} if step.ligand else {"K": K})
        else:
            entries.append({"kf": draw(step)} | ({"kr": draw(step) / K} if step.arrow == STEADY else {}))
    return entries, energies


def random_case(seed):
    rng, features = random.Random(seed), set()
    substrates = ["A", "B"][: rng.randint(1, 2)]
    products = ["P", "Q"][: rng.choice([0, 1, 1, 2, 2, 2])]
    Keq = Fraction(rng.randint(1, 40), 8) if products and rng.random() < 0.75 else None
    features.add("reversible" if Keq else "irreversible" if products else "no products")
    steps = _steps(rng, substrates, products, Keq, features)

    shared = [name for name in (*substrates, *products, "I:inh") if rng.random() < 0.5]
    by_key = {}
    for step in steps:
        by_key.setdefault((step.ligand, step.arrow) if step.ligand in shared else step, []).append(step)
    groups = list(by_key.values())
    rng.shuffle(groups)
    features |= {"shared"} if len(groups) < len(steps) else set()
    active, energies = _constants(rng, groups, Keq, shared)
    constants, mwc = {"groups": active}, None

    if rng.random() < 0.4:
        features.add("MWC")
        keep = {key: value for key, value in energies.items() if rng.random() < 0.7}
        inactive, _ = _constants(rng, groups, Keq, shared, keep)
        # An I that has lost a step has no irreversible one either, which would be a trap.
        lost = [rng.random() < 0.15 for _ in groups]
        lost = [gone or (any(lost) and g[0].arrow == ONE_WAY) for gone, g in zip(lost, groups, strict=True)]
        tags = [
            "OnlyA" if gone else "EqualAI" if a == i else "NonequalAI"
            for gone, a, i in zip(lost, active, inactive, strict=True)
        ]
        regulators, sites = {}, []
        for name in rng.sample(["X", "Y", "A"], rng.randint(0, 3)):
            a, i = _number(rng), _number(rng)
            choices = {"EqualAI": (a, a), "NonequalAI": (a, i), "OnlyA": (a, None), "OnlyI": (None, i)}
            tag = rng.choice(list(choices))
            regulators[name] = dict(zip(("Kd_A", "Kd_I"), choices[tag], strict=True))
            if not sites or rng.random() < 0.6:
                sites.append({"multiplicity": rng.randint(1, 4), "ligands": {}})
            sites[-1]["ligands"][name] = tag
        mwc = {"catalytic_multiplicity": rng.randint(1, 4), "group_tags": tags, "regulatory_sites": sites}
        groups_I = [None if gone else entry for gone, entry in zip(lost, inactive, strict=True)]
        constants |= {"groups_I": groups_I, "L": _number(rng) ** 2, "regulators": regulators}

    reaction = ej.Reaction(
        substrates, products, Keq and float(Keq), inhibitors=["I"], allosteric_regulators=["X", "Y"]
    )
    written = {"groups": [list(map(str, group)) for group in groups]} | ({"mwc": mwc} if mwc else {})
    return Case(reaction, ej.Mechanism.from_dict(written), constants, groups, mwc, frozenset(features))
