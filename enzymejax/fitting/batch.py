"""Pads lanes to a few shapes, and runs them through the kernel in chunks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from enzymejax.fitting.devices import call_size, check_stop
from enzymejax.fitting.kernel import Lane, Outcome, Pin, Rows, solve_lanes
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.fitting.solver import Stopping


class Lanes(NamedTuple):
    """Runs of the solver on one equation, one for each row of `starts`.

    `lower` and `upper` default to the equation's box, and `root_weights` to `problem.root_weights()`.
    They and `pin_args` are either shared by the runs or have a row for each.
    """

    equation: Equation
    starts: np.ndarray
    root_weights: np.ndarray | None = None
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    pin_args: np.ndarray | None = None


class Shape(NamedTuple):
    terms: int
    slots: int
    params: int
    sums: int


# Each shape costs seconds to compile, so there are two for plain laws and two for MWC laws. Parameter
# counts are one short of a vector's width, because the residuals ride along as a column.
_PLAIN = (Shape(127, 32, 15, 2), Shape(511, 72, 23, 2))
_ALLOSTERIC = (Shape(95, 32, 15, 6), Shape(511, 80, 23, 6))
FEW_ROWS = 128  # up to here an iteration costs the same whatever the shape, and compiling is what counts
MANY_ROWS = 8192  # above this the monomials outgrow the cache, and padding costs more than compiling


def _round_up(size: int, smallest: int, steps_per_doubling: int = 1) -> int:
    step = max(smallest, (1 << max(size - 1, 1).bit_length()) // (2 * steps_per_doubling))
    return max(1, -(-size // step)) * step


def _exact_shape(equation: Equation) -> Shape:
    terms = equation.terms
    return Shape(len(terms.slot), len(terms.sums), equation.n_params, len(terms.powers))


def shape_of(equation: Equation, problem: Problem) -> Shape:
    """The padded shape. It depends on nothing else, so neither does a lane's rounding error."""
    needed, ladder = _exact_shape(equation), _PLAIN
    if needed.sums > 2:
        n_sites = max(len(problem.data.reaction.allosteric_regulators), (needed.sums - 5) // 2)
        small, large = (shape._replace(sums=6 + 2 * n_sites) for shape in _ALLOSTERIC)
        ladder = small._replace(slots=small.slots + 2 * n_sites), large
    shape, n_rows = ladder[0], problem.data.n_rows
    if n_rows <= FEW_ROWS or any(size > room for size, room in zip(needed, shape, strict=True)):
        shape = ladder[1]._replace(params=max(ladder[1].params, needed.params | 7))
    while needed.terms > shape.terms or needed.slots > shape.slots:
        shape = shape._replace(terms=2 * shape.terms + 1, slots=shape.slots * 3 // 2)
    if n_rows > MANY_ROWS:
        return shape._replace(slots=_round_up(needed.slots, 16, 2), params=needed.params | 7)
    return shape


def _padded(array: np.ndarray, shape: tuple[int, ...], dtype: Any, mode: Any = "constant") -> np.ndarray:
    return np.pad(
        array, [(0, room - size) for size, room in zip(array.shape, shape, strict=True)], mode
    ).astype(dtype)


@lru_cache(maxsize=8)
def pad_rows(problem: Problem, dtype: Any, fit_scales: bool = True) -> Rows:
    """The rows in the solver's order. Sizes are rounded up, so that similar data sets share programs."""
    order, points, rates = problem.order, problem.points, problem.data.rates
    n_rows = _round_up(len(order), 32, 16) if len(order) > FEW_ROWS else FEW_ROWS
    n_metabolites, n_patterns = _round_up(len(points.logs), 4), _round_up(points.orders.shape[1], 16)

    def by_row(values: np.ndarray, dtype: Any) -> np.ndarray:
        return _padded(values[..., order], (*values.shape[:-1], n_rows), dtype, "edge")

    padded = points._replace(
        logs=_padded(by_row(points.logs, dtype), (n_metabolites, n_rows), dtype),
        orders=_padded(points.orders, (n_metabolites, n_patterns), dtype),
        sides=_padded(points.sides, (2, n_metabolites), dtype),
        reverse=dtype(points.reverse),
    )
    return Rows(
        padded,
        by_row(problem.pattern, np.int32),
        by_row(rates if problem.additive else np.log(np.abs(rates)), dtype),
        by_row(problem.scale_groups, np.int32),
        np.full(_round_up(int(problem.scale_groups.max()) + 1, 16), fit_scales, dtype),
    )


def pad_lanes(problem: Problem, rows: Rows, shape: Shape, size: int, pieces: Sequence[Lanes]) -> Lane:
    """Stack `pieces` into `size` lanes. Padded terms are zero and padded parameters are held."""
    zeros = partial(np.zeros, dtype=rows.target.dtype)
    n_metabolites, n_patterns = rows.points.orders.shape
    pin_args = pieces[0].pin_args
    lane = Lane(
        slopes=zeros((size, shape.terms, shape.params)),
        offsets=zeros((size, shape.terms)) - 1e4,
        slot=np.zeros((size, shape.terms), np.int32),
        sums=np.zeros((size, shape.slots), np.int32),
        exponents=zeros((size, shape.slots, n_metabolites)),
        powers=zeros((size, shape.sums)),
        forward=zeros((size, shape.slots, n_patterns)),
        backward=zeros((size, shape.slots, n_patterns)),
        log_weight=zeros((size, n_patterns)),
        root_weights=zeros((size, len(rows.target))),
        lower=zeros((size, shape.params)),
        upper=zeros((size, shape.params)),
        start=zeros((size, shape.params)),
        pin_args=zeros((size, 1 if pin_args is None else pin_args.shape[-1])),
    )
    end, all_rows = 0, problem.root_weights()
    for equation, starts, root_weights, lower, upper, pin_args in pieces:
        at = slice(end, end := end + len(starts))
        terms, kept = equation.terms, equation.kept
        (n_terms, n_params), (n_slots, n_used) = terms.slopes.shape, kept.forward.shape
        lane.slopes[at, :n_terms, :n_params] = terms.slopes
        lane.offsets[at, :n_terms] = equation.offsets
        lane.slot[at, :n_terms] = terms.slot
        lane.sums[at, :n_slots] = terms.sums
        lane.exponents[at, :n_slots, : terms.exponents.shape[1]] = terms.exponents
        lane.powers[at, : len(terms.powers)] = terms.powers
        lane.forward[at, :n_slots, :n_used] = kept.forward
        lane.backward[at, :n_slots, :n_used] = kept.backward
        lane.log_weight[at, :n_used] = kept.log_weight
        weights = all_rows if root_weights is None else root_weights
        lane.root_weights[at, : len(all_rows)] = weights[..., problem.order]
        lane.lower[at, :n_params] = -equation.bound if lower is None else lower
        lane.upper[at, :n_params] = equation.bound if upper is None else upper
        lane.start[at, :n_params] = starts
        if pin_args is not None:
            lane.pin_args[at] = pin_args
    return lane


def single_lane(problem: Problem, lanes: Lanes, fit_scales: bool) -> tuple[Rows, Lane]:
    """The first of `lanes` in float64 without padded parameters, for a program of the caller's own."""
    rows = pad_rows(problem, np.float64, fit_scales)
    lane = pad_lanes(problem, rows, _exact_shape(lanes.equation), 1, [_piece(lanes, slice(1))])
    return rows, Lane(*(array[0] for array in lane))


_program = jax.jit(solve_lanes, static_argnames=("width", "additive", "pin"))


def _call(rows: Rows, lane: Lane, count: int, stopping: Stopping, **static: Any) -> Outcome:
    check_stop()
    real = rows.target.dtype.type
    stopping = Stopping(
        real(stopping.tolerance), np.int32(stopping.max_iterations), real(stopping.initial_damping)
    )
    with jax.enable_x64(True):
        return jax.device_get(_program(rows, lane, np.int32(count), stopping, **static))


def _chunk_size(rows: Rows, shape: Shape, n_lanes: int) -> tuple[int, int]:
    """The lanes in one call, and how many of them run side by side."""
    lane_bytes = 8 * (4 * len(rows.target) * (shape.slots + shape.params) + shape.terms * shape.slots)
    return call_size(lane_bytes, n_lanes)


def _piece(lanes: Lanes, part: slice) -> Lanes:
    rest = (x[part] if x is not None and x.ndim == 2 else x for x in lanes[2:])
    return Lanes(lanes.equation, lanes.starts[part], *rest)


def run_lanes(
    problem: Problem,
    batch: Sequence[Lanes],
    stopping: Stopping,
    *,
    dtype: Any = np.float64,
    fit_scales: bool = True,
    pin: Pin | None = None,
) -> list[Outcome]:
    """Solve every lane on JAX's current device. Each outcome has a row for each start, without padding.

    Without `fit_scales` the rate constants carry the absolute scale. `pin` is compiled into the program,
    so pass the same object each time; it gets theta padded with zeros.
    """
    rows = pad_rows(problem, dtype, fit_scales)
    by_shape: dict[Shape, list[int]] = defaultdict(list)
    for index, lanes in enumerate(batch):
        by_shape[shape_of(lanes.equation, problem)].append(index)
    unsort = np.argsort(problem.order)
    parts: list[list[Outcome]] = [[] for _ in batch]
    for shape, members in by_shape.items():
        size, width = _chunk_size(rows, shape, sum(len(batch[index].starts) for index in members))
        chunks: list[list[tuple[int, Lanes]]] = []
        room = 0
        for index in members:
            done = 0
            while done < len(batch[index].starts):
                if not room:
                    chunks.append([])
                    room = size
                piece = _piece(batch[index], slice(done, done + room))
                chunks[-1].append((index, piece))
                done, room = done + len(piece.starts), room - len(piece.starts)
        for chunk in chunks:
            pieces = [piece for _, piece in chunk]
            lane = pad_lanes(problem, rows, shape, size, pieces)
            count = sum(len(piece.starts) for piece in pieces)
            solved = _call(rows, lane, count, stopping, width=width, additive=problem.additive, pin=pin)
            theta, loss, converged, iterations, gram, rates = solved
            rates, end = rates[:count, unsort], 0
            for index, piece in chunk:
                at, n = slice(end, end := end + len(piece.starts)), piece.equation.n_params
                parts[index].append(
                    Outcome(
                        theta[at, :n], loss[at], converged[at], iterations[at], gram[at, :n, :n], rates[at]
                    )
                )
    return [
        part[0] if len(part) == 1 else Outcome(*map(np.concatenate, zip(*part, strict=True)))
        for part in parts
    ]
