import pytest

from cqa_insights.evaluation.backtest import AGES, Replay
from cqa_insights.evaluation.backtest_report import forecasts, queue, ranking
from cqa_insights.history.events import Close, Delete
from cqa_insights.ml.predictions import HORIZONS, AnswerPrediction, Forecast, Prediction, Risk
from tests.evaluation.factories import at_hour, build_split, build_thread


@pytest.fixture(scope="module")
def replay():
    """Return exact predictions for a history in which every fourth question is closed.

    Each closed question has two answers, and the second scores higher.
    """
    events = []
    for n in range(100):
        events += build_thread(n, [] if n % 4 else [0.25, 0.5], scores=[1, 5])
        events += [] if n % 4 else [Close(at=at_hour(24 * n + 1), post=f"q{n}")]
    events += [Delete(at=at_hour(24 * 99 + 1), post="q99", by="author"), *build_thread(200, [])]
    split = build_split(events, at_hour(24 * 40))

    def build_prediction(thread, age):
        answers = tuple(
            AnswerPrediction(a.id, 0, 0, 0, False, Risk(0, 0, True)) for a in thread.answers[::-1]
        )
        curve, risk = (len(answers) * (not age) + 1e-9,) * len(HORIZONS), 0.9 * bool(answers)
        at = thread.question.at + (at_hour(age) - at_hour(0))
        forecast = Forecast(at, curve, curve, (50,) * len(HORIZONS))
        return Prediction(forecast, 0, Risk(risk, risk, True), answers)

    at_age = {age: [build_prediction(thread, age) for thread in split.test_threads] for age in AGES}
    return Replay(split, 0.5, at_age, at_age[24])


def test_flagging_counts_only_labeled_questions(replay):
    summary, _, (table,) = queue.evaluate_flagging(replay)
    assert "flagged 15 of 59 questions, 0.3 a day" in summary
    rows = {name: (count, recall) for name, count, _, recall, _ in table.rows}
    assert rows["Questions flagged by default"][1].value == 1
    assert (rows["The riskiest 10%"][0], rows["The riskiest 10%"][1].value) == (6, 6 / 15)


def test_calibration_compares_risk_with_removal_rate(replay):
    rows = queue.evaluate_calibration(replay).figures[0].rows
    assert (rows[0][2], rows[0][3].value) == (0, 0)
    assert (rows[-1][2], rows[-1][3].value) == pytest.approx((0.9, 1))


def test_forecast_baseline_averages_the_training_threads(replay):
    _, rmse, baseline_rmse, skill, coverage = (
        forecasts.evaluate_forecasts(replay).figures[0].rows[0]
    )
    assert (rmse, skill.value, coverage.value) == pytest.approx((0, 1, 1), abs=1e-6)
    assert baseline_rmse == pytest.approx(0.75**0.5, abs=0.01)


def test_ranking_baseline_excludes_future_votes(replay):
    for table in ranking.evaluate_ranking(replay).figures:
        assert [row[1:4] for row in table.rows] == [[15, 1, 0]] * 3
