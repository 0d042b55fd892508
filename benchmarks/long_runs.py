"""What the benchmarks of checkpoints, workers and GPUs share: the searches, and fresh processes."""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cases import REAL, real

import enzymejax as ej

LDH = ej.Reaction(**REAL["ldh"][1])
ORDERED = """E + NADH <=> E(NADH); E(NADH) + Pyruvate <=> E(NADH,Pyruvate);
E(NADH,Pyruvate) <-> E(Lactate,NAD); E(NAD) + Lactate <=> E(Lactate,NAD); E + NAD <=> E(NAD)"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    result: ej.SearchResult


def parser_for(description: str, case: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    cases = ("simulated", "simulated-tetramer", "ldh", "ldh-tetramer")
    parser.add_argument("--case", choices=cases, default=case, help="ldh reads $ENZYMEJAX_DATA/ldh.csv")
    parser.add_argument("--rows", type=int, default=120, help="of the simulated data")
    parser.add_argument("--max-param-count", type=int, default=ej.SearchSettings.max_param_count)
    parser.add_argument("--min-beam-width", type=int, default=ej.SearchSettings.min_beam_width)
    return parser


def problem(options: argparse.Namespace) -> tuple[ej.Reaction, ej.Dataset]:
    if options.case in REAL:
        return real(options.case)
    reaction = LDH.replace(oligomeric_state=4) if options.case.endswith("tetramer") else LDH
    law, random = ej.rate_law(LDH, ORDERED), np.random.default_rng(0)
    design = pd.DataFrame(np.exp(random.uniform(-3, 3, (options.rows, 4))), columns=list(LDH.metabolites))
    design[list(LDH.products)] *= random.random((options.rows, 2)) < 0.5
    design["group"] = np.arange(options.rows) % 6
    params = dict.fromkeys(law.parameter_names, 1.0)
    return reaction, ej.read_data(ej.simulate(law, params, design, noise=0.05, seed=1), reaction)


def timed_search(options: argparse.Namespace, **keywords: Any) -> Run:
    (reaction, data), identify = problem(options), ej.identify_rate_equation
    sizes = {"max_param_count": options.max_param_count, "min_beam_width": options.min_beam_width}
    start, cpu = time.perf_counter(), time.process_time()
    result = identify(reaction, data, show_progress=False, **sizes, **keywords)
    return Run(time.perf_counter() - start, time.process_time() - cpu, result)


def fresh(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a function in a new process, where no earlier search has left derivations behind."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **keywords).result()


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. New processes keep compiled programs there, unless a cache is already set."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(folder) / "compiled"))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        yield Path(folder)


def identical(result: ej.SearchResult, other: ej.SearchResult) -> bool:
    """Whether the winner and both tables are the same to the last digit."""
    tables = result.candidates.equals(other.candidates) and result.cv_results.equals(other.cv_results)
    return tables and result.best == other.best
