"""Fit AdaBoost trees on the factors: the paper's Tables 4 and 5, and its Figure 9."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from cqa_insights.evaluation.report import Cell, Chart, Column, Result, Table, require_count
from cqa_insights.evaluation.study.liu.factors import FACTOR_GROUPS, FACTOR_NAMES, Factors
from cqa_insights.ml.arrays import Array

FOLD_COUNT = 10
MIN_POPULAR_COUNT = 2 * FOLD_COUNT
TRAIN_SIZES = (100, 200, 500, 1000, 2000, 4000, 8000, 16000)
METRIC_NAMES = ("Precision", "Recall", "F", "AUC")
ALL_COLUMNS = np.arange(len(FACTOR_NAMES))
GROUPS = ("CF", "SF", "UF")
GROUP_SETS: dict[str, Array] = {  # the columns of each combination of groups
    "+".join(groups): ALL_COLUMNS[[group in groups for group in FACTOR_GROUPS.values()]]
    for size in (1, 2, 3)
    for groups in combinations(GROUPS, size)
}


class Metrics(NamedTuple):
    precision: float
    recall: float
    f1: float
    auc: float


@dataclass(frozen=True)
class Experiment:
    """An unknown label is NaN."""

    factors: Factors
    labels: Array  # of every thread, as of the history's end
    train_labels: Array  # as of the cutoff
    test_labels: Array

    def cross_validate(self, columns: Array, train_size: int | None = None) -> Metrics:
        """Average over shuffled folds, as the paper does, training on `train_size` rows at most."""
        x, y = _drop_unlabeled(self.factors.at_end[:, columns], self.labels, "settled")
        rng, metrics = np.random.default_rng(0), []
        for train, test in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(x, y):
            train = rng.permutation(train)[:train_size]
            metrics.append(compute_metrics(y[test], _fit_predict(x[train], y[train], x[test])))
        return Metrics(*np.mean(metrics, 0).tolist())

    def backtest(self, columns: Array) -> Metrics:
        """Train before the cutoff and test after it, on the point-in-time factors."""
        train, test = np.split(self.factors.point_in_time[:, columns], [len(self.train_labels)])
        x, y = _drop_unlabeled(train, self.train_labels, "earlier")
        x_test, y_test = _drop_unlabeled(test, self.test_labels, "tested")
        return compute_metrics(y_test, _fit_predict(x, y, x_test))

    @cached_property
    def full_model_metrics(self) -> Metrics:
        return self.cross_validate(ALL_COLUMNS)


def compute_metrics(labels: Array, probabilities: Array) -> Metrics:
    """Score the popular class, which is predicted where `probabilities` exceed 0.5."""
    *scores, _ = precision_recall_fscore_support(
        labels, probabilities > 0.5, average="binary", zero_division=0
    )
    return Metrics(*map(float, [*scores, roc_auc_score(labels, probabilities)]))


def build_table(title: str, metrics: dict[str, Metrics]) -> Table:
    columns = [Column("Factors"), *(Column(name, best="high") for name in METRIC_NAMES)]
    return Table(title, columns, [[name, *values] for name, values in metrics.items()])


def compare_groups(experiment: Experiment) -> Result:
    *subsets, (full_name, _) = GROUP_SETS.items()
    metrics = {name: experiment.cross_validate(columns) for name, columns in subsets}
    metrics[full_name] = experiment.full_model_metrics
    best, best_group = (max(names, key=lambda n: metrics[n].f1) for names in (metrics, GROUPS))
    summary = (
        f"The best F is {metrics[best].f1:.3f}, with {best}. "
        f"The best group alone is {best_group}, at {metrics[best_group].f1:.3f}."
    )
    method = (
        "AdaBoost of ten entropy trees on the factors as printed, by ten-fold cross-validation. "
        "A question is popular in the top fifth of those asked around the same time. CF, SF and "
        "UF are the content, social and user factors."
    )
    return Result(summary, method, [build_table("As printed", metrics)])


def ablate_factors(experiment: Experiment) -> Result:
    deltas = {}
    for column, name in enumerate(FACTOR_NAMES):
        ablated = experiment.cross_validate(np.delete(ALL_COLUMNS, column))
        deltas[name] = Metrics(*np.subtract(ablated, experiment.full_model_metrics).tolist())
    top = min(deltas, key=lambda name: deltas[name].auc)
    summary = f"The factor most missed: {top.lower()} ({deltas[top].auc:+.3f} in AUC)."
    columns = [Column("Left out"), *(Column(name, "+.3f", "low") for name in METRIC_NAMES)]
    rows: list[list[Cell]] = [[name, *values] for name, values in deltas.items()]
    table = Table("The change from using all eight factors", columns, rows)
    method = "The factors are as printed, and the folds are those of the seven systems."
    return Result(summary, method, [table])


def plot_learning_curve(experiment: Experiment) -> Result:
    full = experiment.full_model_metrics
    max_size = int(np.isfinite(experiment.labels).sum()) * (FOLD_COUNT - 1) // FOLD_COUNT
    sizes = [size for size in TRAIN_SIZES if size < max_size]
    require_count(max_size, TRAIN_SIZES[0] + 1, "settled questions to learn from")
    curve = [*(experiment.cross_validate(ALL_COLUMNS, size) for size in sizes), full]
    summary = (
        f"Precision is {curve[0].precision:.3f} and AUC {curve[0].auc:.3f} from {sizes[0]} "
        f"questions, and {full.precision:.3f} and {full.auc:.3f} from {max_size:,}."
    )
    series = dict(zip(METRIC_NAMES, np.transpose(curve).tolist(), strict=True))
    axes = "Questions learned from", "Cross-validated figure"
    chart = Chart("The learning curve", *axes, [*sizes, max_size], series, log_x=True)
    method = "All eight factors as printed, learned from a random part of each fold."
    return Result(summary, method, [chart])


def _drop_unlabeled(x: Array, labels: Array, subset: str) -> tuple[Array, Array]:
    noun = f"{subset} questions that votes made popular"
    require_count(int((labels == 1).sum()), MIN_POPULAR_COUNT, noun)
    return x[np.isfinite(labels)], labels[np.isfinite(labels)]


def _fit_predict(x: Array, y: Array, x_test: Array) -> Array:
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=6, min_samples_leaf=10)
    model = AdaBoostClassifier(tree, n_estimators=10, random_state=0).fit(x, y)
    return np.asarray(model.predict_proba(x_test)[:, -1] if y.any() else np.zeros(len(x_test)))
