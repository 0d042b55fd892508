"""The beam: which mechanisms are expanded."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from enzymejax.model.mechanism import Mechanism
from enzymejax.search.pool import Candidate, Pool, ranked
from enzymejax.search.settings import SearchSettings
from enzymejax.search.tasks import CONTEND

_CONTENDERS = 16  # the best of a batch get more starts, if they are near the best of their count


class Beam:
    """The rule, with the best losses and the spent budgets that it depends on."""

    def __init__(self, settings: SearchSettings) -> None:
        self.settings = settings
        self.best: dict[int, float] = {}
        self.expanded: Counter[int] = Counter()

    def budget(self, n_params: int) -> int:
        """How many more mechanisms of this count are expanded whatever their loss."""
        return max(0, self.settings.min_beam_width - self.expanded[n_params])

    def admit(self, n_params: int, losses: Sequence[float]) -> list[bool]:
        """Which of a batch at one count, best first, to expand."""
        settings = self.settings
        best = self.best[n_params] = min([*losses, self.best.get(n_params, math.inf)])
        cutoff = settings.loss_rel_threshold * best + settings.loss_abs_threshold
        smaller = min((loss for count, loss in self.best.items() if count < n_params), default=math.inf)
        if smaller < math.inf:
            cutoff = min(cutoff, settings.loss_parsimony_threshold * smaller)
        budget = self.budget(n_params)
        admitted = [
            math.isfinite(loss) and (loss <= cutoff or place < budget) for place, loss in enumerate(losses)
        ]
        self.expanded[n_params] += sum(admitted)
        return admitted

    def spared(self, batch: Sequence[Candidate]) -> list[Candidate]:
        """The best seeds of a batch, which are expanded outside the budget.

        No smaller mechanism leads to a ping-pong seed, and it would have to outrank children that a round
        of selection has already improved. Losing it would lose its whole family.
        """
        seeds = [
            candidate for candidate in batch if candidate.move == "seed" and math.isfinite(candidate.loss)
        ]
        return seeds[: self.settings.min_beam_width]


def run_beam(pool: Pool, seeds: Iterable[Mechanism]) -> None:
    """Sweep the parameter counts upwards, again and again, until no survivor has a new child."""
    beam = Beam(pool.setup.settings)
    pending: dict[int, list[Candidate]] = defaultdict(list)
    fresh, n_params = pool.add_seeds(seeds), 0
    while not pool.cut_short:
        for candidate in fresh:
            pending[candidate.n_params].append(candidate)
        if not pending:
            return
        n_params = min((count for count in pending if count > n_params), default=min(pending))
        batch = ranked(pending.pop(n_params))
        near = 1.1 * min(batch[0].loss, beam.best.get(n_params, math.inf))
        pool.refit([candidate for candidate in batch[:_CONTENDERS] if candidate.loss <= near], CONTEND)
        batch = ranked(batch)
        admitted = beam.admit(n_params, [candidate.loss for candidate in batch])
        spared = beam.spared(batch)
        survivors = [c for c, is_in in zip(batch, admitted, strict=True) if is_in or c in spared]
        pool.progress.level(n_params, len(batch), len(survivors), beam.best[n_params])
        fresh = pool.add_children(survivors)
