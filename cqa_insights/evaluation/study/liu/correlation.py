"""Correlate each factor with popularity: the paper's Figures 2 to 8."""

from math import nan

import numpy as np
from scipy.stats import pearsonr, spearmanr

from cqa_insights.evaluation.intervals import Estimate
from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.evaluation.study.liu.factors import FACTOR_GROUPS, FACTOR_NAMES, Factors
from cqa_insights.ml.arrays import Array

BIN_COUNT = 12
MIN_QUESTIONS = 50

COLUMNS = (
    Column("Factor"),
    Column("Pearson, as printed", "+.3f"),
    Column("Spearman, as printed", "+.3f"),
    Column("Pearson, in time", "+.3f"),
    Column("Spearman, in time", "+.3f"),
)


def correlate_factors(factors: Factors, engagement: Array, labels: Array) -> Result:
    """Correlate `factors` with `engagement` over the rows where `labels` is not NaN."""
    is_labeled = np.isfinite(labels)
    count = int(is_labeled.sum())
    require_count(count, MIN_QUESTIONS, "settled questions on a forum that votes on them")
    is_answered = is_labeled & (factors.at_end[:, FACTOR_NAMES.index("Answers")] > 0)
    rows: list[list[Cell]] = []
    charts, coefficients = [], {}
    for column, (name, group) in enumerate(FACTOR_GROUPS.items()):
        mask = is_answered if name == "Hours to the first answer" else is_labeled
        x, y = factors.at_end[mask, column], engagement[mask]
        cells = [*_correlate(x, y), *_correlate(factors.point_in_time[mask, column], y)]
        rows.append([f"{name} ({group})", *cells])
        if isinstance(cells[0], Estimate):
            coefficients[name] = cells[0].value
            charts.append(_build_chart(name, x, y))
    require_count(len(coefficients), 1, "factor that varies")
    top = max(coefficients, key=lambda name: abs(coefficients[name]))
    summary = f"The factor closest to popularity: {top.lower()} (r = {coefficients[top]:+.2f})."
    method = (
        f"{count:,} questions. Popularity is a question's votes and bookmarks in its first "
        "30 days. As printed, factors are taken at the history's end, so the popularity of a "
        "question's category and asker includes its own. In time, content (CF) and user (UF) "
        "factors are taken at posting, and social ones (SF) after a day. The category is the first "
        "topic. The plots show the factors as printed. A factor that never varies, as where "
        "questions have no topics, has no plot and a dash in the table."
    )
    return Result(summary, method, [Table("Correlation with popularity", COLUMNS, rows), *charts])


def _correlate(x: Array, y: Array) -> list[Cell]:
    """Return Pearson's and Spearman's coefficients, or NaN where they are undefined."""
    if len(x) < 4 or not np.ptp(x) or not np.ptp(y):
        return [nan, nan]
    pearson = pearsonr(x, y)
    low, high = pearson.confidence_interval()
    return [Estimate(float(pearson.statistic), float(low), float(high)), float(spearmanr(x, y)[0])]


def _build_chart(name: str, x: Array, y: Array) -> Chart:
    """Plot the mean of `y` in quantile bins of `x`."""
    bins = np.quantile(x, np.arange(1, BIN_COUNT) / BIN_COUNT).searchsorted(x)
    masks = [bins == index for index in np.unique(bins)]
    medians = [float(np.median(x[mask])) for mask in masks]
    return Chart(
        name,
        name,
        "Mean popularity",
        medians,
        series={"Mean": [float(y[mask].mean()) for mask in masks]},
        errors={"Mean": [1.96 * float(y[mask].std() / mask.sum() ** 0.5) for mask in masks]},
        log_x=0 < 30 * medians[0] < medians[-1],
    )
