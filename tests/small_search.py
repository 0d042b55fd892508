"""A search of a second or two on simulated rates, for the tests of saving, resuming and spreading work.

As a script it runs that search into a folder. With a count, it then stalls after that many saved chunks,
so that a test can signal it at a known point.
"""

import signal
import sys
import time
from contextlib import contextmanager
from functools import cache
from itertools import count

import numpy as np
import pandas as pd

import enzymejax as ej
from enzymejax.fitting.workers import Workers

REACTION = ej.Reaction(["A", "B"], ["P"], Keq=50, Keq_unit="mM")
SETTINGS = {"max_param_count": 6, "min_beam_width": 3, "n_cv_candidates": 2, "loss_rel_threshold": 1.0}
SETTINGS |= {"loss_abs_threshold": 0.0}


def simulated():
    truth = ej.Mechanism.parse("E + A <=> E(A); E(A) + B <=> E(A,B); E(A,B) <-> E(P); E + P <=> E(P)")
    law, random = ej.rate_law(REACTION, truth), np.random.default_rng(0)
    design = pd.DataFrame(np.exp(random.uniform(-1.5, 2.5, (48, 3))).round(3), columns=["A", "B", "P"])
    design["P"] *= np.arange(48) % 3 > 0
    design["group"] = np.repeat(["w", "x", "y", "z"], 12)
    params = dict.fromkeys(law.parameter_names, 1.5)
    frame = ej.simulate(law, params, design, noise=0.05, seed=1, group_scale=0.3)
    return frame.rename(columns={name: f"{name} (mM)" for name in "ABP"})


def search(reaction=REACTION, data=None, **keywords):
    keywords = {"show_progress": False} | SETTINGS | keywords
    return ej.identify_rate_equation(reaction, simulated() if data is None else data, **keywords)


@cache
def uninterrupted():
    return search()


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.candidates, expected.candidates, check_exact=True)
    pd.testing.assert_frame_equal(result.cv_results, expected.cv_results, check_exact=True)
    assert (result.best, result.equivalent) == (expected.best, expected.equivalent)
    assert (result.counts, result.cut_short) == (expected.counts, expected.cut_short)


@contextmanager
def after_each_chunk(act):
    """Call `act(jobs)` whenever a chunk has been solved locally and saved."""
    solve = Workers.solve

    def watched(self, function, shared, chunks, finished=None):
        def then(jobs, results):
            if finished:
                finished(jobs, results)
            act(jobs)

        return solve(self, function, shared, chunks, then)

    Workers.solve = watched
    try:
        yield
    finally:
        Workers.solve = solve


if __name__ == "__main__":
    from enzymejax.fitting.devices import check_stop
    from enzymejax.search import tasks

    calls, find_optima = count(), tasks.find_optima

    def stalling(*arguments):
        if next(calls) >= int(sys.argv[2]):
            print("stalled", flush=True)
            while True:
                time.sleep(0.01)
                check_stop()
        return find_optima(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    tasks.find_optima = stalling
    search(save_dir=sys.argv[1])
