"""Hand-computed cases for each branch of the beam and selection rules."""

import math
from itertools import product

import numpy as np
import pytest

from enzymejax.search.beam import Beam
from enzymejax.search.selection import permutation_p, select_count
from enzymejax.search.settings import SearchSettings


def beam(**settings):
    return Beam(SearchSettings(**settings))


def test_the_first_count_has_only_the_relative_and_absolute_cutoff():
    # 1.3 * 1.0 + 0.001 = 1.301
    assert beam(min_beam_width=0).admit(5, [1.0, 1.3005, 1.302]) == [True, True, False]


def test_a_larger_count_must_also_beat_every_smaller_one():
    rule = beam(min_beam_width=0)
    rule.admit(5, [1.0])
    rule.admit(6, [2.0])
    # min(1.3 * 0.9 + 0.001, 0.99 * 1.0) = 0.99: count 5 sets it, not the nearer count 6
    assert rule.admit(7, [0.9, 0.989, 0.991]) == [True, True, False]
    # min(1.3 * 0.5 + 0.001, 0.99 * 0.9) = 0.651
    assert rule.admit(8, [0.5, 0.65, 0.66]) == [True, True, False]


def test_a_later_sweep_is_held_to_the_best_so_far():
    rule = beam(min_beam_width=0)
    rule.admit(5, [1.0])
    assert rule.admit(5, [1.2, 1.4]) == [True, False]


def test_the_minimum_width_is_spent_once_and_the_cutoff_counts_against_it():
    rule = beam(min_beam_width=3)
    assert rule.admit(5, [1.0, 1.1]) == [True, True]
    assert rule.admit(5, [7.0, 8.0]) == [True, False]
    assert rule.admit(5, [1.2, 7.0]) == [True, False]
    assert rule.admit(6, [7.0, 8.0, 9.0, 10.0]) == [True, True, True, False]


def test_a_failed_fit_is_never_expanded_and_sets_no_cutoff():
    rule = beam()
    assert rule.admit(4, [math.inf]) == [False]
    assert rule.admit(5, [1.0, math.inf]) == [True, False]


def select(rows, se=1.0, p=0.16):
    return select_count([count for count, _ in rows], np.array([scores for _, scores in rows], float), se, p)


BEST = (7, [10, 10, 10, 10])


def test_a_smaller_count_that_passes_both_tests_is_accepted():
    # d = (2, -1, 1, -1): mean 0.25, sd 1.5, se 0.75. Eight of the 16 flips reach a sum of 1.
    selection = select([(5, [12, 9, 11, 9]), BEST])
    assert (selection.n_params, selection.n_min) == (5, 7)
    assert selection.comparisons[5][1:] == pytest.approx((0.25, 0.75, 0.5))


def test_the_standard_error_test_alone_can_refuse():
    # d = (3, 3, 0, 0): mean 1.5 > se 0.866, while p = 4/16 passes.
    rows = [(5, [13, 13, 10, 10]), BEST]
    assert select(rows).comparisons[5][1:] == pytest.approx((1.5, math.sqrt(3) / 2, 0.25))
    assert select(rows).n_params == 7
    assert select(rows, se=2).n_params == 5


def test_the_permutation_test_alone_can_refuse():
    # d = (9, 1, 1, 1): mean 3 <= 2 * se = 4, but only the unflipped signs reach it, so p = 1/16.
    rows = [(5, [19, 11, 11, 11]), BEST]
    assert select(rows, se=2).n_params == 7
    assert select(rows, se=2, p=0.06).n_params == 5
    assert select(rows, se=2, p=1 / 16).n_params == 7


def test_the_first_accepted_count_wins_and_each_count_is_its_best_row():
    rows = [(4, [20] * 4), (5, [30] * 4), (5, [12, 9, 11, 9]), (6, [11, 9, 11, 9.5]), BEST, (8, [11] * 4)]
    selection = select(rows)
    assert (selection.n_params, selection.comparisons[5].row) == (5, 2)


def test_a_tie_goes_to_the_smaller_count():
    assert select([(5, [1, 3]), (6, [3, 1])]).n_min == 5


def test_a_difference_within_the_solvers_tolerance_is_a_tie():
    assert select([(5, [1 + 1e-7] * 8), (6, [1] * 8)]).n_params == 5


def test_a_single_fold_or_a_failed_fold_takes_the_best_count():
    assert select([(5, [1.01]), (6, [1])]).n_params == 6
    assert select([(5, [1, math.inf]), (6, [2, 2])]).n_params == 6


def test_exact_and_sampled_sign_flips():
    d = np.random.default_rng(0).normal(0.3, 1, 10)
    by_hand = np.mean([np.dot(signs, d) >= d.sum() - 1e-12 for signs in product((1, -1), repeat=10)])
    assert permutation_p(d) == by_hand
    binomial_tail = sum(math.comb(30, k) for k in range(18, 31)) / 2**30
    assert permutation_p(np.repeat([1.0, -1.0], [18, 12])) == pytest.approx(binomial_tail, abs=2e-3)
