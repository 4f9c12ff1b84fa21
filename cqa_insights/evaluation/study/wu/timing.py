"""Evaluate forecasts of the next answer's time: the paper's Table 4 and Figure 7."""

import numpy as np

from cqa_insights.evaluation.intervals import Estimate, bootstrap
from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.evaluation.study.wu.comparison import Comparison
from cqa_insights.evaluation.study.wu.method import MAX_WAIT, PAPER_BEST, PLOTTED_METHODS, SERVED
from cqa_insights.ml.arrays import HOUR, MINUTE_IN_HOURS, Array
from cqa_insights.ml.features.threads import ThreadFeatures

AGE_BINS = np.array([0.25, 1, 3, 6, 12, 24, 48, 96, 240, 720, np.inf])  # upper edges, in hours
MIN_THREADS = MIN_BIN_SIZE = 10

COLUMNS = (
    Column("Method"),
    Column("RMSE of the mean (days)", ".3f", "low"),
    Column("MAPE of the mean", ".1%", "low"),
    Column("MAPE of the median", ".1%", "low"),
    Column("Log error of the median", ".3f", "low"),
)


def evaluate_waits(comparison: Comparison) -> Result:
    threads = [(t, posts) for t in comparison.test_threads if len(posts := _select_answers(t))]
    require_count(len(threads), MIN_THREADS, "tested threads with two answers")
    thread_index = np.arange(len(threads)).repeat([len(posts) for _, posts in threads])
    age = np.concatenate([t.times[posts] - t.times[0] for t, posts in threads]) / HOUR
    wait = np.concatenate([np.diff(t.times)[posts] for t, posts in threads]) / HOUR
    bins = AGE_BINS.searchsorted(age)
    plotted_bins = [i for i in range(len(AGE_BINS) - 1) if (bins == i).sum() >= MIN_BIN_SIZE]

    def bootstrap_threads(errors: Array, power: float = 1) -> Estimate:
        sums, counts = np.bincount(thread_index, errors), np.bincount(thread_index)
        return bootstrap(lambda sums, counts: (sums.sum() / counts.sum()) ** power, sums, counts)

    metrics, mape_by_age = {}, {}
    for name, method in comparison.methods.items():
        forecasts = [method.predict(thread, thread.times[posts]) for thread, posts in threads]
        mean = np.concatenate([forecast.mean_wait for forecast in forecasts])
        median = np.concatenate([forecast.median_wait for forecast in forecasts])
        relative_error = abs(median - wait) / (age + wait)
        metrics[name] = [
            bootstrap_threads(((mean - wait) / 24) ** 2, 0.5),
            bootstrap_threads(abs(mean - wait) / (age + wait)),
            bootstrap_threads(relative_error),
            bootstrap_threads(abs(np.log((median + MINUTE_IN_HOURS) / (wait + MINUTE_IN_HOURS)))),
        ]
        mape_by_age[name] = [100 * float(relative_error[bins == i].mean()) for i in plotted_bins]

    best = [min(metrics, key=lambda name: metrics[name][i].value) for i in range(3)]
    summary = (
        f"The lowest RMSE: {best[0]}. The lowest MAPE of the mean: {best[1]}; of the median: "
        f"{best[2]}. The median's log error is {metrics[SERVED][-1].value:.3f} for ours and "
        f"{metrics[PAPER_BEST][-1].value:.3f} for {PAPER_BEST}, the paper's best."
    )
    method_text = (
        f"{len(wait):,} predictions in {len(threads):,} threads, one at each answer that another "
        "followed within 30 days. The paper predicts the mean wait; as a thread may stay quiet "
        "for ever, it is taken given an answer within 30 days, and so is the median, which is "
        "what we serve. MAPE divides by the thread's age at the next answer, as in the paper."
    )
    rows: list[list[Cell]] = [[name, *estimates] for name, estimates in metrics.items()]
    chart = Chart(
        "Error by the thread's age",
        "Age in hours, up to",
        "MAPE of the median (%)",
        AGE_BINS[plotted_bins].tolist(),
        {name: mape_by_age[name] for name in (*PLOTTED_METHODS, "Naive")},
        log_x=True,
    )
    table = Table("The time of the next answer", COLUMNS, rows)
    return Result(summary, method_text, [table, chart] if plotted_bins else [table])


def _select_answers(thread: ThreadFeatures) -> Array:
    """Return the indices of the answers whose successor came later, and within `MAX_WAIT`."""
    gaps = np.diff(thread.times)[1:]
    return 1 + np.flatnonzero((gaps > 0) & (gaps <= MAX_WAIT * HOUR))
