"""Regularized linear models and feature scaling."""

from functools import partial
from typing import Any

import numpy as np

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.estimators.dataset import Dataset, Objective
from cqa_insights.ml.serialization import FittedModel


def fit_coefficients(
    x: Any,
    y: Array,
    weights: Array,
    objective: Objective,
    l2: float | Array,
    *,
    prior: Array | None = None,
    offset: float | Array = 0,
    bounds: list[tuple[float | None, None]] | None = None,
    max_iter: int = 100,
) -> Array:
    """Minimize the weighted loss of `offset + x @ b`, with the penalty `l2` on `b - prior`."""
    from scipy.optimize import minimize

    start = np.zeros(x.shape[1]) if prior is None else prior.astype(np.float64)

    def compute_loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
        z = offset + (x @ coefficients.astype(x.dtype)).astype(np.float64)
        penalty_gradient = l2 * (coefficients - start)
        loss = weights @ objective.loss(z, y) + penalty_gradient @ (coefficients - start) / 2
        return loss, x.T @ (weights * objective.gradient(z, y)).astype(x.dtype) + penalty_gradient

    options = {"maxiter": max_iter, "maxcor": 5, "ftol": 1e-6}
    solve = partial(minimize, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(solve(compute_loss_and_gradient, start).x)


class Scaler(FittedModel, frozen=True):
    """Standardizes and clips columns. A column that was constant in training maps to zero."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: Array) -> "Scaler":
        sample = x[:: len(x) // 10_000 + 1].astype(np.float64)
        std = sample.std(0)
        scale = np.where(std > 1e-6, 1 / np.maximum(std, 0.02), 0)
        return cls(sample.mean(0).astype(np.float32), scale.astype(np.float32))

    def transform(self, x: Array) -> Array:
        scaled = x - self.mean
        scaled *= self.scale
        return np.asarray(scaled.clip(-5, 5, out=scaled), np.float32)


class LinearModel(FittedModel, frozen=True):
    scaler: Scaler
    coefficients: np.ndarray  # the intercept is last

    @classmethod
    def fit(cls, data: Dataset, objective: Objective, l2: float) -> "LinearModel":
        scaler = Scaler.fit(data.x)
        x = np.column_stack([scaler.transform(data.x), np.ones(len(data.x), np.float32)])
        l2s = np.append(np.full(x.shape[1] - 1, l2), 0.1)
        return cls(scaler, fit_coefficients(x, data.y, data.weights, objective, l2s, max_iter=60))

    def predict(self, x: Array) -> Array:
        """Return raw scores."""
        return np.asarray(self.scaler.transform(x) @ self.coefficients[:-1] + self.coefficients[-1])
