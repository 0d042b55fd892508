"""The search from end to end."""

import platform
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from enzymejax._version import __version__
from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError
from enzymejax.fitting.devices import DeviceChoice
from enzymejax.fitting.interrupts import reliable_interrupts
from enzymejax.fitting.workers import Workers, make_workers
from enzymejax.model.reaction import Reaction
from enzymejax.search.beam import run_beam
from enzymejax.search.checkpoint import Checkpoint, identity
from enzymejax.search.deadline import Deadline
from enzymejax.search.finalists import candidate_table, cross_validate
from enzymejax.search.folder import CHECKPOINT, PathLike, as_folder, lock_folder
from enzymejax.search.plan import Plan, plan_search
from enzymejax.search.pool import Pool
from enzymejax.search.progress import Progress
from enzymejax.search.replay import Replaying
from enzymejax.search.result import SearchResult
from enzymejax.search.settings import SearchSettings
from enzymejax.search.storage import finished_search, write_result
from enzymejax.search.tasks import Setup


def identify_rate_equation(
    reaction: Reaction,
    data: Dataset | pd.DataFrame,
    *,
    save_dir: PathLike | None = None,
    client: Any = None,
    device: DeviceChoice = None,
    show_progress: bool = True,
    **settings: Any,
) -> SearchResult:
    """Find the simplest rate equation that predicts held-out data as well as any other.

    Mechanisms grow one move at a time from the simplest ones, a beam keeps those that fit best at each
    parameter count, and the best of each count are cross-validated.

    Parameters
    ----------
    save_dir
        A folder for the checkpoint and the result. If it holds this same search, a stopped one is
        continued and a finished one is read back. A folder that holds anything else is refused.
    client
        A Dask `Client`, whose workers then do the work.
    device
        `"cpu"`, `"gpu"` or a list of JAX devices. By default, all local devices of JAX's default backend.
    show_progress
        Print progress to standard error.
    **settings
        The fields of `SearchSettings`, such as `max_param_count`, `noise`, `seed` and `time_limit`.
    """
    progress = Progress(show_progress)
    plan = plan_search(reaction, data, SearchSettings.from_dict(settings))
    with reliable_interrupts(), make_workers(client, device, say=progress.say) as workers:
        if save_dir is None:
            return _search(plan, workers, progress, Deadline(plan.settings.time_limit))
        folder, search = as_folder(save_dir), identity(reaction, plan.problem.data, plan.settings)
        # Looking before locking leaves a refused or finished folder exactly as it was.
        result = finished_search(folder, search)
        if result is None:
            with lock_folder(folder):
                result = finished_search(folder, search)
                if result is None:
                    result = _checkpointed_search(plan, workers, progress, folder, search)
                    write_result(result, folder, reaction)
                    if not result.cut_short:
                        (folder / CHECKPOINT).unlink()
                    return result
    progress.say(f"{folder} holds this search, finished. Nothing was fitted or written.")
    return result


def _checkpointed_search(
    plan: Plan, workers: Workers, progress: Progress, folder: Path, search: dict[str, Any]
) -> SearchResult:
    checkpoint = Checkpoint(folder, search)
    if damaged := checkpoint.damaged:
        lines = f"{damaged:,} cut-off or damaged line{'s' * (damaged > 1)}"
        progress.say(f"{checkpoint.path} has {lines}. That work is redone.")
    if checkpoint.results:
        progress.say(f"Resuming from {len(checkpoint.results):,} saved results in {folder}")
    deadline = Deadline(plan.settings.time_limit, checkpoint.seconds, checkpoint.place)
    try:
        with closing(checkpoint), closing(workers):  # the workers stop first, so none writes to a closed file
            result = _search(plan, Replaying(workers, checkpoint, deadline), progress, deadline)
    except InputError:
        if not checkpoint.holds_a_fit():  # it would only be in the way of the corrected command
            checkpoint.path.unlink()
        raise
    result.run["seconds"] += checkpoint.seconds
    return result


def _search(plan: Plan, workers: Workers, progress: Progress, deadline: Deadline) -> SearchResult:
    progress.say(plan.summary())
    progress.say(f"Running on {workers}")
    pool = Pool(Setup(plan.problem, plan.settings), workers, progress, deadline)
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
    run = {"seconds": progress.elapsed, "devices": list(workers.device_names), "versions": versions}
    folds = plan.folds
    return SearchResult(
        plan.settings, finalists, folds.kind, folds.names, candidates, pool.cut_short, counts, run
    )
