"""Multinomial logistic regression, fitted to convergence."""

import warnings

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from jlt_nb.models.heads import LinearHead, moments


def fit_linear(states: Tensor, targets: Tensor, *, of_classes: bool) -> LinearHead:
    """A head over the targets that occur. Fitted on standardized states, it reads raw ones."""
    outputs = targets.unique()
    centre, scale = moments(states)
    weight, bias = torch.zeros(len(outputs), states.shape[1]), torch.zeros(len(outputs))
    if len(outputs) > 1:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # few rows a class
            fitted = LogisticRegression(max_iter=5000)
            fitted.fit(((states - centre) / scale).numpy(), targets.numpy())
        # For two outputs scikit-learn gives only the second's row; the first's is then zero.
        rows = len(fitted.coef_)
        weight[-rows:] = torch.from_numpy(fitted.coef_) / scale
        bias[-rows:] = torch.from_numpy(fitted.intercept_)
    return LinearHead(weight, bias - weight @ centre, outputs, of_classes)
