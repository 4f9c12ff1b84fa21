"""Compare next-day forecasts with a baseline: the forum's recent average at the same age."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from cqa_insights.evaluation.backtest import AGES, Replay
from cqa_insights.evaluation.intervals import Estimate, bootstrap, estimate_proportion
from cqa_insights.evaluation.report import Cell, Column, Result, Table, require_count
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import MINUTE_IN_HOURS, Array

HORIZON = 24  # hours
BASELINE_SIZE = 2000  # the number of newest training threads that the baseline averages
MIN_THREADS = 10

COLUMNS = (
    Column("Forecast made"),
    Column("Our error", ".2f"),
    Column("The average's error", ".2f"),
    Column("Error saved", "+.0%"),
)


def evaluate_forecasts(replay: Replay) -> Result:
    split = replay.split
    count_rows: list[list[Cell]] = []
    wait_rows: list[list[Cell]] = []
    for age, name in AGES.items():
        train_waits = _iter_waits(split.train_threads[-BASELINE_SIZE:], age, split.cutoff)
        train = [waits for waits in train_waits if waits is not None]
        test_waits = _iter_waits(split.test_threads, age, split.end)
        pairs = zip(test_waits, replay.at_age[age], strict=True)
        test = [(waits, prediction.forecast) for waits, prediction in pairs if waits is not None]
        if not age:
            require_count(len(train), MIN_THREADS, "questions a day old at the split")
            require_count(len(test), MIN_THREADS, "tested questions with a whole day of history")
            require_count(sum(map(len, train)), 1, "answer before the split")
        if min(len(train), len(test)) < MIN_THREADS:
            break

        counts = np.array([len(waits) for waits, _ in test])
        outlooks = [forecast.get_outlook(HORIZON) for _, forecast in test]
        expected, low, high = np.array([(o.expected, o.low, o.high) for o in outlooks]).T
        errors = (expected - counts) ** 2, (np.mean(list(map(len, train))) - counts) ** 2
        rmse, baseline_rmse = (float(squares.mean() ** 0.5) for squares in errors)
        skill = _estimate_skill(*errors, power=0.5)
        coverage = estimate_proportion((low <= counts) & (counts <= high))
        count_rows.append([name, rmse, baseline_rmse, skill, coverage])
        if not age:
            summary = (
                f"For a new question's answers in its first day, the error was {rmse:.2f} against "
                f"{baseline_rmse:.2f} for the forum's average. Error saved: {skill:+.0%}."
            )

        first_waits = [waits[0] for waits in train if waits]
        answered = [(waits[0], f.get_median_wait(HORIZON)) for waits, f in test if waits]
        if min(len(first_waits), len(answered)) >= MIN_THREADS:
            actual, predicted = np.log(np.array(answered) + MINUTE_IN_HOURS).T
            baseline = np.log(np.median(first_waits) + MINUTE_IN_HOURS)
            errors = abs(predicted - actual), abs(baseline - actual)
            factors = np.exp([log_errors.mean() for log_errors in errors]).tolist()
            wait_rows.append([name, *factors, _estimate_skill(*errors, power=1)])

    method = (
        "The average is that of the newest threads before the split, at the same age. The error "
        "in answers is the root mean square. The error in the wait is the factor by which it is "
        "typically off, where an answer came within the day; its saving is on a log scale. "
        "The forecast's range should hold at least 80% of outcomes."
    )
    coverage_column = Column("Within our range", ".0%")
    tables = [
        Table("Answers in the next 24 hours", (*COLUMNS, coverage_column), count_rows),
        Table("The wait for the next answer", COLUMNS, wait_rows),
    ]
    return Result(summary, method, [table for table in tables if table.rows])


def _iter_waits(threads: Sequence[Thread], age: int, end: datetime) -> Iterator[list[float] | None]:
    """Yield the hours from `age` to each answer within the horizon, or None if it passes `end`."""
    hour = timedelta(hours=1)
    for thread in threads:
        start = thread.question.at + age * hour
        waits = [(answer.at - start) / hour for answer in thread.answers]
        is_observed = start + HORIZON * hour < end
        yield [wait for wait in waits if 0 < wait <= HORIZON] if is_observed else None


def _estimate_skill(errors: Array, baseline_errors: Array, power: float) -> Estimate:
    """Estimate the relative reduction of the mean error raised to `power`."""
    return bootstrap(lambda a, b: 1 - (a.mean() / b.mean()) ** power, errors, baseline_errors)
