import json
import pickle

import numpy as np
import pandas as pd
import pytest

import enzymejax as ej
from enzymejax.data.read import as_dataset

REACTION = ej.Reaction("S", "P", 4, inhibitors="I")


def frame(n=40):
    S = np.linspace(0.1, 4, n)
    return pd.DataFrame({"group": ["b", "a"] * (n // 2), "S": S, "P": 0.0, "I": 3.0, "Rate": S / (1 + S)})


def changed(rows, n=40, **values):
    table = frame(n)
    table.loc[rows, list(values)] = list(values.values())
    return ej.read_data(table, REACTION)


def test_it_is_immutable_and_survives_saving():
    table = frame().assign(SD=0.1).rename(columns={"Rate": "Rate (1/s)"})
    table.loc[0, "S"] = 0
    data = ej.read_data(table, REACTION, sigma="SD").scorable("log")
    table.loc[5, "S"] = 99
    assert data.concentrations["S"].max() == 4
    saved = json.loads(json.dumps(data.to_dict(), allow_nan=False))
    for copy in (data, pickle.loads(pickle.dumps(data)), ej.Dataset.from_dict(saved)):
        assert copy == data and copy.to_dict() == saved and copy.set_aside[0].row == 1
        arrays = (copy.rates, copy.sigma, copy.groups, copy.rows, *copy.concentrations.values())
        assert not any(array.flags.writeable for array in arrays)
        with pytest.raises(TypeError):
            copy.concentrations["S"] = copy.rates
        with pytest.raises(AttributeError):
            copy.rates = copy.sigma


def test_the_digest_follows_the_content():
    data = ej.read_data(frame(), REACTION)
    assert data.digest == ej.read_data(frame().iloc[:, ::-1].assign(Notes="x"), REACTION).digest
    others = [changed([3], Rate=0.5), changed([3], I=0), changed([3], group="b"), data.subset(slice(1, None))]
    assert len({data.digest, *(other.digest for other in others)}) == 5


def test_group_codes_ignore_the_order_of_rows():
    order = np.random.default_rng(0).permutation(40)
    data, shuffled = ej.read_data(frame(), REACTION), ej.read_data(frame().iloc[order], REACTION)
    assert shuffled.group_names == ("a", "b") and shuffled == data.subset(order)


def test_subset_drops_empty_groups():
    data = ej.read_data(frame(), REACTION)
    part = data.subset(data.groups == 1)
    assert (part.group_names, set(part.groups), part.rows[:2].tolist()) == (("b",), {0}, [1, 3])
    for which in (data.groups == 2, [40], [True]):
        with pytest.raises(ej.InputError):
            data.subset(which)


def test_adapting_to_another_reaction():
    data = ej.read_data(frame(), REACTION)
    assert as_dataset(data, REACTION) is data and not data.forward_only
    assert as_dataset(data, REACTION.replace(Keq=None, oligomeric_state=4)).forward_only
    assert list(data.with_reaction(ej.Reaction("S")).concentrations) == ["S"]
    with pytest.raises(ej.InputError, match="without X"):
        as_dataset(data, REACTION.replace(inhibitors="X"))


def test_unscorable_rows_are_set_aside_with_reasons():
    table = frame()
    table.loc[:9, ["group", "S"]] = ["blanks", 0]
    table.loc[10, ["S", "P"]] = [0.3, 1.2]
    table.loc[11, "Rate"] = 0
    table.loc[12, "Rate"] = -0.01
    table.loc[13, ["P", "Rate"]] = [50, -1]
    data = ej.read_data(table, REACTION)
    scored = data.scorable("log")
    assert data.scorable("additive").n_rows == 40 and scored.scorable("log") is scored
    assert (scored.rows.tolist(), scored.group_names) == (list(range(14, 41)), ("a", "b"))
    for record, word in zip(
        scored.set_aside, ["absent"] * 10 + ["equilibrium", "zero", "negative"], strict=True
    ):
        assert word in record.reason
    for text in ("27 rows in 2 groups", "row 12: zero rate", "3 (never varied)"):
        assert text in scored.summary()


def test_a_tenth_is_the_most_that_may_contradict():
    assert changed(range(4), Rate=-1).scorable("log").n_rows == 36
    assert changed([0], n=6, Rate=0).scorable("log").n_rows == 5
    with pytest.raises(ej.InputError, match=r"5 of 40.*rows 1, 2, 3, 4, 5"):
        changed(range(5), Rate=-1).scorable("log")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"S": 0, "P": 1}, "cause: reverse rates"),
        ({"P": 99}, "Keq .* units"),
        ({"Rate": 0}, "detection limit"),
    ],
)
def test_a_contradicting_group_stops_with_its_cause(values, cause):
    with pytest.raises(ej.InputError, match=f"group 'c'.*{cause}"):
        changed([0, 1], group="c", **values).scorable("log")


def test_what_is_kept_has_the_sign_of_mass_action():
    random = np.random.default_rng(1)
    A, B, P = random.lognormal(size=(3, 300)) * (random.random((3, 300)) > 0.2)
    drive = A * B - P / 0.7
    rates = drive + 0.02 * random.standard_normal(300)
    data = ej.read_data({"A": A, "B": B, "P": P, "Rate": rates}, ej.Reaction(["A", "B"], "P", 0.7))
    assert np.array_equal(data.scorable("log").rows, np.flatnonzero(drive * rates > 0) + 1)


def test_ligands_that_were_not_varied():
    data = ej.read_data(frame(), REACTION)
    assert (data.never_varied, data.never_present) == (("P", "I"), ("P",))
    assert "never present" in data.summary()
    assert "never varied within a group" in changed(range(0, 40, 2), I=0).summary()


def test_reverse_rates_without_a_keq_are_no_blanks():
    table, irreversible = frame(), REACTION.replace(Keq=None)
    table.loc[:2, ["S", "P", "Rate"]] = [0, 1, -0.5]
    aside = ej.read_data(table, irreversible).scorable("log").set_aside
    assert ["needs a Keq" in record.reason for record in aside] == [True] * 3
    table.loc[:2, "group"] = "reverse"
    with pytest.raises(ej.InputError, match=r"group 'reverse'.*Give Keq"):
        ej.read_data(table, irreversible).scorable("log")
