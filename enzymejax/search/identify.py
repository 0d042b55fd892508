"""The search from end to end."""

import platform
from importlib.metadata import version
from typing import Any

import jax
import pandas as pd

from enzymejax._version import __version__
from enzymejax.data.dataset import Dataset
from enzymejax.fitting.workers import Workers
from enzymejax.model.reaction import Reaction
from enzymejax.search.beam import run_beam
from enzymejax.search.finalists import candidate_table, cross_validate
from enzymejax.search.folder import PathLike, as_folder, require_empty
from enzymejax.search.plan import plan_search
from enzymejax.search.pool import Pool
from enzymejax.search.progress import Progress
from enzymejax.search.result import SearchResult
from enzymejax.search.settings import SearchSettings
from enzymejax.search.storage import save_result
from enzymejax.search.tasks import Setup


def identify_rate_equation(
    reaction: Reaction,
    data: Dataset | pd.DataFrame,
    *,
    save_dir: PathLike | None = None,
    show_progress: bool = True,
    **settings: Any,
) -> SearchResult:
    """Find the simplest rate equation that predicts held-out data as well as any other.

    Mechanisms grow one move at a time from the simplest ones, a beam keeps those that fit best at each
    parameter count, and the best of each count are cross-validated.

    Parameters
    ----------
    show_progress
        Print progress to standard error.
    **settings
        The fields of `SearchSettings`, such as `max_param_count`, `noise`, `seed` and `time_limit`.
    """
    progress = Progress(show_progress)
    plan = plan_search(reaction, data, SearchSettings.from_dict(settings))
    if save_dir is not None:
        require_empty(as_folder(save_dir))
    progress.say(plan.summary())
    pool = Pool(Setup(plan.problem, plan.settings), Workers(), progress)
    run_beam(pool, plan.seeds)
    finalists = cross_validate(pool, plan.folds)
    candidates = candidate_table(pool)
    counts = {
        "seeds": len(plan.seeds),
        "mechanisms": len(pool.candidates),
        "equations": len(candidates),
        "fitted": progress.n_fitted,
        "failed": int((candidates["retcode"] == "failed").sum()),
        "max_param_count": pool.dropped["max_param_count"],
        "eq_complexity_filter": pool.dropped["eq_complexity_filter"],
    }
    versions = {"enzymejax": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("jax", "numpy", "pandas")}
    run = {"seconds": progress.elapsed, "devices": [str(jax.devices()[0])], "versions": versions}
    folds = plan.folds
    result = SearchResult(
        plan.settings, finalists, folds.kind, folds.names, candidates, pool.cut_short, counts, run
    )
    if save_dir is not None:
        save_result(result, save_dir)
    return result
