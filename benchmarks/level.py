"""Equations fitted per second, against SciPy and JAXopt in the same run, and against the peer's record.

    python benchmarks/level.py [--sample 12]

The level is every distinct 7-parameter LDH equation two moves from the starting set. The baselines get
our derivation, bounds where they take any, and our random starts, and fit a seeded sample of the level.

- SciPy: `least_squares` on a NumPy residual, with difference quotients or a hand-derived Jacobian.
- JAXopt: `LevenbergMarquardt` on the same residual, compiled for each equation.

Like us, they use at least four starts, and go on until they are within 0.1% of our loss. The last baseline
is told that loss and stops at the first start that reaches it, which no real fit could do.
"""

import argparse
import time
import warnings
from functools import partial
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from cases import real, recorded_fits
from scipy.optimize import least_squares

import enzymejax as ej
from enzymejax.fitting.multistart import THOROUGH, random_starts
from enzymejax.fitting.problem import Problem
from enzymejax.laws import constants, graph, identity, king_altman, saturation, terms
from enzymejax.laws.rate import drive_factors

with warnings.catch_warnings(action="ignore"):  # JAXopt announces that it is unmaintained
    import jaxopt


def forget_derivations() -> None:
    for module in (constants, graph, identity, king_altman, saturation, terms):
        for value in vars(module).values():
            getattr(value, "cache_clear", lambda: None)()


def plain_model(problem: Problem, equation, xp):
    """The centred log residuals of a law with one conformation, and their Jacobian."""
    law, kept, pattern = equation.terms, equation.kept, problem.pattern
    factors = drive_factors(np, law.sums, kept.forward[:, pattern], kept.backward[:, pattern], problem.points)
    table = np.abs(factors * np.exp(law.exponents @ problem.points.logs))[law.slot].T
    above = law.sums[law.slot] == 0
    member = np.eye(problem.data.n_groups)[problem.data.groups]
    means, target = (member / member.sum(axis=0)).T, np.log(np.abs(problem.data.rates))

    def residuals(theta):
        values = xp.exp(law.slopes @ theta + equation.offsets)
        raw = xp.log((table @ (values * above)) / (table @ (values * ~above))) - target
        return raw - member @ (means @ raw)

    def jacobian(theta):
        values = np.exp(law.slopes @ theta + equation.offsets)
        top, bottom = (
            (table @ (part[:, None] * law.slopes)) / (table @ part)[:, None]
            for part in (values * above, values * ~above)
        )
        return top - bottom - member @ (means @ (top - bottom))

    return residuals, jacobian


def with_scipy(problem: Problem, equation, exact: bool = True):
    residuals, jacobian = plain_model(problem, equation, np)
    jacobian = jacobian if exact else "2-point"
    return lambda start: np.mean(
        least_squares(residuals, start, jacobian, (-equation.bound, equation.bound), ftol=1e-6).fun ** 2
    )


def with_jaxopt(problem: Problem, equation):
    residuals, _ = plain_model(problem, equation, jnp)
    solver = jaxopt.LevenbergMarquardt(
        residuals, maxiter=200, tol=1e-4, solver="cholesky", materialize_jac=True
    )
    return jax.jit(lambda start: jnp.mean(residuals(solver.run(start).params) ** 2))


def baseline(build, fits: list, least: int) -> tuple[float, int]:
    """Seconds an equation, and how many equations reached our loss within 32 starts."""
    forget_derivations()
    start, reached = time.perf_counter(), 0
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for fit in fits:
            equation = fit.problem.equation(fit.mechanism)
            solve = build(fit.problem, equation)
            hits = (solve(x) <= 1.001 * fit.loss for x in random_starts(equation, 32, 0))
            reached += any([*islice(hits, least)]) or any(hits)
    return (time.perf_counter() - start) / len(fits), reached


def timed_fits(reaction, mechanisms, data) -> tuple[list, float, float]:
    """The fits, and wall and CPU seconds an equation, derivation included."""
    forget_derivations()
    wall, cpu = time.perf_counter(), time.process_time()
    fits = ej.fit_rate_equations(reaction, mechanisms, data)
    return fits, (time.perf_counter() - wall) / len(fits), (time.process_time() - cpu) / len(fits)


def against_libraries(sample: int) -> None:
    reaction, data = real("ldh")
    grandchildren = ej.expand_mechanisms(
        reaction, ej.expand_mechanisms(reaction, ej.init_mechanisms(reaction))
    )
    laws = (ej.rate_law(reaction, mechanism) for mechanism in grandchildren)
    level = list({law.eq_hash: law.mechanism for law in laws if law.n_params == 7}.values())
    (_, cold, _), (fits, warm, _) = (timed_fits(reaction, level, data) for _ in range(2))
    print(f"{len(level)} equations: {1 / cold:.0f} a second with compilation, {1 / warm:.0f} warm")
    order = np.random.default_rng(0).permutation(len(fits))
    for name, build, count, least in (
        ("JAXopt", with_jaxopt, sample, THOROUGH.first),
        ("SciPy, difference quotients", partial(with_scipy, exact=False), 20 * sample, THOROUGH.first),
        ("SciPy, exact Jacobian", with_scipy, 20 * sample, THOROUGH.first),
        ("SciPy, exact Jacobian, told the answer", with_scipy, 20 * sample, 1),
    ):
        seconds, reached = baseline(build, [fits[index] for index in order[:count]], least)
        print(
            f"{name}: {1 / seconds:.1f} a second ({reached} of {count} reach our loss); "
            f"we are {seconds / cold:.1f} times as fast with compilation, {seconds / warm:.1f} warm"
        )


def against_the_peer() -> None:
    ours, theirs, ratios = [], [], []
    for dataset, case in (("LDH", "ldh-tetramer"), ("PKM2", "pkm2")):
        (reaction, data), records = real(case), recorded_fits(dataset)
        mechanisms = [ej.Mechanism.from_dict(record["mechanism"]) for record in records]
        fits, _, cpu = min((timed_fits(reaction, mechanisms, data) for _ in range(4)), key=lambda run: run[2])
        ours += [cpu] * len(fits)
        theirs += [record["cpu_s_fit"] + record["cpu_s_derive_and_compile"] for record in records]
        ratios += [fit.loss / record["loss"] for fit, record in zip(fits, records, strict=True)]
    print(
        f"{len(ours)} recorded fits, warm: {1e3 * np.mean(ours):.1f} ms of CPU an equation (target 15), "
        f"against {np.mean(theirs):.1f} s recorded: {np.mean(theirs) / np.mean(ours):.0f} times. "
        f"Our losses are {min(ratios):.5f} to {max(ratios):.5f} of the recorded ones."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--sample", type=int, default=12, help="equations for JAXopt; SciPy gets 20 times as many"
    )
    against_libraries(parser.parse_args().sample)
    against_the_peer()
