"""What a search returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enzymejax._display import Displayed, summary_text
from enzymejax.data.dataset import Dataset
from enzymejax.fitting.result import Fit
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.search.selection import Selection, select_count
from enzymejax.search.settings import SearchSettings


class Finalist(NamedTuple):
    """A cross-validated equation.

    `equivalent` holds the other mechanisms that these data cannot tell from it, simplest first: their
    laws are the same on every row, or they are no larger and reach the same fit.
    """

    fit: Fit
    eq_hash: str
    n_params: int
    fold_scores: tuple[float, ...]
    equivalent: tuple[Mechanism, ...]


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(Displayed):
    """The selected equation and the evidence for it.

    Attributes
    ----------
    finalists : the cross-validated equations, by parameter count and then by loss.
    fold_kind, fold_names : `"groups"`, `"pooled groups"` or `"points"`, and a name for each fold.
    candidates : a row for each fitted or failed equation.
    cut_short : whether `time_limit` ended the beam.
    counts : `seeds`, `mechanisms`, `equations`, `fitted`, `failed`, and the mechanisms dropped by
        `max_param_count` and by `eq_complexity_filter`.
    run : `seconds`, `devices` and `versions`.
    """

    settings: SearchSettings
    finalists: tuple[Finalist, ...]
    fold_kind: str
    fold_names: tuple[str, ...]
    candidates: pd.DataFrame
    cut_short: bool
    counts: dict[str, int]
    run: dict[str, Any]

    @cached_property
    def selection(self) -> Selection:
        """The chosen parameter count, the best-predicting one, and each count's two tests."""
        counts = [finalist.n_params for finalist in self.finalists]
        scores = np.array([finalist.fold_scores for finalist in self.finalists])
        settings = self.settings
        return select_count(counts, scores, settings.se_threshold, settings.perm_p_threshold, settings.seed)

    @property
    def winner(self) -> Finalist:
        """The lowest training loss at the chosen count."""
        return next(finalist for finalist in self.finalists if finalist.n_params == self.selection.n_params)

    @property
    def fit(self) -> Fit:
        return self.winner.fit

    @property
    def best(self) -> Mechanism:
        return self.fit.mechanism

    @property
    def equivalent(self) -> tuple[Mechanism, ...]:
        """The mechanisms that these data cannot tell from `best`."""
        return self.winner.equivalent

    @property
    def data(self) -> Dataset:
        return self.finalists[0].fit.data

    @property
    def reaction(self) -> Reaction:
        """The reaction that was searched. With forward-only data it has no products."""
        return self.data.reaction

    @cached_property
    def cv_results(self) -> pd.DataFrame:
        """A row for each finalist. The two tests belong to a parameter count, so its rows share them."""
        heads = [
            {
                "n_params": n_params,
                "loss": fit.loss,
                "mechanism": str(fit.mechanism),
                "rate_equation": fit.law.equation,
                "retcode": retcode(fit.loss, fit.converged),
                "error": fit.error or "",
                "eq_hash": eq_hash,
                "rank": fit.rank,
                "selected": fit is self.fit,
            }
            for fit, eq_hash, n_params, _, _ in self.finalists
        ]
        scores = pd.DataFrame([f.fold_scores for f in self.finalists], columns=list(self.fold_names))
        tests = pd.DataFrame([self.selection.comparisons[f.n_params] for f in self.finalists]).drop(
            columns="row"
        )
        params = pd.DataFrame([finalist.fit.params for finalist in self.finalists])
        parts = [pd.DataFrame(heads), params, scores.mean(axis=1).rename("cv_score"), tests]
        return pd.concat([*parts, scores.add_prefix("cv_fold_")], axis=1)

    def reselect(
        self, *, se_threshold: float | None = None, perm_p_threshold: float | None = None
    ) -> "SearchResult":
        """The same search with other selection thresholds. Nothing is refitted."""
        given = {"se_threshold": se_threshold, "perm_p_threshold": perm_p_threshold}
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        return replace(self, settings=replace(self.settings, **changes))

    def __str__(self) -> str:
        return summary_text(self)

    def __repr__(self) -> str:
        winner = self.winner
        return f"<SearchResult: {winner.n_params} parameters, loss {winner.fit.loss:.6g}: {self.best}>"


def retcode(loss: float, converged: bool) -> str:
    """How a fit ended, for the tables."""
    return "failed" if not np.isfinite(loss) else "converged" if converged else "max_iterations"
