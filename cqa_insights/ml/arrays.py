"""Array helpers shared by the features and the estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

HOUR = 3600
MINUTE_IN_HOURS = 1 / 60


def stack_columns(*parts: ArrayLike) -> Array:
    """Concatenate vectors and matrices column-wise into a float32 matrix."""
    return np.column_stack(parts).astype(np.float32, copy=False)


def split_rows(rows: Array, sizes: list[int]) -> list[Array]:
    """Split `rows` into consecutive chunks of `sizes`."""
    return np.split(rows, np.cumsum(sizes)[:-1])


def signed_log(x: Array) -> Array:
    result: Array = np.sign(x) * np.log1p(np.abs(x))
    return result


def log_hours(seconds: Array) -> Array:
    """Convert `seconds` to log hours, offset by one minute so that zero stays finite."""
    hours: Array = np.maximum(seconds, 0) / HOUR + MINUTE_IN_HOURS
    return np.asarray(np.log(hours))


def sigmoid(z: Array) -> Array:
    tanh: Array = np.tanh(np.asarray(z, np.float64) / 2)
    return np.asarray(0.5 + 0.5 * tanh)


def logit(probability: Array) -> Array:
    clipped: Array = np.asarray(probability, np.float64).clip(1e-6, 1 - 1e-6)
    odds: Array = clipped / (1 - clipped)
    return np.asarray(np.log(odds))
