"""Reading measured rates."""

from typing import Any

import numpy as np
import pandas as pd

from enzymejax.data.dataset import ONLY_GROUP, Dataset
from enzymejax.model.reaction import Reaction


def read_data(
    source: Any,
    reaction: Reaction,
    *,
    group: Any = "group",
    rate: str = "Rate",
    columns: Any = None,
    sigma: Any = None,
) -> Dataset:
    """Read a CSV file or a DataFrame."""
    is_frame = isinstance(source, pd.DataFrame)
    frame = (source if is_frame else pd.read_csv(source)).rename(columns=columns or {})
    keys = [group] if isinstance(group, str) else list(group or ())
    if not keys or (group == "group" and group not in frame):
        labels = pd.Series([ONLY_GROUP] * len(frame))
    else:
        labels = frame[keys].astype(str).agg("/".join, axis=1)
    codes, names = pd.factorize(labels)
    absent = {name: np.zeros(len(frame)) for name in reaction.products if reaction.Keq is None}
    return Dataset(
        reaction=reaction,
        concentrations=absent | {name: frame[name] for name in reaction.metabolites if name in frame},
        rates=frame[rate].to_numpy(),
        groups=codes,
        group_names=tuple(names),
        rows=np.arange(len(frame)) + (1 if is_frame else 2),
        sigma=frame[sigma] if sigma else None,
    )


def as_dataset(data: Any, reaction: Reaction) -> Dataset:
    """A `Dataset` adapted to the reaction, or a table in the default layout read for it."""
    return data.with_reaction(reaction) if isinstance(data, Dataset) else read_data(data, reaction)
