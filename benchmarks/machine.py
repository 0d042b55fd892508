"""How near the solver is to the machine, and where a search's time goes.

    taskset -c 0 python benchmarks/machine.py [CASE]

The search runs on one core without a compilation cache, so that the shares add up to its wall time.
Useful arithmetic counts an iteration's matrix products at their unpadded size. The
yardstick is a 1024 x 1024 matrix product in JAX on the same core, in the same precision.
"""

import sys
import time
from collections import Counter

import jax
import numpy as np
from cases import real

import enzymejax as ej
from enzymejax.fitting import batch
from enzymejax.fitting.workers import Workers, core_count


def product_speed(dtype: type) -> float:
    with jax.enable_x64(True):
        matrix, times = jax.numpy.ones((1024, 1024), dtype), []
        for _ in range(6):
            start = time.perf_counter()
            (matrix @ matrix).block_until_ready()
            times.append(time.perf_counter() - start)
    return 2 * 1024**3 / min(times)


def flops(rows, slots, params, sums, terms):
    return 2 * rows * (slots * (sums + params) + params * (params + 1)) + 4 * terms * params


def main(case: str) -> None:
    speed = {dtype: product_speed(dtype) for dtype in (np.float32, np.float64)}
    reaction, data = real(case)
    total: Counter[str] = Counter()
    call, seen = batch._call, set()

    def counted(rows, lane, count, stopping, **static):
        if (signature := (lane.slopes.shape, lane.powers.shape, lane.slopes.dtype)) not in seen:
            seen.add(signature)
            start = time.perf_counter()
            call(rows, lane, 0, stopping, **static)
            total["programs"] += time.perf_counter() - start
        start = time.perf_counter()
        outcome = call(rows, lane, count, stopping, **static)
        total["solver"] += time.perf_counter() - start
        slots, terms = lane.slot.max(axis=1) + 1, (lane.offsets > -1e3).sum(axis=1)
        sizes = slots, (lane.upper > lane.lower).sum(axis=1), lane.sums.max(axis=1) + 1, terms
        useful = outcome.iterations @ flops((lane.root_weights > 0).sum(axis=1), *sizes)
        padded = flops(
            len(rows.target),
            lane.sums.shape[1],
            lane.start.shape[1],
            lane.powers.shape[1],
            lane.slot.shape[1],
        )
        total.update(
            useful=useful, padded=int(outcome.iterations.sum()) * padded, iterations=outcome.iterations.sum()
        )
        total["at full speed"] += useful / speed[lane.slopes.dtype.type]
        return outcome

    batch._call = counted
    # The caller waits for each chunk, so that Python and the solver do not share the core.
    Workers.solve = lambda _, function, shared, chunks: (function(shared, chunk) for chunk in chunks)
    seconds = ej.identify_rate_equation(reaction, data, show_progress=False).run["seconds"]
    print(f"{case}: {seconds:.0f} s on one core, {len(seen)} programs, {total['iterations']:,} iterations")
    single, double = (speed[dtype] / 1e9 for dtype in (np.float32, np.float64))
    print(f"Matrix product: {single:.0f} GFLOP/s in float32, {double:.0f} in float64")
    solver, programs = total["solver"], total["programs"]
    useful, share = total["useful"] / solver / 1e9, total["at full speed"] / solver
    print(f"Solver: {useful:.1f} useful GFLOP/s, {share:.0%} of that")
    shares = {"compiling": programs, "Python": seconds - programs - solver, "solver": solver}
    print("Shares:", ", ".join(f"{name} {spent / seconds:.0%}" for name, spent in shares.items()))
    print(f"Padding is {1 - total['useful'] / total['padded']:.0%} of the solver's arithmetic.")
    print("No lane idles: a core runs one at a time.")


if __name__ == "__main__":
    if core_count() > 1:
        sys.exit("Pin this benchmark to one core: taskset -c 0 python benchmarks/machine.py")
    jax.config.update("jax_enable_compilation_cache", False)
    main(sys.argv[1] if len(sys.argv) > 1 else "ldh")
