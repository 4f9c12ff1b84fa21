"""Outlooks and waits computed from a stored forecast."""

from datetime import timedelta
from math import exp, log

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import nbinom

from cqa_insights.ml.predictions import HORIZONS, Forecast
from tests.ml.factories import START


def make_constant_forecast(rate, shape=1e6):
    curve = tuple(rate * hours for hours in HORIZONS)
    return Forecast(START, curve, curve, (shape,) * len(HORIZONS))


def test_constant_rate_matches_poisson_process():
    outlook = make_constant_forecast(0.5).get_outlook(5)
    assert (outlook.expected, outlook.chance) == pytest.approx((2.5, 1 - exp(-2.5)))
    assert make_constant_forecast(0.5).get_median_wait(700) == pytest.approx(log(2) / 0.5)


@given(rate=st.floats(0.001, 20), shape=st.floats(0.1, 100))
def test_interval_matches_hurdle_negative_binomial(rate, shape):
    outlook = make_constant_forecast(rate, shape).get_outlook(24)
    probability = 1 - exp(-24 * rate)
    tail = nbinom(shape, shape / (shape + 24 * rate / probability - 1))
    expected = [
        0 if q <= 1 - probability else 1 + tail.ppf(1 - (1 - q) / probability) for q in (0.1, 0.9)
    ]
    assert [outlook.low, outlook.high] == expected


@given(rate=st.floats(0.001, 1), shape=st.floats(0.1, 100))
def test_interval_is_consistent_with_probability(rate, shape):
    outlook = make_constant_forecast(rate, shape).get_outlook(24)
    assert (outlook.low > 0, outlook.high > 0) == (outlook.chance > 0.9, outlook.chance > 0.1)


def test_forecast_decays_to_zero_without_answers():
    forecast = make_constant_forecast(0.1, shape=2)
    assert forecast.get_outlook(10, START + timedelta(hours=20)).expected == pytest.approx(0.5)
    late = forecast.get_outlook(24, START + timedelta(days=31))
    assert (late.expected, late.high, late.chance) == (0, 0, 0)
