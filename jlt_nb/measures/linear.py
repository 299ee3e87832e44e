"""Multinomial logistic regression with an L2 penalty (C = 1), fitted to convergence."""

import warnings

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from jlt_nb.models.heads import LinearHead, moments

MOST_ITERATIONS = 5000
TOLERANCE = 1e-4  # on the gradient; it is scikit-learn's


def fit_linear(states: Tensor, targets: Tensor, *, of_classes: bool) -> LinearHead:
    """A head over the targets that occur. It is fitted on standardized states."""
    outputs, indices = targets.unique(return_inverse=True)
    centre, scale = moments(states)
    weight = states.new_zeros(len(outputs), states.shape[1])
    bias = states.new_zeros(len(outputs))
    if len(outputs) > 1:
        regression = by_scikit_learn if states.is_cpu else by_torch
        fitted_weight, fitted_bias = regression((states - centre) / scale, indices)
        # For two outputs only the second's row is fitted. The first's is then zero.
        weight[-len(fitted_bias) :] = fitted_weight / scale
        bias[-len(fitted_bias) :] = fitted_bias
    return LinearHead(weight, bias - weight @ centre, outputs, of_classes)


def by_scikit_learn(states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # few rows a class
        fitted = LogisticRegression(max_iter=MOST_ITERATIONS, tol=TOLERANCE)
        fitted.fit(states.numpy(), targets.numpy())
    return torch.from_numpy(fitted.coef_), torch.from_numpy(fitted.intercept_)


def by_torch(states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The same objective, on the states' own device."""
    classes = int(targets.max()) + 1
    rows = 1 if classes == 2 else classes
    weight = states.new_zeros(rows, states.shape[1], requires_grad=True)
    bias = states.new_zeros(rows, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias],
        max_iter=MOST_ITERATIONS,
        tolerance_grad=TOLERANCE,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = pad(states @ weight.T + bias, (classes - rows, 0))
        value = cross_entropy(logits, targets) + weight.square().sum() / (2 * len(states))
        value.backward()
        return value

    optimizer.step(loss)
    return weight.detach(), bias.detach()
