"""Define the forecasting methods' interface, the classical baselines and the served method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from cqa_insights.ml.arrays import HOUR, MINUTE_IN_HOURS, Array
from cqa_insights.ml.estimators.parpp import MAX_POSTS, OBSERVATION_SECONDS
from cqa_insights.ml.examples import Example
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.heads.forecast import Forecaster
from cqa_insights.ml.heads.report import InsufficientDataError
from cqa_insights.ml.predictions import HORIZONS

SERVED, PAPER_BEST = "Ours", "PARPP-CON 15%"
PLOTTED_METHODS = ("Poisson", "Hawkes", "RMTPP", "CYAN-RNN (cov)", "PARPP", PAPER_BEST, SERVED)
WINDOWS = np.array([24, 240])  # hours over which answers are counted
MAX_WAIT = HORIZONS[-1]  # hours; a predicted wait is conditional on an answer within this time
GRID = np.union1d(np.geomspace(1 / 3600, MAX_WAIT, 80), WINDOWS)  # hours


class PointForecast(NamedTuple):
    """Each array has a row for each prediction time."""

    mean_wait: Array  # hours to the next answer
    median_wait: Array
    counts: Array  # answers within each of `WINDOWS`

    @classmethod
    def from_hazard(cls, hazard: Array) -> Self:
        """Apply the paper's equations 6 and 7 to the cumulative `hazard` over `GRID`."""
        cdf = -np.expm1(-np.maximum(hazard.astype(np.float64), 1e-12 * GRID))
        conditional_cdf = np.pad(cdf / cdf[:, -1:], ((0, 0), (1, 0)))
        hours = np.append(0, GRID)
        means = np.diff(conditional_cdf) @ (hours[1:] + hours[:-1]) / 2
        medians = np.array([np.interp(0.5, row, hours) for row in conditional_cdf])
        return cls(means, medians, hazard[:, GRID.searchsorted(WINDOWS)])


class Method(ABC):
    def fit(self, examples: Sequence[Example]) -> Self:
        return self

    @abstractmethod
    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        """Forecast at each of `times`, from the posts up to that time."""

    def compute_attention(self, thread: ThreadFeatures) -> dict[str, Array]:
        """Return matrices by name: row k weights posts 0 to k when post k + 1 arrives."""
        return {}


def get_observed_ages(example: Example) -> tuple[Array, float]:
    """Return the ages in hours of the posts to train on, and the age at which observation ends."""
    times = example.features.times
    limits = times[0] + OBSERVATION_SECONDS, *times[MAX_POSTS : MAX_POSTS + 1]
    end = min(example.observed_until, *limits)
    return (times[times <= end][:MAX_POSTS] - times[0]) / HOUR, (end - times[0]) / HOUR


class Naive(Method):
    """Repeat the last gap between posts. Before the first answer, use the question's age."""

    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        last_post = thread.count_posts(times) - 1
        last_gap = np.diff(thread.times, prepend=thread.times[0])[last_post]
        gap = np.where(last_post > 0, last_gap, times - thread.times[0]) / HOUR
        return PointForecast(gap, gap, WINDOWS / np.maximum(gap, MINUTE_IN_HOURS)[:, None])


class Poisson(Method):
    """Extrapolate each thread's mean answer rate."""

    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        age = np.maximum((times - thread.times[0]) / HOUR, MINUTE_IN_HOURS)
        return PointForecast.from_hazard(((thread.count_posts(times) - 1) / age)[:, None] * GRID)


class Hawkes(Method):
    """Add a decaying jump for each post to a base rate. The rates are forum-wide, per hour."""

    def fit(self, examples: Sequence[Example]) -> Self:
        sequences, ends = zip(*map(get_observed_ages, examples), strict=True)
        lengths = np.array([len(ages) for ages in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ages = np.zeros(mask.shape)
        ages[mask] = np.concatenate(sequences)
        remaining, exposure = (np.c_[list(ends)] - ages)[mask], sum(ends)

        def compute_loss(log_parameters: Array) -> float:
            base, jump, decay = np.exp(log_parameters)
            log_kernel = np.logaddexp.accumulate(decay * ages, 1)[:, :-1] - decay * ages[:, 1:]
            intensity = base + jump * np.exp(log_kernel[mask[:, 1:]])
            compensator = base * exposure - jump / decay * np.expm1(-decay * remaining).sum()
            return float(compensator - np.log(intensity).sum()) / len(remaining)

        result = minimize(compute_loss, np.log([1e-3, 0.2, 0.4]), bounds=[(-16, 6)] * 3)
        self.base, self.jump, self.decay = np.exp(result.x)
        return self

    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        post_ages, ages = ((at - thread.times[0]) / HOUR for at in (thread.times, times))
        log_kernel = np.logaddexp.accumulate(self.decay * post_ages)[thread.count_posts(times) - 1]
        excitation = self.jump / self.decay * np.exp(log_kernel - self.decay * ages)
        hazard = self.base * GRID - excitation[:, None] * np.expm1(-self.decay * GRID)
        return PointForecast.from_hazard(hazard)


class ServedMethod(Method):
    def __init__(self, starter: Forecaster) -> None:
        self.forecaster = starter

    def fit(self, examples: Sequence[Example]) -> Self:
        """Fit on `examples`, or keep the starter if they are too few."""
        with suppress(InsufficientDataError):
            self.forecaster, _ = Forecaster.fit(examples, self.forecaster)
        return self

    def predict(self, thread: ThreadFeatures, times: Array) -> PointForecast:
        curves = self.forecaster.predict([thread], [times])
        forecast = PointForecast.from_hazard(_interpolate_curves(GRID, curves.hazard))
        return forecast._replace(counts=_interpolate_curves(WINDOWS, curves.expected))

    def compute_attention(self, thread: ThreadFeatures) -> dict[str, Array]:
        """Return the served influence values just before each answer arrives."""
        size = len(thread.times) - 1
        output = self.forecaster.run_parpp([thread], [thread.times[1:] - 1e-3])
        rows = map(output.get_influence, range(size))
        return {"influence": np.array([np.pad(row, (0, size - len(row))) for row in rows])}


def _interpolate_curves(hours: Array, curves: Array) -> Array:
    return np.array([np.interp(hours, (0, *HORIZONS), (0, *curve)) for curve in curves])
