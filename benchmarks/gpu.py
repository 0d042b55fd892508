"""The same search on this machine's CPU and on its GPUs: the speed of each, and whether they agree.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --case simulated-tetramer --rows 600

Each device runs twice, in new processes. The first run compiles, unless JAX_COMPILATION_CACHE_DIR names a
warm cache. `--device cpu` tries the benchmark out on a machine without a GPU.
"""

import sys

from long_runs import fresh, parser_for, scratch, timed_search

import enzymejax as ej

TOLERANCE = 1e-3


def require(device: str) -> None:
    ej.make_workers(device=device)


def main() -> None:
    parser = parser_for(__doc__, "simulated-tetramer")
    parser.add_argument("--device", choices=("gpu", "cpu"), default="gpu")
    options = parser.parse_args()
    with scratch():
        try:
            fresh(require, options.device)  # not here, where JAX would keep most of the GPU's memory
        except ej.InputError as error:
            sys.exit(str(error))
        print(f"{'first s':>9}{'second s':>10}{'equations':>11}{'a second':>10}  devices")
        rates, results = [], []
        for device in ("cpu", options.device):
            first, second = (fresh(timed_search, options, device=device) for _ in range(2))
            fitted, names = second.result.counts["fitted"], ", ".join(second.result.run["devices"])
            rates.append(fitted / second.seconds)
            results.append(second.result)
            print(f"{first.seconds:>9.1f}{second.seconds:>10.1f}{fitted:>11,}{rates[-1]:>10.0f}  {names}")

    on_cpu, on_device = (result.candidates.groupby("n_params")["loss"].min() for result in results)
    gap = (on_device / on_cpu - 1).abs().max()  # over the counts that both reached
    same = results[0].winner.eq_hash == results[1].winner.eq_hash or results[1].best in results[0].equivalent
    print(f"Equations a second, second row over first: {rates[1] / rates[0]:.2f}")
    print(
        f"Same winner: {'yes' if same else 'NO'}. Best losses by parameter count differ by up to {gap:.1e}."
    )
    if not (same and gap <= TOLERANCE):
        sys.exit("The devices disagree.")


if __name__ == "__main__":
    main()
