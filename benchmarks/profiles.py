"""All profiles of a 12-parameter PKM2 fit, against the same scans made one fit at a time by SciPy.

    python benchmarks/profiles.py

The baseline runs the same scan logic, and hands each fit to `least_squares`. Its residual is compiled, and
it runs once with SciPy's default difference quotients and once with a compiled, exact Jacobian.
"""

import time
from functools import partial
from unittest.mock import patch

import jax
import numpy as np
from cases import real, recorded_fits
from scipy.optimize import least_squares

import enzymejax as ej
from enzymejax.fitting.batch import single_lane
from enzymejax.fitting.kernel import Model
from enzymejax.identifiability import likelihood, scan


def residuals(theta, rows, lane, pin):
    values = Model(rows, lane, additive=False).residuals(theta)
    return values if pin is None else jax.numpy.concatenate([values, pin(theta, lane.pin_args)])


compiled = jax.jit(residuals, static_argnums=3)
jacobian = jax.jit(jax.jacfwd(residuals), static_argnums=3)


def scipy_points(hold, request, exact: bool):
    lanes, stopping = hold.lanes(request), hold.stopping(request.rough)
    arrays = jax.device_put(single_lane(hold.study.problem, lanes, hold.fit_scales))
    free, found = lanes.lower < lanes.upper, []
    for start in lanes.starts:

        def at(function, x, theta=start):
            theta[free] = x
            return np.asarray(function(theta, *arrays, hold.pin))

        solved = least_squares(
            partial(at, compiled),
            start[free],
            (lambda x, at=at: at(jacobian, x)[:, free]) if exact else "2-point",
            (lanes.lower[free], lanes.upper[free]),
            ftol=stopping.tolerance,
            max_nfev=stopping.max_iterations,
        )
        loss = (at(compiled, solved.x)[: len(arrays[0].target)] ** 2).sum()
        found.append((start.copy(), loss, solved.success))
    return hold.points(request, *map(np.array, zip(*found, strict=True)))


def by_scipy(fit: ej.Fit, exact: bool):
    def solve(requests):
        with jax.enable_x64(True):
            return [scipy_points(hold, request, exact) for hold, request in requests]

    workers = ej.make_workers()
    workers.solve = lambda function, shared, chunks: (function(shared, chunk) for chunk in chunks)
    with patch.object(likelihood, "run_scans", partial(scan.run_scans, solve=solve)):
        return ej.profile_likelihood(fit, bootstrap=0, workers=workers)


def warm(work, repeats: int):
    """The result, and the shortest time after a first call."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def ends(result) -> np.ndarray:
    return np.array([(p.ci_lower, p.ci_upper) for p in result.all_profiles.values()], dtype=float)


def main() -> None:
    reaction, data = real("pkm2")
    record = min((r for r in recorded_fits("PKM2") if r["n_params"] == 12), key=lambda r: r["loss"])
    fit = ej.fit_rate_equation(reaction, ej.Mechanism.from_dict(record["mechanism"]), data)
    ours, seconds = warm(lambda: ej.profile_likelihood(fit, bootstrap=0), 3)
    _, with_bootstrap = warm(lambda: ej.profile_likelihood(fit), 3)
    print(f"{len(ours.all_profiles)} profiles: {seconds:.2f} s (target 2)")
    print(f"With the bootstrap: {with_bootstrap:.2f} s")
    for name, exact in (("difference quotients", False), ("an exact Jacobian", True)):
        theirs, baseline = warm(partial(by_scipy, fit, exact), 1)
        same_open = (np.isnan(ends(ours)) == np.isnan(ends(theirs))).all()
        print(
            f"SciPy with {name}: {baseline:.1f} s, {baseline / seconds:.1f} times as long (target 20). Ends "
            f"differ by up to {np.nanmax(np.abs(ends(theirs) / ends(ours) - 1)):.1e}; the same are open: "
            f"{same_open}"
        )


if __name__ == "__main__":
    main()
