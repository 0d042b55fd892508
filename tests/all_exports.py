"""Every export of every reference mechanism. It takes minutes, so it runs only when this file is named."""

import pytest
from reference import records
from test_exports import check_random, check_recorded, each_export


@each_export
@pytest.mark.parametrize("entry", records("rates") + records("disagreements"))
def test_reference_mechanism(export, entry):
    check_recorded(export, entry)


@each_export
@pytest.mark.parametrize("seed", range(60))
def test_random_mechanism(export, seed):
    check_random(export, seed)
