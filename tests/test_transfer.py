import math

import numpy as np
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


@pytest.mark.parametrize("matrix", [[], [1, 2], [[1, 2]]])
def test_only_square_matrices_are_accepted(matrix):
    with pytest.raises(UserError, match="square"):
        bwt(matrix)
