"""Whole runs of `enzymejax identify` (search, cross-validation, profiles and report), each a fresh process.

    python benchmarks/searches.py [--warm] [CASE ...]

Each case runs with an empty compilation cache, and with --warm once more with the cache it left. Best
losses are shown as ratios to those recorded from EnzymeRates.jl, or for PFKP to the published law refitted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from cases import GROUP, REAL, data_folder, simulated_ter_bi

TARGET_SECONDS = {"plate": 5, "ldh": 20, "ldh-tetramer": 60, "pkm2": 120, "pfkp": 600, "ter-bi": 600}
KNOWN_LOSSES = {
    "ldh": dict(enumerate([0.017512, 0.014515, 0.013638, 0.012718, 0.011770, 0.011213], 5)),
    "ldh-tetramer": dict(enumerate([0.012637, 0.011664, 0.010966], 8)),
    "pkm2": dict(enumerate([0.165241, 0.129827, 0.089370, 0.079925, 0.069329, 0.066423], 8)),
    "pfkp": {12: 0.178707},
}


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def problem_file(case: str, folder: Path) -> Path:
    if case == "plate":
        return Path(__file__).parents[1] / "examples" / "inhibition" / "problem.toml"
    if case == "ter-bi":
        reaction, frame = simulated_ter_bi()
        frame.to_csv(folder / "rates.csv", index=False)
        keywords, data = (
            {key: value for key, value in reaction.to_dict().items() if value},
            {"file": "rates.csv"},
        )
    else:
        keywords, data = REAL[case][1], {"file": str(data_folder() / REAL[case][0]), "group": GROUP}
    (folder / "problem.toml").write_text(f"reaction = {toml(keywords)}\ndata = {toml(data)}\n")
    return folder / "problem.toml"


def timed(arguments: list, cache: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak GB of one command."""
    start = time.perf_counter()
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    process = subprocess.Popen(
        [sys.executable, "-m", "enzymejax", *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"enzymejax {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def measure(case: str, folder: Path, warm: bool) -> None:
    folder.mkdir(parents=True)
    problem = problem_file(case, folder)
    for state in ["cold", "warm"][: 1 + warm]:
        wall, cpu, memory = timed(["identify", problem, "--out", folder / state, "--quiet"], folder / "cache")
        print(
            f"{case} {state}: {wall:.1f} s ({wall / TARGET_SECONDS[case]:.2f} of the cold target), "
            f"{cpu:.0f} s CPU, {memory:.2f} GB"
        )
    candidates, finalists = (
        pd.read_csv(folder / "cold" / name) for name in ("candidates.csv", "cv_results.csv")
    )
    best, winner = candidates.groupby("n_params")["loss"].min(), finalists[finalists["selected"]].iloc[0]
    print(
        f"  {len(candidates):,} equations; the winner has {winner['n_params']} parameters, "
        f"loss {winner['loss']:.6f}"
    )
    for count, known in KNOWN_LOSSES.get(case, {}).items():
        print(
            f"  {count} parameters: {best[count]:.6f}, {best[count] / known:.4f} of the known loss",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(TARGET_SECONDS))
    parser.add_argument("--warm", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(f"--help: {min(timed(['--help'], Path(scratch))[0] for _ in range(3)):.2f} s (target 0.3 s)")
        for case in arguments.cases or TARGET_SECONDS:
            measure(case, (arguments.keep or Path(scratch)) / case, arguments.warm)


if __name__ == "__main__":
    main()
