from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.insights.forecasts import compute_sparkline_points, format_forecast
from tests.insights.factories import build_forecast


@pytest.mark.parametrize(
    ("total", "has_answers", "elapsed_hours", "expected"),
    [
        (4, True, 0, "1 to 6 more answers by tomorrow"),
        (4, False, 0, "1 to 6 answers by tomorrow"),
        (4, False, 12, "Up to 2 answers by tomorrow"),
        (4, True, 24, "Perhaps 1 more answer by tomorrow"),
        (0.11, False, 0, "Perhaps 1 answer within a week"),
        (4, False, 100, ""),
        (0, False, 0, ""),
    ],
)
def test_the_phrase_depends_on_elapsed_time(total, has_answers, elapsed_hours, expected):
    forecast = build_forecast(total)
    assert (
        format_forecast(forecast, has_answers, forecast.at + timedelta(hours=elapsed_hours))
        == expected
    )


@given(st.floats(0, 300), st.floats(0.05, 50), st.floats(-5, 2000))
def test_the_phrase_is_never_zero_and_points_stay_in_the_viewbox(total, shape, hours):
    forecast = build_forecast(total, shape=shape)
    at = forecast.at + timedelta(hours=hours)
    phrase, points = format_forecast(forecast, False, at), compute_sparkline_points(forecast, at)

    assert "0" not in phrase.split()
    assert phrase or not points
    for point in " ".join(points.values()).split():
        x, y = map(float, point.split(","))
        assert 0 <= x <= 70
        assert 0 <= y <= 20
