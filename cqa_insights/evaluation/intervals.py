"""Estimate statistics with 95% confidence intervals."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.stats import binomtest

from cqa_insights.ml.arrays import Array

RESAMPLE_COUNT = 1000


class Estimate(Struct, frozen=True):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


UNKNOWN = Estimate(nan, nan, nan)


def estimate_proportion(successes: Array) -> Estimate:
    """Use Wilson's interval, which is valid for small samples and near 0 or 1."""
    if not len(successes):
        return UNKNOWN
    low, high = binomtest(int(successes.sum()), len(successes)).proportion_ci(method="wilson")
    return Estimate(float(successes.mean()), float(low), float(high))


def estimate_mean(values: Array) -> Estimate:
    return bootstrap(np.mean, values)


def bootstrap(statistic: Callable[..., Any], *columns: Array) -> Estimate:
    """Resample the rows of `columns` together, so that a comparison between them is paired.

    Rows must be independent: one for each thread.
    """
    row_count, rng = len(columns[0]), np.random.default_rng(0)
    if row_count < 2:
        return UNKNOWN
    samples = (rng.integers(row_count, size=row_count) for _ in range(RESAMPLE_COUNT))
    with np.errstate(all="ignore"):  # a zero denominator gives NaN
        replicates = [statistic(*(column[rows] for column in columns)) for rows in samples]
        low, high = np.quantile(replicates, [0.025, 0.975])
        return Estimate(float(statistic(*columns)), float(low), float(high))
