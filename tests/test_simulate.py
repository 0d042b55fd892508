import numpy as np
import pandas as pd
import pytest

import enzymejax as ej

REACTION = ej.Reaction("S", inhibitors="I")
LAW = ej.rate_law(REACTION, "E + S <=> E(S); E(S) <-> E")
PARAMS = {name: 0.5 if name.startswith("K") else 10.0 for name in LAW.parameter_names}


def test_without_noise_it_is_michaelis_menten():
    S = np.array([0, 0.5, 2])
    table = ej.simulate(LAW, PARAMS, pd.DataFrame({"S": S}, index=[9, 9, 1]), noise=0, seed=0)
    assert list(table) == ["group", "S", "I", "Rate"] and not table["I"].any()
    assert ej.read_data(table, REACTION).rates == pytest.approx(10 * S / (0.5 + S))


def test_each_noise_has_its_stated_size():
    design = {"S": 0.5, "group": np.arange(4000) // 2}

    def rates(**noise):
        return ej.simulate(LAW, PARAMS, design, **{"noise": 0, "seed": 1} | noise)["Rate"].to_numpy()

    assert np.log(rates(noise=0.1) / 5).std() == pytest.approx(0.1, rel=0.05)
    assert (rates(additive_noise=3) - 5).std() == pytest.approx(3, rel=0.05)
    scaled = rates(group_scale=0.7)
    assert np.array_equal(scaled[::2], scaled[1::2])
    assert np.log(scaled / 5).std() == pytest.approx(0.7, rel=0.05)
    assert np.array_equal(rates(noise=0.1), rates(noise=0.1))
    assert not np.array_equal(rates(noise=0.1), rates(noise=0.1, seed=2))


@pytest.mark.parametrize(
    ("design", "noise", "message"),
    [
        ({"s": [1]}, 0, "no column 'S'"),
        ({"S": [1, -1]}, 0, "Row 2"),
        ({"S": [1, 2], "I": [1, 2, 3]}, 0, "one length"),
        ({"S": [1, 2], "group": ["a", None]}, 0, "Row 2"),
        ({"S": [1]}, -0.1, "standard deviation"),
    ],
)
def test_bad_designs(design, noise, message):
    with pytest.raises(ej.InputError, match=message):
        ej.simulate(LAW, PARAMS, design, noise=noise, seed=0)
