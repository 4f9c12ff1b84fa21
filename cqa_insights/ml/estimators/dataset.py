"""Training objectives, and weighted datasets whose newest rows are the validation set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cqa_insights.ml.arrays import Array, sigmoid

HUBER_DELTA = 0.3


@dataclass(frozen=True)
class Objective:
    """A loss of raw scores `z` and targets `y`, with its gradient with respect to `z`."""

    loss: Callable[[Array, Array], Array]
    gradient: Callable[[Array, Array], Array]
    lightgbm_name: str
    normalize_loss: bool = True  # divide the loss by its mean to use it as a log-likelihood
    # The proportion of the members' bias on the validation set that stacking corrects. Refitting
    # learns part of that drift and part is seasonal, so correcting all of it would overshoot.
    drift_correction: float = 0.5


def _compute_log_loss(z: Array, y: Array) -> Array:
    softplus: Array = np.logaddexp(0, z)
    return np.asarray(softplus - y * z)


def _compute_poisson_mean(z: Array) -> Array:
    return np.asarray(np.exp(z.clip(max=12)))


def _compute_poisson_loss(z: Array, y: Array) -> Array:
    """Return half the Poisson deviance."""
    floored: Array = np.maximum(y, 1e-9)
    log_ratio: Array = np.log(floored) - z
    loss: Array = y * log_ratio - y + _compute_poisson_mean(z)
    return loss


def _compute_huber_loss(z: Array, y: Array) -> Array:
    """Return a smooth absolute error, which the median minimizes."""
    error: Array = z - y
    return np.asarray(np.hypot(error, HUBER_DELTA))


LOGISTIC = Objective(
    _compute_log_loss, lambda z, y: sigmoid(z) - y, "cross_entropy", normalize_loss=False
)
POISSON = Objective(_compute_poisson_loss, lambda z, y: _compute_poisson_mean(z) - y, "tweedie")
HUBER = Objective(_compute_huber_loss, lambda z, y: (z - y) / _compute_huber_loss(z, y), "huber")
SQUARED_ERROR = Objective(lambda z, y: (z - y) ** 2 / 2, lambda z, y: z - y, "l2")


@dataclass(frozen=True)
class Dataset:
    """Rows in time order, with the validation rows last."""

    x: Array
    y: Array
    weights: Array  # 1 counts as one independent example
    is_validation: Array

    def select_rows(self, rows: Array | slice) -> "Dataset":
        return Dataset(self.x[rows], self.y[rows], self.weights[rows], self.is_validation[rows])

    def split(self) -> tuple["Dataset", "Dataset"]:
        """Return views of the training rows and of the validation rows."""
        boundary = len(self.is_validation) - self.is_validation.sum()
        return self.select_rows(slice(boundary)), self.select_rows(slice(boundary, None))

    def compute_loss(self, objective: Objective, scores: Array) -> float:
        return float(np.average(objective.loss(scores, self.y), weights=self.weights))
