"""Evaluate forecasts of the number of answers: the paper's Figures 8 and 9."""

import numpy as np

from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.evaluation.study.wu.comparison import Comparison
from cqa_insights.evaluation.study.wu.method import PAPER_BEST, PLOTTED_METHODS, SERVED, WINDOWS
from cqa_insights.history.facts import DAY
from cqa_insights.ml.arrays import HOUR, Array

# The paper observes for 1 to 10 days. Many forums' threads end sooner, so two ages are added.
AGES_IN_DAYS = np.array([1 / 24, 1 / 4, *range(1, 11)])
TABLE_AGES = {0: "an hour", 1: "6 hours", 2: "a day", 6: "5 days"}  # by index into AGES_IN_DAYS
MIN_THREADS = 10


def evaluate_counts(comparison: Comparison) -> Result:
    threads = comparison.test_threads
    starts = np.array([thread.times[0] + AGES_IN_DAYS * DAY for thread in threads])
    ends = starts[..., None] + WINDOWS * HOUR
    is_observed = ends <= comparison.split.end.timestamp()  # [thread, age, window]
    sample_sizes = is_observed.sum(0)
    noun = "tested questions with over a day of history"
    require_count(int(sample_sizes[0, 0]), MIN_THREADS, noun)
    start_counts, end_counts = (
        np.array([thread.count_posts(at) - 1 for thread, at in zip(threads, times, strict=True)])
        for times in (starts, ends)
    )

    def average_errors(errors: Array) -> Array:
        means: Array = (errors * is_observed).sum(0) / sample_sizes.clip(1)
        return np.where(sample_sizes >= MIN_THREADS, means, np.nan)

    mae, mape = {}, {}
    for name, method in comparison.methods.items():
        predicted = np.array([f.counts for f in map(method.predict, threads, starts)])
        errors = abs(start_counts[..., None] + predicted - end_counts)
        mae[name] = average_errors(errors / (WINDOWS / 24))
        mape[name] = average_errors(errors / end_counts.clip(1))

    figures: list[Table | Chart] = []
    for window, name in enumerate(("day", "10 days")):
        if sample_sizes[0, window] >= MIN_THREADS:
            metrics = ({m: values[:, window] for m, values in e.items()} for e in (mae, mape))
            figures += _build_figures(f"Answers in the next {name}", *metrics)
    first_mae = {name: values[0, 0] for name, values in mae.items()}
    summary = (
        f"For the day after a thread's first hour, the mean error is {first_mae[SERVED]:.2f} "
        f"answers for ours, {first_mae[PAPER_BEST]:.2f} for {PAPER_BEST} and "
        f"{first_mae['Hawkes']:.2f} for Hawkes. The lowest: {min(mae, key=first_mae.__getitem__)}."
    )
    method_text = (
        f"{len(threads):,} threads, each forecast at several ages. Every baseline's count is its "
        "integrated intensity, as in the paper. MAPE divides by all of a thread's answers by the "
        "window's end. Both errors favour a forecast that is too low over a true mean. A window "
        "that passes the end of the history is left out."
    )
    return Result(summary, method_text, figures)


def _build_figures(
    title: str, mae: dict[str, Array], mape: dict[str, Array]
) -> list[Table | Chart]:
    columns = [
        Column("Method"),
        *(Column(f"MAE a day, at {age}", ",.3f", "low") for age in TABLE_AGES.values()),
        *(Column(f"MAPE, at {age}", ",.1%", "low") for age in TABLE_AGES.values()),
    ]
    ages, x = list(TABLE_AGES), AGES_IN_DAYS.tolist()
    rows: list[list[Cell]] = [[m, *mae[m][ages].tolist(), *mape[m][ages].tolist()] for m in mae]
    figures: list[Table | Chart] = [Table(f"{title}, by the thread's age", columns, rows)]
    for metric, errors, scale in (("MAE a day", mae, 1), ("MAPE (%)", mape, 100)):
        series = {name: (scale * errors[name]).tolist() for name in PLOTTED_METHODS}
        figures.append(Chart(f"{title}: {metric}", "Days watched", metric, x, series, log_y=True))
    return figures
