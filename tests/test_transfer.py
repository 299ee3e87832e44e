import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jlt_nb import UserError, average_accuracy, average_incremental_accuracy, bwt, fwt, gem_fwt

A = [[90, 10, 4], [60, 80, 20], [30, 50, 70]]


def test_metrics_match_values_worked_by_hand():
    assert bwt(A) == (-60 - 30) / 2
    assert fwt(A) == (70 + 50) / 2
    assert gem_fwt(A, [1, 2, 6]) == (8 + 14) / 2
    assert [average_accuracy(A, t) for t in (1, 2, None)] == [90, 70, 50]
    assert average_incremental_accuracy(A) == 70


def test_one_task_has_an_accuracy_but_no_transfer():
    assert average_accuracy([[40]]) == 40
    assert all(map(math.isnan, (bwt([[40]]), fwt([[40]]), gem_fwt([[40]], [0]))))


def test_a_missing_cell_is_never_read_as_zero():
    a = np.array(A, dtype=float)
    a[1, 0] = np.nan
    assert math.isnan(average_incremental_accuracy(a))
    assert bwt(a) == bwt(A)


@given(arrays(float, 4, elements=st.floats(0, 100)))
def test_a_model_that_never_changes_transfers_nothing(row):
    a = np.tile(row, (4, 1))
    assert (bwt(a), fwt(a), gem_fwt(a, row)) == (0, 0, 0)


METRICS = (bwt, fwt, average_accuracy, average_incremental_accuracy)


def pivot(rows):
    """As stored scores give it."""
    table = pd.DataFrame([[1, 2, 6], *A], columns=[1, 2, 3]).loc[rows]
    return table.rename_axis(index="trained", columns="tested")


def test_the_stored_matrix_has_the_same_metrics_and_brings_its_own_row_0():
    for stored in (pivot([0, 1, 2, 3]).values, pivot([0, 1, 2, 3]), pivot([3, 1, 0, 2]).T):
        assert [metric(stored) for metric in METRICS] == [metric(A) for metric in METRICS]
        assert gem_fwt(stored) == gem_fwt(stored, [1, 2, 6]) == 11
    with pytest.raises(UserError, match="untrained"):
        gem_fwt(A)


def test_a_stored_matrix_that_lacks_rows_is_not_taken_for_a_whole_one():
    unfinished, joint = pivot([0, 1, 2]), pivot([0, 3])
    assert math.isnan(bwt(unfinished)) and average_accuracy(unfinished, 2) == 70
    assert math.isnan(bwt(joint)) and average_accuracy(joint) == 50


@pytest.mark.parametrize("matrix", [[], [1, 2], [[1, 2]], [[1], [2], [3]]])
def test_no_other_shape_is_accepted(matrix):
    with pytest.raises(UserError, match="square"):
        bwt(matrix)
